"""Repairing the labels of a table.

The table becomes class numbers and a matrix of features, `repair_codes` repairs those, and `Repair`
puts the outcome back into the table's own names and types.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Mask
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted, listed, quoted
from reedbed._io.formats.compact import read_compact, verbatim
from reedbed._io.frames import Frame, Source
from reedbed._io.inputs import PathLike
from reedbed._io.table import Table
from reedbed._io.write import claim_table, table_writer
from reedbed._learning.classes import UNLABELLED, Classes, read_classes
from reedbed._learning.encoding import encode
from reedbed.files import Dialect
from reedbed.labels import _inputs as inputs
from reedbed.labels._diagnosis import Diagnosis, diagnose
from reedbed.labels._inputs import ColumnOrValues, NamePair
from reedbed.labels._olr import Recovery
from reedbed.labels._repair_codes import repair_codes
from reedbed.labels._verdict import Verdict

MOST_LISTED_CLASSES = 12


@dataclass(frozen=True, eq=False, repr=False)
class Repair(Result):
    """Repaired labels. The arrays hold one entry a row, and labels keep the type they came in.

    Attributes:
        method: "auto" or "olr".
        diagnosis: How the labels went wrong.
        output: Where the repaired table was written, if anywhere.
    """

    method: str
    diagnosis: Diagnosis
    output: Path | None
    _source: Table
    _classes: Classes
    _verdict: Verdict

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The input with repaired labels, then COL_given, COL_suggested and COL_confidence."""
        return pl.concat(self.pieces())

    def pieces(self) -> Iterator[pl.DataFrame]:
        """`frame` in pieces, for a table too large to hold as text.

        Raises:
            InputError: A large file, which is read again for this, has changed meanwhile.
        """
        cells, column = self._source.cells, self._classes.column
        first_given = cells.get_column(f"{column}_given", default=cells[column])
        repaired = [
            self._labels.alias(column),
            first_given.alias(f"{column}_given"),
            self._classes.cells(self._verdict.suggested).alias(f"{column}_suggested"),
            pl.Series(f"{column}_confidence", self.confidence, nan_to_null=True),
        ]
        start = 0
        for piece in verbatim(self._source):
            yield piece.with_columns(series.slice(start, len(piece)) for series in repaired)
            start += len(piece)

    @cached_property
    def table(self) -> Frame:
        """`frame`, as the kind of table that was given."""
        return self._source.like_input(self.frame)

    @cached_property
    def _labels(self) -> pl.Series:
        return inputs.relabelled(self._source, self._classes, self._verdict.labels)

    @property
    def labels(self) -> NDArray[Any]:
        """The repaired labels."""
        return self._labels.to_numpy()

    @property
    def given(self) -> NDArray[Any]:
        """The labels as they came."""
        return self._source.cells[self._classes.column].to_numpy()

    @property
    def suggested(self) -> NDArray[Any]:
        """The likeliest class, even where the evidence was too weak to act on."""
        return self._classes.cells(self._verdict.suggested).to_numpy()

    @property
    def confidence(self) -> Floats:
        """How likely the suggestion is to be right; NaN where there is none."""
        return self._verdict.confidence.astype(np.float64).round(4)

    @property
    def changed(self) -> Mask:
        """Rows whose label was repaired."""
        return np.asarray(self._verdict.labels != self._classes.codes)

    @property
    def doubtful(self) -> Mask:
        """Rows that kept their label, though another is suggested."""
        kept = self._verdict.labels
        return np.asarray((self._verdict.suggested != kept) & (kept != UNLABELLED))

    def by_class(self) -> pl.DataFrame:
        """The rows of each class before and after, with those that left it and joined it."""
        names, before, after = self._classes.names, self._classes.codes, self._verdict.labels
        counts = {
            "before": before[before != UNLABELLED],
            "left": before[self.changed],
            "joined": after[self.changed],
            "after": after[after != UNLABELLED],
        }
        columns = {name: np.bincount(codes, minlength=len(names)) for name, codes in counts.items()}
        return pl.DataFrame({"class": names, **columns})

    def to_review(self, most: int = 50) -> pl.DataFrame:
        """The rows to check first: the surest suggestions not taken, then the least sure changes.

        Args:
            most: How many rows to list.
        """
        verdict, changed = self._verdict, self.changed
        rows = np.flatnonzero(changed | (verdict.suggested != verdict.labels))
        urgency = np.where(changed[rows], -verdict.confidence[rows], verdict.confidence[rows])
        rows = rows[np.argsort(-urgency, kind="stable")[:most]]
        numbers = self._source.row_numbers
        return pl.DataFrame(
            {
                "row": rows + 1 if numbers is None else numbers.gather(rows),
                "given": self._classes.cells(self._classes.codes[rows]),
                "suggested": self._classes.cells(verdict.suggested[rows]),
                "confidence": self.confidence[rows],
                "changed": changed[rows],
            }
        )

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "label": self._classes.column,
            "rows": len(self._classes.codes),
            "changed": int(self.changed.sum()),
            "doubtful": int(self.doubtful.sum()),
            "unlabelled": int((self._classes.codes == UNLABELLED).sum()),
            **self.diagnosis.summary(),
            "merged": self._classes.merged,
            "notes": list(self._source.notes),
            "output": self.output and str(self.output),
        }

    def describe(self) -> list[str]:
        sentences = [self._conclusion(), *self.diagnosis.sentences()]
        if doubtful := int(self.doubtful.sum()):
            rows = counted(doubtful, "doubtful row keeps its", "doubtful rows keep their")
            sentences.append(f"{rows} label; see {self._classes.column}_suggested.")
        if len(blank := np.flatnonzero(self._classes.codes == UNLABELLED)):
            places = listed(map(self._source.place, blank[:3].tolist()))
            suggested = "; one is suggested" if self.diagnosis.informative else ""
            rows = counted(len(blank), "row has", "rows have")
            sentences.append(f"{rows} no label ({places}{'...' * (len(blank) > 3)}){suggested}.")
        if merged := self._classes.merged:
            sets = listed((f"({quoted(spellings, 3)})" for spellings in merged.values()), 4)
            sentences.append(f"Labels that differ only in case or spaces are one class: {sets}.")
        if self.changed.any():
            sentences.append("Repair training labels only: repaired test labels flatter a model.")
        return [*sentences, *self._source.notes]

    def _conclusion(self) -> str:
        changed, rows = int(self.changed.sum()), len(self._classes.codes)
        if len(self._classes.names) < 2:
            return "Changed nothing: there is only one class."
        if not self.diagnosis.informative:
            return "Changed nothing: the features say nothing about the labels."
        if not changed:
            return f"Changed nothing: none of the {rows:,} labels can be shown to be wrong."
        conclusion = f"Changed {changed:,} of {rows:,} labels ({changed / rows:.1%})"
        estimate = f"; about {self.diagnosis.wrong_share:.1%} were wrong"
        return f"{conclusion}{estimate if self.method == 'auto' else ''}."

    def listing(self) -> pl.DataFrame | None:
        moved = pl.col("left") + pl.col("joined")
        busiest = self.by_class().sort(moved, descending=True, maintain_order=True)
        return busiest.filter(moved > 0).head(MOST_LISTED_CLASSES) if self.changed.any() else None


def repair(
    table: Source,
    *,
    label: ColumnOrValues,
    output: PathLike | None = None,
    method: Literal["auto", "olr"] = "auto",
    ignore: Iterable[str] = (),
    group: ColumnOrValues | None = None,
    swap: Iterable[NamePair] = (),
    probabilities: Source | None = None,
    cleaners: int | None = None,
    phi: float | None = None,
    trees: int | None = None,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Repair:
    """Find the wrong labels of a training table and put them right.

    Args:
        table: A path, a polars or pandas frame, or a numpy array of features.
        label: The heading of the labels, or the labels themselves.
        output: Where to write the repaired table, if anywhere.
        method: "auto", or "olr" for the published Overlapping Label Recovery.
        ignore: Columns that are not features.
        group: The capture or device of each row, so that one mislabelled as a whole is found.
        swap: Pairs of classes whose labels are known to have been exchanged both ways.
        probabilities: Out-of-sample class probabilities from your own model, used instead of the
            features: a table headed by the classes, or an array with them in sorted order.
        cleaners: For "olr": the number of forests; 15 by default.
        phi: For "olr": the share of the rows that each forest sees; 0.25 by default.
        trees: For "olr": the trees in each forest; 100 by default.
        force: Replace `output` if it exists.
        seed: The same seed gives the same result.
        jobs: Threads, or an executor; by default, every core.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        The repaired table, and a diagnosis of how the labels went wrong.

    Raises:
        InputError: The table cannot be read or lacks a column or class that was named, a setting
            does not belong to `method`, or `output` cannot be written.

    Example:
        >>> from reedbed import labels
        >>> result = labels.repair("devices.csv", label="device", group="capture")
        >>> attack = result.diagnosis.routes[0]
        >>> attack.true, attack.given
        ('camera', 'plug')
    """
    swap, left_out = inputs.as_list(swap), inputs.as_list(ignore)
    recovery = _recovery(method, cleaners=cleaners, phi=phi, trees=trees)
    if recovery and (swap or group is not None or probabilities is not None):
        cause = "olr takes no `group`, `swap` or `probabilities`"
        raise InputError(cause, "Use the default method")
    if group is not None and probabilities is not None:
        fix = "Leave out `group`, and cross-validate your model by group instead"
        raise InputError("groups cannot be judged from `probabilities`", fix)
    destination = None if output is None else claim_table(output, [table, probabilities], force)

    names = [str(given) for given in (label, group, *left_out) if isinstance(given, str | int)]
    source, column = inputs.with_column(read_compact(table, dialect, as_text=names), label, "label")
    _refuse_to_replace(source, column)
    classes = read_classes(source, column)
    swaps = [inputs.read_pair(classes, pair, "swap") for pair in swap]
    groups, group_names, external = None, list[str](), None
    if group is not None:
        grouped, heading = inputs.with_column(source, group, "group")
        if heading == column:
            raise source.error(f'`group` names the label, "{column}"', "Name another column")
        groups, group_names = inputs.read_groups(grouped, heading)
        left_out += [heading] if grouped is source else []
    if probabilities is not None:
        external = inputs.read_probabilities(probabilities, source, classes, dialect)
        left_out += source.cells.columns

    encoding, features = encode(source, label=column, ignore=left_out)
    verdict = repair_codes(
        features,
        classes.codes,
        groups=groups,
        swaps=swaps,
        probabilities=external,
        recovery=recovery,
        sources=encoding.sources,
        seed=seed,
        jobs=jobs,
    )
    del features  # Writing needs the memory.
    diagnosis = diagnose(verdict, classes.names, encoding, swaps, group_names)
    path = destination.path if destination else None
    result = Repair(method, diagnosis, path, source, classes, verdict)
    if destination:
        with table_writer(destination) as write:
            for piece in result.pieces():
                write(piece)
    return result


def _recovery(method: str, **settings: Any) -> Recovery | None:
    """The settings of the published method, or None for the default."""
    chosen = {name: value for name, value in settings.items() if value is not None}
    if method not in ("auto", "olr"):
        raise InputError(f'`method` is "{method}"', 'Choose "auto" or "olr"')
    if method == "auto" and chosen:
        raise InputError(f"`{next(iter(chosen))}` is a setting of olr", 'Add `method="olr"`')
    return Recovery(**chosen) if method == "olr" else None


def _refuse_to_replace(table: Table, column: str) -> None:
    """Columns from an earlier repair are replaced, but a user's own must not be."""
    taken = {f"{column}_suggested", f"{column}_confidence"} & set(table.cells.columns)
    if taken and f"{column}_given" not in table.cells.columns:
        raise table.error(f'the repair would replace the column "{min(taken)}"', "Rename it")
