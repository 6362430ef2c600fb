"""What the default method starts from, and what it ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reedbed._learning.held_out import Grove, held_out_votes
from reedbed.labels._arrays import Codes, Features, Noise, Pair, Shares
from reedbed.labels._default.anchors import Anchors

RELATED = 0.9  # Rank correlation.
FAMILY_ROWS, MOST_FAMILY_COLUMNS = 1_000, 500


@dataclass(frozen=True, eq=False)
class Evidence:
    """Labelled rows in random order, with their features or another model's probabilities."""

    given: Codes
    classes: int
    features: Features
    probabilities: Shares | None = None
    swaps: Sequence[Pair] = ()
    seed: tuple[int, ...] = (0,)
    threads: int = 1

    def vote(
        self, features: Features, beliefs: Shares, trees: int, scales: tuple[int, ...] = (1,)
    ) -> NDArray[np.float32]:
        """Scales x classes x rows, from trees that did not see the row."""
        grove = Grove(features, np.ascontiguousarray(beliefs.T), scales)
        votes = held_out_votes(grove, trees, np.random.SeedSequence(self.seed), self.threads)
        return np.ascontiguousarray(votes.transpose(0, 2, 1))

    def one_hot(self, codes: Codes) -> Shares:
        return np.eye(self.classes, dtype=np.float32).take(codes, axis=1)

    def likelihood(self, noise: Noise) -> NDArray[np.float32]:
        """Classes x rows: the chance of each row's label, were it of each class."""
        return noise.astype(np.float32).take(self.given, axis=1)

    @cached_property
    def entropy(self) -> float:
        """The surprise of all the labels, in nats, to one who knows only how common each is."""
        return float(-np.log(np.bincount(self.given)[self.given] / len(self.given)).sum())

    @cached_property
    def families(self) -> Codes:
        """A number for each column. Columns that say much the same thing share one."""
        sample = self.features[:FAMILY_ROWS, :MOST_FAMILY_COLUMNS].T
        ranks = np.array([np.searchsorted(np.sort(column), column) for column in sample], float)
        ranks -= ranks.mean(axis=1, keepdims=True)
        ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
        family = np.arange(len(sample))
        for column, kin in enumerate(np.abs(ranks @ ranks.T) > RELATED):
            family[np.isin(family, family[kin])] = family[column]
        return np.unique(family, return_inverse=True)[1]

    @property
    def breadth(self) -> float:
        """How many unrelated columns there are. Another model is taken to have had plenty."""
        return float(self.families.max() + 1 if self.probabilities is None else np.inf)


@dataclass(frozen=True, eq=False)
class Beliefs:
    """All that is needed to weigh each label."""

    chances: Shares  # Of each true class, judging by the features alone.
    noise: Noise
    anchors: Anchors
    error: float  # The share of rows whose likeliest class is thought to be wrong.
    uneven: bool = False  # Whether flips were found to depend on the features.
