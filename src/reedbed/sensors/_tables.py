"""Tables of readings to the arrays that methods take, and their verdicts back to tables.

A stream calls these for every batch, so they use indexing. `select` or `gather` would start polars'
query engine, whose fixed cost is that of judging a thousand readings.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._conventions.times import NANOSECONDS
from reedbed._io.distinct import Distinct
from reedbed._io.frames import Frame
from reedbed._io.read import read_table
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    LATEST,
    NAME_COLUMNS,
    REASON_WORDS,
    Batch,
    Codes,
    Judgement,
    Roster,
    Times,
    out_of_era,
)
from reedbed.sensors._spellings import match_names

REQUIRED = ("time", "device", "kind", "value")
REASONS = pl.Series("reason", REASON_WORDS, pl.Enum(REASON_WORDS))


def long_readings(source: Frame) -> pl.DataFrame:
    """A piece of a stream. Its layout is never guessed, as the guess would depend on the cut."""
    table = read_table(source)
    time, device, kind, value = (table.cells[table.column(name)] for name in REQUIRED)
    area = table.find("area")
    areas = table.cells[area] if area else pl.repeat(None, len(time), dtype=pl.String, eager=True)
    numbers = value if value.dtype == pl.Float64 else table.numbers(value.name)
    columns = {
        "time": time if time.dtype == pl.Datetime else table.times(time),
        "area": areas.cast(pl.String),
        "device": device.cast(pl.String),
        "kind": kind.cast(pl.String),
        "value": pl.Series(numbers.to_numpy(), nan_to_null=True),
    }
    readings = pl.DataFrame([column.alias(name) for name, column in columns.items()])
    for name in ("time", "device", "kind"):
        if readings[name].has_nulls():
            row = readings[name].is_null().arg_true()[0]
            raise table.error(f'"{name}" is empty', "Fill it in or leave the row out", row)
    return readings


def no_readings(clock: pl.DataType) -> pl.DataFrame:
    names = dict.fromkeys(NAME_COLUMNS, pl.String)
    return pl.DataFrame(schema={"time": clock, **names, "value": pl.Float64})


def encode(readings: pl.DataFrame, roster: Roster) -> Batch:
    """Number the readings' series, enrolling new ones as they appear."""
    names = Distinct(pl.DataFrame([readings[column] for column in NAME_COLUMNS]))
    numbers = np.array([roster.number(*name) for name in names.rows.rows()], np.int32)
    value = readings["value"].to_numpy(writable=True)
    return Batch(_nanoseconds(readings["time"]), numbers.take(names.places()), value)


def encode_whole(readings: pl.DataFrame, roster: Roster) -> Batch:
    """Like `encode`, but blind to the order of the rows and to how names are spelt."""
    spelt = Roster()
    batch = encode(readings, spelt)
    return batch.renumbered(match_names(spelt, np.bincount(batch.series), roster, [batch]))


def _nanoseconds(time: pl.Series) -> Times:
    factor = NANOSECONDS[time_type(time).time_unit]
    counts: Times = time.to_numpy().view(np.int64)
    if len(counts) and max(int(counts.max()), -int(counts.min())) * factor > LATEST:
        row = int(np.abs(counts).argmax())
        raise out_of_era(time.slice(row, 1).cast(pl.String).item())
    return counts * factor


def time_type(time: pl.Series) -> pl.Datetime:
    assert isinstance(time.dtype, pl.Datetime)
    return time.dtype


def decode_times(time: Times, clock: pl.Datetime) -> pl.Series:
    return pl.Series("time", time // NANOSECONDS[clock.time_unit]).cast(clock)


def decode_names(series: Codes, roster: Roster) -> pl.DataFrame:
    present = np.zeros(len(roster), bool)
    present[series] = True
    names = [roster.names[number] for number in np.flatnonzero(present).tolist()]
    place = pl.Series((np.cumsum(present, dtype=np.uint32) - 1)[series])
    return pl.DataFrame(
        [
            pl.Series(column, [name[at] for name in names], pl.String)[place]
            for at, column in enumerate(NAME_COLUMNS)
        ]
    )


def decode_reasons(codes: NDArray[np.uint8]) -> pl.Series:
    return REASONS[pl.Series(codes.astype(np.uint32))]


def decode(batch: Batch, roster: Roster, clock: pl.Datetime) -> pl.DataFrame:
    """The readings that `encode` was given."""
    time, names = decode_times(batch.time, clock), decode_names(batch.series, roster)
    return pl.DataFrame([time, *names, pl.Series("value", batch.value, nan_to_null=True)])


def verdict_table(
    readings: pl.DataFrame, judgement: Judgement, contexts: Sequence[str]
) -> pl.DataFrame:
    """The table that `check` writes."""
    columns = [
        *(readings[name] for name in ("time", *NAME_COLUMNS, "value")),
        pl.Series("credible", judgement.flag <= LAST_CREDIBLE_FLAG),
        pl.Series("flag", judgement.flag),
        decode_reasons(judgement.reason),
        pl.Series("score", judgement.score, nan_to_null=True),
        pl.Series("expected", judgement.expected, nan_to_null=True),
    ]
    if judgement.context is not None:
        columns.append(decode_contexts(judgement.context, contexts))
    low, high = judgement.expected - judgement.margin, judgement.expected + judgement.margin
    columns.append(pl.Series("expected_low", low, nan_to_null=True))
    columns.append(pl.Series("expected_high", high, nan_to_null=True))
    return pl.DataFrame(columns)


def decode_contexts(codes: Codes, contexts: Sequence[str]) -> pl.Series:
    return pl.Series("context", [*contexts, None], pl.String).gather(codes)  # -1 picks the null.
