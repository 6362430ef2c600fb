"""Choosing where to cut one node of a tree: at random, or by exhaustive search.

A node is `rows[start:stop]`, sorted by class, and a split is a feature and a cut on it. Most nodes
are tiny, so fixed costs decide the speed. numba counts a reference whenever an array is sliced or
passed on, and drops the count only in simple control flow. So the random split takes bounds instead
of slices, and its helpers that take arrays have one way out: no `break`, and no early `return`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats32
from reedbed._core.kernels import inlined, kernel

type Unsigned = NDArray[np.uint32]
"""Row, node or class numbers. numba checks a signed index for wrapping round, but not these."""

SAMPLE_ROWS = 256  # A larger node judges its random cuts on this many rows.
MOST_RANDOM_CUTS = 24
RANK_BY_COUNTING = 48  # Up to this many values; more are sorted a byte at a time.
NO_FEATURE = -1
X_LOG_X = np.arange(SAMPLE_ROWS + 1) * np.log(np.maximum(np.arange(SAMPLE_ROWS + 1), 1))
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class Workspace(NamedTuple):
    """Scratch arrays, so that no node allocates its own."""

    random_state: NDArray[np.uint64]
    feature_order: Unsigned
    sample: Unsigned  # The rows on which random cuts are judged.
    class_ends: Unsigned  # The last place of each class in `sample`.
    running_count: Unsigned
    spare_rows: Unsigned

    @classmethod
    def sized(cls, rows: int, features: int, random: np.random.Generator) -> Workspace:
        return cls(
            random.integers(2**64, size=1, dtype=np.uint64),
            np.arange(features, dtype=np.uint32),
            np.empty(SAMPLE_ROWS, np.uint32),
            np.empty(SAMPLE_ROWS, np.uint32),
            np.empty(SAMPLE_ROWS, np.uint32),
            np.empty(rows + 1, np.uint32),
        )


@inlined()
def _uniform(state: NDArray[np.uint64]) -> np.float64:
    """The top bits of Knuth's 64-bit linear congruential generator."""
    state[0] = np.add(np.multiply(state[0], MULTIPLIER), INCREMENT)  # `*` would warn, uncompiled.
    return np.float64(np.int64(state[0] >> np.uint64(32)) * 2.0**-32)


@inlined()
def _draw_feature(order: Unsigned, drawn: int, state: NDArray[np.uint64]) -> np.uint32:
    """One step of a Fisher-Yates shuffle."""
    other = np.uint32(drawn + int(_uniform(state) * (len(order) - drawn)))
    feature: np.uint32 = order[other]
    order[other], order[drawn] = order[drawn], feature
    return feature


@inlined()
def _sample_node(
    labels: Unsigned, rows: Unsigned, start: int, stop: int, work: Workspace
) -> tuple[int, int]:
    """Put evenly spaced rows of a node in `work.sample`, and count them and their classes."""
    size = min(stop - start, SAMPLE_ROWS)
    step = (stop - start) / size
    first = start + int(_uniform(work.random_state) * step)
    last_class, previous = 0, labels[rows[first]]
    for place in range(size):
        row = work.sample[place] = rows[np.uint32(first + int(place * step))]
        last_class += labels[row] != previous
        work.class_ends[np.uint32(last_class)], previous = place, labels[row]
    return size, last_class + 1


@inlined()
def _draw_pair(
    features: Floats32, feature: np.uint32, size: int, work: Workspace
) -> tuple[np.float32, np.float32]:
    """The values of two sampled rows, which differ unless the whole sample is alike."""
    first = second = features[work.sample[np.uint32(_uniform(work.random_state) * size)], feature]
    place, untried = int(_uniform(work.random_state) * size), size
    while _alike(first, second) & (untried > 0):
        second = features[work.sample[np.uint32(place)], feature]
        place, untried = place + 1 if place + 1 < size else 0, untried - 1
    return first, second


@inlined()
def _alike(one: np.float32, other: np.float32) -> bool:
    return bool((one == other) | (np.isnan(one) & np.isnan(other)))


@inlined()
def _between(one: np.float32, other: np.float32, share: np.float64) -> np.float32:
    """A cut that parts two numbers, a `share` of the way up from the lower."""
    low, high = min(one, other), max(one, other)
    cut = np.float32(low + share * (high - low))
    return cut if cut < high else low


@inlined()
def _purity(
    features: Floats32,
    feature: np.uint32,
    cut: np.float32,
    size: int,
    classes: int,
    work: Workspace,
) -> float:
    """Minus the entropy of the sample's labels on the two sides of a cut, weighted by rows."""
    below = 0
    for place in range(size):
        below += features[work.sample[place], feature] <= cut
        work.running_count[place] = below
    purity = -X_LOG_X[np.uint32(below)] - X_LOG_X[np.uint32(size - below)]
    earlier_rows = earlier_below = np.uint32(0)
    for label in range(classes):
        end = work.class_ends[label]
        left = np.uint32(work.running_count[end] - earlier_below)
        purity += X_LOG_X[left] + X_LOG_X[np.uint32(end + 1 - earlier_rows - left)]
        earlier_rows, earlier_below = np.uint32(end + 1), work.running_count[end]
    return float(purity)


@inlined()
def random_split(
    features: Floats32, labels: Unsigned, rows: Unsigned, start: int, stop: int, work: Workspace
) -> tuple[int, np.float32]:
    """The purest of several random cuts, each on another feature; small nodes try fewer."""
    size, classes = _sample_node(labels, rows, start, stop, work)
    width = features.shape[1]
    cuts_left = max(2, min(min(width, stop - start) // 2, MOST_RANDOM_CUTS + width // 8))
    best_purity, best_feature, best_cut = -np.inf, NO_FEATURE, np.float32(0)
    for drawn in range(width):
        feature = _draw_feature(work.feature_order, drawn, work.random_state)
        one, other = _draw_pair(features, feature, size, work)
        if _alike(one, other):
            continue
        if np.isnan(one) or np.isnan(other):
            cut = np.float32(np.inf)  # Missing values lie above all others.
        else:
            cut = _between(one, other, _uniform(work.random_state))
        purity = _purity(features, feature, cut, size, classes, work)
        if purity > best_purity:
            best_purity, best_feature, best_cut = purity, int(feature), cut
        cuts_left -= 1
        if cuts_left == 0:
            break
    return best_feature, best_cut


@kernel
def _sorting_order(values: Floats32) -> Unsigned:
    """A stable `argsort`, with NaN last. Comparison sorts mispredict too many branches."""
    size = len(values)
    keys, order = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for place, bits in enumerate(values.view(np.uint32)):
        key = ~bits if bits >> 31 else bits | 1 << 31  # Now ordered as the floats are.
        keys[place] = 0xFFFFFFFF if np.isnan(values[place]) else key
        order[place] = place
    if size <= RANK_BY_COUNTING:
        for place in range(size):
            rank = np.uint32(0)
            for other in range(size):
                tied_and_earlier = (keys[other] == keys[place]) & (other < place)
                rank = np.uint32(rank + ((keys[other] < keys[place]) | tied_and_earlier))
            order[rank] = place
        return order

    spare, ends = np.empty_like(order), np.empty(256, np.uint32)
    for shift in range(0, 32, 8):
        ends[:] = 0
        for key in keys:
            ends[key >> shift & 255] += 1
        if ends[keys[0] >> shift & 255] < size:
            for digit in range(1, 256):
                ends[digit] += ends[digit - 1]
            for item in order[::-1]:
                digit = keys[item] >> shift & 255
                ends[digit] -= 1
                spare[ends[digit]] = item
            order, spare = spare, order
    return order


@kernel
def _best_cut(values: Floats32, labels: Unsigned) -> tuple[float, np.float32]:
    """The cut with the least Gini impurity, and a score that is higher the purer it is."""
    order = _sorting_order(values)
    on_right = np.zeros(labels[-1] + 1, np.int64)
    for label in labels:
        on_right[label] += 1
    on_left = np.zeros_like(on_right)
    left_squares, right_squares = 0, (on_right * on_right).sum()
    best_score, best_cut = -np.inf, np.float32(0)
    for count in range(1, len(order)):
        label, low, high = labels[order[count - 1]], values[order[count - 1]], values[order[count]]
        left_squares += 2 * on_left[label] + 1
        right_squares -= 2 * on_right[label] - 1
        on_left[label] += 1
        on_right[label] -= 1
        score = left_squares / count + right_squares / (len(order) - count)
        if score > best_score and low != high and not np.isnan(low):
            middle = np.float32((np.float64(low) + high) / 2)
            best_score, best_cut = score, middle if middle < high else low
    return best_score, best_cut


@kernel
def best_split(
    features: Floats32, labels: Unsigned, rows: Unsigned, work: Workspace, tries: int
) -> tuple[int, np.float32]:
    """Breiman's split: the best cut on `tries` random features, or more if those are constant."""
    values, node_labels = np.empty(len(rows), np.float32), labels[rows]
    best_score, best_feature, best_cut = -np.inf, NO_FEATURE, np.float32(0)
    for drawn in range(features.shape[1]):
        if drawn >= tries and best_feature != NO_FEATURE:
            break
        feature = _draw_feature(work.feature_order, drawn, work.random_state)
        varies = False
        for place, row in enumerate(rows):
            values[place] = features[row, feature]
            varies |= values[place] != values[0]
        if varies:
            score, cut = _best_cut(values, node_labels)
            if score > best_score:
                best_score, best_feature, best_cut = score, int(feature), cut
    return best_feature, best_cut
