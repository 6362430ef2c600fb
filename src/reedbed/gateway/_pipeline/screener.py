"""The screen, and what a gateway keeps around it so that it never learns from a reading twice.

Each entry takes one of four routes. A *new* reading goes to the screen, at the time where its
series' clock places it. A *repeat* gets the verdict that it had, and a *held* value the verdict of
the measurement that it echoes. An *old* reading is shown to the screen as a duplicate, which
teaches nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field
from enum import Enum, auto
from itertools import groupby
from math import isnan, nan
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from reedbed._io.stored import Contents
from reedbed.gateway._pipeline import editing
from reedbed.gateway._pipeline.clocks import SeriesClock
from reedbed.gateway._pipeline.entry import (
    CODED_VERDICT,
    NO_CONTEXT,
    NO_VERDICT,
    CodedVerdict,
    Entry,
    as_verdicts,
)
from reedbed.gateway._pipeline.repeats import Hold, Receipts, RecentVerdicts, Rejections
from reedbed.sensors import Screen
from reedbed.sensors._method import NEVER, Codes, Flag, Name, Reason, Times

REJECTED = (Flag.SUSPECT.value, Flag.BAD.value)


class Route(Enum):
    NEW = auto()
    HELD = auto()
    REPEAT = auto()
    OLD = auto()


@dataclass(slots=True)
class Series:
    """What the gateway knows of a series, beside what the screen does."""

    latest: CodedVerdict = NO_VERDICT
    last_seen: int = NEVER  # The time of its latest reading, even a missing one.
    clock: SeriesClock = field(default_factory=SeriesClock)
    hold: Hold = field(default_factory=Hold)
    rejections: Rejections = field(default_factory=Rejections)

    @classmethod
    def known_until(cls, time: int, latest: CodedVerdict = NO_VERDICT) -> Self:
        return cls(latest, time, SeriesClock(time, time, time))

    def state(self) -> list[Any]:
        spans = self.rejections.spans.tolist()
        return [self.last_seen, _CLOCK_FIELDS(self.clock), astuple(self.hold), spans]

    @classmethod
    def from_state(cls, latest: CodedVerdict, state: list[Any]) -> Self:
        last_seen, clock, hold, spans = state
        return cls(latest, last_seen, SeriesClock(*clock), Hold(*hold), Rejections(spans))


_CLOCK_FIELDS = attrgetter(*SeriesClock.__match_args__)


class Claim(NamedTuple):
    """The first sender of a series, which may bring it a new name."""

    series: int
    name: Name
    former: Name
    origin: str


class ClockChange(NamedTuple):
    series: int
    time: int
    is_wrong: bool


class Judged(NamedTuple):
    verdicts: list[tuple[Entry, CodedVerdict]]  # Of all but redeliveries.
    news: list[tuple[Entry, int, CodedVerdict]]  # Nor repeats or old ones; where each was placed.
    clocks: list[ClockChange]


class Screener:
    def __init__(self, screen: Screen) -> None:
        self.receipts = Receipts()
        self.adopt(screen)

    def adopt(self, screen: Screen) -> None:
        """Start from this model, and keep only the receipts."""
        self.screen = screen
        self.series = list(map(Series.known_until, screen.model.method.clock().tolist()))
        self.origins: dict[int, str] = {}  # By series. One with none is as yet only in the model.
        self._recent = RecentVerdicts()
        self._area_times: dict[str | None, int] = {}
        self._has_begun = False
        self._is_renamed = False

    def claim(self, claim: Claim) -> None:
        roster, (number, name, _, origin) = self.screen.roster, claim
        self.origins[number] = origin
        if number < len(roster) and roster.names[number] != name:
            del roster.numbers[roster.names[number]]
            roster.names[number], roster.numbers[name] = name, number
            self._is_renamed = True

    def heard(self) -> list[tuple[int, Name]]:
        """The series that have had a sender, and so have their lasting names."""
        return [(number, self.screen.roster.names[number]) for number in self.origins]

    def judge(self, entries: Sequence[Entry]) -> Judged:
        """Judge whole ticks."""
        if self._is_renamed:  # The copy groups the series by their new names.
            self.screen, self._is_renamed = self.screen.changed(), False
        self.series += (Series() for _ in range(len(self.screen.roster) - len(self.series)))
        judged = Judged([], [], [])
        if unjudged := self.receipts.unjudged(entries):
            self._begin(unjudged)
            for run in _runs(unjudged):
                self._judge_run(run, judged)
            self._recent.forget_old()
        return judged

    def keep_only(self, kept: Codes) -> None:
        """Forget the other series. These, which are ascending, are numbered anew."""
        numbers = {old: new for new, old in enumerate(kept.tolist())}
        self.screen = editing.with_only(self.screen, kept)
        self.series = [self.series[old] for old in numbers]
        self.origins = {numbers[old]: one for old, one in self.origins.items() if old in numbers}
        areas = self.screen.roster.areas
        self._area_times = {area: time for area, time in self._area_times.items() if area in areas}
        self._recent.renumber(numbers)

    def _begin(self, entries: list[Entry]) -> None:
        """As in `check`, a stream that starts inside the model's history is judged afresh."""
        if not self._has_begun and any(
            entry.time <= self.series[entry.series].clock.time for entry in entries
        ):
            self.screen.model.method.rewind()
            for series in self.series:
                series.clock = SeriesClock()
        self._has_begun = True

    def _judge_run(self, entries: list[Entry], judged: Judged) -> None:
        values: dict[tuple[int, int], float] = {}  # Of readings that have no verdict yet.
        routed = [(entry, *self._route(entry, values, judged.clocks)) for entry in entries]
        new = self._screened([(entry, time) for entry, route, time in routed if route is Route.NEW])
        old = self._screened_as_old([entry for entry, route, _ in routed if route is Route.OLD])
        for entry, route, time in routed:
            series, key = self.series[entry.series], entry[:2]
            if route is Route.REPEAT:
                verdict = self._recent.get(key) or NO_VERDICT
            elif route is Route.OLD:
                verdict = series.rejections.applied_to(entry.time, next(old))
            else:
                verdict = next(new) if route is Route.NEW else series.latest
                if verdict.flag in REJECTED:
                    continues = series.latest.flag in REJECTED
                    series.rejections.add(entry.time, verdict, continues=continues)
                series.latest, series.last_seen = verdict, time
                self._recent.add(key, verdict)
                judged.news.append((entry, time, verdict))
            judged.verdicts.append((entry, verdict))
        for entry in entries:
            if self.series[entry.series].clock.is_wrong:
                self._trust_if_mended(entry.series, judged.clocks)

    def _route(
        self, entry: Entry, values: dict[tuple[int, int], float], changes: list[ClockChange]
    ) -> tuple[Route, int]:
        """Which way an entry goes, and at what time."""
        series, key = self.series[entry.series], entry[:2]
        clock = series.clock
        if isnan(entry.value):  # As in the screen, it does not move the clock.
            if clock.is_wrong:
                return Route.NEW, clock.time
            return Route.NEW if entry.time > clock.time else Route.OLD, entry.time
        earlier = values.get(key)
        if earlier is None and (verdict := self._recent.get(key)) and not isnan(verdict.value):
            earlier = verdict.value
        if earlier == entry.value:
            return Route.REPEAT, entry.time

        area, was_wrong = self.screen.roster.names[entry.series].area, clock.is_wrong
        area_time = self._area_times.get(area, NEVER)
        time = clock.place(entry, area_time, is_contradicted=earlier is not None)
        if time is None:
            return Route.OLD, entry.time
        values[key] = entry.value
        if not clock.is_wrong:
            self._area_times[area] = time
        elif not was_wrong:
            changes.append(ClockChange(entry.series, time, is_wrong=True))

        if entry.may_repeat and entry.value == series.latest.value:
            return Route.NEW if series.hold.is_telling(series.latest) else Route.HELD, time
        if series.hold.length:
            series.hold.end(series.latest)
        return Route.NEW, time

    def _trust_if_mended(self, number: int, changes: list[ClockChange]) -> None:
        series = self.series[number]
        if series.clock.is_mended:
            changes.append(ClockChange(number, series.clock.time, is_wrong=False))
            if series.clock.trust_again():
                editing.forget_clock(self.screen, number)
                series.last_seen = series.clock.stamp

    def _screened_as_old(self, entries: list[Entry]) -> Iterator[CodedVerdict]:
        """Given their own times, enough of them would make the screen set its clock back."""
        if not entries:
            return
        latest = editing.latest_times(self.screen)
        placed = [(entry, latest.item(entry.series)) for entry in entries]
        verdicts = self._screened(placed, np.array([entry.time for entry in entries], np.int64))
        for entry, verdict in zip(entries, verdicts, strict=True):
            is_late = verdict.reason == Reason.DUPLICATE and entry.time != latest[entry.series]
            yield verdict._replace(reason=Reason.LATE) if is_late else verdict

    def _screened(
        self, placed: list[tuple[Entry, int]], taken: Times | None = None
    ) -> Iterator[CodedVerdict]:
        if not placed:
            return iter(())
        rows = np.empty(len(placed), CODED_VERDICT)
        rows["value"] = [entry.value for entry, _ in placed]
        times = np.array([time for _, time in placed], np.int64)
        series = np.array([entry.series for entry, _ in placed], np.int32)
        judgement = self.screen.model.judge(times, series, rows["value"].copy(), taken)
        for name in CodedVerdict._fields[1:]:
            rows[name] = NO_CONTEXT if (column := getattr(judgement, name)) is None else column
        return iter(as_verdicts(rows))

    def state(self) -> Contents:
        """A copy of everything. Take it right after `judge`."""
        of_screen, screen_arrays = self.screen.state()
        metadata = {
            "screen": of_screen,
            "has_begun": self._has_begun,
            "receipts": self.receipts.state(),
            "series": [series.state() for series in self.series],
            "origins": list(self.origins.items()),
            "area_times": list(self._area_times.items()),
        }
        arrays = {f"screen.{name}": array for name, array in screen_arrays.items()}
        arrays["latest"] = np.array([series.latest for series in self.series], CODED_VERDICT)
        return metadata, arrays | self._recent.arrays()

    @classmethod
    def from_state(cls, state: Contents) -> Self:
        metadata, arrays = state
        of_screen = {
            name.removeprefix("screen."): array
            for name, array in arrays.items()
            if name.startswith("screen.")
        }
        screener = cls(Screen.from_state(metadata["screen"], of_screen))
        screener._has_begun = metadata["has_begun"]
        screener.receipts = Receipts(metadata["receipts"])
        if "series" not in metadata:  # Version 1 has only the screen's clock, and no margins.
            latest = np.array([(*old, nan) for old in arrays["latest"].tolist()], CODED_VERDICT)
            for series, verdict in zip(screener.series, as_verdicts(latest), strict=True):
                series.latest = verdict
            return screener
        stored = zip(as_verdicts(arrays["latest"]), metadata["series"], strict=True)
        screener.series = [Series.from_state(*one) for one in stored]
        screener.origins = dict(metadata["origins"])
        screener._area_times = dict(metadata["area_times"])
        screener._recent = RecentVerdicts.from_arrays(arrays)
        return screener


def _runs(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Cut between ticks wherever a held value's route depends on a verdict not yet given."""
    if not any(entry.may_repeat for entry in entries):
        yield entries
        return
    run: list[Entry] = []
    present: set[int] = set()
    for _, group in groupby(entries, attrgetter("time")):
        tick = list(group)
        if any(entry.may_repeat and entry.series in present for entry in tick):
            yield run
            run, present = [], set()
        run += tick
        present.update(entry.series for entry in tick)
    yield run
