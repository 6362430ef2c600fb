"""Areas never affect one another, so they are packed into shards that run as tasks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

import numpy as np

from reedbed._core.arrays import Indices, Integers, Mask, joined_records, rows_by_code
from reedbed._core.progress import Advance
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.outputs import Destination
from reedbed.sensors._batch.blocks import Block, SeriesCounts, Span, cut
from reedbed.sensors._batch.overview import thinned
from reedbed.sensors._batch.state import Judge, Start
from reedbed.sensors._batch.tally import TOTALS, Tally
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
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
    rows = rows_by_code(home[batch.series], len(shards))
    return rows, [batch.take(own).renumbered(local) for own in rows]


class Exchange[Kept](Protocol):
    """How a task gets its block's readings, and what it gives back for their verdicts."""

    def readings(self) -> Batch: ...
    def keep(self, judgement: Judgement, /) -> Kept: ...


class InMemory(NamedTuple):
    batch: Batch

    def readings(self) -> Batch:
        return self.batch

    def keep(self, judgement: Judgement) -> Judgement:
        return judgement


@dataclass(frozen=True)
class _Shard:
    judge: Judge
    tally: Tally
    counts: Integers


class Manner(NamedTuple):
    causal: bool
    fills: bool


class _Task(NamedTuple):
    shard: _Shard
    exchange: Exchange[Any]
    judged: Span
    manner: Manner
    contexts: Sequence[str]
    share: float
    """Each series' share of the overview."""


class _Done(NamedTuple):
    shard: _Shard
    kept: Any
    ended: Records
    points: Records
    reasons: Integers
    filled: int


def _judge_block(task: _Task) -> _Done:
    """Works on a copy, because a cluster may run a task twice."""
    shard = _Shard(task.shard.judge.copy(), task.shard.tally.copy(), task.shard.counts)
    given, (causal, fills) = task.exchange.readings(), task.manner
    order = given.time_order()
    batch = given.take(order)
    counted = task.judged.rows_in(batch.time)
    judged = judgement = shard.judge.review(batch, counted, causal=causal, fills=fills)
    if judged.context is not None:
        own = [*map(task.contexts.index, shard.judge.model.method.contexts), -1]
        judged.context[:] = np.array(own)[judged.context]
    if not isinstance(order, slice):
        judgement = judged.blank(len(batch.time))
        judgement.put(order, judged)
    batch, judged = batch.take(counted), judged.take(counted)
    rejected = np.flatnonzero(judged.flag > LAST_CREDIBLE_FLAG)
    return _Done(
        shard,
        task.exchange.keep(judgement),
        shard.tally.add(batch, judged),
        thinned(batch, judged, shard.counts, task.share),
        np.bincount(judged.reason[rejected], minlength=len(Reason)),
        0 if judged.filled is None else int(np.count_nonzero(~np.isnan(judged.filled[rejected]))),
    )


class ShardedRun:
    """Judges the readings that were `found` a block at a time, and keeps the tally.

    The model itself is left as it was. With `whole`, no shard is cut into blocks.
    """

    def __init__(
        self, start: Start, found: SeriesCounts, jobs: Workers, manner: Manner, *, whole: bool
    ) -> None:
        self._start, self.jobs, self._manner, self._found = start, jobs, manner, found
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
        _, marks = split(Batch.joined(found.marks), self.series, model.roster)
        self._blocks = [
            [Block(at)] if whole else cut(at, own.time, len(series), with_margins=hindsight)
            for at, (own, series) in enumerate(zip(marks, self.series, strict=True))
        ]
        self._ended: list[Records] = []
        self._points: list[Records] = []
        self.reasons, self.filled = np.zeros(len(Reason), np.int64), 0
        """How many readings were rejected for each reason, and how many of them filled."""

    def judge_blocks[Kept](
        self, exchange: Callable[[Block], Exchange[Kept]]
    ) -> Iterator[tuple[Block, Kept]]:
        """Judge all the readings of each block's exchange, whose series are the shard's numbers."""
        share = 1 / np.count_nonzero(self._found.counts)
        settings = self._manner, self._model.method.contexts, share
        # The largest go first, so that the workers finish together.
        sizes = [
            shard.counts.sum() / len(own)
            for shard, own in zip(self._shards, self._blocks, strict=True)
        ]
        for turn in zip_longest(*self._blocks):
            blocks = sorted(filter(None, turn), key=lambda block: -sizes[block.shard])
            tasks = (_Task(self._shards[b.shard], exchange(b), b.judged, *settings) for b in blocks)
            for block, done in zip(blocks, run_tasks(_judge_block, tasks, self.jobs), strict=True):
                self._shards[block.shard] = done.shard
                self._ended.append(_renumbered(done.ended, self.series[block.shard]))
                self._points.append(_renumbered(done.points, self.series[block.shard]))
                self.reasons += done.reasons
                self.filled += done.filled
                yield block, done.kept

    def judge(self, batch: Batch, advance: Advance) -> Judgement:
        """Verdicts on those readings, all in one batch in any order."""
        has_contexts, fills = self._model.method.name != "auto", self._manner.fills
        whole = Judgement.empty(len(batch.time), with_context=has_contexts, with_filled=fills)
        rows, parts = split(batch, self.series, self._model.roster)

        def read(block: Block) -> InMemory:
            return InMemory(parts[block.shard].take(block.read.rows_in(parts[block.shard].time)))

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
