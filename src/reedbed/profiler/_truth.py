"""Comparing a profiler's names with the true ones."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from reedbed._core.wording import counted
from reedbed._learning import grouping
from reedbed._learning.classes import Classes, Codes

WIDEST_MATRIX = 100  # Characters of headings that still fit on a terminal.


def true_names(classes: Classes, groups: Codes, known: list[str]) -> pl.Series:
    """Each group's commonest label, spelt as in `known`; null if none of its rows has one."""
    spellings = list(classes.names)
    for name in known:
        if (code := classes.find(name)) is not None:
            spellings[code] = name
    labelled = classes.codes >= 0
    present, places = np.unique(groups[labelled], return_inverse=True)
    commonest = pl.Series(spellings).gather(grouping.majority(classes.codes[labelled], places))
    empty = pl.repeat(None, int(groups.max()) + 1, dtype=pl.String, eager=True)
    return empty.scatter(present, commonest).alias(classes.column)


@dataclass(frozen=True, eq=False)
class Comparison:
    """How often each `truth` was `identified` as what: its `count`, and whether that is `right`.

    A device of no class that the profiler knows is not `known`, and is right if it got no class.
    """

    confusion: pl.DataFrame

    @classmethod
    def of(cls, truth: pl.Series, identified: pl.Series, known: list[str]) -> Self:
        pairs = pl.DataFrame({"truth": truth, "identified": identified}).drop_nulls("truth")
        is_known = pl.col("truth").is_in(known)
        right = (
            pl.when(is_known)
            .then(pl.col("identified") == pl.col("truth"))
            .otherwise(~pl.col("identified").is_in(known))
        )
        counts = pairs.group_by("truth", "identified").agg(count=pl.len().cast(pl.Int64))
        return cls(counts.with_columns(known=is_known, right=right).sort("truth", "identified"))

    def _tally(self, chosen: pl.Expr) -> tuple[int, int]:
        """How many were right, of how many."""
        rows = self.confusion.filter(chosen)
        return int(rows.filter("right")["count"].sum()), int(rows["count"].sum())

    def rates(self) -> dict[str, Any]:
        parts = {"accuracy": pl.lit(True), "known_named": pl.col("known")}
        parts["strangers_unknown"] = ~pl.col("known")
        tallies = {name: self._tally(chosen) for name, chosen in parts.items()}
        return {name: right / total if total else None for name, (right, total) in tallies.items()}

    def describe(self, unit: str) -> str:
        right, total = self._tally(pl.lit(True))
        sentence = f"Accuracy is {right / total:.1%}: right for {right:,} of {counted(total, unit)}"
        unnamed, strangers = self._tally(~pl.col("known"))
        if not strangers:
            return f"{sentence}."
        return f"{sentence}. Of the {strangers:,} of no known class, {unnamed:,} got no name."

    def mistakes(self) -> pl.DataFrame:
        wrong = self.confusion.filter(~pl.col("right")).select("truth", "identified", "count")
        return wrong.sort("count", descending=True, maintain_order=True)

    def listing(self) -> pl.DataFrame:
        """The matrix or, if that would be too wide, its cells with the mistakes first."""
        answers = self.confusion["identified"].unique().to_list()
        if len("  ".join(answers)) > WIDEST_MATRIX or "truth" in answers:
            ordered = self.confusion.sort("right", -pl.col("count"), maintain_order=True)
            return ordered.drop("known")
        matrix = self.confusion.pivot("identified", index="truth", values="count")
        return matrix.fill_null(0)
