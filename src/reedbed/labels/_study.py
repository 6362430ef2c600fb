"""The experiment of the label recovery paper, on any table, with the default method beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed._io.read import read_table
from reedbed._io.write import claim_table, write_table
from reedbed._learning.classes import UNLABELLED, Codes, read_classes
from reedbed._learning.encoding import encode
from reedbed._learning.network import Network
from reedbed._learning.positions import dialect_for, heading_of
from reedbed.files import Dialect
from reedbed.labels import _inputs as inputs
from reedbed.labels._arrays import FeatureMatrix
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._flips import FlipKind, check_flips, flip
from reedbed.labels._olr import Recovery, check_phi, running_votes
from reedbed.labels._repair_codes import repair_codes
from reedbed.labels._verdict import tally

RATES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
CLEANERS = (5, 10, 15)
PHIS = (0.15, 0.25, 0.35)
METRICS = ("accuracy", "precision", "recall", "f1")
SETTING = ("labels", "cleaners", "phi")
TEST_SHARE = 0.2
FEWEST_ROWS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """What flipped labels cost a profiler, and what each repair won back.

    Attributes:
        scores: A row for each profiler that was trained. Its `labels` were "clean", "poisoned", or
            recovered by "olr" (with `cleaners` and `phi`) or by "auto". `rate` is the share that
            was flipped, and `wrong` the share that was wrong in training. `accuracy`, `precision`,
            `recall` and `f1` are on untouched labels; the last three average over classes.
        kind: The kind of flips.
        train_rows: The number of rows that each profiler was trained on.
        test_rows: The number that it was tested on.
        output: Where `scores` was written, if anywhere.
        notes: How the table was understood, where that was not plain.
    """

    scores: pl.DataFrame
    kind: str
    train_rows: int
    test_rows: int
    output: Path | None
    notes: tuple[str, ...]

    def curve(
        self, labels: str, cleaners: int | None = None, phi: float | None = None
    ) -> pl.DataFrame:
        """The rows of `scores` for one setting, by rising rate.

        Args:
            labels: "clean", "poisoned", "auto" or "olr".
            cleaners: For "olr": the number of forests.
            phi: For "olr": the share of the rows that each saw.
        """
        setting = zip(SETTING, (labels, cleaners, phi), strict=True)
        matches = [pl.col(name).eq_missing(value) for name, value in setting]
        return self.scores.filter(matches).sort("rate")

    def gains(self) -> pl.DataFrame:
        """For each way of recovering, the paper's f, and its mean scores over the rates.

        f is the area between the recovered and poisoned curves, averaged over the four metrics.
        `between` is the share of its points that lie between the poisoned and clean ones.
        """
        clean, poisoned = (self.curve(name)[METRICS].to_numpy() for name in ("clean", "poisoned"))
        rows = []
        for setting in self.scores.select(SETTING).unique(maintain_order=True).iter_rows():
            if setting[0] in ("olr", "auto"):
                curve = self.curve(*setting)
                recovered = curve[METRICS].to_numpy()
                area = np.trapezoid((recovered - poisoned).mean(axis=1), curve["rate"].to_numpy())
                between = ((poisoned <= recovered) & (recovered <= clean)).mean()
                means = curve.select("wrong", "accuracy", "f1").mean().row(0)
                rows.append((*setting, *np.round([area, between, *means], 4).tolist()))
        headings = [*SETTING, "f", "between", "wrong", "accuracy", "f1"]
        return pl.DataFrame(rows, headings, orient="row")

    def best_recovery(self) -> dict[str, Any]:
        """The row of `gains` for the best setting of the published method."""
        published = self.gains().filter(labels="olr")
        return published.sort("f", "f1", descending=True, maintain_order=True).row(0, named=True)

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "train_rows": self.train_rows,
            "test_rows": self.test_rows,
            "gains": self.gains().to_dicts(),
            "scores": self.scores.to_dicts(),
            "notes": list(self.notes),
            "output": self.output and str(self.output),
        }

    def describe(self) -> list[str]:
        best, default = self.best_recovery(), self.gains().filter(labels="auto").row(0, named=True)
        clean, poisoned = (
            self.curve(name)["accuracy"].to_numpy().mean() for name in ("clean", "poisoned")
        )
        return [
            f"Flips take the profiler's mean accuracy from {clean:.1%} to {poisoned:.1%}; it is "
            f"{default['accuracy']:.1%} after the default repair, and {best['accuracy']:.1%} after "
            "the best setting of olr.",
            f"That setting is {best['cleaners']} cleaners with phi {best['phi']:g}: f is "
            f"{best['f']:.4f}, against {default['f']:.4f} for the default.",
            f"Each profiler was trained on {self.train_rows:,} rows with {self.kind} flips, and "
            f"tested on {self.test_rows:,} untouched ones.",
            *self.notes,
        ]

    def listing(self) -> pl.DataFrame:
        return self.gains()


class _Cell(NamedTuple):
    """One task of the grid."""

    labels: str
    rate: float = 0.0
    phi: float | None = None


@dataclass(frozen=True, eq=False)
class _Experiment:
    train: FeatureMatrix
    train_labels: Codes
    test: FeatureMatrix
    test_labels: Codes
    classes: int
    kind: FlipKind
    cleaners: Sequence[int]
    trees: int
    seed: int

    def run(self, cell: _Cell) -> list[tuple[Any, ...]]:
        """Rows of `Study.scores`. Fewer cleaners are the first few of the most."""
        given = flip(self.train_labels, self.train, self.kind, cell.rate, seed=self.seed)
        if cell.phi is None:
            if cell.labels == "auto":
                given = repair_codes(self.train, given, seed=self.seed, jobs=1).labels
            return [(cell.labels, None, None, cell.rate, *self._score(given))]
        settings = Recovery(max(self.cleaners), cell.phi, self.trees)
        steps = running_votes(settings, Dataset(given, self.classes, self.train), self.seed, jobs=1)
        return [
            (cell.labels, count, cell.phi, cell.rate, *self._score(votes.argmax(axis=0)))
            for count, votes in enumerate(steps, 1)
            if count in self.cleaners
        ]

    def _score(self, labels: Codes) -> list[float]:
        network = Network.fit(self.train, labels, self.classes, seed=self.seed)
        predicted = network.probabilities(self.test).argmax(axis=1)
        confusion = tally(self.test_labels, predicted, self.classes)
        hits, actual, named = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
        over = (named, actual, (named + actual) / 2)  # For precision, recall and F1.
        macro = [(hits / np.maximum(rows, 0.5))[actual > 0].mean() for rows in over]
        scores = [(labels != self.train_labels).mean(), hits.sum() / actual.sum(), *macro]
        return [round(float(score), 5) for score in scores]


def study(
    table: Source,
    *,
    label: inputs.ColumnOrValues,
    ignore: Iterable[str] = (),
    kind: FlipKind = "symmetric",
    rates: Sequence[float] = RATES,
    cleaners: Sequence[int] = CLEANERS,
    phis: Sequence[float] = PHIS,
    trees: int = 100,
    output: PathLike | None = None,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Study:
    """Measure what flipped labels cost a profiler, and how much each repair wins back.

    The table's labels are taken as true. It is split 80/20; each of `rates` of the training labels
    is flipped; and a 3x64 network is trained on the clean, poisoned and recovered labels.

    Args:
        table: A path, a polars or pandas frame, or a numpy array of features.
        label: The heading of the labels, their position in a file (1 or -1 at its ends), or
            the labels themselves.
        ignore: Columns that are not features.
        kind: The kind of flips, as in `poison`.
        rates: The shares to flip; two or more.
        cleaners: The numbers of forests to try for "olr".
        phis: The shares of the rows that each forest sees, to try for "olr".
        trees: The trees in each forest.
        output: Where to write the table of scores, if anywhere.
        force: Replace `output` if it exists.
        seed: The same seed gives the same result.
        jobs: Threads, or an executor; by default, every core.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        The scores of every profiler.

    Raises:
        InputError: The table cannot be read or is too small, a setting is out of range, or
            `output` cannot be written.

    Example:
        >>> from reedbed import labels
        >>> grid = {"rates": [0.2, 0.4], "cleaners": [2], "phis": [0.25], "trees": 5}
        >>> result = labels.study("devices.csv", label="device", ignore=["capture"], **grid)
        >>> result.gains()["labels"].to_list()
        ['auto', 'olr']
    """
    rates, phis = sorted(set(rates)), sorted(set(phis))
    if len(rates) < 2 or not cleaners or not phis:
        fix = "Give two or more values of `rates`, and at least one of `cleaners` and of `phis`"
        raise InputError("the study's grid is too small", fix)
    for rate in rates:
        check_flips(kind, rate, "rates")
    for phi in phis:
        check_phi("phis", phi)
    Recovery(min(cleaners), trees=trees)  # Checks these two.
    destination = None if output is None else claim_table(output, [table], force)

    read = read_table(table, dialect_for(label, dialect))
    source, column = inputs.with_column(read, heading_of(read, label), "label")
    classes = read_classes(source, column)
    _, features = encode(source, label=column, ignore=inputs.as_list(ignore))
    test, train = _split(classes.codes, seed)
    if len(test) + len(train) < FEWEST_ROWS or len(classes.names) < 2 or not features.shape[1]:
        fix = f"Give {FEWEST_ROWS} labelled rows or more, with two classes and a feature"
        raise source.error("the table is too small to study", fix)
    parts = features[train], classes.codes[train], features[test], classes.codes[test]
    experiment = _Experiment(*parts, len(classes.names), kind, cleaners, trees, seed)

    cells = [_Cell("clean")]
    cells += [_Cell(name, rate) for name in ("poisoned", "auto") for rate in rates]
    cells += [_Cell("olr", rate, phi) for phi in phis for rate in rates]
    rows = []
    with track("Training profilers", len(cells)) as advance:
        for scored in run_tasks(experiment.run, cells, jobs):
            rows += scored
            advance(1)
    headings = [*SETTING, "rate", "wrong", *METRICS]
    scores = pl.DataFrame(rows, headings, orient="row", infer_schema_length=None)
    if destination:
        write_table(scores, destination)
    path = destination.path if destination else None
    return Study(scores, kind, len(train), len(test), path, source.notes)


def _split(codes: Codes, seed: int) -> tuple[Codes, Codes]:
    """Test and training rows. Each class is split in proportion, and has a row in training."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(codes != UNLABELLED))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    first_of_class = np.diff(codes[rows], prepend=UNLABELLED) > 0
    tested = (np.arange(len(rows)) % round(1 / TEST_SHARE) == 1) & ~first_of_class
    return np.sort(rows[tested]), np.sort(rows[~tested])
