"""Telling a stranger from a known device, by how far its rows lie from the training rows.

A classifier's confidence cannot do this: with few classes it is sure of itself everywhere.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Indices, Integers
from reedbed._core.kernels import kernel
from reedbed._learning import grouping
from reedbed._learning.classes import Codes

MOST_EXAMPLES = 8_000
MOST_QUERIES = 3_000
KNOWN_GROUPS_KEPT, KNOWN_ROWS_KEPT = 0.98, 0.99
LARGEST_DIFFERENCE = np.float32(0.25)  # In deviations, so that no few features decide alone.
MARGIN = 0.15  # Of the way from the farthest known devices to the next class.
NO_GROUP = -1
FILL_ROWS, FEWEST_LEARNT_MISSING = 24, 10


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Scaled training rows, and the distances from them at which a stranger begins."""

    examples: Floats32
    centre: Floats32
    spread: Floats32
    limits: Floats32  # For one row, and for the mean of a group's rows.

    @classmethod
    def fit(cls, features: Floats32, codes: Codes, groups: Codes) -> Self:
        """Set the limits on each group's distance from the others, as if it had been held out."""
        rows = grouping.thinned(codes, _cap_per_class(np.bincount(codes), MOST_EXAMPLES))
        logs = np.ma.masked_invalid(_signed_log(features[rows]))
        centre, spread = (
            stat(axis=0).filled(0).astype(np.float32) for stat in (logs.mean, logs.std)
        )
        spread[spread < np.finfo(np.float32).resolution] = 1
        examples = _scaled(features[rows], centre, spread)

        queried = _query_rows(groups)
        queries = _scaled(features[queried], centre, spread)
        distances = np.column_stack(
            [
                _nearest(
                    queries, apart[queried].astype(np.int64), examples, apart[rows].astype(np.int64)
                )
                for apart in (groups, codes)
            ]
        )
        by_group = grouping.means(distances, grouping.renumbered(groups[queried]))
        limits = [_limit(distances, KNOWN_ROWS_KEPT), _limit(by_group, KNOWN_GROUPS_KEPT)]
        return cls(examples, centre, spread, np.array(limits, np.float32))

    def distances(self, features: Floats32) -> Floats32:
        """From each row to the nearest example, as a mean over the scaled features."""
        rows = _scaled(features, self.centre, self.spread)
        outside, inside = np.full(len(rows), NO_GROUP), np.zeros(len(self.examples), np.int64)
        return _nearest(rows, outside, self.examples, inside)

    def fill_values(self) -> Floats32:
        """A few training rows to fill gaps from. Columns where gaps were common are NaN."""
        logs = np.random.default_rng(0).permutation(self.examples)[:FILL_ROWS]
        logs = logs * self.spread + self.centre
        often_missing = (self.examples == 0).sum(
            axis=0
        ) >= FEWEST_LEARNT_MISSING  # A gap is scaled to 0.
        return np.where(
            often_missing, np.float32(np.nan), np.copysign(np.expm1(np.abs(logs)), logs)
        )

    def strangeness(self, mean_distances: NDArray[Any], rows: NDArray[Any]) -> Floats:
        """Above 1, a group of so many `rows` is a stranger."""
        limits = np.where(rows == 1, self.limits.max(), self.limits[1])
        return np.asarray(mean_distances / limits, np.float64)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return asdict(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        width = len(arrays["centre"])
        # The kernel checks no index, so the examples must have exactly this shape.
        shapes = {"examples": (-1, width), "centre": width, "spread": width, "limits": 2}
        return cls(
            **{name: arrays[name].astype(np.float32).reshape(shapes[name]) for name in shapes}
        )


def _cap_per_class(counts: Codes, total: int) -> int:
    """The most that each class may have, if small ones keep all theirs and `total` is the sum."""
    ranked = np.sort(counts)
    taken_by_smaller = np.cumsum(ranked) - ranked
    return max(int(((total - taken_by_smaller) // np.arange(len(ranked), 0, -1)).max()), 1)


def _query_rows(groups: Codes) -> Indices:
    sizes = np.bincount(groups)
    rows = grouping.thinned(groups, _cap_per_class(sizes, MOST_QUERIES))
    return rows[:: max(len(rows) // MOST_QUERIES, 1)]


def _limit(distances: NDArray[Any], kept: float) -> float:
    """Keep nearly all known devices; with a margin where classes lie far apart."""
    known = np.quantile(distances[:, 0], kept)
    other_class = np.median(distances[:, 1])
    return float(
        max(known, known + MARGIN * (other_class - known), np.finfo(np.float32).resolution)
    )


def _signed_log(features: Floats32) -> Floats32:
    return np.copysign(np.log1p(np.abs(features)), features)


def _scaled(features: Floats32, centre: Floats32, spread: Floats32) -> Floats32:
    return np.ascontiguousarray(
        np.nan_to_num((_signed_log(features) - centre) / spread), np.float32
    )


@kernel(fastmath=True)
def _nearest(
    rows: Floats32, row_groups: Integers, examples: Floats32, example_groups: Integers
) -> Floats32:
    """The least mean capped difference between each row and an example of another group."""
    width = rows.shape[1]
    least = np.full(len(rows), 1e30, np.float32)
    for row in range(len(rows)):
        for example in range(len(examples)):
            if example_groups[example] != row_groups[row]:
                total = np.float32(0)
                for feature in range(width):
                    difference = abs(rows[row, feature] - examples[example, feature])
                    total += min(difference, LARGEST_DIFFERENCE)
                least[row] = min(least[row], total / width)
    return least
