"""SOT and STT: how near a published trace comes to its original, and to its target."""

import math

import numpy as np

from reedbed._core.arrays import Floats, Integers
from reedbed._core.kernels import kernel
from reedbed.traffic._traces.trace import Trace

WINDOW = 100
MOST_PAIRS = 2_500_000_000  # Of windows: all of two series of 50,000 packets.
STRETCHES = 16


def sot(published: Trace, original: Trace) -> float:
    """The least distance to the original, in bytes. Near 0, a run of its sizes survives."""
    return least_distance(published.size, original.size)


def stt(published: Trace, target: Trace) -> float:
    """The least distance to the target, in bytes. Near 0, a run of its sizes is imitated."""
    return least_distance(published.size, target.size)


def least_distance(first: Integers, second: Integers, *, window: int = WINDOW) -> float:
    """The least Euclidean distance between a window of one series and a window of the other.

    The window shrinks to fit a shorter series, and an empty series gives NaN. Past `MOST_PAIRS`
    pairs of windows, evenly spaced stretches of `first` stand in for the whole of it.

    >>> least_distance(np.array([90, 1, 2, 90]), np.array([40, 4, 6, 40]), window=2)
    5.0
    """
    window = min(window, len(first), len(second))
    if window == 0:
        return math.nan
    searched = second.astype(np.float64)
    squares = (
        _least_square(stretch.astype(np.float64), searched, window)
        for stretch in _stretches(first, MOST_PAIRS // len(second), window)
    )
    return math.sqrt(min(squares))


def _stretches(series: Integers, budget: int, window: int) -> list[Integers]:
    length = max(budget // STRETCHES, window)
    if len(series) <= max(budget, length):
        return [series]
    starts = np.linspace(0, len(series) - length, STRETCHES).astype(int)
    return [series[start : start + length] for start in starts]


@kernel(fastmath=True)  # Sums of whole numbers are exact in any order.
def _least_square(first: Floats, second: Floats, window: int) -> float:
    """Slide down all diagonals of the distance matrix at once, adding a pair and dropping one."""
    rows, columns = len(first) - window + 1, len(second) - window + 1
    diagonals = np.zeros(rows + columns - 1)
    for column in range(columns):
        diagonals[rows - 1 + column] = _square(first, second[column:], window)
    least = diagonals[rows - 1 :].min()
    leaving, entering = second[: columns - 1], second[window:]
    for row in range(1, rows):
        diagonals[rows - 1 - row] = _square(first[row:], second, window)
        least = min(least, diagonals[rows - 1 - row])
        sliding = diagonals[rows - row : rows - row + columns - 1]
        left, entered = first[row - 1], first[row + window - 1]
        closer = 0
        for column in range(columns - 1):
            sliding[column] += (entered - entering[column]) ** 2 - (left - leaving[column]) ** 2
            closer += sliding[column] < least  # Counting vectorises; a running minimum does not.
        if closer:
            least = sliding.min()
    return float(least)


@kernel(fastmath=True)
def _square(first: Floats, second: Floats, window: int) -> float:
    total = 0.0
    for offset in range(window):
        total += (first[offset] - second[offset]) ** 2
    return total
