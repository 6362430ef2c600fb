"""A history, later readings with known faults, and how well a method's verdicts find them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._conventions.values import MISSING_WORDS
from reedbed._core.arrays import Mask, rows_by_code
from reedbed._core.errors import InputError
from reedbed._io.readings import Readings
from reedbed._io.table import Table
from reedbed._simulate import faults as faults
from reedbed._simulate import plant
from reedbed.sensors._area_context.baselines import Predictions
from reedbed.sensors._method import NAME_COLUMNS, Batch, Codes, Roster
from reedbed.sensors._tables import encode_whole

HISTORY_SHARE = 0.4
LONG_FAULTS = {
    faults.Fault.STUCK: "long stuck",
    faults.Fault.OFFSET: "long offset",
    faults.Fault.DRIFT: "slow drift",
}
LONG_SHARE = 0.2  # With fewer, a small site would get only one or two.
FAULTY_WORDS = ("1", "true", "yes", "bad", "fault", "faulty", "anomaly", "anomalous")
SOUND_WORDS = ("0", "false", "no", "good", "ok", "normal", "sound")


@dataclass(frozen=True, eq=False)
class Trial:
    """Both batches are finite and in time order. The arrays run along `test`."""

    roster: Roster
    history: Batch
    test: Batch
    history_labels: pl.Series | None
    test_labels: pl.Series | None
    fault_names: tuple[str, ...]
    fault: NDArray[np.uint8]
    """0, or 1 more than a place in `fault_names`."""
    event: Codes
    harmful: Mask
    """A touched reading that stayed near the truth counts neither as a fault nor as clean."""
    row: Codes | None = None
    """Where a label is for a whole row of a wide table: it is found if any reading of it is."""

    def by_row(self, predicted: Predictions) -> Predictions:
        if self.row is None:
            return predicted
        return predicted._replace(rejected=np.bincount(self.row, predicted.rejected)[self.row] > 0)

    @property
    def is_own_history(self) -> bool:
        return self.history is self.test


def _in_order(readings: pl.DataFrame) -> tuple[pl.DataFrame, Roster, Batch]:
    finite = readings.filter(pl.col("value").is_finite()).sort("time", "area", "device", "kind")
    roster = Roster()
    return finite, roster, encode_whole(finite, roster)


def injected_trial(readings: pl.DataFrame, share: float, seed: int, *, long: bool = False) -> Trial:
    """Keep the first part of each area as its history, and put faults into the rest.

    `long` faults take from a sixth to a third of what a series has there. Readings that are true in
    a column `unscored` count neither way.
    """
    finite, roster, batch = _in_order(readings)
    later = np.zeros(len(finite), bool)
    for rows in rows_by_code(roster.area[batch.series], len(roster.areas)):
        later[rows] = batch.time[rows] >= batch.time[rows[int(HISTORY_SHARE * len(rows))]]
    too_few = InputError(
        "the readings are too few or too constant to put faults into",
        "Give several hundred readings of each sensor, or study the simulated plant",
    )
    if later.all():
        raise too_few
    names = {kind: kind.name.lower().replace("_", " ") for kind in faults.Fault}
    settings: dict[str, Any] = {}
    if long:
        longest = max(int(np.bincount(batch.series[later]).max()) // 3, 2)
        settings = {"kinds": list(LONG_FAULTS), "lengths": (longest // 2, longest)}
        names |= LONG_FAULTS
    injected = faults.inject(roster, *batch, seed=seed, share=share, start=later, **settings)
    if not injected.harmful.any():
        raise too_few
    labels = finite.get_column("context", default=None)
    parts = _parts(batch._replace(value=injected.value), labels, later)
    unscored = finite.get_column("unscored", default=pl.Series([False])).to_numpy()
    fault, harmful = np.maximum(injected.fault, unscored), injected.harmful & ~unscored
    truth = fault[later], injected.event[later], harmful[later]
    return Trial(roster, *parts, tuple(names.values()), *truth)


def labelled_trial(readings: Readings, column: str) -> Trial:
    """The readings as they are, which are also the history, as in a `check` with no model."""
    truth = pl.concat(part.spread(_truth(part.table, column)) for part in readings.parts)
    finite, roster, batch = _in_order(readings.frame.with_columns(truth=truth))
    is_wide = any(part.roles.quantities for part in readings.parts)
    source = ["area", "device"] if is_wide else list(NAME_COLUMNS)
    harmful = finite["truth"].fill_null(False).to_numpy()
    if not harmful.any():
        cause = f'"{column}" calls no reading faulty'
        raise InputError(cause, "Label some, or leave out `truth` to have faults put in")
    spell = pl.col("truth").fill_null(False).rle_id().over(source)
    event, row = (
        finite.select(
            pl.struct(*source, part).rank("dense").cast(pl.Int32).alias(str(at))
            for at, part in enumerate([spell, pl.col("time")])
        )
        .to_numpy()
        .T
    )
    fault = finite["truth"].fill_null(True).to_numpy().astype(np.uint8)
    labels = finite.get_column("context", default=None)
    parts = batch, batch, labels, labels
    return Trial(roster, *parts, ("labelled",), fault, event, harmful, row if is_wide else None)


def _truth(table: Table, column: str) -> pl.Series:
    """Whether each row is faulty; null where that is not known."""
    cells = table.text(table.column(column))
    words = cells.str.to_lowercase().str.replace(r"[.,]0+$", "")
    is_unknown = words.is_null() | words.is_in(MISSING_WORDS)
    if len(strays := (~is_unknown & ~words.is_in([*FAULTY_WORDS, *SOUND_WORDS])).arg_true()):
        cause = f'"{cells[strays[0]]}" in column "{cells.name}" says neither faulty nor sound'
        raise table.error(cause, "Write 1 for faulty and 0 for sound, or nothing", strays[0])
    return words.is_in(FAULTY_WORDS).set(is_unknown, None)


def simulated_trial(simulated: plant.Simulated) -> Trial:
    """The first half of the readings, which must be clean, is the history."""
    readings, fault, event = simulated
    roster = Roster()
    later = np.arange(len(readings)) >= len(readings) // 2
    parts = _parts(encode_whole(readings, roster), readings["context"], later)
    return Trial(roster, *parts, plant.FAULTS, fault[later], event[later], fault[later] > 0)


def _parts(
    batch: Batch, labels: pl.Series | None, later: Mask
) -> tuple[Batch, Batch, pl.Series | None, pl.Series | None]:
    if labels is None or not labels.filter(~later).count():
        return batch.take(~later), batch.take(later), None, None
    return batch.take(~later), batch.take(later), labels.filter(~later), labels.filter(later)


def score(trial: Trial, predicted: Predictions) -> dict[str, Any]:
    """Scores by reading: finding one reading of a fault earns nothing for the others."""
    rejected, clean = predicted.rejected, trial.fault == 0
    found, false = int(rejected[trial.harmful].sum()), int(rejected[clean].sum())
    faulty, sound = int(trial.harmful.sum()), int(clean.sum())
    return {
        "accuracy": _ratio(found + sound - false, faulty + sound),
        "precision": _ratio(found, found + false),
        "recall": _ratio(found, faulty),
        "f1": _ratio(2 * found, found + false + faulty),
        "false_alarms": _ratio(false, sound),
        "delay": _events(trial, predicted)["delay"].median(),
        "context_accuracy": _context_accuracy(trial, predicted),
    }


def score_by_fault(trial: Trial, predicted: Predictions) -> pl.DataFrame:
    """`delay` is the median of the readings that pass before a fault that is found is found."""
    return (
        _events(trial, predicted)
        .group_by("fault")
        .agg(
            pl.len().alias("faults"),
            pl.col("delay").count().alias("found"),
            pl.col("readings").sum(),
            (pl.col("rejected").sum() / pl.col("readings").sum()).alias("recall"),
            pl.col("delay").median(),
        )
        .sort("fault")
        .with_columns(pl.col("fault").replace_strict(dict(enumerate(trial.fault_names, 1))))
    )


def _events(trial: Trial, predicted: Predictions) -> pl.DataFrame:
    columns = {"event": trial.event, "fault": trial.fault, "rejected": predicted.rejected}
    harmed = pl.DataFrame(columns).filter(trial.harmful)
    return harmed.group_by("event", "fault").agg(
        pl.len().alias("readings"),
        pl.col("rejected").sum(),
        pl.col("rejected").arg_true().first().alias("delay"),
    )


def _context_accuracy(trial: Trial, predicted: Predictions) -> float | None:
    if predicted.modes is None or trial.test_labels is None:
        return None
    right = pl.Series(predicted.modes) == trial.test_labels
    return _ratio(int(right.sum()), right.count())


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
