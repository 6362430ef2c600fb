"""Flipping labels on purpose, to test a defence."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._core.arrays import Mask
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._io.frames import Frame, Source
from reedbed._io.inputs import PathLike
from reedbed._io.read import read_table
from reedbed._io.table import Table
from reedbed._io.write import claim_table, write_table
from reedbed._learning.classes import UNLABELLED, Classes, Codes, read_classes
from reedbed._learning.encoding import encode
from reedbed._learning.positions import dialect_for, heading_of
from reedbed.files import Dialect
from reedbed.labels import _inputs as inputs
from reedbed.labels._flips import FlipKind, check_flips, flip
from reedbed.labels._inputs import ColumnOrValues, NamePair

MOST_LISTED_ROUTES = 12


@dataclass(frozen=True, eq=False, repr=False)
class Poisoning(Result):
    """A table with some labels flipped. The arrays hold one entry a row.

    Attributes:
        kind: The kind of flips.
        rate: The share that was asked for.
        output: Where the table was written, if anywhere.
    """

    kind: str
    rate: float
    output: Path | None
    _source: Table
    _classes: Classes
    _codes: Codes

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The input with flipped labels, and nothing to give the flips away."""
        labels = inputs.relabelled(self._source, self._classes, self._codes)
        return self._source.cells.with_columns(labels)

    @cached_property
    def table(self) -> Frame:
        """`frame`, as the kind of table that was given."""
        return self._source.like_input(self.frame)

    @property
    def labels(self) -> NDArray[Any]:
        """The labels after flipping."""
        return self.frame[self._classes.column].to_numpy()

    @property
    def true(self) -> NDArray[Any]:
        """The labels as they came."""
        return self._source.cells[self._classes.column].to_numpy()

    @property
    def flipped(self) -> Mask:
        """Rows whose label was flipped."""
        return np.asarray(self._codes != self._classes.codes)

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "rate": self.rate,
            "label": self._classes.column,
            "rows": len(self._codes),
            "flipped": int(self.flipped.sum()),
            "notes": list(self._source.notes),
            "output": self.output and str(self.output),
        }

    def describe(self) -> list[str]:
        share = f"{self.flipped.sum():,} of {len(self._codes):,} labels ({self.flipped.mean():.1%})"
        return [f"Flipped {share}, by {self.kind} flips.", *self._source.notes]

    def listing(self) -> pl.DataFrame | None:
        names, flipped = pl.Series(self._classes.names), self.flipped
        flips = pl.DataFrame(
            {"class": names[self._classes.codes[flipped]], "labelled": names[self._codes[flipped]]}
        )
        routes = flips.group_by("class", "labelled").len("rows")
        busiest = routes.sort("rows", "class", "labelled", descending=[True, False, False])
        return busiest.head(MOST_LISTED_ROUTES) if len(routes) else None


def poison(
    table: Source,
    *,
    label: ColumnOrValues,
    rate: float,
    kind: FlipKind = "symmetric",
    classes: NamePair | None = None,
    ignore: Iterable[str] = (),
    output: PathLike | None = None,
    force: bool = False,
    seed: int = 0,
    dialect: Dialect | None = None,
) -> Poisoning:
    """Flip a share `rate` of the labels. Empty labels stay empty.

    Args:
        table: A path, a polars or pandas frame, or a numpy array of features.
        label: The heading of the labels, their position in a file (1 or -1 at its ends), or
            the labels themselves.
        rate: The share to flip, from 0 to 1.
        kind: "symmetric": to any other class. "pair": to the next class in order. "targeted":
            `rate` of one class, to another. "swap": `rate` of each of two classes, to the other.
            "feature": the features (less `ignore`) decide which rows flip, and to what.
        classes: The two classes of "targeted" (from, to) or "swap". By default the second largest
            and the largest.
        ignore: Columns that are not features.
        output: Where to write the table, if anywhere.
        force: Replace `output` if it exists.
        seed: The same seed gives the same result.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        The table with its flipped labels, and the true ones.

    Raises:
        InputError: The table cannot be read, has one class, or lacks a column or class that was
            named; a setting is out of range; or `output` cannot be written.

    Example:
        >>> from reedbed import labels
        >>> labels.poison("devices.csv", label="device", rate=0.25)
        Flipped 720 of 2,880 labels (25.0%), by symmetric flips.
    """
    check_flips(kind, rate, "rate")
    if classes is not None and kind not in ("targeted", "swap"):
        fix = 'Choose `kind="targeted"` or `kind="swap"`'
        raise InputError(f"{kind} flips take no `classes`", fix)
    destination = None if output is None else claim_table(output, [table], force)
    read = read_table(table, dialect_for(label, dialect))
    source, column = inputs.with_column(read, heading_of(read, label), "label")
    known = read_classes(source, column)
    if len(known.names) < 2:
        raise source.error(f'column "{column}" has only one class', "Flips need two or more")
    unused = [*inputs.as_list(ignore), *([] if kind == "feature" else source.cells.columns)]
    _, features = encode(source, label=column, ignore=unused)
    if kind == "feature" and not features.shape[1]:
        raise source.error("there is no feature for flips to depend on", "Choose another `kind`")

    codes, labelled = known.codes.copy(), known.codes != UNLABELLED
    pair = None if classes is None else inputs.read_pair(known, classes, "classes")
    codes[labelled] = flip(codes[labelled], features[labelled], kind, rate, pair=pair, seed=seed)
    result = Poisoning(kind, rate, destination.path if destination else None, source, known, codes)
    if destination:
        write_table(result.frame, destination)
    return result
