"""Finding a device's timers: heartbeats, lease renewals and other periodic exchanges.

The trace is cut into exchanges at its silences. For each token (a signed size), the exchanges that
hold it are a timer if enough of their intervals agree. Timers are taken one at a time, the best
supported first, so that the several tokens of one heartbeat give one timer.
"""

import heapq
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Integers, Mask
from reedbed.traffic._traces.runs import Runs, separating_silence
from reedbed.traffic._traces.trace import Trace, without_outages

EXCHANGE_SILENCE = 1.0  # Seconds, at most.
FEWEST_REPETITIONS = 6
LEAST_SUPPORT = 4
SHARE_OF_INTERVALS = 0.3
SHARE_OF_RECORDING = 0.25
MOST_JITTER, JITTER_QUANTILE, JITTER_MARGIN = 0.1, 0.95, 1.5  # For a timer that keeps poor time.
SPARE_BYTES = 120  # An exchange may carry two stray small packets besides twice its usual bytes.


@dataclass(frozen=True, eq=False)
class Timer:
    token: int  # The signed size that marks it.
    period: float
    slack: float  # By how many seconds its intervals may miss the period.
    exchanges: Runs  # The trace's rows, each time that it fired.


class _Periodicity(NamedTuple):
    support: int  # How many intervals agree with the period.
    period: float
    slack: float
    exchanges: Integers


def _tolerance(period: Any) -> Any:
    """By how many seconds an interval may miss `period` and still count as it."""
    return np.minimum(np.maximum(2.0, 0.003 * period), 0.05 * period)


def has_partner(times: Floats, lag: Any, slack: Any) -> Mask:
    """Which of the ascending `times` have another `lag` later, give or take `slack`."""
    due = times + lag
    found: Mask = np.searchsorted(times, due + slack, "right") > np.searchsorted(times, due - slack)
    return found


def find_timers(trace: Trace) -> list[Timer]:
    """The timers, the best supported first. No packet belongs to two."""
    duration = without_outages(trace).duration
    silence = separating_silence(trace.time, duration, EXCHANGE_SILENCE)
    exchanges = Runs.between_silences(trace.time, silence)
    onsets, volumes = trace.time[exchanges.first], exchanges.totals(trace.size)
    by_token = _exchanges_by_token(trace, exchanges)
    free = np.ones(len(exchanges), np.bool_)

    timers = []
    # A token's exchanges bound its support, so that is computed only when it heads the queue.
    queue = sorted((-len(held), token) for token, held in by_token.items())
    while queue:
        bound, token = heapq.heappop(queue)
        held = by_token[token][free[by_token[token]]]
        found = _find_period(held, onsets, volumes, duration)
        if found is None:
            continue
        if found.support >= -bound:
            free[found.exchanges] = False
            timers.append(Timer(token, found.period, found.slack, exchanges.take(found.exchanges)))
            for shared in by_token.keys() & trace.tokens[timers[-1].exchanges.rows()].tolist():
                heapq.heappush(queue, (-len(by_token[shared]), shared))
        else:
            heapq.heappush(queue, (-found.support, token))
    return timers


def outside_timers(trace: Trace, timers: list[Timer]) -> Mask:
    """Which packets belong to no timer."""
    rest = np.ones(len(trace), np.bool_)
    for timer in timers:
        rest[timer.exchanges.rows()] = False
    return rest


def _exchanges_by_token(trace: Trace, exchanges: Runs) -> dict[int, Integers]:
    owner = exchanges.spread(np.arange(len(exchanges)))
    order = np.argsort(trace.tokens, kind="stable")
    tokens, owner = trace.tokens[order], owner[order]
    fresh = (np.diff(tokens, prepend=0) != 0) | (np.diff(owner, prepend=-1) != 0)
    tokens, owner = tokens[fresh], owner[fresh]
    groups = Runs.starting_at(np.diff(tokens, prepend=0) != 0)
    groups = groups.take(groups.lengths >= FEWEST_REPETITIONS)
    bounds = zip(groups.first.tolist(), groups.stop.tolist(), strict=True)
    return {int(tokens[first]): owner[first:stop] for first, stop in bounds}


def _find_period(
    held: Integers, onsets: Floats, volumes: Integers, duration: float
) -> _Periodicity | None:
    """The commonest interval between the exchanges that hold a token, if it is a timer's."""
    if len(held) < FEWEST_REPETITIONS:
        return None
    held = held[volumes[held] <= 2 * np.median(volumes[held]) + SPARE_BYTES]
    times = onsets[held]
    intervals = np.sort(np.diff(times))
    slack = _tolerance(intervals)
    low = np.searchsorted(intervals, intervals - slack)
    support = np.searchsorted(intervals, intervals + slack, "right") - low
    best = int(support.argmax())
    period = float(intervals[low[best] + support[best] // 2])
    if (
        support[best] < max(LEAST_SUPPORT, SHARE_OF_INTERVALS * len(intervals))
        or support[best] * period < SHARE_OF_RECORDING * duration
    ):
        return None
    misses = np.abs(intervals - period)
    jitter = np.quantile(misses[misses <= MOST_JITTER * period], JITTER_QUANTILE)
    reach = float(max(_tolerance(period), JITTER_MARGIN * jitter))
    # Events can share a heartbeat's sizes, so only what keeps the period counts as the timer's.
    partners = [has_partner(times, k * period, abs(k) * reach) for k in (-2, -1, 1, 2)]
    return _Periodicity(int(support[best]), period, reach, held[np.any(partners, axis=0)])
