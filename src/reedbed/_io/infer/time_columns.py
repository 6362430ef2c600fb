"""Which columns of a table of readings hold the time, and how several make one.

The first rows sort the columns by shape: a date, a clock, both, or an epoch number. `_candidates`
then lists the ways to make a time of them, and the first whose value changes is taken.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, pairwise

import polars as pl

from reedbed._conventions.names import CLOCK_NAMES, ROLE_NAMES, folded
from reedbed._conventions.times import DATE, NANOSECONDS, WRITTEN_TIME, ZONE
from reedbed._io.infer import times
from reedbed._io.infer.zones import Nights
from reedbed._io.table import Table
from reedbed.files import Layout

HALF_DAY_HEADINGS = ["am/pm", "ampm"]
PARTS = {
    "year": "year|yyyy|yy|yr|jahr|année|año",
    "month": "month|mon?|mm|monat|mois|mes",
    "day": "day|dd|dy|tag|jour|día",
    "ordinal": "doy|dayofyear|yday|jday|julian(day|date)?",
    "hour": "hour|hh|hr|stunde|heure|hora|hhmm|hourminute",
    "minute": "minut[eo]|mm|min?|mn",
    "second": "se[ck](ond[eo]?|unde)?|ss|segundo",
}
MILLISECONDS = re.compile("ms|msecs?|millis(econds?)?")
# In a table with a row a day, these are times of day that say nothing of the row's.
EVENT = re.compile(r"(?i)sun|moon|dawn|dusk|sonne|max|min\b|peak|high|low|duration|length")
SHAPES = {
    "date": rf"^{DATE}$",
    "datetime": WRITTEN_TIME,
    "clock": r"^\d\d?(:\d\d[\d:.,]*( ?[ap]\.? ?m?\.?)?| ?[ap]\.?m\.?) ?" + f"{ZONE}$",
}
SMALL_NUMBER = re.compile(r"\s*-?\d{0,7}([.,]\d*)?([eE]-\d+)?\s*")
# Under a heading that says nothing, a meter's count must not pass for a time: 2001 to 2049.
LIKELY_EPOCH_SECONDS = (1e9, 2.5e9)
SAMPLE_ROWS, MOST_COLUMNS_TRIED = 100, 30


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
    return time + _milliseconds(top, time)


def _has_format(top: Table, columns: list[str], time_format: str) -> bool:
    with suppress(ValueError, TypeError, re.error):
        return bool(datetime.strptime(joined(top.rows(slice(1)), columns)[0], time_format))
    return False


def _milliseconds(top: Table, time: list[str]) -> list[str]:
    """A column so called that rises within each repeated time. Any other is a sensor's."""
    for column in (c for c in top.cells.columns if MILLISECONDS.fullmatch(folded(c))):
        values, is_repeat = (
            top.parse(column).values,
            ~top.cells[time].to_struct().is_first_distinct(),
        )
        steps = values.diff().filter(is_repeat)
        if values.is_between(0, 999).all() and (steps > 0).any() and (steps >= 0).all():
            return [column]
    return []


def date_parts(columns: list[str]) -> dict[str, str]:
    """The column of each part. A minute follows its hour, and so differs from MM or a minimum."""
    found: dict[str, str] = {}
    for before, column in pairwise(["", *columns]):
        name = folded(re.sub(r"[(\[].*", "", column))
        for part in reversed(PARTS):
            larger = {"minute": "hour", "second": "minute"}.get(part)
            is_placed = not larger or (
                larger in found and (found[larger] == before or len(name) > 5)
            )
            if part not in found and is_placed and re.fullmatch(PARTS[part], name):
                found[part] = column
                break
    return found


def _changes(cells: pl.Series) -> bool:
    return cells.head(1).item() != cells.tail(1).item() or cells.n_unique() > 1


def _candidates(table: Table) -> Iterator[list[str]]:
    """The ways to tell the time, the likeliest first."""
    headed = [column for column in map(table.find, ROLE_NAMES["time"]) if column is not None]
    top = table.cells.to_dict()
    shaped: dict[str | None, list[str]] = {shape: [] for shape in (*SHAPES, "epoch", None)}
    for column in dict.fromkeys([*headed, *top]):
        shaped[_shape(top[column], headed=column in headed)].append(column)
    parts = date_parts(list(top))
    named = [*filter(None, map(table.find, ["time", *CLOCK_NAMES]))]
    clocks = [column for column in shaped["clock"] if not EVENT.search(column)]
    halves = [*filter(None, [table.find(*HALF_DAY_HEADINGS)])]
    # Spreadsheets and data frames hold a date as its midnight.
    midnights = [
        c for c in shaped["datetime"] if (clocks or "hour" in parts) and _at_midnight(top[c])
    ]
    datetimes = [column for column in shaped["datetime"] if column not in midnights]
    dates = sorted([*midnights, *shaped["date"]], key=named.__contains__)
    hours = [parts[part] for part in ("hour", "minute", "second") if part in parts]
    days = [[date] for date in dates[:1]] + [
        [parts[part] for part in day]
        for day in (["year", "month", "day"], ["year", "ordinal"], ["year", "day"])
        if parts.keys() >= set(day) and ("month" in day or "ordinal" in day or "month" not in parts)
    ]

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


def read_times(
    table: Table, columns: list[str], series: list[pl.Series], nights: Nights
) -> pl.Series:
    if len(columns) > 1 and MILLISECONDS.fullmatch(folded(columns[-1])):
        since = table.numbers(columns[-1]).cast(pl.Int64).cast(pl.Duration("ms"))
        whole = read_times(table, columns[:-1], [*series, since], nights)
        return whole + since.cast((whole - whole).dtype)
    return table.times(joined(table, columns), series, nights)


def joined(table: Table, columns: list[str]) -> pl.Series:
    """A time that may be split over columns, as one column."""
    if len(columns) == 1:
        return table.cells[columns[0]]
    name, last = ", ".join(columns), folded(columns[-1])
    parts = [table.text(column).str.strip_suffix(".0") for column in columns]
    if table.dialect.time_format:
        return pl.select(pl.concat_str(parts, separator=" ").alias(name)).to_series()
    if last in HALF_DAY_HEADINGS:
        return (joined(table, columns[:-1]) + " " + parts[-1]).alias(name)
    if not parts[0].str.contains(r"^\d{1,4}$").all():
        day, clock = parts[0].str.replace(r"[T ]0?0:00(:00(\.0+)?)?$", ""), parts[1:]
    elif len(parts) == 2 or (
        date_parts(columns[1:2]).keys() & {"day", "ordinal"} and "month" not in date_parts(columns)
    ):
        day, clock = _in_full(parts[0]) + "-" + parts[1].str.zfill(3), parts[2:]
    else:
        year = parts[0] if "year" not in date_parts(columns[:1]) else _in_full(parts[0])
        day, clock = year + "-" + parts[1] + "-" + parts[2], parts[3:]
    if len(clock) == 1:
        day += " " + _with_colons(clock[0])
    elif clock:
        padded = [part.str.zfill(2) for part in clock]
        day += " " + pl.select(pl.concat_str(padded, separator=":")).to_series()
    return day.alias(name)


def _in_full(years: pl.Series) -> pl.Series:
    return (
        years.str.replace(r"^([7-9]\d)$", "19${1}").str.zfill(2).str.replace(r"^(\d\d)$", "20${1}")
    )


def _with_colons(clock: pl.Series) -> pl.Series:
    """Bare digits are an hour, or 930 for 09:30, or 93000: the longest of the column tells."""
    if not clock.count() or not clock.str.contains(r"^\d{1,6}$").all():
        return clock
    longest = clock.str.len_bytes().top_k(1).item()
    digits = clock.str.zfill(longest + longest % 2).str.pad_end(6, "0")
    return digits.str.replace(r"(\d\d)(\d\d)(\d\d)", "${1}:${2}:${3}")
