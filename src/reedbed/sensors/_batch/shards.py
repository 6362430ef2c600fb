"""Areas never affect one another, so they are packed into shards that run as tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Indices, Integers
from reedbed._core.kernels import kernel
from reedbed._core.progress import Advance
from reedbed._core.tasks import Workers, run_tasks
from reedbed.sensors._batch.blocks import Block, SeriesCounts, Span, cut
from reedbed.sensors._batch.tally import TOTALS, Tally
from reedbed.sensors._method import Batch, Codes, Hindsight, Judgement, Records, Roster
from reedbed.sensors._model import Model

READINGS_A_SHARD = 200_000
MOST_SHARDS = 128


def pack(area: Codes, counts: Integers) -> list[Codes]:
    """The series of each shard. Areas stay whole and in order; those with no count are left out.

    A large area has a shard of its own, so that no small one is cut into blocks with it.
    """
    per_area = np.bincount(area, counts)
    size = max(READINGS_A_SHARD, per_area.sum() / MOST_SHARDS)
    room = np.where(per_area >= size, 3 * size, per_area)
    shard = np.where(per_area > 0, (room.cumsum() - room / 2) // size, -1)[area]
    return [np.flatnonzero(shard == at).astype(np.int32) for at in np.unique(shard[shard >= 0])]


def places_in(shards: list[Codes]) -> tuple[Codes, Codes]:
    """Each series' shard, and its number within that."""
    home, local = np.zeros((2, max(members[-1] for members in shards) + 1), np.int32)
    for at, members in enumerate(shards):
        home[members], local[members] = at, np.arange(len(members))
    return home, local


def split(batch: Batch, shards: list[Codes], roster: Roster) -> tuple[list[Indices], list[Batch]]:
    """Each shard's rows, and its readings with their series numbered from 0."""
    if len(shards) == 1 and len(shards[0]) == len(roster):
        return [np.arange(len(batch.time))], [batch]
    home, local = places_in(shards)
    dealt = Batch._make(np.empty_like(column) for column in batch)
    rows, ends = np.empty(len(batch.time), np.intp), np.zeros(len(shards) + 1, np.intp)
    _deal(batch, home, local, ends, dealt, rows)
    spans = [slice(start, end) for start, end in pairwise([0, *ends[:-1]])]
    return [rows[span] for span in spans], [dealt.take(span) for span in spans]


@kernel
def _deal(
    batch: Batch,
    home: Codes,
    local: Codes,
    cursors: Indices,
    dealt: Batch,
    rows: Indices,
) -> None:
    """A counting sort by shard, which leaves each shard's cursor at its end."""
    times, numbers, values = batch
    dealt_times, dealt_numbers, dealt_values = dealt
    for series in numbers:
        cursors[home[series] + 1] += 1
    for shard in range(1, len(cursors)):
        cursors[shard] += cursors[shard - 1]
    for row, series in enumerate(numbers):
        place = cursors[home[series]]
        cursors[home[series]] += 1
        rows[place], dealt_times[place] = row, times[row]
        dealt_numbers[place], dealt_values[place] = local[series], values[row]


@dataclass(frozen=True)
class _Shard:
    model: Model
    tally: Tally


class _Task(NamedTuple):
    shard: _Shard
    batch: Batch
    judged: Span
    hindsight: bool


def _judge_block(task: _Task) -> tuple[_Shard, Judgement, Records]:
    """Works on a copy, because a cluster may run a task twice."""
    shard = _Shard(task.shard.model.copy(), task.shard.tally.copy())
    order = task.batch.time_order()
    batch = task.batch.take(order)
    judged = shard.model.judge(*batch, hindsight=task.hindsight)
    judgement = Judgement.empty(len(batch.time), with_context=judged.context is not None)
    judgement.put(order, judged)
    counted = task.judged.rows_in(batch.time)
    return shard, judgement, shard.tally.add(batch.take(counted), judged.take(counted))


class ShardedRun:
    """Judges the readings that were `found` a block at a time, and keeps the tally.

    The model itself is left as it was. With `whole`, no shard is cut into blocks.
    """

    def __init__(
        self, model: Model, found: SeriesCounts, jobs: Workers, *, causal: bool, whole: bool
    ) -> None:
        self._model, self._jobs = model, jobs
        self._hindsight = not causal and isinstance(model.method, Hindsight)
        area = model.roster.area
        # Readings that overlap an area's history are judged afresh, and not taken for late ones.
        overlaps = np.isin(area, area[found.first <= model.method.clock()])
        afresh = pack(area, found.counts * overlaps)
        self.series = afresh + pack(area, found.counts * ~overlaps)
        self._shards = [_Shard(model.part(part), Tally.empty(len(part))) for part in self.series]
        for shard in self._shards[: len(afresh)]:
            shard.model.method.rewind()
        _, marks = split(found.marks, self.series, model.roster)
        self._blocks = [
            [Block(at)] if whole else cut(at, own.time, len(series), with_margins=self._hindsight)
            for at, (own, series) in enumerate(zip(marks, self.series, strict=True))
        ]
        self._context_numbers = {name: at for at, name in enumerate(model.method.contexts)}
        self._ended: list[Records] = []

    def judge_blocks(self, read: Callable[[Block], Batch]) -> Iterator[tuple[Block, Judgement]]:
        """Verdicts on all that `read` gives for each block, with series numbered in the shard."""
        for turn in zip_longest(*self._blocks):
            blocks = [block for block in turn if block]
            tasks = (
                _Task(self._shards[b.shard], read(b), b.judged, self._hindsight) for b in blocks
            )
            results = run_tasks(_judge_block, tasks, self._jobs)
            for block, (shard, judgement, ended) in zip(blocks, results, strict=True):
                self._shards[block.shard] = shard
                self._ended.append(_renumbered(ended, self.series[block.shard]))
                yield block, self._in_sites_contexts(judgement, shard)

    def judge(self, batch: Batch, advance: Advance) -> Judgement:
        """Verdicts on those readings, all in one batch in any order."""
        whole = Judgement.empty(len(batch.time), with_context=self._model.method.name != "auto")
        rows, parts = split(batch, self.series, self._model.roster)

        def read(block: Block) -> Batch:
            return parts[block.shard].take(block.read.rows_in(parts[block.shard].time))

        for block, judgement in self.judge_blocks(read):
            time = parts[block.shard].time
            kept = judgement.take(block.judged.rows_in(time[block.read.rows_in(time)]))
            whole.put(rows[block.shard][block.judged.rows_in(time)], kept)
            advance(len(kept.flag))
        return whole

    def _in_sites_contexts(self, judgement: Judgement, shard: _Shard) -> Judgement:
        if judgement.context is None:
            return judgement
        numbers = [*map(self._context_numbers.get, shard.model.method.contexts), -1]
        return judgement._replace(context=np.array(numbers)[judgement.context])

    def totals(self) -> Records:
        totals = np.zeros(len(self._model.roster), TOTALS)
        for series, shard in zip(self.series, self._shards, strict=True):
            totals[series] = shard.tally.totals
        return totals

    def episodes(self) -> tuple[Records, Records]:
        """Those that ended, and those still going on at the last reading."""
        ongoing = map(_renumbered, (shard.tally.ongoing() for shard in self._shards), self.series)
        return np.concatenate(self._ended), np.concatenate(list(ongoing))

    def witnesses(self, series: int) -> list[int]:
        members, shard = next(
            pair for pair in zip(self.series, self._shards, strict=True) if series in pair[0]
        )
        local = int(np.searchsorted(members, series))
        return [int(members[witness]) for witness in shard.model.method.witnesses(local)]


def _renumbered(episodes: Records, series: Codes) -> Records:
    episodes["series"] = series[episodes["series"]]
    return episodes
