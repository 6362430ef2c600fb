"""A time that is spread over several columns, respelt as one."""

import re
from itertools import pairwise

import polars as pl

from reedbed._conventions.names import folded, without_unit
from reedbed._io.infer.zones import Nights
from reedbed._io.table import Table

HALF_DAY = ["am/pm", "ampm"]
PARTS = {
    "year": "year|yyyy|y[yr]?|jahr|année|a[nñ]o|年",
    "month": "month|mon?|mnth|mm?|monat|mois|m[eê]s|月",
    "day": "day|dd?|dy|tag|jour|d[ií]a|日",
    "ordinal": "doy|dayofyear|yday|jd(ay)?|jul(ian(days?|date)?)?",
    "hour": "hour(s|ending|beginning|ofday|minute)?|h[hre]?|stunde|heure|hora|hhmm|hrmn|[時时]",
    "minute": "minut[eo]s?|m[mn]?|min?|分",
    "second": "se[ck](ond[eos]?|unde)?|ss?|segundo|秒",
}
# Words beside a part's name that say only whose clock it is, as in "Hour UTC" and "obs_year".
CLOCK_OWNER = re.compile(r"(?i)^(utc|gmt|local|obs|start)[ _.]|[ _.](utc|gmt|local|[a-z][sd]t)$")
ZONE_HEADING = re.compile("(tz|timezone)(cd|code|name|abbr.*)?|(utc|gmt)offset")
MILLISECONDS = re.compile("ms|msecs?|millis(econds?)?")


def date_parts(columns: list[str]) -> dict[str, str]:
    """The column of each part. A minute follows its hour, and so differs from MM or a minimum."""
    found: dict[str, str] = {}
    endings = (column[4:] for column in columns if column.lower().startswith("year_"))
    shared = next((end for end in endings if sum(c.endswith(end) for c in columns) > 2), "")
    for before, column in pairwise(["", *columns]):
        name = folded(CLOCK_OWNER.sub("", without_unit(column).removesuffix(shared)))
        for part in reversed(PARTS):
            larger = {"minute": "hour", "second": "minute"}.get(part)
            follows = larger in found and (found[larger] == before or len(name) >= len(part))
            if part not in found and (follows or not larger) and re.fullmatch(PARTS[part], name):
                found[part] = column
                break
    is_alone = "minute" not in found and len(found.get("day", "")) != 1
    if is_alone and folded(found.get("hour", "")) in ("h", "hours"):
        del found["hour"]  # It is sooner a height, or how long something ran.
    return found


def read_times(
    table: Table, columns: list[str], series: list[pl.Series], nights: Nights
) -> pl.Series:
    if len(columns) > 1 and MILLISECONDS.fullmatch(folded(columns[-1])):
        since = table.numbers(columns[-1]).cast(pl.Int64).cast(pl.Duration("ms"))
        whole = read_times(table, columns[:-1], [*series, since], nights)
        return whole + since.cast((whole - whole).dtype)
    return table.times(joined(table, columns).alias(", ".join(columns)), series, nights)


def joined(table: Table, columns: list[str]) -> pl.Series:
    if len(columns) == 1:
        return table.cells[columns[0]]
    parts, named = [table.text(c).str.strip_suffix(".0") for c in columns], date_parts(columns)
    if table.dialect.time_format:
        return pl.select(pl.concat_str(parts, separator=" ")).to_series()
    if folded(columns[-1]) in HALF_DAY or ZONE_HEADING.fullmatch(folded(columns[-1])):
        return joined(table, columns[:-1]).cast(pl.String) + " " + parts[-1]
    if named.get("year") == columns[0]:
        year = parts[0].str.zfill(2).str.replace(r"^[7-9]\d$", "19${0}")
        parts[0] = year.str.replace(r"^\d\d$", "20${0}")
    if not parts[0].str.contains(r"^\d{1,4}$").all():
        day, clock = parts[0].str.replace(r"[T ]0?0:00(:00(\.0+)?)?$", ""), parts[1:]
    elif len(parts) == 2 or ("month" not in named and named.keys() & {"day", "ordinal"}):
        day = parts[0] + "-" + parts[1].str.replace(r"\.\d+$", "").str.zfill(3)
        hours = parts[1].cast(pl.Float64, strict=False).fill_null(0) % 1 * 24
        clock = parts[2:] or [_from_hours(hours)]
    else:
        day, clock = parts[0] + "-" + parts[1] + "-" + parts[2], parts[3:]
    if len(clock) > 1:
        clock = [*pl.select(pl.concat_str([c.str.zfill(2) for c in clock], separator=":"))]
    return day + " " + _with_colons(clock[0]) if clock else day


def _from_hours(hours: pl.Series) -> pl.Series:
    return ((hours * 3600).round() * 1e9).cast(pl.Int64).cast(pl.Time, strict=False).cast(str)


def _with_colons(clock: pl.Series) -> pl.Series:
    """Bare digits are an hour, or 930 for 09:30, or 93000: the longest of the column tells."""
    # 9.5 is half past nine, and so is 9.50 if no other minutes occur.
    are_halves = clock.str.contains(r"^\d\d?[.,][05]0$").all()
    if are_halves or clock.str.contains(r"^\d\d?[.,](\d|\d{3,}|[6-9]\d)$").any():
        hours = clock.str.replace(",", ".").cast(pl.Float64, strict=False)
        return _from_hours(hours).fill_null(clock)
    if not clock.count() or not clock.str.contains(r"^\d{1,6}$").all():
        return clock
    longest = clock.str.len_bytes().top_k(1).item()
    digits = clock.str.zfill(longest + longest % 2).str.pad_end(6, "0")
    return digits.str.replace(r"(\d\d)(\d\d)(\d\d)", "${1}:${2}:${3}")
