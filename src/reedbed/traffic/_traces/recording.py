"""Reading devices' traces out of captures or tables.

Whichever the input is, each device becomes a `Recording`: its trace, and enough about its origin to
carry labels over, learn headers and search the files again. Only a capture loads compiled code.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from reedbed._capture.addresses import format_address, is_identifier
from reedbed._capture.detection import Captures, find_captures, is_capture, skipped_notes
from reedbed._capture.device import Device
from reedbed._capture.records import NANOSECONDS, NO_TIME, Packets
from reedbed._core.arrays import Floats, Integers, Mask
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._io.frames import Source
from reedbed._io.inputs import STANDARD_INPUT, PathLike, expand_paths
from reedbed._io.read import read_table
from reedbed._io.table import Table
from reedbed.files import Dialect
from reedbed.traffic._traces.table import (
    TimeLike,
    read_columns,
    read_directions,
    read_ends,
    seconds_of,
)
from reedbed.traffic._traces.trace import Trace
lazy from reedbed._capture.census import take_census
lazy from reedbed._capture.reader import CaptureReader

type Sources = Trace | Source | Sequence[PathLike]
"""Captures or traces. Paths may be folders or patterns."""

DEVICE_COLUMNS = ("device", "mac")
MOST_DEVICES = 100


@dataclass(frozen=True, eq=False)
class Recording:
    """One device's trace, and where it came from."""

    name: str | None  # The device's address or name. The only one in a plain trace has none.
    trace: Trace
    rows: Integers  # The place of each of its packets among all of the input's.
    total: int  # How many packets the input holds.
    alone: bool  # Whether the input holds only the devices that were asked for.
    periods: list[tuple[float, float]]  # From the first packet to the last, in each file.
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    packets: Packets | None = None  # From a capture: the header of each packet of the trace.
    device: Device | None = None
    stamps: pl.Datetime | None = None  # From a table of timestamps: their type.

    def take(self, kept: Mask) -> Recording:
        packets = None if self.packets is None else self.packets.take(kept)
        return replace(self, trace=self.trace.take(kept), rows=self.rows[kept], packets=packets)

    def between(self, start: float, end: float) -> Recording:
        kept = (self.trace.time >= start) & (self.trace.time <= end)
        return replace(self.take(kept), trace=self.trace.between(start, end))


def read_recording(
    sources: Sources,
    *,
    device: str | None = None,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    dialect: Dialect | None = None,
) -> Recording:
    """Read one device. It need not be named if the input holds no other."""
    return read_recordings(sources, [device], start=start, end=end, dialect=dialect)[0]


def read_recordings(
    sources: Sources,
    devices: Sequence[str | None],
    *,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    dialect: Dialect | None = None,
    parameter: str = "device",
) -> list[Recording]:
    """Read several devices in one pass. The period is the whole input's unless it is given.

    `parameter` is what the user's call names `devices`, for errors.
    """
    since = None if start is None else seconds_of(start, "start", dialect)
    until = None if end is None else seconds_of(end, "end", dialect)
    recordings = _read(sources, devices, dialect, parameter)
    if since is None and until is None:
        return recordings
    whole = recordings[0].trace
    since, until = whole.start if since is None else since, whole.end if until is None else until
    if since >= until:
        fix = f"The input runs from {whole.start:.0f} to {whole.end:.0f}, in seconds since 1970"
        raise InputError("the period does not start before it ends", fix)
    return [recording.between(since, until) for recording in recordings]


def devices_in(sources: Sources, dialect: Dialect | None) -> list[Recording]:
    names: list[str | None] = [*_device_names(sources, dialect)[:MOST_DEVICES]] or [None]
    return read_recordings(sources, names, dialect=dialect)


def has_more_devices(sources: Sources, found: list[Recording], dialect: Dialect | None) -> bool:
    """Than `devices_in` has `found`, which are the busiest."""
    return len(found) >= MOST_DEVICES and len(_device_names(sources, dialect)) > len(found)


def _device_names(sources: Sources, dialect: Dialect | None) -> list[str]:
    """The busiest first."""
    if isinstance(sources, Trace):
        return []
    paths = input_paths(sources)
    if any(map(is_capture, paths)):
        return [format_address(host.address) for host in take_census(paths).devices]
    table = read_table(paths[0] if paths else cast("Source", sources), dialect)
    if ends := read_ends(table):
        return _busiest(ends[0][0])
    return _busiest(table.text(column)) if (column := table.find(*DEVICE_COLUMNS)) else []


def _busiest(names: pl.Series) -> list[str]:
    counts = names.drop_nulls().alias("name").value_counts()
    return counts.sort("count", "name", descending=True)["name"].to_list()


def addresses_of(recording: Recording) -> set[bytes]:
    """The device's MAC, and every IP address that it sent from or was sent to."""
    packets, device, sent = recording.packets, recording.device, recording.trace.sent
    if packets is None or device is None:
        return set()
    ips = np.where(sent, packets["src_ip"], packets["dst_ip"])
    used = {packets.addresses[position] for position in np.unique(ips)}
    return set(filter(is_identifier, {device.address, *device.ips, *used}))


def input_paths(sources: Sources) -> list[Path]:
    """The files that `sources` names, if any. Where some are captures, the others are ignored."""
    if not isinstance(sources, str | os.PathLike | list | tuple):
        return []
    paths = expand_paths(sources)
    return find_captures(sources) if any(map(is_capture, paths)) else paths


def _read(
    sources: Sources, devices: Sequence[str | None], dialect: Dialect | None, parameter: str
) -> list[Recording]:
    if isinstance(sources, Trace):
        if len(devices) > 1:
            raise InputError("a trace holds one device", "Give a capture, or name one device")
        rows, period = np.arange(len(sources)), (sources.start, sources.end)
        return [Recording(devices[0], sources, rows, len(rows), alone=False, periods=[period])]
    paths = input_paths(sources)
    if any(map(is_capture, paths)):
        skipped = skipped_notes(cast("Captures", sources), paths)
        return _read_captures(paths, devices, parameter, skipped)
    tables = [read_table(source, dialect) for source in paths or [sources]]  # type: ignore[list-item]
    return _read_tables([table.with_index() for table in tables], devices, parameter)


class _Columns(NamedTuple):
    time: Floats
    size: Integers
    sent: Mask

    def trace(self, rows: Integers, periods: list[tuple[float, float]]) -> Trace:
        start, end = min(first for first, _ in periods), max(last for _, last in periods)
        return Trace(self.time[rows], self.size[rows], self.sent[rows], start, end)


def _read_tables(
    tables: list[Table], devices: Sequence[str | None], parameter: str
) -> list[Recording]:
    times, sizes = zip(*map(read_columns, tables), strict=True)
    seconds = [column.seconds for column in times]
    time, size = np.concatenate(seconds), np.concatenate(sizes)
    periods = [(float(column.min()), float(column.max())) for column in seconds]
    chosen, directions = np.stack(
        [
            np.hstack([_packets_of(table, device, parameter) for table in tables])
            for device in devices
        ],
        axis=1,
    )
    order = np.argsort(time, kind="stable")
    return [
        Recording(
            device,
            _Columns(time, size, sent).trace(order[own[order]], periods),
            order[own[order]],
            len(order),
            alone=bool(np.any(chosen, axis=0).all()),
            periods=periods,
            paths=[table.path for table in tables if table.path],
            notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
            stamps=times[0].stamps,
        )
        for device, own, sent in zip(devices, chosen, directions, strict=True)
    ]


def _packets_of(table: Table, device: str | None, parameter: str) -> tuple[Mask, Mask]:
    """Which rows are the device's, and which of them it sent."""
    if not (ends := read_ends(table)):
        return _rows_of(table, device, parameter), read_directions(table)
    for senders, receivers in ends:
        busiest = _busiest(pl.concat([senders, receivers]))
        # Only an address that takes part in every packet need not be named, if just one does.
        always = [a for a in busiest[:2] if (senders.eq_missing(a) | receivers.eq_missing(a)).all()]
        name = device.lower() if device else always[0] if len(always) == 1 else None
        if name in busiest:
            sent = senders.eq_missing(name).to_numpy()
            return sent | receivers.eq_missing(name).to_numpy(), sent
    cause = "it holds several devices" if device is None else f'no device in it is "{device}"'
    raise table.error(cause, f"Pass `{parameter}` with one of {quoted(busiest)}")


def _rows_of(table: Table, device: str | None, parameter: str) -> Mask:
    """A table holds one device, unless a column tells several apart."""
    column = table.find(*DEVICE_COLUMNS)
    if column is None or (names := table.text(column)).n_unique() == 1:
        return np.ones(len(table.cells), np.bool_)
    own = names.str.to_lowercase().eq_missing(str(device).lower())
    if not own.any():
        cause = "it holds several devices" if device is None else f'no device in it is "{device}"'
        candidates = quoted(names.drop_nulls().unique(maintain_order=True))
        raise table.error(cause, f"Pass `{parameter}` with one of {candidates}")
    return own.to_numpy()


def _read_captures(
    paths: list[Path], names: Sequence[str | None], parameter: str, notes: list[str]
) -> list[Recording]:
    # Imported here, so that traces do not wait for numba.
    if Path(STANDARD_INPUT) in paths:
        raise InputError("the capture must be read twice", "Save it to a file", STANDARD_INPUT)
    census = take_census(paths)
    devices = [census.choose(name, parameter) for name in names]
    parts, places, periods, total = [], [], [], 0
    for path in paths:
        ends = []
        for packets in CaptureReader(path):
            timed = packets["time"] != NO_TIME
            wanted = timed & np.any([device.involved(packets) for device in devices], axis=0)
            parts.append(packets.take(wanted))
            places.append(total + np.flatnonzero(wanted))
            total += len(packets)
            if timed.any():
                ends += [packets["time"][timed].min(), packets["time"][timed].max()]
        if ends:
            periods.append((float(min(ends) / NANOSECONDS), float(max(ends) / NANOSECONDS)))
    if not periods:
        raise InputError("no packet in it has a time", "Give a capture with times", paths[0])

    packets, place = Packets.join(parts), np.concatenate(places)
    order = np.argsort(packets["time"], kind="stable")
    recordings = []
    for device in devices:
        columns = _Columns(packets["time"] / NANOSECONDS, packets["size"], device.sent(packets))
        rows = order[device.involved(packets)[order]]
        recordings.append(
            Recording(
                str(device),
                columns.trace(rows, periods),
                place[rows],
                total,
                alone=len(packets) == total,
                periods=periods,
                paths=paths,
                notes=notes + census.notes,
                packets=packets.take(rows),
                device=device,
            )
        )
    return recordings
