"""The feature extractor: a capture in, pieces of a table out, in bounded memory.

A few chunks at a time are decoded and grouped by device. Each device's packets are cut into
windows, and those that later windows still need are carried over to the next chunks. Flows keep
their own state, in a `FlowTable`.
"""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._capture.addresses import format_address
from reedbed._capture.reader import CaptureReader, chunk_threads
from reedbed._capture.records import NANOSECONDS, NO_TIME, Frames, Packets
from reedbed._capture.unread import Unread, unread_notes
from reedbed._core.arrays import Indices
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted, readable
from reedbed.profiler._features.device_packets import device_packets, grouped_by_device
from reedbed.profiler._features.windows import (
    FLAGS,
    HEADER_NUMBERS,
    Columns,
    Per,
    Recipe,
    Windows,
    header_features,
    shape_features,
)
lazy from reedbed.profiler._features.flow_table import FlowTable
lazy from reedbed.profiler._features.flows import flow_rows

CHUNKS_AT_ONCE = 3
MOST_PENDING = 1 << 17  # Packets of unfinished windows: thousands of devices' worth.
CELLS_A_PIECE = 1 << 17  # Rows times window length; a piece's matrices stay in the CPU's cache.


class _Batch(NamedTuple):
    packets: Packets
    starts: Indices
    stops: Indices


@dataclass
class Extraction:
    """One capture's rows, for the `wanted` addresses or for all; and afterwards, what was read."""

    path: Path
    recipe: Recipe
    wanted: Container[bytes] | None = None
    packets: int = 0
    used: int = 0
    notes: list[str] = field(default_factory=list)
    unread: Unread = field(default_factory=Counter)
    home: Path = field(default_factory=Path.cwd)  # A cluster's workers start in other folders.

    def tables(self, jobs: Workers) -> Iterator[pl.DataFrame]:
        """Pieces of the table. Windows come in the order in which they end."""
        threads = chunk_threads(jobs)
        if self.recipe.per == "flow":
            return self._flows(threads)
        describe = partial(_table, readable(str(self.path)), self.recipe.per)
        return run_tasks(describe, self._batches(threads), threads)

    def _reader(self) -> CaptureReader:
        return CaptureReader(self.path if self.home == Path.cwd() else self.home / self.path)

    def _flows(self, threads: int) -> Iterator[pl.DataFrame]:
        reader, table = self._reader(), FlowTable(self.wanted)
        for flows in table.flows_in(run_tasks(reader.decode, reader.frames(), threads)):
            yield flow_rows(readable(str(self.path)), flows, table.forwarded_shares())
        self.packets, self.used, self.notes = reader.count, table.packets, reader.notes
        self.unread = reader.unread
        if table.ended_early:
            self.notes.append(
                f"{self.path.name} has so many flows at once that "
                f"{counted(table.ended_early, 'quiet one')} had to end early."
            )

    def _batches(self, threads: int) -> Iterator[_Batch]:
        pending: list[Packets] = []
        for first, fresh in self._chunk_groups(threads):
            packets = grouped_by_device([*pending, *fresh])
            if self.recipe.per == "window":
                starts, stops, kept = _whole_windows(packets, self.recipe.window)
            else:
                starts, stops, kept = _trailing_windows(packets, self.recipe.window, first)
            yield from self._in_order(packets, starts, stops)
            pending = [packets.take(kept)]
            if len(kept) > MOST_PENDING:  # Such as in a flood of forged addresses.
                yield from self._unfinished(pending.pop())
        if pending:
            yield from self._unfinished(pending.pop())

    def _chunk_groups(self, threads: int) -> Iterator[tuple[int, list[Packets]]]:
        """Several chunks at a time, with the number of their first packet."""
        reader = self._reader()
        numbered = ((frames, reader.count) for frames in reader.frames())
        chunks = run_tasks(partial(_decode_by_device, reader, self.wanted), numbered, threads)
        self.packets = self.used = 0
        while fresh := list(islice(chunks, CHUNKS_AT_ONCE)):
            yield self.packets, [packets for packets, _ in fresh]
            for packets, packets_so_far in fresh:
                self.packets = packets_so_far
                self.used += int(np.count_nonzero(np.diff(packets["number"], prepend=-1)))
        self.notes, self.unread = reader.notes, reader.unread

    def _unfinished(self, pending: Packets) -> Iterator[_Batch]:
        if self.recipe.per == "window":
            yield from self._in_order(pending, *_device_bounds(pending))

    def _in_order(self, packets: Packets, starts: Indices, stops: Indices) -> Iterator[_Batch]:
        order = np.argsort(2 * packets["number"][stops - 1] + ~packets["sent"][stops - 1])
        rows = CELLS_A_PIECE // self.recipe.window
        for first in range(0, len(order), rows):
            piece = order[first : first + rows]
            yield _Batch(packets, starts[piece], stops[piece])


def notes_of(finished: list[Extraction]) -> list[str]:
    own = [note for extraction in finished for note in extraction.notes]
    return own + unread_notes(extraction.unread for extraction in finished)


def _decode_by_device(
    reader: CaptureReader, wanted: Container[bytes] | None, task: tuple[Frames, int]
) -> tuple[Packets, int]:
    frames, packets_so_far = task
    return device_packets(
        reader.decode(frames), packets_so_far - len(frames.index), wanted
    ), packets_so_far


def _device_bounds(packets: Packets) -> tuple[Indices, Indices]:
    """Where each device's packets start and stop."""
    edges = np.flatnonzero(np.diff(packets["device"], prepend=-1, append=-1))
    return edges[:-1], edges[1:]


def _bounds_by_packet(packets: Packets) -> tuple[Indices, Indices]:
    """For each packet, where its device's packets start and stop."""
    starts, stops = _device_bounds(packets)
    return np.repeat(starts, stops - starts), np.repeat(stops, stops - starts)


def _whole_windows(packets: Packets, window: int) -> tuple[Indices, Indices, Indices]:
    """The starts and stops of full windows, and the packets that are left over."""
    firsts, lasts = _device_bounds(packets)
    full, spare = np.divmod(lasts - firsts, window)
    starts = np.repeat(firsts, full) + window * _counting_up(full)
    return starts, starts + window, np.repeat(lasts - spare, spare) + _counting_up(spare)


def _counting_up(counts: Indices) -> Indices:
    """
    >>> _counting_up(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _trailing_windows(
    packets: Packets, window: int, first_new: int
) -> tuple[Indices, Indices, Indices]:
    """The window that ends at each new packet, and the packets that later windows will need."""
    firsts, lasts = _bounds_by_packet(packets)
    new = np.flatnonzero(packets["number"] >= first_new)
    needed = np.flatnonzero(np.arange(len(packets)) > lasts - window)
    return np.maximum(new + 1 - window, firsts[new]), new + 1, needed


def _table(capture: str, per: Per, batch: _Batch) -> pl.DataFrame:
    packets, starts, stops = batch
    windows = Windows(starts, stops)
    seconds = np.where(packets["time"] == NO_TIME, 0, packets["time"]) / NANOSECONDS
    features = shape_features(windows, seconds, packets["size"], packets["sent"])
    if per == "window":
        features |= header_features(windows, packets.rows)
        anchors = starts
    else:
        anchors = stops - 1
        gap = np.maximum(seconds[anchors] - seconds[np.maximum(anchors - 1, starts)], 0)
        features = {"gap": gap.round(6), **_own_features(packets.take(anchors)), **features}
    devices, device_of_row = np.unique(packets["device"][anchors], return_inverse=True)
    macs = pl.Series(
        [format_address(packets.addresses[device]) for device in devices], dtype=pl.String
    )
    times = pl.Series(packets["time"][anchors].view("datetime64[ns]"))
    return pl.DataFrame(
        {
            "capture": pl.repeat(capture, len(anchors), dtype=pl.String, eager=True),
            "mac": macs.gather(device_of_row),
            "time": times.dt.replace_time_zone("UTC"),
            **features,
        }
    )


def _own_features(packets: Packets) -> Columns:
    flag_bits = {name: packets["flag_bits"] >> bit & 1 for bit, name in enumerate(FLAGS)}
    return {
        "size": packets["size"],
        "direction": packets["sent"].astype(np.uint8),
        **{name: packets[name] for name in HEADER_NUMBERS},
        **{name: values.astype(np.uint8) for name, values in flag_bits.items()},
    }
