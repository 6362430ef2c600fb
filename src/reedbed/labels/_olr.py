"""Overlapping Label Recovery, as published: forests on overlapping samples vote on every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers, run_tasks
from reedbed._learning.classes import Codes
from reedbed._learning.forest import Forest
from reedbed.labels._arrays import FeatureMatrix, Probabilities


@dataclass(frozen=True)
class Recovery:
    """The method's settings: each cleaner is a random forest on a share `phi` of the rows."""

    cleaners: int = 15
    phi: float = 0.25
    trees: int = 100

    def __post_init__(self) -> None:
        if not 0 < self.phi <= 1:
            raise InputError(f"phi is {self.phi}", "Give a share above 0 and up to 1, like 0.25")
        if min(self.cleaners, self.trees) < 1:
            raise InputError("there must be a cleaner, with a tree", "Give 1 or more of each")

    def running_votes(
        self, features: FeatureMatrix, given: Codes, classes: int, *, seed: int, jobs: Workers
    ) -> Iterator[Probabilities]:
        """The mean class probabilities after each further cleaner."""
        seeds = np.random.SeedSequence(seed).generate_state(self.cleaners).tolist()
        total = np.zeros((classes, len(given)), np.float32)
        cleaners = run_tasks(partial(self._clean, features, given, classes), seeds, jobs)
        for count, votes in enumerate(cleaners, 1):
            total += votes
            yield total / np.float32(count)

    def _clean(
        self, features: FeatureMatrix, given: Codes, classes: int, seed: int
    ) -> Probabilities:
        size = max(1, round(self.phi * len(given)))
        rows = np.random.default_rng(seed).choice(len(given), size, replace=False)
        forest = Forest.fit(
            features[rows], given[rows], classes, trees=self.trees, breiman=True, seed=seed, jobs=1
        )
        return forest.probabilities(features, jobs=1).T
