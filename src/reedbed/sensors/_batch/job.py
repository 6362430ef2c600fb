"""Read and judge the input of `check`: whole in memory, or in pieces through a spool on disk."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.tasks import Workers
from reedbed._core.wording import quoted
from reedbed._io.frames import Frame
from reedbed._io.readings import Readings, read_readings, stream_readings
from reedbed.files import Dialect, Layout
from reedbed.sensors._batch.blocks import SeriesCounts
from reedbed.sensors._batch.shards import ShardedRun
from reedbed.sensors._batch.spool import Spool
from reedbed.sensors._fit import FitSettings, Sources
from reedbed.sensors._limits import Limits
from reedbed.sensors._method import (
    Batch,
    Judgement,
    Roster,
)
from reedbed.sensors._model import Model
from reedbed.sensors._spellings import match_names
from reedbed.sensors._tables import decode, encode, encode_whole, time_type, verdict_table


class Piece(NamedTuple):
    batch: Batch
    judgement: Judgement
    verdicts: pl.DataFrame
    blanked: pl.DataFrame | None


class Judged(NamedTuple):
    model: Model
    run: ShardedRun
    clock: pl.Datetime
    notes: tuple[str, ...]
    pieces: Iterable[Piece]
    verdicts: Frame | None
    """All of them, if they are in memory."""


@dataclass(frozen=True)
class Job:
    sources: Sources
    layout: Layout | None
    dialect: Dialect | None
    limits: Limits
    causal: bool
    jobs: Workers
    blanks: bool
    """Whether to give the input back without its rejected values."""

    def in_memory(self, given: Model | FitSettings) -> Judged:
        readings = read_readings(self.sources, self.layout, self.dialect)
        if isinstance(given, FitSettings):
            model, batch = self._model_from(given, readings.frame)
            origin = ["With no model, it learnt from these readings themselves."]
        else:
            model, known = given, len(given.roster)
            batch = encode_whole(readings.frame, model.roster)
            origin = _newcomers(model.roster, known)
        run = self._start(model, [batch], whole=isinstance(given, FitSettings))
        with track("Judging", total=len(batch.time)) as advance:
            judgement = run.judge(batch, advance)
        verdicts = verdict_table(readings.frame, judgement, model.method.contexts)
        blanked = readings.blanked(~verdicts["credible"]) if self.blanks else None
        clock, notes = time_type(verdicts["time"]), (*origin, *readings.notes)
        piece = Piece(batch, judgement, verdicts, blanked)
        return Judged(model, run, clock, notes, [piece], readings.like_input(verdicts))

    @contextmanager
    def streamed(self, model: Model, folder: Path) -> Iterator[Judged]:
        """The spool lies in `folder` for as long as the block lasts."""
        with tempfile.TemporaryDirectory(prefix=".reedbed-", dir=folder) as scratch:
            spool, spelt, known = Spool(Path(scratch)), Roster(), len(model.roster)
            clock, notes, headings = self._read_into(spool, spelt)
            counts = spool.counts
            numbers = match_names(spelt, counts, model.roster, spool.batches())
            run = self._start(model, (batch.renumbered(numbers) for batch in spool.batches()))
            with track("Judging", total=counts.sum()) as advance:
                spool.judge(run, numbers, advance)

            def pieces() -> Iterator[Piece]:
                again = stream_readings(self.sources, self.layout, self.dialect)
                for batch, judgement in spool.judged():
                    readings = decode(batch, spelt, clock)
                    verdicts = verdict_table(readings, judgement, model.method.contexts)
                    blanked = _blanked(again, verdicts, headings) if self.blanks else None
                    yield Piece(batch.renumbered(numbers), judgement, verdicts, blanked)

            notes = (*_newcomers(model.roster, known), *notes)
            yield Judged(model, run, clock, notes, pieces(), None)

    def _model_from(self, settings: FitSettings, readings: pl.DataFrame) -> tuple[Model, Batch]:
        if settings.method == "auto":  # It learns as it judges.
            model = Model.cold(settings.options, settings.limits)
            return model, encode_whole(readings, model.roster)
        if self.causal:
            cause = "area-context cannot judge from the past alone without a history"
            raise InputError(cause, "Fit it on one and give that model, or leave out `causal`")
        return settings.learn(readings, self.jobs)

    def _read_into(
        self, spool: Spool, roster: Roster
    ) -> tuple[pl.Datetime, tuple[str, ...], pl.DataFrame]:
        """Return the type of the times, the reader's notes, and for blanking, all the headings."""
        notes: dict[str, None] = {}
        headings = pl.DataFrame()
        with track("Reading"):
            for piece in stream_readings(self.sources, self.layout, self.dialect):
                spool.add(encode(piece.frame, roster))
                notes |= dict.fromkeys(piece.notes)
                if self.blanks:
                    own = piece.blanked(np.zeros(len(piece.frame), bool)).clear()
                    headings = pl.concat([headings, own], how="diagonal_relaxed")
        return time_type(piece.frame["time"]), tuple(notes), headings

    def _start(self, model: Model, batches: Iterable[Batch], whole: bool = False) -> ShardedRun:
        self.limits.refuse_unknown_kinds(model.roster)
        found = SeriesCounts.of(batches, len(model.roster))
        return ShardedRun(model, found, self.jobs, causal=self.causal, whole=whole)


def _newcomers(roster: Roster, known: int) -> list[str]:
    names = [f"{name.device} {name.kind}" for name in roster.names[known:]]
    return [f"Not in the model: {quoted(names, 3)}."] if names else []


def _blanked(
    again: Iterator[Readings], verdicts: pl.DataFrame, headings: pl.DataFrame
) -> pl.DataFrame:
    piece = next(again, None)
    if piece is None or not piece.frame["value"].equals(verdicts["value"]):
        raise InputError("the input changed while it was being checked", "Check a copy of it")
    return pl.concat([headings, piece.blanked(~verdicts["credible"])], how="diagonal_relaxed")
