"""The default sensor method beside simple rules and SaQC, on real sites with no model or options.

python -m benchmarks.accuracy.sites [SITE]... [--weights FILE]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import real_data
from reedbed import sensors
from reedbed.sensors._default import network
lazy from benchmarks import saqc_peer

SERIES = ["area", "device", "kind"]
FILL_VALUES = [999.0, 999.9, 6999.0, 7999.0, 9999.0, 99999.0]
SPELL_GAP = 5  # False alarms this close belong to one spell.
value, faulty, rejected = pl.col("value"), pl.col("faulty"), pl.col("rejected")


def far_from(site: pl.DataFrame, reference: pl.Expr, sigmas: float) -> pl.Series:
    miss = pl.col("miss")
    site = site.with_columns(miss=value - reference)
    site = site.with_columns((miss - miss.median().over(SERIES)).abs())
    sigma = 1.4826 * miss.median().over(SERIES)
    return site.select((sigma > 0) & (miss >= sigmas * sigma)).to_series()


def peers(site: pl.DataFrame) -> Iterator[tuple[str, str, pl.Series]]:
    """Each peer's name, one of its settings, and what it then rejects."""
    runs = site.with_columns(run=value.rle_id().over(SERIES))
    for count in (5, 10, 30, 100, 300):
        yield "repeats", f"{count}", runs.select(pl.len().over(*SERIES, "run") >= count).to_series()
    rolling = value.rolling_median(25, min_samples=1, center=True).over(SERIES)
    references = {"rolling": rolling, "area": value.median().over("area", "kind", "time")}
    for (name, reference), sigmas in product(references.items(), (1.5, 2, 3, 6, 10, 20)):
        yield f"{name} median", f"{sigmas} sigmas", far_from(site, reference, sigmas)
    found = [
        {
            setting: saqc_peer.rejected(site, partial(test, **{name: setting}))
            for setting in settings
        }
        for test, name, settings in (
            (saqc_peer.constants, "repeats", (10, 30, 100, 300)),
            (saqc_peer.outliers, "thresh", (None, 1.25, 1.5, 2, 3)),
        )
    ]
    for (count, constant), (thresh, outlying) in product(*(own.items() for own in found)):
        yield "SaQC", f"{count} repeats, outlier factor {thresh}", constant | outlying


def best_peers(paths: list[Path]) -> pl.DataFrame:
    """F1 on the sites with faults, at each peer's best setting over all. Fill values count too."""
    rows = []
    for path in paths:
        if (site := pl.read_parquet(path))["faulty"].any():
            for name, setting, own in peers(site):
                f1 = score(site, own | site["value"].abs().is_in(FILL_VALUES))["f1"]
                rows.append({"peer": name, "setting": setting, "site": path.stem, "f1": f1})
    table = pl.DataFrame(rows).with_columns(mean=pl.col("f1").mean().over("peer", "setting"))
    table = table.pivot("site", values="f1").sort("mean", descending=True)
    return table.unique("peer", keep="first", maintain_order=True)


def default(site: pl.DataFrame, *, causal: bool) -> pl.Series:
    return ~sensors.check(site.drop("faulty"), causal=causal).verdicts["credible"]


def score(site: pl.DataFrame, verdicts: pl.Series) -> dict[str, float | None]:
    judged = site.with_columns(rejected=verdicts).drop_nulls("faulty")
    sound = judged.filter(~faulty)
    caught, wrong = judged.select(a=(faulty & rejected).sum(), b=(faulty != rejected).sum()).row(0)
    alarms = judged.sort(*SERIES, "time").with_row_index().filter(rejected & ~faulty)
    spells = np.cumsum(np.diff(alarms["index"].cast(pl.Int64), prepend=0) > SPELL_GAP)
    peaks = sound.filter(value > value.quantile(0.99).over(SERIES))
    return {
        "f1": 2 * caught / (2 * caught + wrong) if judged["faulty"].any() else None,
        "false %": 100 * sound["rejected"].mean(),
        "peaks %": 100 * peaks["rejected"].mean(),
        "longest": np.bincount(spells, minlength=1).max(),
    }


def measure(path: Path) -> dict[str, object]:
    site = pl.read_parquet(path)
    live = score(site, default(site, causal=True))
    return {
        "site": path.stem,
        **score(site, default(site, causal=False)),
        **{f"live {name}": figure for name, figure in live.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=["*"])
    parser.add_argument("--weights", type=Path, default=network.SHIPPED, help="Other weights.")
    asked = parser.parse_args()
    network.SHIPPED = asked.weights
    paths = [path for name in asked.sites for path in real_data().glob(f"sites/{name}.parquet")]
    rows = pl.DataFrame([measure(path) for path in sorted(paths)])
    pl.Config(tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, float_precision=2)
    pl.Config(
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=300,
        fmt_str_lengths=40,
    )
    for part in rows.with_columns(sound=pl.col("f1").is_null()).partition_by("sound"):
        print(pl.concat([part, part.mean()], how="vertical_relaxed").drop("sound"))
    if rows["f1"].count():
        print(best_peers(sorted(paths)))


if __name__ == "__main__":
    main()
