"""What `check` keeps from run to run, and which model then judges which readings.

A state holds two models: as the last run left it, and as that run found it. An area whose readings
begin where the last run's did, and reach as far, is that run over again, and starts from the
second. So a rerun gives the same verdicts, teaches nothing twice, and takes full heed of new notes.

Readings that the chosen model has seen already go to a rewound copy of it, which is thrown away.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Mask
from reedbed._core.errors import InputError
from reedbed._io.outputs import Destination
from reedbed.sensors._batch.blocks import SeriesCounts
from reedbed.sensors._method import LATEST, Batch, Codes, Judgement, Rows, Times
from reedbed.sensors._model import Model
from reedbed.sensors._screen import STORED_MODEL, screen_around

EARLIER = "earlier."


class Judge(NamedTuple):
    """For some whole areas. `afresh` takes the readings up to `seen`, and `model` the rest."""

    model: Model
    afresh: Model | None = None
    seen: Times | None = None
    """None if `afresh` takes them all."""

    def copy(self) -> Judge:
        return Judge(self.model.copy(), self.afresh and self.afresh.copy(), self.seen)

    def review(self, batch: Batch, counted: Rows, *, causal: bool, fills: bool) -> Judgement:
        if self.afresh is None or self.seen is None:
            return (self.afresh or self.model).review(batch, counted, causal=causal, fills=fills)
        is_old, is_counted = batch.time <= self.seen[batch.series], np.zeros(len(batch.time), bool)
        is_counted[counted] = True
        if not len(is_old):
            return self.model.review(batch, causal=causal, fills=fills)
        whole = None
        for model, own in ((self.afresh, is_old), (self.model, ~is_old)):
            if own.any():
                rows, recalls = np.flatnonzero(is_counted[own]), model is self.afresh
                part = model.review(
                    batch.take(own), rows, causal=causal, fills=fills, recalls=recalls
                )
                whole = whole or part.blank(len(is_old))
                whole.put(own, part)
            self.model.keep_good_alarms_of(model)
        assert whole
        return whole


class Group(NamedTuple):
    """Whole areas that start alike."""

    chosen: Mask
    start: Model
    overlaps: bool
    has_news: bool


class LastRun(NamedTuple):
    model: Model
    """As it found it. Its series are numbered as the state's."""
    first: Times
    """Each series' earliest reading in it, or `LATEST`."""


class Start(NamedTuple):
    """What a run starts from."""

    model: Model
    is_state: bool
    last_run: LastRun | None = None
    stamp: tuple[int, int] | None = None
    """Of the state's file when it was read."""

    @classmethod
    def from_state(cls, path: Path, model: Model) -> Start:
        """`model` is the one at `path`, with the run's settings."""
        stamp, (metadata, arrays) = _stamp(path), STORED_MODEL.load(path)
        if EARLIER not in metadata:
            return cls(model, True, None, stamp)
        own = {
            name.removeprefix(EARLIER): array
            for name, array in arrays.items()
            if name.startswith(EARLIER)
        }
        try:
            first = own.pop("first").reshape(len(model.roster))
            earlier = Model.from_state(model.state()[0] | metadata[EARLIER], own)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError("the state is damaged", "Restore it, or start afresh", path) from error
        return cls(model, True, LastRun(earlier, first), stamp)

    def groups(self, found: SeriesCounts) -> Iterator[Group]:
        area = self.model.roster.area

        def anywhere(series: Mask) -> Mask:
            return np.isin(area, area[series])

        starts = [(self.model, anywhere(found.counts > 0))]
        if last_run := self._grown():
            differs = (found.first != last_run.first) | (found.last < self.model.method.clock())
            was_run = last_run.first < LATEST
            again = anywhere(was_run) & ~anywhere(was_run & differs)
            starts = [(self.model, starts[0][1] & ~again), (last_run.model, again)]
        for start, chosen in starts:
            clock = start.method.clock()
            overlaps, has_news = anywhere(found.first <= clock), anywhere(found.last > clock)
            for old, new in ((True, False), (True, True), (False, True)):
                yield Group(chosen & (overlaps == old) & (has_news == new), start, old, new)

    def _grown(self) -> LastRun | None:
        """With the series that have joined the state since, and its notes."""
        if self.last_run is None:
            return None
        model, first = self.last_run
        for name in self.model.roster.names[len(model.roster) :]:
            model.roster.number(*name)
        if model.notes.given != self.model.notes.given:
            model.take_notes(self.model.notes.given)
        return LastRun(model, np.append(first, np.full(len(model.roster) - len(first), LATEST)))

    def judge_for(self, group: Group, series: Codes) -> Judge:
        model = group.start.part(series)
        if not group.overlaps:
            return Judge(model)
        afresh = model.copy()
        afresh.method.rewind()
        return Judge(model, afresh, model.method.clock() if self.is_state else None)

    def save(
        self, to: Destination, found: SeriesCounts, done: Sequence[tuple[Group, Codes, Model]]
    ) -> None:
        """`done` has each shard's series, and their model as the run left it."""
        last_run = self._grown() or LastRun(self.model, np.full(len(found.first), LATEST))
        now, before, first = [], [], []
        for group, series, model in done:
            now.append(model)
            before.append((group.start if group.has_news else last_run.model).part(series))
            first.append((found.first if group.has_news else last_run.first)[series])
        others = np.setdiff1d(np.arange(len(found.first)), np.concatenate([s for _, s, _ in done]))
        if len(others := others.astype(np.int32)):
            now.append(self.model.part(others))
            before.append(last_run.model.part(others))
            first.append(last_run.first[others])
        metadata, arrays = screen_around(Model.joined(now)).state()
        earlier, its_arrays = Model.joined(before).state()
        its_arrays["first"] = np.concatenate(first)
        arrays |= {EARLIER + name: array for name, array in its_arrays.items()}
        if _stamp(to.path) != self.stamp:
            raise InputError(
                "another run changed the state meanwhile", "Run this one again", to.path
            )
        STORED_MODEL.save(to, metadata | {EARLIER: {"notes": earlier["notes"]}}, arrays)


def _stamp(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_ino, status.st_mtime_ns) if path.exists() else None
