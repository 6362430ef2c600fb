"""The default sensor method beside two peers, on real readings with injected faults."""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks import qartod_peer
from benchmarks.harness import real_data
from reedbed import sensors
from reedbed._simulate.faults import Fault
from reedbed.sensors import _trials as trials
from reedbed.sensors._area_context.baselines import Predictions
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, NAME_COLUMNS, Batch
from reedbed.sensors._trials import Trial

SEEDS = range(3)
SETS = ("room", "beijing", "wsn", "skab")
FAULTY_SHARE = 0.05


def default(trial: Trial, *, with_model: bool, causal: bool) -> NDArray[np.bool_]:
    model = sensors.fit(table(trial, trial.history)) if with_model else None
    checked = sensors.check(table(trial, trial.test), model=model, causal=causal)
    return ~checked.verdicts["credible"].to_numpy()


def table(trial: Trial, batch: Batch) -> pl.DataFrame:
    names = pl.DataFrame(trial.roster.names, NAME_COLUMNS, orient="row")[batch.series]
    return names.with_columns(time=batch.time.astype("datetime64[ns]"), value=batch.value)


def qartod_tests(trial: Trial, leeway: float) -> NDArray[np.bool_]:
    history, test = table(trial, trial.history), table(trial, trial.test)
    flags = qartod_peer.check(history, test, leeway)["flag"]
    return flags.to_numpy() > LAST_CREDIBLE_FLAG


def area_median(trial: Trial, limit: float) -> NDArray[np.bool_]:
    """A robust z-score of the distance from the median of the other devices' latest readings."""
    readings = table(trial, Batch.joined([trial.history, trial.test])).with_row_index("row")
    distance = np.empty(len(readings))
    for peers in readings.partition_by("area", "kind"):
        latest = peers.pivot("device", index="time", values="value").fill_null(strategy="forward")
        for (device,), own in peers.partition_by("device", as_dict=True).items():
            others = latest.drop("time", device).columns
            median = pl.concat_list(others).list.median() if others else pl.lit(0.0)
            joined = own.join(latest, on="time", maintain_order="left")
            distance[own["row"]] = joined.select(pl.col("value") - median).to_series()
    past = pl.col("distance").filter(pl.col("row") < len(trial.history.time))
    step = pl.col("value").unique().sort().diff().median()
    scale = pl.max_horizontal((past.quantile(0.75) - past.quantile(0.25)) / 1.349, step)
    z = ((pl.col("distance") - past.median()).abs() / scale).over(NAME_COLUMNS)
    scores = readings.with_columns(distance=pl.Series(distance).fill_nan(None)).select(z)
    return scores.to_series().to_numpy()[len(trial.history.time) :] > limit


METHODS = {
    "default": partial(default, with_model=True, causal=False),
    "default, no model": partial(default, with_model=False, causal=False),
    "default, live": partial(default, with_model=True, causal=True),
    "default, live from cold": partial(default, with_model=False, causal=True),
    **{f"z-score: {z}": partial(area_median, limit=z) for z in (2.5, 3.5, 5, 7, 10, 15, 25)},
    **{
        f"QARTOD: {leeway}": partial(qartod_tests, leeway=leeway)
        for leeway in (0.5, 1, 2, 4, 8, 16)
    },
}


def sound_readings(name: str) -> pl.DataFrame:
    """wsn's own faults are scored apart; skab's labels mark real events."""
    readings = pl.read_parquet(real_data() / "readings" / f"{name}.parquet")
    return readings.filter(~pl.col("fault")) if name == "wsn" else readings


def measure(name: str) -> list[dict[str, object]]:
    readings, rows = sound_readings(name), []
    for seed in SEEDS:
        trial = trials.injected_trial(readings, FAULTY_SHARE, seed)
        drifting = trial.harmful & (trial.fault == Fault.DRIFT)
        for method, run in METHODS.items():
            rejected = run(trial)
            score = trials.score(trial, Predictions(rejected))
            figures = {key: score[key] for key in ("f1", "false_alarms")}
            drift = rejected[drifting].mean() if drifting.any() else None
            rows.append({"data": name, "method": method, **figures, "drift_recall": drift})
    return rows


def published_events() -> float:
    """The untouched wsn readings, against their publishers' labels."""
    readings = pl.read_parquet(real_data() / "readings" / "wsn.parquet").sort("time")
    known = pl.col("time") <= pl.col("time").quantile(trials.HISTORY_SHARE).over("area")
    later = readings.filter(~known)
    model = sensors.fit(readings.filter(known).drop("fault"))
    rejected = ~sensors.check(later.drop("fault"), model=model).verdicts["credible"]
    caught = (rejected & later["fault"]).sum()
    return 2 * caught / (rejected.sum() + later["fault"].sum())


def main() -> None:
    pl.Config(tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, float_precision=3)
    pl.Config(tbl_hide_dataframe_shape=True, tbl_rows=-1, fmt_str_lengths=40)
    rows = pl.DataFrame([row for name in SETS for row in measure(name)])
    means = rows.group_by("data", "method", maintain_order=True).mean()
    peer = pl.col("method").str.split(":").list.first()  # Each gets its best setting on each set.
    print(means.filter(pl.col("f1") == pl.col("f1").max().over("data", peer)))
    print(f"wsn against its publishers' labels: F1 {published_events():.3f}")


if __name__ == "__main__":
    main()
