"""Running totals and episodes for each series, in memory that does not grow with the readings."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Integers, record
from reedbed._core.kernels import kernel
from reedbed.sensors import _method as method
from reedbed.sensors._method import (
    CALM_TO_END,
    Batch,
    Codes,
    Flag,
    Judgement,
    Records,
    Times,
    Values,
)

SHORTEST_OUTAGE = 10  # Fewer missing readings in a row are counted, but make no episode.
REASONS = len(method.Reason)

TOTALS = record(
    *("readings", "not_judged", "rejected", "missing", "ignored", "first", "last"),
    "last_seen",  # Of a reading that was not missing.
    ("longest_gap", np.float64),
    "calm",
    default=np.int64,
)
EPISODE = record(
    *("start", "end", "readings"),
    ("value", np.float64),  # Of the reading furthest from what was expected.
    ("expected", np.float64),
    ("series", np.int32),
    ("reason", np.uint8),  # The commonest.
    default=np.int64,
)
FAULT, OUTAGE = 0, 1


class Tally(NamedTuple):
    """`running` has two slots a series, since a fault may go on through missing readings."""

    totals: Records
    running: Records
    votes: Integers

    @classmethod
    def empty(cls, series: int) -> Tally:
        totals = np.zeros(series, TOTALS)
        totals["last_seen"] = method.NEVER
        return cls(totals, np.zeros((series, 2), EPISODE), np.zeros((series, REASONS), np.int64))

    def copy(self) -> Tally:
        return Tally(self.totals.copy(), self.running.copy(), self.votes.copy())

    def add(self, batch: Batch, judgement: Judgement) -> Records:
        """Count readings that are in time order, and return the episodes that they end."""
        most = np.count_nonzero(judgement.flag > method.LAST_CREDIBLE_FLAG) + self.running.size
        ended = np.empty(most, EPISODE)
        count = _count(*self, *batch, judgement.flag, judgement.reason, judgement.expected, ended)
        return ended[:count].copy()

    def ongoing(self) -> Records:
        episodes: Records = self.running[self.running["readings"] >= (1, SHORTEST_OUTAGE)]
        return episodes


@kernel
def _count(
    totals: Records,
    running: Records,
    votes: Integers,
    times: Times,
    numbers: Codes,
    values: Values,
    flags: NDArray[np.uint8],
    reasons: NDArray[np.uint8],
    expected: Values,
    ended: Records,
) -> int:
    count = 0
    for row in range(len(times)):
        time, series, flag, reason = times[row], numbers[row], flags[row], reasons[row]
        total, fault, outage = totals[series], running[series, FAULT], running[series, OUTAGE]
        if reason == method.Reason.NOTED_IGNORE:
            total.ignored, total.last = total.ignored + 1, time
            continue
        if total.readings == 0:
            total.first = total.last = time
        total.longest_gap = max(total.longest_gap, float(time) - float(total.last))
        total.last = time
        total.readings += 1
        if flag == Flag.MISSING:
            total.missing += 1
            _extend(outage, series, time, np.nan, np.nan)
            outage.reason = reason
            continue
        total.last_seen = time
        if outage.readings >= SHORTEST_OUTAGE:
            ended[count] = outage
            count += 1
        outage.readings = 0
        if flag > method.LAST_CREDIBLE_FLAG:
            total.rejected += 1
            total.calm = 0
            _extend(fault, series, time, values[row], expected[row])
            votes[series, reason] += 1
            if votes[series, reason] > votes[series, fault.reason] or fault.readings == 1:
                fault.reason = reason
            continue
        total.not_judged += flag == Flag.NOT_JUDGED
        total.calm += 1
        if fault.readings and total.calm >= CALM_TO_END:
            ended[count] = fault
            count += 1
            fault.readings = 0
            for code in range(REASONS):
                votes[series, code] = 0
    return count


@kernel
def _extend(episode: Any, series: int, time: int, value: float, expected: float) -> None:
    if episode.readings == 0:
        episode.series, episode.start = series, time
    if episode.readings == 0 or abs(value - expected) > abs(episode.value - episode.expected):
        episode.value, episode.expected = value, expected
    episode.end = time
    episode.readings += 1
