"""`check`: a verdict on every reading of a table."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted, listed, quoted
from reedbed._io.frames import Frame
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination
from reedbed._io.readings import Readings, read_readings, stream_readings
from reedbed.files import Dialect, Layout
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._batch import outputs
from reedbed.sensors._batch.blocks import SeriesCounts
from reedbed.sensors._batch.excerpts import Excerpt, ExcerptSampler, Line
from reedbed.sensors._batch.health import episode_table, health_table
from reedbed.sensors._batch.shards import ShardedRun
from reedbed.sensors._batch.spool import Spool
from reedbed.sensors._batch.stopped import find_stopped
from reedbed.sensors._fit import FitSettings, Fitted, Sources
from reedbed.sensors._limits import Limits, LimitsByKind
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    REASON_WORDS,
    Batch,
    Judgement,
    Options,
    Roster,
)
from reedbed.sensors._model import Model
from reedbed.sensors._screen import Screen
from reedbed.sensors._spellings import match_names
from reedbed.sensors._tables import decode, encode, encode_whole, time_type, verdict_table

DEVICES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Checked(Result):
    """Verdicts on readings, and what they say of each device."""

    verdicts: Frame | None
    """One row a reading, in input order and in the caller's kind of table. None when files were
    streamed from a model to an output."""
    episodes: pl.DataFrame
    health: pl.DataFrame
    reasons: Mapping[str, int]
    """How many readings were not credible for each reason, commonest first."""
    method: str
    excerpts: tuple[Excerpt, ...]
    timelines: tuple[Line, ...]
    """A series of each of some areas, thinned for plotting, whose contexts are among `contexts`."""
    contexts: tuple[str, ...]
    outputs: Mapping[str, Path]
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        counts = self.health.select("readings", "rejected", "missing", "not_judged").sum()
        totals = counts.row(0, named=True)
        return {
            "method": self.method,
            **totals,
            "credible": totals["readings"] - totals["rejected"] - totals["missing"],
            "reasons": dict(self.reasons),
            "devices": len(self.health),
            "stopped_devices": int((self.health["unsent"] > 0).sum()),
            "episodes": len(self.episodes),
            "worst_devices": self._worst().to_dicts(),
            "outputs": {role: str(path) for role, path in self.outputs.items()},
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        facts = self.summary()
        readings, rejected = facts["readings"], facts["readings"] - facts["credible"]
        whole = f"{counted(readings, 'reading')} from {counted(facts['devices'], 'device')}"
        if facts["not_judged"] == readings:
            sentences = [f"None of the {whole} could be judged."]
        elif rejected:
            verb = "is" if rejected == 1 else "are"
            causes = listed(f"{count:,} {reason}" for reason, count in self.reasons.items())
            sentences = [
                f"{rejected:,} of {whole} ({rejected / readings:.2%}) {verb} not credible.",
                f"By reason: {causes}; in {counted(facts['episodes'], 'episode')}.",
            ]
        elif facts["stopped_devices"]:
            sentences = [f"No reading was rejected, of {whole}."]
        else:
            sentences = [f"No fault was found in {whole}."]
        if facts["stopped_devices"]:
            sentences.append(f"{counted(facts['stopped_devices'], 'device')} stopped reporting.")
        if facts["not_judged"]:
            sentences.append(
                f"{counted(facts['not_judged'], 'reading')} passed without being judged; "
                "the reason column says why."
            )
        written = [f"Wrote {listed(self.outputs.values())}."] if self.outputs else []
        return [*sentences, *self.notes, *written]

    def listing(self) -> pl.DataFrame:
        """The least healthy devices."""
        return self._worst() if self.health["area"].count() else self._worst().drop("area")

    def _worst(self) -> pl.DataFrame:
        shown = "area", "device", "health", "episodes", "main_kind", "main_reason"
        return self.health.filter(pl.col("health") < 1).head(DEVICES_SHOWN).select(shown)


def check(
    readings: Sources,
    *,
    model: PathLike | Screen | Fitted | None = None,
    causal: bool = False,
    output: PathLike | None = None,
    credible: PathLike | None = None,
    incredible: PathLike | None = None,
    blanked: PathLike | None = None,
    episodes: PathLike | None = None,
    health: PathLike | None = None,
    method: str | None = None,
    false_alarm_rate: float | None = None,
    accept_after: float | None = None,
    limits: LimitsByKind | None = None,
    area_context: Parameters | None = None,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Checked:
    """Judge readings, whatever order they are in, and report them in their own.

    Each is judged by what came before and after it, or if `causal` from the past alone, as a
    `Screen` would. Without a `model`, one is learnt from the readings themselves, with the settings
    that `fit` describes. A model that is given is left unchanged.

    `output` takes every verdict; `credible` and `incredible` take them apart. `blanked` is the
    input in its own layout without the values that are not credible. `episodes` and `health` take
    the result's tables. Files that are checked with a model into an `output` may exceed memory.
    """
    inputs = outputs.input_paths(readings)
    paths = {"output": output, "credible": credible, "incredible": incredible, "blanked": blanked}
    paths |= {"episodes": episodes, "health": health}
    destinations = outputs.claim_all(paths, inputs + outputs.input_paths(model), force)
    job = _Job(readings, layout, dialect, Limits(limits), causal, jobs, destinations)
    if model is None:
        rate = Options.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        options = Options(false_alarm_rate=rate, accept_after=accept_after, seed=seed)
        return job.in_memory(FitSettings(method or "auto", options, job.limits, area_context))

    own = _own_copy(model, accept_after, limits)
    if false_alarm_rate is not None or area_context or method not in (None, own.method.name):
        cause = "the model has settled the method, its parameters and the false-alarm rate"
        raise InputError(cause, "Give them to fit instead, or leave out --model")
    # Blanking reads the input a second time, which a pipe does not allow.
    can_stream = inputs and (blanked is None or all(path.is_file() for path in inputs))
    return job.streamed(own) if output is not None and can_stream else job.in_memory(own)


def _own_copy(
    model: PathLike | Screen | Fitted, accept_after: float | None, limits: LimitsByKind | None
) -> Model:
    if isinstance(model, str | os.PathLike):
        return Screen.load(model, accept_after=accept_after, limits=limits).model
    screen = model.screen if isinstance(model, Fitted) else model
    return screen.changed(accept_after=accept_after, limits=limits).model


class _Piece(NamedTuple):
    batch: Batch
    judgement: Judgement
    verdicts: pl.DataFrame
    blanked: pl.DataFrame | None


class _Judged(NamedTuple):
    model: Model
    run: ShardedRun
    clock: pl.Datetime
    notes: tuple[str, ...]
    pieces: Iterable[_Piece]


@dataclass(frozen=True)
class _Job:
    sources: Sources
    layout: Layout | None
    dialect: Dialect | None
    limits: Limits
    causal: bool
    jobs: Workers
    destinations: dict[str, Destination]

    def in_memory(self, given: Model | FitSettings) -> Checked:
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
        blanked = readings.blanked(~verdicts["credible"]) if self._blanks else None
        clock, notes = time_type(verdicts["time"]), (*origin, *readings.notes)
        judged = _Judged(model, run, clock, notes, [_Piece(batch, judgement, verdicts, blanked)])
        return self._finish(judged, readings.like_input(verdicts))

    def streamed(self, model: Model) -> Checked:
        # Beside the output, because the system's folder for temporary files may be in memory.
        folder = self.destinations["output"].path.parent
        with tempfile.TemporaryDirectory(prefix=".reedbed-", dir=folder) as scratch:
            spool, spelt, known = Spool(Path(scratch)), Roster(), len(model.roster)
            clock, notes, headings = self._read_into(spool, spelt)
            counts = SeriesCounts.of(spool.batches(), len(spelt)).counts
            numbers = match_names(spelt, counts, model.roster, spool.batches())
            run = self._start(model, (batch.renumbered(numbers) for batch in spool.batches()))
            with track("Judging", total=counts.sum()) as advance:
                spool.judge(run, numbers, advance)

            def pieces() -> Iterator[_Piece]:
                again = stream_readings(self.sources, self.layout, self.dialect)
                for batch, judgement in spool.judged():
                    readings = decode(batch, spelt, clock)
                    verdicts = verdict_table(readings, judgement, model.method.contexts)
                    blanked = _blanked(again, verdicts, headings) if self._blanks else None
                    yield _Piece(batch.renumbered(numbers), judgement, verdicts, blanked)

            notes = (*_newcomers(model.roster, known), *notes)
            return self._finish(_Judged(model, run, clock, notes, pieces()), None)

    def _model_from(self, settings: FitSettings, readings: pl.DataFrame) -> tuple[Model, Batch]:
        if settings.method == "auto":  # It learns as it judges.
            model = Model.cold(settings.options, settings.limits)
            return model, encode_whole(readings, model.roster)
        if self.causal:
            cause = "area-context cannot judge from the past alone without a history"
            raise InputError(cause, "Fit it on one and give that model, or leave out --causal")
        return settings.learn(readings, self.jobs)

    @property
    def _blanks(self) -> bool:
        return "blanked" in self.destinations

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
                if self._blanks:
                    own = piece.blanked(np.zeros(len(piece.frame), bool)).clear()
                    headings = pl.concat([headings, own], how="diagonal_relaxed")
        return time_type(piece.frame["time"]), tuple(notes), headings

    def _start(self, model: Model, batches: Iterable[Batch], whole: bool = False) -> ShardedRun:
        self.limits.refuse_unknown_kinds(model.roster)
        totals = SeriesCounts.of(batches, len(model.roster))
        return ShardedRun(model, totals, self.jobs, causal=self.causal, whole=whole)

    def _finish(self, judged: _Judged, verdicts: Frame | None) -> Checked:
        model, run, clock, notes, pieces = judged
        totals = run.totals()
        ended, ongoing = run.episodes()
        ongoing = np.concatenate([ongoing, find_stopped(totals, model.roster)])
        episodes = episode_table(ended, ongoing, model.roster, clock)
        health = health_table(totals, episodes, model.roster, clock)
        sampler = ExcerptSampler(
            episodes, totals, model.roster, run.witnesses, bool(model.method.contexts)
        )
        reasons = np.zeros(len(REASON_WORDS), np.int64)
        with outputs.open_all(self.destinations) as writers, track("Writing"):
            for batch, judgement, table, blanked in pieces:
                sampler.offer(batch, judgement)
                rejected = judgement.reason[judgement.flag > LAST_CREDIBLE_FLAG]
                reasons += np.bincount(rejected, minlength=len(reasons))
                outputs.route(table, writers)
                if blanked is not None:
                    writers["blanked"](blanked)
            for role, table in (("episodes", episodes), ("health", health)):
                if role in writers:
                    writers[role](table)
        commonest = np.argsort(-reasons, kind="stable")
        return Checked(
            verdicts=verdicts,
            episodes=episodes,
            health=health,
            reasons={REASON_WORDS[code]: int(reasons[code]) for code in commonest if reasons[code]},
            method=model.method.name,
            excerpts=tuple(sampler.excerpts),
            timelines=tuple(sampler.timelines),
            contexts=tuple(model.method.contexts),
            outputs={role: to.path for role, to in self.destinations.items()},
            notes=notes,
        )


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
