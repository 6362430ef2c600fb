"""Playing a persona over a period. Nothing here sees the source."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from reedbed._core.arrays import Floats, Integers
from reedbed.traffic._disguises.default.activity import Activity
from reedbed.traffic._disguises.default.donor_model import FEWEST_LEADING, Part, Rhythm
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.runs import Runs
from reedbed.traffic._traces.trace import Trace

NO_SLOT = -1
# The leading episodes that may play each level, as shares of their ranking. The bands overlap,
# because levels that can be read off exactly help to name the source.
LEVEL_BANDS = np.array([(0, 0.35), (0, 0.5), (0.1, 0.6)])
PHRASE = 128  # Beats that follow each other as in the donor, which keeps a timer's slow drift.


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
    """Play an episode in each slot, the donor's lesser ones at random, and then its timers."""
    start, end = activity.start, activity.end
    played = _play_episodes(activity, persona, rng)
    for rhythm in persona.repertoire.rhythms:
        played = played.joined(_play_rhythm(rhythm, played, start, end, rng))
    time = played.time.round(6)
    inside = np.flatnonzero((time >= start) & (time < end))
    order = inside[np.argsort(time[inside], kind="stable")]
    rows, donor = played.rows[order], persona.donor
    trace = Trace(time[order], donor.size[rows], donor.sent[rows], start, end)
    return Rendering(trace, rows, played.slots[order], activity)


def _play_episodes(activity: Activity, persona: Persona, rng: np.random.Generator) -> _Played:
    episodes, slots = persona.repertoire.episodes, len(activity.times)
    count = len(episodes.ranking)
    replays = (activity.end - activity.start) / persona.donor.duration
    # The leading episodes are those that the slots replace; the lesser keep their own rate.
    replaced = min(int(slots / replays), episodes.striking)
    leading = min(max(replaced, FEWEST_LEADING), count)
    ranks = rng.uniform(*(leading * LEVEL_BANDS[activity.levels]).T).astype(np.int64)
    lesser = 0 if persona.repertoire.only_timers else rng.poisson((count - leading) * replays)
    ranks = np.append(ranks, leading + rng.integers(max(count - leading, 1), size=lesser))

    chosen = episodes.ranking[ranks]
    moments = np.append(activity.times, rng.uniform(activity.start, activity.end, lesser))
    places, runs = episodes.splicer.retell(episodes.part.runs.take(chosen), rng)
    time = _retime(episodes.part, places, runs, moments - episodes.lead_ins[chosen], rng)
    slot = np.append(np.arange(slots), np.full(lesser, NO_SLOT))
    return _Played(time, episodes.part.rows[places], runs.spread(slot))


def _play_rhythm(
    rhythm: Rhythm, so_far: _Played, start: float, end: float, rng: np.random.Generator
) -> _Played:
    """Run a timer from before the start, and afresh after each packet that restarts it."""
    waits = rhythm.restarts[so_far.rows]
    causes = np.flatnonzero(~np.isnan(waits) & (so_far.time > start) & (so_far.time < end))
    causes = causes[np.argsort(so_far.time[causes])]
    warm_up = rng.uniform(1, 2) * rhythm.period
    resumes = np.append(start - warm_up, so_far.time[causes] + waits[causes])
    stops = np.append(so_far.time[causes], end)

    # Each stretch between restarts is cut from one undisturbed run of the timer.
    beats, clock = _free_run(rhythm, resumes.max() - resumes[0] + (stops - resumes).max(), rng)
    first = np.searchsorted(clock, resumes - resumes[0])
    stop = np.searchsorted(clock, clock[first] + stops - resumes)
    stretches = Runs(first, np.maximum(first, stop))
    heard = stretches.rows()
    onsets = clock[heard] + stretches.spread(resumes - clock[first])

    exchanges = rhythm.beats.runs.take(beats[heard])
    places = exchanges.rows()
    time = _retime(rhythm.beats, places, Runs.of_lengths(exchanges.lengths), onsets, rng)
    return _Played(time, rhythm.beats.rows[places], np.full(len(time), NO_SLOT))


def _free_run(rhythm: Rhythm, seconds: float, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Beats, and their times from 0 until well after `seconds`."""
    known = len(rhythm.ordinary)
    phrases = int(seconds / (PHRASE * rhythm.period)) + 2
    while True:
        picks = (rng.integers(known, size=(phrases, 1)) + np.arange(PHRASE)).ravel() % known
        clock = np.append(0, np.cumsum(rhythm.intervals.redraw(picks[:-1], rng)))
        if clock[-1] > seconds + PHRASE / 2 * rhythm.period:
            return rhythm.ordinary[picks], clock
        phrases *= 2


def _retime(
    part: Part, places: Integers, runs: Runs, onsets: Floats, rng: np.random.Generator
) -> Floats:
    """Times for the `runs` of `places`, each from its onset, with every gap drawn afresh."""
    clock = np.cumsum(part.gaps.redraw(places, rng))
    time: Floats = clock + runs.spread(onsets - clock[runs.first])
    return time
