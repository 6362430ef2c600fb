"""The few readings that a report plots, picked out as the verdicts go by."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    NAME_COLUMNS,
    Batch,
    Judgement,
    Name,
    Records,
    Roster,
    Rows,
)

MOST_EPISODES, MOST_WITNESSES, MOST_AREAS = 8, 3, 8
POINTS_A_LINE = 400
READINGS_AROUND = 40

POINT = np.dtype(
    [
        ("time", np.int64),
        ("value", np.float64),
        ("expected", np.float64),
        ("context", np.int32),
        ("credible", np.bool_),
    ]
)


class Line:
    """One series over a span, thinned to a point in each slice: a rejected one, if there is any."""

    def __init__(self, name: Name, start: float, end: float) -> None:
        self.name, self.start, self.end = name, start, end
        self.points: Records = np.empty(0, POINT)

    def offer(self, points: Records) -> None:
        points = np.concatenate([self.points, points])
        points = points[np.lexsort((points["time"], points["credible"]))]
        width = max(self.end - self.start, 1) / POINTS_A_LINE
        slices = (points["time"] - self.start) // width
        self.points = points[np.unique(slices, return_index=True)[1]]


class Excerpt(NamedTuple):
    """An episode's row, with its series and their witnesses from around then."""

    episode: dict[str, Any]
    own: Line
    witnesses: list[Line]


class ExcerptSampler:
    """Gathers the worst episode of the worst series, and the context of the busiest areas."""

    def __init__(
        self,
        episodes: pl.DataFrame,
        totals: Records,
        roster: Roster,
        witnesses: Callable[[int], list[int]],
        with_context: bool,
    ) -> None:
        self._roster = roster
        self._lines: dict[int, list[Line]] = {}
        self.excerpts = []
        for episode in _worst(episodes):
            series = roster.numbers[episode["area"], episode["device"], episode["kind"]]
            span = _around(episode, totals[series])
            others = [self._line(other, *span) for other in witnesses(series)[:MOST_WITNESSES]]
            self.excerpts.append(Excerpt(episode, self._line(series, *span), others))
        self.timelines = [
            self._line(series, totals["first"].item(series), totals["last_seen"].item(series))
            for series in (_busiest_by_area(totals, roster) if with_context else ())
        ]

    def _line(self, series: int, start: float, end: float) -> Line:
        line = Line(self._roster.names[series], float(start), float(end))
        self._lines.setdefault(series, []).append(line)
        return line

    def offer(self, batch: Batch, judgement: Judgement) -> None:
        wanted = np.zeros(len(self._roster), bool)
        wanted[list(self._lines)] = True
        candidates = np.flatnonzero(wanted[batch.series])
        time, numbers = batch.time[candidates], batch.series[candidates]
        for series, lines in self._lines.items():
            own = numbers == series
            for line in lines:
                rows = candidates[own & (line.start <= time) & (time <= line.end)]
                line.offer(_points(batch, judgement, rows))


def _points(batch: Batch, judgement: Judgement, rows: Rows) -> Records:
    time, _, value = batch.take(rows)
    points = np.empty(len(time), POINT)
    points["time"], points["value"], points["expected"] = time, value, judgement.expected[rows]
    points["context"] = -1 if judgement.context is None else judgement.context[rows]
    points["credible"] = judgement.flag[rows] <= LAST_CREDIBLE_FLAG
    return points


def _worst(episodes: pl.DataFrame) -> list[dict[str, Any]]:
    return (
        episodes.lazy()
        .filter(pl.col("value").is_finite())
        .sort("readings", descending=True, maintain_order=True)
        .unique(NAME_COLUMNS, keep="first", maintain_order=True)
        .head(MOST_EPISODES)
        .with_columns(pl.col("start", "end").dt.epoch("ns").name.suffix("_ns"))
        .collect()
        .to_dicts()
    )


def _around(episode: dict[str, Any], total: Any) -> tuple[float, float]:
    start, end = episode["start_ns"], episode["end_ns"]
    interval = (float(total["last_seen"]) - float(total["first"])) / int(total["readings"])
    if end > start:  # The series' mean interval also counts its silences.
        interval = min(interval, (end - start) / (episode["readings"] - 1))
    margin = max(end - start, READINGS_AROUND * interval)
    return start - margin, end + margin


def _busiest_by_area(totals: Records, roster: Roster) -> list[int]:
    """Every series of an area carries its context, so the busiest one speaks for it."""
    judged = totals["readings"] - totals["missing"] - totals["not_judged"]
    busiest = np.argsort(-judged, kind="stable")[: np.count_nonzero(judged)]
    firsts = np.sort(np.unique(roster.area[busiest], return_index=True)[1])
    return [int(series) for series in busiest[firsts[:MOST_AREAS]]]
