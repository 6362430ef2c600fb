"""The area-context method beside its baselines and the default, on simulated and real data."""

import os

import polars as pl

from benchmarks.harness import real_data
from reedbed import sensors
from reedbed._simulate import plant
from reedbed.sensors import _trials as trials
from reedbed.sensors._method import Options
from reedbed.sensors._study import compare

SEEDS = (0, 1, 2)
REAL_SETS = ("room", "beijing", "wsn", "skab")


def simulated(seed: int, **shape) -> pl.DataFrame:
    trial = trials.simulated_trial(plant.simulate(seed=seed, **shape))
    scores, _ = compare([trial], sensors.Parameters(), Options(), sweeps=False, jobs=None)
    return scores.drop("parameter", "setting")


def show(title: str, runs: list[pl.DataFrame]) -> None:
    print(f"\n{title}; the mean of {len(runs)} seeds")
    print(pl.concat(runs).group_by("method", maintain_order=True).mean())


def main() -> None:
    pl.Config(tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, float_precision=3)
    pl.Config(tbl_hide_dataframe_shape=True, tbl_cols=-1, tbl_width_chars=200)
    show("Simulated plant, resting between runs", [simulated(seed) for seed in SEEDS])
    show("Simulated plant, never resting", [simulated(seed, pause=False) for seed in SEEDS])
    for name in REAL_SETS if os.environ.get("REEDBED_DATA") else ():
        readings = pl.read_parquet(real_data() / "readings" / f"{name}.parquet")
        show(name, [sensors.study(readings, sweeps=False, seed=seed).methods for seed in SEEDS])


if __name__ == "__main__":
    main()
