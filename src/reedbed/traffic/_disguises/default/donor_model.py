"""A donor's traffic, taken apart so that it can be replayed in another order.

Its periodic exchanges become one `TimerModel` each. All other packets are cut into episodes, which
are ranked by intensity, so that the most intense can be played where the source was busy.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reedbed._core.arrays import Floats, Integers
from reedbed.traffic._disguises.default.activity import bin_width
from reedbed.traffic._disguises.default.variation import DelaySampler, Splicer
from reedbed.traffic._traces.runs import Runs, find_episodes
from reedbed.traffic._traces.timers import Timer, find_timers, outside_timers
from reedbed.traffic._traces.trace import Trace

GAP_COARSENESS, GAP_NOISE = 1.15, 0.1  # Gaps within half a decade may replace each other...
PERIOD_COARSENESS, PERIOD_NOISE = 0.0005, 0.0003  # ...but a timer is far more exact.
LONGEST_WAIT = 3  # Periods. A longer silence was an outage, and is not imitated.

ONSET_SHARE = 0.25  # An episode is under way once this share of its bytes has passed.
BURST_WINDOW = 2  # Bins. An episode's intensity is its bytes in a window of this length.
BUSY_QUANTILE, TIMERS_QUANTILE = 0.9, 0.998  # Of the bytes in a window: all, and the timers'.
FEWEST_TOP_EPISODES = 6  # This many are played in slots, even if fewer are large.
WIDEST_RANGE = 4  # An episode is not large if all of those are this many times more intense.


@dataclass(frozen=True, eq=False)
class PacketRuns:
    """Some of the donor's packets, in runs, with the gaps inside those runs ready to redraw."""

    rows: Integers  # Of the donor's trace.
    runs: Runs  # Of `rows`.
    gaps: DelaySampler  # Before each of `rows`.

    @classmethod
    def of(cls, donor: Trace, rows: Integers, runs: Runs) -> Self:
        tokens = donor.tokens[rows]
        gaps = np.diff(donor.time[rows], prepend=0)
        gaps[runs.first] = 0
        context = (tokens, np.roll(tokens, 1))
        return cls(
            rows, runs, DelaySampler(gaps, *context, coarseness=GAP_COARSENESS, noise=GAP_NOISE)
        )


@dataclass(frozen=True, eq=False)
class TimerModel:
    """One of the donor's timers, and the packets that restart it, as traffic does a keep-alive."""

    period: float
    exchanges: PacketRuns
    undisturbed: Integers  # The exchanges after which the timer ran its course.
    intervals: DelaySampler  # After each of those.
    restarts: Floats  # For each of the donor's rows: NaN, or the wait if it restarts the timer.

    @classmethod
    def of(cls, donor: Trace, timer: Timer, candidates: Integers) -> Self:
        """`candidates` holds the size of each packet that could restart the timer, or else 0."""
        exchanges, longest = timer.exchanges, LONGEST_WAIT * timer.period
        onsets = donor.time[exchanges.first]
        intervals = np.diff(onsets)
        cycles = np.maximum(np.rint(intervals / timer.period), 1)
        in_phase = np.abs(intervals - cycles * timer.period) <= cycles * timer.slack
        # A missing repetition is most often hidden in another exchange, so it is not imitated.
        undisturbed = in_phase & (cycles == 1)
        restarts = np.full(len(donor), np.nan)
        for index in np.flatnonzero(~in_phase):
            between = candidates[exchanges.stop[index] : exchanges.first[index + 1]]
            if between.any():
                cause = exchanges.stop[index] + between.argmax()
                restarts[cause] = min(onsets[index + 1] - donor.time[cause], longest)
            else:
                undisturbed[index] = intervals[index] < longest
        return cls(
            timer.period,
            PacketRuns.of(donor, exchanges.rows(), Runs.of_lengths(exchanges.lengths)),
            np.flatnonzero(undisturbed),
            DelaySampler(intervals[undisturbed], coarseness=PERIOD_COARSENESS, noise=PERIOD_NOISE),
            restarts,
        )


@dataclass(frozen=True, eq=False)
class EpisodeModel:
    """The donor's bursts of activity."""

    packets: PacketRuns
    splicer: Splicer
    ranking: Integers  # The episodes, the most intense first.
    lead_ins: Floats  # For each, the seconds from its first packet until it is under way.
    large: int  # How many stand out from the donor's usual traffic.

    @classmethod
    def of(cls, donor: Trace, rows: Integers) -> Self:
        active = donor.take(rows)
        runs = find_episodes(active)
        volumes, passed = runs.totals(active.size), np.cumsum(active.size)
        under_way = np.searchsorted(passed, passed[runs.stop - 1] - (1 - ONSET_SHARE) * volumes)
        windows = (active.time[runs.stop - 1] - active.time[runs.first]) / _burst_window(donor)
        intensity = volumes / np.maximum(windows, 1)
        ranking = np.argsort(-intensity, kind="stable")
        threshold = max(
            _background_ceiling(donor, active),
            intensity[ranking[:FEWEST_TOP_EPISODES]][-1] / WIDEST_RANGE,
        )
        return cls(
            PacketRuns.of(donor, rows, runs),
            Splicer(active.tokens, runs),
            ranking,
            active.time[under_way] - active.time[runs.first],
            int(np.count_nonzero(intensity > threshold)),
        )


@dataclass(frozen=True, eq=False)
class DonorModel:
    timers: list[TimerModel]  # The slowest first: a timer can restart only faster ones.
    episodes: EpisodeModel
    only_timers: bool  # If so, `episodes` are made of the timers' packets.

    @classmethod
    def of(cls, donor: Trace) -> Self:
        timers = sorted(find_timers(donor), key=lambda timer: -timer.period)
        rest = outside_timers(donor, timers)
        timer_models, candidates = [], donor.size * rest
        for timer in timers:
            timer_models.append(TimerModel.of(donor, timer, candidates))
            rows = timer.exchanges.rows()
            candidates[rows] = donor.size[rows]
        only_timers = not rest.any()
        return cls(
            timer_models, EpisodeModel.of(donor, np.flatnonzero(rest | only_timers)), only_timers
        )


def _background_ceiling(donor: Trace, active: Trace) -> float:
    """The intensity above which an episode stands out from all traffic, and from the timers."""
    usual = _bytes_by_window(donor)
    timed = usual - _bytes_by_window(active)
    return 2 * float(max(np.quantile(usual, BUSY_QUANTILE), np.quantile(timed, TIMERS_QUANTILE)))


def _burst_window(trace: Trace) -> float:
    return BURST_WINDOW * bin_width(trace.duration)


def _bytes_by_window(trace: Trace) -> Floats:
    step = _burst_window(trace)
    window = ((trace.time - trace.start) // step).astype(np.int64)
    return np.bincount(window, trace.size, int(trace.duration // step) + 1).astype(np.float64)
