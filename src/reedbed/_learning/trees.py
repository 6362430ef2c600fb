"""One classification tree: growing it, and reading class probabilities from it.

A tree keeps no class counts, only the range of training rows under each node. So it can be read at
any depth and with soft labels, which label repair needs and scikit-learn's trees do not offer.
"""

from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats32
from reedbed._core.kernels import inlined, kernel
from reedbed._learning import splits
from reedbed._learning.splits import Unsigned, Workspace

BLOCK_ROWS = 256  # Rows that descend a tree together, so that their memory reads overlap.


class Tree(NamedTuple):
    """One entry a node. The root is node 0, and children come after their parent."""

    feature: Unsigned
    cut: Floats32  # Values up to the cut go left; the rest, and NaN, go right.
    left: Unsigned  # The right child follows the left. 0 marks a leaf.
    start: Unsigned  # The node's training rows are `rows[start:stop]`, once `grow` has run.
    stop: Unsigned


def grow(
    features: Floats32,
    labels: Unsigned,
    rows: Unsigned,
    work: Workspace,
    best_of: int | None = None,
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


@kernel
def _grow(
    features: Floats32,
    labels: Unsigned,
    rows: Unsigned,
    work: Workspace,
    tree: Tree,
    pending: Unsigned,
    best_of: int | None,
) -> int:
    tree.start[0], tree.stop[0], pending[0] = 0, len(rows), 0
    nodes = waiting = 1
    while waiting:
        waiting -= 1
        node = pending[waiting]
        tree.feature[node] = tree.cut[node] = tree.left[node] = 0
        start, stop = tree.start[node].item(), tree.stop[node].item()
        if labels[rows[start]] == labels[rows[stop - 1]]:
            continue
        if best_of is None:  # Decided while compiling, so extra trees compile no search.
            feature, cut = splits.random_split(features, labels, rows, start, stop, work)
        else:
            feature, cut = splits.best_split(features, labels, rows[start:stop], work, best_of)
        if feature == splits.NO_FEATURE:
            continue
        middle = _partition(features, feature, cut, rows, start, stop, work.spare_rows)
        tree.feature[node], tree.cut[node], tree.left[node] = feature, cut, nodes
        tree.start[nodes], tree.stop[nodes] = start, middle
        tree.start[nodes + 1], tree.stop[nodes + 1] = middle, stop
        pending[waiting], pending[waiting + 1] = nodes + 1, nodes
        waiting += 2
        nodes += 2
    return nodes


@inlined()
def _partition(
    features: Floats32,
    feature: int,
    cut: np.float32,
    rows: Unsigned,
    start: int,
    stop: int,
    spare: Unsigned,
) -> np.uint64:
    """Move a node's rows up to the cut to its front, in order, and say where the rest begin."""
    middle, above = np.uint64(start), np.uint64(0)
    for place in range(start, stop):
        row = rows[np.uint32(place)]
        goes_left = features[row, np.uint32(feature)] <= cut
        rows[middle] = spare[above] = row  # Writing both spares a branch that cannot be predicted.
        middle += np.uint64(goes_left)
        above += np.uint64(not goes_left)
    for place in range(above):
        rows[middle + place] = spare[place]
    return middle


@kernel
def find_leaves(tree: Tree, features: Floats32, rows: Unsigned) -> Unsigned:
    """The leaf that each of `rows` falls in."""
    nodes, moving = np.zeros(len(rows), np.uint32), np.empty(BLOCK_ROWS, np.uint32)
    if tree.left[0] == 0:
        return nodes
    for first in range(0, len(rows), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(rows) - first)
        for place in range(count):
            moving[place] = first + place
        while count:
            still_moving = np.uint64(0)
            for place in range(count):
                item = moving[place]
                node = nodes[item]
                goes_right = not features[rows[item], tree.feature[node]] <= tree.cut[node]
                child = nodes[item] = np.uint32(tree.left[node] + goes_right)
                moving[still_moving] = item
                still_moving += np.uint64(tree.left[child] != 0)
            count = int(still_moving)
    return nodes


@kernel
def node_totals(tree: Tree, rows: Unsigned, targets: Floats32) -> Floats32:
    """Nodes x classes: the sum of `targets` (rows x classes) over each node's training rows."""
    totals = np.zeros((len(tree.left), targets.shape[1]), np.float32)
    for node in range(len(tree.left) - 1, -1, -1):
        left = tree.left[node]
        if left:
            for label in range(totals.shape[1]):
                totals[node, label] = totals[left, label] + totals[left + 1, label]
        else:
            for place in range(tree.start[node], tree.stop[node]):
                for label in range(totals.shape[1]):
                    totals[node, label] += targets[rows[place], label]
    return totals


@kernel
def add_votes(
    tree: Tree,
    totals: Floats32,
    scales: Unsigned,
    leaves: Unsigned,
    rows: Unsigned,
    votes: Floats32,
) -> None:
    """Add class shares to `votes` (scales x rows x classes) for `rows`, which fell in `leaves`.

    At each scale they come from the deepest node that has at least that many training rows.
    """
    voter = np.zeros(len(tree.left), np.uint32)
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
