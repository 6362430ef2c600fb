"""The summary of a source: all that the default disguise takes from it.

Timers and schedules are removed, since their periods would identify the model. The bytes that
remain are summed in bins. A slot is a time and a level at which the output will have a burst. The
period is cut at random into as many spans as there are slots, and each span's busiest bin gets one.
So the number of bursts and their spacing do not depend on the source. A span with nothing in it
gets its slot at random: that is a decoy.

The settings that reveal more give the slots to the busiest bins of the whole period.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from reedbed._core.arrays import Floats, Indices, Integers, Mask
from reedbed.traffic._traces.runs import find_episodes
from reedbed.traffic._traces.timers import Timer, find_timers, has_partner, outside_timers
from reedbed.traffic._traces.trace import Trace

type Reveal = Literal["levels", "times", "half", "spans", "nothing"]
"""How much passes, from most useful to most private."""

LEVEL_EDGES = (0.25, 0.5)  # Of the slots, by rank: a quarter, a quarter, and the rest.
SPAN_SHAPE = 4  # Of the gamma distribution of their lengths: uneven, so that bursts keep no beat.
RANK_NOISE = 0.5  # Log-normal, so that the order of similar episodes says nothing.
FINEST_BIN, COARSEST_BIN, FEWEST_BINS = 0.2, 10.0, 1000  # Seconds, seconds, and a count.

FAST_TIMER = 900.0  # Seconds. Slower timers, like a lease renewal, share their sizes with events.
STRAY_SHARE = 0.01  # A token is a timer's own if this share of its exchanges hold it.
STRAY_BYTES = 4  # A stray heartbeat has at most this many times the largest timer's bytes.

SCHEDULE_SLACK, SHORTEST_SCHEDULE, LONGEST_SCHEDULE = 9, 30, 2160  # In bins: 90 s, 5 min and 6 h.
MOST_SCHEDULES, FEWEST_SCHEDULED, FEWEST_ROUNDS = 4, 8, 6
SCHEDULE_SIGMAS, SCHEDULE_MARGIN = 4, 3  # Above chance: standard deviations, plus pairs.
OUTSIZED = 3  # A scheduled event still passes with this many times the usual bytes.


@dataclass(frozen=True, eq=False)
class Activity:
    """A fixed number of slots in a period. Nothing marks which of them are decoys."""

    start: float
    end: float
    times: Floats  # Ascending. Each lies at random within its bin.
    levels: Integers  # 0 for the busiest, then 1 and 2, always in the same shares.


class _Events(NamedTuple):
    onsets: Floats
    volumes: Integers

    def without(self, dropped: Mask) -> Self:
        return type(self)(self.onsets[~dropped], self.volumes[~dropped])


def bin_width(duration: float) -> float:
    """It follows from the period alone, since a width that suited the source would describe it."""
    return float(np.clip(duration / FEWEST_BINS, FINEST_BIN, COARSEST_BIN))


def summarise(source: Trace, *, slots: int, reveal: Reveal, rng: np.random.Generator) -> Activity:
    """Pick the source's busiest moments, leaving out its routines, and add decoys up to `slots`."""
    width = bin_width(source.duration)
    origin = source.start - rng.random() * width
    volumes = np.zeros(int((source.end - origin) / width) + 1)
    if reveal != "nothing":
        events = _unscheduled(_events(source), source.duration)
        if reveal == "half":
            events = events.without(rng.random(len(events.onsets)) < 0.5)
        np.add.at(volumes, ((events.onsets - origin) // width).astype(np.int64), events.volumes)

    # Empty bins score under one byte, at random: those that get a slot are the decoys.
    scores = volumes * rng.lognormal(0, RANK_NOISE, len(volumes)) + rng.random(len(volumes))
    busiest = (
        _busiest_by_span(scores, slots, rng) if reveal == "spans" else np.argsort(-scores)[:slots]
    )
    opens = origin + width * busiest
    times = rng.uniform(np.maximum(opens, source.start), np.minimum(opens + width, source.end))
    levels = np.searchsorted(LEVEL_EDGES, (np.arange(len(times)) + 0.5) / len(times))
    if reveal != "levels":
        rng.shuffle(levels)
    order = np.argsort(times)
    return Activity(source.start, source.end, times[order], levels[order])


def _busiest_by_span(scores: Floats, slots: int, rng: np.random.Generator) -> Indices:
    slots = min(slots, len(scores))
    ends = rng.gamma(SPAN_SHAPE, size=slots).cumsum()
    edges = (ends[:-1] / ends[-1] * (len(scores) - slots)).astype(np.intp) + np.arange(1, slots)
    busiest: Indices = np.append(0, edges) + np.array(
        [span.argmax() for span in np.split(scores, edges)]
    )
    return busiest


def _events(source: Trace) -> _Events:
    """The episodes that are neither a timer's nor a heartbeat that came early or late."""
    timers = find_timers(source)
    rest = source.take(outside_timers(source, timers))
    episodes = find_episodes(rest)
    events = _Events(rest.time[episodes.first], episodes.totals(rest.size))
    fast = [timer for timer in timers if timer.period <= FAST_TIMER]
    if not fast:
        return events
    tokens = np.concatenate([_tokens_of(timer, source) for timer in fast])
    largest_exchange = max(timer.exchanges.totals(source.size).mean() for timer in fast)
    timer_sizes_only = episodes.totals(~np.isin(rest.tokens, tokens)) == 0
    return events.without(timer_sizes_only & (events.volumes <= STRAY_BYTES * largest_exchange))


def _tokens_of(timer: Timer, source: Trace) -> Integers:
    tokens, counts = np.unique(source.tokens[timer.exchanges.rows()], return_counts=True)
    return tokens[counts >= STRAY_SHARE * len(timer.exchanges)]


def _unscheduled(events: _Events, duration: float) -> _Events:
    """Drop events that recur loosely at one lag, unless they are far larger than the others."""
    width = bin_width(duration)
    slack = SCHEDULE_SLACK * width
    longest = min(LONGEST_SCHEDULE * width, duration / FEWEST_ROUNDS)
    lags = np.arange(SHORTEST_SCHEDULE * width, longest, slack / 3)
    scheduled = np.zeros(len(events.onsets), np.bool_)
    for _ in range(MOST_SCHEDULES):
        onsets = events.onsets[~scheduled]
        if (lag := _recurring_lag(onsets, lags, slack, duration)) is None:
            break
        scheduled[~scheduled] = has_partner(onsets, lag, slack) | has_partner(onsets, -lag, slack)
    if not scheduled.any():
        return events
    usual = np.quantile(events.volumes[scheduled], 0.75)
    return events.without(scheduled & (events.volumes < OUTSIZED * usual))


def _recurring_lag(onsets: Floats, lags: Floats, slack: float, duration: float) -> float | None:
    """The lag that most pairs of onsets have, if far more of them do than would by chance."""
    onsets = onsets[np.diff(onsets, prepend=-np.inf) > 2 * slack]  # A cluster counts once.
    if len(onsets) < FEWEST_SCHEDULED or not len(lags):
        return None
    reach = min(len(onsets), int(lags[-1] / (2 * slack)) + 2)
    apart = np.sort(np.concatenate([onsets[k:] - onsets[:-k] for k in range(1, reach)]))
    pairs = np.searchsorted(apart, lags + slack, "right") - np.searchsorted(apart, lags - slack)
    chance = len(onsets) * -np.expm1(-2 * slack * len(onsets) / duration)
    if pairs.max() < chance + SCHEDULE_SIGMAS * np.sqrt(chance) + SCHEDULE_MARGIN:
        return None
    return float(lags[pairs.argmax()])
