"""What a time looks like: digits that spell a date, an epoch number, or text.

The patterns are in the syntax that both `re` and polars accept. The functions here read one time;
`_io/infer/times.py` reads a column by the same rules, and lets its rows settle what one cannot.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

EPOCH, UNZONED_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
SECOND = 10**9  # In nanoseconds.
NANOSECONDS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
EPOCH_SECONDS = (10**8, 10**11)  # 1973 to 5138, so that no two units overlap.
COMPACT_LENGTHS = (8, 10, 12, 14)  # 20240131, with its hour, minute and second.
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
FIRST_YEAR_OF_1900S = 70  # Of years with two digits.
_ZONES = {-9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "mdt", -5: "est cdt", -4: "edt"}
_ZONES |= {0: "z ut utc gmt wet", 1: "cet mez bst west", 2: "eet cest mesz sast", 3: "eest eat"}
_ZONES |= {8: "awst hkt sgt", 9: "jst kst", 10: "aest", 11: "aedt", 12: "nzst", 13: "nzdt"}
ZONE_MINUTES = {name: 60 * hours for hours, names in _ZONES.items() for name in names.split()}
"""Abbreviations with one usual meaning. CST, IST and AST have several."""

CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d{2})(?:[:.](?P<second>\d{2})"
    r"(?:[.,:](?P<fraction>\d+))?)?)?\s*(?:(?P<half>[ap])(?:\.? ?m\.?|$))?"
)
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?P<divider>[-/. 年])\s*"
    r"(?P<middle>\d{1,2}|[a-z]{3,9})[-/. ,月]\s*(?P<last>\d{1,4})[.日]?"
)
ZONE = r"(?P<name>z|utc|[a-z]{1,4}[tz])?\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
ZONE_PARTS = ("name", "sign", "hours", "minutes")
WRITTEN_TIME = rf"^{DATE}(?:[t ,_:]+{CLOCK})?\s*{ZONE}$"
YEARLESS = r"(?i)^((?:\d\d?[-/.]\d\d?\.?|[a-z]{3,9} +\d\d?|\d\d?[- ][a-z]{3,9}),? +\d\d?:\d\d)"
RESPELLINGS = {
    YEARLESS: r"? \1",  # Spoilt, or its hour would pass for a year.
    r"^((?:19|20)\d\d)[-/ ]([0-3]\d\d)([t _:]|$)": r"\1-day-\2\3",  # The day of the year.
    r"^((?:19|20)\d\d)([01]\d)([0-3]\d)([t _:]|$)": r"\1-\2-\3\4",  # 20240131
    r"(\d[t _])(\d\d)(\d\d)(\d\d)([z.+-]|$)": r"\1\2:\3:\4\5",  # T134500
    r"([-/.]\d+[t _:]\d\d)(\d\d(?:z| ?[a-z]{2,3}[tc])?)$": r"\1:\2",  # T1345
    r"^(\d\d):(\d\d):(\d{4})\b": r"\1/\2/\3",  # 31:01:2024
    r"( \d\d?:\d\d) - (?:[\d/.-]{8,10} )?\d\d?:\d\d$": r"\1",  # A period has the time of its start.
    r"^(\d\d?:[\d:.]+(?: ?[ap]m)?),? (\d+[-/.]\d+[-/.]\d+)$": r"\2 \1",  # The clock first.
    r"^(\w{3} \w{3}) +(\d+) ([\d:]+)( [a-z]{3,4}|) (\d{4})$": r"\1 \2 \5 \3\4",  # C's ctime.
    r"^(\d\d?)([a-z]{3})(\d\d)": r"\1 \2 \3",  # 31JAN2024
    r" (?:at|@|-) ": " ",
    r"([-+]\d\d:?\d\d)(?: [a-z]{3,5}| \(.*\)|\[.*\])$": r"\1",  # An offset, and then its name.
}
"""Rarer spellings, and how to rewrite each so that `WRITTEN_TIME` matches it."""

_EPOCH_RANGES = {
    unit: [seconds * SECOND // length for seconds in EPOCH_SECONDS]
    for unit, length in NANOSECONDS.items()
}
_LONGEST_TEXT = 100  # The patterns are slow on long runs of spaces.
_ISO = re.compile(r"\d{4}-?W|\d{4}-?\d\d-?\d\d[T ]\d\d(?!(:\d\d)?\.)")
_NANOSECOND_DIGITS = re.compile(r"[.,]\d{6}(\d{1,3})")


def epoch_unit(low: float | Decimal, high: float | Decimal) -> str | None:
    """The one unit in which the numbers from `low` to `high` are all epoch times."""
    for unit, (start, end) in _EPOCH_RANGES.items():
        if start <= low and high < end:
            return unit
    return None


def may_be_compact(digits: str) -> bool:
    return len(digits) in COMPACT_LENGTHS and "19" <= digits < "21" and digits.isdigit()


def read_compact(digits: str) -> datetime | None:
    """The time that digits like 202403141000 spell, if they spell one."""
    if may_be_compact(digits):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]:0<6}")
    return None


def read_written(text: str) -> tuple[datetime, int]:
    """The time that `text` spells, and its nanoseconds past the microsecond.

    A `ValueError` says what is wrong with the text, as in "is not a time".

    >>> read_written("14 March 2024 1:45 PM")
    (datetime.datetime(2024, 3, 14, 13, 45), 0)
    """
    finer = _NANOSECOND_DIGITS.search(text)
    nanoseconds = int(finer[1].ljust(3, "0")) if finer else 0
    if _ISO.match(text):  # The quick way.
        try:
            return datetime.fromisoformat(text), nanoseconds
        except ValueError:
            pass
    moments = _moments(text) if len(text) <= _LONGEST_TEXT else {}
    if len(set(moments.values())) > 1:
        raise ValueError(f"could be {' or '.join(ORDER_NAMES[order] for order in moments)}")
    if not moments:
        raise ValueError("is not a time")
    return moments.popitem()[1], nanoseconds


def in_iso(text: str, time_format: str) -> str:
    """Respell a time that has the given format. ISO 8601 may stand beside such times."""
    with suppress(ValueError, re.error):
        return datetime.strptime(text, time_format).isoformat()
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return text
    raise ValueError(f"does not have the format {time_format}")


def _moments(text: str) -> dict[str, datetime]:
    """The time in each order of day, month and year that the text allows."""
    text = unicodedata.normalize("NFKC", text).lower().strip()
    for pattern, replacement in RESPELLINGS.items():
        text = re.sub(pattern, replacement, text, count=1)
    moments = {}
    if parts := re.match(WRITTEN_TIME, text):
        first, divider, middle, last = parts.group("first", "divider", "middle", "last")
        for order in possible_orders(divider, last):
            with suppress(ValueError, KeyError, OverflowError):
                if day := read_date(first, middle, last, order):
                    moments[order] = _moment(day, parts)
    return moments


def possible_orders(divider: str, last: str) -> list[str]:
    return ["dmy", *["mdy"] * (divider != "."), *["ymd"] * (len(last) <= 2)]


def read_date(first: str, middle: str, last: str, order: str) -> date | None:
    """`order` holds unless a long year or a month's name shows another."""
    if first.isalpha() or len(first) == 4 or middle.isalpha():
        order = "mdy" if first.isalpha() else "ymd" if len(first) == 4 else "dmy"
    part = dict(zip(order, (first, middle, last), strict=True))
    with suppress(ValueError, OverflowError):
        if (year := int(part["y"])) < 100:
            year += 2000 if year < FIRST_YEAR_OF_1900S else 1900
        if middle == "day":
            day = date(year, 1, 1) + timedelta(int(last) - 1)
            return day if day.year == year else None
        month = MONTHS.index(part["m"][:3]) + 1 if part["m"].isalpha() else int(part["m"])
        return date(year, month, int(part["d"]))
    return None


def offset_minutes(name: str, sign: str | None, hours: str, minutes: str | None) -> int:
    """Of the groups of `ZONE`. An abbreviation with no one meaning is a `KeyError`."""
    return int(f"{sign}1") * (60 * int(hours) + int(minutes or 0)) if sign else ZONE_MINUTES[name]


def _moment(day: date, parts: re.Match[str]) -> datetime:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    seconds = hour * 3600 + minute * 60 + second
    if minute >= 60 or second > 60 or seconds > 86_400:
        raise ValueError
    written = parts.group(*ZONE_PARTS)
    zone = timezone(timedelta(minutes=offset_minutes(*written))) if any(written) else None
    since = timedelta(seconds=seconds, microseconds=int(f"{parts['fraction'] or '':0<6.6}"))
    return datetime(day.year, day.month, day.day, tzinfo=zone) + since
