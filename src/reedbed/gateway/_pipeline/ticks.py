"""Holds readings until their neighbours with the same timestamp have had time to arrive."""

from itertools import takewhile
from math import inf
from typing import NamedTuple

from reedbed.gateway._pipeline.screener import Entry


class Tick(NamedTuple):
    closes_at: float
    entries: list[Entry]


class Ticks:
    """An area's tick closes when the area sends another timestamp, or when its time is up.

    Open ticks are kept out of the screen, so that a snapshot holds only committed readings.
    """

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._clock = 0.0
        self._open: dict[str | None, Tick] = {}  # Oldest first.
        self._closed: list[Entry] = []
        self._last_times: dict[int, int] = {}  # By series.

    @property
    def first_delivery(self) -> float:
        """The number of the earliest message with a reading in an open tick."""
        return next((tick.entries[0].delivery for tick in self._open.values()), inf)

    @property
    def seconds_left(self) -> float:
        return next((max(0, tick.closes_at - self._clock) for tick in self._open.values()), inf)

    def age(self, seconds: float) -> None:
        self._clock += seconds

    def add(self, area: str | None, entry: Entry) -> None:
        tick = self._open.get(area)
        last_time = self._last_times.get(entry.series, -inf)
        if tick and entry.time < tick.entries[0].time and entry.time <= last_time:
            self._closed.append(entry)  # A publisher sending again must not cut a newer tick short.
            return
        self._last_times[entry.series] = entry.time
        if tick and tick.entries[0].time == entry.time:
            tick.entries.append(entry)
        else:
            self.close(area)
            self._open[area] = Tick(self._clock + self._wait_s, [entry])

    def close(self, area: str | None) -> None:
        if tick := self._open.pop(area, None):
            self._closed += tick.entries

    def close_expired(self) -> None:
        expired = takewhile(lambda area: self._open[area].closes_at <= self._clock, self._open)
        for area in list(expired):
            self.close(area)

    def close_all(self) -> None:
        for area in list(self._open):
            self.close(area)

    def take_closed(self) -> list[Entry]:
        closed, self._closed = self._closed, []
        return closed
