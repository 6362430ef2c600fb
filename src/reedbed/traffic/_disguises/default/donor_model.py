"""What a donor does, taken apart so that it can be played again in another order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reedbed._core.arrays import Floats, Integers
from reedbed.traffic._disguises.default.activity import bin_width
from reedbed.traffic._disguises.default.variation import Delays, Splicer
from reedbed.traffic._traces.runs import Runs, find_episodes
from reedbed.traffic._traces.timers import Timer, find_timers, off_the_beat
from reedbed.traffic._traces.trace import Trace

GAP_COARSENESS, GAP_NOISE = 1.15, 0.1  # Gaps within half a decade are peers...
PERIOD_COARSENESS, PERIOD_NOISE = 0.0005, 0.0003  # ...but a timer is far more exact.
LONGEST_WAIT = 3  # Periods. A longer silence was an outage, which is no habit of the model.

BULK = 0.25  # An episode is under way once this share of its bytes has passed.
GLANCE = 2  # Bins. Episodes are ranked by their bytes in this long.
BUSY_GLANCE, BUSIEST_TIMERS = 0.9, 0.998  # Quantiles.
FEWEST_LEADING = 6  # This many episodes stand in for events, even if fewer are striking.
WIDEST_RANGE = 4  # An episode that those outdo by more than this factor is not striking.


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the donor's packets, in runs, with the gaps inside those runs ready to redraw."""

    rows: Integers  # Of the donor's trace.
    runs: Runs  # Of `rows`.
    gaps: Delays  # Before each of `rows`.

    @classmethod
    def of(cls, donor: Trace, rows: Integers, runs: Runs) -> Self:
        tokens = donor.tokens[rows]
        gaps = np.diff(donor.time[rows], prepend=0)
        gaps[runs.first] = 0
        context = (tokens, np.roll(tokens, 1))
        return cls(rows, runs, Delays(gaps, *context, coarseness=GAP_COARSENESS, noise=GAP_NOISE))


@dataclass(frozen=True, eq=False)
class Rhythm:
    """One of the donor's timers, and what restarts it, as using a connection does a keep-alive."""

    period: float
    beats: Part
    ordinary: Integers  # The beats after which nothing disturbed the timer.
    intervals: Delays  # After each ordinary beat.
    restarts: Floats  # For each of the donor's rows: NaN, or the wait if it restarts the timer.

    @classmethod
    def of(cls, donor: Trace, timer: Timer, suspects: Integers) -> Self:
        """`suspects` holds the size of each packet that could restart the timer, or else 0."""
        beats, longest = timer.exchanges, LONGEST_WAIT * timer.period
        onsets = donor.time[beats.first]
        intervals = np.diff(onsets)
        cycles = np.maximum(np.rint(intervals / timer.period), 1)
        in_phase = np.abs(intervals - cycles * timer.period) <= cycles * timer.slack
        # A missing beat is most often hidden in another exchange, so it is not imitated.
        ordinary = in_phase & (cycles == 1)
        restarts = np.full(len(donor), np.nan)
        for beat in np.flatnonzero(~in_phase):
            between = suspects[beats.stop[beat] : beats.first[beat + 1]]
            if between.any():
                cause = beats.stop[beat] + between.argmax()
                restarts[cause] = min(onsets[beat + 1] - donor.time[cause], longest)
            else:
                ordinary[beat] = intervals[beat] < longest
        return cls(
            timer.period,
            Part.of(donor, beats.rows(), Runs.of_lengths(beats.lengths)),
            np.flatnonzero(ordinary),
            Delays(intervals[ordinary], coarseness=PERIOD_COARSENESS, noise=PERIOD_NOISE),
            restarts,
        )


@dataclass(frozen=True, eq=False)
class Episodes:
    """The donor's bursts of activity."""

    part: Part
    splicer: Splicer
    ranking: Integers  # The episodes, those with the most bytes in a glance first.
    lead_ins: Floats  # For each, the seconds from its first packet until it is under way.
    striking: int  # How many stand out from the donor's usual traffic.

    @classmethod
    def of(cls, donor: Trace, rows: Integers) -> Self:
        active = donor.take(rows)
        runs = find_episodes(active)
        volumes, passed = runs.totals(active.size), np.cumsum(active.size)
        under_way = np.searchsorted(passed, passed[runs.stop - 1] - (1 - BULK) * volumes)
        glances = (active.time[runs.stop - 1] - active.time[runs.first]) / _glance(donor)
        intensity = volumes / np.maximum(glances, 1)
        ranking = np.argsort(-intensity, kind="stable")
        bar = max(
            _noticeable(donor, active), intensity[ranking[:FEWEST_LEADING]][-1] / WIDEST_RANGE
        )
        return cls(
            Part.of(donor, rows, runs),
            Splicer(active.tokens, runs),
            ranking,
            active.time[under_way] - active.time[runs.first],
            int(np.count_nonzero(intensity > bar)),
        )


@dataclass(frozen=True, eq=False)
class Repertoire:
    rhythms: list[Rhythm]  # The slowest first: a timer can restart only faster ones.
    episodes: Episodes
    only_timers: bool  # If so, its `episodes` are the beats over again.

    @classmethod
    def of(cls, donor: Trace) -> Self:
        timers = sorted(find_timers(donor), key=lambda timer: -timer.period)
        rest = off_the_beat(donor, timers)
        rhythms, suspects = [], donor.size * rest
        for timer in timers:
            rhythms.append(Rhythm.of(donor, timer, suspects))
            rows = timer.exchanges.rows()
            suspects[rows] = donor.size[rows]
        only_timers = not rest.any()
        return cls(rhythms, Episodes.of(donor, np.flatnonzero(rest | only_timers)), only_timers)


def _noticeable(donor: Trace, active: Trace) -> float:
    """The bytes in a glance that stand out from all the donor's traffic, and from its timers."""
    usual = _bytes_a_glance(donor)
    timed = usual - _bytes_a_glance(active)
    return 2 * float(max(np.quantile(usual, BUSY_GLANCE), np.quantile(timed, BUSIEST_TIMERS)))


def _glance(trace: Trace) -> float:
    return GLANCE * bin_width(trace.duration)


def _bytes_a_glance(trace: Trace) -> Floats:
    step = _glance(trace)
    glance = ((trace.time - trace.start) // step).astype(np.int64)
    return np.bincount(glance, trace.size, int(trace.duration // step) + 1).astype(np.float64)
