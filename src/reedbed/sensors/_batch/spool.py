"""Readings too many for memory wait on disk, to be judged in blocks and written in their own order.

Each piece is stored sorted by shard and time, so any block is one slice of every piece.
"""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Indices, rows_by_code
from reedbed._core.progress import Advance
from reedbed.sensors._batch.blocks import Block, Span
from reedbed.sensors._batch.shards import ShardedRun, places_in
from reedbed.sensors._method import Batch, Codes, Judgement

RECORD = np.dtype(
    [
        ("time", np.int64),
        ("value", np.float64),
        ("expected", np.float64),
        ("filled", np.float64),
        ("series", np.int32),
        ("margin", np.float32),
        ("row", np.uint32),  # Its place in the piece as it was read.
        ("score", np.float32),
        ("context", np.int32),
        ("flag", np.uint8),
        ("reason", np.uint8),
    ],
    align=True,
)


class _Piece(NamedTuple):
    path: Path
    bounds: Indices
    """Where each shard's readings begin, and where the last one's end."""
    first: int
    last: int

    def rows_within(self, shard: int, span: Span) -> range:
        start, end = self.bounds[shard : shard + 2].tolist()
        if start == end or span.end <= self.first or self.last < span.start:
            return range(0)
        if span.start <= self.first and self.last < span.end:
            return range(start, end)
        time = np.memmap(self.path, RECORD, "r")["time"]
        return range(*(bisect_left(time, edge, start, end, key=int) for edge in span))

    def read(self, rows: range) -> NDArray[Any]:
        return np.fromfile(self.path, RECORD, len(rows), offset=rows.start * RECORD.itemsize)

    def write(self, rows: range, judgement: Judgement) -> None:
        records = self.read(rows)
        for field, column in zip(Judgement._fields, judgement, strict=True):
            if column is not None:
                records[field] = column
        with self.path.open("r+b") as file:
            file.seek(rows.start * RECORD.itemsize)
            file.write(records.data)


def _sort(path: Path, home: Codes, shards: int) -> _Piece:
    records = np.fromfile(path, RECORD)
    batch = _batch(records)
    by_time = np.arange(len(records))[batch.time_order()]
    by_shard = rows_by_code(home[batch.series[by_time]], shards)
    path.write_bytes(records.take(by_time[np.concatenate(by_shard)]).data)
    bounds = np.cumsum([0, *map(len, by_shard)])
    return _Piece(path, bounds, int(batch.time.min()), int(batch.time.max()))


def _batch(records: NDArray[Any]) -> Batch:
    return Batch(*(records[field].copy() for field in Batch._fields))


class Spool:
    """Takes 56 bytes a reading in `folder`, which the caller removes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: list[Path] = []
        self._absent: dict[str, Any] = {}  # The columns of a judgement that the run leaves out.
        self.counts = np.zeros(0, np.int64)
        """The readings of each series."""

    def add(self, batch: Batch) -> None:
        counts = np.bincount(batch.series, minlength=len(self.counts))
        counts[: len(self.counts)] += self.counts
        self.counts = counts
        records = np.zeros(len(batch.time), RECORD)
        records["row"] = np.arange(len(records))
        records["time"], records["series"], records["value"] = batch
        self._paths.append(self._folder / str(len(self._paths)))
        self._paths[-1].write_bytes(records.data)

    def batches(self) -> Iterator[Batch]:
        return (_batch(np.fromfile(path, RECORD)) for path in self._paths)

    def judge(self, run: ShardedRun, numbers: Codes, advance: Advance) -> None:
        """Keep `run`'s verdict on every reading. `numbers` gives its number for each series."""
        home, local = (places[numbers] for places in places_in(run.series))
        pieces = [_sort(path, home, len(run.series)) for path in self._paths]

        def slices(shard: int, span: Span) -> list[tuple[_Piece, range]]:
            return [(piece, rows) for piece in pieces if (rows := piece.rows_within(shard, span))]

        def read(block: Block) -> Batch:
            parts = [piece.read(rows) for piece, rows in slices(block.shard, block.read)]
            return _batch(np.concatenate([np.empty(0, RECORD), *parts])).renumbered(local)

        for block, judgement in run.judge_blocks(read):
            columns, done = judgement._asdict().items(), 0
            self._absent = {field: None for field, column in columns if column is None}
            for piece, around in slices(block.shard, block.read):
                if rows := piece.rows_within(block.shard, block.judged):
                    start = done + rows.start - around.start
                    piece.write(rows, judgement.take(slice(start, start + len(rows))))
                    advance(len(rows))
                done += len(around)

    def judged(self) -> Iterator[tuple[Batch, Judgement]]:
        """Each piece as it was added, with its verdicts."""
        for path in self._paths:
            stored = np.fromfile(path, RECORD)
            place = np.empty(len(stored), np.intp)
            place[stored["row"]] = np.arange(len(stored))
            records = stored.take(place)
            judgement = Judgement(*(records[field].copy() for field in Judgement._fields))
            yield _batch(records), judgement._replace(**self._absent)
