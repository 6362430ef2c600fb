"""`Screen.feed`: a table of readings in, and the verdicts of the ticks that it closes out."""

from datetime import datetime
from typing import TypeAlias

import numpy as np
import polars as pl

from reedbed._io.frames import Frame, like, to_polars
from reedbed._io.read import read_table
from reedbed.sensors._method import NAME_COLUMNS, Batch, Judgement, Roster
from reedbed.sensors._model import Model
from reedbed.sensors._tables import decode, encode, time_type, verdict_table
from reedbed.sensors._ticks import OpenTick, group_ticks

OpenTicks: TypeAlias = dict[str | None, OpenTick]

REQUIRED = ("time", "device", "kind", "value")


def feed(model: Model, open_ticks: OpenTicks, table: Frame, flush: bool) -> Frame:
    roster = model.roster
    readings = _long_readings(table) if len(table) else _no_readings(table, open_ticks)
    batch = encode(readings, roster)
    areas = list(open_ticks) if flush else _areas_in(batch, roster)
    if waited := [open_ticks.pop(area) for area in areas if area in open_ticks]:
        earlier = _as_batch(sorted(waited, key=lambda tick: tick.nanoseconds))
        readings = pl.concat([decode(earlier, roster, time_type(readings["time"])), readings])
        batch = Batch.joined([earlier, batch])

    order, last_ticks = group_ticks(batch.time, roster.area[batch.series])
    closed, times = np.ones(len(order), bool), readings["time"]
    for rows in () if flush else (order[span] for span in last_ticks):
        closed[rows] = False
        tick = _as_tick(batch.take(rows), times[rows.item(0)])
        open_ticks[roster.names[tick.series[0]].area] = tick

    order = order[closed[order]]
    judged = model.judge(*batch.take(order))
    judgement = Judgement.empty(len(order), with_context=judged.context is not None)
    if closed[: len(order)].all():  # In a stream that is in time order, only the end waits.
        readings = readings.head(len(order))
    else:
        readings, order = readings.filter(closed), np.cumsum(closed)[order] - 1
    judgement.put(order, judged)
    verdicts = verdict_table(readings, judgement, model.method.contexts)
    return like(table, verdicts, same_rows=flush and not waited)


def _long_readings(source: Frame) -> pl.DataFrame:
    """Unlike a file's, a piece's layout is never guessed: the guess would depend on the cut."""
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


def _no_readings(table: Frame, open_ticks: OpenTicks) -> pl.DataFrame:
    clock = to_polars(table).schema.get("time")
    if not isinstance(clock, pl.Datetime):
        moments = [tick.time for tick in open_ticks.values() if isinstance(tick.time, datetime)]
        clock = pl.Series(moments[:1]).dtype if moments else pl.Datetime("us")
    return pl.DataFrame(
        schema={"time": clock, **dict.fromkeys(NAME_COLUMNS, pl.String), "value": pl.Float64}
    )


def _areas_in(batch: Batch, roster: Roster) -> list[str | None]:
    present = np.zeros(len(roster), bool)
    present[batch.series] = True
    names = list(roster.areas)
    return [names[code] for code in np.unique(roster.area[present]).tolist()]


def _as_tick(batch: Batch, moment: datetime) -> OpenTick:
    series, values = batch.series.tolist(), batch.value.tolist()
    return OpenTick(moment, batch.time.item(0), series, values, [None] * len(series))


def _as_batch(ticks: list[OpenTick]) -> Batch:
    return Batch(
        np.array([tick.nanoseconds for tick in ticks for _ in tick.series], np.int64),
        np.array([series for tick in ticks for series in tick.series], np.int32),
        np.array([value for tick in ticks for value in tick.values]),
    )
