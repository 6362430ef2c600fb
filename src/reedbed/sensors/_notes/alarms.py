"""Each series' latest alarms, and those that a note called good, so that their like is let pass.

An alarm is a run of rejected readings, summed up by its length and by how far they lay from what
was expected. The latest are kept because a note is usually written afterwards. A later reading is
excused if it lies about as far out as those of a good alarm did, and its own alarm has not gone on
for much longer. So a second flood passes, but a spike the other way or a lasting offset does not.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reedbed._core.arrays import (
    Floats32,
    Indices,
    Mask,
    Octets,
    joined_records,
    record,
    rows_by_code,
)
from reedbed._core.kernels import inlined, kernel
from reedbed.sensors._method import (
    CALM_TO_END,
    LAST_CREDIBLE_FLAG,
    NEVER,
    NO_MARKS,
    Arrays,
    Batch,
    Codes,
    Flag,
    Judgement,
    Reason,
    Records,
    Times,
    Values,
)

KEPT = 8  # Of the latest alarms, and of the good ones.
LEEWAY = 0.5  # The share by which a departure may exceed those of a good alarm, or fall short.
LONGER = 2  # Times a good alarm's readings, for which another is excused.
GOING_ON = 8  # The same, for the good alarm itself as it outlasts its note.

ALARM = record(
    *(("start", np.int64), ("end", np.int64), ("readings", np.int32)),
    *("low", "high"),  # departures from what was expected; NaN if it has only a level
    "level",  # at which it was stuck, or that a check on values rejected; NaN if neither
    ("reason", np.int32),  # of its latest reading
    default=np.float32,
)
RUNNING = record(
    ("start", np.int64),
    *("readings", "calm"),  # of the alarm, if one is going on; and since its latest
    default=np.int32,
)
LATEST, GOOD = 0, 1


class AlarmLog:
    """Both arrays have room to spare, so that growth is cheap."""

    def __init__(self, count: int = 0) -> None:
        self.running, self.alarms = np.zeros(count, RUNNING), np.zeros((count, 2, KEPT), ALARM)

    def grow(self, count: int) -> None:
        if count > len(self.running):
            spare = AlarmLog(max(count - len(self.running), len(self.running) // 2))
            joined = AlarmLog.joined([self, spare])
            self.running, self.alarms = joined.running, joined.alarms

    def part(self, series: Codes | Indices) -> AlarmLog:
        part = AlarmLog()
        part.running, part.alarms = self.running[series], self.alarms[series]
        return part

    @classmethod
    def joined(cls, parts: Sequence[AlarmLog]) -> AlarmLog:
        log = cls()
        log.running = joined_records([part.running for part in parts])
        log.alarms = joined_records([part.alarms for part in parts])
        return log

    def follow(self, batch: Batch, judgement: Judgement, good: Mask = NO_MARKS) -> None:
        """Log the alarms, and excuse readings in place. `good` may be empty."""
        _follow(self.running, self.alarms, batch[:], judgement[:4], good)

    def foresee(self, batch: Batch, judgement: Judgement, good: Mask) -> None:
        """Take in the good alarms, and change nothing else."""
        trial = AlarmLog.joined([self])
        trial.follow(batch, judgement.take(np.arange(len(good))), good)
        self.take_good(trial)

    def take_good(self, other: AlarmLog) -> None:
        self.alarms[: len(other.alarms), GOOD] = other.alarms[:, GOOD]

    def recall(self, batch: Batch, judgement: Judgement) -> None:
        rows = rows_by_code(batch.series, len(self.alarms))
        for series, slot in np.argwhere(self.alarms["readings"][:, LATEST]):
            alarm, own = self.alarms[series, LATEST, slot], rows[series]
            own = own[(alarm.start <= batch.time[own]) & (batch.time[own] <= alarm.end)]
            passed = own[judgement.flag[own] <= LAST_CREDIBLE_FLAG]
            judgement.overrule(passed, Flag.SUSPECT, Reason(alarm.reason))

    def moments(self) -> tuple[tuple[Any, ...], Batch]:
        """Where each logged alarm is kept, and its start, middle and end as readings."""
        places = np.nonzero(self.alarms["readings"])
        start, end = self.alarms[places]["start"], self.alarms[places]["end"]
        time = np.stack([start, start // 2 + end // 2, end], axis=1).ravel()
        return places, Batch(time, places[0].repeat(3).astype(np.int32), np.zeros(len(time)))

    def reconsider(self, places: tuple[Any, ...], good: Mask, bad: Mask) -> None:
        """Take in what notes say of the alarms at `places`."""
        found = zip(*places, self.alarms[places], good, bad, strict=True)
        for series, table, slot, alarm, is_good, is_bad in found:
            if table == GOOD and is_bad and not is_good:
                self.alarms[series, GOOD, slot]["readings"] = 0
            elif table == LATEST and is_good:
                kept = self.alarms[series, GOOD]
                place = _slot_for(kept, alarm.start)
                if kept[place].start != alarm.start or not kept[place].readings:
                    kept[place] = alarm

    def arrays(self, count: int) -> Arrays:
        """Only what is in use."""
        series = np.flatnonzero(self.running["readings"][:count])
        places = np.flatnonzero(self.alarms["readings"][:count])
        return {
            "alarms.series": series,
            "alarms.running": self.running[series],
            "alarms.places": places,
            "alarms.kept": self.alarms.reshape(-1)[places],
        }

    @classmethod
    def from_arrays(cls, count: int, arrays: Mapping[str, Any]) -> AlarmLog:
        log = cls(count)
        if "alarms.series" in arrays:
            log.running[arrays["alarms.series"]] = arrays["alarms.running"]
            log.alarms.reshape(-1)[arrays["alarms.places"]] = arrays["alarms.kept"]
        return log


@kernel
def _follow(
    running: Records,
    alarms: Records,
    readings: tuple[Times, Codes, Values],
    verdicts: tuple[Octets, Octets, Floats32, Values],
    good: Mask,
) -> None:
    (times, numbers, values), (flags, reasons, scores, expected) = readings, verdicts
    for row in range(len(times)):
        own, time, reason = running[numbers[row]], times[row], reasons[row]
        if flags[row] == Flag.GOOD.value and own.readings:
            own.calm += 1
            if own.calm >= CALM_TO_END:
                own.readings = 0
        if not Flag.SUSPECT.value <= flags[row] <= Flag.BAD.value or not _is_opinion(reason):
            continue
        if own.readings == 0 or time < own.start:
            own.start, own.readings = time, 0
        own.readings, own.calm = own.readings + 1, 0
        is_code = scores[row] == 1 and reason in (
            Reason.OUT_OF_RANGE.value,
            Reason.IMPOSSIBLE.value,
        )
        level = values[row] if is_code or reason == Reason.STUCK.value else math.nan
        departure = values[row] - expected[row] if math.isnan(level) else math.nan
        latest, vouched = alarms[numbers[row], LATEST], alarms[numbers[row], GOOD]
        alarm = latest[_slot_for(latest, own.start)]
        _extend(alarm, own.start, time, departure, level)
        alarm.reason = reason
        if len(good) and good[row]:
            _extend(vouched[_slot_for(vouched, own.start)], own.start, time, departure, level)
        elif _has_precedent(vouched, own, departure, level):
            flags[row], reasons[row], scores[row] = Flag.GOOD.value, Reason.NOTED_BEFORE.value, 0


@inlined()
def _is_opinion(reason: int) -> bool:
    """Whether it was the method that rejected the reading, and for more than being no number."""
    return (
        reason != Reason.INVALID.value
        and reason != Reason.OUTSIDE_LIMITS.value
        and reason < Reason.NOTED_GOOD.value
    )


@inlined()
def _slot_for(alarms: Records, start: int) -> int:
    """That of the alarm with this start, or else an empty one, or else the oldest's."""
    oldest, earliest = 0, 2**63 - 1
    for slot in range(KEPT):
        since = alarms[slot].start if alarms[slot].readings else NEVER
        if since == start:
            return slot
        if since < earliest:
            oldest, earliest = slot, since
    return oldest


@inlined()
def _extend(alarm: Any, start: int, time: int, departure: float, level: float) -> None:
    if alarm.start != start or alarm.readings == 0:
        alarm.start, alarm.readings, alarm.level = start, 0, math.nan
        alarm.low = alarm.high = math.nan
    elif time <= alarm.end:  # It is being checked again.
        return
    alarm.end, alarm.readings = time, alarm.readings + 1
    alarm.low, alarm.high = np.fmin(alarm.low, departure), np.fmax(alarm.high, departure)
    alarm.level = alarm.level if math.isnan(level) else level


@inlined()
def _has_precedent(vouched: Records, own: Any, departure: float, level: float) -> bool:
    for slot in range(KEPT):
        alarm = vouched[slot]
        low, high = alarm.low - LEEWAY * abs(alarm.low), alarm.high + LEEWAY * abs(alarm.high)
        is_alike = low <= departure <= high or np.float32(level) == alarm.level
        longest = alarm.readings * (GOING_ON if alarm.start == own.start else LONGER)
        if is_alike and own.readings <= longest:
            return True
    return False
