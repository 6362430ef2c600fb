"""A column of times, read by the rules of `_conventions/times.py`.

Cells of text or numbers go in, and a polars column of datetimes comes out. Each choice, such as the
unit of an epoch or the order of day and month, is made from the whole column; what no row settles
is refused. Text in one ISO format takes polars' own parser. Other text is matched once for each
distinct spelling.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from reedbed._conventions import times as conventions
from reedbed._conventions.times import NANOSECONDS, ORDER_NAMES, ZONE_MINUTES
from reedbed.files import Dialect

SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050.
SPREADSHEET_DAY_OF_1970 = 25_569
MINUTE = timedelta(minutes=1)
FORMAT_ADVICE = "Correct it, or give the strptime codes of the times as `Dialect.time_format`"
ORDERS_IN_HEADING = {"dmy": r"(dd|tt)\W?mm", "mdy": r"mm\W?dd\W?yy", "ymd": r"yy\W?mm\W?dd"}
ISO_FORMATS = [
    f"%Y-%m-%d{between}%H:%M:%S{fraction}{zone}"
    for between in "T "
    for fraction in ("", "%.f")
    for zone in ("", "Z", "%:z")
]


@dataclass(eq=False)
class UnreadableTimeError(Exception):
    """`cell` stands for the column's problem; the table that holds it knows the row."""

    cell: Any
    cause: str
    fix: str


@dataclass
class Choices:
    """What a file's times have settled so far."""

    date_order: str | None = None
    epoch: str | None = None
    zones: dict[str, int] = field(default_factory=dict)  # Minutes, where ZONE_MINUTES is silent.


def epoch_unit(numbers: pl.Series) -> str | None:
    """The one unit that makes these numbers dates of our era."""
    if not numbers.count():
        return None
    low, high = numbers.drop_nulls().cast(pl.Float64).sort()[[0, -1]]
    if unit := conventions.epoch_unit(low, high):
        return unit
    # Whole numbers in this range could as well be seconds since midnight.
    in_range = SPREADSHEET_DAYS[0] <= low <= high <= SPREADSHEET_DAYS[1]
    return "excel" if in_range and ((numbers * 100).round(4) % 1 != 0).any() else None


def from_numbers(numbers: pl.Series, dialect: Dialect, chosen: Choices) -> pl.Series:
    """Epoch times, which are UTC; spreadsheet serials and 20240131, which have no zone."""
    unit = dialect.epoch or chosen.epoch
    if unit is None and (compact := compact_dates(numbers)) is not None:
        return compact
    chosen.epoch = unit = unit or epoch_unit(numbers)
    if unit is None:
        fix = "Give `Dialect.epoch` (s, ms, us, ns or excel), or `Dialect.time_format`"
        raise UnreadableTimeError(numbers.min(), "is a time in no unit that can be told", fix)
    floats, dtype = numbers.cast(pl.Float64), pl.Datetime("ns" if unit == "ns" else "us", "UTC")
    if unit == "excel":
        ticks = ((floats - SPREADSHEET_DAY_OF_1970) * 86_400_000).round() * 1000
    else:
        ticks = numbers if unit == "ns" else (floats * (NANOSECONDS[unit] // 1000)).round()
    beyond = ticks.cast(pl.Float64).abs() * NANOSECONDS[dtype.time_unit] >= 2.0**63
    if beyond.any():
        fix = "Correct it, or check `Dialect.epoch`"
        raise UnreadableTimeError(numbers.filter(beyond)[0], "is past the year 2262", fix)
    return ticks.cast(pl.Int64).cast(pl.Datetime("us") if unit == "excel" else dtype)


def compact_dates(numbers: pl.Series) -> pl.Series | None:
    """The times that digits like 2024013113 spell, if every one does."""
    if not (numbers.dtype.is_integer() and conventions.may_be_compact(str(numbers.max()))):
        return None
    text = numbers.cast(pl.String).str.pad_end(14, "0")
    times = text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    return times if times.count() == numbers.count() else None


def in_usual_spelling(text: pl.Series) -> pl.Series:
    """Rewrite the rarer spellings as ones that `WRITTEN_TIME` matches."""
    text = text.str.normalize("NFKC").str.to_lowercase()
    for pattern, replacement in conventions.RESPELLINGS.items():
        text = text.str.replace(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    return text


def from_text(text: pl.Series, heading: str, dialect: Dialect, chosen: Choices) -> pl.Series:
    """Dates in any usual spelling. Times with an offset give instants; those without, none."""
    if not dialect.time_format and (times := _plain_iso(text)) is not None:
        return times
    text = text.str.strip_chars().replace("", None)
    spellings = usual = text.drop_nulls().unique(maintain_order=True)
    if codes := dialect.time_format:
        usual = pl.Series([_in_iso(spelling, codes) for spelling in spellings], dtype=pl.String)
    parts = in_usual_spelling(usual).str.extract_groups(conventions.WRITTEN_TIME).struct.unnest()
    given = dialect.date_order or chosen.date_order
    local = _local_times(parts.with_columns(spelling=spellings), given, heading, chosen)
    if local.has_nulls():
        unread = spellings.filter(local.is_null())[0]
        if re.match(conventions.YEARLESS + r"|\d\d?:[\d:.]+( ?[ap]m)?$", unread):
            fix = "Add it, or give the seconds between rows with `Layout.interval`"
            raise UnreadableTimeError(unread, "has no date with a year", fix)
        raise UnreadableTimeError(unread, "is not a time", FORMAT_ADVICE)
    times = _with_offsets(local, parts, spellings, dialect.timezone, chosen)
    return times.gather(text.replace_strict(spellings, pl.int_range(len(spellings), eager=True)))


def _in_iso(spelling: str, time_format: str) -> str:
    try:
        return conventions.in_iso(spelling, time_format)
    except ValueError as error:
        raise UnreadableTimeError(spelling, str(error), FORMAT_ADVICE) from None


def _plain_iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for a column that keeps to one ISO 8601 format."""
    first = text.head(1).str.extract(r"^(\s*\d{4}-.*)")  # %Y would take 24-01-31 for the year 24.
    for pattern in ISO_FORMATS:
        if not first.str.to_datetime(pattern, strict=False).count():
            continue
        times = text.str.to_datetime(pattern, time_unit="us", strict=False)
        if times.count() < text.count():
            continue
        longer = text.filter(text.str.len_bytes() > len("2024-01-31T13:45:00.123456"))
        if "%.f" in pattern and _finer_than_microseconds(longer):
            continue
        if pattern.endswith("%:z"):
            offsets = text.str.tail(6).drop_nulls().unique()
            if not offsets.str.contains(r"^[-+]\d\d:\d\d$").all():
                return None
            hours = offsets.str.strip_suffix(":00").cast(pl.Int64, strict=False)
            return _in_shared_offset(times, hours * 60)
        return times.dt.replace_time_zone("UTC") if pattern.endswith("Z") else times
    return None


def _finer_than_microseconds(text: pl.Series) -> bool:
    return bool(text.str.contains(r":\d\d[.,]\d{7}").any())


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _local_times(
    parts: pl.DataFrame, given: str | None, heading: str, chosen: Choices
) -> pl.Series:
    """Each row's date and clock, in the one order of day, month and year that makes sense."""
    key, spellings = ["first", "divider", "middle", "last"], parts["spelling"]
    days = parts.select(key).drop_nulls().unique(maintain_order=True)
    allowed = {o for day in days.rows() for o in conventions.possible_orders(day[1], day[3])}
    headed = [order for order, hint in ORDERS_IN_HEADING.items() if re.search(hint, heading, re.I)]
    # The year is the part that changes least.
    if days["first"].n_unique() > days["last"].n_unique():
        allowed.discard("ymd")
    orders = [given] if given else sorted({*allowed, *headed, "dmy"})
    written: list[tuple[str, str, str]] = days.drop("divider").rows()
    dates = (pl.Series(o, [conventions.read_date(*d, o) for d in written], pl.Date) for o in orders)
    unit = pl.Datetime("ns" if _finer_than_microseconds(spellings) else "us")
    dated = parts.join(days.with_columns(dates), on=key, how="left", maintain_order="left")
    readings = dated.select(pl.col(orders).cast(unit) + _since_midnight(unit))
    best, *rivals = sorted(readings, key=pl.Series.null_count)
    if rivals := [rival for rival in rivals if not rival.equals(best)]:
        whole = [times for times in (best, *rivals) if not times.has_nulls()] or [best]
        named = [times for times in whole if times.name in headed]
        is_new_day = parts[key].to_struct().rle_id().diff() != 0  # As written: 24:00 starts none.
        best, *others = named or [one for one in whole if _keeps_pace(one, is_new_day)] or whole
        if others := [other for other in others if not other.equals(best)]:
            cause = f"could be {ORDER_NAMES[best.name]} or {ORDER_NAMES[others[0].name]}"
            fix = " or ".join(f'`Dialect(date_order="{one.name}")`' for one in (best, others[0]))
            raise UnreadableTimeError(spellings.filter(others[0] != best)[0], cause, f"Pass {fix}")
        chosen.date_order = best.name
    return best


def _keeps_pace(times: pl.Series, is_new_day: pl.Series) -> bool:
    """Whether some step past midnight is no longer than a step within a day."""
    steps = times.diff().to_physical().abs()
    return (steps.filter(is_new_day) <= (steps.filter(~is_new_day).max() or 0)).any()


def _since_midnight(unit: pl.Datetime) -> pl.Expr:
    hour, minute, second = (_number(part).fill_null(0) for part in ("hour", "minute", "second"))
    of_12_hours = hour % 12 + 12 * (pl.col("half") == "p").cast(pl.Int64)
    fraction = pl.col("fraction").str.head(9).str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    seconds = pl.coalesce(of_12_hours, hour) * 3600 + minute * 60 + second
    valid = (minute < 60) & (second <= 60) & (seconds <= 86_400)
    since = pl.duration(seconds=seconds, nanoseconds=fraction, time_unit=unit.time_unit)
    return pl.when(valid).then(since)


def _with_offsets(
    local: pl.Series, parts: pl.DataFrame, spellings: pl.Series, zone: str | None, chosen: Choices
) -> pl.Series:
    if not (zoned := parts["name"].is_not_null() | parts["sign"].is_not_null()).any():
        return local
    if "cdt" in parts["name"]:
        chosen.zones["cst"] = -360
    for month in (1, 7) if zone else ():
        moment = datetime(local.dt.year()[0], month, 1, tzinfo=ZoneInfo(str(zone)))
        chosen.zones[f"{moment:%Z}".lower()] = (moment.utcoffset() or timedelta()) // MINUTE
    size = _number("hours") * 60 + _number("minutes").fill_null(0)
    named = pl.col("name").replace_strict(ZONE_MINUTES | chosen.zones, default=None)
    offset = pl.coalesce(pl.when(pl.col("sign") == "-").then(-size).otherwise(size), named)
    minutes = parts.select(offset).to_series()
    if len(unknown := spellings.filter(minutes.is_null() & (zoned | (zone is None)))):
        cause = "has a zone with several meanings, or none where other times have one"
        raise UnreadableTimeError(unknown[0], cause, "Name the place with `Dialect.timezone`")
    if zoned.all():
        return at_offset(local, minutes)
    placed = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return at_offset(local, minutes).fill_null(placed.dt.convert_time_zone("UTC"))


def at_offset(local: pl.Series, minutes: pl.Series) -> pl.Series:
    ahead = (minutes * 60_000).cast(pl.Duration("ms")).cast((local - local).dtype)
    return _in_shared_offset((local - ahead).dt.replace_time_zone("UTC"), minutes)


def _in_shared_offset(instants: pl.Series, minutes: pl.Series) -> pl.Series:
    if minutes.n_unique() == 1 and minutes[0] and minutes[0] % 60 == 0:
        fixed_zone = f"Etc/GMT{-minutes[0] // 60:+d}"  # These names have the opposite sign.
        if fixed_zone in available_timezones():
            return instants.dt.convert_time_zone(fixed_zone)
    return instants
