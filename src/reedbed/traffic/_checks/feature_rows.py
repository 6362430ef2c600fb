"""A trace as rows to learn from: windows of packets, steps of time, and blocks of steps."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Indices
from reedbed.profiler._features.windows import WINDOW, Windows, shape_features
from reedbed.traffic._traces.trace import Trace

MOST_WINDOWS = 800
STEPS, LONGEST_STEP_S, SHORTEST_STEP_S, MOST_STEPS = 1300, 60.0, 0.1, 200_000
BUSIEST_SHARES = (0.005, 0.01, 0.03, 0.1)
LAG_BANDS = (1, 2, 4, 8, 14, 17, 29, 32, 59, 62)  # Steps; at 60 s, around each usual schedule.


def evenly(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.intp)]


def parts(trace: Trace, count: int) -> list[Trace]:
    """Consecutive parts with equal numbers of packets."""
    return [trace.take(rows) for rows in np.array_split(np.arange(len(trace)), count)]


def window_rows(trace: Trace, *, window: int = WINDOW, stride: int = WINDOW // 3) -> Floats32:
    """The profiler's features of sizes, directions and gaps."""
    starts = evenly(np.arange(0, len(trace) - window + 1, stride), MOST_WINDOWS)
    features = shape_features(Windows(starts, starts + window), trace.time, trace.size, trace.sent)
    return np.column_stack(list(features.values())).astype(np.float32)


def step_for(trace: Trace) -> float:
    """A minute, or less in a short recording."""
    step = np.clip(trace.duration / STEPS, SHORTEST_STEP_S, LONGEST_STEP_S)
    return float(max(step, trace.duration / MOST_STEPS))


def step_rows(trace: Trace, step: float) -> Floats:
    """For each step of the period: bytes sent, bytes received, and packets."""
    steps = int(trace.duration / step) + 1
    step_of_packet = np.clip((trace.time - trace.start) // step, 0, steps - 1).astype(np.intp)
    weights = (trace.size * trace.sent, trace.size * ~trace.sent, np.ones(len(trace)))
    return np.column_stack([np.bincount(step_of_packet, weight, steps) for weight in weights])


def block_rows(trace: Trace, step: float, length: int) -> Floats32:
    """For overlapping blocks of `length` steps: how much activity, how clustered, how regular."""
    by_step = step_rows(trace, step)
    volume = by_step[:, :2].sum(axis=1)
    stride = max(length // 6, (len(volume) - length) // MOST_WINDOWS, 1)
    features: list[Floats] = []
    for series in (volume, by_step[:, 2]):
        blocks = sliding_window_view(np.log1p(series), length)[::stride]
        features += [blocks.mean(axis=1), blocks.std(axis=1), blocks.max(axis=1)]
    for share in BUSIEST_SHARES:
        busy = sliding_window_view(volume > np.quantile(volume, 1 - share), length)[::stride]
        pairs = np.fft.irfft(np.abs(np.fft.rfft(busy, 2 * length)) ** 2)[:, :length].round()
        by_lag = pairs / np.maximum(pairs[:, :1], 1)
        bands = np.add.reduceat(by_lag, [lag for lag in LAG_BANDS if lag < length], axis=1)
        features += [pairs[:, 0], by_lag[:, 1:].max(axis=1), *bands.T]
    return np.column_stack(features).astype(np.float32)


def stacked(classes: list[Floats32]) -> tuple[Floats32, Indices]:
    """One matrix, and each row's place in the list."""
    return np.vstack(classes), np.repeat(np.arange(len(classes)), [len(rows) for rows in classes])
