"""The result of a repair: the method's verdict, acted on and told in the table's own names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Indices, Mask
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.wording import counted, listed, quoted
from reedbed._io import frames
from reedbed._io.frames import Frame
from reedbed._io.table import Table
from reedbed._learning.classes import UNLABELLED, Classes, Codes
from reedbed.labels._diagnosis import Diagnosis
from reedbed.labels._files import Stack
from reedbed.labels._inputs import relabelled
from reedbed.labels._verdict import Verdict
from reedbed.labels._verified import Verified

type Action = Literal["relabel", "drop", "suggest"]

MOST_LISTED_CLASSES = 12


@dataclass(frozen=True, eq=False)
class Request:
    """What the caller gave, once it has been read."""

    stack: Stack
    source: Table  # The stack's table, with the labels if those came apart from it.
    classes: Classes
    left_out: Sequence[str]  # The group's column and those to ignore.
    protected: Sequence[int]
    verified: Verified | None

    def pieces(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each piece of the input as it came, with its first row's position."""
        cells, start = self.source.cells, 0
        for piece in self.stack.pieces():
            yield start, piece.hstack(cells[start : start + len(piece), piece.width :])
            start += len(piece)


@dataclass(frozen=True, eq=False, repr=False)
class Repair(Result):
    """Repaired labels, which keep the type they came in.

    The arrays hold one entry for each row of the input, even one that was dropped.

    Attributes:
        method: "auto" or "olr".
        action: "relabel", "drop" or "suggest".
        diagnosis: How the labels went wrong.
        output: Where the repaired table was written, if anywhere.
    """

    method: str
    action: str
    diagnosis: Diagnosis
    output: Path | None
    _request: Request
    _verdict: Verdict

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The repaired input, then COL_given, COL_suggested, COL_confidence and COL_suspicion."""
        return pl.concat(self.pieces())

    def pieces(self) -> Iterator[pl.DataFrame]:
        """`frame` in pieces, for a table too large to hold as text.

        Raises:
            InputError: A large file, which is read again for this, has changed meanwhile.
        """
        cells, column = self._request.source.cells, self._classes.column
        first_given = cells.get_column(f"{column}_given", default=cells[column])
        repaired = [
            self._labels.alias(column),
            first_given.alias(f"{column}_given"),
            self._classes.cells(self._verdict.suggested).alias(f"{column}_suggested"),
            pl.Series(f"{column}_confidence", self.confidence, nan_to_null=True),
            pl.Series(f"{column}_suspicion", self.suspicion, nan_to_null=True),
        ]
        kept = pl.Series(~self.dropped) if self.action == "drop" else None
        for start, piece in self._request.pieces():
            whole = piece.with_columns(series.slice(start, len(piece)) for series in repaired)
            yield whole if kept is None else whole.filter(kept.slice(start, len(piece)))

    @cached_property
    def table(self) -> Frame:
        """`frame`, as the kind of table that was given."""
        original: Any = self._request.source.original
        if frames.is_pandas(original) and self.dropped.any():
            original = original[~self.dropped]  # The rows that stay keep their index.
        return frames.like(original, self.frame)

    @property
    def _classes(self) -> Classes:
        return self._request.classes

    @cached_property
    def _codes(self) -> Codes:
        """Each row's class after the action. Dropping spares verified rows, which are right."""
        if self.action == "relabel":
            return self._verdict.labels
        if self.action == "drop":
            return np.where(self.verified, self._verdict.labels, self._classes.codes)
        return self._classes.codes

    @cached_property
    def _labels(self) -> pl.Series:
        return relabelled(self._request.source, self._classes, self._codes)

    @property
    def labels(self) -> NDArray[Any]:
        """The repaired labels."""
        return self._labels.to_numpy()

    @property
    def given(self) -> NDArray[Any]:
        """The labels as they came."""
        return self._request.source.cells[self._classes.column].to_numpy()

    @property
    def suggested(self) -> NDArray[Any]:
        """The likeliest class, even where the evidence was too weak to act on."""
        return self._classes.cells(self._verdict.suggested).to_numpy()

    @property
    def confidence(self) -> Floats:
        """How likely the suggestion is to be right; NaN where there is none."""
        return self._verdict.confidence.astype(np.float64).round(4)

    @property
    def suspicion(self) -> Floats32:
        """How likely the given label is to be wrong, unrounded; NaN where there is none."""
        return self._verdict.suspicion.astype(np.float32, copy=False).clip(0, 1)

    @property
    def wrong(self) -> Mask:
        """Rows that are relabelled or dropped, or would be but for "suggest"."""
        return np.asarray(self._verdict.labels != self._classes.codes)

    @property
    def changed(self) -> Mask:
        """Rows whose label was repaired."""
        return np.asarray(self._codes != self._classes.codes)

    @property
    def dropped(self) -> Mask:
        """Rows that are not in `frame`."""
        return self.wrong & ~self.changed & (self.action == "drop")

    @property
    def verified(self) -> Mask:
        """Rows whose label someone has checked."""
        if self._request.verified is None:
            return np.zeros(len(self._classes.codes), bool)
        return np.asarray(self._request.verified.codes != UNLABELLED)

    @property
    def doubtful(self) -> Mask:
        """Rows for which another class is suggested, but that are not taken to be `wrong`."""
        kept = self._verdict.labels
        return np.asarray((self._verdict.suggested != kept) & (kept != UNLABELLED) & ~self.wrong)

    def by_class(self) -> pl.DataFrame:
        """The rows of each class before and after, with those that left it and joined it."""
        names, before, changed = self._classes.names, self._classes.codes, self.changed
        counts = {
            "before": before,
            "left": before[changed | self.dropped],
            "joined": self._codes[changed],
            "after": self._codes[~self.dropped],
        }
        columns = {
            name: np.bincount(codes[codes != UNLABELLED], minlength=len(names))
            for name, codes in counts.items()
        }
        return pl.DataFrame({"class": names, **columns})

    def to_review(self, most: int = 50) -> pl.DataFrame:
        """The most suspect rows that nobody has verified; `row` counts as `verified` does, from 1.

        Args:
            most: How many rows to list. Those with no label come last.

        Raises:
            InputError: `most` is negative.
        """
        rows = self._most_suspect(most)
        return pl.DataFrame(
            {
                "row": rows + 1,
                "given": self._classes.cells(self._classes.codes[rows]),
                "suggested": self._classes.cells(self._verdict.suggested[rows]),
                "confidence": self.confidence[rows],
                "changed": self.changed[rows],
                "suspicion": self.suspicion[rows],
            }
        )

    def _most_suspect(self, most: int) -> Indices:
        if most < 0:
            raise InputError(f"`most` is {most}", "Give 0 or more")
        rows = np.flatnonzero(~self.verified)
        return rows[np.argsort(-self.suspicion[rows], kind="stable")[:most]]

    def summary(self) -> dict[str, Any]:
        masks = ("wrong", "changed", "dropped", "doubtful", "verified")
        return {
            "method": self.method,
            "action": self.action,
            "label": self._classes.column,
            "rows": len(self._classes.codes),
            **{name: int(getattr(self, name).sum()) for name in masks},
            "unlabelled": int((self._codes == UNLABELLED).sum()),
            "protected": [self._classes.names[code] for code in self._request.protected],
            **self.diagnosis.summary(),
            "merged": self._classes.merged,
            "notes": self._notes(),
            "output": self.output and str(self.output),
        }

    def _notes(self) -> list[str]:
        verified = self._request.verified
        return [*self._request.source.notes, *(verified.notes if verified else ())]

    def describe(self) -> list[str]:
        sentences = [self._conclusion(), *self.diagnosis.sentences(), *self._on_decisions()]
        if doubtful := int(self.doubtful.sum()):
            rows = counted(doubtful, "doubtful row keeps its", "doubtful rows keep their")
            sentences.append(f"{rows} label; see {self._classes.column}_suggested.")
        if len(blank := np.flatnonzero(self._codes == UNLABELLED)):
            places = listed(f"row {row + 1}" for row in blank[:3])  # As `verified` counts.
            suggested = "; one is suggested" if self.diagnosis.informative else ""
            rows = counted(len(blank), "row has", "rows have")
            sentences.append(f"{rows} no label ({places}{'...' * (len(blank) > 3)}){suggested}.")
        if merged := self._classes.merged:
            sets = listed((f"({quoted(spellings, 3)})" for spellings in merged.values()), 4)
            sentences.append(f"Labels that differ only in case or spaces are one class: {sets}.")
        if self.changed.any() or self.dropped.any():
            sentences.append("Repair training labels only: repaired test labels flatter a model.")
        return [*sentences, *self._notes()]

    def _conclusion(self) -> str:
        wrong, rows = int(self.wrong.sum()), len(self._classes.codes)
        if not wrong and len(self._classes.names) < 2:
            return "Changed nothing: there is only one class."
        if not wrong and not self.diagnosis.informative:
            return "Changed nothing: the features say nothing about the labels."
        if not wrong:
            but = " outside the protected classes" * bool(self._request.protected)
            return f"Changed nothing: none of the {rows:,} labels can be shown to be wrong{but}."

        def share(mask: Mask, noun: str) -> str:
            return f"{mask.sum():,} of {rows:,} {noun} ({mask.mean():.1%})"

        if self.action == "suggest":
            return (
                f"Changed nothing, as asked: a repair would change {share(self.wrong, 'labels')}."
            )
        done = f"Changed {share(self.changed, 'labels')}"
        if self.dropped.any():
            done = f"Dropped {share(self.dropped, 'rows')}"
        estimate = f"; about {self.diagnosis.wrong_share:.1%} were wrong"
        return f"{done}{estimate if self.method == 'auto' and self.diagnosis.informative else ''}."

    def _on_decisions(self) -> Iterator[str]:
        if self._request.verified is not None:
            rows = counted(int(self.verified.sum()), "row was", "rows were")
            yield f"{rows} verified, {(self.verified & self.wrong).sum():,} with a new label."
        if protected := self._request.protected:
            names = quoted(self._classes.names[code] for code in protected)
            held = int((self.doubtful & np.isin(self._classes.codes, protected)).sum())
            yield f"Protected {names}, with {counted(held, 'doubtful row')}."

    def listing(self) -> pl.DataFrame | None:
        moved = pl.col("left") + pl.col("joined")
        busiest = (
            self.by_class().filter(moved > 0).sort(moved, descending=True, maintain_order=True)
        )
        return busiest.head(MOST_LISTED_CLASSES) if len(busiest) else None
