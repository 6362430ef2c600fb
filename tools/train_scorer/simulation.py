"""Simulated sites: areas of devices, with the clocks, gaps and rounding of real ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Indices, Mask
from reedbed._simulate import plant
from reedbed._simulate.faults import log_uniform
from reedbed.sensors._method import Batch, Roster, Times, Values
from reedbed.sensors._tables import encode_whole
from tools.train_scorer.processes import Sampler, lag, standard
from tools.train_scorer.quantities import FAMILIES, Family, Surroundings, broadband, climate

DEVICES = (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8, 12)
INTERVALS_S = (1, 5, 10, 30, 60, 300, 600, 900, 1800, 3600, 3600)
DAY_S = 86_400
A_MONDAY_S = 4 * DAY_S


class Site(NamedTuple):
    """Readings in time order within each area."""

    roster: Roster
    readings: Batch
    future: Mask
    """Marks the readings to be judged; the rest are history."""

    @property
    def history(self) -> Batch:
        return self.readings.take(~self.future)

    @classmethod
    def of(cls, rng: np.random.Generator, roster: Roster, areas: list[Batch]) -> Site:
        areas = [area.take(area.time_order()) for area in areas]
        future = [a.time > a.time[int(len(a.time) * rng.uniform(0.2, 0.45))] for a in areas]
        return cls(roster, Batch.joined(areas), np.concatenate(future))


def simulate_site(
    rng: np.random.Generator, readings: int, families: dict[Family, float] = FAMILIES
) -> Site:
    roster = Roster()
    areas: list[Batch] = []
    while sum(len(area.time) for area in areas) < readings:
        draw = Sampler(rng, int(log_uniform(rng, 1600, 6000)))
        areas.append(Batch.joined(_simulate_area(draw, f"area {len(areas)}", roster, families)))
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
    draw: Sampler, area: str, roster: Roster, families: dict[Family, float]
) -> Iterator[Batch]:
    rng = draw.rng
    devices, interval = int(rng.choice(DEVICES)), float(rng.choice(INTERVALS_S))
    kinds = int(rng.integers(1, 9 if devices == 1 else 5 if devices < 8 else 3))
    around = _surroundings(draw, interval, devices)
    staggered, lossy = draw.chance(0.4), draw.sometimes(0.5, 0.002, 0.1)
    phases = staggered * rng.random(devices)
    clocks = [_clock(around, interval * phase) for phase in phases]
    heard = [_reception(draw, lossy) for _ in range(devices)]
    for kind in range(kinds):
        family = list(families)[rng.choice(len(families), p=list(families.values()))]
        if (
            kinds > 4 and broadband in families and draw.chance(0.3)
        ):  # Such a device is a machine, with noisy channels.
            family = broadband
        truths = family(draw, around)
        _add_real_steps(draw, truths, around.session)
        if draw.chance(0.06):
            _add_shutdowns(draw, truths)
        coarse = draw.chance(0.15)
        resolution = truths[0].std() * (
            draw.between(0.15, 1.3) if coarse else draw.between(0.001, 0.1)
        )
        on_change, sticky = draw.chance(0.04), family is climate and draw.chance(0.25)
        loses_decimals = draw.chance(0.02)
        for device, truth in enumerate(truths):
            sensed = _with_dead_band(draw, truth) if sticky else truth
            value = np.round(sensed / (resolution + 1e-9)) * resolution
            if loses_decimals:
                value = _with_fewer_decimals(draw, sensed)
            sent = heard[device] & (np.diff(value, prepend=np.nan) != 0 if on_change else True)
            # Kinds are named for their family, so that a swap brings readings of a like sort.
            number = roster.number(area, f"device {device}", f"{family.__name__} {kind}")
            yield Batch(clocks[device], np.full(draw.length, number, np.int32), value).take(sent)


def _surroundings(draw: Sampler, interval: float, devices: int) -> Surroundings:
    broken = interval <= 60 and draw.chance(0.4)
    session = draw.spells(draw.between(250, 2500)) if broken else np.zeros(draw.length, np.intp)
    silences = draw.rng.uniform(0.1, 2, session[-1] + 1).cumsum()
    days = draw.rng.uniform(0, 7) + draw.index * interval / DAY_S + silences[session]
    if interval >= 300 and draw.chance(0.5):
        opens, closes = draw.rng.uniform(0.25, 0.4), draw.rng.uniform(0.65, 0.85)
        hour = days % 1 + draw.between(0.001, 0.03) * draw.red_noise(50)
        mode = ((opens < hour) & (hour < closes) & (days % 7 < 5)).astype(np.intp)
    else:
        spell = draw.spells(draw.between(60, 900))
        mode = draw.rng.integers(draw.rng.integers(2, 6), size=spell[-1] + 1)[spell]
    weather = standard(lag(draw.red_noise(draw.between(30, 2000)), draw.between(1, 20)))
    spell = np.cumsum(np.diff(mode, prepend=0) != 0)
    visits = [2 * draw.rng.random(spell[-1] + 1)[spell] ** 3 * (mode > 0) for _ in range(devices)]
    stormy = draw.rng.random(draw.length) < 1 / draw.between(100, 2000)
    storms = stormy * draw.rng.exponential(size=draw.length)
    return Surroundings(days, weather, mode, visits, storms, session)


def _clock(around: Surroundings, delay_s: float) -> Times:
    return (np.round((A_MONDAY_S + around.days * DAY_S + delay_s) * 1e3) * 1e6).astype(np.int64)


def _reception(draw: Sampler, loss: float) -> Mask:
    """Which readings arrive: some are lost singly, and some in outages."""
    heard = draw.rng.random(draw.length) >= loss
    for start in draw.rng.integers(draw.length, size=draw.rng.poisson(2 if loss else 0)):
        heard[start : start + int(draw.between(3, 200))] = False
    return heard


def _with_dead_band(draw: Sampler, truth: Values) -> Values:
    """A cheap converter clings to some of its codes while the truth stays close to them."""
    sensed = truth.copy()
    for level in draw.rng.choice(truth, 4):
        sensed[np.abs(truth - level) < truth.std() * draw.between(0.01, 0.12)] = level
    return sensed


def _with_fewer_decimals(draw: Sampler, truth: Values) -> Values:
    """An export whose precision changes part of the way through."""
    value = (truth / truth.std() * draw.between(0.3, 5)).round(2)
    part = slice(draw.rng.integers(draw.length), None) if draw.chance(0.7) else _span(draw)
    value[part] = value[part].round(draw.rng.integers(2))
    return value


def _add_real_steps(draw: Sampler, truths: list[Values], session: Indices) -> None:
    """Sudden changes that are no fault: those that every device sees, and slight local ones."""
    if truths[0].min() < 1:
        return
    spread = truths[0].std()
    for _ in range(draw.rng.poisson(2) if len(truths) > 1 and draw.chance(0.5) else 0):
        span, unevenness = _span(draw), draw.between(0.01, 0.4)
        size = spread * (_signed(draw, 3, 40) if draw.chance(0.25) else _signed(draw, 0.15, 5))
        shape = np.zeros(draw.length)
        shape[span] = 1
        ramp = 1 + int(draw.sometimes(0.35, 2, 100))
        shape = np.convolve(shape, np.full(ramp, 1 / ramp))[: draw.length]
        for truth in truths:
            truth += shape * size * draw.between(1 - unevenness, 1 + unevenness)
    if draw.chance(0.3):  # The world moved on while nothing was recorded.
        changes = spread * draw.between(0.3, 8) * draw.rng.normal(size=session[-1] + 1)[session]
        for truth in truths:
            truth += changes * (session[-1] > 0)
    if len(truths) == 1 and draw.chance(0.02):  # A set point was changed, or the sensor moved.
        truths[0][draw.rng.integers(draw.length) :] += spread * _signed(draw, 0.3, 4)
    for _ in range(draw.rng.poisson(2 * len(truths)) if draw.chance(0.3) else 0):
        truths[draw.rng.integers(len(truths))][_span(draw)] += spread * _signed(draw, 0.03, 0.3)


def _add_shutdowns(draw: Sampler, truths: list[Values]) -> None:
    """Time and again everything stops, and each sensor rests at the same level as before."""
    period = draw.between(60, draw.length / 6)
    stopped = (draw.index / period + draw.rng.random()) % 1 > draw.rng.uniform(0.4, 0.9)
    depth, noise = draw.between(0.1, 8), draw.sometimes(0.4, 0.001, 0.05)
    to_zero = draw.chance(0.5)
    for truth in truths:
        rest = truth.min() + truth.std() * (noise * draw.noise() - depth)
        truth[stopped] = 0 if to_zero else rest[stopped]


def _span(draw: Sampler) -> slice:
    start = draw.rng.integers(draw.length)
    return slice(start, start + int(draw.between(20, 3000)))


def _signed(draw: Sampler, low: float, high: float) -> float:
    return draw.between(low, high) * (1 if draw.chance(0.5) else -1)
