"""Families of simulated quantities. Each gives what every device in an area would truly measure."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reedbed.sensors._method import Values
from tools.train_scorer.processes import Sampler, lag, standard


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


type Family = Callable[[Sampler, Surroundings], list[Values]]


def climate(draw: Sampler, around: Surroundings) -> list[Values]:
    """Temperature, humidity, CO2, a tank's level: smooth, with trends, cycles and draughts."""
    memory, tails = draw.between(20, 3000), draw.sometimes(0.5, 0.3, 1.1)
    busy, lulls = (around.mode > 0).astype(float), draw.sometimes(0.5, 0.5, 1.5)
    shared = standard(
        draw.between(0.1, 1) * draw.warped(draw.red_noise(memory, tails), lulls)
        + draw.sometimes(0.6, 0.3, 2) * draw.rng.choice((-1, 1)) * around.weather
        + draw.sometimes(0.7, 0.3, 3) * _daily(draw, around)
        + draw.sometimes(0.4, 0.3, 3) * standard(draw.red_noise(5000) + draw.index / 1000)
        + draw.sometimes(0.25, 0.05, 1) * draw.wave(draw.between(20, 600))
        + draw.sometimes(0.4, 0.3, 3) * lag(busy, draw.between(10, 400))
        + draw.sometimes(0.35, 0.2, 2) * _surges(draw)
    )
    shared = lag(shared, draw.between(0.3, 25)) + _by_session(draw, around, draw.between(0.3, 1.5))
    apart, fluctuation_size = draw.between(0.015, 1.0), draw.between(0.003, 0.08)
    local_memory, smoothing = memory * draw.between(0.03, 1), draw.between(0.3, 15)
    sluggish, draughts = draw.sometimes(0.5, 0.5, 15), draw.sometimes(0.45, 0.3, 2)
    turbulence = draw.modulation(draw.between(30, 500), draw.between(0.1, 0.9))
    turbulence *= 1 + draw.sometimes(0.4, 0.5, 4) * busy
    white, gains = draw.between(0.002, 0.08), draw.between(0.02, 0.25)
    warmth = draw.sometimes(0.5, 0.5, 4) * int(draw.rng.choice((-1, 1)))
    heating, dwell = draw.sometimes(0.25, 1, 5), draw.between(20, 300)  # Each room has its own.
    variability, readings = draw.between(0.1, 0.6), []
    for visits in around.visits:
        local = lag(draw.warped(draw.red_noise(local_memory, tails), lulls), smoothing)
        local += draughts * draw.between(0.3, 2) * _surges(draw)
        local += heating * lag((draw.spells(dwell) % 3 == 0) * 1.0, draw.between(2, 40))
        local += _by_session(draw, around, 0.9)
        local += warmth * draw.between(0.5, 2) * lag(visits, draw.between(15, 150))
        local *= draw.modulation(1500, variability)
        felt = lag(shared, 0.1 + sluggish * draw.rng.random()) * np.exp(draw.rng.normal(0, gains))
        fluctuation = (
            fluctuation_size
            * draw.between(0.4, 2)
            * turbulence
            * draw.red_noise(draw.between(1, 12), tails)
        )
        fluctuation *= 1 + 0.5 * abs(warmth) * visits
        readings.append(
            felt + apart * draw.between(0.5, 2) * local + fluctuation + white * draw.noise()
        )
    return [reading + 30 for reading in readings]


def concentration(draw: Sampler, around: Surroundings) -> list[Values]:
    """Pollutants, wind speed, turbidity: skewed, with errors that grow with the level."""
    memory, tails, skew = draw.between(5, 150), draw.between(0.2, 0.9), draw.between(0.3, 1.1)
    shared = standard(
        lag(draw.red_noise(memory, tails), draw.between(0.3, 3))
        + draw.sometimes(0.7, 0.2, 1.5) * _daily(draw, around)
        + draw.sometimes(0.5, 0.2, 1) * around.weather
        + draw.sometimes(0.5, 0.2, 0.8) * draw.red_noise(2000)
    )
    apart, local_memory = draw.between(0.1, 0.7), draw.between(1.5, 25)
    travel, floor = draw.sometimes(0.6, 0.3, 3), draw.sometimes(0.4, 0.1, 0.6)
    bend, white = draw.rng.uniform(0, 0.6), draw.between(0.01, 0.12)
    readings = []
    for _ in around.visits:
        local = draw.red_noise(local_memory, tails) * draw.modulation(100, 0.3)
        local += draw.between(0.1, 0.6) * draw.red_noise(draw.between(50, 2000))
        local += draw.between(0.05, 0.5) * _daily(draw, around)
        exposure = (
            draw.delayed(shared, travel * draw.red_noise(50))
            + apart * draw.between(0.6, 1.7) * local
        )
        # Between log-normal and squared normal, as `bend` grows.
        level = np.maximum(1 + bend * skew * exposure, 0) ** (1 / max(bend, 0.01))
        level = level * draw.between(0.7, 1.4) + white * draw.noise(tails)
        readings.append(np.maximum(level - floor, 0.02))
    return readings


def light(draw: Sampler, around: Surroundings) -> list[Values]:
    """Daylight and solar power: dark nights, passing clouds, lamps, and people's shadows."""
    sun = np.maximum(draw.rng.uniform(-0.3, 0.5) - np.cos(2 * np.pi * around.days), 0)
    if around.days[-1] - around.days[0] < 2:
        sun = draw.modulation(draw.between(200, 3000), draw.between(0.1, 0.8))
    cloudy = draw.modulation(draw.between(50, 500), draw.between(0.2, 1))
    clouds = np.tanh(draw.between(0.05, 0.5) * cloudy * draw.red_noise(draw.between(3, 100), 0.6))
    if draw.chance(0.4):  # Between clear spells, broken cloud cuts the sun off and lets it through.
        broken = draw.red_noise(draw.between(20, 400)) > draw.rng.uniform(0, 1.5)
        shade = lag((draw.red_noise(draw.between(0.5, 8)) > 0) * broken * 1.0, draw.between(0.2, 2))
        clouds = clouds * draw.between(0.01, 0.5) - draw.rng.uniform(0.3, 0.9) * shade
    sky = sun * (1 + clouds) * np.exp(_by_session(draw, around, 0.4))
    busy = around.mode > 0
    lamps, ambient = draw.sometimes(0.5, 0.2, 2) * busy, draw.sometimes(0.5, 0.3, 3)
    shadows, apart = draw.sometimes(0.5, 0.05, 0.4), draw.between(0.02, 0.3)
    white, passing = draw.between(0.002, 0.03), draw.between(0.03, 0.4)
    readings = []
    for visits in around.visits:
        level = sky * draw.modulation(draw.between(30, 1000), apart) * draw.between(0.6, 1.6)
        level = level + lamps * draw.between(0.7, 1.4) + ambient
        level *= np.exp(_by_session(draw, around, 0.7 * apart))
        shaded = visits * (draw.rng.random(draw.length) < passing) * draw.rng.random(draw.length)
        level *= 1 - shadows * (shaded + 0.2 * busy * draw.rng.random())
        readings.append(level * (1 + white * draw.noise(0.3)))
    return readings


def machinery(draw: Sampler, around: Surroundings) -> list[Values]:
    """Power, flow, speed: a level and a texture for each working mode."""
    modes = int(around.mode.max()) + 1
    levels = draw.rng.permutation(modes) + draw.rng.uniform(-0.3, 0.3, modes)
    idles_at_zero = draw.chance(0.25)
    levels = np.abs(levels) + (0.5 if idles_at_zero else 10)
    scatter = draw.between(0.015, 0.3) * np.exp(draw.rng.normal(0, draw.between(0.05, 0.5), modes))
    if draw.chance(0.2):  # on standby it is far quieter
        scatter[0], levels[0] = scatter[0] * draw.between(0.01, 0.3), levels.min() - 0.4
    inertia, memory = draw.sometimes(0.45, 0.5, 20) + 0.05, draw.between(0.1, 8)
    independent, tails = draw.chance(0.1), draw.sometimes(0.3, 0.2, 0.7)
    ripple, period = draw.sometimes(0.3, 0.5, 4), draw.between(4, 60)
    load = draw.sometimes(0.5, 0.02, 0.3) * draw.red_noise(draw.between(10, 1000))
    creep, late = draw.sometimes(0.5, 0.005, 0.1), draw.sometimes(0.12, 1, 4)
    gains, readings = draw.between(0.002, 0.1), []
    for _ in around.visits:
        shift = draw.rng.integers(draw.length) if independent else int(late * draw.rng.random())
        mode = np.roll(around.mode, shift)
        texture = draw.red_noise(memory, tails) + (ripple * draw.wave(period) if ripple else 0)
        level = lag(levels[mode], inertia) + load + creep * draw.red_noise(500)
        level = (level + scatter[mode] * standard(texture)) * draw.rng.normal(1, gains)
        readings.append(np.maximum(level, 0) * (mode > 0) if idles_at_zero else level)
    return readings


def broadband(draw: Sampler, around: Surroundings) -> list[Values]:
    """Vibration, mains voltage, sound, signal strength: mostly noise, about a level that creeps."""
    creep = draw.sometimes(0.6, 0.1, 3) * draw.red_noise(draw.between(200, 8000), draw.rng.random())
    creep += draw.sometimes(0.2, 0.1, 1.5) * around.weather
    creep += draw.sometimes(0.15, 0.5, 3) * _surges(draw)
    shape, memory = draw.rng.integers(5), draw.between(0.1, 2.5)
    together, swell = draw.sometimes(0.4, 0.2, 2), draw.modulation(500, draw.between(0.01, 0.3))
    common, own_creep = draw.red_noise(memory), draw.sometimes(0.5, 0.05, 0.6)
    readings = []
    for _ in around.visits:
        noise = standard(draw.red_noise(memory, 0.5 * (shape == 4)) + together * common)
        noise = (noise, noise, np.tanh(noise), np.tanh(noise + 0.8), noise)[shape]
        readings.append(30 + creep + own_creep * draw.red_noise(1000) + swell * standard(noise))
    return readings


def showers(draw: Sampler, around: Surroundings) -> list[Values]:
    """Rain, taps, footfall: nothing for long stretches, then bursts."""
    shared = draw.red_noise(draw.between(3, 60), 0.4) + draw.sometimes(0.5, 0.3, 1) * around.weather
    apart, dry = draw.between(0.1, 1), draw.rng.uniform(0, 1.3)
    wetness = (standard(shared + apart * draw.red_noise(5)) for _ in around.visits)
    return [np.maximum(wet - dry, 0) * draw.modulation(1, 0.3) for wet in wetness]


def steady(draw: Sampler, around: Surroundings) -> list[Values]:
    """Tides, cellars, probes side by side: one smooth course, and little else but noise."""
    course = draw.wave(draw.between(30, 2500)) + draw.sometimes(0.8, 0.1, 1) * draw.red_noise(3000)
    noise, apart = draw.between(0.005, 0.15), draw.sometimes(0.5, 0.01, 0.2)
    # Devices that hang together also share some of their own wandering.
    corners = [apart * draw.red_noise(draw.between(20, 500)) for _ in range(2)]
    in_first = len(around.visits) * draw.rng.uniform(0.2, 0.5)
    devices = range(len(around.visits))
    return [30 + course + corners[device < in_first] + noise * draw.noise() for device in devices]


def white_noise(draw: Sampler, around: Surroundings) -> list[Values]:
    """Mains voltage, a regulated pressure: noise about a level, and nothing else."""
    memory, tails = draw.between(0.05, 1.5), draw.sometimes(0.2, 0.1, 0.4)
    return [draw.between(10, 300) + draw.red_noise(memory, tails) for _ in around.visits]


def runoff(draw: Sampler, around: Surroundings) -> list[Values]:
    """Rivers, showers, open windows: quiet, then a quick rise or fall that dies away slowly."""
    rise, decay = draw.between(0.3, 12), draw.between(6, 200)
    storms = around.storms ** draw.between(0.7, 2)
    quiet = draw.red_noise(1500) + draw.sometimes(0.6, 0.2, 1.5) * _daily(draw, around)
    calm, white, local = draw.between(0.005, 0.3), draw.between(0.0005, 0.02), draw.chance(0.4)
    falls, variation, readings = draw.chance(0.3), draw.sometimes(0.6, 0.01, 0.3), []
    for _ in around.visits:
        kicks = np.roll(storms, draw.rng.integers(draw.length if local else 4))
        kicks[0] = 0
        flood = lag(lag(kicks, decay * draw.between(0.6, 1.6)), rise) * (decay + rise)
        flood *= draw.between(0.4, 2) * np.exp(
            variation * draw.red_noise(draw.between(0.5, 6), 0.5)
        )
        level = calm * (quiet + 0.3 * draw.red_noise(300)) + white * draw.noise(0.3)
        readings.append(level + (5 - np.tanh(flood) if falls else flood + 4 * calm))
    return readings


def appliance(draw: Sampler, around: Surroundings) -> list[Values]:
    """Fridges, pumps, air handlers: at rest at some level, then a start-up and a spell of work."""
    rest = draw.rng.choice([0, 0, draw.between(0.003, 0.1), draw.between(0.3, 20)])
    direction = -1 if rest > 2 and draw.chance(0.4) else 1
    dwell, duty = draw.between(6, 300), draw.between(0.02, 0.7)
    scheduled, resting_noise = draw.chance(0.4), draw.sometimes(0.5, 0.001, 0.03)
    inertia, overshoot = draw.sometimes(0.4, 0.5, 15) + 0.05, draw.sometimes(0.6, 0.1, 5)
    readings = []
    for _ in around.visits:
        spell = draw.spells(dwell)
        working = (draw.rng.random(spell[-1] + 1) < duty)[spell]
        working = around.mode > 0 if scheduled else working
        load = np.exp(draw.between(0.01, 0.7) * draw.rng.normal(size=spell[-1] + 1))[spell]
        starts = np.diff(working.astype(float), prepend=1) > 0
        settling = draw.between(0.3, 10)
        surge = overshoot * lag(starts * draw.rng.random(draw.length), settling) * max(settling, 1)
        texture = draw.between(0.003, 0.15) * draw.red_noise(draw.between(0.3, 30), 0.5)
        level = lag(working * (1 if scheduled else load), inertia) + working * (surge + texture)
        if draw.chance(0.3):  # Some spells are a hob or a washing machine, switching all the time.
            cycling = (draw.rng.random(spell[-1] + 1) < 0.4)[spell] * working
            level += draw.between(0.3, 3) * cycling * (draw.red_noise(draw.between(0.3, 3)) > 0)
        level += resting_noise * (draw.noise() + draw.red_noise(500))
        readings.append(np.maximum(rest + direction * level, 0))
    return readings


FAMILIES: dict[Family, float] = {
    climate: 0.28,
    concentration: 0.14,
    light: 0.1,
    machinery: 0.1,
    broadband: 0.12,
    showers: 0.02,
    steady: 0.08,
    runoff: 0.08,
    appliance: 0.08,
}
"""Each family and how often it is drawn."""
PLAIN_FAMILIES: dict[Family, float] = {steady: 0.5, white_noise: 0.35, machinery: 0.15}
"""Backgrounds on which a fault is plain to see, and must never be missed."""


def _daily(draw: Sampler, around: Surroundings) -> Values:
    angle = 2 * np.pi * (around.days + draw.rng.random())
    cycle: Values = np.sin(angle) + draw.rng.uniform(0, 0.5) * np.sin(2 * angle + 1)
    return cycle * draw.modulation(200, 0.25)


def _surges(draw: Sampler) -> Values:
    sign = int(draw.rng.choice((-1, 1)))
    return sign * draw.events(draw.between(150, 1500), draw.between(2, 30), draw.between(8, 150))


def _by_session(draw: Sampler, around: Surroundings, size: float) -> Values:
    """What changed while nothing was recorded."""
    changes: Values = size * draw.rng.standard_t(4, around.session[-1] + 1)[around.session]
    return changes
