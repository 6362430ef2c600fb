"""Telling a table's rows of data from the empty rows, repeated headings and totals among them."""

import re

import polars as pl

from reedbed._core.wording import counted
from reedbed._io.infer.headings import VALUE, is_word
from reedbed._io.table import Table

TOTAL = r"(?i)^\s*(grand total|totals?|sum|summe|gesamt)\s*:?\s*$"
STATISTIC = re.compile(r"(?i)(average|avg|mean|median|mittelwert|min(imum)?|max(imum)?|count)\W*")
BLANK = r"^[ \t`]*$"
MOST_FOOTER_ROWS = 30


def data_rows(cells: pl.DataFrame, first_row: int, file: Table, *, last: bool) -> Table:
    """Drop what is not data; the rest keeps its row numbers. `last` ends the file."""
    numbers = pl.int_range(first_row, first_row + len(cells), eager=True)
    repeats = _repeated_headings(cells)
    if len(repeats):
        file.note("Skipped the headings where they come again.")
    if len(dropped := pl.concat([_empty_rows(cells), repeats])):
        kept = pl.repeat(True, len(cells), eager=True).scatter(dropped, False)
        cells, numbers = cells.filter(kept), numbers.filter(kept)
    if last and (footer := _footer_rows(cells)):
        file.note(f"Skipped {counted(footer, 'line')} of totals or notes under the table.")
        cells, numbers = cells.head(-footer), numbers.head(-footer)
    return file.with_cells(cells, numbers)


def _empty_rows(cells: pl.DataFrame) -> pl.Series:
    """Or comments. Each column narrows the search, which spares a look at every cell."""
    first = cells.to_series(0)  # Padding sorts before any word or number, but for the backtick.
    rows = ((first < "$") | first.str.starts_with("`")).fill_null(True).arg_true()
    blank = r"^([ \t`]*$|# )" if cells.width > 1 else BLANK
    for column in cells:
        if not len(rows):
            break
        rows, blank = rows.filter(column.gather(rows).str.contains(blank).fill_null(True)), BLANK
    return rows


def _repeated_headings(cells: pl.DataFrame) -> pl.Series:
    """Loggers write them at each start, and joining files leaves them in the middle."""
    rows = (cells.to_series(-1) == cells.columns[-1]).arg_true()
    if cells.width == 1 or not len(rows):
        return rows.clear()
    for column in cells:
        text = column.gather(rows).fill_null("").str.strip_chars(" \ufeff")
        rows = rows.filter(text == column.name)
    return rows


def _footer_rows(cells: pl.DataFrame) -> int:
    """How many of the last rows are totals, statistics or notes, like "End of data"."""
    most = min(MOST_FOOTER_ROWS, len(cells) // 2)
    return next((n for n in range(most) if not _is_footer(cells, len(cells) - 1 - n)), most)


def _is_footer(cells: pl.DataFrame, row: int) -> bool:
    filled = [(at, cell.strip()) for at, cell in enumerate(cells.row(row)) if cell and cell.strip()]
    if not filled or not is_word(filled[0][1]):
        return False
    (at, title), others = filled[0], [cell for _, cell in filled[1:]]
    under_values = VALUE.match((cells[0, at] or "").strip())
    if under_values and title.count(" ") > 2 and 2 * len(filled) < cells.width:
        return True  # A sentence, whose commas part it.
    if any(map(is_word, others)):
        return False
    if re.match(TOTAL, title):
        return cells.to_series(at).str.contains(TOTAL).sum() == 1
    return bool(under_values and (STATISTIC.fullmatch(title) or (cells.width > 1 and not others)))
