"""Areas never affect one another, so they are packed into shards that run as tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Indices, Integers, Mask, joined_records
from reedbed._core.kernels import kernel
from reedbed._core.progress import Advance
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.outputs import Destination
from reedbed.sensors._batch.blocks import Block, SeriesCounts, Span, cut
from reedbed.sensors._batch.overview import thinned
from reedbed.sensors._batch.state import Judge, Start
from reedbed.sensors._batch.tally import TOTALS, Tally
from reedbed.sensors._method import (
    LATEST,
    Batch,
    Codes,
    Hindsight,
    Judgement,
    Reason,
    Records,
    Roster,
)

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
    judge: Judge
    tally: Tally
    counts: Integers


class _Task(NamedTuple):
    shard: _Shard
    batch: Batch
    judged: Span
    causal: bool
    fills: bool
    share: float
    """Each series' share of the overview."""


class _Done(NamedTuple):
    shard: _Shard
    judgement: Judgement
    ended: Records
    points: Records


def _judge_block(task: _Task) -> _Done:
    """Works on a copy, because a cluster may run a task twice."""
    shard = _Shard(task.shard.judge.copy(), task.shard.tally.copy(), task.shard.counts)
    order = task.batch.time_order()
    batch = task.batch.take(order)
    counted = task.judged.rows_in(batch.time)
    judged = shard.judge.review(batch, counted, causal=task.causal, fills=task.fills)
    judgement = judged.blank(len(batch.time))
    judgement.put(order, judged)
    batch, judged = batch.take(counted), judged.take(counted)
    points = thinned(batch, judged, shard.counts, task.share)
    return _Done(shard, judgement, shard.tally.add(batch, judged), points)


class Manner(NamedTuple):
    causal: bool
    fills: bool


class ShardedRun:
    """Judges the readings that were `found` a block at a time, and keeps the tally.

    The model itself is left as it was. With `whole`, no shard is cut into blocks.
    """

    def __init__(
        self, start: Start, found: SeriesCounts, jobs: Workers, manner: Manner, *, whole: bool
    ) -> None:
        self._start, self._jobs, self._manner, self._found = start, jobs, manner, found
        self._model = model = start.model
        hindsight = not manner.causal and isinstance(model.method, Hindsight)
        self._groups = [
            (group, part)
            for group in start.groups(found)
            for part in pack(model.roster.area, found.counts * group.chosen)
        ]
        self.series = [part for _, part in self._groups]
        self._shards = [
            _Shard(start.judge_for(group, part), Tally.empty(len(part)), found.counts[part])
            for group, part in self._groups
        ]
        _, marks = split(found.marks, self.series, model.roster)
        self._blocks = [
            [Block(at)] if whole else cut(at, own.time, len(series), with_margins=hindsight)
            for at, (own, series) in enumerate(zip(marks, self.series, strict=True))
        ]
        self._context_numbers = {name: at for at, name in enumerate(model.method.contexts)}
        self._ended: list[Records] = []
        self._points: list[Records] = []

    def judge_blocks(self, read: Callable[[Block], Batch]) -> Iterator[tuple[Block, Judgement]]:
        """Verdicts on all that `read` gives for each block, with series numbered in the shard."""
        (causal, fills), share = self._manner, 1 / np.count_nonzero(self._found.counts)
        for turn in zip_longest(*self._blocks):
            blocks = [block for block in turn if block]
            tasks = (
                _Task(self._shards[b.shard], read(b), b.judged, causal, fills, share)
                for b in blocks
            )
            for block, done in zip(blocks, run_tasks(_judge_block, tasks, self._jobs), strict=True):
                shard, judgement, ended, points = done
                self._shards[block.shard] = shard
                if judgement.context is not None:
                    own = [*map(self._context_numbers.get, shard.judge.model.method.contexts), -1]
                    for codes in (judgement.context, points["context"]):
                        codes[:] = np.array(own)[codes]
                self._ended.append(_renumbered(ended, self.series[block.shard]))
                self._points.append(_renumbered(points, self.series[block.shard]))
                yield block, judgement

    def judge(self, batch: Batch, advance: Advance) -> Judgement:
        """Verdicts on those readings, all in one batch in any order."""
        has_contexts, fills = self._model.method.name != "auto", self._manner.fills
        whole = Judgement.empty(len(batch.time), with_context=has_contexts, with_filled=fills)
        rows, parts = split(batch, self.series, self._model.roster)

        def read(block: Block) -> Batch:
            return parts[block.shard].take(block.read.rows_in(parts[block.shard].time))

        for block, judgement in self.judge_blocks(read):
            time = parts[block.shard].time
            kept = judgement.take(block.judged.rows_in(time[block.read.rows_in(time)]))
            whole.put(rows[block.shard][block.judged.rows_in(time)], kept)
            advance(len(kept.flag))
        return whole

    def save_state(self, to: Destination) -> None:
        done = zip(self._groups, self._shards, strict=True)
        self._start.save(to, self._found, [(*group, shard.judge.model) for group, shard in done])

    def points(self) -> Records:
        """Those of the overview. Each series' are in time order."""
        return joined_records(self._points)

    def totals(self) -> Records:
        totals = np.zeros(len(self._model.roster), TOTALS)
        for series, shard in zip(self.series, self._shards, strict=True):
            totals[series] = shard.tally.totals
        return totals

    def episodes(self) -> tuple[Records, Records]:
        """Those that ended, and those still going on at the last reading."""
        ongoing = map(
            _renumbered,
            (shard.tally.ongoing() for shard in self._shards),
            self.series,
            strict=True,
        )
        ended, going_on = np.concatenate(self._ended), np.concatenate(list(ongoing))
        for group, series in self._groups if self._start.is_state else ():
            since = np.full(len(self._found.first), LATEST)
            since[series] = group.start.alarmed_since()[series]
            for episodes in (ended, going_on):  # One that the last run left going began there.
                own = episodes["series"]
                carried = (episodes["start"] == self._found.first[own]) & (
                    episodes["reason"] != Reason.MISSING
                )
                episodes["start"][carried] = np.minimum(episodes["start"], since[own])[carried]
        return ended, going_on

    def witnesses(self, wanted: Mask) -> Iterator[tuple[int, list[int]]]:
        for members, shard in zip(self.series, self._shards, strict=True):
            method = (shard.judge.afresh or shard.judge.model).method
            for local in np.flatnonzero(wanted[members]).tolist():
                yield members.item(local), members[method.witnesses(local)].tolist()


def _renumbered(records: Records, series: Codes) -> Records:
    records["series"] = series[records["series"]]
    return records
