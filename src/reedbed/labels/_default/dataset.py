"""The labelled rows that a repair starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reedbed._core.arrays import Floats32, Indices
from reedbed._learning.classes import Codes
from reedbed._learning.encoding import ranks
from reedbed._learning.held_out import HeldOutForest
from reedbed.labels._arrays import FeatureMatrix, Noise, Pair, Probabilities, Votes

RELATED = 0.9  # The rank correlation above which two columns count as one.
CORRELATED_ROWS, MOST_CORRELATED_COLUMNS = 1_000, 500


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labels, with their rows' features or another model's probabilities.

    The stages take the first rows for a sample, so they need the rows in random order.
    """

    given: Codes
    classes: int
    features: FeatureMatrix
    external: Probabilities | None = None  # From the caller's model, in place of the trees.
    swaps: Sequence[Pair] = ()
    verified: Codes | None = None  # Each row's true class, or -1 if nobody has checked it.
    seed: tuple[int, ...] = (0,)
    threads: int = 1

    def take(self, rows: Indices) -> Dataset:
        external = None if self.external is None else self.external.take(rows, axis=1)
        features = self.features.take(rows, axis=0)
        verified = None if self.verified is None else self.verified[rows]
        return replace(
            self, given=self.given[rows], features=features, external=external, verified=verified
        )

    def vote(
        self,
        features: FeatureMatrix,
        targets: Probabilities,
        trees: int,
        scales: tuple[int, ...] = (1,),
    ) -> Votes:
        """From trees that did not see the row."""
        forest = HeldOutForest(features, np.ascontiguousarray(targets.T), scales)
        votes = forest.votes(trees, np.random.SeedSequence(self.seed), self.threads)
        return np.ascontiguousarray(votes.transpose(0, 2, 1))

    def one_hot(self, codes: Codes) -> Probabilities:
        return np.eye(self.classes, dtype=np.float32).take(codes, axis=1)

    def likelihood(self, noise: Noise) -> Floats32:
        """Classes x rows: the probability of each row's label, given each true class."""
        return noise.astype(np.float32).take(self.given, axis=1)

    @cached_property
    def entropy(self) -> float:
        """The negative log-likelihood of the labels under their own frequencies, in nats."""
        return float(-np.log(np.bincount(self.given)[self.given] / len(self.given)).sum())

    @cached_property
    def column_clusters(self) -> Codes:
        """A number for each column. Columns linked by strong rank correlations share one."""
        sample = self.features[:CORRELATED_ROWS, :MOST_CORRELATED_COLUMNS].T
        scores = np.array([ranks(column) for column in sample], float)
        scores -= scores.mean(axis=1, keepdims=True)
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
        # scipy's connected_components takes longer to import than a small table takes to repair.
        linked, first = np.abs(scores @ scores.T) > RELATED, np.arange(len(scores))
        while ((reached := np.where(linked, first, first[:, None]).min(axis=1)) < first).any():
            first = np.minimum(reached, first)
        return np.unique_inverse(first).inverse_indices

    @property
    def unrelated_columns(self) -> float:
        """The number of clusters. An external model is taken to have had plenty."""
        return float(self.column_clusters.max() + 1 if self.external is None else np.inf)
