"""Carrying a label file over to the output. Only its times and its label column are copied.

The file labels either the input's packets or times (intervals or events). Times only move with the
clock. Packets have no counterpart after the default method, so each burst takes the label that the
source had at that moment.
"""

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
from reedbed.traffic._disguises.generated import OTHER_HOST, Contents, Generated
from reedbed.traffic._flows.groups import commonest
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
        generated: Sequence[Generated],
        contents: Contents,
        shift: float,
    ) -> pl.DataFrame:
        """One row for each packet of the output, numbered from 1 as Wireshark does."""
        codes = np.empty(len(contents.owners), np.int64)
        codes[contents.owners == OTHER_HOST] = self.codes[contents.other_rows]
        for device, (recording, one) in enumerate(zip(recordings, generated, strict=True)):
            codes[contents.owners == device] = self._of_device(recording, one)
        labels = self.names.gather(pl.Series(codes).replace(UNLABELLED, None))
        return pl.DataFrame([pl.Series("packet", np.arange(1, len(codes) + 1)), labels])

    def _of_device(self, recording: Recording, generated: Generated) -> Integers:
        """A slot takes the source's commonest label at that moment, other than the background."""
        source, codes = recording.trace, self.codes[recording.rows]
        if generated.rendering is None:
            return codes
        width = bin_width(source.duration)
        background = self._background(codes, (source.time // width).astype(np.int64))
        times, codes = source.time[codes != background], codes[codes != background]
        slots = generated.rendering.activity.times
        nearby = np.searchsorted(times, [slots - width, slots + width]).T
        of_slot = [commonest(codes[first:stop], background) for first, stop in nearby]
        played = generated.rendering.slots
        return np.where(played == NO_SLOT, background, np.array(of_slot)[played])

    def _background(self, codes: Integers, bins: Integers) -> int:
        """The label that says that nothing happened, or else the one that fills the most time."""
        if (usual := self.names.str.to_lowercase().is_in(BACKGROUND_NAMES)).any():
            return int(usual.arg_true()[0])
        if UNLABELLED in codes:
            return UNLABELLED
        return commonest(np.unique(np.column_stack([bins, codes]), axis=0)[:, 1], UNLABELLED)


@dataclass(frozen=True, eq=False)
class TimedLabels:
    """Intervals, with `start` and `end`, or events, with `time`."""

    times: dict[str, Times]
    labels: pl.Series | None
    owners: Mask  # For each device, which rows are its.

    def carry(
        self,
        recordings: Sequence[Recording],
        generated: Sequence[Generated],
        contents: Contents,
        shift: float,
    ) -> pl.DataFrame:
        """The rows within the period, on the published clock."""
        names = [mac or str(number) for number, mac in enumerate(contents.macs, 1)]
        parts = []
        for recording, one, name, own in zip(
            recordings, generated, names, self.owners, strict=True
        ):
            part = self._of_device(recording.trace, one, own, shift)
            parts.append(part.with_columns(device=pl.lit(name)) if len(generated) > 1 else part)
        return pl.concat(parts).sort(next(iter(self.times)), maintain_order=True)

    def _of_device(
        self, source: Trace, generated: Generated, own: Mask, shift: float
    ) -> pl.DataFrame:
        """The column `shown` tells whether the output has a burst for the row."""
        edges = [times.seconds for times in self.times.values()]
        starts, ends = edges[0], edges[-1]
        reach = bin_width(source.duration) * np.where(starts == ends, EVENT_REACH, 1)
        bursts = generated.rendering.activity.times if generated.rendering else source.time
        shown = np.searchsorted(bursts, ends + reach) > np.searchsorted(bursts, starts - reach)
        columns = [
            replace(times, seconds=_moved(times.seconds, source, generated) + shift).column(heading)
            for heading, times in self.times.items()
        ]
        labels = [] if self.labels is None else [self.labels]
        carried = pl.DataFrame([*columns, *labels, pl.Series("shown", shown)])
        return carried.filter(own & (ends >= source.start) & (starts <= source.end))


def read_labels(
    table: Table, label: str | None, recordings: Sequence[Recording]
) -> PacketLabels | TimedLabels:
    """Tell from its columns and length whether a label file is of packets, intervals or events."""
    column = table.column(label) if label else _label_column(table)
    start, end, time = (table.find(name) for name in ("start", "end", "time"))
    labels = table.text(column) if column else None
    if start and end:
        times = {"start": Times.read(table, start), "end": Times.read(table, end)}
        return TimedLabels(times, labels, _owners(table, recordings))
    if (rows := _packet_rows(table, recordings)) is not None and labels is not None:
        names = labels.drop_nulls().unique(maintain_order=True)
        codes = np.full(recordings[0].total, UNLABELLED)
        known = labels.replace_strict(names, range(len(names)), default=UNLABELLED)
        codes[rows] = known.to_numpy()
        return PacketLabels(names, codes)
    if time:
        times = {"time": Times.read(table, time)}
        return TimedLabels(times, labels, _owners(table, recordings))
    if labels is None:
        fix = f"Pass `label` with one of {quoted(table.cells.columns)}"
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


def _owners(table: Table, recordings: Sequence[Recording]) -> Mask:
    column = table.find(*DEVICE_COLUMNS)
    names = table.text(column).fill_null("") if column else pl.Series([""] * len(table.cells))
    normalised = {name: _normalised(name) for name in names.unique()}
    wanted = [_normalised(str(recording.name)) for recording in recordings]
    owners = np.array([names.replace_strict(normalised) == name for name in wanted])
    if owners.any():
        return owners
    if len(normalised) == 1 == len(wanted):
        return ~owners
    if recordings[0].name is None:
        fix = f"Pass `devices` with the source's name: one of {quoted(names.unique().sort())}"
        raise table.error("it holds the labels of several devices", fix)
    raise table.error(
        "it does not say which rows belong to a disguised device",
        'Give each row\'s MAC in a column "device", or keep only the rows of the one device',
    )


def _normalised(name: str) -> str:
    """An address in its usual spelling, or any other name in lower case."""
    try:
        return format_address(parse_address(name))
    except InputError:
        return name.lower()


def _moved(seconds: Floats, source: Trace, generated: Generated) -> Floats:
    """Where times fall in the output. The LSTM method's own gaps move them with the packets."""
    if generated.rendering:
        return seconds
    moved: Floats = seconds + np.interp(seconds, source.time, generated.trace.time - source.time)
    return moved
