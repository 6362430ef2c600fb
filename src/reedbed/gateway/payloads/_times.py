"""The time of one reading, from the payload and back to text."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, cast
from zoneinfo import ZoneInfo

from reedbed._core.errors import InputError
from reedbed.gateway.payloads._errors import UnreadableError, excerpt

SECOND = 10**9
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 1900 to 2190: the difference of any two times still fits 64 bits of nanoseconds.
EARLIEST, LATEST = -2_208_988_800 * SECOND, 6_942_585_600 * SECOND
# 1985 in epoch seconds. A smaller number is an uptime or a counter.
SMALLEST_EPOCH = 500_000_000

_NANOSECOND_DIGITS = re.compile(r"[.,]\d{6}(\d{1,3})")
_EPOCH_TEXT = re.compile(r"\d{1,20}(\.\d+)?", re.ASCII)


class Clock(Enum):
    ARRIVAL = auto()  # The payload gave no time.
    UTC = auto()
    UNZONED = auto()  # Held as if it were UTC, and written back with no zone.


class Stamp(NamedTuple):
    ns: int
    clock: Clock

    @property
    def is_zoned(self) -> bool:
        return self.clock is not Clock.UNZONED


def read_time(given: object, arrival: Stamp, zone: tzinfo | None) -> Stamp:
    """Read ISO 8601, or an epoch number in any unit from seconds to nanoseconds."""
    if given is None:
        return arrival
    if isinstance(given, str) and not _EPOCH_TEXT.fullmatch(given):
        if zone is None:
            return _from_iso(given, None, 0)
        # When the clocks go back an hour happens twice, and the nearer to now is meant.
        passes = _from_iso(given, zone, 0), _from_iso(given, zone, 1)
        return min(passes, key=lambda stamp: abs(stamp.ns - arrival.ns))
    if type(given) in (str, int, float):
        return _from_epoch(Decimal(str(given)), arrival)
    raise UnreadableError(f"the time {excerpt(given)} is neither text nor a number")


def zone_named(name: str) -> tzinfo:
    """A zone such as Europe/Oslo, or an offset such as +01:00."""
    try:
        if name.startswith(("+", "-")):
            return cast("tzinfo", datetime.strptime(name, "%z").tzinfo)
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        fix = "Give a name such as Europe/Oslo, or an offset such as +01:00"
        raise InputError(f'"{name}" is not a time zone', fix) from None


def stamp_at(ns: int, clock: Clock = Clock.UTC) -> Stamp:
    if not EARLIEST <= ns <= LATEST:
        raise UnreadableError("the time is outside the years 1900 to 2190")
    return Stamp(ns, clock)


def _from_epoch(number: Decimal, arrival: Stamp) -> Stamp:
    if number < SMALLEST_EPOCH:
        return arrival
    ns_a_unit = next((unit for unit in (SECOND, 10**6, 10**3) if number * unit <= LATEST), 1)
    return stamp_at(int(number * ns_a_unit))


@lru_cache(maxsize=64)  # Neighbours share their timestamps.
def _from_iso(text: str, zone: tzinfo | None, fold: int) -> Stamp:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UnreadableError(f"the time {excerpt(text)} is not ISO 8601") from None
    clock = Clock.UTC if moment.tzinfo or zone else Clock.UNZONED
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone or UTC, fold=fold)
    ns = (moment - EPOCH) // timedelta(microseconds=1) * 1000
    if finer := _NANOSECOND_DIGITS.search(text):
        ns += int(finer[1].ljust(3, "0"))
    return stamp_at(ns, clock)


@lru_cache(maxsize=64)
def write_time(ns: int, zoned: bool = True) -> str:
    """
    >>> write_time(1_773_478_800_250_000_000), write_time(0, zoned=False)
    ('2026-03-14T09:00:00.250Z', '1970-01-01T00:00:00')
    """
    seconds, fraction = divmod(ns, SECOND)
    decimals = f".{fraction:09d}".removesuffix("000").removesuffix("000") if fraction else ""
    whole = (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None).isoformat()
    return f"{whole}{decimals}{'Z' * zoned}"
