"""Stretches of real, sound readings, seen in the many ways that a user might have logged them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from reedbed._core.arrays import rows_by_code
from reedbed._simulate.faults import log_uniform
from reedbed.sensors._method import Batch, Roster
from reedbed.sensors._tables import encode_whole

# Only sets whose terms allow it. The method's page credits them.
SITES = ("logan_river", "ndbc_buoys", "neon_creek", "nerrs_weather", "nyc_airports", "house_meters")
STRIDES = (1, 1, 1, 1, 2, 3, 4, 8)
MOST_DEVICES = (1, 1, 2, 3, 99, 99)
FEWEST_READINGS = 300


class Background:
    """One site, without the readings that its publisher marked as faulty or did not judge."""

    def __init__(self, path: Path) -> None:
        self.roster = Roster()
        table = pl.read_parquet(path).filter(~pl.col("faulty"), pl.col("value").is_finite())
        self.batch = encode_whole(table.sort("time"), self.roster)
        self.rows = rows_by_code(self.batch.series, len(self.roster))

    def draw(self, rng: np.random.Generator, area: str, roster: Roster) -> Iterator[Batch]:
        """Some of one area's devices over some period, enrolled in `roster` as `area`."""
        lead = rng.integers(len(self.roster))
        stride = int(rng.choice(STRIDES))
        clock = self.batch.time[self.rows[lead]]
        length = min(int(stride * log_uniform(rng, 1500, 7000)), len(clock) - 1)
        # Some periods are in two parts, as when a gateway starts from last season's model.
        parts = 2 if rng.random() < 0.15 and len(clock) > 3 * length else 1
        starts = rng.integers(len(clock) - length // parts, size=parts)
        periods = [(clock[start], clock[start + length // parts]) for start in starts]

        in_area = self.roster.area == self.roster.area[lead]
        devices = rng.permutation(np.unique(self.roster.device[in_area]))
        anonymous, flipped = rng.random() < 0.5, rng.random() < 0.15
        for number in np.flatnonzero(
            np.isin(self.roster.device, devices[: rng.choice(MOST_DEVICES)])
        ):
            time, _, value = self.batch.take(self.rows[number][::stride])
            within = np.any([(first <= time) & (time <= last) for first, last in periods], axis=0)
            if within.sum() >= FEWEST_READINGS:
                _, device, kind = self.roster.names[number]
                kind = f"kind {self.roster.kind[number]}" if anonymous or flipped else kind
                series = np.full(len(time), roster.number(area, device, kind), np.int32)
                yield Batch(time, series, -value if flipped else value).take(within)
