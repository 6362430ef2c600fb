"""The peer of `sensors fit` and `check`: ioos_qc's QARTOD tests, with limits from the history.

python -m benchmarks.qartod_peer READINGS.parquet VERDICTS.parquet
"""

import sys

import numpy as np
import polars as pl
from ioos_qc import qartod

SERIES = ["device", "kind"]


def check(history: pl.DataFrame, readings: pl.DataFrame, leeway: float = 1) -> pl.DataFrame:
    """`leeway` scales the limits."""
    pasts = history.select(*SERIES, "value").partition_by(SERIES, as_dict=True)
    flags = np.empty(len(readings), np.uint8)
    numbered = readings.select(*SERIES, "time", "value").with_row_index()
    for name, series in numbered.partition_by(SERIES, as_dict=True).items():
        flags[series["index"]] = _flags(pasts[name]["value"].to_numpy(), series, leeway)
    return readings.with_columns(flag=flags)


def _flags(past: np.ndarray, series: pl.DataFrame, leeway: float) -> np.ndarray:
    time, value = series["time"].to_numpy(), series["value"].to_numpy()
    interval = (time[1] - time[0]) / np.timedelta64(1, "s")
    usual, held = np.quantile(np.abs(np.diff(past)), 0.999), 10 * leeway * interval
    margin, step = leeway * np.ptp(past) / 4, leeway * usual
    tests = [
        qartod.gross_range_test(value, (past.min() - margin, past.max() + margin)),
        qartod.spike_test(value, step, 2 * step),
        qartod.flat_line_test(value, time, held, 2 * held, usual / 100),
        qartod.rate_of_change_test(value, time, step / interval),
    ]
    return qartod.qartod_compare(tests)


if __name__ == "__main__":
    table = pl.read_parquet(sys.argv[1])
    check(table, table).write_parquet(sys.argv[2])
