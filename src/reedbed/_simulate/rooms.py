"""Simulated sensors in rooms that people come and go in, and the demo's faults in them."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats


class NamedFault(NamedTuple):
    name: str
    device: str
    kind: str
    first: int  # Counted in the series' own readings.
    length: int
    reported: pl.Expr  # From the true `value`, and `age`, the readings since the first.


_value, _age = pl.col("value"), pl.col("age")

FAULTS = [
    NamedFault("a spike", "office-1", "temperature", 100, 1, _value + 6),
    NamedFault("an error code", "lab-2", "temperature", 300, 36, pl.lit(327.7)),
    NamedFault("a stuck sensor", "meeting-3", "co2", 420, 90, _value.filter(_age == 0).first()),
    NamedFault("an offset", "office-2", "humidity", 600, 150, _value - 7),
    NamedFault("a drift", "meeting-1", "temperature", 750, 250, _value + (_age + 1) / 80),
    NamedFault("a loose wire", "lab-1", "co2", 980, 80, _value + 150 * (_age**2).sin()),
]


def inject_faults(readings: pl.DataFrame) -> pl.DataFrame:
    """Return the readings as reported, with the name of any `fault` beside each."""
    table = readings.with_columns(fault=pl.lit(None, pl.String))
    for fault in FAULTS:
        in_series = (pl.col("device") == fault.device) & (pl.col("kind") == fault.kind)
        age = in_series.cum_sum().cast(pl.Int64) - 1 - fault.first
        during = _age.is_between(0, fault.length - 1)
        table = table.with_columns(age=pl.when(in_series).then(age)).with_columns(
            value=pl.when(during).then(fault.reported.round(2)).otherwise(_value),
            fault=pl.when(during).then(pl.lit(fault.name)).otherwise("fault"),
        )
    return table.drop("age")


ROOMS = {"office": 6, "lab": 3, "meeting": 9}  # People, when in use.
START, STEP = datetime(2025, 3, 3), timedelta(minutes=5)
STEPS_A_DAY = timedelta(days=1) // STEP
# How far sensors of one room differ, how noisy each is, and the decimals that it reports.
QUALITY = {"temperature": (0.4, 0.04, 2), "humidity": (2.0, 0.2, 1), "co2": (25.0, 6.0, 0)}


def simulate_readings(
    rng: np.random.Generator,
    steps: int,
    rooms: Mapping[str, int] = ROOMS,
    sensors: Collection[int] = (1, 2, 3),
    kinds: Collection[str] = tuple(QUALITY),
) -> pl.DataFrame:
    """A long table in time order. Each room has a capacity, and sensors with these numbers."""
    times = pl.datetime_range(START, START + (steps - 1) * STEP, STEP, eager=True)
    weather = _lagged(rng.normal(0, 25, steps), STEPS_A_DAY)
    series = []
    for room, capacity in rooms.items():
        climate = _room_climate(rng, steps, capacity, weather)
        for kind in kinds:
            truth, (bias, noise, decimals) = climate[kind], QUALITY[kind]
            for number in sensors:
                draught = _lagged(rng.normal(0, 6 * noise, steps), 24)
                values = truth + rng.normal(0, bias) + draught + rng.normal(0, noise, steps)
                names = {"area": room, "device": f"{room}-{number}", "kind": kind}
                series.append(
                    pl.DataFrame({"time": times, **names, "value": values.round(decimals)})
                )
    return pl.concat(series).sort("time", "device", "kind")


def _room_climate(
    rng: np.random.Generator, steps: int, capacity: int, weather: Floats
) -> dict[str, Floats]:
    day = np.arange(steps) / STEPS_A_DAY
    working = (day % 7 < 5) & (day % 1 > 8 / 24) & (day % 1 < 18 / 24)
    by_hour = rng.binomial(capacity, 0.6, steps)[(day * 24).astype(int)]
    people = working * by_hour
    sun = -np.cos(2 * np.pi * (day - 0.15))
    return {
        "temperature": 20 + 0.7 * sun + 0.5 * weather + _lagged(0.3 * people, 18),
        "humidity": 42 - 1.5 * sun + 3 * weather + _lagged(0.9 * people, 12),
        "co2": 430 + _lagged(95.0 * people, 9),
    }


def _lagged(target: Floats, steps: int) -> Floats:
    """A level that takes about `steps` to catch up with `target`, as a room's air does."""
    weights = np.exp(-np.arange(5 * steps) / steps)
    return np.convolve(target, weights / weights.sum())[: len(target)]
