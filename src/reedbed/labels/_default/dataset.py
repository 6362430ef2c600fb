"""What the default method starts from, and what it ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reedbed._core.arrays import Floats32
from reedbed._learning.classes import Codes
from reedbed._learning.held_out import HeldOutForest, held_out_votes
from reedbed.labels._arrays import FeatureMatrix, Noise, Pair, Probabilities
from reedbed.labels._default.anchors import Anchors

RELATED = 0.9  # Rank correlation.
CORRELATED_ROWS, MOST_CORRELATED_COLUMNS = 1_000, 500


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled rows in random order, with their features or another model's probabilities."""

    given: Codes
    classes: int
    features: FeatureMatrix
    external: Probabilities | None = None
    swaps: Sequence[Pair] = ()
    seed: tuple[int, ...] = (0,)
    threads: int = 1

    def vote(
        self,
        features: FeatureMatrix,
        targets: Probabilities,
        trees: int,
        scales: tuple[int, ...] = (1,),
    ) -> Floats32:
        """Scales x classes x rows, from trees that did not see the row."""
        forest = HeldOutForest(features, np.ascontiguousarray(targets.T), scales)
        votes = held_out_votes(forest, trees, np.random.SeedSequence(self.seed), self.threads)
        return np.ascontiguousarray(votes.transpose(0, 2, 1))

    def one_hot(self, codes: Codes) -> Probabilities:
        return np.eye(self.classes, dtype=np.float32).take(codes, axis=1)

    def likelihood(self, noise: Noise) -> Floats32:
        """Classes x rows: the chance of each row's label, were it of each class."""
        return noise.astype(np.float32).take(self.given, axis=1)

    @cached_property
    def entropy(self) -> float:
        """The surprise of all the labels, in nats, to one who knows only how common each is."""
        return float(-np.log(np.bincount(self.given)[self.given] / len(self.given)).sum())

    @cached_property
    def column_clusters(self) -> Codes:
        """A number for each column. Columns that say much the same thing share one."""
        sample = self.features[:CORRELATED_ROWS, :MOST_CORRELATED_COLUMNS].T
        ranks = np.array([np.searchsorted(np.sort(column), column) for column in sample], float)
        ranks -= ranks.mean(axis=1, keepdims=True)
        ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
        family = np.arange(len(sample))
        for column, kin in enumerate(np.abs(ranks @ ranks.T) > RELATED):
            family[np.isin(family, family[kin])] = family[column]
        return np.unique(family, return_inverse=True)[1]

    @property
    def unrelated_columns(self) -> float:
        """How many unrelated columns there are. Another model is taken to have had plenty."""
        return float(self.column_clusters.max() + 1 if self.external is None else np.inf)


@dataclass(frozen=True, eq=False)
class Estimate:
    """All that is needed to weigh each label."""

    probabilities: Probabilities  # Of each true class, judging by the features alone.
    noise: Noise
    anchors: Anchors
    error: float  # The share of rows whose likeliest class is thought to be wrong.
    uneven: bool = False  # Whether flips were found to depend on the features.
