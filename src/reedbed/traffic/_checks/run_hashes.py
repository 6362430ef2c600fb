"""Finding runs of one series in another, by their hashes.

A run that occurs once in each series pairs two positions. If many pairs have the same offset, one
series was copied from the other, wherever it starts and whatever its clock.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Indices, Integers, Mask
from reedbed.traffic._traces.trace import Trace

type Hashes = NDArray[np.uint64]

GAP_STEP_S = 1e-4
HALF_A_TICK_S = 5e-7  # Keeps whole microseconds away from the edges of the steps.
GOLDEN_RATIO_64 = np.uint64(0x9E3779B97F4A7C15)


def gap_steps(trace: Trace) -> Integers:
    return ((np.diff(trace.time) + HALF_A_TICK_S) / GAP_STEP_S).astype(np.int64)


def run_hashes(series: NDArray[Any], length: int) -> Hashes:
    """One hash for each run of `length` whole numbers."""
    symbols = series.astype(np.int64).view(np.uint64)
    count = max(len(series) - length + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for place in range(length):
        hashes += symbols[place : place + count]
        hashes *= GOLDEN_RATIO_64
    return hashes


def distinct(hashes: Hashes) -> Hashes:
    ordered = np.sort(hashes)
    return ordered[_differs_from_previous(ordered)[:-1]]


def _differs_from_previous(ordered: Hashes) -> Mask:
    """With one more entry, which is true, for the end."""
    differs = np.ones(len(ordered) + 1, np.bool_)
    differs[1:-1] = ordered[1:] != ordered[:-1]
    return differs


@dataclass(frozen=True, eq=False)
class UniqueRuns:
    """The runs that occur just once in a series, and where."""

    hashes: Hashes
    positions: Indices

    @classmethod
    def of(cls, series: NDArray[Any], length: int) -> UniqueRuns:
        hashes = run_hashes(series, length)
        order = np.argsort(hashes)
        differs = _differs_from_previous(hashes[order])
        once = order[differs[:-1] & differs[1:]]
        return cls(hashes[once], once)

    def __len__(self) -> int:
        return len(self.hashes)

    def shared_with(self, other: UniqueRuns) -> tuple[Indices, Indices]:
        """Where the runs that both have lie here, and where in `other`."""
        _, here, there = np.intersect1d(
            self.hashes, other.hashes, assume_unique=True, return_indices=True
        )
        return self.positions[here], other.positions[there]


def densest(values: NDArray[Any], tolerance: float) -> tuple[float, int]:
    """The middle of the interval of width `tolerance` with the most values, and their count."""
    if len(values) == 0:
        return 0.0, 0
    ordered = np.sort(values)
    counts = np.searchsorted(ordered, ordered + tolerance, "right") - np.arange(len(ordered))
    best = int(counts.argmax())
    return float(ordered[best + counts[best] // 2]), int(counts[best])
