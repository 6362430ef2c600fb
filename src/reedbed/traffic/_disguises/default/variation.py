"""Varying what a donor did, so that the output is like the recording and no copy of it.

`DelaySampler` replaces each gap by one like those seen nearby in the same context. `Splicer` varies
the order of sizes in long episodes, as a Markov chain of order three would.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Integers
from reedbed.traffic._traces.runs import Runs

NEIGHBOURS = 8  # On each side, in time. Round trips drift, so near ones are the most alike.
FEWEST_IN_GROUP = 4
SHORTEST_SPLICED = 40  # Packets.
MEAN_HOP = 4  # Packets followed before jumping to another episode.
STAGE = 32  # Packets. A jump leads to the same stage of an episode of similar length.
MOST_GROWTH = 3  # A variant stops at about this many times its episode's length.


class Groups:
    """Items grouped by equal keys. Within a group they keep their order."""

    def __init__(self, *keys: NDArray[Any]) -> None:
        self.order: Integers = np.lexsort(keys)
        opens = np.arange(len(self.order)) == 0
        for key in keys:
            opens[1:] |= np.diff(key[self.order]) != 0
        groups = Runs.starting_at(opens)
        self.place = np.argsort(self.order)  # Of each item in `order`.
        self.first = groups.spread(groups.first)[self.place]
        self.stop = groups.spread(groups.stop)[self.place]


class DelaySampler:
    """Observed delays, each of which can be redrawn from those seen in the same context.

    A context is the `keys` and the delay's own order of magnitude, in steps of `coarseness` on a
    natural log scale. Where a context has too few delays, the draw is multiplied by log-normal
    `noise`.
    """

    def __init__(
        self, seconds: Floats, *keys: NDArray[Any], coarseness: float, noise: float
    ) -> None:
        magnitude = np.floor(np.log(np.maximum(seconds, 1e-6)) / coarseness)
        self._groups = Groups(magnitude, *keys)
        self._noise = noise
        by_length = np.lexsort((seconds, self._groups.first))
        self._sorted = seconds[by_length]
        self._rank = np.argsort(by_length)

    def redraw(self, items: Integers, rng: np.random.Generator) -> Floats:
        groups = self._groups
        first, stop, place = groups.first[items], groups.stop[items], groups.place[items]
        low, high = np.maximum(first, place - NEIGHBOURS), np.minimum(stop, place + NEIGHBOURS + 1)
        neighbour = groups.order[_between(low, high, rng)]
        # A point between two observed delays, so that none recurs to the microsecond.
        rank = np.clip(self._rank[neighbour] + rng.uniform(-1, 1, len(items)), first, stop - 1)
        below = rank.astype(np.int64)
        above = np.minimum(below + 1, stop - 1)
        drawn: Floats = self._sorted[below]
        drawn += (rank - below) * (self._sorted[above] - drawn)
        sparse = stop - first < FEWEST_IN_GROUP
        drawn[sparse] *= rng.lognormal(0, self._noise, sparse.sum())
        return drawn


class Splicer:
    """Makes variants of long episodes, by jumping between places with the same last 3 tokens."""

    def __init__(self, tokens: Integers, episodes: Runs) -> None:
        """`episodes` cover all of `tokens`, in order."""
        lengths = episodes.spread(episodes.lengths)
        place = np.arange(len(tokens)) - episodes.spread(episodes.first)
        stage = np.where(place < 2, -1 - np.arange(len(tokens)), place // STAGE)
        recent = [np.roll(tokens, back) for back in range(3)]
        self._branch_points = Groups(*recent, stage, np.log2(lengths).astype(np.int64))
        self._stop = episodes.spread(episodes.stop)

    def splice(self, episodes: Runs, rng: np.random.Generator) -> tuple[Integers, Runs]:
        """The rows of a variant of each episode, and the run of those rows that each takes up."""
        episode = np.arange(len(episodes))
        row, budget = episodes.first, MOST_GROWTH * episodes.lengths
        spliced = episodes.lengths >= SHORTEST_SPLICED
        steps = []
        while len(episode):
            hop = np.where(spliced[episode], rng.geometric(1 / MEAN_HOP, len(row)), budget)
            stop = np.minimum(row + hop, self._stop[row])
            steps.append((episode, row, stop))
            budget = budget - (stop - row)
            branch = self._branch(stop - 1, rng)
            going = spliced[episode] & (branch + 1 < self._stop[branch]) & (budget > 0)
            episode, row, budget = episode[going], branch[going] + 1, budget[going]
        owners, firsts, stops = map(np.concatenate, zip(*steps, strict=True))
        hops = Runs(firsts, stops)
        lengths = np.bincount(owners, hops.lengths).astype(np.int64)
        return hops.take(np.argsort(owners, kind="stable")).rows(), Runs.of_lengths(lengths)

    def _branch(self, rows: Integers, rng: np.random.Generator) -> Integers:
        first, stop = self._branch_points.first[rows], self._branch_points.stop[rows]
        return self._branch_points.order[_between(first, stop, rng)]


def _between(low: Integers, high: Integers, rng: np.random.Generator) -> Integers:
    """As `rng.integers`, which is several times slower with a range for each draw."""
    return low + (rng.random(len(low)) * (high - low)).astype(np.int64)
