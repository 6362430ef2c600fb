"""Where to draw the line between known devices and strangers, and what to expect of it.

The training groups play both parts. Held out by itself, a group is a known device on another day.
With its whole class left out, it is a stranger. The limit is the distance that makes the fewest
mistakes over both, so an odd recording is one mistake among many, however far away it lies.
"""

from dataclasses import dataclass

import numpy as np

from reedbed._core.arrays import Floats
from reedbed._learning.classes import Codes

LOST_DEVICE_COST = 3  # In strangers named: the right weight if one device in four is a stranger.
LOST_ROW_COST = 20  # Rows are judged by the thousand, and few of them are strangers'.
LEAST_STEEPNESS = 10  # Of the smoothing. It blurs each of a few distances by about a tenth.
TIED_COST = 0.02  # Limits whose costs differ by less are equally good.
CANDIDATES = 400


@dataclass(frozen=True, eq=False)
class HeldOutDistances:
    """From some training rows, or groups, to the nearest example that they may be compared with."""

    known: Floats  # With its own group left out.
    stranger: Floats  # With its whole class left out.
    nearest_own_class: Floats  # The share of its rows whose nearest example is of its own class.
    groups: Codes


def least_cost_limits(rows: HeldOutDistances, groups: HeldOutDistances) -> tuple[float, float]:
    """The limits for one row, and for the mean of a group's rows."""
    return _least_cost_limit(rows, LOST_ROW_COST), _least_cost_limit(groups, LOST_DEVICE_COST)


def _least_cost_limit(distances: HeldOutDistances, lost_cost: float) -> float:
    # A group that is nearer to another class than to its own, such as a device's only set-up
    # run, is a stranger itself: it says nothing of where known devices lie.
    typical = distances.nearest_own_class > 0.5
    known = distances.known[typical] if typical.any() else distances.known
    farthest = max(known.max(), distances.stranger.max())
    if not farthest:
        return 0.0
    limits = np.linspace(0, farthest, CANDIDATES + 1)[1:]
    lost = 1 - _share_within(known, limits)
    cost = lost_cost * lost + _share_within(distances.stranger, limits)
    best = limits[cost <= cost.min() + TIED_COST]
    return float(np.sqrt(best[0] * best[-1]))


def _share_within(distances: Floats, limits: Floats) -> Floats:
    """Smoothed, or one far recording would draw the limit to the very edge of the strangers."""
    steepness = max(LEAST_STEEPNESS, np.sqrt(len(distances)))
    return np.asarray((1 / (1 + (distances[:, None] / limits) ** steepness)).mean(axis=0))


@dataclass(frozen=True, eq=False)
class ExpectedRates:
    """The strangeness of the training groups in each part, from which any limit's rates follow."""

    known: Floats  # NaN where the held-out group got a wrong name, which no limit puts right.
    stranger: Floats

    def at(self, unknown_above: float) -> dict[str, float]:
        return {
            "unknown_above": unknown_above,
            "known_named": float(np.mean(self.known <= unknown_above)),
            "strangers_unknown": float(np.mean(self.stranger > unknown_above)),
        }


def describe_rates(rates: dict[str, float]) -> str:
    return (
        f"To judge by the training table, {rates['known_named']:.0%} of known devices get their "
        f"name and {rates['strangers_unknown']:.0%} of strangers are called unknown."
    )
