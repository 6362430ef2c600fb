"""Families of simulated quantities. Each gives what every device in an area would truly measure."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from reedbed.sensors._method import Values
from tools.train_scorer.processes import Dice, lag, standard


class Surroundings(NamedTuple):
    """What all the quantities of an area respond to."""

    days: Values
    """The time of each reading, in days from a Monday's start."""
    weather: Values
    mode: np.ndarray
    """Which working mode the area is in; 0 is idle or empty."""
    visits: list[Values]
    """For each device, how near to it the activity is."""
    storms: Values
    """The size of each sudden event, at its first reading."""
    session: np.ndarray
    """Numbers the stretches of recording between long silences."""


Family: TypeAlias = Callable[[Dice, Surroundings], list[Values]]


def climate(dice: Dice, around: Surroundings) -> list[Values]:
    """Temperature, humidity, CO2, a tank's level: smooth, with trends, cycles and draughts."""
    memory, tails = dice.between(20, 3000), dice.sometimes(0.5, 0.3, 1.1)
    busy, lulls = (around.mode > 0).astype(float), dice.sometimes(0.5, 0.5, 1.5)
    shared = standard(
        dice.between(0.1, 1) * dice.warped(dice.wander(memory, tails), lulls)
        + dice.sometimes(0.6, 0.3, 2) * dice.rng.choice((-1, 1)) * around.weather
        + dice.sometimes(0.7, 0.3, 3) * _daily(dice, around)
        + dice.sometimes(0.4, 0.3, 3) * standard(dice.wander(5000) + dice.index / 1000)
        + dice.sometimes(0.25, 0.05, 1) * dice.wave(dice.between(20, 600))
        + dice.sometimes(0.4, 0.3, 3) * lag(busy, dice.between(10, 400))
        + dice.sometimes(0.35, 0.2, 2) * _surges(dice)
    )
    shared = lag(shared, dice.between(0.3, 25)) + _by_session(dice, around, dice.between(0.3, 1.5))
    apart, flutter = dice.between(0.015, 1.0), dice.between(0.003, 0.08)
    local_memory, smoothing = memory * dice.between(0.03, 1), dice.between(0.3, 15)
    sluggish, draughts = dice.sometimes(0.5, 0.5, 15), dice.sometimes(0.45, 0.3, 2)
    stirred = dice.moods(dice.between(30, 500), dice.between(0.1, 0.9))
    stirred *= 1 + dice.sometimes(0.4, 0.5, 4) * busy
    hiss, gains = dice.between(0.002, 0.08), dice.between(0.02, 0.25)
    warmth = dice.sometimes(0.5, 0.5, 4) * int(dice.rng.choice((-1, 1)))
    heating, dwell = dice.sometimes(0.25, 1, 5), dice.between(20, 300)  # Each room has its own.
    fickle, readings = dice.between(0.1, 0.6), []
    for visits in around.visits:
        local = lag(dice.warped(dice.wander(local_memory, tails), lulls), smoothing)
        local += draughts * dice.between(0.3, 2) * _surges(dice)
        local += heating * lag((dice.spells(dwell) % 3 == 0) * 1.0, dice.between(2, 40))
        local += _by_session(dice, around, 0.9)
        local += warmth * dice.between(0.5, 2) * lag(visits, dice.between(15, 150))
        local *= dice.moods(1500, fickle)
        felt = lag(shared, 0.1 + sluggish * dice.rng.random()) * np.exp(dice.rng.normal(0, gains))
        eddies = flutter * dice.between(0.4, 2) * stirred * dice.wander(dice.between(1, 12), tails)
        eddies *= 1 + 0.5 * abs(warmth) * visits
        readings.append(felt + apart * dice.between(0.5, 2) * local + eddies + hiss * dice.noise())
    return [reading + 30 for reading in readings]


def concentration(dice: Dice, around: Surroundings) -> list[Values]:
    """Pollutants, wind speed, turbidity: skewed, with errors that grow with the level."""
    memory, tails, skew = dice.between(5, 150), dice.between(0.2, 0.9), dice.between(0.3, 1.1)
    shared = standard(
        lag(dice.wander(memory, tails), dice.between(0.3, 3))
        + dice.sometimes(0.7, 0.2, 1.5) * _daily(dice, around)
        + dice.sometimes(0.5, 0.2, 1) * around.weather
        + dice.sometimes(0.5, 0.2, 0.8) * dice.wander(2000)
    )
    apart, local_memory = dice.between(0.1, 0.7), dice.between(1.5, 25)
    travel, floor = dice.sometimes(0.6, 0.3, 3), dice.sometimes(0.4, 0.1, 0.6)
    bend, hiss = dice.rng.uniform(0, 0.6), dice.between(0.01, 0.12)
    readings = []
    for _ in around.visits:
        local = dice.wander(local_memory, tails) * dice.moods(100, 0.3)
        local += dice.between(0.1, 0.6) * dice.wander(dice.between(50, 2000))
        local += dice.between(0.05, 0.5) * _daily(dice, around)
        exposure = (
            dice.delayed(shared, travel * dice.wander(50)) + apart * dice.between(0.6, 1.7) * local
        )
        # Between log-normal and squared normal, as `bend` grows.
        level = np.maximum(1 + bend * skew * exposure, 0) ** (1 / max(bend, 0.01))
        level = level * dice.between(0.7, 1.4) + hiss * dice.noise(tails)
        readings.append(np.maximum(level - floor, 0.02))
    return readings


def light(dice: Dice, around: Surroundings) -> list[Values]:
    """Daylight and solar power: dark nights, passing clouds, lamps, and people's shadows."""
    sun = np.maximum(dice.rng.uniform(-0.3, 0.5) - np.cos(2 * np.pi * around.days), 0)
    if around.days[-1] - around.days[0] < 2:
        sun = dice.moods(dice.between(200, 3000), dice.between(0.1, 0.8))
    cloudy = dice.moods(dice.between(50, 500), dice.between(0.2, 1))
    clouds = np.tanh(dice.between(0.05, 0.5) * cloudy * dice.wander(dice.between(3, 100), 0.6))
    if dice.chance(0.4):  # Between clear spells, broken cloud cuts the sun off and lets it through.
        broken = dice.wander(dice.between(20, 400)) > dice.rng.uniform(0, 1.5)
        shade = lag((dice.wander(dice.between(0.5, 8)) > 0) * broken * 1.0, dice.between(0.2, 2))
        clouds = clouds * dice.between(0.01, 0.5) - dice.rng.uniform(0.3, 0.9) * shade
    sky = sun * (1 + clouds) * np.exp(_by_session(dice, around, 0.4))
    busy = around.mode > 0
    lamps, ambient = dice.sometimes(0.5, 0.2, 2) * busy, dice.sometimes(0.5, 0.3, 3)
    shadows, apart = dice.sometimes(0.5, 0.05, 0.4), dice.between(0.02, 0.3)
    hiss, passing = dice.between(0.002, 0.03), dice.between(0.03, 0.4)
    readings = []
    for visits in around.visits:
        level = sky * dice.moods(dice.between(30, 1000), apart) * dice.between(0.6, 1.6)
        level = level + lamps * dice.between(0.7, 1.4) + ambient
        level *= np.exp(_by_session(dice, around, 0.7 * apart))
        shaded = visits * (dice.rng.random(dice.length) < passing) * dice.rng.random(dice.length)
        level *= 1 - shadows * (shaded + 0.2 * busy * dice.rng.random())
        readings.append(level * (1 + hiss * dice.noise(0.3)))
    return readings


def machinery(dice: Dice, around: Surroundings) -> list[Values]:
    """Power, flow, speed: a level and a texture for each working mode."""
    modes = int(around.mode.max()) + 1
    levels = dice.rng.permutation(modes) + dice.rng.uniform(-0.3, 0.3, modes)
    idles_at_zero = dice.chance(0.25)
    levels = np.abs(levels) + (0.5 if idles_at_zero else 10)
    scatter = dice.between(0.015, 0.3) * np.exp(dice.rng.normal(0, dice.between(0.05, 0.5), modes))
    if dice.chance(0.2):  # on standby it is far quieter
        scatter[0], levels[0] = scatter[0] * dice.between(0.01, 0.3), levels.min() - 0.4
    inertia, memory = dice.sometimes(0.45, 0.5, 20) + 0.05, dice.between(0.1, 8)
    independent, tails = dice.chance(0.1), dice.sometimes(0.3, 0.2, 0.7)
    ripple, period = dice.sometimes(0.3, 0.5, 4), dice.between(4, 60)
    load = dice.sometimes(0.5, 0.02, 0.3) * dice.wander(dice.between(10, 1000))
    creep, late = dice.sometimes(0.5, 0.005, 0.1), dice.sometimes(0.12, 1, 4)
    gains, readings = dice.between(0.002, 0.1), []
    for _ in around.visits:
        shift = dice.rng.integers(dice.length) if independent else int(late * dice.rng.random())
        mode = np.roll(around.mode, shift)
        texture = dice.wander(memory, tails) + (ripple * dice.wave(period) if ripple else 0)
        level = lag(levels[mode], inertia) + load + creep * dice.wander(500)
        level = (level + scatter[mode] * standard(texture)) * dice.rng.normal(1, gains)
        readings.append(np.maximum(level, 0) * (mode > 0) if idles_at_zero else level)
    return readings


def hubbub(dice: Dice, around: Surroundings) -> list[Values]:
    """Vibration, mains voltage, sound, signal strength: mostly noise, about a level that creeps."""
    creep = dice.sometimes(0.6, 0.1, 3) * dice.wander(dice.between(200, 8000), dice.rng.random())
    creep += dice.sometimes(0.2, 0.1, 1.5) * around.weather
    creep += dice.sometimes(0.15, 0.5, 3) * _surges(dice)
    shape, memory = dice.rng.integers(5), dice.between(0.1, 2.5)
    together, swell = dice.sometimes(0.4, 0.2, 2), dice.moods(500, dice.between(0.01, 0.3))
    common, own_creep = dice.wander(memory), dice.sometimes(0.5, 0.05, 0.6)
    readings = []
    for _ in around.visits:
        noise = standard(dice.wander(memory, 0.5 * (shape == 4)) + together * common)
        noise = (noise, noise, np.tanh(noise), np.tanh(noise + 0.8), noise)[shape]
        readings.append(30 + creep + own_creep * dice.wander(1000) + swell * standard(noise))
    return readings


def showers(dice: Dice, around: Surroundings) -> list[Values]:
    """Rain, taps, footfall: nothing for long stretches, then bursts."""
    shared = dice.wander(dice.between(3, 60), 0.4) + dice.sometimes(0.5, 0.3, 1) * around.weather
    apart, dry = dice.between(0.1, 1), dice.rng.uniform(0, 1.3)
    wetness = (standard(shared + apart * dice.wander(5)) for _ in around.visits)
    return [np.maximum(wet - dry, 0) * dice.moods(1, 0.3) for wet in wetness]


def steady(dice: Dice, around: Surroundings) -> list[Values]:
    """Tides, cellars, probes side by side: one smooth course, and little else but noise."""
    course = dice.wave(dice.between(30, 2500)) + dice.sometimes(0.8, 0.1, 1) * dice.wander(3000)
    noise, apart = dice.between(0.005, 0.15), dice.sometimes(0.5, 0.01, 0.2)
    # Devices that hang together also share some of their own wandering.
    corners = [apart * dice.wander(dice.between(20, 500)) for _ in range(2)]
    in_first = len(around.visits) * dice.rng.uniform(0.2, 0.5)
    devices = range(len(around.visits))
    return [30 + course + corners[device < in_first] + noise * dice.noise() for device in devices]


def white_noise(dice: Dice, around: Surroundings) -> list[Values]:
    """Mains voltage, a regulated pressure: noise about a level, and nothing else."""
    memory, tails = dice.between(0.05, 1.5), dice.sometimes(0.2, 0.1, 0.4)
    return [dice.between(10, 300) + dice.wander(memory, tails) for _ in around.visits]


def runoff(dice: Dice, around: Surroundings) -> list[Values]:
    """Rivers, showers, open windows: quiet, then a quick rise or fall that dies away slowly."""
    rise, decay = dice.between(0.3, 12), dice.between(6, 200)
    storms = around.storms ** dice.between(0.7, 2)
    quiet = dice.wander(1500) + dice.sometimes(0.6, 0.2, 1.5) * _daily(dice, around)
    calm, hiss, local = dice.between(0.005, 0.3), dice.between(0.0005, 0.02), dice.chance(0.4)
    falls, churn, readings = dice.chance(0.3), dice.sometimes(0.6, 0.01, 0.3), []
    for _ in around.visits:
        kicks = np.roll(storms, dice.rng.integers(dice.length if local else 4))
        kicks[0] = 0
        flood = lag(lag(kicks, decay * dice.between(0.6, 1.6)), rise) * (decay + rise)
        flood *= dice.between(0.4, 2) * np.exp(churn * dice.wander(dice.between(0.5, 6), 0.5))
        level = calm * (quiet + 0.3 * dice.wander(300)) + hiss * dice.noise(0.3)
        readings.append(level + (5 - np.tanh(flood) if falls else flood + 4 * calm))
    return readings


def appliance(dice: Dice, around: Surroundings) -> list[Values]:
    """Fridges, pumps, air handlers: at rest at some level, then a start-up and a spell of work."""
    rest = dice.rng.choice([0, 0, dice.between(0.003, 0.1), dice.between(0.3, 20)])
    direction = -1 if rest > 2 and dice.chance(0.4) else 1
    dwell, duty = dice.between(6, 300), dice.between(0.02, 0.7)
    scheduled, resting_noise = dice.chance(0.4), dice.sometimes(0.5, 0.001, 0.03)
    inertia, overshoot = dice.sometimes(0.4, 0.5, 15) + 0.05, dice.sometimes(0.6, 0.1, 5)
    readings = []
    for _ in around.visits:
        spell = dice.spells(dwell)
        working = (dice.rng.random(spell[-1] + 1) < duty)[spell]
        working = around.mode > 0 if scheduled else working
        load = np.exp(dice.between(0.01, 0.7) * dice.rng.normal(size=spell[-1] + 1))[spell]
        starts = np.diff(working.astype(float), prepend=1) > 0
        settling = dice.between(0.3, 10)
        surge = overshoot * lag(starts * dice.rng.random(dice.length), settling) * max(settling, 1)
        texture = dice.between(0.003, 0.15) * dice.wander(dice.between(0.3, 30), 0.5)
        level = lag(working * (1 if scheduled else load), inertia) + working * (surge + texture)
        if dice.chance(0.3):  # Some spells are a hob or a washing machine, switching all the time.
            cycling = (dice.rng.random(spell[-1] + 1) < 0.4)[spell] * working
            level += dice.between(0.3, 3) * cycling * (dice.wander(dice.between(0.3, 3)) > 0)
        level += resting_noise * (dice.noise() + dice.wander(500))
        readings.append(np.maximum(rest + direction * level, 0))
    return readings


FAMILIES: dict[Family, float] = {
    climate: 0.28,
    concentration: 0.14,
    light: 0.1,
    machinery: 0.1,
    hubbub: 0.12,
    showers: 0.02,
    steady: 0.08,
    runoff: 0.08,
    appliance: 0.08,
}
"""Each family and how often it is drawn."""
PLAIN_FAMILIES: dict[Family, float] = {steady: 0.5, white_noise: 0.35, machinery: 0.15}
"""Backgrounds on which a fault is plain to see, and must never be missed."""


def _daily(dice: Dice, around: Surroundings) -> Values:
    angle = 2 * np.pi * (around.days + dice.rng.random())
    cycle: Values = np.sin(angle) + dice.rng.uniform(0, 0.5) * np.sin(2 * angle + 1)
    return cycle * dice.moods(200, 0.25)


def _surges(dice: Dice) -> Values:
    sign = int(dice.rng.choice((-1, 1)))
    return sign * dice.events(dice.between(150, 1500), dice.between(2, 30), dice.between(8, 150))


def _by_session(dice: Dice, around: Surroundings, size: float) -> Values:
    """What changed while nothing was recorded."""
    changes: Values = size * dice.rng.standard_t(4, around.session[-1] + 1)[around.session]
    return changes
