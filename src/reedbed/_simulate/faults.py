"""Put known faults into readings, to train the screen and to measure it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Indices, Integers, Mask, rows_by_code

HARMLESS_ERROR = 0.25
"""A reading within this many spreads of the truth would mislead nobody."""
EARLIEST = -(2**63)
FEWEST_READINGS = 40
CLEAN_MARGIN = 10
WHOLE_DEVICE_CHANCE = 0.04
NEIGHBOUR_CHANCE = 0.08


class Fault(IntEnum):
    SPIKE = 1
    """One reading, or a few, far from the rest."""
    OUT_OF_RANGE = 2
    """A fixed value that the quantity never takes."""
    STUCK = 3
    DROPOUT = 4
    """The bottom of the scale, as from a broken wire."""
    NOISE = 5
    OFFSET = 6
    DRIFT = 7
    GAIN = 8
    TAMPER = 9
    """A surge that dies away, as when a sensor is held to a flame."""
    REPLAY = 10
    """A device repeats readings from another time."""
    SWAP = 11
    """A device reports what another one, elsewhere, measures."""
    SCRAMBLE = 12
    """Values that the series does take, in no order, as from a bad multiplexer."""


BRIEF_LENGTHS = {Fault.SPIKE: (1, 2.5), Fault.OUT_OF_RANGE: (1, 20), Fault.DROPOUT: (2, 80)}
BORROWED = (Fault.REPLAY, Fault.SWAP)


class SeriesGroups(Protocol):
    """A code for each series; equal codes mean the same area, device or kind."""

    @property
    def area(self) -> NDArray[np.int32]: ...
    @property
    def device(self) -> NDArray[np.int32]: ...
    @property
    def kind(self) -> NDArray[np.int32]: ...


@dataclass(frozen=True, eq=False)
class Injected:
    """One entry per reading, in the order given."""

    value: Floats
    fault: NDArray[np.uint8]
    """A `Fault`, or 0 where the reading is untouched."""
    event: NDArray[np.int32]
    """Numbers each unbroken fault in a series; -1 where the reading is untouched."""
    error: Floats
    """The distance from the true value, in spreads of its series."""

    @property
    def harmful(self) -> Mask:
        return self.error > HARMLESS_ERROR


def inject(
    roster: SeriesGroups,
    time: Integers,
    series: NDArray[np.int32],
    value: Floats,
    *,
    seed: int = 0,
    share: float = 0.05,
    kinds: Sequence[Fault] = tuple(Fault),
    start: int | Mask = EARLIEST,
    lengths: tuple[int, int] = (15, 400),
    sizes: tuple[float, float] = (0.4, 5.0),
) -> Injected:
    """Make about `share` of the readings from `start` on faulty. Each series is in time order.

    `start` is a time, or marks the readings that may be faulty. Lasting faults take `lengths`
    readings. `sizes` are in spreads: a series' 5-95% width before `start`, scaled to match a
    standard deviation. Short and constant series are left alone.
    """
    exposed = start if isinstance(start, np.ndarray) else time >= start
    injector = _Injector(roster, _eligible(time, series, value, exposed), value, seed)
    wanted = share * sum(len(target.rows) - target.first for target in injector.eligible.values())
    attempts = 20 * math.ceil(wanted / lengths[0]) * len(kinds)
    for _ in range(attempts):
        if injector.faulty_count >= wanted:
            break
        fault = kinds[int(injector.rng.integers(len(kinds)))]
        length = log_uniform(injector.rng, *BRIEF_LENGTHS.get(fault, lengths))
        if fault == Fault.DRIFT:  # It is slow by nature, so the shorter lengths are drawn out.
            length = math.sqrt(length * lengths[1])
        injector.add_fault(fault, round(length), log_uniform(injector.rng, *sizes))
    return injector.result


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


class _Series(NamedTuple):
    rows: Indices
    time: Integers
    truth: Floats
    first: int
    """The first reading that may be faulty."""
    lowest: float
    highest: float
    spread: float
    resolution: float


def _eligible(
    time: Integers, series: NDArray[np.int32], value: Floats, exposed: Mask
) -> dict[int, _Series]:
    present = np.flatnonzero(np.isfinite(value))
    eligible = {}
    for number, places in enumerate(rows_by_code(series[present], int(series.max(initial=0)) + 1)):
        rows = present[places]
        truth, first = value[rows], int(np.count_nonzero(~exposed[rows]))
        known = np.sort(truth[:first] if first >= FEWEST_READINGS else truth)
        if len(rows) - first < FEWEST_READINGS or known[0] == known[-1]:
            continue
        gaps = np.diff(known)
        resolution = float(np.median(gaps[gaps > 0]))
        tail = len(known) // 20
        spread = max((known[-1 - tail] - known[tail]) / 3.29, resolution)
        eligible[number] = _Series(
            rows, time[rows], truth, first, known[0], known[-1], spread, resolution
        )
    return eligible


class _Injector:
    def __init__(
        self, roster: SeriesGroups, eligible: dict[int, _Series], value: Floats, seed: int
    ):
        self.rng = np.random.default_rng(seed)
        self.eligible = eligible
        self.numbers = np.array(list(eligible), np.intp)
        self.area, self.device, self.kind = (
            codes[self.numbers] for codes in (roster.area, roster.device, roster.kind)
        )
        size = len(value)
        self.result = Injected(
            value.copy(), np.zeros(size, np.uint8), np.full(size, -1, np.int32), np.zeros(size)
        )
        self.faulty_count = self.events = 0

    def add_fault(self, fault: Fault, length: int, size: float) -> None:
        """Try one fault at a random place; nothing happens if the place is taken."""
        chosen = int(self.rng.integers(len(self.numbers)))
        lead = self.eligible[self.numbers[chosen]]
        room = len(lead.rows) - lead.first - CLEAN_MARGIN
        length = min(length, room // 3)
        begin = lead.first + CLEAN_MARGIN + self.rng.integers(room - length)
        period = lead.time[begin], lead.time[begin + length - 1] + 1
        size *= self.rng.choice((-1, 1))
        place = self.rng.random()
        for index in self._affected(fault, chosen):
            target = self.eligible[self.numbers[index]]
            span = slice(*np.searchsorted(target.time, period))
            around = target.rows[max(span.start - CLEAN_MARGIN, 0) : span.stop + CLEAN_MARGIN]
            if not target.first < span.start < span.stop or self.result.fault[around].any():
                continue
            if fault in BORROWED:
                values = self._borrow(fault, index, span.stop - span.start, place)
            else:
                values = _distort(fault, target, span, size, self.rng)
            self._record(fault, target, span, values)

    def _affected(self, fault: Fault, chosen: int) -> list[int]:
        """The series that one fault affects: perhaps a whole device, or two neighbours."""
        siblings = np.flatnonzero(self.device == self.device[chosen])
        if fault in BORROWED:
            # Thinned, so that devices with many kinds do not fill the share with these alone.
            return list(siblings) if self.rng.random() < 1.5 / len(siblings) else []
        if self.rng.random() < WHOLE_DEVICE_CHANCE:
            return list(siblings)
        peers = np.flatnonzero((self.area == self.area[chosen]) & (self.kind == self.kind[chosen]))
        if len(peers) >= 5 and self.rng.random() < NEIGHBOUR_CHANCE:
            return [chosen, int(self.rng.choice(peers))]
        return [chosen]

    def _borrow(self, fault: Fault, index: int, length: int, place: float) -> Floats:
        """True readings from `place`, a share of the way through this series or a stranger."""
        elsewhere = np.flatnonzero(
            (self.kind == self.kind[index]) & (self.area != self.area[index])
        )
        if fault == Fault.SWAP and len(elsewhere):
            index = elsewhere[int(place * 1e6) % len(elsewhere)]
        truth = self.eligible[self.numbers[index]].truth
        return np.resize(truth[int(place * max(len(truth) - length, 0)) :], length)

    def _record(self, fault: Fault, target: _Series, span: slice, values: Floats) -> None:
        rows = target.rows[span]
        self.result.value[rows] = values
        self.result.fault[rows] = fault
        self.result.event[rows] = self.events
        self.result.error[rows] = np.abs(values - target.truth[span]) / target.spread
        self.events += 1
        self.faulty_count += len(rows)


def _distort(
    fault: Fault, target: _Series, span: slice, size: float, rng: np.random.Generator
) -> Floats:
    """What a faulty sensor reports. The sign of `size` is the direction of the error."""
    truth = target.truth[span]
    if fault == Fault.STUCK:
        return np.full_like(truth, target.truth[span.start - 1])
    if fault == Fault.SCRAMBLE:
        return rng.choice(target.truth, len(truth))
    if fault == Fault.DROPOUT:
        return np.full_like(truth, min(target.lowest, 0.0) if size < 0 else target.lowest)
    if fault == Fault.OUT_OF_RANGE:
        edge = target.highest if size > 0 else target.lowest
        return np.full_like(truth, edge + size * log_uniform(rng, 3, 12) * target.spread)
    error = _error_shape(fault, (truth - target.lowest) / target.spread, size, rng) * target.spread
    # A faulty sensor keeps its resolution, and one that cannot read below zero still cannot.
    values: Floats = truth + np.round(error / target.resolution) * target.resolution
    return np.maximum(values, 0.0) if target.lowest >= 0 else values


def _error_shape(fault: Fault, height: Floats, size: float, rng: np.random.Generator) -> Floats:
    """The error in spreads, given the true height above the bottom of the range."""
    length = len(height)
    progress = np.linspace(1 / length, 1, length)
    match fault:
        case Fault.SPIKE:
            return 2.5 * size * rng.uniform(0.7, 1.3, length)
        case Fault.NOISE:
            return 0.55 * size * _interference(length, rng)
        case Fault.DRIFT:
            ramp: Floats = progress ** log_uniform(rng, 0.6, 1.6)
            return 1.3 * size * ramp
        case Fault.GAIN:
            return height * (math.pow(1 + 0.4 * abs(size), math.copysign(1, size)) - 1)
        case Fault.TAMPER:
            rise = np.minimum(progress / log_uniform(rng, 0.01, 0.3), 1)
            flicker = 1 + rng.uniform(0, 0.2) * rng.normal(size=length)
            surge: Floats = 4 * size * rise * flicker * (1 - progress) ** 2
            return surge
        case _:
            return np.full(length, size)


def _interference(length: int, rng: np.random.Generator) -> Floats:
    """Hiss, crackle or hum, of about unit size."""
    style = rng.random()
    if style < 0.7:
        return rng.normal(size=length)
    if style < 0.9:
        return 0.7 * rng.standard_t(3, length)
    hum: Floats = 1.4 * np.sin(np.arange(length) * rng.uniform(0.8, np.pi))
    return hum
