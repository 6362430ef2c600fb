"""Tells a device whose clock is wrong from one that sends old readings.

Both give times that are not after the series' latest. But old readings come in a rush, while those
of a wrong clock come at the series' usual pace, as our own clock or the neighbours' measure it. A
few such in a row, and the series is placed by those clocks instead, in order of arrival, until its
own has made sense again for a while.
"""

from dataclasses import dataclass

from reedbed._conventions.times import SECOND
from reedbed.gateway._pipeline.entry import Entry
from reedbed.gateway.payloads._times import YEAR
from reedbed.sensors._default.constants import FRESH_INTERVALS, LONG_GAP, OUTLIER, RECENT
from reedbed.sensors._method import NEVER

STRAYS_TO_DOUBT = 3
STEPS_TO_TRUST = 5
SLACK = 300 * SECOND  # How far a sound clock may be from ours.
UNZONED_SLACK = 15 * 3600 * SECOND  # A time with no zone may be that of any.
LEAST_STEP = 1000


@dataclass(slots=True)
class SeriesClock:
    """Times are in nanoseconds. A *stamp* is a time as the device gave it."""

    time: int = NEVER  # Where the latest new reading was placed.
    stamp: int = NEVER
    first: int = NEVER
    interval: int = 0
    # Our clock and the area's at the latest message, and its readings that were out of turn.
    arrival: int = 0
    area_time: int = NEVER
    strays: int = 1
    streak: int = 0  # Signs in a row that the clock is not what it is taken for.
    is_wrong: bool = False

    @property
    def is_mended(self) -> bool:
        return self.is_wrong and self.streak >= STEPS_TO_TRUST

    def place(self, entry: Entry, area_time: int, *, is_contradicted: bool) -> int | None:
        """The time at which to judge a reading, or None if it is an old one.

        `area_time` is the latest stamp from a sound clock in its area. `is_contradicted` says that
        the series has given another value for this stamp.
        """
        elapsed = entry.arrival - self.arrival
        passed = max(elapsed, area_time - self.area_time)
        self.arrival, self.area_time = entry.arrival, area_time
        if not self.is_wrong:
            if entry.time <= self.time:
                self._count_stray(passed, is_contradicted or entry.time < self.first - YEAR)
                if self.streak < STRAYS_TO_DOUBT:
                    return None
            elif not self._leaps_ahead(entry, elapsed):
                return self._follow(entry.time)
            self.is_wrong, self.streak = True, 0
        self.streak = self.streak + 1 if self._makes_sense(entry) else 0
        self.stamp = entry.time
        self.time = max(self.time + max(elapsed, LEAST_STEP), area_time)
        return self.time

    def trust_again(self) -> bool:
        """Go by the stamps from now on. Return whether that means going back in time."""
        self.is_wrong, self.streak, self.first = False, 0, min(self.first, self.stamp)
        if goes_back := self.stamp < self.time:
            self.time = NEVER
        return goes_back

    def _follow(self, stamp: int) -> int:
        if self.time != NEVER:
            step, usual = stamp - self.time, self.interval
            self.interval += (min(step, OUTLIER * usual) - usual) // RECENT if usual else step
        elif self.first == NEVER:
            self.first = stamp
        self.time = self.stamp = stamp
        self.strays, self.streak = 1, 0
        return stamp

    def _count_stray(self, passed: int, cannot_be_old: bool) -> None:
        if cannot_be_old:
            self.streak += 1
        elif not passed:  # Another reading of the same message.
            self.strays += 1
        else:
            is_due = passed >= self.strays * (self.interval // 2 or SECOND)
            self.strays, self.streak = 1, self.streak + 1 if is_due else 0

    def _leaps_ahead(self, entry: Entry, elapsed: int) -> bool:
        """Into the future and alone. A clock that was always ahead of ours is left in peace."""
        leap = entry.time - self.time - elapsed
        if self.time == NEVER or not 0 < LONG_GAP * self.interval < leap:
            return False
        is_future = min(leap, entry.time - entry.arrival) > _slack(entry)
        return is_future and not self._suits_area(entry.time)

    def _makes_sense(self, entry: Entry) -> bool:
        stamp, latest = entry.time, entry.arrival + _slack(entry)
        if stamp <= self.stamp:
            return False
        is_present = stamp >= entry.arrival - _slack(entry)
        was_ahead = self.time > latest
        suits_us = stamp <= latest and (is_present or was_ahead or stamp > self.time)
        return suits_us or self._suits_area(stamp)

    def _suits_area(self, stamp: int) -> bool:
        return abs(stamp - self.area_time) <= FRESH_INTERVALS * self.interval


def _slack(entry: Entry) -> int:
    return SLACK if entry.zoned else UNZONED_SLACK
