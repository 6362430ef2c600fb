"""Anchor points: the rows that look most typical of each class.

Their true class is all but certain, so the labels that they carry estimate the noise matrix. They
are counted in two bands, because a rate that differs between the bands is overlap and not noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reedbed._core.arrays import Floats, Integers
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Pair, Probabilities

BAND_ENDS = (0.35, 0.7)  # Of each predicted class, surest first. The rest are no anchors.
FEWEST_SWAPPED, LEAST_SWAP_RATE = 6, 0.08
RETURN_SHARE = 0.25  # Flips the other way beyond this make a pair two-way.
LASTING_SHARE = 0.6  # Of a swap's rate, what must remain among the most typical rows.


@dataclass(frozen=True, eq=False)
class Anchors:
    """`inner[k, j]` counts label j among the surest rows of class k, `outer` among the next."""

    inner: Integers
    outer: Integers

    @classmethod
    def find(cls, probabilities: Probabilities, given: Codes) -> Anchors:
        """The rows must be in random order, since that settles ties."""
        classes, rows = probabilities.shape
        predicted = probabilities.argmax(axis=0)
        order = np.argsort(2.0 * predicted - probabilities.max(axis=0), kind="stable")
        predicted, sizes = predicted[order], np.bincount(predicted, minlength=classes)
        depth = (np.arange(rows) - (np.cumsum(sizes) - sizes)[predicted]) / sizes[predicted]
        cells = (np.digitize(depth, BAND_ENDS) * classes + predicted) * classes + given[order]
        inner, outer, _ = np.bincount(cells, minlength=3 * classes**2).reshape(3, classes, classes)
        return cls(inner, outer)

    @cached_property
    def counts(self) -> Integers:
        return self.inner + self.outer

    @cached_property
    def sizes(self) -> Integers:
        """A column: the anchors of each class."""
        return np.asarray(self.counts.sum(axis=1, keepdims=True))

    @cached_property
    def rates(self) -> Floats:
        return self.counts / (self.sizes + 1)

    @cached_property
    def floors(self) -> Floats:
        """The part of each rate that remains among the most typical rows of the class.

        A flip is as likely there as anywhere, whereas overlap grows rarer towards them.
        """
        inner, outer = (
            band / np.maximum(band.sum(axis=1, keepdims=True), 1)
            for band in (self.inner, self.outer)
        )
        error = np.sqrt(inner * (1 - inner) / (self.sizes / 2 + 1))
        return np.asarray(np.clip(inner - np.maximum(outer - inner, 0) + error, 0, self.rates))

    @cached_property
    def background(self) -> tuple[float, Floats]:
        """The rate that most pairs of classes share, and each pair's probability of exceeding it.

        A pair's count is binomial at the shared rate, or beta-binomial (1, 4) if it has its own.
        """
        counts, misses = self.counts, self.sizes - self.counts
        others = ~np.eye(len(counts), dtype=bool)
        log_factorial = np.cumsum(np.log(np.maximum(np.arange(self.sizes.max() + 5), 1)))
        if_own = log_factorial[counts] + log_factorial[misses + 3] - log_factorial[self.sizes + 4]
        own, prior = np.zeros(counts.shape), 0.05
        for _ in range(8):
            shared = others * (1 - own)
            rate = ((shared * counts).sum() + 0.1) / ((shared * self.sizes).sum() + 1)
            if_shared = counts * np.log(rate) + misses * np.log1p(-rate)
            log_odds = np.clip(if_own - if_shared + np.log(4 * prior / (1 - prior)), -30, 30)
            own = (others & (self.rates > rate)) / (1 + np.exp(-log_odds))
            prior = min((own.sum() + 0.1) / (others.sum() + 1), 0.3)
        return float(rate), own

    @cached_property
    def excess(self) -> Floats:
        """Anchors with each wrong label beyond the background, where that is more than chance."""
        rate, own = self.background
        return np.where(own > 0.2, self.counts - rate * self.sizes, 0)


def possible_swaps(anchors: Anchors) -> list[Pair]:
    """Pairs whose labels go both ways even in their most typical rows."""
    share = anchors.excess / (anchors.sizes + 1)
    busy = (anchors.excess >= FEWEST_SWAPPED) & (anchors.rates >= LEAST_SWAP_RATE)
    busy &= RETURN_SHARE * share < share.T
    lasting = anchors.floors + anchors.floors.T > LASTING_SHARE * (anchors.rates + anchors.rates.T)
    return [(int(one), int(other)) for one, other in np.argwhere(np.triu(busy & busy.T & lasting))]
