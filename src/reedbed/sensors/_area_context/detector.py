"""The compiled detector for one area.

A *mode* is the context of one kind, and a *context* is a row of the area's table: a mode for each
kind. A value becomes the number of its *block*, or OUTSIDE.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats32, Integers, Mask
from reedbed._core.kernels import inlined, kernel
from reedbed.sensors._method import Batch, Codes, Flag, Reason, Records, Values

OUTSIDE = -1
# Probabilities are multiples of this, so running sums neither drift nor depend on order.
GRAIN = 2.0**-24
LATE_TO_BELIEVE = 10  # Late readings in a row that show the clock, not them, to have been wrong.

KIND = np.dtype(
    [
        ("low", np.float64),
        ("high", np.float64),
        ("threshold", np.float64),
        ("silence", np.float64),  # Nanoseconds without a reading after which a device starts anew.
    ]
)
DEVICE = np.dtype([("kind", np.int64), ("last", np.int64), ("seen", np.int64), ("late", np.int64)])


# Passing and reference-counting a dozen arrays would take longer than any step's own work.
step = inlined()


class Learnt(NamedTuple):
    kinds: Records
    pairs: Floats32
    """P(older, newer) by kind, distance - 1, older block, newer block and mode."""
    squares: NDArray[np.float64]
    """The squared norm of `pairs`, by kind and mode."""
    familiar: Mask
    """Whether the history had the block at all, by kind and block."""
    following: NDArray[np.float64]
    """The mean next value by kind, mode and block; the entry at OUTSIDE is the mode's mean."""
    table: Codes
    """The mode by context and kind."""


class Running(NamedTuple):
    devices: Records
    blocks: NDArray[np.int16]
    """Each device's latest blocks, as a ring whose size is a power of two."""
    windows: NDArray[np.float64]
    """The probability of each device's latest windows, as a ring."""
    counts: Codes
    """Pairs among the latest readings of all devices of a kind, laid out like one mode's."""
    products: NDArray[np.float64]
    """The inner product of `counts` with `pairs`, by kind and mode."""
    sums: Integers
    """The sum of `counts`, and of their squares, by kind."""


class Detections(NamedTuple):
    flag: NDArray[np.uint8]
    reason: NDArray[np.uint8]
    probability: Values
    """Of the likeliest window in the latest run; infinite where nothing was tested."""
    expected: Values
    context: Codes


def detect(learnt: Learnt, running: Running, batch: Batch, length: int, assumed: int) -> Detections:
    """Judge whole ticks. `batch.series` are places in `running.devices`."""
    size = len(batch.time)
    found = Detections(
        np.full(size, Flag.NOT_JUDGED, np.uint8),
        np.empty(size, np.uint8),
        np.full(size, np.inf),
        np.full(size, np.nan),
        np.empty(size, np.int32),
    )
    _detect(learnt, running, batch, length, assumed, found)
    return found


@kernel
def _detect(
    learnt: Learnt, running: Running, batch: Batch, length: int, assumed: int, found: Detections
) -> None:
    time = batch.time
    distances = np.zeros(learnt.squares.shape)
    start = 0
    while start < len(time):
        end = start + 1
        while end < len(time) and time[end] == time[start]:
            end += 1
        _take_tick(learnt, running, batch, start, end, length if assumed < 0 else 0, found)
        context = _nearest_context(learnt, running, distances) if assumed < 0 else assumed
        _test_tick(learnt, running, batch, start, end, context, found)
        start = end


@step
def _take_tick(
    learnt: Learnt,
    running: Running,
    batch: Batch,
    start: int,
    end: int,
    length: int,
    found: Detections,
) -> None:
    """Add the usable readings to their devices' latest, and mark them with Reason.OK."""
    blocks, mask = running.blocks, running.blocks.shape[1] - 1
    for row in range(start, end):
        time, at, value = batch.time[row], batch.series[row], batch.value[row]
        device = running.devices[at]
        kind = learnt.kinds[device["kind"]]
        found.reason[row] = _unusable(device, time, value)
        if found.reason[row] != Reason.OK:
            continue
        if not 0 <= float(time) - float(device["last"]) <= kind["silence"]:
            for place in range(max(device["seen"] - length, 0), device["seen"]):
                _pool(learnt, running, at, place, -1)
            device["seen"] = 0
        blocks[at, device["seen"] & mask] = _block_of(value, kind, learnt.familiar.shape[1])
        if length:
            _pool(learnt, running, at, device["seen"], 1)
            _pool(learnt, running, at, device["seen"] - length, -1)
        device["last"], device["late"] = time, 0
        device["seen"] += 1


@step
def _unusable(device: Any, time: int, value: float) -> int:
    if not math.isfinite(value):
        return Reason.MISSING.value if math.isnan(value) else Reason.INVALID.value
    if time == device["last"]:
        return Reason.DUPLICATE.value
    if time < device["last"] and device["late"] < LATE_TO_BELIEVE:
        device["late"] += 1
        return Reason.LATE.value
    return Reason.OK.value


@step
def _block_of(value: float, kind: Any, blocks: int) -> int:
    if not kind["low"] <= value <= kind["high"]:
        return OUTSIDE
    if value == kind["high"]:
        return blocks - 1
    return min(int((value - kind["low"]) / (kind["high"] - kind["low"]) * blocks), blocks - 1)


@step
def _pool(learnt: Learnt, running: Running, at: int, place: int, sign: int) -> None:
    """Add to its kind's counts, or take from them, the pairs that end at one device's reading."""
    pairs, counts, products = learnt.pairs, running.counts, running.products
    blocks, mask = running.blocks, running.blocks.shape[1] - 1
    # Unsigned indices spare numba its test for negative ones, in the busiest loop of all.
    device, kind = np.uintp(at), np.uintp(running.devices[at]["kind"])
    newer = blocks[device, np.uintp(place & mask)]
    if newer == OUTSIDE:
        return
    total = square = 0
    for gap in range(min(pairs.shape[1], place)):
        older = blocks[device, np.uintp((place - gap - 1) & mask)]
        if older != OUTSIDE:
            cell = kind, np.uintp(gap), np.uintp(older), np.uintp(newer)
            total += sign
            square += 2 * sign * counts[cell] + 1
            counts[cell] += sign
            for mode, share in enumerate(pairs[cell]):
                products[kind, np.uintp(mode)] += sign * share
    running.sums[kind, 0] += total
    running.sums[kind, 1] += square


@step
def _nearest_context(learnt: Learnt, running: Running, distances: Values) -> int:
    """The row of the table with the least sum of |M - P|, where M is a kind's mean matrix."""
    kinds, modes = distances.shape
    for kind in range(kinds):
        total, square = running.sums[kind, 0], running.sums[kind, 1]
        scale = learnt.pairs.shape[1] / max(total, 1)  # Each distance's matrix sums to 1.
        for mode in range(modes):
            product = running.products[kind, mode]
            squared = square * scale * scale - 2 * product * scale + learnt.squares[kind, mode]
            distances[kind, mode] = math.sqrt(max(squared, 0.0)) if total else 0.0
    nearest, least = 0, math.inf
    for context in range(len(learnt.table)):
        distance = 0.0
        for kind in range(kinds):
            distance += distances[kind, learnt.table[context, kind]]
        if distance < least:
            nearest, least = context, distance
    return nearest


@step
def _test_tick(
    learnt: Learnt,
    running: Running,
    batch: Batch,
    start: int,
    end: int,
    context: int,
    found: Detections,
) -> None:
    window, run_length = learnt.pairs.shape[1] + 1, running.windows.shape[1]
    for row in range(start, end):
        at, reason = batch.series[row], found.reason[row]
        device = running.devices[at]
        kind, mode = learnt.kinds[device["kind"]], learnt.table[context, device["kind"]]
        found.context[row] = context
        if reason == Reason.MISSING:
            found.flag[row] = Flag.MISSING.value
        elif reason == Reason.INVALID:
            found.flag[row], found.probability[row] = Flag.BAD.value, 0.0
        elif reason != Reason.OK:  # It has no place in a window, so only its range can be tested.
            if not kind["low"] <= batch.value[row] <= kind["high"]:
                found.flag[row], found.reason[row] = Flag.BAD.value, Reason.POINT.value
                found.probability[row] = 0.0
        else:
            running.windows[at, device["seen"] % run_length] = _probability(
                learnt, running, at, mode
            )
            if device["seen"] < window + run_length - 1:
                found.reason[row] = Reason.LEARNING.value
            else:
                _conclude(learnt, running, at, mode, row, found)


@step
def _probability(learnt: Learnt, running: Running, at: int, mode: int) -> float:
    """The sum over the pairs in a device's latest window, or 0 if any pair was never seen."""
    device, mask, window = (
        running.devices[at],
        running.blocks.shape[1] - 1,
        learnt.pairs.shape[1] + 1,
    )
    if device["seen"] < window:
        return 0.0
    total = 0.0
    for back in range(1, window):
        newer = running.blocks[at, (device["seen"] - back) & mask]
        for gap in range(window - back):
            older = running.blocks[at, (device["seen"] - back - gap - 1) & mask]
            if older == OUTSIDE or newer == OUTSIDE:
                return 0.0
            term = learnt.pairs[device["kind"], gap, older, newer, mode]
            if term == 0:
                return 0.0
            total += term
    return total


@step
def _conclude(
    learnt: Learnt, running: Running, at: int, mode: int, row: int, found: Detections
) -> None:
    device = running.devices[at]
    likeliest = 0.0
    for window in range(running.windows.shape[1]):
        likeliest = max(likeliest, running.windows[at, window])
    before = running.blocks[at, (device["seen"] - 2) & (running.blocks.shape[1] - 1)]
    found.probability[row] = likeliest
    found.flag[row] = Flag.GOOD.value
    if likeliest < learnt.kinds[device["kind"]]["threshold"]:
        reason, before = _anomaly(learnt, running, at, mode), OUTSIDE
        found.reason[row] = reason
        found.flag[row] = Flag.BAD.value if reason == Reason.POINT else Flag.SUSPECT.value
    found.expected[row] = learnt.following[device["kind"], mode, before]


@step
def _anomaly(learnt: Learnt, running: Running, at: int, mode: int) -> int:
    """Point: an unseen value. Contextual: right for another mode. Behavioural: right for none."""
    device, mask = running.devices[at], running.blocks.shape[1] - 1
    for back in range(learnt.pairs.shape[1] + 1):
        block = running.blocks[at, (device["seen"] - back - 1) & mask]
        if block == OUTSIDE or not learnt.familiar[device["kind"], block]:
            return Reason.POINT.value
    threshold = learnt.kinds[device["kind"]]["threshold"]
    for other in range(learnt.pairs.shape[4]):
        if other != mode and _probability(learnt, running, at, other) >= threshold:
            return Reason.CONTEXTUAL.value
    return Reason.BEHAVIOURAL.value


@kernel
def blocks_of(values: Values, kind: Records, blocks: int) -> Codes:
    numbers = np.empty(len(values), np.int32)
    for row in range(len(values)):
        numbers[row] = _block_of(values[row], kind[0], blocks)
    return numbers
