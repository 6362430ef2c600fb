"""Read and judge the input of `check`: whole in memory, or in pieces through a spool on disk."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.scratch import scratch_folder
from reedbed._core.tasks import Workers
from reedbed._core.wording import quoted
from reedbed._io.readings import Input, Readings, apart, read_readings
from reedbed._io.unpivot import NAMELESS_DEVICE
from reedbed.files import Dialect, Layout
from reedbed.sensors._batch.blocks import SeriesCounts
from reedbed.sensors._batch.shards import Manner, ShardedRun
from reedbed.sensors._batch.spool import judge_spooled
from reedbed.sensors._batch.state import Start
from reedbed.sensors._batch.streaming import Verdicts, store_all, under
from reedbed.sensors._fit import FitSettings, Sources
from reedbed.sensors._limits import Limits
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, NEVER, Batch, Judgement
from reedbed.sensors._model import Model
from reedbed.sensors._notes.matching import Notes
from reedbed.sensors._notes.table import NotesTable
from reedbed.sensors._spellings import match_names
from reedbed.sensors._tables import encode_whole, time_type, verdict_table


class Piece(NamedTuple):
    judgement: Judgement
    verdicts: pl.DataFrame
    cleaned: dict[str, pl.DataFrame]
    """The input in its own layout, for each of the job's `cleanings`."""


class Judged(NamedTuple):
    model: Model
    """As it was before the run."""
    run: ShardedRun
    clock: pl.Datetime
    remarks: tuple[str, ...]
    pieces: Iterable[Piece]
    readings: Readings | None
    """If they are in memory; there is then one piece."""
    by_input: Iterable[Verdicts] = ()
    """If they are not."""


@dataclass(frozen=True)
class Job:
    sources: Sources
    layout: Layout | None
    dialect: Dialect | None
    limits: Limits
    notes: NotesTable | None
    manner: Manner
    jobs: Workers
    keeps_state: bool
    cleanings: Collection[str]
    """Which of "blanked" and "filled" are wanted."""

    def in_memory(self, given: Start | FitSettings) -> Judged:
        readings = read_readings(self.sources, self.layout, self.dialect)
        clock = time_type(readings.frame["time"])
        if isinstance(given, FitSettings):
            model, batch = self._model_from(given, readings.frame, clock)
            start, known = Start(model, self.keeps_state), None
        else:
            start, model, known = given, given.model, len(given.model.roster)
            batch = encode_whole(readings.frame, model.roster)
        run, remarks = self._begin(start, SeriesCounts.of(batch, len(model.roster)), clock, known)
        with track("Judging", total=len(batch.time)) as advance:
            judgement = run.judge(batch, advance)
        verdicts = verdict_table(readings.frame, judgement, model.method.contexts)
        piece = Piece(judgement, verdicts, self._cleaned(readings, judgement))
        return Judged(model, run, clock, (*remarks, *readings.notes), [piece], readings)

    @contextmanager
    def streamed(
        self, given: Start | FitSettings, folder: Path, *, shared: bool
    ) -> Iterator[Judged]:
        """The spool lies in `folder` while the block lasts. If `shared`, any worker sees it."""
        start = given if isinstance(given, Start) else self._cold(given)
        model, known = start.model, len(start.model.roster) if given is start else None
        jobs = self.jobs if shared or not isinstance(self.jobs, Executor) else None
        sources = apart(self.sources, self.layout, self.dialect, jobs)
        with scratch_folder(folder) as scratch:
            read = store_all(sources, scratch, self.cleanings, jobs)
            batches = (batch for own in read.inputs for batch in own.batches())
            numbers = match_names(read.spelt, read.found.counts, model.roster, batches)
            found = SeriesCounts.none().plus(read.found, numbers, len(model.roster))
            run, remarks = self._begin(start, found, read.clock, known)
            inputs = [own._replace(series=numbers[own.series]) for own in read.inputs]
            with track("Judging", total=int(found.counts.sum())) as advance:
                judged = judge_spooled(inputs, run, scratch, jobs, advance)

            def verdicts() -> Iterator[Verdicts]:
                for pieces, own in zip(judged, read.inputs, strict=True):
                    names = [read.spelt.names[number] for number in own.series.tolist()]
                    yield Verdicts(pieces, names, read.clock, model.method.contexts)

            pieces = self._pieces(sources, verdicts(), read.headings)
            remarks += read.notes
            yield Judged(model, run, read.clock, tuple(remarks), pieces, None, verdicts())

    def _pieces(
        self,
        sources: Sequence[Input],
        verdicts: Iterable[Verdicts],
        headings: Mapping[str, pl.DataFrame],
    ) -> Iterator[Piece]:
        for source, own in zip(sources, verdicts, strict=True):
            again = source.stream()
            for judgement, table in own.tables():
                cleaned = self._cleaned(_same(again, table), judgement) if headings else {}
                cleaned = {role: under(headings[role], part) for role, part in cleaned.items()}
                yield Piece(judgement, table, cleaned)

    def _cold(self, settings: FitSettings) -> Start:
        """The default method learns as it judges."""
        return Start(Model.cold(settings.options, settings.limits), self.keeps_state)

    def _cleaned(self, readings: Readings, judgement: Judgement) -> dict[str, pl.DataFrame]:
        bad = judgement.flag > LAST_CREDIBLE_FLAG
        return {
            role: readings.replaced(bad, judgement.filled if role == "filled" else None)
            for role in self.cleanings
        }

    def _model_from(
        self, settings: FitSettings, readings: pl.DataFrame, clock: pl.Datetime
    ) -> tuple[Model, Batch]:
        if settings.method == "auto":
            model = self._cold(settings).model
            return model, encode_whole(readings, model.roster)
        if self.manner.causal:
            cause = "area-context cannot judge from the past alone without a history"
            raise InputError(cause, "Fit it on one and give that model, or leave out `causal`")
        return settings.learn(readings, self.jobs, self.notes.placed(clock) if self.notes else ())

    def _begin(
        self, start: Start, found: SeriesCounts, clock: pl.Datetime, known: int | None
    ) -> tuple[ShardedRun, list[str]]:
        """`known` is the number of series that the model came with; None if there was no model."""
        model = start.model
        self.limits.refuse_unknown_kinds(model.roster)
        remarks = []
        if self.notes:
            rows, seen = self.notes.placed(clock), model.method.clock()
            # A note on what the model has already seen is no mistake.
            first = np.where((seen > NEVER) & (known is not None), NEVER, found.first)
            remarks += Notes(rows).unmatched(model.roster, first, np.maximum(found.last, seen))
            model.take_notes(rows)
        if known is None:
            remarks.append("With no model, it learnt from these readings themselves.")
        else:
            remarks += _against_model(model, found, known, self.keeps_state)
        return ShardedRun(start, found, self.jobs, self.manner, whole=known is None), remarks


def _against_model(model: Model, found: SeriesCounts, known: int, is_state: bool) -> Iterator[str]:
    roster = model.roster
    if names := [f"{name.device} {name.kind}" for name in roster.names[known:]]:
        yield f"Not in the model: {quoted(names, 3)}."
    if not is_state:
        return
    if (found.first <= model.method.clock()).any():
        yield "The readings that are no newer than the state taught nothing twice."
    reported = found.counts > 0
    silent = np.isin(roster.area, roster.area[reported]) & ~reported
    whole = ~np.isin(roster.device, roster.device[reported])
    names = [
        device if whole[at] else kind if device == NAMELESS_DEVICE else f"{device} {kind}"
        for at in np.flatnonzero(silent).tolist()
        for _, device, kind in [roster.names[at]]
    ]
    if names:
        yield f"In the state, but with no readings this time: {quoted(dict.fromkeys(names))}."


def _same(again: Iterator[Readings], readings: pl.DataFrame) -> Readings:
    piece = next(again, None)
    if piece is None or not piece.frame["value"].equals(readings["value"]):
        raise InputError("the input changed while it was being checked", "Check a copy of it")
    return piece
