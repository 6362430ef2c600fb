"""Finding the headings at the top of a grid of text cells: below titles, above units.

The top rows go in, and the columns' names and the start of the data come out. The lower half of
those rows is taken for data, and shows which columns hold numbers or times. The headings are the
row above that has words in those columns. A row of data that was taken for headings or units would
be lost unseen, so a row that shares a time or a name with the data is always kept.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from reedbed._conventions.names import ROLE_NAMES, folded, is_identifier
from reedbed._conventions.times import ZONE_MINUTES
from reedbed._conventions.values import MISSING_WORDS
from reedbed._core.wording import counted
from reedbed._io.table import Table

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 500
BY_POSITION = "#"  # As `Dialect.columns`, it numbers the columns of a file that has no headings.

VALUE = re.compile(
    r"(?i)[-+−(]?[.,]?\d[\d\s.,:/'’+\-TZe]*(\s\S{1,6}|[%°].?|\))?$|\d\d?[ -]\w{3}[ -]\d"
    r"|[-+]?inf(inity)?$|([a-z]{3,9},? ){1,2} ?\d\d?[ ,].{0,14}\d:\d\d|[\d/.-]{6,10} \d+:\d\d"
)
KEYWORD = re.compile(r"(#|%|//|!|@|\*)\S*")
TIMESTAMP = re.compile(r"\d{10}|\d+[-/.]\d+[-/.]\d+|\d:\d\d")
UNIT = re.compile(
    r"[(\[].*[)\]]$|.{0,4}[%°/µ].{0,5}$"
    r"|(?i:(?!err$|on$|off$|yes$|no$)[a-z]{1,3}$|(deg ?[cf]?|mbar|mmhg|inhg|volts?|units?)$)"
    r"|(?i:[ymdhs:/. -]+)$"
)
TIME_WORD = re.compile(r"(?i)date|time|year|datum|zeit|fecha|时间")
RUN_OF_DATA, MOST_GROUPS = 3, 8

Row = Sequence[str]


class Header(NamedTuple):
    names: list[str]
    rows_above_data: int
    keyword: str  # What starts the row of headings and is none, such as #fields.


def check_width(columns: int, file: Table) -> None:
    if columns > MAX_COLUMNS:
        cause = f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}"
        raise file.error(cause, "Keep only the columns that matter")


def find_header(sample: Mapping[int, Row], file: Table, separator: str = "") -> Header:
    """Name the columns from the top rows of a grid, which are given by their places."""
    check_width(max(map(len, sample.values()), default=0), file)
    stripped = ((at, [cell.strip() for cell in row]) for at, row in sample.items())
    rows, given = {at: row for at, row in stripped if any(row)}, file.dialect.columns
    if not rows:
        raise file.error("the file is empty", "Give a table with headings and rows")
    plain = [row for row in rows.values() if not row[0].startswith("#")]
    body = plain if len(plain) > 1 else list(rows.values())
    body = body[len(body) // 2 :][-100:]
    value_columns = _value_columns(body)
    at, headings = _heading_row(rows, body, value_columns, given == BY_POSITION)
    if skipped := sum(above < at and not rows[above][0].startswith("sep=") for above in rows):
        file.note(f"Skipped {counted(skipped, 'line')} above the table.")

    start, keyword = at + bool(headings), ""
    below = rows.get(start, [])
    is_wordy = _words_over(below, value_columns) and not _belongs_with(below, body, value_columns)
    is_timeless = below[:1] == [""] and _is_timestamp(body[0][0])  # Such as a row of depths.
    is_numbered = all(row[0].isdigit() and len(row[0]) < 7 for row in body)
    # Unless spaces part the cells, a lone "#" may as well head the rows' numbers.
    heads_numbers = is_numbered and headings[:1] == ["#"] and separator != " "
    if not heads_numbers and (extra := _keyword_cells(headings, body)):
        keyword, headings = headings[0], headings[extra:]
    elif (is_wordy or is_timeless) and (both := _over_two_lines(headings, below, is_upper=True)):
        start, headings = start + 1, both
    else:
        headings = _over_two_lines(headings, rows.get(at - 1, []), is_upper=False) or headings
    while headings and _is_units_row(rows.get(start, []), body, value_columns):
        file.note("Skipped a row of units under the headings.")
        for heading, unit in zip(headings, rows[start], strict=False):
            file.inferences.units.setdefault(heading, unit)
        start += 1
    data = [row for at, row in rows.items() if at >= start and row[0][:1] != (keyword[:1] or None)]
    names = _names(_with_clock(headings, data) if separator == " " else headings, data, file)
    return Header(names, start + (bool(given) and names == rows.get(start)), keyword)


def _names(headings: Row, data: Sequence[Row], file: Table) -> list[str]:
    """One for each column: those that were given, or else the headings."""
    width, given = max(map(_used_width, data), default=0), file.dialect.columns
    if given and given != BY_POSITION:
        headings = [name.strip() for name in given.split(",")]
        if not width <= len(headings) <= max(map(len, data), default=0):
            cause = f"`Dialect.columns` gives {counted(len(headings), 'name')}"
            raise file.error(f"{cause} for {counted(width, 'column')}", "Give one name a column")
    elif not headings and not given:
        fix = f"Name its {counted(width, 'column')} with `Dialect.columns`: a,b,... or '#'"
        raise file.error("the table has no row of headings", fix)
    elif not headings:
        headings = [f"column_{at + 1}" for at in range(width)]
    elif _has_row_names(headings, data):
        file.note("The first column has no heading, and was taken for the rows' names.")
        headings = ["", *headings]
    return distinct(headings[: max(width, _used_width(headings))])


def _with_clock(headings: list[str], data: Sequence[Row]) -> list[str]:
    """Spaces also part a date from its clock, and that from PM or EST, under fewer headings."""
    timed = [at + 1 for at, heading in enumerate(headings) if TIME_WORD.search(heading)]
    row = data[0] if data else []
    clock = next((at for at, cell in enumerate(row) if re.match(r"\d\d?:\d\d", cell)), 0)
    if not timed or not clock or not _is_timestamp(row[clock - 1]):
        return headings
    suffix = "".join(row[clock + 1 :][:1]).lower()
    added = ["time of day"] * (len(timed) == 1)
    added += ["AM/PM"] * (suffix in ("am", "pm")) + ["tz"] * (suffix in ZONE_MINUTES)
    row_names = len(row) - len(headings) - len(added)
    is_parted = row_names in (0, 1) and clock == timed[0] + row_names
    return [*headings[: timed[-1]], *added, *headings[timed[-1] :]] if is_parted else headings


def _keyword_cells(headings: Row, body: Sequence[Row]) -> int:
    """How many cells come before the headings: "#fields", "%" or "# columns:"."""
    extra = _used_width(headings) - max(map(len, body))
    if extra < 1 or not KEYWORD.fullmatch(headings[0]):
        return 0
    return extra if extra == 1 or headings[extra - 1].endswith(":") else 0


def _over_two_lines(headings: Row, other: Row, *, is_upper: bool) -> list[str]:
    """The headings with the words of the next line, if those tell more of the columns apart."""
    if not headings or (any(map(VALUE.match, other)) and (other[0] or not is_upper)):
        return []
    width = max(_used_width(headings), _used_width(other))
    upper, lower = (headings, other) if is_upper else (other, headings)
    pairs = list(zip_longest(upper, lower, fillvalue=""))[:width]
    uppers, lowers = (Counter(line) for line in zip(*pairs, strict=True))
    groups: Iterable[str] = accumulate([above for above, _ in pairs], lambda left, own: own or left)
    is_full = len(uppers) > MOST_GROUPS  # So many words above are halves of headings.
    names = [
        " ".join(dict.fromkeys(filter(None, [group, below])))
        if (below and lowers[below] > 1) or (uppers[above] > 1 if is_upper else above and is_full)
        else (above or below if is_upper else below or above)
        for group, (above, below) in zip(groups, pairs, strict=True)
    ]
    own = uppers if is_upper else lowers
    return names if len(set(names)) > len(own) and width <= len(headings) else []


def _has_row_names(headings: Row, data: Sequence[Row]) -> bool:
    """R starts each row with a name or a number of its own, and gives those no heading."""
    names = {row[0] for row in data if not re.search(r"\d[-/.:,]\d|\d{9}", row[0])}
    is_wider = all(len(row) == len(headings) + 1 for row in data) and any(row[-1] for row in data)
    return is_wider and len(names) == len(data) > 1 and not is_identifier(headings[0])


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
    rows: dict[int, list[str]], body: Sequence[Row], value_columns: list[int], may_lack: bool
) -> tuple[int, list[str]]:
    """The place and cells of the headings; without any, the place of the first data."""
    usual = sorted(map(_filled, body))[(len(body) - 1) // 2]
    filled = {at: row for at, row in rows.items() if "".join(row).strip("-=")} or rows  # No rules.
    wide = [at for at, row in filled.items() if 2 * _filled(row) > usual or all(row[1:] or [""])]
    if candidates := _candidate_rows({at: rows[at] for at in wide}, body, value_columns):
        best = _likeliest(candidates, rows, body)
        return best, rows[best]
    shortest = min(map(_used_width, body))
    full = (at for at in wide if _filled(rows[at]) >= usual - 1 and len(rows[at]) >= shortest)
    first = next(full, wide[0])
    row, below = rows[first], [rows[at] for at in wide if at > first]
    if _words_over(row, value_columns) or not _is_data(row, below, may_lack):
        return first, row
    above = rows.get(first - 1, [""])
    if _filled(above) == 1 and len(above[0].split()) == _used_width(row):
        return first - 1, above[0].split()  # Typed with spaces over tab-separated data.
    return first, []


def _likeliest(candidates: list[int], rows: dict[int, list[str]], body: Sequence[Row]) -> int:
    """Among equals the first wins, as a later one may be data that would be lost."""
    longest, places = max(map(len, body)), list(rows)
    # Names and values above a table of two columns look just like its headings.
    last_wins = longest == 2 and any(map(_is_timestamp, body[0]))

    def score(at: int) -> tuple[int, ...]:
        row, below = rows[at], rows.get(at + 1, [""])
        widest = max(longest, len(below) * _is_timestamp(below[0]))  # Remarks beside the top rows.
        fits = longest / 2 < _used_width(row) - _keyword_cells(row, body) <= widest
        different = len(set(row) - {""})  # Titles and rows of group names have fewer.
        empty_lines_above = at - places.index(at)
        times = 2 * any(folded(cell) in ROLE_NAMES["time"] for cell in row) or _names_time(row)
        is_last = last_wins and at * (len(row) == 2 and not UNIT.match(row[1]))
        return fits, different, empty_lines_above, times, is_last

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
    run, has_values = 0, False
    for at, row in rows.items():
        words = _words_over(row, value_columns)
        is_wide = 2 * len(row) > len(body[0])  # Narrow rows are preamble.
        run = 0 if words else run + is_wide
        belongs = _belongs_with(row, body, value_columns)
        # A dated row with a gap below it may end a small table of details.
        if run == RUN_OF_DATA or (run and candidates and belongs and at + 1 in rows):
            break
        # A failed reading, like "ERR,ERR,camera", is no heading.
        failed = at > min(rows) and row not in body and belongs
        if words and not failed and (2 * words > len(value_columns) or _names_time(row)):
            if not has_values:
                candidates.append(at)
            elif _names_time(row) and row not in map(rows.get, candidates):
                candidates, has_values = [at], False  # Those above named a row of details.
        elif candidates and is_wide and not belongs and 2 * words < len(value_columns):
            has_values = True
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


def _is_data(row: Row, below: Sequence[Row], is_likely: bool) -> bool:
    """Headings may be numbers, but not times, and their words do not come again below."""
    if any(map(_is_timestamp, row)):
        return True
    numbered = [cell for cell in row if cell]
    if len(row) > 2 and numbered == [str(at) for at in range(len(numbered))]:
        return False
    words = [(at, cell) for at, cell in enumerate(row) if is_word(cell)]
    again = [any(other[at : at + 1] == [cell] for other in below) for at, cell in words]
    return (is_likely and any(again)) or (len(words) < _filled(row) and all(again))


def _is_units_row(row: Row, body: Sequence[Row], value_columns: list[int]) -> bool:
    if not row or _belongs_with(row, body, value_columns):
        return False
    cells = [cell for cell in row if cell.strip("-=")]
    words = _words_over(row, value_columns)
    if not any(map(VALUE.match, row)):
        # Where rows have a time, one with neither time nor number is no data.
        is_timeless = any(map(_is_timestamp, body[-1])) and all(map(is_word, cells))
        is_comment = row[0].startswith("#") and not body[0][0].startswith("#")
        if is_timeless or is_comment or (words and len(cells) < len(row)):
            return True
    return all(map(UNIT.match, cells)) and 2 * words >= len(cells)


def distinct(headings: Sequence[str]) -> list[str]:
    """Number the repeats: a, a, a gives a, a_2, a_3."""
    taken, seen, names = set(headings), Counter[str](), []
    for heading in headings:
        seen[heading] += 1
        while seen[heading] > 1 and f"{heading}_{seen[heading]}" in taken:
            seen[heading] += 1
        names.append(heading if seen[heading] == 1 else f"{heading}_{seen[heading]}")
    return names
