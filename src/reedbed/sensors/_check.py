"""`check`: a verdict on every reading of a table."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from reedbed._core.drafts import together
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted
from reedbed._io.frames import Frame, Source
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination
from reedbed._io.readings import Readings
from reedbed.files import Dialect, Layout
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._batch import outputs
from reedbed.sensors._batch.datasets import flagged, stations_of
from reedbed.sensors._batch.episodes import episode_table, incident_table
from reedbed.sensors._batch.health import health_table
from reedbed.sensors._batch.job import Job, Judged
from reedbed.sensors._batch.overview import overview_table
from reedbed.sensors._batch.shards import Manner
from reedbed.sensors._batch.state import Start
from reedbed.sensors._batch.stopped import find_stopped
from reedbed.sensors._checked import Checked
from reedbed.sensors._fit import FitSettings, Fitted, Sources
from reedbed.sensors._limits import Limits, LimitsByKind
from reedbed.sensors._method import (
    REASON_WORDS,
    Batch,
    Judgement,
    Options,
    Reason,
    Records,
)
from reedbed.sensors._model import Model
from reedbed.sensors._notes.table import NotesTable, notes_table
from reedbed.sensors._screen import Screen

MOST_SERIES = 1000  # Beyond this, witnesses are listed only for the faulty.


def check(
    readings: Sources,
    *,
    model: PathLike | Screen | Fitted | None = None,
    state: PathLike | None = None,
    notes: Source | None = None,
    causal: bool = False,
    output: PathLike | None = None,
    credible: PathLike | None = None,
    incredible: PathLike | None = None,
    blanked: PathLike | None = None,
    filled: PathLike | None = None,
    episodes: PathLike | None = None,
    incidents: PathLike | None = None,
    health: PathLike | None = None,
    method: str | None = None,
    false_alarm_rate: float | None = None,
    accept_after: float | None = None,
    limits: LimitsByKind | None = None,
    area_context: Parameters | None = None,
    keep_verdicts: bool = True,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Checked:
    """Say of each reading whether it is credible, and if not, why.

    Files that are checked with a `model` into an `output` may be larger than memory. Without a
    model, only the largest area need fit if `output` is a folder, or `keep_verdicts` is false.

    Args:
        readings: One table or several, in any order; a path may be a folder or a pattern.
        model: What `fit` or a gateway learnt; it is left unchanged. None learns from the readings.
        state: A model that is used if it exists, in place of `model`, and is brought up to date
            once the outputs are written.
        notes: A table of the operator's notes. They replace any that the model has kept.
        causal: Judge from the past alone, as a `Screen` would, and not also from what follows.
        output: Where to write every verdict. A folder, such as "verdicts/", gets a Parquet file for
            each input, and lets a cluster's workers do the reading and writing too.
        credible: Where to write the credible readings alone.
        incredible: Where to write the others.
        blanked: Where to write the input in its own layout, with those others left empty.
        filled: Where to write it with estimates in their place, where good ones can be made.
        episodes: Where to write what went wrong with each series, and when.
        incidents: Where to write the same for each device.
        health: Where to write the devices, worst first.
        method: As for `fit`, where there is no model.
        false_alarm_rate: As for `fit`, where there is no model.
        accept_after: As for `fit`; it overrides the model's.
        limits: As for `fit`; they override the model's.
        area_context: As for `fit`, where there is no model.
        keep_verdicts: If false, verdicts that go to an `output` need not be in the result too.
        force: Replace outputs that exist.
        seed: For area-context's clustering.
        jobs: Threads, or an executor. None uses every core.
        layout: Which columns hold what, where the table does not show it.
        dialect: How the file is written, where it does not show it.

    Returns:
        The verdicts, with the episodes and each device's health.

    Raises:
        InputError: The readings, notes or model cannot be read, the settings conflict, or an output
            exists.

    Example:
        >>> from reedbed import sensors
        >>> checked = sensors.check("readings.csv", model=sensors.fit("history.csv"))
        >>> checked.verdicts.filter(value=327.7)["reason"].unique().to_list()
        ['out of range']
    """
    inputs, read = outputs.input_paths(readings), outputs.input_paths(readings, notes)
    folder = Path(output) if output is not None and outputs.is_folder(output) else None
    paths = {"output": None if folder else output, "credible": credible, "incredible": incredible}
    paths |= {"blanked": blanked, "filled": filled}
    paths |= {"episodes": episodes, "incidents": incidents, "health": health}
    untouched = read + outputs.input_paths(model)
    destinations = outputs.claim_all(paths, untouched, force)
    kept = None if state is None else outputs.claim_state(state, read, destinations)
    others = [to.path for to in (*destinations.values(), kept) if to]
    parts = outputs.claim_parts(folder, readings, untouched, others, force) if folder else None
    resumes = kept is not None and kept.path.exists()
    model = state if resumes else model
    given = None if notes is None else NotesTable(notes, dialect)
    manner = Manner(causal, fills=filled is not None)
    cleanings = [role for role in ("blanked", "filled") if role in destinations]
    job = Job(readings, layout, dialect, Limits(limits), given, manner, jobs, bool(kept), cleanings)

    start: Start | FitSettings
    if model is None:
        rate = Options.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        options = Options(false_alarm_rate=rate, accept_after=accept_after, seed=seed)
        start = FitSettings(method := method or "auto", options, job.limits, area_context)
    else:
        own = _own_copy(model, accept_after, limits)
        # A daily job gives the options with which it began its state.
        repeated = method in (None, own.method.name) and (kept or not area_context)
        if not repeated or false_alarm_rate not in (None, own.options.false_alarm_rate):
            cause = "the model has settled the method, its parameters and the false-alarm rate"
            raise InputError(cause, "Give them to fit instead, or leave out `model` and `state`")
        start = Start.from_state(kept.path, own) if kept and resumes else Start(own, bool(kept))
        method = own.method.name
    if manner.fills and method != "auto":
        raise InputError("area-context makes no estimates", "Leave out `filled`, or use `blanked`")

    # Cleaning reads the input a second time, which a pipe does not allow.
    can_stream = inputs and (not cleanings or all(path.is_file() for path in inputs))
    is_netcdf = any(to.extension == outputs.NETCDF for to in destinations.values())
    needs_all = is_netcdf or (model is None and method != "auto")
    if parts and needs_all:
        cause = "NetCDF outputs, and area-context without a model, need all the readings at once"
        raise InputError(cause, "Name a file for the verdicts, not a folder", folder)
    wants_all = model is None and keep_verdicts and not parts
    if output is None or not can_stream or needs_all or wants_all:
        return _write(job.in_memory(start), destinations, None, kept)
    # Beside the output, because the system's folder for temporary files may be in memory.
    beside = folder if folder and folder.is_dir() else Path(output).parent
    with job.streamed(start, beside, shared=bool(parts)) as judged:
        return _write(judged, destinations, parts, kept)


def _own_copy(
    model: PathLike | Screen | Fitted, accept_after: float | None, limits: LimitsByKind | None
) -> Model:
    if isinstance(model, str | os.PathLike):
        return Screen.load(model, accept_after=accept_after, limits=limits).model
    screen = model.screen if isinstance(model, Fitted) else model
    return screen.changed(accept_after=accept_after, limits=limits).model


@together()
def _write(
    judged: Judged,
    destinations: dict[str, Destination],
    parts: outputs.Parts | None,
    state: Destination | None,
) -> Checked:
    model, run, clock, remarks, pieces, readings, by_input = judged
    roster, totals, (ended, ongoing) = model.roster, run.totals(), run.episodes()
    ongoing = np.concatenate([ongoing, _unexcused(find_stopped(totals, roster), model)])
    episodes = episode_table(ended, ongoing, roster, clock)
    tables = {"episodes": episodes, "incidents": incident_table(episodes)}
    tables["health"] = health_table(totals, episodes, roster, clock)
    written = {role: to.path for role, to in (destinations | {"state": state}).items() if to}
    if parts:
        parts.write(by_input, run.jobs)
        written = {"output": parts.folder, **written}
        pieces = pieces if destinations.keys() - tables else ()
    with outputs.Writers(destinations, readings) as writers, track("Writing"):
        for judgement, verdicts, cleaned in pieces:
            writers.add_piece(judgement, verdicts, cleaned)
        for role, table in tables.items():
            writers.add(role, table)
    if ignored := totals["ignored"].sum():
        remarks = (f"The notes left out {counted(ignored, 'reading')}.", *remarks)
    plotted = (totals["rejected"] > 0) | (len(roster) <= MOST_SERIES)
    reasons = run.reasons
    commonest = np.argsort(-reasons, kind="stable")
    checked = Checked(
        verdicts=None if readings is None else _like_input(readings, judgement, verdicts),
        **tables,
        reasons={REASON_WORDS[code]: int(reasons[code]) for code in commonest if reasons[code]},
        method=model.method.name,
        filled=run.filled if "filled" in destinations else None,
        overview=overview_table(run.points(), roster, clock, model.method.contexts),
        witnesses={
            roster.names[series]: [roster.names[other] for other in others]
            for series, others in run.witnesses(plotted)
        },
        notes_in_force=notes_table(model.notes.given, clock),
        contexts=tuple(model.method.contexts),
        outputs=written,
        notes=remarks,
    )
    if state:
        run.save_state(state)
    return checked


def _like_input(readings: Readings, judgement: Judgement, verdicts: pl.DataFrame) -> Frame:
    if stations_of(readings) and readings.parts[0].table.path is None:
        return flagged(readings, judgement)
    return readings.like_input(verdicts)


def _unexcused(stopped: Records, model: Model) -> Records:
    """Without the silences that a note calls good, or ignores."""
    if not model.notes:
        return stopped
    ends = Batch(stopped["end"].copy(), stopped["series"].copy(), np.zeros(len(stopped)))
    said, _, _ = model.notes.apply(model.roster, ends, model.method.clock)
    return stopped[~np.isin(said, (Reason.NOTED_GOOD, Reason.NOTED_IGNORE))]
