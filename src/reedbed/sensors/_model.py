"""A method with everything that it needs to be used and stored: names, options and limits."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed.sensors._limits import Limits
from reedbed.sensors._method import (
    LATEST,
    Arrays,
    Batch,
    Codes,
    Hindsight,
    Judgement,
    Method,
    Options,
    Reason,
    Roster,
    Rows,
    Times,
    Values,
)
from reedbed.sensors._notes.alarms import AlarmLog
from reedbed.sensors._notes.marks import REJECTING, Marks, mark
from reedbed.sensors._notes.matching import Notes
from reedbed.sensors._notes.table import Note
lazy from reedbed.sensors._area_context.site import AreaContext
lazy from reedbed.sensors._default import Auto

log = logging.getLogger(__name__)

METHODS = ("auto", "area-context")


def method_named(name: str) -> type[Method]:
    """Only the method in use is imported, since each brings its own kernels."""
    if name == "auto":
        return Auto
    if name == "area-context":
        return AreaContext
    raise InputError(f'there is no method "{name}"', f"Choose {' or '.join(METHODS)}")


class Model:
    """Judges whole ticks. Series may join `roster` at any time."""

    def __init__(
        self,
        roster: Roster,
        method: Method,
        options: Options,
        limits: Limits,
        notes: Notes | None = None,
        alarms: AlarmLog | None = None,
    ) -> None:
        self.roster, self.options, self.limits = roster, options, limits
        self.notes, self._alarms = notes or Notes(), alarms or AlarmLog(len(roster))
        self._method = method
        self._known = len(roster)

    @classmethod
    def cold(cls, options: Options, limits: Limits) -> Model:
        """The default method, knowing nothing yet."""
        roster, nothing = Roster(), (np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))
        return cls(roster, method_named("auto").fit(roster, *nothing, options), options, limits)

    @property
    def method(self) -> Method:
        """The method, told of every series on the roster."""
        if self._known < len(self.roster.names):
            self._method.grow(self.roster)
            self._alarms.grow(len(self.roster))
            self._known = len(self.roster.names)
        return self._method

    def judge(
        self, time: Times, series: Codes, value: Values, taken: Times | None = None
    ) -> Judgement:
        """From the past alone, as the readings arrive. Notes go by `taken`, if that is given."""
        method, batch = self.method, Batch(time, series, value)
        if not (self.notes or self.limits.by_kind):
            judgement = method.judge(*batch)
            self._alarms.follow(batch, judgement)
            return judgement
        noted = batch if taken is None else batch._replace(time=taken)
        marks = mark(noted, self.roster, self.notes, self.limits, method.clock)
        judgement = method.judge(*marks.sound(batch), marks.restarts)
        marks.impose(judgement)
        self._overrule(batch, judgement, marks)
        return judgement

    def review(
        self,
        batch: Batch,
        counted: Rows = slice(None),
        *,
        causal: bool,
        fills: bool = False,
        recalls: bool = False,
    ) -> Judgement:
        """Judge a file's readings, in time order. Those not `counted` are only there as context.

        With `recalls`, readings that were judged before stay rejected if their alarm is remembered.
        """
        method = self.method
        if not isinstance(method, Hindsight):
            return self.judge(*batch)
        marks = mark(batch, self.roster, self.notes, self.limits, method.clock)
        judge = method.judge if causal else partial(method.review, self.roster)
        judgement = judge(*marks.sound(batch), marks.restarts)
        if recalls:
            self._alarms.recall(batch, judgement)
        marks.impose(judgement)
        if fills or not causal:
            estimated = method.estimate(batch, judgement)
            own = judgement if causal else estimated
            judgement = own._replace(
                filled=self._within_limits(batch, estimated) if fills else None
            )
        kept, batch, marks = judgement.take(counted), batch.take(counted), marks.take(counted)
        if not causal and marks.good.any():  # A good note also speaks for the alarms before it.
            self._alarms.foresee(batch, kept, marks.good)
        self._overrule(batch, kept, marks)
        if isinstance(counted, np.ndarray):
            judgement.put(counted, kept)
        return judgement

    def _within_limits(self, batch: Batch, estimated: Judgement) -> Values:
        assert estimated.filled is not None
        limiting = Notes(note._replace(word=None) for note in self.notes.rows)
        filled = batch._replace(value=estimated.filled)
        broken = mark(filled, self.roster, limiting, self.limits, self.method.clock).reason
        return np.where(broken, np.nan, filled.value) if len(broken) else filled.value

    def _overrule(self, batch: Batch, judgement: Judgement, marks: Marks) -> None:
        marks.tolerate(batch, judgement)
        self._alarms.follow(batch, judgement, marks.good)
        marks.approve(judgement)

    def take_notes(self, rows: Sequence[Note]) -> None:
        """Replace the notes. They may speak of readings that have been judged already."""
        given, clock = Notes(rows), self.method.clock()
        places, moments = self._alarms.moments()
        said = given.apply(self.roster, moments, self.method.clock)[0].reshape(-1, 3)
        good, bad = said == Reason.NOTED_GOOD, np.isin(said, REJECTING)
        self._alarms.reconsider(places, good.sum(axis=1) > 1, bad.sum(axis=1) > 0)
        self.notes = Notes([*rows, *self.notes.overdue(given, self.roster, clock)])

    def alarmed_since(self) -> Times:
        """When each series' alarm began, if one is going on, or else `LATEST`."""
        self._alarms.grow(len(self.roster))
        running = self._alarms.running[: len(self.roster)]
        return np.where(running["readings"] > 0, running["start"], LATEST)

    def keep_good_alarms_of(self, other: Model) -> None:
        """`other` is a copy that has judged readings from which this one must not learn."""
        self._alarms.take_good(other._alarms)

    def part(self, series: Codes) -> Model:
        """A model of these series alone, which make up whole areas."""
        method, limits = self.method.part(series), Limits(self.limits.by_kind)
        memory = Notes(self.notes.rows), self._alarms.part(series)
        return Model(self.roster.part(series), method, self.options, limits, *memory)

    @classmethod
    def joined(cls, parts: Sequence[Model]) -> Model:
        """The parts share no area, and have the same settings."""
        first, roster = parts[0], Roster(name for part in parts for name in part.roster.names)
        method = type(first.method).join([part.method for part in parts])
        alarms = AlarmLog.joined([part._alarms.part(np.arange(len(part.roster))) for part in parts])
        memory = Notes(first.notes.rows), alarms
        return cls(roster, method, first.options, Limits(first.limits.by_kind), *memory)

    def copy(self) -> Model:
        return self.part(np.arange(len(self.roster), dtype=np.int32))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        metadata = {
            "method": self.method.name,
            "series": [list(name) for name in self.roster.names],
            "options": dataclasses.asdict(self.options),
            "limits": {kind: list(span) for kind, span in self.limits.by_kind.items()},
            "notes": [list(note) for note in self.notes.rows],
        }
        arrays = {name: array.copy() for name, array in self.method.arrays().items()}
        return metadata, arrays | self._alarms.arrays(len(self.roster))

    @classmethod
    def from_state(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Model:
        settings = dict(metadata["options"])
        if settings.pop("adapt", False):  # Only version 1 has this.
            log.warning(
                "This model was fitted with `adapt`. What it learnt of each series is kept, but "
                "its adapted weights are set aside: they belong to an earlier scorer."
            )
        roster, options = Roster(metadata["series"]), Options(**settings)
        own_arrays = {name: array.copy() for name, array in arrays.items()}
        method = method_named(metadata["method"]).from_arrays(roster, own_arrays, options)
        memory = Notes(metadata.get("notes", ())), AlarmLog.from_arrays(len(roster), arrays)
        return cls(roster, method, options, Limits(metadata["limits"]), *memory)
