"""A few rows that stand for a whole table, so that what is inferred holds for every piece of it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from reedbed._io.infer.time_columns import find_time_columns
from reedbed._io.table import Table, joined
from reedbed.files import Layout

SAMPLE_ROWS, SAMPLE_CELLS = 50_000, 2_000_000
FIRST_CELLS = 100


def sample_of(table: Table, time: list[str], size: int | None = None) -> Table:
    """All the rows of some timestamps, so that a file sorted by device shows every device.

    They are those with the lowest hashes, so a sample of samples is the sample of the whole.
    """
    if len(table.cells) <= (size := size or _size(table)):
        return table
    hashes = table.cells[time].hash_rows() if time else table.numbers_of_rows().hash()
    order = hashes.to_numpy()
    return table.rows(pl.Series(np.flatnonzero(order <= np.partition(order, size)[size])))


def _size(table: Table) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // table.cells.width)


def digest_of(first: Table, others: Iterator[Table], layout: Layout) -> Table:
    """The top rows, a sample of all, and the first cells of each column that starts late."""
    time = find_time_columns(first, layout)
    kept, sample = [first.rows(slice(_size(first)))], first.rows(slice(0))
    seen = {column.name for column in kept[0].cells if column.count()}
    for piece in chain([first], others):
        sample = sample_of(joined([sample, piece]), time)
        late = [column for column in piece.cells if column.name not in seen and column.count()]
        starts = [column.is_not_null().arg_true().head(FIRST_CELLS) for column in late]
        kept += [piece.rows(pl.concat(starts).unique())] if late else []
        seen |= {column.name for column in late}
    digest = joined([*kept, sample])
    numbers = digest.numbers_of_rows()
    once = numbers.arg_unique()
    return digest.rows(once.gather(numbers.gather(once).arg_sort()))
