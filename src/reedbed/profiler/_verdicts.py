"""From scores to names: for each row, for each device in a capture, and for each device."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._core.arrays import Mask
from reedbed._learning.classes import Classes, Codes
from reedbed.profiler._model import Profiler
from reedbed.profiler._routers import ROUTER, are_routers
from reedbed.profiler._scoring import Scored, pooled
from reedbed.profiler._truth import true_names

UNKNOWN = "unknown"
VERDICT_COLUMNS = ("identified", "confidence", "closest", "strangeness")


class Judged(NamedTuple):
    table: pl.DataFrame  # It ends in the verdicts.
    verdicts: pl.DataFrame
    truth: pl.Series | None


@dataclass(frozen=True, eq=False)
class Judge:
    profiler: Profiler
    unknown_above: float
    truth: Classes | None  # Of the table's rows.

    def rows(self, scored: Scored) -> Judged:
        verdicts = self._verdicts(scored, are_routers(scored.forwarded, scored.scores.rows))
        table = _without_clashes(scored.keys).with_columns(*verdicts)
        return Judged(table, verdicts, self._true_names(scored.groups))

    def devices(self, scored: Scored) -> tuple[Judged, Judged]:
        """Each group; and each device, which is the last of the groups' keys."""
        merged = pooled([scored], scored.keys.columns[-1:])
        # What a device forwards in one capture makes it a router in all.
        routers = are_routers(merged.forwarded, merged.scores.rows)
        verdicts = self._verdicts(scored, routers[merged.groups])
        by_capture = self._tabulated(scored, verdicts, scored.groups)
        if scored.keys.width == 1:
            return by_capture, by_capture
        overall = self._verdicts(merged, routers)
        agrees = verdicts["identified"] == overall["identified"].gather(merged.groups)
        counts = (
            pl.Series("captures", np.bincount(merged.groups)),
            pl.Series("agreeing", np.bincount(merged.groups, agrees), pl.Int64),
        )
        return by_capture, self._tabulated(merged, overall, merged.groups[scored.groups], *counts)

    def _tabulated(
        self, scored: Scored, verdicts: pl.DataFrame, group_of_row: Codes, *counts: pl.Series
    ) -> Judged:
        truth = self._true_names(group_of_row)
        keys = scored.keys if truth is None else scored.keys.with_columns(truth)
        rows = pl.Series("rows", scored.scores.rows)
        return Judged(
            _without_clashes(keys).with_columns(*counts, rows, *verdicts), verdicts, truth
        )

    def _true_names(self, group_of_row: Codes) -> pl.Series | None:
        if self.truth is None:
            return None
        return true_names(self.truth, group_of_row, self.profiler.names)

    def _verdicts(self, scored: Scored, routers: Mask) -> pl.DataFrame:
        profiler, scores = self.profiler, scored.scores
        judged = pl.DataFrame(
            {
                "confidence": scores.probabilities.max(axis=1).round(3),
                "closest": pl.Series(profiler.names).gather(scores.probabilities.argmax(axis=1)),
                "strangeness": profiler._classifier.strangeness(scores).round(3),
            }
        )
        is_strange = pl.col("strangeness") > self.unknown_above
        is_learnt_router = pl.col("closest").is_in(profiler._routers) & ~is_strange
        name = (
            pl.when(pl.lit(pl.Series(routers)) & ~is_learnt_router)
            .then(pl.lit(ROUTER))
            .when(is_strange)
            .then(pl.lit(UNKNOWN))
            .otherwise("closest")
        )
        return judged.select(name.alias("identified"), pl.all())


def verdict_columns(headings: Iterable[str]) -> list[str]:
    """The columns that `identify` added, if the table came from it."""
    return list(VERDICT_COLUMNS) if set(VERDICT_COLUMNS) <= set(headings) else []


def _without_clashes(keys: pl.DataFrame) -> pl.DataFrame:
    """Earlier verdicts are replaced, but a user's own `confidence`, say, must not be."""
    if verdict_columns(keys.columns):
        return keys
    return keys.rename({name: f"{name}_given" for name in VERDICT_COLUMNS}, strict=False)
