"""A label column that is given by its position, as it must be in a file with no headings."""

import re
from dataclasses import replace

from reedbed._io.infer.headings import BY_POSITION
from reedbed._io.table import Table
from reedbed.files import Dialect


def position_of(label: object) -> int | None:
    """1 is the first column, and -1 the last.

    >>> [position_of(label) for label in ("3", "last", "column_2", "class")]
    [3, -1, 2, None]
    """
    text = str(label) if isinstance(label, str | int) else ""
    found = re.fullmatch(r"(?:column_)?(-?\d{1,5})", {"first": "1", "last": "-1"}.get(text, text))
    return int(found[1]) if found else None


def dialect_for(label: object, dialect: Dialect | None) -> Dialect | None:
    """With a position, a file needs no headings."""
    if position_of(label) is None or (dialect and dialect.columns):
        return dialect
    return replace(dialect or Dialect(), columns=BY_POSITION)


def heading_of[Label](table: Table, label: Label) -> Label | str:
    """The heading at that position, unless `label` is a heading itself or the table is no file."""
    position, headings = position_of(label), table.cells.columns
    if position is None or table.path is None or str(label) in headings:
        return label
    if str(label).isalpha() and table.find(str(label)):
        return label
    if not 0 < abs(position) <= len(headings):
        fix = f"Count from 1 to {len(headings)}, or back from -1"
        raise table.error(f"there is no column {position}", fix)
    return headings[position - 1 if position > 0 else position]
