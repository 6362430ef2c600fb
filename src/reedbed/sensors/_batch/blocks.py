"""Cut a long run of readings into blocks of time, so that memory does not grow with its length.

The cuts depend only on which readings there are, not on their order or on the files that hold
them, so a table in memory and a stream of files get the same verdicts.
"""

from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Indices, Integers
from reedbed.sensors._method import LATEST, NEVER, Batch, Codes, Times

READINGS_A_BLOCK = 500_000
READINGS_A_SERIES = 4000  # A block grows with its series, since hindsight needs this many of each.
MARGIN = 1 / 8  # Of a block: what hindsight also reads on each side.
MARK_BITS = 8  # One reading in two to this power marks the way through time.
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class SeriesCounts(NamedTuple):
    """How many readings each series has, when they began and ended, and a sample of their times."""

    counts: Integers
    first: Times
    last: Times
    marks: list[Batch]

    @classmethod
    def of(cls, batch: Batch, series: int) -> SeriesCounts:
        first, last = np.full(series, LATEST), np.full(series, NEVER)
        np.minimum.at(first, batch.series, batch.time)
        np.maximum.at(last, batch.series, batch.time)
        key = batch.time.view(np.uint64) + batch.value.view(np.uint64)
        key *= SCRAMBLE
        key ^= key >> np.uint64(32)
        key *= SCRAMBLE
        marks = batch.take(np.flatnonzero(key < np.uint64(1 << 64 - MARK_BITS)))
        return cls(np.bincount(batch.series, minlength=series), first, last, [marks])

    @classmethod
    def none(cls) -> SeriesCounts:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), [])

    def plus(self, other: SeriesCounts, numbers: Codes, series: int = 0) -> SeriesCounts:
        """Series i of `other` is `numbers[i]` here. There are at least `series` in the result."""
        room = max(series, len(self.counts), int(numbers.max(initial=-1)) + 1) - len(self.counts)
        counts = np.pad(self.counts, (0, room))
        first = np.pad(self.first, (0, room), constant_values=LATEST)
        last = np.pad(self.last, (0, room), constant_values=NEVER)
        np.add.at(counts, numbers, other.counts)
        np.minimum.at(first, numbers, other.first)
        np.maximum.at(last, numbers, other.last)
        marks = [*self.marks, *(own.renumbered(numbers) for own in other.marks)]
        return SeriesCounts(counts, first, last, marks)


class Span(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: int = NEVER
    end: int = LATEST + 1

    def rows_in(self, time: Times) -> Indices | slice:
        if self == Span():
            return slice(None)
        return np.flatnonzero((self.start <= time) & (time <= self.end - 1))


class Block(NamedTuple):
    shard: int
    judged: Span = Span()
    read: Span = Span()
    """`judged`, and any margins."""


def cut(shard: int, marks: Times, series: int, *, with_margins: bool) -> list[Block]:
    """A shard's blocks, earliest first."""
    size = max(READINGS_A_BLOCK, READINGS_A_SERIES * series * with_margins) >> MARK_BITS
    marks, count = np.sort(marks), -(-len(marks) // size)
    if count < 2:
        return [Block(shard)]
    places = np.arange(1, count) * len(marks) // count
    margin = int(MARGIN * len(marks) / count) * with_margins
    before, cuts, after = (marks[places + shift].tolist() for shift in (-margin, 0, margin))
    judged = map(Span, [NEVER, *cuts], [*cuts, LATEST + 1], strict=True)
    read = map(Span, [NEVER, *before], [*after, LATEST + 1], strict=True)
    return [Block(shard, *spans) for spans in zip(judged, read, strict=True)]
