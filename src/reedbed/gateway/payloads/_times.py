"""The time of one reading, from the payload and back to text."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, cast
from zoneinfo import ZoneInfo

from reedbed._conventions.times import (
    EPOCH,
    MICROSECOND,
    NANOSECONDS,
    SECOND,
    UNZONED_EPOCH,
    epoch_unit,
    in_iso,
    read_compact,
    read_written,
)
from reedbed._core.errors import InputError
from reedbed.gateway.payloads._errors import UnreadableError, excerpt

# 1900 to 2190: the difference of any two times still fits 64 bits of nanoseconds.
EARLIEST, LATEST = -2_208_988_800 * SECOND, 6_942_585_600 * SECOND
# 1985. An earlier epoch time in a live message is an uptime, a counter, or a clock not yet set.
CLOCK_SET_AFTER = 500_000_000 * SECOND
YEAR = 365 * 86_400 * SECOND
DATE_DIGITS = 8  # Six hours' uptime in milliseconds looks like 20240131.

_EPOCH_TEXT = re.compile(r"\d{1,20}(\.\d+)?", re.ASCII)


class Clock(Enum):
    """Where a reading's time comes from.

    Attributes:
        ARRIVAL: The payload gave none, so it is the time of arrival.
        UTC: The payload gave an instant.
        UNZONED: The payload gave no zone. It is held as if it were UTC, and written with none.
    """

    ARRIVAL = auto()
    UTC = auto()
    UNZONED = auto()


class Stamp(NamedTuple):
    """A reading's time.

    Attributes:
        ns: Nanoseconds since 1970.
        clock: Where it comes from.
    """

    ns: int
    clock: Clock

    @property
    def is_zoned(self) -> bool:
        """Whether it is a true instant."""
        return self.clock is not Clock.UNZONED


def read_time(given: object, arrival: Stamp, zone: tzinfo | None, time_format: str | None) -> Stamp:
    """Read a time as a table does. What its other rows would settle, `arrival` does."""
    if given is None:
        return arrival
    if time_format and type(given) in (str, int):
        with suppress(ValueError):  # Other devices on the broker write theirs in other ways.
            given = in_iso(str(given), time_format)
    if isinstance(given, str) and not _EPOCH_TEXT.fullmatch(given):
        return _nearest(_from_text(given, zone), arrival)
    if type(given) in (str, int, float):
        return _from_number(str(given), arrival, zone)
    raise UnreadableError(f"the time {excerpt(given)} is neither text nor a number")


def zone_named(name: str) -> tzinfo:
    """A zone such as Europe/Oslo, or an offset such as +01:00."""
    try:
        if name.startswith(("+", "-")):
            return cast("tzinfo", datetime.strptime(name, "%z").tzinfo)
        return ZoneInfo(name)
    except KeyError, OSError, ValueError:
        fix = "Give a name such as Europe/Oslo, or an offset such as +01:00"
        raise InputError(f'"{name}" is not a time zone', fix) from None


def stamp_at(ns: int, clock: Clock = Clock.UTC) -> Stamp:
    if not EARLIEST <= ns <= LATEST:
        raise UnreadableError("the time is outside the years 1900 to 2190")
    return Stamp(ns, clock)


def _from_number(text: str, arrival: Stamp, zone: tzinfo | None) -> Stamp:
    number = int(text) if text.isdigit() else Decimal(text)
    ns = int(number * NANOSECONDS[epoch_unit(number, number) or "ns"])
    if len(text) > DATE_DIGITS and (moment := read_compact(text)):
        spelt = _nearest(_placed(moment, 0, zone), arrival)
        # From 2030, some epoch seconds also spell a date and an hour.
        if abs(ns - arrival.ns) >= min(YEAR, abs(spelt.ns - arrival.ns)):
            return spelt
    return arrival if ns < CLOCK_SET_AFTER else stamp_at(ns)


@lru_cache(maxsize=64)  # Neighbours share their timestamps.
def _from_text(text: str, zone: tzinfo | None) -> tuple[Stamp, Stamp]:
    try:
        moment, nanoseconds = read_written(text)
    except ValueError as error:
        raise UnreadableError(f"{excerpt(text)} {error}: send ISO 8601") from None
    return _placed(moment, nanoseconds, zone)


def _placed(moment: datetime, nanoseconds: int, zone: tzinfo | None) -> tuple[Stamp, Stamp]:
    """The earlier and the later meaning, which differ in the hour when the clocks go back."""

    if zone and not moment.tzinfo:
        earlier, later = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
        return _stamp(earlier, nanoseconds), _stamp(later, nanoseconds)
    return (only := _stamp(moment, nanoseconds)), only


def _stamp(moment: datetime, nanoseconds: int) -> Stamp:
    epoch, clock = (EPOCH, Clock.UTC) if moment.tzinfo else (UNZONED_EPOCH, Clock.UNZONED)
    return stamp_at((moment - epoch) // MICROSECOND * 1000 + nanoseconds, clock)


def _nearest(meanings: tuple[Stamp, Stamp], arrival: Stamp) -> Stamp:
    earlier, later = meanings
    if earlier is later:
        return earlier
    return earlier if abs(earlier.ns - arrival.ns) <= abs(later.ns - arrival.ns) else later


@lru_cache(maxsize=64)
def write_time(ns: int, zoned: bool = True) -> str:
    """
    >>> write_time(1_773_478_800_250_000_000), write_time(0, zoned=False)
    ('2026-03-14T09:00:00.250Z', '1970-01-01T00:00:00')
    """
    seconds, fraction = divmod(ns, SECOND)
    decimals = f".{fraction:09d}".removesuffix("000").removesuffix("000") if fraction else ""
    whole = (UNZONED_EPOCH + timedelta(seconds=seconds)).isoformat()
    return f"{whole}{decimals}{'Z' * zoned}"
