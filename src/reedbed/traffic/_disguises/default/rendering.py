"""Generating a trace from a persona and a list of slots. Nothing here sees the source.

Episodes come first: a top-ranked one in each slot, and the others at random, at the donor's own
rate. Timers follow, the slowest first, since a packet that is already there may restart them. Every
gap is drawn afresh.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from reedbed._core.arrays import Floats, Integers
from reedbed.traffic._disguises.default.activity import Activity
from reedbed.traffic._disguises.default.donor_model import (
    FEWEST_TOP_EPISODES,
    PacketRuns,
    TimerModel,
)
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.runs import Runs
from reedbed.traffic._traces.trace import Trace

NO_SLOT = -1
# The top episodes that may play each level, as shares of their ranking. The bands overlap,
# because levels that can be read off exactly help to name the source.
LEVEL_BANDS = np.array([(0, 0.35), (0, 0.5), (0.1, 0.6)])
# A periodic exchange is replayed this many repetitions at a time, which keeps its slow drift.
BLOCK_REPETITIONS = 128


@dataclass(frozen=True, eq=False)
class Rendering:
    trace: Trace
    rows: Integers  # The donor's packet that each packet imitates.
    slots: Integers  # The slot of `activity` that each packet plays, or NO_SLOT.
    activity: Activity


class _Played(NamedTuple):
    time: Floats
    rows: Integers
    slots: Integers

    def joined(self, other: Self) -> Self:
        return type(self)(
            np.append(self.time, other.time),
            np.append(self.rows, other.rows),
            np.append(self.slots, other.slots),
        )


def render(activity: Activity, persona: Persona, *, rng: np.random.Generator) -> Rendering:
    """The persona's traffic over the period of `activity`, with a burst in each slot."""
    start, end = activity.start, activity.end
    played = _play_episodes(activity, persona, rng)
    for timer in persona._donor_model.timers:
        played = played.joined(_play_timer(timer, played, start, end, rng))
    time = played.time.round(6)
    inside = np.flatnonzero((time >= start) & (time < end))
    order = inside[np.argsort(time[inside], kind="stable")]
    rows, donor = played.rows[order], persona.donor
    trace = Trace(time[order], donor.size[rows], donor.sent[rows], start, end)
    return Rendering(trace, rows, played.slots[order], activity)


def _play_episodes(activity: Activity, persona: Persona, rng: np.random.Generator) -> _Played:
    episodes, slots = persona._donor_model.episodes, len(activity.times)
    count = len(episodes.ranking)
    replays = (activity.end - activity.start) / persona.donor.duration
    # The slots take the place of the top episodes; the others keep their own rate.
    replaced = min(int(slots / replays), episodes.large)
    top = min(max(replaced, FEWEST_TOP_EPISODES), count)
    ranks = rng.uniform(*(top * LEVEL_BANDS[activity.levels]).T).astype(np.int64)
    background = 0 if persona._donor_model.only_timers else rng.poisson((count - top) * replays)
    ranks = np.append(ranks, top + rng.integers(max(count - top, 1), size=background))

    chosen = episodes.ranking[ranks]
    moments = np.append(activity.times, rng.uniform(activity.start, activity.end, background))
    places, runs = episodes.splicer.splice(episodes.packets.runs.take(chosen), rng)
    time = _retime(episodes.packets, places, runs, moments - episodes.lead_ins[chosen], rng)
    slot = np.append(np.arange(slots), np.full(background, NO_SLOT))
    return _Played(time, episodes.packets.rows[places], runs.spread(slot))


def _play_timer(
    timer: TimerModel, so_far: _Played, start: float, end: float, rng: np.random.Generator
) -> _Played:
    """Run a timer from before the start, and afresh after each packet that restarts it."""
    waits = timer.restarts[so_far.rows]
    causes = np.flatnonzero(~np.isnan(waits) & (so_far.time > start) & (so_far.time < end))
    causes = causes[np.argsort(so_far.time[causes])]
    warm_up = rng.uniform(1, 2) * timer.period
    resumes = np.append(start - warm_up, so_far.time[causes] + waits[causes])
    stops = np.append(so_far.time[causes], end)

    # Each stretch between restarts is cut from one undisturbed run of the timer.
    repetitions, clock = _free_run(timer, resumes.max() - resumes[0] + (stops - resumes).max(), rng)
    first = np.searchsorted(clock, resumes - resumes[0])
    stop = np.searchsorted(clock, clock[first] + stops - resumes)
    stretches = Runs(first, np.maximum(first, stop))
    kept = stretches.rows()
    onsets = clock[kept] + stretches.spread(resumes - clock[first])

    exchanges = timer.exchanges.runs.take(repetitions[kept])
    places = exchanges.rows()
    time = _retime(timer.exchanges, places, Runs.of_lengths(exchanges.lengths), onsets, rng)
    return _Played(time, timer.exchanges.rows[places], np.full(len(time), NO_SLOT))


def _free_run(
    timer: TimerModel, seconds: float, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """An undisturbed run of the timer: its exchanges, and their times from 0 to past `seconds`."""
    known = len(timer.undisturbed)
    blocks = int(seconds / (BLOCK_REPETITIONS * timer.period)) + 2
    while True:
        picks = (
            rng.integers(known, size=(blocks, 1)) + np.arange(BLOCK_REPETITIONS)
        ).ravel() % known
        clock = np.append(0, np.cumsum(timer.intervals.redraw(picks[:-1], rng)))
        if clock[-1] > seconds + BLOCK_REPETITIONS / 2 * timer.period:
            return timer.undisturbed[picks], clock
        blocks *= 2


def _retime(
    packets: PacketRuns, places: Integers, runs: Runs, onsets: Floats, rng: np.random.Generator
) -> Floats:
    """Times for the `runs` of `places`, each from its onset, with every gap drawn afresh."""
    clock = np.cumsum(packets.gaps.redraw(places, rng))
    time: Floats = clock + runs.spread(onsets - clock[runs.first])
    return time
