"""The feature extractor: a capture in, pieces of a table out, in bounded memory."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._capture.addresses import format_address
from reedbed._capture.decoder import decode
from reedbed._capture.reader import CaptureReader, chunk_threads
from reedbed._capture.records import NANOSECONDS, NO_TIME, Frames
from reedbed._core.arrays import Indices
from reedbed._core.tasks import Workers, run_tasks
from reedbed.profiler._features.device_packets import Sightings, sight
from reedbed.profiler._features.windows import (
    HABITS,
    TRAITS,
    Columns,
    Per,
    Recipe,
    Windows,
    header_features,
    shape_features,
)

CHUNKS_AT_ONCE = 3
MOST_WAITING = 1 << 17  # Packets of unfinished windows: thousands of devices' worth.
CELLS_A_PIECE = 1 << 17  # Rows times window length; a piece's matrices stay in the CPU's cache.


class _Batch(NamedTuple):
    seen: Sightings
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
    home: Path = field(default_factory=Path.cwd)  # A cluster's workers start in other folders.

    def tables(self, jobs: Workers) -> Iterator[pl.DataFrame]:
        """Pieces of the table, with rows in the order in which their windows end."""
        describe = partial(_table, str(self.path), self.recipe.per)
        threads = chunk_threads(jobs)
        return run_tasks(describe, self._batches(threads), threads)

    def _batches(self, threads: int) -> Iterator[_Batch]:
        waiting: list[Sightings] = []
        for first, fresh in self._fresh_sightings(threads):
            seen = Sightings.by_device([*waiting, *fresh])
            if self.recipe.per == "window":
                starts, stops, kept = _whole_windows(seen, self.recipe.window)
            else:
                starts, stops, kept = _trailing_windows(seen, self.recipe.window, first)
            yield from self._in_order(seen, starts, stops)
            waiting = [seen.take(kept)]
            if len(kept) > MOST_WAITING:  # Such as in a flood of forged addresses.
                yield from self._unfinished(waiting.pop())
        if waiting:
            yield from self._unfinished(waiting.pop())

    def _fresh_sightings(self, threads: int) -> Iterator[tuple[int, list[Sightings]]]:
        """Several chunks at a time, with the number of their first packet."""
        reader = CaptureReader(self.path if self.home == Path.cwd() else self.home / self.path)
        numbered = ((frames, reader.count) for frames in reader.frames())
        chunks = run_tasks(partial(_sight_frames, self.wanted), numbered, threads)
        self.packets = self.used = 0
        while fresh := list(islice(chunks, CHUNKS_AT_ONCE)):
            yield self.packets, [seen for seen, _ in fresh]
            for seen, packets_so_far in fresh:
                self.packets = packets_so_far
                self.used += int(np.count_nonzero(np.diff(seen["number"], prepend=-1)))
        self.notes = reader.notes

    def _unfinished(self, waiting: Sightings) -> Iterator[_Batch]:
        if self.recipe.per == "window":
            yield from self._in_order(waiting, *_stretches(waiting))

    def _in_order(self, seen: Sightings, starts: Indices, stops: Indices) -> Iterator[_Batch]:
        order = np.argsort(2 * seen["number"][stops - 1] + ~seen["sent"][stops - 1])
        rows = CELLS_A_PIECE // self.recipe.window
        for first in range(0, len(order), rows):
            piece = order[first : first + rows]
            yield _Batch(seen, starts[piece], stops[piece])


def _sight_frames(
    wanted: Container[bytes] | None, task: tuple[Frames, int]
) -> tuple[Sightings, int]:
    frames, packets_so_far = task
    return sight(decode(frames), packets_so_far - len(frames.index), wanted), packets_so_far


def _stretches(seen: Sightings) -> tuple[Indices, Indices]:
    """Where each device's packets start and stop."""
    edges = np.flatnonzero(np.diff(seen["device"], prepend=-1, append=-1))
    return edges[:-1], edges[1:]


def _own_stretch(seen: Sightings) -> tuple[Indices, Indices]:
    """For each packet, where its device's packets start and stop."""
    starts, stops = _stretches(seen)
    return np.repeat(starts, stops - starts), np.repeat(stops, stops - starts)


def _whole_windows(seen: Sightings, window: int) -> tuple[Indices, Indices, Indices]:
    """The starts and stops of full windows, and the packets that are left over."""
    firsts, lasts = _stretches(seen)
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
    seen: Sightings, window: int, first_new: int
) -> tuple[Indices, Indices, Indices]:
    """The window that ends at each new packet, and the packets that later windows will need."""
    firsts, lasts = _own_stretch(seen)
    new = np.flatnonzero(seen["number"] >= first_new)
    needed = np.flatnonzero(np.arange(len(seen)) > lasts - window)
    return np.maximum(new + 1 - window, firsts[new]), new + 1, needed


def _table(capture: str, per: Per, batch: _Batch) -> pl.DataFrame:
    seen, starts, stops = batch
    windows = Windows(starts, stops)
    seconds = np.where(seen["time"] == NO_TIME, 0, seen["time"]) / NANOSECONDS
    features = shape_features(windows, seconds, seen["size"], seen["sent"])
    if per == "window":
        features |= header_features(windows, seen.rows)
        named = starts
    else:
        named = stops - 1
        gap = np.maximum(seconds[named] - seconds[np.maximum(named - 1, starts)], 0)
        features = {"gap": gap.round(6), **_own_features(seen.take(named)), **features}
    devices, device_of_row = np.unique(seen["device"][named], return_inverse=True)
    macs = pl.Series(
        [format_address(seen.addresses[device]) for device in devices], dtype=pl.String
    )
    return pl.DataFrame(
        {
            "capture": pl.repeat(capture, len(named), dtype=pl.String, eager=True),
            "mac": macs.gather(device_of_row),
            "time": pl.Series(seen["time"][named].view("datetime64[ns]")).dt.replace_time_zone(
                "UTC"
            ),
            **features,
        }
    )


def _own_features(packets: Sightings) -> Columns:
    traits = {name: packets["traits"] >> bit & 1 for bit, name in enumerate(TRAITS)}
    return {
        "size": packets["size"],
        "direction": packets["sent"].astype(np.uint8),
        **{name: packets[name] for name in HABITS},
        **{name: values.astype(np.uint8) for name, values in traits.items()},
    }
