"""The area-context method for a whole site: each series goes to the detector of its area."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from reedbed._core.arrays import Indices, Mask, rows_by_code
from reedbed.sensors._area_context.area import NO_AREA, Area
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._method import (
    NEVER,
    NO_MARKS,
    Arrays,
    Batch,
    Codes,
    Flag,
    Judgement,
    Options,
    Reason,
    Roster,
    Times,
    Values,
)
lazy from reedbed.sensors._area_context.learning import learn_site


class AreaContext:
    """A `Method`. A new device of a known kind is judged at once; a new kind or area never is."""

    name: ClassVar[str] = "area-context"

    def __init__(self, areas: list[Area], home: Codes) -> None:
        """`home` is each series' place in `areas`, or NO_AREA. An area's devices are in order."""
        self.areas = areas
        self.contexts = sorted({str(name) for area in areas for name in area.names.contexts})
        numbers = {name: number for number, name in enumerate(self.contexts)}
        self._context_numbers = [
            np.array([numbers[name] for name in area.names.contexts], np.int32) for area in areas
        ]
        self._assign(home)

    def _assign(self, home: Codes) -> None:
        self.home = home
        self._place = np.zeros(len(home), np.int32)
        for members in self.members():
            self._place[members] = np.arange(len(members))

    def members(self) -> list[Indices]:
        """The series of each area."""
        return rows_by_code(self.home + 1, len(self.areas) + 1)[1:]

    @classmethod
    def fit(
        cls,
        roster: Roster,
        time: Times,
        series: Codes,
        value: Values,
        options: Options,
        parameters: Parameters | None = None,
        labels: pl.Series | None = None,
    ) -> Self:
        """`labels` name the context that each reading's kind was in."""
        history, parameters = Batch(time, series, value), parameters or Parameters()
        site = cls(*learn_site(roster, history, labels, parameters, options.seed))
        site.warm_up(history, None if parameters.threshold else options.false_alarm_rate)
        return site

    def warm_up(self, history: Batch, false_alarm_rate: float | None) -> None:
        """Go through the history, and given a rate, set each threshold to meet it there."""
        for at, _, batch in self._by_area(history):
            self.areas[at].warm_up(batch, false_alarm_rate)

    def grow(self, roster: Roster) -> None:
        known, area_of = len(self.home), roster.area
        home_of_area = np.full(len(roster.areas), NO_AREA, np.int32)
        np.maximum.at(home_of_area, area_of[:known], self.home)
        homes = home_of_area[area_of[known:]]
        joining = defaultdict(list)
        for row, name in enumerate(roster.names[known:]):
            kinds = [] if homes[row] == NO_AREA else self.areas[homes[row]].names.kinds.tolist()
            if name.kind in kinds:
                joining[homes[row]].append(kinds.index(name.kind))
            else:
                homes[row] = NO_AREA
        for at, their_kinds in joining.items():
            self.areas[at].add_devices(np.array(their_kinds, np.int32))
        self._assign(np.concatenate([self.home, homes]))

    def judge(
        self, time: Times, series: Codes, value: Values, restarts: Mask = NO_MARKS
    ) -> Judgement:
        """The method holds a device to no level of its own, so it has no use for `restarts`."""
        judgement = Judgement.empty(len(time), with_context=True)
        unknown = np.flatnonzero(self.home[series] == NO_AREA)
        if len(unknown):
            judgement.put(unknown, _unjudged(value[unknown]))
        for at, rows, batch in self._by_area(Batch(time, series, value)):
            own = self.areas[at].judge(batch)
            judgement.put(rows, own._replace(context=self._context_numbers[at][own.context]))
        return judgement

    def _by_area(self, batch: Batch) -> Iterator[tuple[int, Indices, Batch]]:
        homes = self.home[batch.series]
        for at, rows in enumerate(rows_by_code(homes + 1, len(self.areas) + 1)[1:]):
            if len(rows):
                yield at, rows, batch.take(rows).renumbered(self._place)

    def modes(self, series: Codes, context: Codes) -> NDArray[np.str_]:
        """The mode that each of these contexts has the series' kind in, or ""."""
        widest = max((area.names.modes.dtype for area in self.areas), default=np.dtype("U1"))
        modes = np.zeros(len(series), widest)
        for at, rows in enumerate(rows_by_code(self.home[series] + 1, len(self.areas) + 1)[1:]):
            area, row_of = self.areas[at], np.zeros(len(self.contexts), np.intp)
            row_of[self._context_numbers[at]] = np.arange(len(area.learnt.table))
            kind = area.running.devices["kind"][self._place[series[rows]]]
            modes[rows] = area.names.modes[kind, area.learnt.table[row_of[context[rows]], kind]]
        return modes

    def clock(self) -> Times:
        latest = np.full(len(self.home), NEVER)
        for area, members in zip(self.areas, self.members(), strict=True):
            latest[members] = area.running.devices["last"]
        return latest

    def rewind(self) -> None:
        for area in self.areas:
            area.rewind()

    def witnesses(self, series: int) -> list[int]:
        """The other devices of its kind, with which its readings are pooled."""
        if self.home[series] == NO_AREA:
            return []
        kinds = self.areas[self.home[series]].running.devices["kind"]
        alike = np.flatnonzero(self.home == self.home[series])[kinds == kinds[self._place[series]]]
        return [other for other in alike.tolist() if other != series]

    def part(self, series: Codes) -> Self:
        home = self.home[series]
        kept = np.unique(home[home != NO_AREA])
        areas = [copy.deepcopy(self.areas[at]) for at in kept.tolist()]
        renumbered = np.where(home == NO_AREA, NO_AREA, np.searchsorted(kept, home))
        return type(self)(areas, renumbered.astype(np.int32))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        areas: list[Area] = []
        homes = []
        for part in parts:
            homes.append(np.where(part.home == NO_AREA, NO_AREA, part.home + len(areas)))
            areas += part.areas
        return cls(areas, np.concatenate(homes))

    def arrays(self) -> Arrays:
        of_areas = {
            f"{at}.{field}": array
            for at, area in enumerate(self.areas)
            for field, array in area.arrays().items()
        }
        return {"home": self.home, **of_areas}

    @classmethod
    def from_arrays(
        cls, roster: Roster, arrays: Mapping[str, NDArray[Any]], options: Options
    ) -> Self:
        home = arrays["home"]
        if home.dtype != np.int32 or home.shape != (len(roster),) or (home < NO_AREA).any():
            raise ValueError("the areas do not fit the roster")
        by_area: defaultdict[str, Arrays] = defaultdict(dict)
        for key, array in arrays.items():
            at, _, field = key.partition(".")
            by_area[at][field] = array
        areas = [Area.from_arrays(by_area[str(at)]) for at in range(home.max(initial=NO_AREA) + 1)]
        site = cls(areas, home)
        if list(map(len, site.members())) != [len(area.running.devices) for area in areas]:
            raise ValueError("the areas do not fit the roster")
        return site


def _unjudged(value: Values) -> Judgement:
    cases = [np.isnan(value), np.isinf(value)]
    return Judgement(
        np.select(cases, [Flag.MISSING, Flag.BAD], Flag.NOT_JUDGED),
        np.select(cases, [Reason.MISSING, Reason.INVALID], Reason.NOT_IN_MODEL),
        np.isinf(value).astype(np.float32),
        np.full(len(value), np.nan),
        np.full(len(value), NO_AREA, np.int32),
        np.full(len(value), np.nan, np.float32),
    )
