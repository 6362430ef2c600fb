"""A forest that can be stored: extra trees, or Breiman's random forest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats32
from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers, local_threads, run_tasks
from reedbed._learning.classes import Codes
from reedbed._learning.splits import Unsigned, Workspace
from reedbed._learning.trees import Tree, add_votes, find_leaves, grow, node_totals

MOST_ROWS_A_TREE = 50_000  # Extra trees each take a sample of a larger table, to stay small.
ROWS_A_TASK = 1 << 16
LEAVES_ONLY = np.ones(1, np.uint32)


class LabelledTree(NamedTuple):
    tree: Tree
    labels: Unsigned  # Of its training rows, in the order that the nodes' ranges refer to.


@dataclass(frozen=True, eq=False)
class Forest:
    """Fully grown trees whose leaves' class shares are averaged."""

    members: tuple[LabelledTree, ...]
    width: int
    classes: int

    @classmethod
    def fit(
        cls,
        features: NDArray[np.floating],
        codes: Codes,
        classes: int,
        *,
        trees: int = 100,
        breiman: bool = False,
        seed: int = 0,
        jobs: Workers = None,
    ) -> Forest:
        """Grow extra trees or, with `breiman`, a random forest with scikit-learn's defaults.

        That is: bootstrap samples, and the best Gini cut on the square root of the features.
        """
        by_label = np.argsort(codes, kind="stable")
        matrix = np.ascontiguousarray(features[by_label], np.float32)
        grow_member = partial(_grow_member, matrix, codes[by_label].astype(np.uint32), breiman)
        seeds = np.random.SeedSequence(seed).spawn(trees)
        members = tuple(run_tasks(grow_member, seeds, local_threads(jobs)))
        return cls(members, features.shape[1], classes)

    def probabilities(self, features: NDArray[np.floating], *, jobs: Workers = None) -> Floats32:
        """Rows x classes."""
        if features.shape[1] != self.width:
            cause = f"the forest knows {self.width} features, not {features.shape[1]}"
            raise InputError(cause, "Give the features that it was fitted on")
        pieces = np.array_split(features, len(features) // ROWS_A_TASK + 1)
        threads = min(len(pieces), local_threads(jobs))
        return np.concatenate(list(run_tasks(self._mean_votes, pieces, threads)))

    def _mean_votes(self, features: NDArray[np.floating]) -> Floats32:
        matrix = np.require(features, np.float32, ["C", "W"])
        rows = np.arange(len(matrix), dtype=np.uint32)
        votes = np.zeros((1, len(matrix), self.classes), np.float32)
        one_hot = np.eye(self.classes, dtype=np.float32)
        for tree, labels in self.members:
            totals = node_totals(tree, labels, one_hot)
            add_votes(tree, totals, LEAVES_ONLY, find_leaves(tree, matrix, rows), rows, votes)
        return votes.reshape(len(matrix), self.classes) / np.float32(len(self.members))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The trees end to end, as `from_arrays` takes them."""
        trees, labels = zip(*self.members, strict=True)
        columns = map(np.concatenate, zip(*trees, strict=True))
        return {
            **dict(zip(Tree._fields, columns, strict=True)),
            "labels": np.stack(labels).astype(np.min_scalar_type(self.classes)),
            "nodes": np.array([len(tree.left) for tree in trees]),
            "shape": np.array([self.width, self.classes]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Forest:
        width, classes = map(int, arrays["shape"])
        ends = np.cumsum(arrays["nodes"])[:-1]
        columns = (
            np.split(arrays[name].astype(np.float32 if name == "cut" else np.uint32), ends)
            for name in Tree._fields
        )
        trees = map(Tree._make, zip(*columns, strict=True))
        members = tuple(map(LabelledTree, trees, arrays["labels"].astype(np.uint32), strict=True))
        if not members or not all(_is_sound(member, width, classes) for member in members):
            raise InputError("the stored forest is damaged", "Train it again")
        return cls(members, width, classes)


def _grow_member(
    features: Floats32, labels: Unsigned, breiman: bool, seed: np.random.SeedSequence
) -> LabelledTree:
    random = np.random.default_rng(seed)
    count, width = features.shape
    size = count if breiman else min(count, MOST_ROWS_A_TREE)
    rows = np.sort(random.choice(count, size, replace=breiman, shuffle=False).astype(np.uint32))
    work = Workspace.sized(size, width, random)
    tree = grow(features, labels, rows, work, math.isqrt(width) if breiman else None)
    return LabelledTree(tree, labels[rows])


def _is_sound(member: LabelledTree, width: int, classes: int) -> bool:
    """The kernels check no index, so those from a file are checked here."""
    tree, labels = member
    nodes = len(tree.left)
    if nodes == 0 or labels.ndim != 1 or any(column.shape != (nodes,) for column in tree):
        return False
    children_follow = (tree.left > np.arange(nodes)) & (tree.left < nodes - 1)
    return bool(
        np.all((tree.left == 0) | (children_follow & (tree.feature < width)))
        and np.all((tree.start < tree.stop) & (tree.stop <= len(labels)))
        and np.all(labels < classes)
    )
