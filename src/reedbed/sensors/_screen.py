"""The streaming screen: readings in, verdicts out, and state that can be saved."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reedbed._core.errors import InputError
from reedbed._io.outputs import claim
from reedbed._io.stored import StoredFormat
from reedbed.sensors._limits import Limits, LimitsByKind
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    REASON_WORDS,
    Arrays,
    Judgement,
    Options,
    Roster,
)
from reedbed.sensors._model import Model
from reedbed.sensors._ticks import Moment, OpenTick, nanoseconds

if TYPE_CHECKING:
    from reedbed._io.frames import Frame
    from reedbed._io.inputs import PathLike

STORED_MODEL = StoredFormat("sensor model", 2)


class Verdict(NamedTuple):
    """One row of what `check` writes, and the tag that the reading was pushed with."""

    time: Moment
    area: str | None
    device: str
    kind: str
    value: float | None
    credible: bool
    flag: int
    reason: str
    score: float
    expected: float | None
    context: str | None
    tag: Any


class Screen:
    """Judges readings as they arrive, one at a time (`push`) or as tables (`feed`).

    An area's readings with one time form a tick, whose verdicts wait until that area reports
    another time, or until a flush. So the verdicts are the same however the stream is cut.

    `Screen()` knows nothing and learns as it goes. `fit(...).screen` and `Screen.load` give one
    that has learnt from a history. A screen is not safe to share between threads.

    >>> screen = Screen(limits={"temperature": (-40, 85)})
    >>> screen.push(0, "probe", "temperature", 327.7)
    []
    >>> [verdict.reason for verdict in screen.push(60, "probe", "temperature", 21.5)]
    ['outside limits']
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float = Options.false_alarm_rate,
        accept_after: float | None = None,
        limits: LimitsByKind | None = None,
    ) -> None:
        options = Options(false_alarm_rate=false_alarm_rate, accept_after=accept_after)
        self._start(Model.cold(options, Limits(limits)))

    def _start(self, model: Model) -> None:
        self.model = model
        self.roster: Roster = model.roster
        self._open: dict[str | None, OpenTick] = {}

    @classmethod
    def around(cls, model: Model) -> Self:
        screen = cls.__new__(cls)
        screen._start(model)
        return screen

    def __repr__(self) -> str:
        method = self.model.method.name
        return f"<Screen: {method}, {len(self.roster):,} series, {self.waiting:,} waiting>"

    @property
    def contexts(self) -> Sequence[str]:
        """The names behind `Judgement.context`."""
        return self.model.method.contexts

    @property
    def waiting(self) -> int:
        """How many readings have no verdict yet."""
        return sum(len(tick.series) for tick in self._open.values())

    def push(
        self,
        time: Moment,
        device: str,
        kind: str,
        value: float | None,
        area: str | None = None,
        tag: Any = None,
    ) -> list[Verdict]:
        """Take one reading, and return the verdicts of the tick that it closes, if any.

        `time` is a datetime or seconds since 1970. `tag`, any JSON value, comes back on the
        reading's verdict.
        """
        now = nanoseconds(time)
        try:
            number = math.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{value!r} is not a number", "Give None if it is missing") from None
        series = self.roster.number(area, device, kind)
        tick = self._open.get(area)
        if tick is not None and tick.nanoseconds == now:
            tick.series.append(series)
            tick.values.append(number)
            tick.tags.append(tag)
            return []
        self._open[area] = OpenTick(time, now, [series], [number], [tag])
        return [] if tick is None else self._close(tick)

    def flush(self) -> list[Verdict]:
        """Judge every waiting reading now."""
        return [verdict for area in list(self._open) for verdict in self.flush_area(area)]

    def flush_area(self, area: str | None) -> list[Verdict]:
        """Judge one area's waiting readings now."""
        return self._close(self._open.pop(area)) if area in self._open else []

    def _close(self, tick: OpenTick) -> list[Verdict]:
        flag, reason, score, expected, context = self.model.judge(
            np.array([tick.nanoseconds] * len(tick.series), np.int64),
            np.array(tick.series, np.int32),
            np.array(tick.values),
        )
        verdicts = []
        for row, series in enumerate(tick.series):
            area, device, kind = self.roster.names[series]
            value, guess, code = tick.values[row], expected.item(row), flag.item(row)
            verdicts.append(
                Verdict(
                    tick.time,
                    area,
                    device,
                    kind,
                    None if math.isnan(value) else value,
                    code <= LAST_CREDIBLE_FLAG,
                    code,
                    REASON_WORDS[reason.item(row)],
                    score.item(row),
                    None if math.isnan(guess) else guess,
                    None if context is None or context[row] < 0 else self.contexts[context[row]],
                    tick.tags[row],
                )
            )
        return verdicts

    def feed(self, readings: "Frame", *, flush: bool = False) -> "Frame":
        """Take readings in order of arrival, and return those whose tick has closed.

        `readings` has the columns `time`, `device`, `kind`, `value` and perhaps `area`. The result
        is the same kind of table, with the columns of `check`; readings that were waiting come
        first. With `flush`, none is left waiting.
        """
        from reedbed.sensors._feed import feed

        return feed(self.model, self._open, readings, flush)

    def stream(self, tables: Iterable["Frame"]) -> Iterator["Frame"]:
        """Feed each table in turn, and flush after the last."""
        table = None
        for table in tables:
            yield self.feed(table)
        if table is not None:
            yield self.feed(table[:0], flush=True)

    def judge(self, time: ArrayLike, series: ArrayLike, value: ArrayLike) -> Judgement:
        """Judge whole ticks at once, for a caller that gathers its own. Nothing is held back.

        `time` is in nanoseconds since 1970, and `series` holds numbers from `roster.number`.
        Neighbouring entries with one time are a tick.
        """
        times = np.ascontiguousarray(time, np.int64)
        numbers = np.ascontiguousarray(series, np.int32)
        values = np.ascontiguousarray(value, np.float64)
        if not times.shape == numbers.shape == values.shape == (times.size,):
            raise InputError("the arrays differ in shape", "Give one time and series per value")
        # Seen as unsigned, a negative number is too large as well.
        if numbers.size and numbers.view(np.uint32).max() >= len(self.roster):
            raise InputError("a series is not on the roster", "Number it with roster.number")
        return self.model.judge(times, numbers, values)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """A copy of everything, waiting readings included, as JSON values and arrays."""
        metadata, arrays = self.model.state()
        return {**metadata, "waiting": [tick.as_json() for tick in self._open.values()]}, arrays

    @classmethod
    def from_state(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """A screen that carries on exactly where the one that gave this `state` stood."""
        screen = cls.around(Model.from_state(metadata, arrays))
        for tick in map(OpenTick.from_json, metadata["waiting"]):
            (area,) = {screen.roster.names[series].area for series in tick.series}
            if min(tick.series) < 0:
                raise ValueError("a waiting reading belongs to no series")
            screen._open[area] = tick
        return screen

    def changed(
        self, *, accept_after: float | None = None, limits: LimitsByKind | None = None
    ) -> Self:
        """A copy with these settings. Limits replace those of the same kinds."""
        return self.from_state(*_with_settings(self.state(), accept_after, limits))

    def save(self, path: "PathLike", *, force: bool = False) -> None:
        """Write the whole state, which `check` and `watch` also take as a model."""
        STORED_MODEL.save(claim(path, force=force), *self.state())

    @classmethod
    def load(
        cls,
        path: "PathLike",
        *,
        accept_after: float | None = None,
        limits: LimitsByKind | None = None,
    ) -> Self:
        """Open what `fit` or `save` wrote, with any settings changed as `changed` does."""
        state = STORED_MODEL.load(path)
        try:
            return cls.from_state(*_with_settings(state, accept_after, limits))
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError("the sensor model is damaged", "Fit it again", path) from error


def _with_settings(
    state: tuple[dict[str, Any], Arrays], accept_after: float | None, limits: LimitsByKind | None
) -> tuple[dict[str, Any], Arrays]:
    metadata, _ = state
    if accept_after is not None:
        metadata["options"]["accept_after"] = accept_after
    metadata["limits"].update(limits or {})
    return state
