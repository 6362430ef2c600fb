"""Call the default method's kernels on a few made-up readings, so that numba has them ready."""

import numpy as np

from reedbed.sensors._batch.overview import thinned
from reedbed.sensors._batch.tally import Tally
from reedbed.sensors._default import Auto
from reedbed.sensors._default.survey import survey
from reedbed.sensors._method import NO_MARKS, SECOND, Batch, Judgement, Options, Roster
from reedbed.sensors._notes.alarms import AlarmLog

READINGS = 1000


def _series() -> tuple[Roster, Batch]:
    """Its freeze, spike and jump bring every named check into play."""
    value = np.sin(np.arange(READINGS) / 20)
    value[300:380], value[600] = value[300], 9
    value[800:850] -= 9
    batch = Batch(np.arange(READINGS) * SECOND, np.zeros(READINGS, np.int32), value)
    return Roster([(None, "probe", "level")]), batch


def screening_kernel() -> None:
    """It takes longer to compile than all the others together."""
    roster, batch = _series()
    Auto.cold(roster, Options()).judge(*batch)


def other_kernels() -> None:
    roster, batch = _series()
    survey(roster, Auto.cold(roster, Options()).site, batch, [np.arange(READINGS)], NO_MARKS)
    judgement = Judgement.empty(READINGS)
    judgement.flag[:] = judgement.reason[:] = 0
    AlarmLog(1).follow(batch, judgement)
    Tally.empty(1).add(batch, judgement)
    thinned(batch, judgement, np.array([READINGS]), 1)


if __name__ == "__main__":
    other_kernels()
