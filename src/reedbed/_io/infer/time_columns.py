"""Which columns of a table of readings hold the time.

The first rows sort the columns by shape: a date, a clock, both, or an epoch number. `_candidates`
then lists the ways to make a time of them, and the first whose value changes is taken.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

import polars as pl

from reedbed._conventions.names import CLOCK_NAMES, ROLE_NAMES, folded
from reedbed._conventions.times import DATE, NANOSECONDS, WRITTEN_TIME, ZONE, ZONE_MINUTES
from reedbed._io.infer import times
from reedbed._io.infer.headings import TIME_WORD
from reedbed._io.infer.time_parts import HALF_DAY, MILLISECONDS, ZONE_HEADING, date_parts, joined
from reedbed._io.infer.zones import zone_in
from reedbed._io.table import Table
from reedbed.files import Layout

# In a table with a row a day, these are times of day that say nothing of the row's.
EVENT = re.compile(r"(?i)sun|moon|dawn|dusk|sonne|max|(?<!:)min\b|peak|high|low|duration|length")
CLOCK_HEADING = re.compile(
    rf"(utc)?(time|{'|'.join(CLOCK_NAMES)})\(?({'|'.join(ZONE_MINUTES)}|local|lst|hhmm(ss)?)?\)?"
)
SHAPES = {
    "date": rf"^{DATE}$",
    "datetime": WRITTEN_TIME,
    "clock": r"^\d\d?(:\d\d[\d:.,]*( ?[ap]\.? ?m?\.?)?| ?[ap]\.?m\.?) ?" + f"{ZONE}$",
}
SMALL_NUMBER = re.compile(r"\s*-?\d{0,7}([.,]\d*)?([eE]-\d+)?\s*")
# Under a heading that says nothing, a meter's count must not pass for a time: 2001 to 2049.
LIKELY_EPOCH_SECONDS = (1e9, 2.5e9)
SAMPLE_ROWS, MOST_COLUMNS_TRIED, FEWEST_DAYS = 100, 30, 10


def find_time_columns(table: Table, layout: Layout) -> list[str]:
    """One column, a date and a clock, year to second, or none where `layout` gives an interval."""
    if layout.time is not None:
        names = [layout.time] if table.find(layout.time) else layout.time.split(",")
        return [table.column(name) for name in names]
    if layout.interval is not None:
        return []
    top = table.with_cells(table.cells.head(SAMPLE_ROWS)).without(layout.ignore)
    candidates = list(_candidates(top))
    if time_format := table.dialect.time_format:
        columns = top.cells.columns[:MOST_COLUMNS_TRIED]
        runs = [columns[at : at + n] for n in range(1, 8) for at in range(len(columns) + 1 - n)]
        fitting = (found for found in candidates + runs if _has_format(top, found, time_format))
        candidates = list(islice(fitting, 1)) or candidates
    if not candidates:
        fix = "Name it with `Layout.time`; if there is no clock, give the seconds between rows: "
        raise table.error("no column holds the time", fix + "`Layout.interval`")
    # A time that never changes, like that of the export, is the last resort.
    changing = (found for found in candidates if any(_changes(table.cells[c]) for c in found))
    time = next(changing, candidates[0])
    return time + _zone(top, time) + _milliseconds(top, time)


def _zone(top: Table, time: list[str]) -> list[str]:
    """A column of abbreviations like EDT, beside times of day that name no zone themselves."""
    for column in (c for c in top.cells.columns if ZONE_HEADING.fullmatch(folded(c))):
        is_known = top.text(column).str.to_lowercase().fill_null("").is_in([*ZONE_MINUTES]).all()
        is_bare = joined(top, time).cast(str).str.contains(r"(?i)[\st][\d:.]+( ?[ap]m)?$").all()
        is_given = top.dialect.time_format or zone_in(" ".join(time), None) is not None
        if is_known and is_bare and not is_given:
            return [column]
    return []


def _has_format(top: Table, columns: list[str], time_format: str) -> bool:
    with suppress(ValueError, TypeError, re.error):
        return bool(datetime.strptime(joined(top.rows(slice(1)), columns)[0], time_format))
    return False


def _milliseconds(top: Table, time: list[str]) -> list[str]:
    """A column so called that rises within each repeated time. Any other is a sensor's."""
    for column in (c for c in top.cells.columns if MILLISECONDS.fullmatch(folded(c))):
        values = top.parse(column).values
        steps = values.diff().filter(~top.cells[time].to_struct().is_first_distinct())
        rises = (steps >= 0).all() and (steps.sum() or not values.sum())
        if rises and values.is_between(0, 999).all():
            return [column]
    return []


def _changes(cells: pl.Series) -> bool:
    return cells.head(1).item() != cells.tail(1).item() or cells.n_unique() > 1


def _candidates(table: Table) -> Iterator[list[str]]:
    """The ways to tell the time, the likeliest first."""
    headed = [column for column in map(table.find, ROLE_NAMES["time"]) if column is not None]
    top = table.cells.to_dict()
    shaped: dict[str | None, list[str]] = {shape: [] for shape in (*SHAPES, "epoch", None)}
    for column in dict.fromkeys([*headed, *top]):
        is_headed = column in headed or bool(re.search(r"(?i)(?<!up)date|datum|yyyymm", column))
        shaped[_shape(top[column], headed=is_headed)].append(column)
    parts = date_parts(list(top))
    named = [column for column in top if CLOCK_HEADING.fullmatch(folded(column))]
    is_daily = any(FEWEST_DAYS <= top[c].n_unique() == len(table.cells) for c in shaped["date"])
    clocks = [c for c in shaped["clock"] if not is_daily or TIME_WORD.search(c)]
    clocks = [column for column in clocks if not EVENT.search(column)]
    halves = [*filter(None, [table.find(*HALF_DAY)])]
    hours = [parts[part] for part in ("hour", "minute", "second") if part in parts]
    hours = [c for c in hours if not is_daily or len(hours[0]) > 2]  # HR may be a heart rate.
    # Spreadsheets and data frames hold a date as its midnight.
    midnights = [c for c in shaped["datetime"] if (clocks or hours) and _at_midnight(top[c])]
    datetimes = [column for column in shaped["datetime"] if column not in midnights]
    dates = sorted([*midnights, *shaped["date"]], key=named.__contains__)
    spread = ["year", "month", "day"], ["year", "ordinal"], ["year", "day"]
    days = [[date] for date in dates[:1]]
    days += [[parts[part] for part in day] for day in spread if parts.keys() >= set(day)][:1]

    yield from ([column] for column in (*datetimes, *shaped["epoch"]) if column in headed)
    yield from ([column] for column in datetimes)
    for day in days:
        ways = [hours] * (len(hours) > 1) + [[clock] for clock in (*clocks, *named, *hours[:1])]
        yield from ([*day, *way, *halves] for way in ways if way[0] not in day)
    yield from ([column] for column in shaped["epoch"])
    yield from days
    if not days and not datetimes:
        yield from ([column] for column in headed[:1] or filter(None, [table.find("t")]))


def _at_midnight(cells: pl.Series) -> bool:
    return bool(cells.cast(pl.String).str.contains(r"[T ]0?0:00(:00(\.0+)?)?\s*$").all())


def _shape(cells: pl.Series, *, headed: bool) -> str | None:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        return None
    filled = [cell for cell in cells.to_list() if cell is not None]
    # A table may have thousands of plain columns, so a few cells rule each one out.
    if all(SMALL_NUMBER.fullmatch(str(cell)) for cell in filled[:5]):
        return None
    text = cells.drop_nulls().cast(pl.String).str.strip_chars()
    written = times.in_usual_spelling(text)
    for shape, pattern in SHAPES.items():
        if 2 * written.str.contains(pattern).sum() > len(text):
            return shape if headed or not text.str.contains(r"^\d+$").all() else None
    return "epoch" if _is_epoch(text, headed=headed) else None


def _is_epoch(text: pl.Series, *, headed: bool) -> bool:
    """Or digits like 202403141000, which are as large and as orderly."""
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    if times.epoch_unit(numbers) not in NANOSECONDS:
        return False
    if headed or times.compact_dates(text.cast(pl.Int64, strict=False)) is not None:
        return True
    return is_likely_epoch(numbers)


def is_likely_epoch(numbers: pl.Series) -> bool:
    """In order, and of our own decades in some unit."""
    nanoseconds = NANOSECONDS.get(times.epoch_unit(numbers) or "", 0)
    steps = numbers.diff().drop_nulls()
    ordered = max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.9 * len(steps)
    return ordered and (numbers * (nanoseconds / 1e9)).is_between(*LIKELY_EPOCH_SECONDS).all()
