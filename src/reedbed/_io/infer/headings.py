"""Finding the headings at the top of a grid of text cells: below titles, above units.

The top rows go in, and the columns' names and the start of the data come out. The lower half of
those rows is taken for data, and shows which columns hold numbers or times. The headings are the
row above that has words in those columns. A row of data that was taken for headings or units would
be lost unseen, so a row that shares a time or a name with the data is always kept.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reedbed._conventions.values import MISSING_WORDS
from reedbed._core.errors import InputError
from reedbed._core.wording import counted
from reedbed._io.table import Inferences

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 200

VALUE = re.compile(
    r"(?i)[-+−(]?[.,]?\d[\d\s.,:/'’+\-TZe]*(\s\S{1,6}|[%°].?|\))?$|\d\d?[ -]\w{3}[ -]\d"
    r"|[-+]?inf(inity)?$|([a-z]{3,9},? ){1,2} ?\d\d?[ ,].{0,14}\d:\d\d"
)
TIMESTAMP = re.compile(r"\d{10}|\d+[-/.]\d+[-/.]\d+|\d:\d\d")
UNIT = re.compile(
    r"[(\[].*[)\]]$|.{0,4}[%°/µ].{0,5}$"
    r"|(?i:(?!err$|on$|off$|yes$|no$)[a-z]{1,3}$|(deg ?[cf]?|mbar|mmhg|inhg|volts?|units?)$)"
    r"|(?i:[ymdhs:/. -]+)$"
)
TIME_WORD = re.compile(r"(?i)date|time|datum|zeit|fecha|时间")
RUN_OF_DATA = 3

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows_above_data: int


def check_width(columns: int, path: Path | None) -> None:
    if columns > MAX_COLUMNS:
        cause = f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}"
        raise InputError(cause, "Keep only the columns that matter", path)


def find_header(
    sample: Sequence[Row], given: str | None, path: Path, inferences: Inferences
) -> Header:
    """Name the columns from the top rows of a grid, or with the comma-separated `given` names."""
    check_width(max(map(len, sample), default=0), path)
    stripped = ([cell.strip() for cell in row] for row in sample)
    rows = {at: row for at, row in enumerate(stripped) if any(row)}
    if not rows:
        raise InputError("the file is empty", "Give a table with headings and rows", path)
    body = list(rows.values())[len(rows) // 2 :]
    value_columns = _value_columns(body)
    at, headings = _heading_row(rows, body, value_columns)
    skipped = sum(1 for above in rows if above < at and not rows[above][0].startswith("sep="))
    if skipped:
        inferences.note(f"Skipped {counted(skipped, 'line')} above the table.")

    start = at if headings is None else at + 1
    while headings is not None and _is_units_row(rows.get(start, []), body, value_columns):
        inferences.note("Skipped a row of units under the headings.")
        start += 1
    width = max((_used_width(row) for below, row in rows.items() if below >= start), default=0)
    if given is not None:
        headings = [name.strip() for name in given.split(",")]
        start += headings == rows.get(start)
        if len(headings) != width:
            names, columns = counted(len(headings), "name"), counted(width, "column")
            cause = f"`Dialect.columns` gives {names} for {columns}"
            raise InputError(cause, "Give one name a column", path)
    if headings is None:
        fix = f"Name its {counted(width, 'column')} with `Dialect.columns`, like time,device,..."
        raise InputError("the table has no row of headings", fix, path)
    return Header(distinct(headings[: max(width, _used_width(headings))]), start)


def _used_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS and not VALUE.match(cell)


def _value_columns(body: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or times."""
    lead: Counter[int] = Counter()
    for row in body[-20:]:
        for at, cell in enumerate(row):
            lead[at] += bool(VALUE.match(cell)) - is_word(cell)
    return [at for at, votes in lead.items() if votes > 0]


def _words_over(row: Row, value_columns: list[int]) -> int:
    return sum(is_word(row[at]) for at in value_columns if at < len(row))


def _heading_row(
    rows: dict[int, list[str]], body: Sequence[Row], value_columns: list[int]
) -> tuple[int, list[str] | None]:
    """The place and cells of the headings; without any, the place of the first data and None."""
    usual = sorted(map(_filled, body))[(len(body) - 1) // 2]
    wide = [at for at, row in rows.items() if 2 * _filled(row) > usual or all(row[1:] or [""])]
    if candidates := _candidate_rows({at: rows[at] for at in wide}, body, value_columns):
        best = _likeliest(candidates, rows, body)
        return best, rows[best]
    shortest = min(map(_used_width, body))
    full = (at for at in wide if _filled(rows[at]) >= usual - 1 and len(rows[at]) >= shortest)
    first = next(full, wide[0])
    row = rows[first]
    if _words_over(row, value_columns) or not _is_data(row, [rows[at] for at in wide[1:]]):
        return first, row
    above = rows.get(first - 1, [""])
    if _filled(above) == 1 and len(above[0].split()) == _used_width(row):
        return first - 1, above[0].split()  # Typed with spaces over tab-separated data.
    return first, None


def _likeliest(candidates: list[int], rows: dict[int, list[str]], body: Sequence[Row]) -> int:
    """Among equals the first wins, as a later one may be data that would be lost."""
    longest, places = max(map(len, body)), list(rows)

    def score(at: int) -> tuple[bool, int, int, bool]:
        row = rows[at]
        different = len(set(row) - {""})  # Titles and rows of group names have fewer.
        empty_lines_above = at - places.index(at)
        return _used_width(row) <= longest, different, empty_lines_above, _names_time(row)

    return max(candidates, key=score)


def _names_time(row: Row) -> bool:
    return any(map(TIME_WORD.match, row))


def _is_timestamp(cell: str) -> bool:
    return bool(TIMESTAMP.search(cell) and VALUE.match(cell))


def _candidate_rows(
    rows: dict[int, list[str]], body: Sequence[Row], value_columns: list[int]
) -> list[int]:
    """The rows above the data that have words where the data has numbers."""
    candidates: list[int] = []
    run = 0
    for at, row in rows.items():
        words = _words_over(row, value_columns)
        run = 0 if words else run + 1
        if run == RUN_OF_DATA or (run and candidates):
            break
        # A failed reading, like "ERR,ERR,camera", is no heading.
        failed = at > min(rows) and row not in body and _belongs_with(row, body, value_columns)
        if (2 * words > len(value_columns) or (words and _names_time(row))) and not failed:
            candidates.append(at)
    return candidates


def _belongs_with(row: Row, body: Sequence[Row], value_columns: list[int]) -> bool:
    """Whether the row has a time where the data has one, or one of the data's names."""
    values = set(value_columns)
    return any(
        _is_timestamp(cell)
        if at in values
        else is_word(cell) and any(other[at : at + 1] == [cell] for other in body)
        for at, cell in enumerate(row)
    )


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Headings may be numbers, but not times, and their words do not come again below."""
    if any(map(_is_timestamp, row)):
        return True
    numbered = [cell for cell in row if cell]
    if len(row) > 2 and numbered == [str(at) for at in range(len(numbered))]:
        return False
    words = [(at, cell) for at, cell in enumerate(row) if is_word(cell)]
    if len(words) == _filled(row):
        return False
    return all(any(other[at : at + 1] == [cell] for other in below) for at, cell in words)


def _is_units_row(row: Row, body: Sequence[Row], value_columns: list[int]) -> bool:
    cells = [cell for cell in row if cell]
    if not cells or _belongs_with(row, body, value_columns):
        return False
    if any(map(_is_timestamp, body[-1])) and all(map(is_word, cells)):
        return True  # Where rows have a time, one with neither time nor number is no data.
    if not all(map(UNIT.match, cells)):
        return False
    return set(cells) == {"-"} or 2 * _words_over(row, value_columns) >= len(cells)


def distinct(headings: Sequence[str]) -> list[str]:
    """Number the repeats: a, a, a gives a, a_2, a_3."""
    taken, seen, names = set(headings), Counter[str](), []
    for heading in headings:
        seen[heading] += 1
        while seen[heading] > 1 and f"{heading}_{seen[heading]}" in taken:
            seen[heading] += 1
        names.append(heading if seen[heading] == 1 else f"{heading}_{seen[heading]}")
    return names
