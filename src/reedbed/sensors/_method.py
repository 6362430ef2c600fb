"""What every screening method takes and gives: numbered series in, coded verdicts out."""

import math
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Mask, Octets
from reedbed._core.errors import InputError

type Times = NDArray[np.int64]
"""Nanoseconds since 1970."""
type Codes = NDArray[np.int32]
type Values = Floats
"""Readings, in their own units."""
type Arrays = dict[str, NDArray[Any]]
type Records = NDArray[Any]
"""An array with named fields."""
type Rows = NDArray[np.intp] | NDArray[np.bool_] | slice

NEVER, LATEST = -(2**63), 2**63 - 1
SECOND = 1_000_000_000
NO_MARKS: Mask = np.zeros(0, bool)
"""Stands for a mask that is false throughout."""


def out_of_era(time: object) -> InputError:
    """The error for a time that `Times` cannot hold."""
    cause = f"the time {time} is not within the years 1678 to 2261"
    return InputError(cause, "Correct it, or check the unit of the times")


class Flag(IntEnum):
    """The QARTOD quality flags. The first two are credible.

    Attributes:
        GOOD: Judged, and believed.
        NOT_JUDGED: Let through, as when its series is new.
        SUSPECT: Probably faulty.
        BAD: Surely faulty.
        MISSING: There was no value.
    """

    GOOD = 1
    NOT_JUDGED = 2
    SUSPECT = 3
    BAD = 4
    MISSING = 9


LAST_CREDIBLE_FLAG = int(Flag.NOT_JUDGED)
CALM_TO_END = 5  # Credible readings in a row that end an episode.


class Reason(IntEnum):
    """Why a reading has its flag."""

    OK = 0
    LEARNING = 1
    LATE = 2
    DUPLICATE = 3
    NEW_LEVEL = 4
    MISSING = 5
    INVALID = 6
    OUTSIDE_LIMITS = 7
    OUT_OF_RANGE = 8
    JUMP = 9
    DRIFT = 10
    DISAGREES = 11
    NOISE = 12
    STUCK = 13
    POINT = 14
    BEHAVIOURAL = 15
    CONTEXTUAL = 16
    NOT_IN_MODEL = 17
    IMPOSSIBLE = 18
    GLITCH = 19
    UNLIKELY = 20
    STOPPED = 21
    NOTED_GOOD = 22
    NOTED_BAD = 23
    NOTED_MAINTENANCE = 24
    NOTED_REPLACED = 25
    NOTED_IGNORE = 26
    NOTED_LIMITS = 27
    NOTED_TOLERANCE = 28
    NOTED_BEFORE = 29


REASON_WORDS = tuple(reason.name.lower().replace("_", " ") for reason in Reason)
"""What the `reason` column says for each code."""


class Batch(NamedTuple):
    """Readings as columns."""

    time: Times
    series: Codes
    value: Values

    @classmethod
    def joined(cls, batches: Iterable[Batch]) -> Self:
        time, series, value = map(np.concatenate, zip(*batches, strict=True))
        return cls(time, series, value)

    def take(self, rows: Rows) -> Batch:
        return Batch(self.time[rows], self.series[rows], self.value[rows])

    def renumbered(self, numbers: Codes) -> Batch:
        return Batch(self.time, numbers[self.series], self.value)

    def time_order(self) -> Rows:
        """The rows from earliest to latest; those that tie stay as they are."""
        if (self.time[1:] >= self.time[:-1]).all():
            return slice(None)
        return np.argsort(self.time, kind="stable")


class Judgement(NamedTuple):
    """One entry per reading, in the order that the readings were given."""

    flag: NDArray[np.uint8]
    reason: NDArray[np.uint8]
    score: NDArray[np.float32]
    """From 0, no doubt, to 1."""
    expected: Values
    """NaN where the method expects nothing yet."""
    context: Codes | None
    """Positions in `Method.contexts`, or -1; None if the method knows no contexts."""
    margin: Floats32
    """The truth lies this close to `expected` nine times in ten; NaN where that is not known."""
    filled: Values | None = None
    """Where filling was asked for, what may take each rejected reading's place, or NaN."""

    @classmethod
    def empty(cls, size: int, *, with_context: bool = False, with_filled: bool = False) -> Self:
        return cls(
            np.empty(size, np.uint8),
            np.empty(size, np.uint8),
            np.empty(size, np.float32),
            np.empty(size),
            np.empty(size, np.int32) if with_context else None,
            np.empty(size, np.float32),
            np.empty(size) if with_filled else None,
        )

    def take(self, rows: Rows) -> Judgement:
        return Judgement._make(None if column is None else column[rows] for column in self)

    def blank(self, size: int) -> Judgement:
        """Room for `size` entries, with the same columns."""
        return Judgement._make(None if own is None else np.empty(size, own.dtype) for own in self)

    def put(self, rows: Rows, other: Judgement) -> None:
        """Copy `other` into these rows."""
        for own, theirs in zip(self, other, strict=True):
            if own is not None and theirs is not None:
                own[rows] = theirs

    def overrule(self, rows: Rows, flag: Flag, reason: Reason | Octets) -> None:
        self.flag[rows], self.reason[rows] = flag, reason
        self.score[rows] = flag > LAST_CREDIBLE_FLAG


class Name(NamedTuple):
    """A series is one kind of quantity from one device in one area."""

    area: str | None
    device: str
    kind: str


NAME_COLUMNS = Name._fields


class Roster:
    """Numbers the series in order of appearance. It only grows.

    `area`, `device` and `kind` hold a code for each series; equal codes mean the same thing.
    Devices that share a name but not an area are different devices.
    """

    def __init__(self, names: Iterable[tuple[str | None, str, str]] = ()) -> None:
        self.names: list[Name] = []
        self.numbers: dict[tuple[str | None, str, str], int] = {}
        self.areas: dict[str | None, int] = {}
        self.devices: dict[tuple[str | None, str], int] = {}
        self.kinds: dict[str, int] = {}
        self._area, self._device, self._kind = array("i"), array("i"), array("i")
        for name in names:
            self.number(*name)

    def __len__(self) -> int:
        return len(self.names)

    def number(self, area: str | None, device: str, kind: str) -> int:
        """The number of a series, which is added if it is new."""
        number = self.numbers.get((area, device, kind))
        if number is None:
            name = Name(area, device, kind)
            number = self.numbers[name] = len(self.names)
            self.names.append(name)
            self._area.append(self.areas.setdefault(area, len(self.areas)))
            self._device.append(self.devices.setdefault((area, device), len(self.devices)))
            self._kind.append(self.kinds.setdefault(kind, len(self.kinds)))
        return number

    def part(self, series: Codes) -> Roster:
        """A roster of these series alone, numbered from 0 in the order given."""
        return Roster(self.names[number] for number in series.tolist())

    @property
    def area(self) -> Codes:
        return np.array(self._area, np.int32)

    @property
    def device(self) -> Codes:
        return np.array(self._device, np.int32)

    @property
    def kind(self) -> Codes:
        return np.array(self._kind, np.int32)

    @property
    def peer_group(self) -> Codes:
        """A code for each series, counted from 0, that those of one kind in one area share."""
        pairs = self.area.astype(np.int64) * len(self.kinds) + self.kind
        return np.asarray(np.unique_inverse(pairs).inverse_indices, np.int32)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings that are not particular to one method."""

    false_alarm_rate: float = 0.005
    """The share of a clean history that may be rejected."""
    accept_after: float | None = None
    """Seconds until a lone sensor's lasting step is believed; None counts readings instead."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.false_alarm_rate < 0.5:
            cause = f"the false-alarm rate is {self.false_alarm_rate}"
            raise InputError(cause, "Give a share above 0 and below 0.5, such as 0.005")
        if self.accept_after is not None and not 0 < self.accept_after < math.inf:
            cause = f"the time to accept a step is {self.accept_after}"
            raise InputError(cause, "Give a positive number of seconds")


class Method(Protocol):
    """A model and its running state.

    Areas never affect one another, so a site may be fitted and judged an area at a time, in any
    grouping, with the same verdicts. Series with no area form one area. A value of NaN is a
    missing reading.
    """

    name: ClassVar[str]

    @property
    def contexts(self) -> Sequence[str]:
        """The names behind `Judgement.context`."""

    @classmethod
    def fit(
        cls, roster: Roster, time: Times, series: Codes, value: Values, options: Options
    ) -> Self:
        """Learn from a history that may hold faults, and stand ready for the next reading.

        Each area's readings are in time order with their ticks unbroken. A series with little or
        no history starts cold.
        """

    def grow(self, roster: Roster) -> None:
        """Take on, cold, the series that have joined the roster."""

    def judge(
        self, time: Times, series: Codes, value: Values, restarts: Mask = NO_MARKS
    ) -> Judgement:
        """Judge whole ticks in order of arrival, and learn from them.

        A tick is a run of neighbouring entries with one time; the order within it changes no
        verdict. Time may go backwards. `restarts` marks each sensor's first reading after a repair.
        """

    def clock(self) -> Times:
        """The time of each series' latest reading, or `NEVER`."""

    def rewind(self) -> None:
        """Keep what was fitted but forget the clock, so that the history can be judged afresh."""

    def witnesses(self, series: int) -> list[int]:
        """The series that this one is checked against, the most trusted first."""

    def part(self, series: Codes) -> Self:
        """A copy for these series, which are ascending and make up whole areas, numbered from 0."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One model of parts that share no area; their series follow one another."""

    def arrays(self) -> Arrays:
        """Everything that `from_arrays` needs to carry on exactly."""

    @classmethod
    def from_arrays(
        cls, roster: Roster, arrays: Mapping[str, NDArray[Any]], options: Options
    ) -> Self:
        """Raise `ValueError` or `KeyError` for arrays that do not fit the roster or each other."""


@runtime_checkable
class Hindsight(Protocol):
    """A method that can also use what came after a reading."""

    def review(
        self,
        roster: Roster,
        time: Times,
        series: Codes,
        value: Values,
        restarts: Mask = NO_MARKS,
    ) -> Judgement:
        """Judge readings that are in time order, and learn from them.

        They may overlap what the model has already seen.
        """

    def estimate(self, batch: Batch, judgement: Judgement) -> Judgement:
        """The same verdicts, with `filled`, and with `expected` and `margin` from both sides."""
