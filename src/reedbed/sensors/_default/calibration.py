"""The cut: the probability above which the scorer rejects a reading."""

import numpy as np

from reedbed._core.arrays import Floats32, rows_by_code
from reedbed.sensors._default import constants as const
from reedbed.sensors._method import Codes, Options, Roster, Values


def cut_for(false_alarm_rate: float) -> float:
    """False alarms fall about as fast as the odds demanded of a fault rise."""
    odds = const.USUAL_ODDS * const.USUAL_RATE / false_alarm_rate
    return odds / (1 + odds)


def calibrate(
    roster: Roster, series: Codes, score: Floats32, options: Options, *, may_fall: bool
) -> Values:
    """Each series' cut, from the scores that its kind had in its area.

    It rises until few alarms are unsure, though those that come with as many sure ones are taken
    to be true. Evidence against a lone series is seldom strong, so if it `may_fall`, a long and
    quiet history lowers it a little.
    """
    rate = options.false_alarm_rate
    usual, lowest = cut_for(rate), cut_for(const.QUIET * rate)
    group = roster.peer_group
    readings = np.bincount(group, np.bincount(series, minlength=len(group)))
    falls = may_fall & (np.bincount(group) == 1) & (readings > const.REFERENCE)
    alarms = np.flatnonzero((score > lowest) & (score < 1))
    cuts = np.empty(len(readings))
    for code, rows in enumerate(rows_by_code(group[series[alarms]], len(readings))):
        scores, budget = np.append(lowest, np.sort(score[alarms[rows]])), rate * readings[code]
        sure = np.count_nonzero(scores > const.SURE)
        # Each is the lowest cut that leaves so many alarms.
        needed, affordable = (
            scores[max(len(scores) - 1 - int(left), 0)]
            for left in (2 * sure + const.RATE_SPENT * budget, budget / const.QUIET)
        )
        cuts[code] = max(needed, min(usual, affordable) if falls[code] else usual)
    return cuts[group]
