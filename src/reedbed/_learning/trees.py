"""One classification tree: growing it, and reading class shares from it."""

from typing import NamedTuple

import numpy as np

from reedbed._core.kernels import kernel
from reedbed._learning import splits
from reedbed._learning.splits import Floats, Indices, Workspace

BLOCK_ROWS = 256  # Rows that descend a tree together, so that their memory reads overlap.


class Tree(NamedTuple):
    """One entry a node. The root is node 0, and children come after their parent."""

    feature: Indices
    cut: Floats  # Values up to the cut go left; the rest, and NaN, go right.
    left: Indices  # The right child follows the left. 0 marks a leaf.
    start: Indices  # The node's training rows are `rows[start:stop]`, once `grow` has run.
    stop: Indices


def grow(
    features: Floats, labels: Indices, rows: Indices, work: Workspace, best_of: int | None = None
) -> Tree:
    """Split until each leaf holds one class, or rows that are all alike.

    `rows` must be sorted by label. They are reordered in place, leaf by leaf. Cuts are random,
    as in extra trees, unless `best_of` says on how many features to search for the best.
    """
    room = 2 * len(rows)
    feature, left, start, stop, pending = np.empty((5, room), np.uint32)
    tree = Tree(feature, np.empty(room, np.float32), left, start, stop)
    nodes = _grow(features, labels, rows, work, tree, pending, best_of)
    return Tree._make(column[:nodes].copy() for column in tree)


@kernel(_nrt=False)
def _grow(
    features: Floats,
    labels: Indices,
    rows: Indices,
    work: Workspace,
    tree: Tree,
    pending: Indices,
    best_of: int | None,
) -> int:
    tree.start[0], tree.stop[0], pending[0] = 0, len(rows), 0
    nodes = waiting = 1
    while waiting:
        waiting -= 1
        node = pending[waiting]
        tree.feature[node] = tree.cut[node] = tree.left[node] = 0
        members = rows[tree.start[node] : tree.stop[node]]
        if labels[members[0]] == labels[members[-1]]:
            continue
        if best_of is None:  # Decided while compiling, so extra trees compile no search.
            feature, cut = splits.random_split(features, labels, members, work)
        else:
            feature, cut = splits.best_split(features, labels, members, work, best_of)
        if feature == splits.NO_FEATURE:
            continue
        middle = tree.start[node] + _partition(features[:, feature], cut, members, work.spare_rows)
        tree.feature[node], tree.cut[node], tree.left[node] = feature, cut, nodes
        tree.start[nodes], tree.stop[nodes] = tree.start[node], middle
        tree.start[nodes + 1], tree.stop[nodes + 1] = middle, tree.stop[node]
        pending[waiting], pending[waiting + 1] = nodes + 1, nodes
        waiting += 2
        nodes += 2
    return nodes


@kernel(_nrt=False)
def _partition(values: Floats, cut: np.float32, rows: Indices, spare: Indices) -> np.uint32:
    """Move the rows up to the cut to the front, keeping their order, and count them."""
    below = above = np.uint64(0)
    for row in rows:
        goes_left = values[row] <= cut
        rows[below] = spare[above] = row
        below += np.uint64(goes_left)
        above += np.uint64(not goes_left)
    for place in range(above):
        rows[below + place] = spare[place]
    return np.uint32(below)


def find_leaves(tree: Tree, features: Floats, rows: Indices) -> Indices:
    """The leaf that each of `rows` falls in."""
    leaves = np.zeros(len(rows), np.uint32)
    if tree.left[0]:
        _descend(tree, features, rows, leaves, np.empty(BLOCK_ROWS, np.uint32))
    return leaves


@kernel(_nrt=False)
def _descend(tree: Tree, features: Floats, rows: Indices, nodes: Indices, moving: Indices) -> None:
    for first in range(0, len(rows), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(rows) - first)
        for place in range(count):
            moving[place] = first + place
        while count:
            still_moving = np.uint64(0)
            for walker in moving[:count]:
                node = nodes[walker]
                goes_right = not features[rows[walker], tree.feature[node]] <= tree.cut[node]
                child = nodes[walker] = np.uint32(tree.left[node] + goes_right)
                moving[still_moving] = walker
                still_moving += np.uint64(tree.left[child] != 0)
            count = int(still_moving)


def node_totals(tree: Tree, rows: Indices, beliefs: Floats) -> Floats:
    """Nodes x classes: the sum of `beliefs` over each node's training rows."""
    totals = np.zeros((len(tree.left), beliefs.shape[1]), np.float32)
    _sum_upwards(tree, rows, beliefs, totals)
    return totals


@kernel(_nrt=False)
def _sum_upwards(tree: Tree, rows: Indices, beliefs: Floats, totals: Floats) -> None:
    for node in range(len(tree.left) - 1, -1, -1):
        left = tree.left[node]
        if left:
            for label in range(totals.shape[1]):
                totals[node, label] = totals[left, label] + totals[left + 1, label]
        else:
            for row in rows[tree.start[node] : tree.stop[node]]:
                for label in range(totals.shape[1]):
                    totals[node, label] += beliefs[row, label]


def add_votes(
    tree: Tree, totals: Floats, scales: Indices, leaves: Indices, rows: Indices, votes: Floats
) -> None:
    """Add class shares to `votes` (scales x rows x classes) for `rows`, which fell in `leaves`.

    At each scale they come from the deepest node that has at least that many training rows.
    """
    _add_votes(tree, totals, scales, leaves, rows, votes, np.zeros(len(tree.left), np.uint32))


@kernel(_nrt=False)
def _add_votes(
    tree: Tree,
    totals: Floats,
    scales: Indices,
    leaves: Indices,
    rows: Indices,
    votes: Floats,
    voter: Indices,
) -> None:
    for scale in range(len(scales)):
        for node in range(len(tree.left)):
            left = tree.left[node]
            if left:
                for child in (np.int64(left), np.int64(left + 1)):
                    large = tree.stop[child] - tree.start[child] >= scales[scale]
                    voter[child] = child if large else voter[node]
        for place in range(len(rows)):
            row, node = rows[place], voter[leaves[place]]
            weight = np.float32(1) / np.float32(tree.stop[node] - tree.start[node])
            for label in range(totals.shape[1]):
                votes[scale, row, label] += weight * totals[node, label]
