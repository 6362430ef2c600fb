"""Telling a never-seen device from a known one, by how far its rows lie from the training rows.

A classifier's confidence cannot do this: with few classes it is sure of itself everywhere. So a
sample of the training rows is kept, on a standardised log scale, and a row's score is the distance
to the nearest. The limit is set on the training groups: see `_limit`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Indices, Integers
from reedbed._core.kernels import kernel
from reedbed._learning import grouping
from reedbed._learning.classes import Codes
from reedbed.profiler._limit import HeldOutDistances

type LimitRule = Callable[[HeldOutDistances, HeldOutDistances], tuple[float, float]]
"""From the distances of held-out rows and groups, to the limit for each."""

MOST_EXAMPLES = 8_000
MOST_QUERIES = 3_000
LARGEST_DIFFERENCE = np.float32(0.25)  # In deviations, so that no few features decide alone.
RESOLUTION = np.finfo(np.float32).resolution
NO_GROUP = -1
FILL_ROWS, FEWEST_LEARNT_MISSING = 24, 10


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Scaled training rows, and the distances from them beyond which a device is unknown."""

    examples: Floats32
    centre: Floats32
    spread: Floats32
    limits: Floats32  # For one row, and for the mean of a group's rows.
    held_out: HeldOutDistances | None = None  # Of the training groups. It is not stored.

    @classmethod
    def fit(cls, features: Floats32, codes: Codes, groups: Codes, limit_rule: LimitRule) -> Self:
        """Set the limits by the distance to the nearest other group, and to another class."""
        rows = _balanced_sample(codes, MOST_EXAMPLES)
        logs = np.ma.masked_invalid(_signed_log(features[rows]))
        centre, spread = (
            stat(axis=0).filled(0).astype(np.float32) for stat in (logs.mean, logs.std)
        )
        spread[spread < RESOLUTION] = 1
        examples = _scaled(features[rows], centre, spread)

        queried = _balanced_sample(groups, MOST_QUERIES)
        queried = queried[:: max(len(queried) // MOST_QUERIES, 1)]  # There may be more groups.
        queries = _scaled(features[queried], centre, spread)
        partitions = np.array([groups, codes], np.int64)
        known, stranger = (
            _nearest(queries, part[queried], examples, part[rows]) for part in partitions
        )
        by_row = np.column_stack([known, stranger, known < stranger])
        numbers, places = np.unique(groups[queried], return_inverse=True)
        by_group = grouping.means(by_row, places)
        of_rows = HeldOutDistances(by_row[:, 0], by_row[:, 1], by_row[:, 2], groups[queried])
        of_groups = HeldOutDistances(by_group[:, 0], by_group[:, 1], by_group[:, 2], numbers)
        limits = np.maximum(np.array(limit_rule(of_rows, of_groups), np.float32), RESOLUTION)
        return cls(examples, centre, spread, limits, of_groups)

    def distances(self, features: Floats32) -> Floats32:
        """From each row to the nearest example, as a mean over the scaled features."""
        rows = _scaled(features, self.centre, self.spread)
        outside, inside = np.full(len(rows), NO_GROUP), np.zeros(len(self.examples), np.int64)
        return _nearest(rows, outside, self.examples, inside)

    def fill_values(self) -> Floats32:
        """A few training rows to fill missing values from; NaN in columns that often lacked one."""
        logs = np.random.default_rng(0).permutation(self.examples)[:FILL_ROWS]
        logs = logs * self.spread + self.centre
        values = np.copysign(np.expm1(np.abs(logs)), logs)
        missing = (self.examples == 0).sum(axis=0)  # NaN is scaled to 0.
        return np.where(missing >= FEWEST_LEARNT_MISSING, np.float32(np.nan), values)

    def strangeness(self, mean_distances: NDArray[Any], rows: NDArray[Any]) -> Floats:
        """Above 1, a group of so many `rows` is unknown."""
        limits = np.where(rows == 1, self.limits.max(), self.limits[1])
        return np.asarray(mean_distances / limits, np.float64)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ("examples", "centre", "spread", "limits")}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        width = len(arrays["centre"])
        # The kernel checks no index, so the examples must have exactly this shape.
        shapes = {"examples": (-1, width), "centre": width, "spread": width, "limits": 2}
        examples, centre, spread, limits = (
            arrays[name].astype(np.float32).reshape(shapes[name]) for name in shapes
        )
        return cls(examples, centre, spread, limits)


def _balanced_sample(groups: Codes, total: int) -> Indices:
    """About `total` rows: all of each small group, and equally many of each large one."""
    sizes = np.sort(np.bincount(groups))
    taken_by_smaller = np.cumsum(sizes) - sizes
    most = ((total - taken_by_smaller) // np.arange(len(sizes), 0, -1)).max()
    return grouping.thinned(groups, max(int(most), 1))


def _signed_log(features: Floats32) -> Floats32:
    return np.copysign(np.log1p(np.abs(features)), features)


def _scaled(features: Floats32, centre: Floats32, spread: Floats32) -> Floats32:
    standardised = np.nan_to_num((_signed_log(features) - centre) / spread)
    return np.ascontiguousarray(standardised, np.float32)


@kernel(fastmath=True)
def _nearest(
    rows: Floats32, row_groups: Integers, examples: Floats32, example_groups: Integers
) -> Floats32:
    """The least mean capped difference between each row and an example of another group."""
    width = rows.shape[1]
    least = np.full(len(rows), LARGEST_DIFFERENCE, np.float32)
    for row in range(len(rows)):
        for example in range(len(examples)):
            if example_groups[example] != row_groups[row]:
                total = np.float32(0)
                for feature in range(width):
                    difference = abs(rows[row, feature] - examples[example, feature])
                    total += min(difference, LARGEST_DIFFERENCE)
                least[row] = min(least[row], total / width)
    return least
