"""Learning to name devices from a labelled table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats32
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted, quoted
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed._io.read import read_table
from reedbed._io.table import Table
from reedbed._learning import grouping
from reedbed._learning.classes import Codes, read_classes
from reedbed._learning.encoding import encode
from reedbed._learning.held_out import held_out_probabilities
from reedbed._learning.positions import dialect_for, heading_of
from reedbed.files import Dialect
from reedbed.labels._inputs import as_list
from reedbed.profiler._classifier import CLASSIFIERS, ModelKind, OpenSetClassifier
from reedbed.profiler._features.windows import CONTEXT_COLUMNS, Recipe
from reedbed.profiler._limit import describe_rates
from reedbed.profiler._model import Profiler
from reedbed.profiler._repair import repair_recordings, repair_rows
from reedbed.profiler._routers import are_routers, forwarded_shares
from reedbed.profiler._verdicts import verdict_columns

ESTIMATING_TREES = 30
REPORTED_LIMITS = (0.5, 0.7, 1.0, 1.4, 2.0)


@dataclass(frozen=True, eq=False, repr=False)
class Training(Result):
    """A trained profiler, and how well it can be expected to do.

    Attributes:
        profiler: What was learnt, to give to `identify`.
        output: Where it was written, if anywhere.
        classes: Each `class`, its `rows` after repair, and the share of its held-out groups that
            were `recognised`.
        unlabelled: The number of rows that were left out for having no label.
        repaired: The number of labels that were repaired, or None if repair was turned off.
        copies: Columns that the repair found to restate the label. They were still learnt from.
        held_out_accuracy: The share of held-out groups, or rows, that a forest gave their label.
        grouped_by: The columns whose values make a group.
        notes: How the table was understood, where that was not plain.
    """

    profiler: Profiler
    output: Path | None
    classes: pl.DataFrame
    unlabelled: int
    repaired: int | None
    copies: list[str]
    held_out_accuracy: float
    grouped_by: list[str]
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "output": self.output and str(self.output),
            "model": self.profiler.model,
            "rows": int(self.classes["rows"].sum()),
            "unlabelled": self.unlabelled,
            "repaired": self.repaired,
            "held_out_accuracy": self.held_out_accuracy,
            "expected_rates": list(map(self.profiler.expected_rates, REPORTED_LIMITS)),
            "grouped_by": self.grouped_by,
            "features": self.profiler.encoding.columns,
            "identifiers": list(self.profiler.encoding.identifiers),
            "copies": self.copies,
            "reads_captures": self.profiler.recipe is not None,
            "classes": self.classes.to_dicts(),
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        encoding = self.profiler.encoding
        held_out = "recordings" if self.grouped_by else "rows"
        sentences = [
            f"Trained a {self.profiler.model} to name "
            f"{counted(len(self.classes), 'class', 'classes')}, on "
            f"{counted(int(self.classes['rows'].sum()), 'row')} of "
            f"{counted(len(encoding.columns), 'feature')}.",
            f"A forest gave {self.held_out_accuracy:.1%} of held-out {held_out} the table's label.",
        ]
        if rates := self.profiler.expected_rates():
            sentences.append(describe_rates(rates))
        if self.repaired is not None:
            sentences.append(f"Repaired {counted(self.repaired, 'label')} first.")
        if self.unlabelled:
            sentences.append(f"Left out {counted(self.unlabelled, 'row')} with no label.")
        if encoding.identifiers:
            sentences.append(f"Left out as identifiers: {quoted(encoding.identifiers)}.")
        if self.copies:
            sentences.append(
                f"These give the label away like a copy: {quoted(self.copies)}. "
                "Pass `ignore` for any that was made from the label."
            )
        return [*sentences, *self.notes]

    def listing(self) -> pl.DataFrame:
        return self.classes.sort("recognised", maintain_order=True)


def train(
    table: Source,
    *,
    label: str,
    output: PathLike | None = None,
    ignore: Iterable[str] = (),
    group: str | None = None,
    model: ModelKind = "forest",
    repair: bool = True,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Training:
    """Learn to predict the column `label` from the others, after repairing flipped labels.

    Args:
        table: Labelled rows of features, such as `traffic.features` makes.
        label: The heading of the column to predict, or its position in a file.
        output: Where to write the profiler, an .npz file, if anywhere.
        ignore: Columns that are not features.
        group: A column whose equal values mark rows to hold out together. By default, if there
            is a column `mac`, each device's rows in each capture.
        model: Extra trees, or the published network of three layers of 64 units.
        repair: Repair flipped labels first.
        force: Replace `output` if it exists.
        seed: The same seed gives the same profiler.
        jobs: Threads, or an executor; by default, every core.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        The profiler, with an estimate of its accuracy.

    Raises:
        InputError: The table cannot be read, lacks a column that was named, or has under two
            classes or no feature; or `output` cannot be written.

    Example:
        >>> from reedbed import profiler
        >>> training = profiler.train("devices.csv", label="device", group="capture")
        >>> training.profiler
        <Profiler of 6 classes (forest)>
    """
    if model not in CLASSIFIERS:
        raise InputError(f'`model` is "{model}"', f"Choose from {quoted(CLASSIFIERS)}")
    destination = None if output is None else claim(output, [table], force)
    read = read_table(table, dialect_for(label, dialect))
    label = heading_of(read, label)
    classes = read_classes(read, label)
    if len(classes.names) < 2:
        raise read.error(f'column "{classes.column}" has one class', "Give rows of two or more")
    grouped_by = grouping.grouping_columns(read, group)
    recipe = _recipe_of(read)
    context_columns = CONTEXT_COLUMNS if recipe is None else recipe.context_columns
    context = [heading for name in context_columns if (heading := read.find(name))]
    context += verdict_columns(read.cells.columns)
    encoding, features = encode(read, label=label, ignore=[*as_list(ignore), *context, *grouped_by])
    if not encoding.columns:
        raise read.error("no column is left to learn from", "Give a table with features")

    labelled = np.flatnonzero(classes.codes >= 0)
    features, given, count = features[labelled], classes.codes[labelled], len(classes.names)
    recordings: Codes = np.arange(len(given))
    if grouped_by:
        recordings = grouping.renumbered(grouping.number_groups(read, grouped_by)[1][labelled])
    groups = grouping.holdable(recordings, given)
    codes: Codes = given
    copies: list[str] = []
    if repair and grouped_by and group is None:
        codes = repair_recordings(features, given, recordings, seed, jobs)
    elif repair:
        held_together = groups if grouped_by else None
        codes, copies = repair_rows(features, given, held_together, encoding.sources, seed, jobs)
    with track("Training the profiler"):
        classifier = OpenSetClassifier.fit(
            features, codes, groups, classes=count, model=model, seed=seed, jobs=jobs
        )
        truth = grouping.majority(given, groups)
        right = _held_out_names(features, codes, groups, count, seed, jobs) == truth
    rates = classifier.expected_rates(groups, right)
    rows = np.bincount(codes, minlength=count)
    forwarded = np.bincount(codes, forwarded_shares(read)[labelled], count)
    routers = tuple(compress(classes.names, are_routers(forwarded, rows)))
    profiler = Profiler(classes.column, classes.names, encoding, recipe, classifier, rates, routers)
    if destination is not None:
        profiler.save(destination.path, force=True)
    tested = np.bincount(truth, minlength=count)
    by_class = {
        "class": classes.names,
        "rows": rows,
        "recognised": np.bincount(truth, right, count) / np.maximum(tested, 1),
    }
    return Training(
        profiler=profiler,
        output=None if destination is None else destination.path,
        classes=pl.DataFrame(by_class),
        unlabelled=len(classes.codes) - len(labelled),
        repaired=int(np.count_nonzero(codes != given)) if repair else None,
        copies=copies,
        held_out_accuracy=float(right.mean()),
        grouped_by=grouped_by,
        notes=read.notes,
    )


def _held_out_names(
    features: Floats32, codes: Codes, groups: Codes, classes: int, seed: int, jobs: Workers
) -> Codes:
    probabilities = held_out_probabilities(
        features, codes, classes, groups=groups, trees=ESTIMATING_TREES, seed=seed, jobs=jobs
    )
    return np.asarray(grouping.means(probabilities, groups).argmax(axis=1))


def _recipe_of(table: Table) -> Recipe | None:
    """How `traffic.features` made this table, if it did."""
    if {"outbound", "forward_size_mean", "backward_gap_std"} <= set(table.cells.columns):
        return Recipe("flow")
    if not {"packets", "turn_share"} <= set(table.cells.columns):
        return None
    longest = table.numbers("packets").fill_null(0).to_numpy().max()
    return Recipe("packet" if "gap" in table.cells.columns else "window", max(int(longest), 2))
