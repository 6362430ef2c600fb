"""A column of times, read by the rules of `_conventions/times.py`.

Cells of text or numbers go in, and a polars column of datetimes comes out. Each choice, such as the
unit of an epoch or the order of day and month, is made from the whole column; what no row settles
is refused. Text in one ISO format takes polars' own parser. Other text is matched once for each
distinct spelling.
"""

import re
from dataclasses import dataclass
from zoneinfo import available_timezones

import polars as pl

from reedbed._conventions import times as conventions
from reedbed._conventions.times import MONTHS, NANOSECONDS, ORDER_NAMES, RESPELLINGS, WRITTEN_TIME

SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050.
SPREADSHEET_DAY_OF_1970 = 25_569
ISO_FORMATS = [
    f"%Y-%m-%d{between}%H:%M:%S{fraction}{zone}"
    for between in "T "
    for fraction in ("", "%.f")
    for zone in ("", "Z", "%:z")
]


@dataclass(eq=False)
class UnreadableTimeError(Exception):
    """`cell` stands for the column's problem; the table that holds it knows the row."""

    cell: object
    cause: str
    fix: str


@dataclass(frozen=True)
class ParsedTimes:
    """Parsed times, and the choice that reading them took, if any."""

    values: pl.Series
    date_order: str | None = None
    epoch: str | None = None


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


def from_numbers(numbers: pl.Series, unit: str | None) -> ParsedTimes:
    """Epoch times, which are UTC; spreadsheet serials and 20240131, which have no zone."""
    if unit is None and (compact := compact_dates(numbers)) is not None:
        return ParsedTimes(compact)
    unit = unit or epoch_unit(numbers)
    if unit is None:
        fix = "Name the unit with `Dialect.epoch`: s, ms, us, ns or excel"
        raise UnreadableTimeError(numbers.min(), "is a time in no unit that can be told", fix)
    if unit == "excel":
        ticks = ((numbers.cast(pl.Float64) - SPREADSHEET_DAY_OF_1970) * 86_400_000).round()
        return ParsedTimes(_as_instants(ticks * 1000, pl.Datetime("us"), numbers), epoch=unit)
    if unit == "ns":
        return ParsedTimes(_as_instants(numbers, pl.Datetime("ns", "UTC"), numbers), epoch=unit)
    ticks = (numbers.cast(pl.Float64) * (NANOSECONDS[unit] // 1000)).round()
    return ParsedTimes(_as_instants(ticks, pl.Datetime("us", "UTC"), numbers), epoch=unit)


def _as_instants(ticks: pl.Series, dtype: pl.Datetime, numbers: pl.Series) -> pl.Series:
    beyond = ticks.cast(pl.Float64).abs() * NANOSECONDS[dtype.time_unit] >= 2.0**63
    if beyond.any():
        cell = numbers.filter(beyond)[0]
        raise UnreadableTimeError(
            cell, "is past the year 2262", "Correct it, or check `Dialect.epoch`"
        )
    return ticks.cast(pl.Int64).cast(dtype)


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
    for pattern, replacement in RESPELLINGS.items():
        text = text.str.replace(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    return text


def from_text(text: pl.Series, date_order: str | None, timezone: str | None) -> ParsedTimes:
    """Dates in any usual spelling. Times with an offset give instants; those without, none."""
    if (times := _plain_iso(text)) is not None:
        return ParsedTimes(times)

    text = text.str.strip_chars().replace("", None)
    spellings = text.drop_nulls().unique(maintain_order=True)
    parts = in_usual_spelling(spellings).str.extract_groups(WRITTEN_TIME).struct.unnest()
    date_order, dates = _dates(parts, spellings, date_order)
    unit = pl.Datetime("ns" if _finer_than_microseconds(spellings) else "us")
    local = parts.select(dates.cast(unit) + _since_midnight(unit)).to_series()
    if local.has_nulls():
        unread = spellings.filter(local.is_null())
        if unread.head(1).str.contains(r"^\d\d?:[\d:.]+$").all():
            fix = "Add the date, or give the seconds between rows with `Layout.interval`"
            raise UnreadableTimeError(unread[0], "has no date", fix)
        raise UnreadableTimeError(unread[0], "is not a time", "Write it like 2024-01-31 13:45:00")
    times = _with_offsets(local, parts, spellings, timezone)
    places = text.replace_strict(spellings, pl.int_range(len(spellings), eager=True))
    return ParsedTimes(times.gather(places), date_order=date_order)


def _plain_iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for a column that keeps to one ISO 8601 format."""
    for pattern in ISO_FORMATS:
        if not text.head(1).str.to_datetime(pattern, strict=False).count():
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


def _date_in(order: str) -> pl.Expr:
    """The date of each row; `order` applies to those that do not show their own."""
    named = {part: pl.col(part).str.contains("^[a-z]") for part in ("first", "middle")}

    def date(order: str) -> pl.Expr:
        part = dict(zip(order, ("first", "middle", "last"), strict=True))
        name = pl.col(part["m"]).str.head(3).replace_strict(MONTHS, range(1, 13), default=None)
        year = _number(part["y"])
        is_recent = year < conventions.FIRST_YEAR_OF_1900S
        year += pl.when(is_recent).then(2000).when(year < 100).then(1900).otherwise(0)
        written = pl.format("{}-{}-{}", year, pl.coalesce(_number(part["m"]), name), part["d"])
        return written.str.to_date("%Y-%m-%d", strict=False)

    return (
        pl.when(pl.col("first").str.contains(r"^\d{4}"))
        .then(date("ymd"))
        .when(named["first"])
        .then(date("mdy"))
        .when(named["middle"])
        .then(date("dmy"))
        .otherwise(date(order))
    )


def _dates(
    parts: pl.DataFrame, spellings: pl.Series, given: str | None
) -> tuple[str | None, pl.Series]:
    """Return the order of day, month and year, where one had to be chosen, and the dates."""
    key = ["first", "divider", "middle", "last"]
    days = parts.select(*key, spelling=spellings).unique(key, maintain_order=True)
    orders = [given] if given else _possible_orders(days)
    readings = days.select(**{order: _date_in(order) for order in orders})
    best, *rivals = sorted(readings, key=pl.Series.null_count)
    differing = [rival for rival in rivals if not rival.equals(best)]
    for rival in differing:
        if not rival.has_nulls():
            cause = f"could be {ORDER_NAMES[best.name]} or {ORDER_NAMES[rival.name]}"
            fix = 'Pass `Dialect(date_order="{}")` or `Dialect(date_order="{}")`'
            cell = days["spelling"].filter(rival != best)[0]
            raise UnreadableTimeError(cell, cause, fix.format(best.name, rival.name))
    dated = days.select(*key, date=best)
    dates = parts.join(dated, on=key, how="left", maintain_order="left")["date"]
    return best.name if differing else None, dates


def _possible_orders(days: pl.DataFrame) -> list[str]:
    orders = ["dmy"] if (days["divider"] == ".").all() else ["dmy", "mdy"]
    short_year = (days["last"].str.len_chars() <= 2).all()
    # The year is the part that changes least.
    if short_year and days["first"].n_unique() <= days["last"].n_unique():
        orders.append("ymd")
    return orders


def _since_midnight(unit: pl.Datetime) -> pl.Expr:
    hour, minute, second = (_number(part).fill_null(0) for part in ("hour", "minute", "second"))
    of_12_hours = hour % 12 + 12 * (pl.col("half") == "p").cast(pl.Int64)
    fraction = pl.col("fraction").str.head(9).str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    seconds = pl.coalesce(of_12_hours, hour) * 3600 + minute * 60 + second
    valid = (minute < 60) & (second <= 60) & (seconds <= 86_400)
    since = pl.duration(seconds=seconds, nanoseconds=fraction, time_unit=unit.time_unit)
    return pl.when(valid).then(since)


def _with_offsets(
    local: pl.Series, parts: pl.DataFrame, spellings: pl.Series, timezone: str | None
) -> pl.Series:
    zoned = parts["zone"] != ""
    if not zoned.any():
        return local
    size = _number("hours").fill_null(0) * 60 + _number("minutes").fill_null(0)
    minutes = parts.select(pl.when(pl.col("sign") == "-").then(-size).otherwise(size)).to_series()
    instants = (
        local - (minutes * 60_000).cast(pl.Duration("ms")).cast((local - local).dtype)
    ).dt.replace_time_zone("UTC")
    if not zoned.all():
        if timezone is None:
            cause = "has no zone, although other times have one"
            raise UnreadableTimeError(spellings.filter(~zoned)[0], cause, "Pass `Dialect.timezone`")
        placed = local.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        return instants.zip_with(zoned, placed.dt.convert_time_zone("UTC"))
    return _in_shared_offset(instants, minutes)


def _in_shared_offset(instants: pl.Series, minutes: pl.Series) -> pl.Series:
    if minutes.n_unique() == 1 and minutes[0] and minutes[0] % 60 == 0:
        fixed_zone = f"Etc/GMT{-minutes[0] // 60:+d}"  # These names have the opposite sign.
        if fixed_zone in available_timezones():
            return instants.dt.convert_time_zone(fixed_zone)
    return instants
