"""The streaming screen: readings in, verdicts out, and state that can be saved."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from reedbed._core.errors import InputError
from reedbed._io.frames import Frame, Source, like, to_polars
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed._io.stored import Contents, StoredFormat
from reedbed.sensors._limits import Limits, LimitsByKind
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, REASON_WORDS, Batch, Judgement, Options
from reedbed.sensors._model import Model
from reedbed.sensors._notes.table import NotesTable
from reedbed.sensors._tables import (
    decode,
    encode,
    long_readings,
    no_readings,
    time_type,
    verdict_table,
)
from reedbed.sensors._ticks import Moment, Tick, Ticks, group_ticks, nanoseconds
lazy from reedbed.gateway._state.as_model import screen_in

STORED_MODEL = StoredFormat("sensor model", 2)

type Waiting = tuple[Moment, int, float, Any]
"""A reading in an open tick: its time as it was given, its series, its value and its tag."""


class Verdict(NamedTuple):
    """One row of what `check` writes, and the tag that the reading was pushed with.

    Attributes:
        time: The time of the reading's tick, as it was given.
        area: The reading's area.
        device: Its device.
        kind: Its quantity.
        value: Its value, or None if it is missing.
        credible: Whether the flag is 1 or 2.
        flag: The QARTOD flag; see `Flag`.
        reason: Why it has that flag, such as "ok" or "stuck".
        score: From 0, no doubt, to 1.
        expected: The value that the method expected, if any.
        context: The area's context, with the method "area-context".
        tag: What `push` was given.
        expected_low: With `expected_high`, holds the true value nine times in ten.
        expected_high: The other end of that interval.
    """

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
    expected_low: float | None
    expected_high: float | None


class Screen:
    """Judges readings as they arrive, one at a time (`push`) or as tables (`feed`).

    An area's readings with one time form a tick, whose verdicts wait until that area reports
    another time, or until a flush. So the verdicts are the same however the stream is cut.

    `Screen()` knows nothing and learns as it goes. `fit(...).screen` and `Screen.load` give one
    that has learnt from a history. A screen is not safe to share between threads.

    Args:
        false_alarm_rate: The share of sound readings that may be rejected.
        accept_after: Seconds until a lone sensor's lasting step is believed. By default it is a
            number of readings.
        limits: The lowest and highest possible value of each kind; None leaves a side open.
        notes: A table of the operator's notes. Its times are UTC unless they name a zone.

    Raises:
        InputError: A setting is out of range, or a note is malformed.

    Example:
        >>> from reedbed.sensors import Screen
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
        notes: Source | None = None,
    ) -> None:
        options = Options(false_alarm_rate=false_alarm_rate, accept_after=accept_after)
        self._start(Model.cold(options, Limits(limits)))._noted(notes)

    def _noted(self, notes: Source | None) -> Self:
        if notes is not None:
            self.model.take_notes(NotesTable(notes).placed())
        return self

    def _start(self, model: Model) -> Self:
        self.model, self.roster = model, model.roster
        self._ticks = Ticks[Waiting]()
        return self

    def __repr__(self) -> str:
        method = self.model.method.name
        return f"<Screen: {method}, {len(self.roster):,} series, {self.waiting:,} waiting>"

    @property
    def contexts(self) -> Sequence[str]:
        """The names of the contexts that `judge` numbers."""
        return self.model.method.contexts

    @property
    def waiting(self) -> int:
        """How many readings have no verdict yet."""
        return sum(len(tick.readings) for tick in self._ticks.open.values())

    def push(
        self,
        time: Moment,
        device: str,
        kind: str,
        value: float | None,
        area: str | None = None,
        tag: Any = None,
    ) -> list[Verdict]:
        """Take one reading.

        Args:
            time: A datetime, or seconds since 1970.
            device: The device that sent it.
            kind: Its quantity, such as "temperature".
            value: None if it is missing.
            area: The place whose sensors are compared with one another.
            tag: Any JSON value. It comes back on the reading's verdict.

        Returns:
            The verdicts of the tick that the reading closes, if it closes one.

        Raises:
            InputError: `time` is not a time, or `value` not a number.
        """
        now = nanoseconds(time)
        try:
            number = math.nan if value is None else float(value)
        except TypeError, ValueError, OverflowError:
            raise InputError(f"{value!r} is not a number", "Give None if it is missing") from None
        reading = time, self.roster.number(area, device, kind), number, tag
        return self._verdicts(closed) if (closed := self._ticks.add(area, now, [reading])) else []

    def flush(self) -> list[Verdict]:
        """Judge every waiting reading now.

        Returns:
            Their verdicts, an area at a time.
        """
        return [verdict for area in list(self._ticks.open) for verdict in self.flush_area(area)]

    def flush_area(self, area: str | None) -> list[Verdict]:
        """Judge one area's waiting readings now.

        Args:
            area: Its name, or None for the readings that have no area.

        Returns:
            Their verdicts.
        """
        return self._verdicts(closed) if (closed := self._ticks.close(area)) else []

    def _verdicts(self, tick: Tick[Waiting]) -> list[Verdict]:
        flag, reason, score, expected, context, margin, _ = self.model.judge(*_as_arrays(tick))
        time, verdicts = tick.readings[0][0], []
        for row, (_, series, value, tag) in enumerate(tick.readings):
            area, device, kind = self.roster.names[series]
            guess, code, reach = expected.item(row), flag.item(row), margin.item(row)
            is_bounded = not math.isnan(guess + reach)
            verdicts.append(
                Verdict(
                    time,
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
                    tag,
                    guess - reach if is_bounded else None,
                    guess + reach if is_bounded else None,
                )
            )
        return verdicts

    def feed(self, readings: Frame, *, flush: bool = False) -> Frame:
        """Take a table of readings.

        Args:
            readings: `time`, `device`, `kind`, `value` and perhaps `area`, in order of arrival.
            flush: Leave no reading waiting.

        Returns:
            The readings whose tick has closed, with the columns of `check`. Those that were
            waiting come first.

        Raises:
            InputError: A column is absent, or a time, device or kind is empty or unreadable.
        """
        frame = long_readings(readings) if len(readings) else self._empty(readings)
        batch = encode(frame, self.roster)
        areas = list(self._ticks.open) if flush else self._areas_in(batch)
        if waited := sorted(filter(None, map(self._ticks.close, areas)), key=lambda t: t.time):
            earlier = Batch.joined(Batch(*_as_arrays(tick)) for tick in waited)
            clock = time_type(frame["time"])
            frame = pl.concat([decode(earlier, self.roster, clock), frame])
            batch = Batch.joined([earlier, batch])

        order, last_ticks = group_ticks(batch.time, self.roster.area[batch.series])
        closed, times = np.ones(len(order), bool), frame["time"]
        for rows in () if flush else (order[span] for span in last_ticks):
            closed[rows] = False
            time, series, value = batch.take(rows)
            last = zip(repeat(times[rows.item(0)]), series.tolist(), value.tolist(), repeat(None))
            self._ticks.add(self.roster.names[series[0]].area, time.item(0), list(last))

        order = order[closed[order]]
        judged = self.model.judge(*batch.take(order))
        judgement = judged.blank(len(order))
        if closed[: len(order)].all():  # In a stream that is in time order, only the end waits.
            frame = frame.head(len(order))
        else:
            frame, order = frame.filter(closed), np.cumsum(closed)[order] - 1
        judgement.put(order, judged)
        verdicts = verdict_table(frame, judgement, self.contexts)
        return like(readings, verdicts, same_rows=flush and not waited)

    def _empty(self, readings: Frame) -> pl.DataFrame:
        """No readings, with times of the type that the table or the waiting readings have."""
        clock = to_polars(readings).schema.get("time")
        if not isinstance(clock, pl.Datetime):
            times = [tick.readings[0][0] for tick in self._ticks.open.values()]
            moments = [time for time in times if isinstance(time, datetime)]
            clock = pl.Series(moments[:1]).dtype if moments else pl.Datetime("us")
        return no_readings(clock)

    def _areas_in(self, batch: Batch) -> list[str | None]:
        present = np.zeros(len(self.roster), bool)
        present[batch.series] = True
        names = list(self.roster.areas)
        return [names[code] for code in np.unique(self.roster.area[present]).tolist()]

    def stream(self, tables: Iterable[Frame]) -> Iterator[Frame]:
        """Feed each table in turn, and flush after the last.

        Args:
            tables: Tables such as `feed` takes.

        Returns:
            What `feed` returns for each, and then the readings that were left waiting.

        Raises:
            InputError: As `feed` does.
        """
        table = None
        for table in tables:
            yield self.feed(table)
        if table is not None:
            yield self.feed(table[:0], flush=True)

    def judge(self, time: ArrayLike, series: ArrayLike, value: ArrayLike) -> Judgement:
        """Judge whole ticks at once, for a caller that gathers its own. Nothing is held back.

        Args:
            time: Nanoseconds since 1970. Neighbouring entries with one time are a tick.
            series: Numbers from `screen.roster.number(area, device, kind)`.
            value: NaN where a reading is missing.

        Returns:
            A named tuple of arrays: `flag`, `reason` (as codes), `score`, `expected`, `context` and
            `margin`, the half-width of the interval around `expected`.

        Raises:
            InputError: The arrays differ in shape, or a series has no number yet.
        """
        times = np.ascontiguousarray(time, np.int64)
        numbers = np.ascontiguousarray(series, np.int32)
        values = np.ascontiguousarray(value, np.float64)
        if not times.shape == numbers.shape == values.shape == (times.size,):
            raise InputError("the arrays differ in shape", "Give one `time` and `series` a `value`")
        # Seen as unsigned, a negative number is too large as well.
        if numbers.size and numbers.view(np.uint32).max() >= len(self.roster):
            raise InputError("a series is not on the roster", "Number it with `roster.number`")
        return self.model.judge(times, numbers, values)

    def state(self) -> Contents:
        """Copy everything that the screen holds, waiting readings included.

        Returns:
            JSON values and named arrays, for `from_state`.
        """
        metadata, arrays = self.model.state()
        return {**metadata, "waiting": list(map(_as_json, self._ticks.open.values()))}, arrays

    @classmethod
    def from_state(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Make a screen from what `state` returned.

        Args:
            metadata: The JSON values.
            arrays: The arrays.

        Returns:
            A screen that carries on exactly where the other stood.

        Raises:
            ValueError: The parts do not fit together.
            LookupError: A part is absent.
        """
        screen = cls.__new__(cls)._start(Model.from_state(metadata, arrays))
        for tick in metadata["waiting"]:
            (area,) = {screen.roster.names[series].area for series in tick["series"]}
            if min(tick["series"]) < 0:
                raise ValueError("a waiting reading belongs to no series")
            screen._ticks.add(area, int(tick["nanoseconds"]), _from_json(tick))
        return screen

    def changed(
        self,
        *,
        accept_after: float | None = None,
        limits: LimitsByKind | None = None,
        notes: Source | None = None,
    ) -> Self:
        """Copy the screen, with other settings where they are given.

        Args:
            accept_after: As for `Screen`.
            limits: These replace the limits of the same kinds.
            notes: These replace all the screen's notes. They may speak of readings already judged.

        Returns:
            The copy.

        Raises:
            InputError: A setting is out of range, or a note is malformed.
        """
        return self.from_state(*_with_settings(self.state(), accept_after, limits))._noted(notes)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the whole state, which `check` and `watch` also take as a model.

        Args:
            path: The file, by custom an `.npz`.
            force: Replace it if it exists.

        Raises:
            InputError: The file exists, or cannot be written there.
        """
        STORED_MODEL.save(claim(path, force=force), *self.state())

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        accept_after: float | None = None,
        limits: LimitsByKind | None = None,
        notes: Source | None = None,
    ) -> Self:
        """Open what `fit` or `save` wrote, or what a gateway has learnt.

        Args:
            path: The file, or the gateway's state folder, which may be in use.
            accept_after: As for `changed`.
            limits: As for `changed`.
            notes: As for `changed`.

        Returns:
            A screen that is ready for the next reading.

        Raises:
            InputError: The file is not a sensor model, is damaged, or is from a newer release.
        """
        state = screen_in(Path(path)).state() if Path(path).is_dir() else STORED_MODEL.load(path)
        try:
            return cls.from_state(*_with_settings(state, accept_after, limits))._noted(notes)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError("the sensor model is damaged", "Fit it again", path) from error


def screen_around(model: Model) -> Screen:
    """A screen that carries on from this very model, not from a copy."""
    return Screen.__new__(Screen)._start(model)


def _as_arrays(tick: Tick[Waiting]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The times, series and values."""
    _, series, values, _ = zip(*tick.readings)  # noqa: B905 (strict would slow `push`)
    return (
        np.array([tick.time] * len(series), np.int64),
        np.array(series, np.int32),
        np.array(values),
    )


def _as_json(tick: Tick[Waiting]) -> dict[str, Any]:
    (time, *_), series, values, tags = zip(*tick.readings, strict=True)
    return {
        "time": time.isoformat() if isinstance(time, datetime) else float(time),
        "nanoseconds": tick.time,
        "series": list(series),
        "values": list(map(repr, values)),  # JSON has no NaN or infinity.
        "tags": list(tags),
    }


def _from_json(tick: dict[str, Any]) -> list[Waiting]:
    time = datetime.fromisoformat(tick["time"]) if isinstance(tick["time"], str) else tick["time"]
    readings = zip(tick["series"], tick["values"], tick["tags"], strict=True)
    return [(time, int(series), float(value), tag) for series, value, tag in readings]


def _with_settings(
    state: Contents, accept_after: float | None, limits: LimitsByKind | None
) -> Contents:
    metadata, _ = state
    if accept_after is not None:
        metadata["options"]["accept_after"] = accept_after
    metadata["limits"].update(limits or {})
    return state
