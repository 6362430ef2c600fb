"""The steps on either side of the networks: splitting, scaling, stretching and snapping."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reedbed._core.arrays import Floats, Integers

LEAST_SHARE = 0.02


def activity_threshold(sizes: Integers) -> int:
    """The size that makes larger ("active") packets and the rest least alike.

    Similarity is 1 / (1 + Euclidean distance), with both parts cut to the shorter's length. Each
    part must hold 2% of the packets; where no size allows that, no packet is active.

    >>> activity_threshold(np.array([60, 66, 1400, 60, 1500, 66]))
    66
    """

    def distance(threshold: int) -> float:
        active = sizes > threshold
        length = min(active.sum(), (~active).sum())
        return float(np.linalg.norm(sizes[active][:length] - sizes[~active][:length]))

    values, counts = np.unique(sizes, return_counts=True)
    share_below = counts.cumsum() / len(sizes)
    allowed = values[np.minimum(share_below, 1 - share_below) >= LEAST_SHARE]
    return int(max(allowed, key=distance, default=values[-1]))


def to_unit_range(series: Floats) -> Floats:
    """Min-max scaling. A constant series becomes zeros."""
    return np.asarray((series - series.min()) / (np.ptp(series) or 1.0))


def histories(series: Floats, look_back: int) -> Floats:
    """For each point, the scaled `look_back` values that end with it; the first pads the start."""
    padded = np.pad(to_unit_range(series), (look_back - 1, 0), mode="edge")
    return sliding_window_view(padded, look_back)


def stretch_and_snap(predictions: Floats, target: Floats) -> Floats:
    """Stretch predictions over the target's range, then move each to the nearest value it shows.

    >>> stretch_and_snap(np.array([0.2, 0.3, 0.6]), np.array([60.0, 100.0, 200.0]))
    array([ 60., 100., 200.])
    """
    shown = np.unique(target)
    stretched = shown[0] + to_unit_range(predictions) * np.ptp(shown)
    midpoints = (shown[:-1] + shown[1:]) / 2
    return np.asarray(shown[np.searchsorted(midpoints, stretched)])
