"""Few enough readings to plot each series whole, with every spike still among them.

A series is cut into runs of equally many readings. Of each run, the lowest and highest credible
reading are kept, and the lowest and highest rejected one.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from reedbed._core.arrays import Indices, Integers, Mask, Octets, record
from reedbed._core.kernels import kernel
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    Batch,
    Codes,
    Judgement,
    Records,
    Roster,
    Values,
)
from reedbed.sensors._tables import decode, decode_contexts

RUNS = 170_000  # Shared among the series.
FEWEST_RUNS = 100  # Of a series with rejected readings, however many series there are.

POINT = record(
    *(("time", np.int64), "value", "expected"),
    *(("series", np.int32), ("context", np.int32), ("credible", np.bool_)),
)


def thinned(batch: Batch, judgement: Judgement, counts: Integers, share: float) -> Records:
    """`batch` is in time order, and part of series of `counts` readings. Each has this `share`."""
    rejected = judgement.flag > LAST_CREDIBLE_FLAG
    runs = np.full(len(counts), math.ceil(share * RUNS))
    runs[batch.series[rejected]] = max(runs[0], FEWEST_RUNS)
    kept = np.zeros(len(rejected), bool)
    extremes = np.full((len(counts), 4), -1, np.intp)
    lengths = -(-counts // runs)
    _keep_extremes(
        batch.series, batch.value, judgement.flag, lengths, lengths.copy(), extremes, kept
    )
    kept[extremes[extremes >= 0]] = True  # Those of the unfinished runs.
    rows = np.flatnonzero(kept)
    points = np.empty(len(rows), POINT)
    points["time"], points["series"], points["value"] = batch.take(rows)
    points["expected"], points["credible"] = judgement.expected[rows], ~rejected[rows]
    points["context"] = -1 if judgement.context is None else judgement.context[rows]
    return points


@kernel
def _keep_extremes(
    numbers: Codes,
    values: Values,
    flags: Octets,
    lengths: Integers,
    left: Integers,
    extremes: Indices,
    kept: Mask,
) -> None:
    for row in range(len(numbers)):
        series, value = numbers[row], values[row]
        if math.isfinite(value):
            lowest = 2 * (flags[row] > LAST_CREDIBLE_FLAG)
            for slot, sign in ((lowest, 1.0), (lowest + 1, -1.0)):
                held = extremes[series, slot]
                if held < 0 or sign * value < sign * values[held]:
                    extremes[series, slot] = row
        left[series] -= 1
        if left[series] == 0:
            left[series] = lengths[series]
            for slot in range(4):
                if extremes[series, slot] >= 0:
                    kept[extremes[series, slot]], extremes[series, slot] = True, -1


def overview_table(
    points: Records, roster: Roster, clock: pl.Datetime, contexts: Sequence[str]
) -> pl.DataFrame:
    table = decode(Batch(*(points[field].copy() for field in Batch._fields)), roster, clock)
    expected = pl.Series("expected", points["expected"].copy(), nan_to_null=True)
    table = table.with_columns(expected, credible=points["credible"].copy())
    codes = points["context"].copy()
    return table.with_columns(decode_contexts(codes, contexts)) if contexts else table
