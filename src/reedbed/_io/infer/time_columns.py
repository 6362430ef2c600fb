"""Which columns of a table of readings hold the time, and how several make one.

The first rows sort the columns by shape: a date, a clock, both, or an epoch number. `_candidates`
then lists the ways to make a time of them, and the first whose value changes is taken.
"""

import re
from collections.abc import Iterator

import polars as pl

from reedbed._conventions.names import CLOCK_NAMES, ROLE_NAMES, folded
from reedbed._conventions.times import CLOCK, DATE, NANOSECONDS, WRITTEN_TIME, ZONE
from reedbed._io.infer import times
from reedbed._io.table import Table
from reedbed.files import Layout

HALF_DAY_HEADINGS = ["am/pm", "ampm"]
DATE_PARTS = [
    ("year", "yyyy", "jahr", "année", "año"),
    ("month", "monat", "mois", "mes"),
    ("day", "dd", "tag", "jour", "día"),
    ("hour", "hh", "stunde", "heure", "hora"),
    ("minute", "minuto"),
    ("second", "sekunde", "seconde", "segundo"),
]
SHAPES = {
    "date": rf"^{DATE}$",
    "datetime": WRITTEN_TIME,
    "clock": rf"^{CLOCK.replace('[:.]', ':')}\s*{ZONE}$",
}
SMALL_NUMBER = re.compile(r"\s*-?\d{0,7}([.,]\d*)?([eE]-\d+)?\s*")
# Under a heading that says nothing, a meter's count must not pass for a time: 2001 to 2049.
LIKELY_EPOCH_SECONDS = (1e9, 2.5e9)
SAMPLE_ROWS = 100


def find_time_columns(table: Table, layout: Layout) -> list[str]:
    """One column, a date and a clock, year to second, or none where `layout` gives an interval."""
    if layout.time is not None:
        names = [layout.time] if table.find(layout.time) else layout.time.split(",")
        return [table.column(name) for name in names]
    if layout.interval is not None:
        return []
    candidates = list(_candidates(table))
    if not candidates:
        fix = "Name it with `Layout.time`; if there is no clock, give the seconds between rows: "
        raise table.error("no column holds the time", fix + "`Layout.interval`")
    # A time that never changes, like that of the export, is the last resort.
    changing = (found for found in candidates if any(_changes(table.cells[c]) for c in found))
    return next(changing, candidates[0])


def _changes(cells: pl.Series) -> bool:
    return cells.head(1).item() != cells.tail(1).item() or cells.n_unique() > 1


def _candidates(table: Table) -> Iterator[list[str]]:
    """The ways to tell the time, the likeliest first."""
    headed = [column for column in map(table.find, ROLE_NAMES["time"]) if column is not None]
    top = {cells.name: cells for cells in table.cells.head(SAMPLE_ROWS)}
    shaped: dict[str | None, list[str]] = {shape: [] for shape in (*SHAPES, "epoch", None)}
    for column in dict.fromkeys([*headed, *top]):
        shaped[_shape(top[column], headed=column in headed)].append(column)
    parts = [table.find(*names) for names in DATE_PARTS]
    clocks = [*shaped["clock"], *filter(None, map(table.find, ["time", *CLOCK_NAMES]))]
    halves = [*filter(None, [table.find(*HALF_DAY_HEADINGS)])]
    # Spreadsheets and data frames hold a date as its midnight.
    midnights = [c for c in shaped["datetime"] if shaped["clock"] and _at_midnight(top[c])]
    datetimes = [column for column in shaped["datetime"] if column not in midnights]
    dates = sorted([*midnights, *shaped["date"]], key=clocks.__contains__)

    yield from ([column] for column in (*datetimes, *shaped["epoch"]) if column in headed)
    yield from ([column] for column in datetimes)
    for date in dates[:1]:
        if parts[3] and parts[4]:
            yield [date, *_leading(parts[3:])]
        yield from ([date, c, *halves] for c in (*clocks, parts[3]) if c and c != date)
    if all(parts[:3]):
        yield _leading(parts)
    yield from ([column] for column in (*shaped["epoch"], *dates))
    if not dates and not datetimes:
        yield from ([column] for column in headed[:1] or filter(None, [table.find("t")]))


def _leading(columns: list[str | None]) -> list[str]:
    return [str(column) for column in columns[: [*columns, None].index(None)]]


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


def joined(table: Table, columns: list[str]) -> pl.Series:
    """A time that may be split over columns, as one column."""
    if len(columns) == 1:
        return table.cells[columns[0]]
    if folded(columns[-1]) in HALF_DAY_HEADINGS:
        return joined(table, columns[:-1]) + " " + table.text(columns[-1])
    parts = [table.text(column).str.strip_suffix(".0") for column in columns]
    if len(parts) > 2 and parts[0].str.contains(r"^\d{1,4}$").all():
        day, clock = parts[0] + "-" + parts[1] + "-" + parts[2], parts[3:]
    else:
        day, clock = parts[0].str.replace(r"[T ]0?0:00(:00(\.0+)?)?$", ""), parts[1:]
    if len(clock) == 1:
        day += " " + _with_colons(clock[0])
    elif clock:
        padded = [part.str.zfill(2) for part in clock]
        day += " " + pl.select(pl.concat_str(padded, separator=":")).to_series()
    return day.alias(", ".join(columns))


def _with_colons(clock: pl.Series) -> pl.Series:
    """Bare digits are an hour, or 930 for 09:30, or 93000: the longest of the column tells."""
    if not clock.count() or not clock.str.contains(r"^\d{1,6}$").all():
        return clock
    longest = clock.str.len_bytes().top_k(1).item()
    digits = clock.str.zfill(longest + longest % 2).str.pad_end(6, "0")
    return digits.str.replace(r"(\d\d)(\d\d)(\d\d)", "${1}:${2}:${3}")
