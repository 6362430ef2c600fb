"""A peer of `sensors check`: SaQC's tests for constant values and for outliers, on each series.

python -m benchmarks.saqc_peer READINGS.parquet VERDICTS.parquet
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl
import saqc

type Test = Callable[[saqc.SaQC], saqc.SaQC]


def constants(qc: saqc.SaQC, repeats: int) -> saqc.SaQC:
    return qc.flagConstants("value", window=repeats)


def outliers(qc: saqc.SaQC, thresh: float | None) -> saqc.SaQC:
    """By the local outlier factor, which picks its own threshold if it is given none."""
    return qc.flagUniLOF("value", thresh=thresh)


def rejected(readings: pl.DataFrame, test: Test) -> pl.Series:
    found = np.zeros(len(readings), bool)
    usable = readings.with_row_index().drop_nulls("value")
    for series in usable.partition_by("area", "device", "kind"):
        series = series.unique("time", keep="first").sort("time")
        values = pd.Series(series["value"].to_numpy(), series["time"].to_numpy())
        with warnings.catch_warnings(action="ignore"):
            flags = test(saqc.SaQC({"value": values})).flags["value"]
        found[series["index"]] = flags.to_numpy() > saqc.UNFLAGGED
    return pl.Series(found)


if __name__ == "__main__":
    table = pl.read_parquet(sys.argv[1])
    both = rejected(table, lambda qc: outliers(constants(qc, 100), 1.25))  # Its best settings.
    table.with_columns(rejected=both).write_parquet(sys.argv[2])
