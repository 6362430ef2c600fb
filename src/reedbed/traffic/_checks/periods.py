"""Packets that recur at a steady period.

This does not use the disguise's own search for timers, on purpose: a test that shared its blind
spots could not find them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Indices, Mask
from reedbed.traffic._traces.trace import Trace, without_outages

SHORTEST_PERIOD_S = 1.0
PERIOD_TOLERANCE = 0.02
FEWEST_REPETITIONS = 5
COVERAGE = 0.25  # The share of a recording that a timer's repetitions must span.
LOG_PERIOD_RANGE = 32  # More than the logarithm of any period, so that tokens never overlap.


class Periodic(NamedTuple):
    token: int
    period: float


def periodic_packets(trace: Trace) -> list[Periodic]:
    """Each token that recurs steadily, with the period that most of its intervals are close to."""
    intervals, recorded = _intervals(trace), without_outages(trace).duration
    candidates = intervals[::FEWEST_REPETITIONS]
    candidates = candidates[_is_periodic(candidates, intervals, COVERAGE * recorded)]
    best_first = candidates[np.argsort(-_repetitions(candidates, intervals), kind="stable")]
    tokens, periods = _unpacked(best_first)
    best = np.unique(tokens, return_index=True)[1]
    return [Periodic(int(tokens[place]), float(periods[place])) for place in best]


def still_periodic(timers: list[Periodic], trace: Trace) -> list[Periodic]:
    """Those that recur in `trace`. Half the coverage will do, so that a marginal one is found."""
    tokens, periods = np.transpose(timers)
    periodic = _is_periodic(
        _packed(tokens, periods), _intervals(trace), COVERAGE * without_outages(trace).duration / 2
    )
    return [timer for timer, found in zip(timers, periodic, strict=True) if found]


def _packed(tokens: NDArray[np.number], periods: Floats) -> Floats:
    """One number that sorts by token and then by period."""
    return np.asarray(tokens * LOG_PERIOD_RANGE + np.log1p(periods))


def _unpacked(keys: Floats) -> tuple[Floats, Floats]:
    tokens, log_periods = np.divmod(keys, LOG_PERIOD_RANGE)
    return tokens, np.expm1(log_periods)


def _intervals(trace: Trace) -> Floats:
    """Each wait between two packets of one token, packed and sorted."""
    order = np.argsort(trace.tokens.astype(np.int16), kind="stable")  # Narrow, for a radix sort.
    tokens, waits = trace.tokens[order], np.diff(trace.time[order])
    again = (np.diff(tokens) == 0) & (waits >= SHORTEST_PERIOD_S)
    return np.sort(_packed(tokens[1:][again], waits[again]))


def _repetitions(keys: Floats, intervals: Floats) -> Indices:
    above = np.searchsorted(intervals, keys + PERIOD_TOLERANCE)
    return above - np.searchsorted(intervals, keys - PERIOD_TOLERANCE)


def _is_periodic(keys: Floats, intervals: Floats, least_span: float) -> Mask:
    repetitions = _repetitions(keys, intervals)
    return (repetitions >= FEWEST_REPETITIONS) & (repetitions * _unpacked(keys)[1] >= least_span)
