"""Splitting delimited text into rows of cells, with `csv` but without its limit on a cell.

`csv` refuses a cell of over 131,072 characters, and that limit can only be raised for the whole
process. So a row that it refuses is matched by a slower pattern, which follows the same rules.
polars reads the bulk of a file; this is for its top, and for what polars cannot read.
"""

import csv
import io
import re
from collections.abc import Iterator

INSIDE_QUOTES = r'(?:[^"]++|"")*+'


class UnmatchedQuoteError(Exception):
    """A quote is never closed, or text follows the closing one."""


def split_rows(
    text: str, separator: str, *, strict: bool = False
) -> Iterator[tuple[list[str], int]]:
    """Yield each row's cells, and the position in `text` after the row.

    Unless `strict`, spaces before a cell are dropped and stray quotes are forgiven.
    """
    lines, end = io.StringIO(text, newline=""), 0
    rows = csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=not strict)
    while end < len(text):
        try:
            cells, end = next(rows), lines.tell()
        except csv.Error:
            cells, end = _match_row(text, end, re.escape(separator), strict)
            lines.seek(end)
        yield cells, end


def _match_row(text: str, start: int, separator: str, strict: bool) -> tuple[list[str], int]:
    quoted, plain = f'"({INSIDE_QUOTES})"', rf"([^{separator}\r\n]*+)"
    form = f'(?:{quoted}|(?!"){plain})' if strict else f" *(?:{quoted}?)?{plain}"
    cell, cells = re.compile(rf"{form}(?:({separator})|\r\n?|\n|\Z)"), []
    while found := cell.match(text, start):
        cells.append((found[1] or "").replace('""', '"') + (found[2] or ""))
        start = found.end()
        if not found[3]:
            return cells, start
    raise UnmatchedQuoteError
