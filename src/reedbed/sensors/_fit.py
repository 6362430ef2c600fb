"""`fit`: learn from a history what credible readings look like."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed._io.readings import read_readings
from reedbed.files import Dialect, Layout
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._batch.blocks import SeriesCounts
from reedbed.sensors._batch.outputs import input_paths
from reedbed.sensors._batch.shards import pack, split
from reedbed.sensors._limits import Limits, LimitsByKind
from reedbed.sensors._method import NAME_COLUMNS, NEVER, Batch, Method, Options, Roster
from reedbed.sensors._model import Model, method_named
from reedbed.sensors._notes.marks import mark
from reedbed.sensors._notes.matching import Notes
from reedbed.sensors._notes.table import Note, NotesTable
from reedbed.sensors._screen import STORED_MODEL, Screen, screen_around
from reedbed.sensors._tables import encode_whole, time_type
lazy from reedbed.sensors._area_context.site import AreaContext
lazy from reedbed.sensors._default import Auto

type Sources = Source | Sequence[Source]

SHORT_HISTORY = 100  # Readings of a series; below this, the summary says so.


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Result):
    """What `fit` learnt. It can be given to `check` as the model.

    Attributes:
        screen: Stands at the end of the history, ready for the next reading.
        counts: The readings of each series, in order of area, device and kind.
        notes: What was assumed in reading the history.
        output: Where the model was saved.
    """

    screen: Screen
    counts: tuple[int, ...]
    notes: tuple[str, ...]
    output: Path | None

    def summary(self) -> dict[str, Any]:
        roster = self.screen.roster
        return {
            "method": self.screen.model.method.name,
            "readings": sum(self.counts),
            "areas": len(roster.areas),
            "devices": len(roster.devices),
            "series": len(self.counts),
            "short_series": sum(count < SHORT_HISTORY for count in self.counts),
            "contexts": list(self.screen.contexts),
            "output": self.output and str(self.output),
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        facts = self.summary()
        sentences = [
            f"Learnt {counted(facts['series'], 'series', 'series')} of "
            f"{counted(facts['devices'], 'device')} in {counted(facts['areas'], 'area')} "
            f"from {counted(facts['readings'], 'reading')}."
        ]
        if facts["contexts"]:
            sentences.append(f"The model knows {counted(len(facts['contexts']), 'area context')}.")
        if short := facts["short_series"]:
            sentences.append(
                f"{counted(short, 'series', 'series')} had fewer than {SHORT_HISTORY} readings, "
                "which is little to learn from."
            )
        return [*sentences, *self.notes, *([f"Wrote {self.output}."] if self.output else [])]

    def listing(self) -> pl.DataFrame:
        """The first few series, and what each is checked against."""
        names, method = self.screen.roster.names, self.screen.model.method
        rows = [
            (*name, count, [f"{names[w].device} {names[w].kind}" for w in method.witnesses(at)[:3]])
            for at, (name, count) in enumerate(zip(names[:10], self.counts, strict=False))
        ]
        return pl.DataFrame(rows, [*NAME_COLUMNS, "readings", "witnesses"], orient="row")


def fit(
    history: Sources,
    *,
    output: PathLike | None = None,
    method: str = "auto",
    false_alarm_rate: float = Options.false_alarm_rate,
    accept_after: float | None = None,
    limits: LimitsByKind | None = None,
    notes: Source | None = None,
    area_context: Parameters | None = None,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Fitted:
    """Learn from past readings, in any order and with the usual share of faults in them.

    Args:
        history: One table or several; a path may be a folder or a pattern.
        output: Where to save the model, as an .npz file.
        method: "auto", or the published "area-context".
        false_alarm_rate: The share of a clean history that may be rejected.
        accept_after: Seconds until a lone sensor's lasting step is believed. None waits for 300
            readings.
        limits: The lowest and highest possible value of each kind; None leaves a side open.
        notes: A table of the operator's notes, which the model keeps.
        area_context: The parameters of the method of that name.
        force: Replace outputs that exist.
        seed: For area-context's clustering.
        jobs: Threads, or an executor. None uses every core.
        layout: Which columns hold what, where the table does not show it.
        dialect: How the file is written, where it does not show it.

    Returns:
        The model, and what it was learnt from.

    Raises:
        InputError: The history cannot be read, the settings conflict, or `output` exists.

    Example:
        >>> from reedbed import sensors
        >>> sensors.fit("history.csv", limits={"humidity": (0, 100)}).summary()["series"]
        27
    """
    options = Options(false_alarm_rate=false_alarm_rate, accept_after=accept_after, seed=seed)
    settings = FitSettings(method, options, Limits(limits), area_context)
    destination = None if output is None else claim(output, input_paths(history, notes), force)
    given = None if notes is None else NotesTable(notes, dialect)
    readings = read_readings(history, layout, dialect)
    rows = given.placed(time_type(readings.frame["time"])) if given else []
    model, batch = settings.learn(readings.frame, jobs, rows)
    screen = screen_around(model)
    if destination:
        STORED_MODEL.save(destination, *screen.state())
    counts, remarks = np.bincount(batch.series), readings.notes
    if rows:
        found = SeriesCounts.of(batch, len(model.roster))
        remarks = (*Notes(rows).unmatched(model.roster, found.first, found.last), *remarks)
    path = destination.path if destination else None
    return Fitted(screen, tuple(counts.tolist()), remarks, path)


@dataclass(frozen=True)
class FitSettings:
    """A method and its settings."""

    method: str
    options: Options
    limits: Limits
    parameters: Parameters | None = None

    def __post_init__(self) -> None:
        method_named(self.method)
        if self.method == "auto" and self.parameters is not None:
            cause = "a parameter of the area-context method was given for another method"
            raise InputError(cause, 'Pass `method="area-context"`, or leave it out')
        if self.method != "auto" and self.options.accept_after:
            cause = "`accept_after` belongs to the default method"
            raise InputError(cause, "Leave it out, or leave out `method`")

    def learn(
        self, history: pl.DataFrame, jobs: Workers, notes: Sequence[Note] = ()
    ) -> tuple[Model, Batch]:
        """The model, and the history in its numbers."""
        # Series are numbered by name, so joining the shards in order keeps their numbers.
        roster = Roster()
        batch = encode_whole(history, roster)
        self.limits.refuse_unknown_kinds(roster)
        shards = pack(roster.area, np.bincount(batch.series))
        rows, parts = split(batch, shards, roster)
        labels = history.get_column("context", default=None) if self.method != "auto" else None
        tasks = (
            _Task(self, roster.part(series), part, None if labels is None else labels[own], notes)
            for series, own, part in zip(shards, rows, parts, strict=True)
        )
        fitted = []
        with track("Learning", total=len(shards)) as advance:
            for model in run_tasks(_fit_shard, tasks, jobs):
                fitted.append(model)
                advance(1)
        return Model.joined(fitted), batch


class _Task(NamedTuple):
    settings: FitSettings
    roster: Roster
    history: Batch
    labels: pl.Series | None
    notes: Sequence[Note]


def _fit_shard(task: _Task) -> Model:
    settings, roster, history, labels, _ = task
    order, options = history.time_order(), settings.options
    history, notes, limits = history.take(order), Notes(task.notes), Limits(settings.limits.by_kind)
    marks = mark(history, roster, notes, limits, lambda: np.full(len(roster), NEVER))
    method: Method
    if settings.method == "auto":
        method = Auto.fit(roster, *marks.sound(history), options, marks.restarts)
    else:
        labels = None if labels is None else labels[order]
        method = AreaContext.fit(
            roster, *marks.sound(history), options, settings.parameters, labels
        )
    model = Model(roster, method, options, limits, notes)
    if marks.good.any():  # What a good note overrules shows only when the history is judged.
        trial = model.copy()
        trial.method.rewind()
        trial.review(history, causal=False)
        model.keep_good_alarms_of(trial)
    return model
