"""Class probabilities for each row, from extra trees that never saw it.

Trees are grown in rounds of ten. Each round divides the rows into folds afresh, and each of its
trees votes on the folds that it did not see. Every row so gets as many votes as any other, and the
rows of a group can be held out together; a bootstrap's out-of-bag rows allow neither.
"""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats32, Integers, Mask
from reedbed._core.tasks import Workers, local_threads, run_tasks
from reedbed._learning.classes import Codes
from reedbed._learning.splits import Unsigned, Workspace
from reedbed._learning.trees import add_votes, find_leaves, grow, node_totals

TREES_A_ROUND = 10
# Trees x folds: the folds that each tree of a round does not see, and votes on.
TWO_OF_FIVE = np.array([np.isin(range(5), pair) for pair in combinations(range(5), 2)])
ONE_OF_TEN = np.eye(TREES_A_ROUND, dtype=bool)


@dataclass(frozen=True, eq=False)
class HeldOutForest:
    """What the trees learn from. They are not kept once they have voted."""

    features: Floats32
    targets: Floats32  # Rows x classes. Trees are grown on labels drawn from these.
    scales: tuple[int, ...] = (1,)  # See `add_votes`.
    groups: Codes | None = None  # The rows of a group share a fold.
    held_out_folds: Mask = field(default_factory=TWO_OF_FIVE.copy)

    def votes(self, trees: int, seed: np.random.SeedSequence, threads: int) -> Floats32:
        """Scales x rows x classes: the mean class probabilities of about `trees` trees."""
        rounds = run_tasks(self._round, seed.spawn(max(1, trees // TREES_A_ROUND)), threads)
        votes = next(rounds)
        for more in rounds:
            votes += more
        votes += np.float32(1e-9)  # A row that no tree could judge gets equal probabilities.
        votes /= votes @ np.ones((votes.shape[2], 1), np.float32)
        return votes

    def _round(self, seed: np.random.SeedSequence) -> Floats32:
        random = np.random.default_rng(seed)
        labels = self._draw_labels(random)
        by_label = np.argsort(labels.astype(np.uint16), kind="stable").astype(np.uint32)
        folds = self._assign_folds(random)[by_label]
        work = Workspace.sized(len(labels), self.features.shape[1], random)
        scales = np.array(self.scales, np.uint32)
        votes = np.zeros((len(scales), *self.targets.shape), np.float32)
        for unseen_folds in self.held_out_folds:
            held_out = unseen_folds.take(folds)
            seen, unseen = by_label.compress(~held_out), by_label.compress(held_out)
            if len(seen):
                tree = grow(self.features, labels, seen, work)
                leaves = find_leaves(tree, self.features, unseen)
                totals = node_totals(tree, seen, self.targets)
                add_votes(tree, totals, scales, leaves, unseen, votes)
        return votes

    def _draw_labels(self, random: np.random.Generator) -> Unsigned:
        drawn = random.random((len(self.targets), 1), np.float32)
        passed = self.targets[:, :-1].cumsum(axis=1) <= drawn
        return np.asarray(passed.sum(axis=1, dtype=np.uint32))

    def _assign_folds(self, random: np.random.Generator) -> Integers:
        units = len(self.targets) if self.groups is None else int(self.groups.max()) + 1
        folds = random.permutation(units) % self.held_out_folds.shape[1]
        return np.asarray(folds if self.groups is None else folds[self.groups])


def held_out_probabilities(
    features: NDArray[np.floating],
    codes: Codes,
    classes: int,
    *,
    groups: Codes | None = None,
    trees: int = 60,
    seed: int = 0,
    jobs: Workers = None,
) -> Floats32:
    """Rows x classes: from trees that saw neither the row nor its group."""
    targets = np.eye(classes, dtype=np.float32)[codes]
    forest = HeldOutForest(np.ascontiguousarray(features, np.float32), targets, groups=groups)
    votes = forest.votes(trees, np.random.SeedSequence(seed), local_threads(jobs))
    return votes.reshape(targets.shape)
