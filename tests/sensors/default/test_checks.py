"""Each named check beside a slow, obvious twin, on seeded random series."""

from itertools import groupby
from statistics import mean, median

import numpy as np
import pytest

from reedbed.sensors._default import Auto, baseline
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.checks import drift, excursion, frozen, glitch, totals, values
from reedbed.sensors._method import Options, Reason, Roster
from tests.sensors.default.bench import MINUTE, room

seeds = pytest.mark.parametrize("seed", range(12))


def surveyed(readings, kind="x"):
    site = Auto.cold(Roster([(None, "device", kind)]), Options()).site
    baseline.survey(site, 0, readings)
    return site


def clock(readings):
    return MINUTE * np.arange(len(readings))


def course(seed, length=1500):
    return np.random.default_rng(seed), room(length, seed=seed, noise=0.01).ravel()


def marked(spans, length):
    return [any(start <= row < end for start, end in spans) for row in range(length)]


def runs_of(readings):
    start = 0
    for level, run in groupby(readings):
        length = len(list(run))
        yield start, length, level
        start += length


def slow_value_faults(readings, sound):
    """For a humidity whose `sound` values are all far from any code."""
    for value in readings:
        is_code = abs(value) in (*values.SURE_CODES, *values.DOUBTFUL_CODES)
        if is_code or abs(value) > const.ABSURD * max(sound):
            yield Reason.OUT_OF_RANGE
        else:
            yield Reason.OK if 0 <= value <= 103 else Reason.IMPOSSIBLE


@seeds
def test_fill_and_impossible_values(seed):
    rng, sound = course(seed)
    readings = sound.copy()
    odd = [-9999, -127, 85, 99.9, 255, 327.7, 65535, -3, 104, 1e7]
    readings[2 * rng.integers(len(sound) // 2, size=200)] = rng.choice(odd, 200)
    found = np.empty(len(readings), np.uint8)
    values.find_value_faults(surveyed(sound, "humidity"), 0, readings, found)
    assert found.tolist() == list(slow_value_faults(readings, sound))


@pytest.mark.parametrize("code", [85, 99.9, 255, 999.9, 9999])
def test_a_code_that_a_series_passes_through_is_a_reading(code):
    readings = (code * (1 + 0.02 * np.sin(np.arange(500) / 30))).round(1)
    readings[np.abs(readings - code).argsort()[:20]] = code
    found = np.empty(len(readings), np.uint8)
    values.find_value_faults(surveyed(readings[readings != code]), 0, readings, found)
    assert not found.any()


def slow_brackets(readings, jumps):
    for start in np.flatnonzero(jumps[1:]) + 1:
        before, leap = readings[start - 1], readings[start] - readings[start - 1]
        back = (
            row for row in range(start, len(readings)) if (readings[row] - before) / leap <= 0.5
        )
        end = next(back, None) if leap else None
        if end is not None and jumps[end]:
            fall = abs(readings[end] - readings[end - 1])
            if abs(readings[end] - before) < min(abs(leap), fall) / 2:
                yield [start, end]


@seeds
def test_brackets(seed):
    rng = np.random.default_rng(seed)
    readings = rng.choice([0.0, 1, 4, 16], 400) + rng.integers(0, 2, 400) / 4
    jumps = rng.random(400) < 0.7
    found = excursion.brackets(readings, jumps)
    assert sorted(found.tolist()) == sorted(slow_brackets(readings, jumps))
    assert len(found) > 10


def slow_excursions(readings, spread):
    """On a smooth course, where every large step is a jump."""
    jumps = np.abs(np.diff(readings, prepend=readings[0])) > spread
    for start, end in slow_brackets(readings, jumps):
        level, ends = readings[(start + end) // 2], (readings[start - 1] + readings[end]) / 2
        near = sum(abs(value - level) <= abs(level - ends) / 4 for value in readings)
        if near - (end - start) < const.RARE_SHARE * len(readings):
            yield [start, end]


@seeds
def test_excursions(seed):
    rng, readings = course(seed, 3000)
    for start, shift in zip((300, 1100, 2000), rng.choice([-30, -9, 9, 30], 3), strict=True):
        readings[start : start + rng.integers(1, 90)] += shift
    series = surveyed(readings)[0]
    series["nature"], series["spread"] = 0, 2
    found = excursion.find_excursions(clock(readings), readings, series)
    assert sorted(found.tolist()) == sorted(slow_excursions(readings, 2))
    assert len(found)


def slow_glitches(readings, least):
    """Where glitches lie well apart, on a course with no slope to speak of."""
    steps = np.diff(readings, prepend=readings[0])
    for start in np.flatnonzero(np.abs(steps) > least):
        size = steps[start] - median(steps[start - 7 : start + 8])
        near = sum(abs(value - readings[start]) <= abs(size) / 10 for value in readings)
        for end in range(start + 1, start + const.GLITCH_LENGTH + 1):
            others = np.delete(steps[start - 12 : end + 13], [12, 12 + end - start])
            cancels = abs(size + steps[end]) < abs(size) / 3
            rare = near - (end - start) < const.TAIL * len(readings)
            if cancels and rare and (np.abs(others) <= const.CLEAN * abs(size)).all():
                yield [start, end]


@seeds
def test_glitches(seed):
    rng, readings = course(seed, 3000)
    for start in range(100, 2900, 150):
        readings[start : start + rng.integers(1, 45)] += rng.choice([-1, 1]) * rng.uniform(0.4, 0.8)
    series = surveyed(readings)[0]
    series["nature"] = 0
    found = glitch.find_glitches(clock(readings), readings, series).tolist()
    assert found == list(slow_glitches(readings, 0.2))
    assert found


def slow_usual_length(runs, index):
    lengths, levels = [length for _, length, _ in runs], [level for *_, level in runs]
    capped = [min(length, const.RUN_CAP * median(lengths)) for length in lengths]
    width = (max(levels) - min(levels)) / frozen.LEVEL_BANDS
    bands = [int((level - min(levels)) * (1 / width)) for level in levels]
    alike = [n for at, n in enumerate(capped) if bands[at] == bands[index] and at != index]
    before = capped[max(index - const.RUN_CONTEXT, 0) : index]
    after = capped[index + 1 : index + const.RUN_CONTEXT + 1]
    return max(mean(capped), mean(before), mean(after), sum(alike) / max(len(alike), 3))


def slow_frozen(readings):
    """For a lively series, in which no run is a plateau or a resting level."""
    runs = list(runs_of(readings))
    for index, (start, length, _) in enumerate(runs):
        if length >= const.SPIKE_LENGTH:
            repeat = 1 - 1 / (slow_usual_length(runs, index) + frozen.NEVER_SURE)
            if repeat ** (length - 1) < np.exp(-const.FROZEN_NATS):
                yield [start, start + length]


@seeds
def test_frozen(seed):
    rng = np.random.default_rng(seed)
    readings = rng.normal(50, 1, 1500).round(2)
    for start, level in zip(range(100, 1400, 200), rng.permutation(7), strict=True):
        readings[start - 1 : start + 60] = rng.normal(50, 1, 61).round(2)
        readings[start - 1] = 52
        readings[start : start + rng.integers(3, 40)] = 49.01 + level / 4
    (found,) = frozen.find_frozen(
        [frozen.find_runs(clock(readings), readings, surveyed(readings)[0])]
    )
    assert found.tolist() == list(slow_frozen(readings))
    assert len(found)


@seeds
def test_a_whole_device_is_frozen_sooner_than_any_of_its_kinds(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.normal(50, 1, (4, 800)).round(3)
    kinds[:, 300:308] = [[50.11], [49.72], [50.33], [49.94]]
    kinds[:3, 500:508] = kinds[:3, 300:308] + 0.1
    device = [frozen.find_runs(clock(kind), kind, surveyed(kind)[0]) for kind in kinds]
    still = [(kinds[:, row] == kinds[:, row - 1]).all() for row in range(800)]
    together = np.logical_or(still, np.roll(still, -1)).tolist()
    assert [marked(spans, 800) for spans in frozen.find_frozen(device)] == [together] * 4


def slow_dips(readings):
    """Readings well below an earlier one, which the total regains in a single step."""
    for row, value in enumerate(readings):
        peak = max(readings[max(row - const.GLITCH_LENGTH, 0) : row + 1])
        ahead = readings[row : row + const.GLITCH_LENGTH]
        yield value < peak - 50 and any(peak <= later < peak + 50 for later in ahead)


@seeds
def test_dips_in_a_total(seed):
    rng = np.random.default_rng(seed)
    readings = (rng.uniform(0.5, 1.5, (4, 400)).cumsum(axis=1)).ravel().round(1)
    for start in (150, 700, 1100, 1500):
        readings[start : start + rng.integers(1, 20)] *= rng.choice([0, 0.5])
    found = totals.find_dips(readings)
    assert found.tolist() == list(slow_dips(readings))
    assert found.any()


def slow_drift(stands, earlier):
    """For a series with one spell of drift."""
    rows = [row for row, stand in enumerate(stands) if stand != drift.NEAR]
    last_far = max(row for row in rows if stands[row] == drift.FAR_APART)
    faded = sum(row > last_far for row in rows) >= const.LEARNING
    if faded and len(stands) - rows[-1] >= const.ACCEPT_READINGS:
        return []
    return [*range(rows[0] - earlier[rows[0]] + 1, rows[0]), *rows]


@seeds
def test_drift_with_hindsight(seed):
    rng = np.random.default_rng(seed)
    lengths = [500, 200, rng.integers(130), rng.choice([0, 600])]
    stands = np.repeat([drift.NEAR, drift.FAR_APART, drift.APART, drift.NEAR], lengths)
    stands[rng.integers(510, 690, 20)] = drift.NEAR
    earlier = (np.arange(len(stands)) - rng.integers(400)) * (stands != drift.NEAR)
    found = drift.find_drift(stands.astype(np.uint8), earlier)
    assert np.flatnonzero(found).tolist() == slow_drift(stands, earlier)
