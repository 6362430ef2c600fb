"""A simulated plant like the paper's testbed: four kinds of device with working modes.

The plant works in runs, each in one of 16 area contexts. In a spoilt run some devices go wrong at a
random moment, and stay so until the run ends.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._core.arrays import Floats

FAULTS = ("point", "behavioural", "contextual")
MODES = ("idle", "low", "medium", "high")
START = np.datetime64("2024-01-01T00:00", "ms")
PAUSE_S = 3600
FAULTY_DEVICES = 0.25


class _Kind(NamedTuple):
    """In each mode, a level with a cycle and noise on top, both in shares of `top`."""

    name: str
    top: float
    levels: tuple[float, ...]
    period: float
    swing: float
    noise: float


KINDS = (
    _Kind("fan speed", 2400, (0.1, 0.35, 0.6, 0.9), 17, 0.01, 0.015),
    _Kind("heater power", 3000, (0.1, 0.3, 0.6, 0.9), 30, 0.04, 0.01),
    _Kind("lamp current", 1.6, (0.1, 0.4, 0.65, 0.9), 50, 0.0, 0.02),
    _Kind("pump pressure", 6, (0.15, 0.4, 0.65, 0.9), 8, 0.03, 0.01),
)

# Every two contexts differ in at least two kinds, and every mode occurs in four of them.
_MODES_BY_CONTEXT = [(a, b, (a + b) % 4, (a + 2 * b + 1) % 4) for a in range(4) for b in range(4)]
CONTEXTS = {
    f"context {number + 1:02}": {kind.name: MODES[at] for kind, at in zip(KINDS, row, strict=True)}
    for number, row in enumerate(_MODES_BY_CONTEXT)
}


class Simulated(NamedTuple):
    """Readings in time order, with `context` (the kind's mode) and `area_context` as truth."""

    readings: pl.DataFrame
    fault: NDArray[np.uint8]
    """0, or 1 more than a place in FAULTS."""
    event: NDArray[np.int32]
    """A number for each fault, or -1."""


def simulate(
    *,
    clean_runs: int = 32,
    spoilt_runs: int = 32,
    devices_a_kind: int = 12,
    run_readings: int = 300,
    pause: bool = True,
    seed: int = 0,
) -> Simulated:
    """Each 16 runs go through every context. With `pause`, the plant stands still between runs."""
    rng = np.random.default_rng(seed)
    runs, devices = clean_runs + spoilt_runs, devices_a_kind * len(KINDS)
    order = np.concatenate([rng.permutation(len(CONTEXTS)) for _ in range(0, runs, len(CONTEXTS))])
    shape = (runs, run_readings, devices)
    value, fault = np.empty(shape), np.zeros(shape, np.uint8)
    for run, device in np.ndindex(runs, devices):
        at = device // devices_a_kind
        kind, mode = KINDS[at], _MODES_BY_CONTEXT[order[run]][at]
        value[run, :, device] = _working(kind, mode, run_readings, rng)
        if run >= clean_runs and rng.random() < FAULTY_DEVICES:
            onset, which = rng.integers(run_readings // 10, run_readings // 2), rng.integers(3)
            value[run, onset:, device] = _failing(FAULTS[which], kind, mode, run_readings, rng)[
                onset:
            ]
            fault[run, onset:, device] = which + 1

    run_of, tick, device_of = np.indices(shape).reshape(3, -1)
    kind_of, context_of = device_of // devices_a_kind, order[run_of]
    seconds = run_of * (run_readings + PAUSE_S * pause) + tick
    names = [f"{kind.name.split()[0]}-{n + 1:02}" for kind in KINDS for n in range(devices_a_kind)]
    readings = pl.select(
        time=pl.Series(START + seconds.astype("timedelta64[s]")),
        area=pl.lit("plant"),
        device=pl.Series(names).gather(device_of),
        kind=pl.Series([kind.name for kind in KINDS]).gather(kind_of),
        value=pl.Series(value.ravel()),
        context=pl.Series(MODES).gather(np.array(_MODES_BY_CONTEXT)[context_of, kind_of]),
        area_context=pl.Series(list(CONTEXTS)).gather(context_of),
    )
    event = np.where(fault.ravel(), run_of * devices + device_of, -1).astype(np.int32)
    return Simulated(readings, fault.ravel(), event)


def _working(kind: _Kind, mode: int, count: int, rng: np.random.Generator) -> Floats:
    cycle = np.sin(2 * np.pi * (np.arange(count) / kind.period + rng.random()))
    share: Floats = kind.levels[mode] + kind.swing * cycle + rng.normal(0, kind.noise, count)
    return np.round(share, 3) * kind.top


def _failing(fault: str, kind: _Kind, mode: int, count: int, rng: np.random.Generator) -> Floats:
    if fault == "contextual":  # Works well, but not as the area needs it to.
        return _working(kind, (mode + int(rng.integers(1, 4))) % len(MODES), count, rng)
    if fault == "behavioural":  # Every value is one that its kind gives; their sequence is not.
        modes = np.stack([_working(kind, other, count, rng) for other in range(len(MODES))])
        return modes[rng.integers(len(MODES), size=count), np.arange(count)]
    beyond = float(rng.choice([-1, 1]) * rng.uniform(1, 2))
    return _working(kind, mode, count, rng) + beyond * kind.top
