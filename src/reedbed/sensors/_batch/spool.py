"""Readings wait on disk, to be judged a block at a time and written in their own order.

Each input is stored in pieces. A copy of each piece is then sorted by shard and time, so that any
block is one slice of every copy. A block's verdicts get a file of their own, and a piece's verdicts
are one slice of each of those. No file changes once it is written, and each step is a task that
takes and gives only paths and counts. So workers that see the folder can do all the work.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Indices, rows_by_code
from reedbed._core.progress import Advance
from reedbed._core.tasks import Workers, run_tasks
from reedbed.sensors._batch.blocks import Block, Span
from reedbed.sensors._batch.columns import Columns
from reedbed.sensors._batch.shards import InMemory, ShardedRun, places_in
from reedbed.sensors._method import LATEST, NEVER, Batch, Codes, Judgement


class Spooled(NamedTuple):
    """One input. Its pieces number its series in their own way, and `series` has the run's."""

    pieces: list[Columns]
    series: Codes

    def batches(self) -> Iterator[Batch]:
        return (Batch(*piece.read()).renumbered(self.series) for piece in self.pieces)


class _Sorted(NamedTuple):
    """A piece in order of shard and time, with series numbered within their shard."""

    readings: Columns
    rows: Columns
    """The place of each reading in the piece as it was read."""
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
        time = self.readings.first_mapped()[start:end]
        before = time.searchsorted(span.start), time.searchsorted(span.end - 1, "right")
        return range(start + before[0], start + before[1])


def _sort(task: tuple[Columns, Codes, Codes, int]) -> _Sorted:
    piece, home, local, shards = task
    batch = Batch(*piece.read())
    by_shard = rows_by_code(home[batch.series], shards)
    rows = np.concatenate([own[np.argsort(batch.time[own], kind="stable")] for own in by_shard])
    return _Sorted(
        Columns.write(piece.path.with_suffix(".sorted"), batch.take(rows).renumbered(local)),
        Columns.write(piece.path.with_suffix(".rows"), [rows.astype(np.uint32)]),
        np.cumsum([0, *map(len, by_shard)]),
        int(batch.time.min(initial=LATEST)),
        int(batch.time.max(initial=NEVER)),
    )


class _Share(NamedTuple):
    """What one block found of one sorted piece."""

    verdicts: Columns
    start: int
    rows: range
    """Of the sorted piece. Their verdicts begin at `start`."""


class _OnDisk(NamedTuple):
    """Implements `shards.Exchange`."""

    block: Block
    pieces: dict[int, _Sorted]
    path: Path

    def readings(self) -> Batch:
        return Batch.joined(
            Batch(*piece.readings.read(piece.rows_within(self.block.shard, self.block.read)))
            for piece in self.pieces.values()
        )

    def keep(self, judgement: Judgement) -> dict[int, _Share]:
        verdicts, shares, done = Columns.write(self.path, judgement), {}, 0
        for number, piece in self.pieces.items():
            around = piece.rows_within(self.block.shard, self.block.read)
            if rows := piece.rows_within(self.block.shard, self.block.judged):
                shares[number] = _Share(verdicts, done + rows.start - around.start, rows)
            done += len(around)
        return shares


class JudgedPiece(NamedTuple):
    readings: Columns
    rows: Columns
    shares: list[_Share]

    def read(self) -> tuple[Batch, Judgement]:
        """As it was stored, with its verdicts."""
        (rows,), whole = self.rows.read(), None
        for verdicts, start, own in self.shares:
            part = Judgement(*verdicts.read(range(start, start + len(own))))
            whole = whole or part.blank(len(rows))
            whole.put(rows[own.start : own.stop].astype(np.intp), part)
        assert whole
        return Batch(*self.readings.read()), whole


def judge_spooled(
    inputs: Sequence[Spooled], run: ShardedRun, folder: Path, jobs: Workers, advance: Advance
) -> list[list[JudgedPiece]]:
    """For each input, its pieces with their verdicts.

    `jobs` see the folder. If the run's workers are others, they are sent the readings.
    """
    home, local = places_in(run.series)
    tasks = (
        (piece, home[own.series], local[own.series], len(run.series))
        for own in inputs
        for piece in own.pieces
    )
    pieces = list(run_tasks(_sort, tasks, jobs))
    by_shard: defaultdict[int, dict[int, _Sorted]] = defaultdict(dict)
    for number, piece in enumerate(pieces):
        for shard in np.flatnonzero(np.diff(piece.bounds)).tolist():
            by_shard[shard][number] = piece

    def on_disk(block: Block) -> _OnDisk:
        path = folder / f"{block.shard},{block.judged.start}.verdicts"
        return _OnDisk(block, by_shard[block.shard], path)

    if run.jobs is jobs:
        found = (kept for _, kept in run.judge_blocks(on_disk))
    else:
        sent = run.judge_blocks(lambda block: InMemory(on_disk(block).readings()))
        found = (on_disk(block).keep(judgement) for block, judgement in sent)
    shares: list[list[_Share]] = [[] for _ in pieces]
    for kept in found:
        for number, share in kept.items():
            shares[number].append(share)
            advance(len(share.rows))
    # A piece may hold no reading, and its verdicts must still have the same columns.
    nothing = [share._replace(rows=range(0))]
    judged = ((piece.rows, own or nothing) for piece, own in zip(pieces, shares, strict=True))
    return [[JudgedPiece(piece, *next(judged)) for piece in own.pieces] for own in inputs]
