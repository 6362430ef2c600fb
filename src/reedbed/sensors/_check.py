"""`check`: a verdict on every reading of a table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted, listed
from reedbed._io.frames import Frame
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination
from reedbed.files import Dialect, Layout
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._batch import outputs
from reedbed.sensors._batch.excerpts import Excerpt, ExcerptSampler, Line
from reedbed.sensors._batch.health import episode_table, health_table
from reedbed.sensors._batch.job import Job, Judged
from reedbed.sensors._batch.stopped import find_stopped
from reedbed.sensors._fit import FitSettings, Fitted, Sources
from reedbed.sensors._limits import Limits, LimitsByKind
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    REASON_WORDS,
    Options,
)
from reedbed.sensors._model import Model
from reedbed.sensors._screen import Screen

DEVICES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Checked(Result):
    """Verdicts on readings, and what they say of each device.

    Attributes:
        verdicts: One row a reading, in input order. None when files were streamed from a model to
            an output.
        episodes: One row for each spell of rejected, missing or unsent readings, earliest first.
        health: One row a device, worst first.
        reasons: How many readings were not credible for each reason, commonest first.
        method: "auto" or "area-context".
        excerpts: The readings around the worst episodes, as the report plots them.
        timelines: For area-context, the contexts of the busiest areas over time, likewise.
        contexts: The names of the model's area contexts.
        outputs: The files written, by the name of their parameter.
        notes: What was assumed in reading and judging.
    """

    verdicts: Frame | None
    episodes: pl.DataFrame
    health: pl.DataFrame
    reasons: Mapping[str, int]
    method: str
    excerpts: tuple[Excerpt, ...]
    timelines: tuple[Line, ...]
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
    """Say of each reading whether it is credible, and if not, why.

    Files that are checked with a `model` into an `output` may be larger than memory.

    Args:
        readings: One table or several, in any order; a path may be a folder or a pattern.
        model: What `fit` learnt; it is left unchanged. None learns from the readings themselves.
        causal: Judge from the past alone, as a `Screen` would, and not also from what follows.
        output: Where to write every verdict.
        credible: Where to write the credible readings alone.
        incredible: Where to write the others.
        blanked: Where to write the input in its own layout, with those others left empty.
        episodes: Where to write what went wrong, and when.
        health: Where to write the devices, worst first.
        method: As for `fit`, where there is no model.
        false_alarm_rate: As for `fit`, where there is no model.
        accept_after: As for `fit`; it overrides the model's.
        limits: As for `fit`; they override the model's.
        area_context: As for `fit`, where there is no model.
        force: Replace outputs that exist.
        seed: For area-context's clustering.
        jobs: Threads, or an executor. None uses every core.
        layout: Which columns hold what, where the table does not show it.
        dialect: How the file is written, where it does not show it.

    Returns:
        The verdicts, with the episodes and each device's health.

    Raises:
        InputError: The readings or the model cannot be read, the settings conflict, or an output
            exists.

    Example:
        >>> from reedbed import sensors
        >>> checked = sensors.check("readings.csv", model=sensors.fit("history.csv"))
        >>> checked.verdicts.filter(value=327.7)["reason"].unique().to_list()
        ['out of range']
    """
    inputs = outputs.input_paths(readings)
    paths = {"output": output, "credible": credible, "incredible": incredible, "blanked": blanked}
    paths |= {"episodes": episodes, "health": health}
    destinations = outputs.claim_all(paths, inputs + outputs.input_paths(model), force)
    job = Job(readings, layout, dialect, Limits(limits), causal, jobs, blanked is not None)
    if model is None:
        rate = Options.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        options = Options(false_alarm_rate=rate, accept_after=accept_after, seed=seed)
        settings = FitSettings(method or "auto", options, job.limits, area_context)
        return _write(job.in_memory(settings), destinations)

    own = _own_copy(model, accept_after, limits)
    if false_alarm_rate is not None or area_context or method not in (None, own.method.name):
        cause = "the model has settled the method, its parameters and the false-alarm rate"
        raise InputError(cause, "Give them to fit instead, or leave out `model`")
    # Blanking reads the input a second time, which a pipe does not allow.
    can_stream = inputs and (blanked is None or all(path.is_file() for path in inputs))
    if output is None or not can_stream:
        return _write(job.in_memory(own), destinations)
    # Beside the output, because the system's folder for temporary files may be in memory.
    with job.streamed(own, destinations["output"].path.parent) as judged:
        return _write(judged, destinations)


def _own_copy(
    model: PathLike | Screen | Fitted, accept_after: float | None, limits: LimitsByKind | None
) -> Model:
    if isinstance(model, str | os.PathLike):
        return Screen.load(model, accept_after=accept_after, limits=limits).model
    screen = model.screen if isinstance(model, Fitted) else model
    return screen.changed(accept_after=accept_after, limits=limits).model


def _write(judged: Judged, destinations: dict[str, Destination]) -> Checked:
    model, run, clock, notes, pieces, verdicts = judged
    totals = run.totals()
    ended, ongoing = run.episodes()
    ongoing = np.concatenate([ongoing, find_stopped(totals, model.roster)])
    episodes = episode_table(ended, ongoing, model.roster, clock)
    health = health_table(totals, episodes, model.roster, clock)
    sampler = ExcerptSampler(
        episodes, totals, model.roster, run.witnesses, bool(model.method.contexts)
    )
    reasons = np.zeros(len(REASON_WORDS), np.int64)
    with outputs.open_all(destinations) as writers, track("Writing"):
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
        outputs={role: to.path for role, to in destinations.items()},
        notes=notes,
    )
