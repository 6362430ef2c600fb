"""Splitting delimited text into rows of cells, as the standard library's `csv` does.

`csv` itself refuses a cell of over 131,072 characters, and its limit can only be raised for the
whole process. polars reads the bulk of a file; this is for its top, and for what polars refuses.
"""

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
    between = re.escape(separator)
    form = '(?:"({})"|(?!")({}))' if strict else ' *(?:"({})"?)?({})'
    parts = INSIDE_QUOTES, rf"[^{between}\r\n]*+"
    any_cell = form.format(*(f"?:{part}" for part in parts))
    row = re.compile(rf"({any_cell}(?:{between}{any_cell})*+)(?:\r\n?|\n|\Z)")
    cell = re.compile(between + form.format(*parts))
    position = 0
    while position < len(text):
        if not (found := row.match(text, position)):
            raise UnmatchedQuoteError
        line, position = found[1], found.end()
        if '"' in line or (" " in line and not strict):
            pairs = cell.findall(separator + line)
            yield [quoted.replace('""', '"') + rest for quoted, rest in pairs], position
        else:
            yield line.split(separator) if line else [], position
