"""Carrying a label file over to the output. Only its times and its label column are copied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from reedbed._capture.addresses import format_address, parse_address
from reedbed._core.arrays import Floats, Integers, Mask
from reedbed._core.errors import InputError
from reedbed._core.wording import counted, quoted
from reedbed._io.table import Table
from reedbed.traffic._disguises.default.activity import bin_width
from reedbed.traffic._disguises.default.rendering import NO_SLOT
from reedbed.traffic._disguises.methods import Generated
from reedbed.traffic._traces.recording import DEVICE_COLUMNS, Recording
from reedbed.traffic._traces.table import Times
from reedbed.traffic._traces.trace import Trace

LABEL_NAMES = ("label", "attack", "event", "class", "category", "type")
BACKGROUND_NAMES = ["benign", "normal", "background", "idle", "none", "0", "false"]
NUMBER_NAMES = ("packet", "frame", "frame.number")
EVENT_REACH = 6  # Bins. Logs often give an event's time to the minute only.
UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class PacketLabels:
    """A label for each packet of the input, as a position in `names`."""

    names: pl.Series
    codes: Integers

    def carry(
        self,
        recordings: Sequence[Recording],
        made: Sequence[Generated],
        owners: Integers,
        other_rows: Integers,
    ) -> pl.DataFrame:
        """One row for each packet of the output, numbered from 1 as Wireshark does."""
        codes = np.empty(len(owners), np.int64)
        codes[owners < 0] = self.codes[other_rows]
        for device, (recording, one) in enumerate(zip(recordings, made, strict=True)):
            codes[owners == device] = self._of_device(recording, one)
        labels = self.names.gather(pl.Series(codes).replace(UNLABELLED, None))
        return pl.DataFrame([pl.Series("packet", np.arange(1, len(codes) + 1)), labels])

    def _of_device(self, recording: Recording, made: Generated) -> Integers:
        """A slot takes the source's commonest label at that moment, other than the background."""
        source, codes = recording.trace, self.codes[recording.rows]
        if made.rendering is None:
            return codes
        width = bin_width(source.duration)
        background = self._background(codes, (source.time // width).astype(np.int64))
        times, codes = source.time[codes != background], codes[codes != background]
        slots = made.rendering.activity.times
        nearby = np.searchsorted(times, [slots - width, slots + width]).T
        of_slot = [_commonest(codes[a:b]) if b > a else background for a, b in nearby]
        played = made.rendering.slots
        return np.where(played == NO_SLOT, background, np.array(of_slot)[played])

    def _background(self, codes: Integers, bins: Integers) -> int:
        """The label that says that nothing happened, or else the one that fills the most time."""
        if (usual := self.names.str.to_lowercase().is_in(BACKGROUND_NAMES)).any():
            return int(usual.arg_true()[0])
        if UNLABELLED in codes:
            return UNLABELLED
        return _commonest(np.unique(np.column_stack([bins, codes]), axis=0)[:, 1])


@dataclass(frozen=True, eq=False)
class TimedLabels:
    """Intervals, with `start` and `end`, or events, with `time`."""

    times: dict[str, Times]
    labels: pl.Series | None
    owners: Mask  # For each device, which rows are its.

    def carry(
        self,
        recordings: Sequence[Recording],
        made: Sequence[Generated],
        names: Sequence[str],
        shift: float,
    ) -> pl.DataFrame:
        """The rows within the period, on the published clock."""
        parts = []
        for recording, one, name, own in zip(recordings, made, names, self.owners, strict=True):
            part = self._of_device(recording.trace, one, own, shift)
            parts.append(part.with_columns(device=pl.lit(name)) if len(made) > 1 else part)
        return pl.concat(parts).sort(next(iter(self.times)), maintain_order=True)

    def _of_device(self, source: Trace, made: Generated, own: Mask, shift: float) -> pl.DataFrame:
        """The column `shown` tells whether the output has a burst for the row."""
        edges = [times.seconds for times in self.times.values()]
        starts, ends = edges[0], edges[-1]
        reach = bin_width(source.duration) * np.where(starts == ends, EVENT_REACH, 1)
        bursts = made.rendering.activity.times if made.rendering else source.time
        shown = np.searchsorted(bursts, ends + reach) > np.searchsorted(bursts, starts - reach)
        columns = [
            replace(times, seconds=_moved(times.seconds, source, made) + shift).column(heading)
            for heading, times in self.times.items()
        ]
        labels = [] if self.labels is None else [self.labels]
        carried = pl.DataFrame([*columns, *labels, pl.Series("shown", shown)])
        return carried.filter(own & (ends >= source.start) & (starts <= source.end))


def read_labels(
    table: Table, label: str | None, recordings: Sequence[Recording], devices: Sequence[str | None]
) -> PacketLabels | TimedLabels:
    """Tell from its columns and length whether a label file is of packets, intervals or events."""
    column = table.column(label) if label else _label_column(table)
    start, end, time = (table.find(name) for name in ("start", "end", "time"))
    labels = table.text(column) if column else None
    if start and end:
        times = {"start": Times.read(table, start), "end": Times.read(table, end)}
        return TimedLabels(times, labels, _owners(table, recordings, devices))
    if (rows := _packet_rows(table, recordings)) is not None and labels is not None:
        names = labels.drop_nulls().unique(maintain_order=True)
        codes = np.full(recordings[0].total, UNLABELLED)
        known = labels.replace_strict(names, range(len(names)), default=UNLABELLED)
        codes[rows] = known.to_numpy()
        return PacketLabels(names, codes)
    if time:
        times = {"time": Times.read(table, time)}
        return TimedLabels(times, labels, _owners(table, recordings, devices))
    if labels is None:
        fix = f"Pass --label with one of {quoted(table.cells.columns)}"
        raise table.error("it is not clear which column holds the labels", fix)
    raise table.error(
        f"it has {counted(len(table.cells), 'row')}, "
        f"and the source {counted(recordings[0].total, 'packet')}",
        'Give one row a packet, or add the column "packet", "time", or "start" and "end"',
    )


def _label_column(table: Table) -> str | None:
    if found := table.find(*LABEL_NAMES):
        return found
    return table.cells.columns[0] if table.cells.width == 1 and not table.find("time") else None


def _packet_rows(table: Table, recordings: Sequence[Recording]) -> Integers | None:
    """Which packet of the input each row labels, if they label packets."""
    total, count = recordings[0].total, len(table.cells)
    if column := table.find(*NUMBER_NAMES):
        numbers = table.numbers(column).to_numpy()
        wrong = ~((numbers >= 1) & (numbers <= total) & (numbers % 1 == 0))
        if wrong.any():
            fix = f"Number the source's packets from 1 to {total:,}"
            raise table.error(f'"{column}" names no packet', fix, int(wrong.argmax()))
        return numbers.astype(np.int64) - 1
    if count == total:
        return np.arange(total)
    own = np.unique(np.concatenate([recording.rows for recording in recordings]))
    return own if count == len(own) else None


def _owners(table: Table, recordings: Sequence[Recording], devices: Sequence[str | None]) -> Mask:
    column = table.find(*DEVICE_COLUMNS)
    names = table.text(column).fill_null("") if column else pl.Series([""] * len(table.cells))
    spellings = {name: _plain(name) for name in names.unique()}
    wanted = [_plain(str(r.device or d)) for r, d in zip(recordings, devices, strict=True)]
    owners = np.array([names.replace_strict(spellings) == name for name in wanted])
    if owners.any():
        return owners
    if len(spellings) == 1 == len(wanted):
        return ~owners
    if recordings[0].device is None and devices[0] is None:
        fix = f"Pass --device with the source's name: one of {quoted(names.unique().sort())}"
        raise table.error("it holds the labels of several devices", fix)
    raise table.error(
        "it does not say which rows belong to a disguised device",
        'Give each row\'s MAC in a column "device", or keep only the rows of the one device',
    )


def _plain(name: str) -> str:
    """An address in its usual spelling, or any other name in lower case."""
    try:
        return format_address(parse_address(name))
    except InputError:
        return name.lower()


def _moved(seconds: Floats, source: Trace, made: Generated) -> Floats:
    """A method that sums gaps of its own takes each moment along with the packets around it."""
    if made.rendering:
        return seconds
    moved: Floats = seconds + np.interp(seconds, source.time, made.trace.time - source.time)
    return moved


def _commonest(codes: Integers) -> int:
    values, counts = np.unique(codes, return_counts=True)
    return int(values[counts.argmax()])
