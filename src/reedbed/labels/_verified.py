"""Reading the labels that someone has checked, and refusing those that do not fit the table."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from reedbed._core.arrays import Indices
from reedbed._core.errors import InputError
from reedbed._core.wording import counted, quoted
from reedbed._io.frames import Source
from reedbed._io.read import NoRowsError, read_table
from reedbed._io.table import Table
from reedbed._learning.classes import EMPTY_SPELLINGS, MOST_CLASSES, UNLABELLED, Classes
from reedbed.files import Dialect
from reedbed.labels._inputs import as_series, find_class

MISSPELT = 0.75  # A new class this like an old one, by difflib's ratio, is taken for a slip.
THOUSANDS = r"^\d{1,3}([.,]\d{3})+$"
FORMULA_GUARD = r"^'([-+=@])"  # The report writes it, so that a spreadsheet shows a name as text.


@dataclass(frozen=True, eq=False)
class Verified:
    codes: NDArray[np.int32]  # For each row of the table; UNLABELLED where nobody has checked it.
    notes: Sequence[str] = ()


def is_table(given: Any) -> bool:
    """As opposed to one value a row."""
    structured = isinstance(given, np.ndarray) and given.dtype.names is not None
    return structured or isinstance(given, str | os.PathLike | pl.LazyFrame) or _is_frame(given)


def _is_frame(given: Any) -> bool:
    return hasattr(given, "columns") and len(getattr(given, "shape", ())) == 2


def read_verified(
    given: Source | ArrayLike, classes: Classes, dialect: Dialect | None
) -> tuple[Classes, Verified]:
    """The classes, with any that only verified rows have, and each row's verified class."""
    codes = np.full(len(classes.codes), UNLABELLED, np.int32)
    try:
        table = _read(given, dialect) if is_table(given) else _numbered(given, len(codes))
    except NoRowsError:
        return classes, Verified(codes)
    heading = table.find("label", classes.column)
    if heading is None or table.find("row") is None:
        cause = f"`verified` has the columns {quoted(table.cells.columns)}"
        raise table.error(cause, 'Give it "row" and "label"')
    labels = table.text(heading).replace(EMPTY_SPELLINGS, [None])
    notes = [f"In `verified`: {note}" for note in table.notes]
    if labels.has_nulls():
        table, labels = table.rows(labels.is_not_null().arg_true()), labels.drop_nulls()
        if is_table(given):
            notes.append("Rows of `verified` with no label count as not checked.")

    rows, known = _rows(table, len(codes)), len(classes.names)
    found = {}
    for name in labels.unique(maintain_order=True):
        classes, found[name] = _with_class(classes, name, table, labels)
    said = labels.replace_strict(found, return_dtype=pl.Int32).to_numpy() if found else codes[:0]
    codes[rows] = said
    if len(clashes := np.flatnonzero(codes[rows] != said)):
        at = int(clashes[0])
        both = quoted(classes.names[code] for code in (said[at], codes[rows[at]]))
        raise table.error(f"`verified` labels row {rows[at] + 1} both {both}", "Keep one", at)
    if new := classes.names[known:]:
        notes.append(f"Only verified rows are of class {quoted(new)}.")
    return classes, Verified(codes, notes)


def _read(source: Any, dialect: Dialect | None) -> Table:
    """The report's download is plain CSV, however the repaired table is written."""
    try:
        return read_table(source)
    except InputError:
        if dialect is None or dialect.encoding is None:
            raise
        return read_table(source, Dialect(encoding=dialect.encoding))


def _numbered(values: Any, rows: int) -> Table:
    labels = as_series(values)
    if len(labels) != rows:
        cause = f"`verified` has {counted(len(labels), 'value')} for {counted(rows, 'row')}"
        raise InputError(cause, "Give one a row, with None for those that nobody has checked")
    return Table(labels.to_frame("label").with_row_index("row", 1))


def _rows(table: Table, count: int) -> Indices:
    """Positions in the repaired table, which has `count` rows."""
    heading = table.column("row")
    text = table.text(heading)
    grouped = text.str.contains(THOUSANDS).fill_null(False)
    if grouped.any() and text.str.contains("[.,]000$").all():  # Thousands, or three decimals?
        at = grouped.arg_true()[0]
        raise table.error(f"`verified` names row {text[at]}", "Write it in digits alone", at)
    plain = text.str.replace_all("[.,]", "").zip_with(grouped, text)  # Rows have no fractions.
    numbers = replace(table, cells=plain.to_frame()).numbers(heading).to_numpy()
    if not (fits := (numbers >= 1) & (numbers <= count) & (numbers == np.floor(numbers))).all():
        at = int(fits.argmin())
        cell = text[at]
        cause = f"`verified` names row {cell}" if cell else "`verified` has a label with no row"
        fix = f"Give a row from 1, the first under the headings, to {count}"
        raise table.error(cause, fix, at)
    return numbers.astype(np.intp) - 1


def _with_class(
    classes: Classes, name: str, table: Table, labels: pl.Series
) -> tuple[Classes, int]:
    """The code of `name`, which is added to the classes if it is new and no slip."""
    unguarded = pl.Series([name]).str.replace(FORMULA_GUARD, "$1").item()
    for spelling in dict.fromkeys([name, unguarded]):
        if (code := find_class(classes, spelling)) is not None:
            return classes, code
    cell = _as_cell(unguarded, classes.usual_cells)
    names = {known.lower(): known for known in classes.names}
    if close := difflib.get_close_matches(unguarded.lower(), names, 1, MISSPELT):
        fix = f'Did you mean "{names[close[0]]}"? If not, give a row that label in the table itself'
    elif cell is None or len(classes.names) >= MOST_CLASSES:
        fix = f"Give one of {quoted(classes.names, 12)}"
    else:
        cells = pl.concat([classes.usual_cells, cell])
        return replace(classes, names=[*classes.names, unguarded], usual_cells=cells), len(
            cells
        ) - 1
    raise table.error(f'the verified label "{name}" is not a class', fix, labels.index_of(name))


def _as_cell(name: str, like: pl.Series) -> pl.Series | None:
    """`name` in the type of the column of labels, if that can hold it."""
    cell = pl.Series(like.name, [name])
    if like.dtype.is_integer():
        cell = cell.str.strip_suffix(".0")  # An array with gaps holds floats.
    try:
        return cell.cast(like.dtype)
    except pl.exceptions.PolarsError:
        return None
