"""`study`: put known faults into readings, and compare the methods at finding them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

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
from reedbed.sensors._fit import Sources
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, Options
from reedbed.sensors._model import method_named
from reedbed.sensors._trials import Trial


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """How well each method found known faults. Scores are by reading.

    Attributes:
        methods: A row of scores for each method.
        faults: A row for each method and kind of fault.
        sweeps: Scores of area-context, with one parameter changed at a time.
        simulated: Whether the readings were the simulated plant's.
        readings: How many were judged; the history is not counted.
        notes: What was assumed in reading them.
        output: Where the scores were written.
    """

    methods: pl.DataFrame
    faults: pl.DataFrame
    sweeps: pl.DataFrame
    simulated: bool
    readings: int
    notes: tuple[str, ...]
    output: Path | None

    def summary(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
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
        caution = "Faults that the readings already held count as false alarms when found."
        return [
            f"{best['method']} did best at finding {faults} put into {readings}: "
            f"F1 {best['f1']:.3f}, against {second['f1']:.3f} for {second['method']}.",
            "Scores are by reading; delay is the median number of readings until a fault is found.",
            *([] if self.simulated else [caution]),
            *self.notes,
            *([f"Wrote {self.output}."] if self.output else []),
        ]

    def listing(self) -> pl.DataFrame:
        return self.methods


COMPARED = ("auto", "area-context", "own-context", "kmeans-gaussian")
SWEEPS: dict[str, tuple[float, ...]] = {
    "window": (2, 3, 5, 7, 10),
    "length": (10, 25, 50, 100, 200),
    "blocks": (5, 10, 25, 50, 100),
    "threshold": (0.001, 0.005, 0.02, 0.1, 0.5),
}
SCORES = ("accuracy", "precision", "recall", "f1", "false_alarms", "delay", "context_accuracy")
SCHEMA = {
    "method": pl.String,
    "parameter": pl.String,
    **dict.fromkeys(("setting", *SCORES), pl.Float64),
}


def study(
    readings: Sources | None = None,
    *,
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
        output: Where to write a row for each method, and for each setting of the sweeps.
        share: The share of the later readings to make faulty.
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
        ['auto', 'area-context', 'own-context', 'kmeans-gaussian']
    """
    if not 0 < share <= 0.5:
        raise InputError(f"the share of faults is {share}", "Give one above 0 and up to 0.5")
    options = Options(false_alarm_rate=false_alarm_rate, seed=seed)
    destination = None if output is None else claim_table(output, input_paths(readings), force)
    notes: tuple[str, ...] = ()
    if readings is None:
        trial = trials.simulated_trial(plant.simulate(seed=seed))
    else:
        given = read_readings(readings, layout, dialect)
        trial, notes = trials.injected_trial(given.frame, share, seed), given.notes
    scores, faults = compare(trial, area_context or Parameters(), options, sweeps, jobs)
    if destination:
        write_table(scores, destination)
    return Study(
        methods=scores.filter(pl.col("parameter").is_null()).drop("parameter", "setting"),
        faults=faults,
        sweeps=scores.drop_nulls("parameter").drop("method"),
        simulated=readings is None,
        readings=len(trial.fault),
        notes=notes,
        output=None if destination is None else destination.path,
    )


class _Cell(NamedTuple):
    trial: Trial
    options: Options
    parameters: Parameters
    method: str
    parameter: str | None = None


def compare(
    trial: Trial, parameters: Parameters, options: Options, sweeps: bool, jobs: Workers
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The scores of every method and setting, and each method's by kind of fault."""
    cells = [_Cell(trial, options, parameters, method) for method in COMPARED]
    for name, settings in SWEEPS.items() if sweeps else ():
        changes: list[dict[str, Any]] = [{name: setting} for setting in settings]
        cells += [
            _Cell(trial, options, replace(parameters, **change), "area-context", name)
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
    predicted = _predict(cell)
    setting = cell.parameter and getattr(cell.parameters, cell.parameter)
    row = {"method": cell.method, "parameter": cell.parameter, "setting": setting}
    return row | trials.score(cell.trial, predicted), trials.score_by_fault(cell.trial, predicted)


def _predict(cell: _Cell) -> Predictions:
    trial, options, parameters, method, _ = cell
    roster, history, labels, test = trial.roster, trial.history, trial.history_labels, trial.test
    if method == "auto":
        judgement = method_named(method).fit(roster, *history, options).judge(*test)
        return Predictions(judgement.flag > LAST_CREDIBLE_FLAG)
    if method == "kmeans-gaussian":
        return baselines.kmeans_gaussian(roster, history, labels, test, parameters, options)
    site = AreaContext.fit(roster, *history, options, parameters, labels)
    if method == "own-context":
        rate = None if parameters.threshold else options.false_alarm_rate
        site = baselines.own_context(site, history, rate)
    flag, *_, context = site.judge(*test)
    modes = None if labels is None or context is None else site.modes(test.series, context)
    return Predictions(flag > LAST_CREDIBLE_FLAG, modes)
