"""Choosing where to cut one node of a tree, at random or by exhaustive search.

`_nrt=False` spares a kernel that allocates nothing the cost of counting references to arrays.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.kernels import kernel

Floats = NDArray[np.float32]
Indices = NDArray[np.uint32]

SAMPLE_ROWS = 256  # A larger node judges its random cuts on this many rows.
MOST_RANDOM_CUTS = 24
RANK_BY_COUNTING = 48  # Up to this many values; more are sorted a byte at a time.
NO_FEATURE = -1
_X_LOG_X = np.arange(SAMPLE_ROWS + 1) * np.log(np.maximum(np.arange(SAMPLE_ROWS + 1), 1))


class Workspace(NamedTuple):
    """What the kernels scribble on, so that they allocate nothing."""

    random_state: NDArray[np.uint64]
    feature_order: Indices
    sample: Indices
    class_ends: Indices
    running_count: Indices
    spare_rows: Indices

    @classmethod
    def sized(cls, rows: int, features: int, random: np.random.Generator) -> "Workspace":
        return cls(
            random.integers(2**64, size=1, dtype=np.uint64),
            np.arange(features, dtype=np.uint32),
            np.empty(SAMPLE_ROWS, np.uint32),
            np.empty(SAMPLE_ROWS, np.uint32),
            np.empty(SAMPLE_ROWS, np.uint32),
            np.empty(rows + 1, np.uint32),
        )


@kernel(_nrt=False)
def _uniform(state: NDArray[np.uint64]) -> float:
    """The top bits of Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.int64(state[0] >> np.uint64(32)) * 2.0**-32)


@kernel(_nrt=False)
def _draw_feature(order: Indices, drawn: int, state: NDArray[np.uint64]) -> np.uint32:
    """One step of a Fisher-Yates shuffle."""
    other = drawn + int(_uniform(state) * (len(order) - drawn))
    feature: np.uint32 = order[other]
    order[other], order[drawn] = order[drawn], feature
    return feature


@kernel(_nrt=False)
def _sample_node(labels: Indices, rows: Indices, work: Workspace) -> tuple[Indices, Indices]:
    """Evenly spaced rows of a node, which is sorted by class, and where each class ends."""
    size = min(len(rows), SAMPLE_ROWS)
    step = len(rows) / size
    offset = int(_uniform(work.random_state) * step)
    last_class, previous = 0, labels[rows[offset]]
    for place in range(size):
        row = work.sample[place] = rows[offset + int(place * step)]
        last_class += labels[row] != previous
        work.class_ends[last_class], previous = place, labels[row]
    return work.sample[:size], work.class_ends[: last_class + 1]


@kernel(_nrt=False)
def _draw_cut(values: Floats, sample: Indices, state: NDArray[np.uint64]) -> np.float32:
    """A point between two rows that differ, or NaN if none do. Missing values lie above all."""
    first = values[sample[int(_uniform(state) * len(sample))]]
    place = int(_uniform(state) * len(sample))
    for _ in range(len(sample)):
        second = values[sample[place]]
        if first != second:
            if np.isnan(first) != np.isnan(second):
                return np.float32(np.inf)
            if not np.isnan(first):
                low, high = min(first, second), max(first, second)
                cut = np.float32(low + _uniform(state) * (high - low))
                return cut if cut < high else np.float32(low)
        place = place + 1 if place + 1 < len(sample) else 0
    return np.float32(np.nan)


@kernel(_nrt=False)
def _purity(
    values: Floats, cut: np.float32, sample: Indices, class_ends: Indices, running: Indices
) -> float:
    """Minus the entropy of the labels on the two sides of a cut, weighted by their rows."""
    below = 0
    for place in range(len(sample)):
        below += values[sample[place]] <= cut
        running[place] = below
    purity = -_X_LOG_X[below] - _X_LOG_X[len(sample) - below]
    earlier_rows = earlier_below = np.uint32(0)
    for end in class_ends:
        left = np.uint32(running[end] - earlier_below)
        purity += _X_LOG_X[left] + _X_LOG_X[np.uint32(end + 1 - earlier_rows - left)]
        earlier_rows, earlier_below = np.uint32(end + 1), running[end]
    return float(purity)


@kernel(_nrt=False)
def random_split(
    features: Floats, labels: Indices, rows: Indices, work: Workspace
) -> tuple[int, np.float32]:
    """The purest of several random cuts, each on another feature; small nodes try fewer."""
    sample, class_ends = _sample_node(labels, rows, work)
    width = features.shape[1]
    cuts_left = max(2, min(min(width, len(rows)) // 2, MOST_RANDOM_CUTS + width // 8))
    best_purity, best_feature, best_cut = -np.inf, NO_FEATURE, np.float32(0)
    for drawn in range(width):
        feature = _draw_feature(work.feature_order, drawn, work.random_state)
        cut = _draw_cut(features[:, feature], sample, work.random_state)
        if np.isnan(cut):
            continue
        purity = _purity(features[:, feature], cut, sample, class_ends, work.running_count)
        if purity > best_purity:
            best_purity, best_feature, best_cut = purity, int(feature), cut
        cuts_left -= 1
        if cuts_left == 0:
            break
    return best_feature, best_cut


@kernel(_nrt=True)
def _sorting_order(values: Floats) -> Indices:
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
                earlier = (keys[other] < keys[place]) | (keys[other] == keys[place]) & (
                    other < place
                )
                rank = np.uint32(rank + earlier)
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


@kernel(_nrt=True)
def _best_cut(values: Floats, labels: Indices) -> tuple[float, np.float32]:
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


@kernel(_nrt=True)
def best_split(
    features: Floats, labels: Indices, rows: Indices, work: Workspace, tries: int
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
