"""Simulated sites: areas of devices, with the clocks, gaps and rounding of real ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._simulate import plant
from reedbed.sensors._faults import log_uniform
from reedbed.sensors._method import Batch, Roster, Times, Values
from reedbed.sensors._tables import encode_whole
from tools.train_scorer.processes import Dice, lag, standard
from tools.train_scorer.quantities import FAMILIES, Family, Surroundings, climate, hubbub

DEVICES = (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8, 12)
INTERVALS_S = (1, 5, 10, 30, 60, 300, 600, 900, 1800, 3600, 3600)
DAY_S = 86_400
A_MONDAY_S = 4 * DAY_S


class Site(NamedTuple):
    """Readings in time order within each area."""

    roster: Roster
    readings: Batch
    future: NDArray[np.bool_]
    """Marks the readings to be judged; the rest are history."""

    @property
    def history(self) -> Batch:
        return self.readings.take(~self.future)

    @classmethod
    def of(cls, rng: np.random.Generator, roster: Roster, areas: list[Batch]) -> "Site":
        areas = [area.take(area.time_order()) for area in areas]
        future = [a.time > a.time[int(len(a.time) * rng.uniform(0.2, 0.45))] for a in areas]
        return cls(roster, Batch.joined(areas), np.concatenate(future))


def simulate_site(
    rng: np.random.Generator, readings: int, families: dict[Family, float] = FAMILIES
) -> Site:
    roster = Roster()
    areas: list[Batch] = []
    while sum(len(area.time) for area in areas) < readings:
        dice = Dice(rng, int(log_uniform(rng, 1600, 6000)))
        areas.append(Batch.joined(_simulate_area(dice, f"area {len(areas)}", roster, families)))
    return Site.of(rng, roster, areas)


def simulate_plant(rng: np.random.Generator) -> Site:
    """Similar machines that change their working modes together, with no fault."""
    readings = plant.simulate(
        clean_runs=int(rng.integers(6, 16)),
        spoilt_runs=0,
        devices_a_kind=int(rng.integers(2, 9)),
        run_readings=int(log_uniform(rng, 150, 400)),
        pause=rng.random() < 0.6,
        seed=int(rng.integers(2**32, 2**33)),
    ).readings
    roster = Roster()
    return Site.of(rng, roster, [encode_whole(readings, roster)])


def _simulate_area(
    dice: Dice, area: str, roster: Roster, families: dict[Family, float]
) -> Iterator[Batch]:
    rng = dice.rng
    devices, interval = int(rng.choice(DEVICES)), float(rng.choice(INTERVALS_S))
    kinds = int(rng.integers(1, 9 if devices == 1 else 5 if devices < 8 else 3))
    around = _surroundings(dice, interval, devices)
    staggered, lossy = dice.chance(0.4), dice.sometimes(0.5, 0.002, 0.1)
    phases = staggered * rng.random(devices)
    clocks = [_clock(around, interval * phase) for phase in phases]
    heard = [_reception(dice, lossy) for _ in range(devices)]
    for kind in range(kinds):
        family = list(families)[rng.choice(len(families), p=list(families.values()))]
        if (
            kinds > 4 and hubbub in families and dice.chance(0.3)
        ):  # Such a device is a machine, with noisy channels.
            family = hubbub
        truths = family(dice, around)
        _add_real_steps(dice, truths, around.session)
        if dice.chance(0.06):
            _add_shutdowns(dice, truths)
        coarse = dice.chance(0.15)
        resolution = truths[0].std() * (
            dice.between(0.15, 1.3) if coarse else dice.between(0.001, 0.1)
        )
        on_change, sticky = dice.chance(0.04), family is climate and dice.chance(0.25)
        loses_decimals = dice.chance(0.02)
        for device, truth in enumerate(truths):
            sensed = _with_dead_band(dice, truth) if sticky else truth
            value = np.round(sensed / (resolution + 1e-9)) * resolution
            if loses_decimals:
                value = _with_fewer_decimals(dice, sensed)
            sent = heard[device] & (np.diff(value, prepend=np.nan) != 0 if on_change else True)
            # Kinds are named for their family, so that a swap brings readings of a like sort.
            number = roster.number(area, f"device {device}", f"{family.__name__} {kind}")
            yield Batch(clocks[device], np.full(dice.length, number, np.int32), value).take(sent)


def _surroundings(dice: Dice, interval: float, devices: int) -> Surroundings:
    broken = interval <= 60 and dice.chance(0.4)
    session = dice.spells(dice.between(250, 2500)) if broken else np.zeros(dice.length, np.intp)
    silences = dice.rng.uniform(0.1, 2, session[-1] + 1).cumsum()
    days = dice.rng.uniform(0, 7) + dice.index * interval / DAY_S + silences[session]
    if interval >= 300 and dice.chance(0.5):
        opens, closes = dice.rng.uniform(0.25, 0.4), dice.rng.uniform(0.65, 0.85)
        hour = days % 1 + dice.between(0.001, 0.03) * dice.wander(50)
        mode = ((opens < hour) & (hour < closes) & (days % 7 < 5)).astype(np.intp)
    else:
        spell = dice.spells(dice.between(60, 900))
        mode = dice.rng.integers(dice.rng.integers(2, 6), size=spell[-1] + 1)[spell]
    weather = standard(lag(dice.wander(dice.between(30, 2000)), dice.between(1, 20)))
    spell = np.cumsum(np.diff(mode, prepend=0) != 0)
    visits = [2 * dice.rng.random(spell[-1] + 1)[spell] ** 3 * (mode > 0) for _ in range(devices)]
    stormy = dice.rng.random(dice.length) < 1 / dice.between(100, 2000)
    storms = stormy * dice.rng.exponential(size=dice.length)
    return Surroundings(days, weather, mode, visits, storms, session)


def _clock(around: Surroundings, delay_s: float) -> Times:
    return (np.round((A_MONDAY_S + around.days * DAY_S + delay_s) * 1e3) * 1e6).astype(np.int64)


def _reception(dice: Dice, loss: float) -> NDArray[np.bool_]:
    """Which readings arrive: some are lost singly, and some in outages."""
    heard = dice.rng.random(dice.length) >= loss
    for start in dice.rng.integers(dice.length, size=dice.rng.poisson(2 if loss else 0)):
        heard[start : start + int(dice.between(3, 200))] = False
    return heard


def _with_dead_band(dice: Dice, truth: Values) -> Values:
    """A cheap converter clings to some of its codes while the truth stays close to them."""
    sensed = truth.copy()
    for level in dice.rng.choice(truth, 4):
        sensed[np.abs(truth - level) < truth.std() * dice.between(0.01, 0.12)] = level
    return sensed


def _with_fewer_decimals(dice: Dice, truth: Values) -> Values:
    """An export whose precision changes part of the way through."""
    value = (truth / truth.std() * dice.between(0.3, 5)).round(2)
    part = slice(dice.rng.integers(dice.length), None) if dice.chance(0.7) else _span(dice)
    value[part] = value[part].round(dice.rng.integers(2))
    return value


def _add_real_steps(dice: Dice, truths: list[Values], session: NDArray[np.intp]) -> None:
    """Sudden changes that are no fault: those that every device sees, and slight local ones."""
    if truths[0].min() < 1:
        return
    spread = truths[0].std()
    for _ in range(dice.rng.poisson(2) if len(truths) > 1 and dice.chance(0.5) else 0):
        span, unevenness = _span(dice), dice.between(0.01, 0.4)
        size = spread * (_signed(dice, 3, 40) if dice.chance(0.25) else _signed(dice, 0.15, 5))
        shape = np.zeros(dice.length)
        shape[span] = 1
        ramp = 1 + int(dice.sometimes(0.35, 2, 100))
        shape = np.convolve(shape, np.full(ramp, 1 / ramp))[: dice.length]
        for truth in truths:
            truth += shape * size * dice.between(1 - unevenness, 1 + unevenness)
    if dice.chance(0.3):  # The world moved on while nothing was recorded.
        changes = spread * dice.between(0.3, 8) * dice.rng.normal(size=session[-1] + 1)[session]
        for truth in truths:
            truth += changes * (session[-1] > 0)
    if len(truths) == 1 and dice.chance(0.02):  # A set point was changed, or the sensor moved.
        truths[0][dice.rng.integers(dice.length) :] += spread * _signed(dice, 0.3, 4)
    for _ in range(dice.rng.poisson(2 * len(truths)) if dice.chance(0.3) else 0):
        truths[dice.rng.integers(len(truths))][_span(dice)] += spread * _signed(dice, 0.03, 0.3)


def _add_shutdowns(dice: Dice, truths: list[Values]) -> None:
    """Time and again everything stops, and each sensor rests at the same level as before."""
    period = dice.between(60, dice.length / 6)
    stopped = (dice.index / period + dice.rng.random()) % 1 > dice.rng.uniform(0.4, 0.9)
    depth, noise = dice.between(0.1, 8), dice.sometimes(0.4, 0.001, 0.05)
    to_zero = dice.chance(0.5)
    for truth in truths:
        rest = truth.min() + truth.std() * (noise * dice.noise() - depth)
        truth[stopped] = 0 if to_zero else rest[stopped]


def _span(dice: Dice) -> slice:
    start = dice.rng.integers(dice.length)
    return slice(start, start + int(dice.between(20, 3000)))


def _signed(dice: Dice, low: float, high: float) -> float:
    return dice.between(low, high) * (1 if dice.chance(0.5) else -1)
