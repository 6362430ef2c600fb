"""Traces as tables of `time`, `size`, and `direction` or else `source` and `destination`."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from reedbed._conventions.times import in_iso
from reedbed._core.arrays import Floats, Integers, Mask
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._io.infer.times import epoch_unit
from reedbed._io.table import Table
from reedbed.files import Dialect
from reedbed.traffic._traces.trace import LARGEST_PACKET, Trace

type TimeLike = float | str | datetime
"""Seconds since 1970, or a timestamp."""

# Ours, and then those of Wireshark's packet list and of tshark's fields.
TIMES = ("time", "timestamp", "frame.time_epoch", "frame.time_relative", "_ws.col.Time")
SIZES = ("size", "length", "frame.len", "len", "_ws.col.Length")
ENDS = (
    *(("source", "destination"), ("src", "dst"), ("eth.src", "eth.dst"), ("ip.src", "ip.dst")),
    *(("src ip", "dst ip"), ("source ip", "destination ip")),
    ("_ws.col.Source", "_ws.col.Destination"),
)
LATEST_SECOND = 9e9  # The year 2255. Larger numbers are in some other unit.
DIRECTIONS = {
    **dict.fromkeys(("1", "1.0", "true", "sent", "out"), True),
    **dict.fromkeys(("0", "0.0", "false", "received", "in"), False),
}


@dataclass(frozen=True, eq=False)
class Times:
    """A column of times as seconds, and its type if it held timestamps instead."""

    seconds: Floats
    stamps: pl.Datetime | None = None

    @classmethod
    def read(cls, table: Table, column: str) -> Self:
        """Plain numbers are seconds, from any origin. Timestamps with no zone are taken as UTC."""
        numbers = _numbers_if_any(table, column)
        if numbers is not None and _are_seconds(table, numbers):
            return cls(_complete(table, numbers).to_numpy())
        stamps = _complete(table, table.times(column))
        zone = "UTC" if getattr(stamps.dtype, "time_zone", None) else None
        seconds = stamps.dt.epoch("us").to_numpy() / 1e6
        return cls(seconds, pl.Datetime("us", zone) if numbers is None else None)

    def column(self, name: str) -> pl.Series:
        if self.stamps is None:
            return pl.Series(name, self.seconds.round(6))
        return pl.Series(name, np.rint(self.seconds * 1e6).astype(np.int64)).cast(self.stamps)


def seconds_of(time: TimeLike, parameter: str, dialect: Dialect | None) -> float:
    """The value of a parameter such as `start`, read as a cell of a trace would be."""
    table = Table(pl.DataFrame({parameter: [time]}), dialect=dialect or Dialect())
    try:
        return float(Times.read(table, parameter).seconds[0])
    except InputError as error:
        cause = error.cause.replace("in column", "for").replace(f'"{parameter}"', f"`{parameter}`")
        raise InputError(cause, error.fix) from None


def read_columns(table: Table) -> tuple[Times, Integers]:
    """Each row's time and size, in the table's order."""
    time, size = (_column(table, *wanted) for wanted in enumerate([TIMES, SIZES]))
    return Times.read(table, time), _sizes(table, size)


def read_ends(table: Table) -> list[tuple[pl.Series, pl.Series]]:
    """The senders and receivers, by each kind of address, of a table that has no directions."""
    found = [] if table.find("direction") else [tuple(map(table.find, pair)) for pair in ENDS]
    return [
        (table.text(source).str.to_lowercase(), table.text(destination).str.to_lowercase())
        for source, destination in found
        if source and destination
    ]


def _column(table: Table, place: int, names: tuple[str, ...]) -> str:
    is_plain_array = table.cells.columns == ["0", "1", "2"]
    return str(place) if is_plain_array else table.find(*names) or table.column(names[0])


def trace_table(trace: Trace, stamps: pl.Datetime | None = None) -> pl.DataFrame:
    time = Times(trace.time, stamps).column("time")
    return pl.DataFrame({"time": time, "size": trace.size, "direction": trace.sent.astype(np.int8)})


def _numbers_if_any(table: Table, column: str) -> pl.Series | None:
    if table.cells[column].dtype.is_temporal():
        return None
    if time_format := table.dialect.time_format:
        with suppress(ValueError):  # Digits that have the format are no seconds.
            in_iso(str(table.cells[column][0]), time_format)
            return None
    parsed = table.parse(column)
    return None if len(parsed.strays) else parsed.values.alias(column)


def _are_seconds(table: Table, numbers: pl.Series) -> bool:
    if table.dialect.epoch or (numbers.abs() >= LATEST_SECOND).any():
        return False
    if epoch_unit(numbers) == "excel":
        cause = f'the times in column "{numbers.name}" may be seconds, or spreadsheet dates'
        raise table.error(cause, 'Pass `Dialect(epoch="s")` or `Dialect(epoch="excel")`')
    return True


def _complete(table: Table, values: pl.Series) -> pl.Series:
    if values.has_nulls():
        row = values.is_null().arg_max()
        raise table.error(f'column "{values.name}" is empty', "Fill it in or drop the row", row)
    return values


def _sizes(table: Table, column: str) -> Integers:
    sizes = _complete(table, table.numbers(column).alias(column)).to_numpy()
    wrong = (sizes != np.rint(sizes)) | (sizes < 1) | (sizes > LARGEST_PACKET)
    if wrong.any():
        row = int(wrong.argmax())
        fix = f"Give whole bytes on the wire, from 1 to {LARGEST_PACKET:,}"
        raise table.error(f"{sizes[row]:g} is not a packet's size", fix, row)
    return sizes.astype(np.int64)


def read_directions(table: Table) -> Mask:
    words = _complete(table, table.text(_column(table, 2, ("direction",)))).str.to_lowercase()
    sent = words.replace_strict(DIRECTIONS, default=None, return_dtype=pl.Boolean)
    if (row := sent.index_of(None)) is not None:
        fix = "Write 1 where the device sent the packet and 0 where it received it"
        raise table.error(f"{quoted([words[row]])} is not a direction", fix, row)
    return sent.to_numpy()
