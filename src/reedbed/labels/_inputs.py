"""Reading what the caller gave beside the table: labels, groups, pairs and probabilities."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from reedbed._core.arrays import Floats32, Integers, Mask
from reedbed._core.errors import InputError
from reedbed._core.wording import counted, quoted
from reedbed._io import frames
from reedbed._io.frames import Source
from reedbed._io.read import read_table
from reedbed._io.table import Table
from reedbed._learning.classes import Classes, Codes
from reedbed.files import Dialect
from reedbed.labels._arrays import Pair

type ColumnOrValues = str | ArrayLike
"""A heading of the table, or one value for each of its rows."""

type NamePair = str | tuple[object, object]
"""Two classes, as a tuple or as "A,B"."""


def as_list[Item](items: Iterable[Item]) -> list[Item]:
    """A lone string is one item, not a run of letters; so is a lone number."""
    lone = isinstance(items, str) or not isinstance(items, Iterable)
    return [cast("Item", items)] if lone else list(items)


def with_column(table: Table, column: ColumnOrValues, name: str) -> tuple[Table, str]:
    """The table and the heading of `column`; loose values are added to it under `name`."""
    if isinstance(column, str | int):
        return table, table.column(str(column))
    values = as_series(column)
    if len(values) != len(table.cells):
        cause = f"there are {counted(len(values), name)} for {counted(len(table.cells), 'row')}"
        raise InputError(cause, f"Give one {name} a row")
    if name in table.cells.columns:
        raise table.error(f'it has a column "{name}" already', "Name that column, or drop it")
    return replace(table, cells=table.cells.with_columns(values.alias(name))), name


def as_series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "to_frame"):
        return frames.to_polars(values.to_frame()).to_series()
    array = np.asarray(values, dtype=None if frames.is_numpy(values) else object)
    if array.ndim != 1:
        raise InputError(f"the values have shape {array.shape}", "Give one value a row")
    return frames.to_polars(array[:, None]).to_series()


def read_groups(table: Table, column: str) -> tuple[Integers, list[str]]:
    """A number for each row's group, and the groups' names. A row with none stands alone."""
    text = table.text(column)
    names = text.drop_nulls().unique().sort()
    numbers = text.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    alone = numbers < 0
    numbers[alone] = len(names) + np.arange(alone.sum())
    return numbers, names.to_list()


def find_class(classes: Classes, name: object) -> int | None:
    """The class that `name` spells, also as a spreadsheet would respell it: 7 or 7.0 for 007."""
    if (code := classes.find(name)) is not None:
        return code
    numbers = pl.Series([str(name).strip(), *classes.names]).cast(pl.Float64, strict=False)
    equal = (numbers[1:] == numbers[:1]).arg_true()
    return int(equal[0]) if len(equal) == 1 else None


def read_class(classes: Classes, name: object, parameter: str) -> int:
    if (code := find_class(classes, name)) is None:
        fix = f"Give one of {quoted(classes.names, 12)}"
        raise InputError(f'`{parameter}` "{name}" is not a class', fix)
    return code


def read_pair(classes: Classes, pair: NamePair, parameter: str) -> Pair:
    """The codes of two classes. Names may hold commas, so every comma is tried."""
    if isinstance(pair, str):
        readings = [(pair[:at], pair[at + 1 :]) for at, mark in enumerate(pair) if mark == ","]
    else:
        readings = [(str(pair[0]), str(pair[1]))] if len(pair) == 2 else []
    for names in readings:
        one, other = map(classes.find, names)
        if one is not None and other is not None and one != other:
            return one, other
    fix = f"Give two of {quoted(classes.names, 12)}, with a comma between"
    raise InputError(f'`{parameter}` "{pair}" does not name two classes', fix)


def read_probabilities(
    source: Source, table: Table, classes: Classes, dialect: Dialect | None
) -> Floats32:
    """Rows x classes. Headings name the classes; a bare array has them in sorted order."""
    given = read_table(source, dialect)
    if frames.is_numpy(source) and given.cells.width == len(classes.names):
        numbers = classes.usual_cells.cast(pl.Float64, strict=False)
        from_file = table.path or table.original is None
        as_sorted = numbers if from_file and not numbers.has_nulls() else classes.usual_cells
        headings = [str(place - 1) for place in as_sorted.rank("ordinal")]
    else:
        found = {classes.find(heading): heading for heading in given.cells.columns}
        if absent := [name for code, name in enumerate(classes.names) if code not in found]:
            cause = f"the probabilities have no column for {quoted(absent)}"
            raise given.error(cause, "Give one column a class, headed by its name")
        headings = [found[code] for code in range(len(classes.names))]
    if len(given.cells) != len(table.cells):
        cause = f"there are probabilities for {len(given.cells):,} rows of {len(table.cells):,}"
        raise given.error(cause, "Give them for every row, in the table's order")

    matrix = np.column_stack([given.numbers(heading).to_numpy() for heading in headings])
    if not (sound := are_probabilities(matrix)).all():
        fix = "Give numbers from 0 to 1 that add up to 1"
        raise given.error("these are not probabilities", fix, int(sound.argmin()))
    return matrix.astype(np.float32)


def are_probabilities(matrix: NDArray[np.floating]) -> Mask:
    """For each row, allowing for rounding."""
    return np.asarray((matrix >= 0).all(axis=1) & (np.abs(matrix.sum(axis=1) - 1) < 0.05))


def relabelled(table: Table, classes: Classes, codes: Codes) -> pl.Series:
    """The column of labels with `codes` in it. Cells that keep their class keep their spelling."""
    return classes.cells(codes).zip_with(
        pl.Series(codes != classes.codes), table.cells[classes.column]
    )
