"""Large text tables at a third of the memory: numbers are held parsed, and their text is reread."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from reedbed._conventions.names import folded
from reedbed._io.frames import Source
from reedbed._io.read import read_pieces, read_table
from reedbed._io.table import Table, joined
from reedbed.files import Dialect

SMALLEST_FILE_BYTES = 50_000_000


def read_compact(source: Source, dialect: Dialect | None, *, as_text: Iterable[str]) -> Table:
    """Like `read_table`, except that `verbatim` must give the cells that are to be written.

    Columns whose headings start like one of `as_text` are left as they are.
    """
    is_file = isinstance(source, str | os.PathLike) and Path(source).is_file()
    if not is_file or Path(str(source)).stat().st_size < SMALLEST_FILE_BYTES:
        return read_table(source, dialect)
    kept_as_text = tuple(map(folded, as_text))
    return joined(
        _compacted(piece, kept_as_text) for piece in read_pieces(source, dialect, whole=True)
    )


def _compacted(piece: Table, kept_as_text: tuple[str, ...]) -> Table:
    if piece.row_numbers is None or set(piece.cells.dtypes) != {pl.String}:
        return piece  # Only delimited text has the same columns in every piece.
    names = [name for name in piece.cells.columns if not folded(name).startswith(kept_as_text)]
    parsed = {name: piece.parse(name) for name in names}
    numbers = (
        found.values.alias(name)
        for name, found in parsed.items()
        if not len(found.strays) and not found.units
    )
    return replace(piece, cells=piece.cells.with_columns(numbers), compacted=True)


def verbatim(table: Table) -> Iterator[pl.DataFrame]:
    """A table's cells exactly as they came, in pieces."""
    if not table.compacted or table.path is None:
        yield table.cells
        return
    rows = 0
    for piece in read_pieces(table.path, table.dialect, whole=True):
        if (rows := rows + len(piece.cells)) > len(table.cells):
            break
        yield piece.cells
    if rows != len(table.cells):
        raise table.error("the file changed while it was being read", "Work on a copy of it")
