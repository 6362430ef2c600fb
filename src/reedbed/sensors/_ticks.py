"""Gathering readings into ticks, for `Screen` and the gateway alike.

A tick is a run of one area's readings with one time, and is judged as a whole. It stays open until
its area reports another time, it is closed by hand, or it has waited long enough. `Ticks` holds the
open ones, and takes a reading at a time. For a table, `group_ticks` finds the same ticks with
numpy, so that only each area's last has to pass through `Ticks`.
"""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

import numpy as np

from reedbed._conventions.times import EPOCH, MICROSECOND, UNZONED_EPOCH
from reedbed._core.arrays import Indices
from reedbed._core.errors import InputError
from reedbed.sensors._method import LATEST, Codes, Times, out_of_era

type Moment = datetime | float
"""A datetime, or seconds since 1970."""


def nanoseconds(time: Moment) -> int:
    if isinstance(time, datetime):
        count = (time - (EPOCH if time.tzinfo else UNZONED_EPOCH)) // MICROSECOND * 1000
    else:
        try:
            count = round(float(time) * 1e6) * 1000
        except TypeError, ValueError, OverflowError:
            fix = "Give a datetime, or seconds since 1970"
            raise InputError(f"{time!r} is not a time", fix) from None
    if not -LATEST < count < LATEST:
        raise out_of_era(time)
    return count


@dataclass(slots=True)
class Tick[Item]:
    time: int  # In nanoseconds.
    closes_at: float
    readings: list[Item]


class Ticks[Item]:
    """The open tick of each area, oldest first. The caller chooses what stands for a reading."""

    def __init__(self, wait_s: float = math.inf) -> None:
        self.open: dict[str | None, Tick[Item]] = {}
        self.clock = 0.0  # In seconds. Only a caller that advances it has ticks that expire.
        self._wait_s = wait_s

    def add(self, area: str | None, time: int, readings: list[Item]) -> Tick[Item] | None:
        """Take readings with one area and time, and return the tick that they close, if any."""
        tick = self.open.get(area)
        if tick and tick.time == time:
            tick.readings += readings
            return None
        self.open.pop(area, None)  # So that the new one comes last.
        self.open[area] = Tick(time, self.clock + self._wait_s, readings)
        return tick

    def close(self, area: str | None) -> Tick[Item] | None:
        return self.open.pop(area, None)

    def expired_areas(self) -> list[str | None]:
        return list(takewhile(lambda area: self.open[area].closes_at <= self.clock, self.open))

    @property
    def seconds_left(self) -> float:
        """Until the next tick expires."""
        return next((max(0, tick.closes_at - self.clock) for tick in self.open.values()), math.inf)


def group_ticks(time: Times, area: Codes) -> tuple[Indices, list[slice]]:
    """An order of the rows that keeps each tick together, and where in it each area's last is."""
    if not len(area):
        return np.empty(0, np.intp), []
    narrow = area.astype(np.min_scalar_type(area.max()))  # numpy radix-sorts narrow integers.
    order = np.argsort(narrow, kind="stable")
    time, narrow = time[order], narrow[order]
    new_area = narrow[1:] != narrow[:-1]
    tick_starts = np.flatnonzero(np.concatenate([[True], new_area | (time[1:] != time[:-1])]))
    area_ends = np.append(np.flatnonzero(new_area) + 1, len(order))
    last_starts = tick_starts[np.searchsorted(tick_starts, area_ends) - 1]
    return order, list(map(slice, last_starts.tolist(), area_ends.tolist(), strict=True))
