"""A tick is a run of one area's readings with one time. It is judged as a whole."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed.sensors._method import LATEST, Codes, Times, out_of_era

Moment: TypeAlias = datetime | float
"""A datetime, or seconds since 1970."""

EPOCH, ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def nanoseconds(time: Moment) -> int:
    if isinstance(time, datetime):
        count = (time - (EPOCH if time.tzinfo is None else ZONED_EPOCH)) // MICROSECOND * 1000
    else:
        try:
            count = round(float(time) * 1e6) * 1000
        except (TypeError, ValueError, OverflowError):
            fix = "Give a datetime, or seconds since 1970"
            raise InputError(f"{time!r} is not a time", fix) from None
    if not -LATEST < count < LATEST:
        raise out_of_era(time)
    return count


@dataclass(slots=True)
class OpenTick:
    """Readings that wait for the rest of their tick."""

    time: Moment
    nanoseconds: int
    series: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    tags: list[Any] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "time": self.time.isoformat() if isinstance(self.time, datetime) else float(self.time),
            "nanoseconds": self.nanoseconds,
            "series": list(self.series),
            "values": [repr(value) for value in self.values],  # JSON has no NaN or infinity.
            "tags": list(self.tags),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "OpenTick":
        time = stored["time"]
        readings = list(zip(stored["series"], stored["values"], stored["tags"], strict=True))
        return cls(
            datetime.fromisoformat(time) if isinstance(time, str) else time,
            int(stored["nanoseconds"]),
            [int(series) for series, _, _ in readings],
            [float(value) for _, value, _ in readings],
            [tag for _, _, tag in readings],
        )


def group_ticks(time: Times, area: Codes) -> tuple[NDArray[np.intp], list[slice]]:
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
    return order, list(map(slice, last_starts.tolist(), area_ends.tolist()))
