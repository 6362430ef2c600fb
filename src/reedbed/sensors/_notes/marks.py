"""What notes and limits decide about a batch, whatever the method thinks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Indices, Mask, Octets
from reedbed.sensors._limits import Limits
from reedbed.sensors._method import (
    NO_MARKS,
    Batch,
    Flag,
    Judgement,
    Reason,
    Roster,
    Rows,
    Times,
)
from reedbed.sensors._notes.matching import Notes

REJECTING = (Reason.NOTED_BAD, Reason.NOTED_MAINTENANCE, Reason.NOTED_LIMITS, Reason.OUTSIDE_LIMITS)


class Marks(NamedTuple):
    """An entry for each reading. An array is empty if it has nothing to say."""

    reason: Octets
    """Why the reading is decided already, or `OK`."""
    tolerance: Floats
    restarts: Mask

    @property
    def good(self) -> Mask:
        good: Mask = self.reason == Reason.NOTED_GOOD.value
        return good

    def take(self, rows: Rows) -> Marks:
        return Marks._make(column[rows] if len(column) else column for column in self)

    def _withheld(self) -> Indices:
        return np.flatnonzero((self.reason != Reason.OK.value) & ~self.good)

    def sound(self, batch: Batch) -> Batch:
        """The method sees what is rejected or ignored as missing, so it learns nothing from it."""
        if not len(withheld := self._withheld()):
            return batch
        value = batch.value.copy()
        value[withheld] = np.nan
        return batch._replace(value=value)

    def impose(self, judgement: Judgement) -> None:
        if len(withheld := self._withheld()):
            judgement.overrule(withheld, Flag.BAD, self.reason[withheld])
            ignored = withheld[self.reason[withheld] == Reason.NOTED_IGNORE]
            judgement.overrule(ignored, Flag.NOT_JUDGED, Reason.NOTED_IGNORE)
            judgement.expected[ignored] = judgement.margin[ignored] = np.nan

    def tolerate(self, batch: Batch, judgement: Judgement) -> None:
        if not len(self.tolerance):
            return
        rejected = np.flatnonzero((judgement.flag == Flag.SUSPECT) | (judgement.flag == Flag.BAD))
        rows = rejected[self.reason[rejected] == Reason.OK]
        miss = np.abs(batch.value[rows] - judgement.expected[rows])
        # A stuck value may be just the expected one, while the truth moves away.
        miss += np.where(judgement.reason[rows] == Reason.STUCK, judgement.margin[rows], 0)
        judgement.overrule(rows[miss <= self.tolerance[rows]], Flag.GOOD, Reason.NOTED_TOLERANCE)

    def approve(self, judgement: Judgement) -> None:
        if len(self.restarts):
            believed = self.restarts & (judgement.flag == Flag.GOOD)
            judgement.overrule(believed, Flag.GOOD, Reason.NOTED_REPLACED)
        if len(good := self.good.nonzero()[0]):
            judgement.overrule(good, Flag.GOOD, Reason.NOTED_GOOD)


def mark(
    batch: Batch, roster: Roster, notes: Notes, limits: Limits, clock: Callable[[], Times]
) -> Marks:
    reason, tolerance, restarts = np.zeros(0, np.uint8), np.empty(0), NO_MARKS
    if notes:
        reason, tolerance, restarts = notes.apply(roster, batch, clock)
        tolerance = tolerance if notes.has_tolerance else tolerance[:0]
        restarts = restarts if restarts.any() else NO_MARKS
    if limits.by_kind:
        reason = reason if notes else np.zeros(len(batch.time), np.uint8)
        broken = limits.broken(roster, batch.series, batch.value)
        reason[broken & (reason == Reason.OK.value)] = Reason.OUTSIDE_LIMITS
    return Marks(reason, tolerance, restarts)
