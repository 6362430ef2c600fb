"""Episodes as they begin and end, and the health of each device.

Faults and outages are counted by the `Tally` that `check` uses, so they are the episodes of
`--episodes`. Silences and wrong clocks are added here, for each series of their device.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from reedbed._conventions.times import SECOND
from reedbed._io.stored import Contents
from reedbed.gateway._pipeline.screener import Judged
from reedbed.gateway._pipeline.silence import DeviceKey, Silence
from reedbed.gateway._status import DeviceHealth
from reedbed.sensors._batch.tally import EPISODE, FAULT, OUTAGE, SHORTEST_OUTAGE, Tally
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    Batch,
    Codes,
    Flag,
    Judgement,
    Reason,
    Records,
    Roster,
)

WRONG_CLOCK = Reason.LATE  # A late reading makes no episode, so its code is free.
COUNTS = ("readings", "rejected", "missing")


class Alarm(NamedTuple):
    episode: Any  # One record of `EPISODE`.
    is_ongoing: bool
    incident: int = 0  # The episodes of a device that overlap share one.


class Alarms:
    def __init__(self) -> None:
        self._tally = Tally.empty(0)  # It has room to spare.
        self._starts: dict[int, dict[int, int]] = {}  # Of the added episodes, by series and reason.
        self._incidents: dict[int, list[int]] = {}  # By series, that of each ongoing episode.
        self._last_incident = 0
        self._roster = Roster()
        self._known = 0
        self.members: dict[DeviceKey, list[int]] = {}  # The series of each device.

    def follow(self, roster: Roster) -> None:
        """Take on the series that have joined the roster, or been renamed in a new one."""
        if roster is not self._roster:
            self._roster, self._known, self.members = roster, 0, {}
        for number in range(self._known, len(roster)):
            self.members.setdefault(roster.names[number][:2], []).append(number)
        self._known = len(roster)
        if self._known > len(self._tally.totals):
            self._tally = _with_room(self._tally, 2 * self._known)

    def take(self, judged: Judged, silences: Sequence[Silence]) -> list[Alarm]:
        alarms = self._of_silences([change for change in silences if not change.silent])
        alarms += self._count(judged) if judged.news else ()
        for series, time, is_wrong in judged.clocks:
            alarms += self._turn(series, WRONG_CLOCK, time, is_on=is_wrong)
        alarms += self._of_silences([change for change in silences if change.silent])
        return list(map(self._numbered, alarms))

    def keep_only(self, kept: Codes) -> list[Alarm]:
        """Number these series anew, and end the episodes of the others."""
        numbers = {old: new for new, old in enumerate(kept.tolist())}
        gone = (series for series in range(self._known) if series not in numbers)
        ended = [Alarm(episode, False) for series in gone for episode in self.ongoing([series])]
        ended = list(map(self._numbered, ended))
        self._incidents = {numbers[old]: one for old, one in self._incidents.items()}
        self._tally = Tally(*(array[kept] for array in self._tally))
        self._tally.running["series"] = np.arange(len(kept))[:, None]
        self._starts = {numbers[old]: one for old, one in self._starts.items() if old in numbers}
        return ended

    def ongoing(self, series: list[int]) -> list[Any]:
        running = self._tally.running[series]
        added = [
            _added(number, reason, start, start)
            for number in series
            for reason, start in self._starts.get(number, {}).items()
        ]
        return [*running[running["readings"] >= (1, SHORTEST_OUTAGE)], *added]

    def counts(self, device: DeviceKey) -> dict[str, int]:
        totals = self._tally.totals[self.members[device]]
        return {name: int(totals[name].sum()) for name in COUNTS}

    def worst(self, most: int) -> tuple[DeviceHealth, ...]:
        """Of the devices that have given a reading, those with a problem, then the least sound."""
        device, names = self._roster.device[: self._known], list(self._roster.devices)
        totals, running = self._tally.totals[: self._known], self._tally.running[: self._known]
        readings, rejected, missing = (np.bincount(device, totals[name]) for name in COUNTS)
        is_ailing = np.sum(running["readings"] >= (1, SHORTEST_OUTAGE), axis=1)
        is_ailing[list(self._starts)] = 1
        has_problem = np.bincount(device, is_ailing) > 0
        health = 1 - (rejected + missing) / np.maximum(readings, 1)
        order = np.lexsort((health, ~has_problem))
        return tuple(
            DeviceHealth._make((*names[code], health.item(code), has_problem.item(code)))
            for code in order[readings[order] > 0][:most].tolist()
        )

    def _numbered(self, alarm: Alarm) -> Alarm:
        series = int(alarm.episode["series"])
        if not alarm.is_ongoing:
            incident, *others = self._incidents.pop(series)
            if others:
                self._incidents[series] = others
            return alarm._replace(incident=incident)
        siblings = self.members[self._roster.names[series][:2]]
        incident = next((self._incidents[one][0] for one in siblings if one in self._incidents), 0)
        if not incident:
            incident = self._last_incident = self._last_incident + 1
        self._incidents[series] = [*self._incidents.get(series, ()), incident]
        return alarm._replace(incident=incident)

    def _count(self, judged: Judged) -> Iterator[Alarm]:
        """Stop after each reading that may begin an episode, so that no batch blurs its start."""
        entries, times, verdicts = zip(*judged.news, strict=True)
        batch = Batch(
            np.array(times, np.int64),
            np.array([entry.series for entry in entries], np.int32),
            np.array([entry.value for entry in entries]),
        )
        judgement = Judgement.empty(len(times))
        for name in ("flag", "reason", "expected"):
            getattr(judgement, name)[:] = [getattr(verdict, name) for verdict in verdicts]
        stops = np.flatnonzero(judgement.flag > LAST_CREDIBLE_FLAG) + 1
        for start, end in pairwise(dict.fromkeys([0, *stops.tolist(), len(times)])):
            rows = slice(start, end)
            for episode in self._tally.add(batch.take(rows), judgement.take(rows)):
                yield Alarm(episode, False)
            if (flag := judgement.flag[end - 1]) > LAST_CREDIBLE_FLAG:
                slot, length = (OUTAGE, SHORTEST_OUTAGE) if flag == Flag.MISSING else (FAULT, 1)
                episode = self._tally.running[batch.series[end - 1], slot]
                if episode["readings"] == length:
                    yield Alarm(episode.copy(), True)

    def _of_silences(self, changes: list[Silence]) -> list[Alarm]:
        return [
            alarm
            for area, device, is_silent, time, interval_s in changes
            for series in self.members.get((area, device), ())
            for alarm in self._turn(series, Reason.STOPPED, time, is_silent, interval_s)
        ]

    def _turn(
        self, series: int, reason: int, time: int, is_on: bool, interval_s: float | None = None
    ) -> list[Alarm]:
        """Begin or end an added episode. That of a silence counts the readings that were due."""
        starts = self._starts.pop(series, {})
        was_on, start = reason in starts, starts.pop(reason, time)
        if starts := starts | {int(reason): start} if is_on else starts:
            self._starts[series] = starts
        unsent = max(round((time - start) / SECOND / interval_s) - 1, 0) if interval_s else 0
        return [Alarm(_added(series, reason, start, time, unsent), is_on)] * (is_on != was_on)

    def state(self) -> Contents:
        starts = [[series, *one] for series, own in self._starts.items() for one in own.items()]
        parts = self._tally._asdict().items()
        incidents = [self._last_incident, list(self._incidents.items())]
        metadata = {"alarms": starts, "incidents": incidents}
        return metadata, {f"tally.{name}": a[: self._known].copy() for name, a in parts}

    @classmethod
    def from_state(cls, state: Contents) -> Self:
        alarms, (metadata, arrays) = cls(), state
        if "alarms" in metadata:  # Version 1 has none.
            stored = Tally(*(arrays[f"tally.{name}"] for name in Tally._fields))
            alarms._tally = _with_room(stored, len(stored.totals))
            alarms._last_incident, incidents = metadata["incidents"]
            alarms._incidents = dict(incidents)
            for series, reason, start in metadata["alarms"]:
                alarms._starts.setdefault(series, {})[reason] = start
        return alarms


def _added(series: int, reason: int, start: int, end: int, readings: int = 0) -> Any:
    episodes: Records = np.zeros(1, EPISODE)
    episodes["series"], episodes["reason"], episodes["readings"] = series, reason, readings
    episodes["start"], episodes["end"] = start, end
    episodes["value"] = episodes["expected"] = np.nan
    return episodes[0]


def _with_room(tally: Tally, series: int) -> Tally:
    """A copy with room for so many series, and for every reason that this release knows."""
    larger = Tally.empty(series)
    for old, new in zip(tally, larger, strict=True):
        new[tuple(map(slice, old.shape))] = old
    return larger
