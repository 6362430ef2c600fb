"""`study`: compare the methods at finding known faults: the user's own, or ones that it puts in."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted
from reedbed._io.inputs import PathLike
from reedbed._io.readings import read_readings
from reedbed._io.write import claim_table, write_table
from reedbed._simulate import plant
from reedbed.files import Dialect, Layout
from reedbed.sensors import _trials as trials
from reedbed.sensors._area_context import baselines
from reedbed.sensors._area_context.baselines import Predictions
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._area_context.site import AreaContext
from reedbed.sensors._batch.outputs import input_paths
from reedbed.sensors._default import Auto
from reedbed.sensors._fit import Sources
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, Options, Roster
from reedbed.sensors._tables import encode_whole
from reedbed.sensors._trials import Trial


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """How well each method found known faults. Scores are by reading.

    Attributes:
        methods: A row of scores for each method.
        faults: A row for each method and kind of fault.
        sweeps: Scores of area-context, with one parameter changed at a time.
        simulated: Whether the readings were the simulated plant's.
        truth: The column that told which readings were faulty, if faults were not put in.
        readings: How many were judged; the history is not counted.
        notes: What was assumed in reading them.
        output: Where the scores were written.
    """

    methods: pl.DataFrame
    faults: pl.DataFrame
    sweeps: pl.DataFrame
    simulated: bool
    truth: str | None
    readings: int
    notes: tuple[str, ...]
    output: Path | None

    def summary(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
            "truth": self.truth,
            "readings": self.readings,
            "methods": self.methods.to_dicts(),
            "faults": self.faults.to_dicts(),
            "sweeps": self.sweeps.to_dicts(),
            "output": self.output and str(self.output),
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        best, second = self.methods.sort("f1", descending=True, maintain_order=True).to_dicts()[:2]
        faults = counted(int(self.faults.filter(method=best["method"])["faults"].sum()), "fault")
        readings = counted(self.readings, "simulated reading" if self.simulated else "reading")
        origin = f'that "{self.truth}" marks in' if self.truth else "put into"
        cautions = []
        if not (self.simulated or self.truth):
            cautions = [
                f"That is the mean of {best['f1_brief']:.3f} on brief faults and "
                f"{best['f1_long']:.3f} on slow and long ones.",
                "That says nothing of the faults that the readings already hold, which may be of "
                "other sorts. To score those, label them and give `truth`.",
            ]
        return [
            f"{best['method']} did best at finding {faults} {origin} {readings}: "
            f"F1 {best['f1']:.3f}, against {second['f1']:.3f} for {second['method']}.",
            *cautions,
            "Scores are by reading; delay is the median number of readings until a fault is found.",
            *self.notes,
            *([f"Wrote {self.output}."] if self.output else []),
        ]

    def listing(self) -> pl.DataFrame:
        return self.methods.select(column.name for column in self.methods if column.count())


COMPARED = ("auto", "area-context", "own-context", "kmeans-gaussian", "auto, causal")
SWEEPS: dict[str, tuple[float, ...]] = {
    "window": (2, 3, 5, 7, 10),
    "length": (10, 25, 50, 100, 200),
    "blocks": (5, 10, 25, 50, 100),
    "threshold": (0.001, 0.005, 0.02, 0.1, 0.5),
}
SCORES = ("accuracy", "precision", "recall", "f1", "false_alarms", "delay", "context_accuracy")
PARTS = ("f1_brief", "f1_long")
SCHEMA = {
    "method": pl.String,
    "parameter": pl.String,
    **dict.fromkeys(("setting", *SCORES, *PARTS), pl.Float64),
}


def study(
    readings: Sources | None = None,
    *,
    truth: str | None = None,
    output: PathLike | None = None,
    share: float = 0.05,
    sweeps: bool = True,
    false_alarm_rate: float = Options.false_alarm_rate,
    area_context: Parameters | None = None,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Study:
    """Learn from the first 40% of each area, put faults into the rest, and score each method.

    Args:
        readings: One table or several. None simulates a plant with working modes and faults.
        truth: A column that is 1 where a reading is faulty, 0 where it is sound, and empty where
            that is not known. The methods are then scored on the readings as they are.
        output: Where to write a row for each method, and for each setting of the sweeps.
        share: The share of the later readings to give brief faults.
        sweeps: Also vary the parameters of area-context.
        false_alarm_rate: The share of the history that each method may reject.
        area_context: The parameters that the sweeps start from.
        force: Replace outputs that exist.
        seed: For the faults and the simulation.
        jobs: Threads, or an executor. None uses every core.
        layout: Which columns hold what, where the table does not show it.
        dialect: How the file is written, where it does not show it.

    Returns:
        The scores.

    Raises:
        InputError: The readings cannot be read or are too few, or `output` exists.

    Example:
        >>> from reedbed import sensors
        >>> sensors.study("history.csv", sweeps=False).methods["method"].to_list()
        ['auto', 'area-context', 'own-context', 'kmeans-gaussian', 'auto, causal']
    """
    if not 0 < share <= 0.5:
        raise InputError(f"the share of faults is {share}", "Give one above 0 and up to 0.5")
    options = Options(false_alarm_rate=false_alarm_rate, seed=seed)
    destination = None if output is None else claim_table(output, input_paths(readings), force)
    notes: tuple[str, ...] = ()
    if readings is None:
        if truth is not None:
            raise InputError("the simulated plant brings its own truth", "Leave out `truth`")
        each = [trials.simulated_trial(plant.simulate(seed=seed))]
    elif truth is not None:
        layout = replace(layout := layout or Layout(), ignore=[*(layout.ignore or ()), truth])
        given = read_readings(readings, layout, dialect)
        each, notes = [trials.labelled_trial(given, truth)], given.notes
    else:
        given = read_readings(readings, layout, dialect)
        frame, held = _without_plain_faults(given.frame, options)
        long = trials.injected_trial(frame, trials.LONG_SHARE, seed, long=True)
        each, notes = [trials.injected_trial(frame, share, seed), long], (*held, *given.notes)
    scores, faults = compare(each, area_context or Parameters(), options, sweeps, jobs)
    if destination:
        write_table(scores, destination)
    return Study(
        methods=scores.filter(pl.col("parameter").is_null()).drop("parameter", "setting"),
        faults=faults,
        sweeps=scores.drop_nulls("parameter").drop("method"),
        simulated=readings is None,
        truth=truth,
        readings=len(each[0].fault),
        notes=notes,
        output=None if destination is None else destination.path,
    )


def _without_plain_faults(
    readings: pl.DataFrame, options: Options
) -> tuple[pl.DataFrame, list[str]]:
    """Finding a fault that a named check proves must not count as a false alarm."""
    readings, roster = readings.filter(pl.col("value").is_finite()).sort("time"), Roster()
    batch = encode_whole(readings, roster)
    held = Auto.cold(roster, options).review(roster, *batch).score == 1
    remark = f"{held.mean():.1%} of the readings are plainly faulty already, and are not scored."
    return readings.with_columns(unscored=held), [remark] * bool(held.any())


class _Cell(NamedTuple):
    trials: Sequence[Trial]
    """They have the same history."""
    options: Options
    parameters: Parameters
    method: str
    parameter: str | None = None


def compare(
    each: Sequence[Trial], parameters: Parameters, options: Options, sweeps: bool, jobs: Workers
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The mean scores of every method and setting, and each method's by kind of fault."""
    cells = [_Cell(each, options, parameters, method) for method in COMPARED]
    for name, settings in SWEEPS.items() if sweeps else ():
        changes: list[dict[str, Any]] = [{name: setting} for setting in settings]
        cells += [
            _Cell(each, options, replace(parameters, **change), "area-context", name)
            for change in changes
        ]
    rows, by_fault = [], []
    with track("Comparing", total=len(cells)) as advance:
        for row, faults in run_tasks(_run_cell, cells, jobs):
            rows.append(row)
            by_fault.append(faults.select(pl.lit(row["method"]).alias("method"), pl.all()))
            advance(1)
    return pl.DataFrame(rows, SCHEMA), pl.concat(by_fault[: len(COMPARED)])


def _run_cell(cell: _Cell) -> tuple[dict[str, Any], pl.DataFrame]:
    each = zip(cell.trials, _predict(cell), strict=True)
    outcomes = [(trial, trial.by_row(predicted)) for trial, predicted in each]
    scores = pl.DataFrame(starmap(trials.score, outcomes), dict.fromkeys(SCORES, pl.Float64))
    setting = cell.parameter and getattr(cell.parameters, cell.parameter)
    row = {"method": cell.method, "parameter": cell.parameter, "setting": setting}
    row |= dict(zip(PARTS, scores["f1"], strict=True)) if len(outcomes) > 1 else {}
    return row | scores.mean().row(0, named=True), pl.concat(
        starmap(trials.score_by_fault, outcomes)
    )


def _predict(cell: _Cell) -> Iterator[Predictions]:
    (first, *_), options, parameters, method, _ = cell
    roster, history, labels = first.roster, first.history, first.history_labels
    tests, everyone = [trial.test for trial in cell.trials], np.arange(len(roster), dtype=np.int32)
    if method == "kmeans-gaussian":
        for test in tests:
            yield baselines.kmeans_gaussian(roster, history, labels, test, parameters, options)
    elif method.startswith("auto"):
        fitted = (
            Auto.cold(roster, options)
            if first.is_own_history
            else Auto.fit(roster, *history, options)
        )
        for test in tests:
            own = fitted.part(everyone)
            judgement = own.review(roster, *test) if method == "auto" else own.judge(*test)
            yield Predictions(judgement.flag > LAST_CREDIBLE_FLAG)
    else:
        site = AreaContext.fit(roster, *history, options, parameters, labels)
        if method == "own-context":
            rate = None if parameters.threshold else options.false_alarm_rate
            site = baselines.own_context(site, history, rate)
        if first.is_own_history:
            site.rewind()
        for test in tests:
            judgement = copy.deepcopy(site).judge(*test)
            context = None if labels is None else judgement.context
            modes = None if context is None else site.modes(test.series, context)
            yield Predictions(judgement.flag > LAST_CREDIBLE_FLAG, modes)
