"""Cutting a trace into runs of packets at its silences."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Integers, Mask
from reedbed.traffic._traces.trace import Trace

SHORTEST_SILENCE = 0.05  # Seconds. Shorter pauses are round trips within a conversation.
BUSY_SHARE = 0.05
EPISODE_SILENCE = 10.0  # Seconds, at most.
LONGEST_EPISODE = 12  # In such silences.


@dataclass(frozen=True, eq=False)
class Runs:
    """Stretches of consecutive rows: each from `first` up to, and without, `stop`.

    >>> runs = Runs.between_silences(np.array([0.0, 0.1, 9.0, 9.2, 9.3]), 1.0)
    >>> runs.lengths.tolist(), runs.take([1, 0]).rows().tolist()
    ([2, 3], [2, 3, 4, 0, 1])
    """

    first: Integers
    stop: Integers

    @classmethod
    def starting_at(cls, opens: Mask) -> Self:
        edges = np.append(np.flatnonzero(opens), len(opens))
        return cls(edges[:-1], edges[1:])

    @classmethod
    def of_lengths(cls, lengths: Integers) -> Self:
        """One straight after another, from row 0."""
        stop = np.cumsum(lengths)
        return cls(stop - lengths, stop)

    @classmethod
    def between_silences(cls, time: Floats, silence: float) -> Self:
        return cls.starting_at(np.diff(time, prepend=-np.inf) > silence)

    def __len__(self) -> int:
        return len(self.first)

    @property
    def lengths(self) -> Integers:
        return self.stop - self.first

    def take(self, which: Any) -> Self:
        return type(self)(self.first[which], self.stop[which])

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value a run becomes one for each of `rows()`."""
        return np.repeat(values, self.lengths)

    def rows(self) -> Integers:
        """Every row, run after run."""
        ends = np.cumsum(self.lengths)
        rows: Integers = self.spread(self.stop - ends) + np.arange(self.lengths.sum())
        return rows

    def totals(self, values: NDArray[Any]) -> Integers:
        """The sum of `values`, which are whole numbers, over each run."""
        running: Integers = np.append(0, np.cumsum(values, dtype=np.int64))
        return running[self.stop] - running[self.first]


def separating_silence(time: Floats, duration: float, longest: float) -> float:
    """The seconds of silence that end a run, for packets at these times.

    A fixed figure would merge all of a chatty device's traffic into one run. So this is the
    longest silence, up to `longest`, that leaves the device idle 95% of the time, counting
    the wait after each run as part of it.
    """
    gaps = np.sort(np.diff(time))
    busy = np.cumsum(gaps) + gaps * np.arange(len(gaps), 0, -1)
    silence = np.interp(BUSY_SHARE * duration, busy, gaps, right=longest) if len(gaps) else longest
    return float(np.clip(silence, SHORTEST_SILENCE, longest))


def find_episodes(trace: Trace) -> Runs:
    """Bursts of activity. One that goes on for long counts as several."""
    silence = separating_silence(trace.time, trace.duration, EPISODE_SILENCE)
    bursts = Runs.between_silences(trace.time, silence)
    elapsed = trace.time - bursts.spread(trace.time[bursts.first])
    opens = np.diff(elapsed // (LONGEST_EPISODE * silence), prepend=0) > 0
    opens[bursts.first] = True
    return Runs.starting_at(opens)
