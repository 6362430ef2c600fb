"""Filled values, the interval around `expected`, and checking a day at a time with a state."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.accuracy.sensors import FAULTY_SHARE, SETS, sound_readings, table
from benchmarks.harness import real_data
from reedbed import sensors
from reedbed.sensors import _trials as trials

SEEDS = range(10, 15)
SERIES = ["area", "device", "kind"]
truth, credible = pl.col("truth"), pl.col("credible")


def with_truth(verdicts: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("time").dt.replace_time_zone(None).dt.cast_time_unit("ns")
    known = readings.select(time, pl.col(SERIES).cast(pl.String), truth="value").unique(
        ["time", *SERIES]
    )
    return verdicts.join(
        known, on=["time", *SERIES], how="left", nulls_equal=True, maintain_order="left"
    )


def estimates(name: str, seed: int, folder: Path) -> dict[str, object]:
    readings, path = sound_readings(name), folder / "filled.parquet"
    trial = trials.injected_trial(readings, FAULTY_SHARE, seed)
    model, later = sensors.fit(table(trial, trial.history)), table(trial, trial.test)
    both = with_truth(sensors.check(later, model=model, filled=path, force=True).verdicts, readings)
    live = with_truth(sensors.check(later, model=model, causal=True).verdicts, readings)
    line = pl.when(credible).then("value").interpolate_by("time").forward_fill().backward_fill()
    both = both.with_columns(filled=pl.read_parquet(path)["value"], line=line.over(SERIES))
    both = both.with_columns(spread=truth.std().over(SERIES))
    caught = ~credible & pl.Series(trial.fault > 0)
    wanted = both.filter(caught, (pl.col("kind") == "temperature") | (name != "room"))
    miss = (pl.col("filled", "line") - truth).abs() / pl.col("spread")
    misses = wanted.drop_nulls("filled").select(miss.mean())
    inside = truth.is_between("expected_low", "expected_high")
    return {
        "data": name,
        "filled": wanted["filled"].count() / len(wanted),
        "error against a line": misses["filled"].item() / misses["line"].item(),
        "holds, all": both.select(inside.mean()).item(),
        "holds, caught": both.filter(caught).select(inside.mean()).item(),
        "live, all": live.select(inside.mean()).item(),
        "live, caught": live.filter(caught).select(inside.mean()).item(),
    }


def daily(month: int, folder: Path) -> dict[str, object]:
    """Start on one month of a river, and go on a day at a time through the next."""
    site = pl.read_parquet(real_data() / "sites/logan_river.parquet").sort("time")
    history, later = (site.filter(pl.col("time").dt.month() == at) for at in (month, month + 1))
    days = [day for _, day in later.group_by(pl.col("time").dt.date(), maintain_order=True)]
    state = folder / f"{month}.npz"
    _, *runs = (sensors.check(part.drop("faulty"), state=state) for part in (history, *days))
    flags = pl.concat(run.verdicts["flag"] for run in runs).filter(~later["faulty"])
    return {"month": month + 1, "good, rejected or unjudged %": 100 * (flags != 1).mean()}


def main() -> None:
    pl.Config(tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, float_precision=3)
    pl.Config(tbl_hide_dataframe_shape=True, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200)
    with tempfile.TemporaryDirectory() as scratch:
        rows = [estimates(name, seed, Path(scratch)) for name in SETS for seed in SEEDS]
        print(pl.DataFrame(rows).group_by("data", maintain_order=True).mean())
        print(pl.DataFrame([daily(month, Path(scratch)) for month in range(1, 11)]))


if __name__ == "__main__":
    main()
