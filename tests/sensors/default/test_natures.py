"""Series that are not smooth gauges, and clocks that are not regular."""

import numpy as np
import pytest

from reedbed.sensors._method import Flag, Reason
from tests.sensors.default.bench import MINUTE, as_readings, fitted, names_for, room, screen

pytestmark = pytest.mark.compiled
HISTORIES = pytest.mark.parametrize("history", [0, 1000])
QUARTER_HOUR, DAY, WEEK = 15 * MINUTE, 96, 7 * 96


def meter(ticks, seed=0):
    rng = np.random.default_rng(seed)
    return (5000 + (rng.exponential(0.2, ticks) * (rng.random(ticks) < 0.7)).cumsum()).round(2)


@HISTORIES
def test_a_counter_may_climb_and_reset(history):
    totals = meter(3000)
    totals[2000:] -= totals[1999]
    result = screen(totals, history)
    assert not result.rejected.any()
    assert (result.flag[1000:] == Flag.GOOD).all()


@HISTORIES
def test_a_counter_may_not_leap_or_run_backwards(history):
    totals = meter(2000)
    totals[1500] += 3000
    totals[1600] -= 300
    totals[1700] = 0
    assert np.flatnonzero(screen(totals, history).rejected).tolist() == [1500, 1600, 1700]


@HISTORIES
def test_a_counter_that_resets_daily_is_credible(history):
    totals = np.diff(meter(30 * DAY + 1)).reshape(30, DAY).cumsum(axis=1).ravel()
    assert not screen(totals, history, step=QUARTER_HOUR).rejected.any()


def test_a_long_climb_does_not_make_a_gauge_a_counter_for_ever():
    values = (20 + 5 * np.sin(np.arange(3000) / 200)).round(3)
    values[2500] -= 4
    assert np.flatnonzero(screen(values).rejected).tolist() == [2500]


@HISTORIES
@pytest.mark.parametrize("states", [(0, 1), (0, 255), (2.5, 60)])
def test_on_off_values_are_credible(history, states):
    toggles = np.random.default_rng(0).random(3000) < 0.02
    values = np.take(states, toggles.cumsum() % 2).astype(float)
    values[2500] = -999
    assert np.flatnonzero(screen(values, history).rejected[1000:]).tolist() == [1500]


@pytest.mark.parametrize("constant", [0, 21])
def test_a_series_that_was_constant_may_start_to_move(constant):
    values = room(2000)
    values[:1200] = constant
    values[1900] += 5
    result = screen(values, 1000)
    assert result.rejected[:1900].mean() < 0.005
    assert result.rejected[1900]


@HISTORIES
@pytest.mark.parametrize("sensors", [1, 3])
def test_nights_are_dark_not_stuck(history, sensors):
    rng = np.random.default_rng(0)
    sun = np.maximum(-np.cos(2 * np.pi * np.arange(3 * WEEK) / DAY), 0)[:, None]
    values = (800 * sun * rng.normal(1, 0.03, (len(sun), sensors))).round()
    rejected = screen(values, history, step=QUARTER_HOUR).rejected
    assert rejected[3 * DAY :].mean() < 0.005


@pytest.mark.parametrize("sensors", [1, 4])
def test_working_days_are_credible_after_a_history_that_is_mostly_weekend(sensors):
    tick = np.arange(4 * WEEK)
    at_work = (tick % WEEK < 5 * DAY) & (tick % DAY >= 32) & (tick % DAY < 72)
    occupancy = np.convolve(at_work, np.full(6, 1 / 6))[: len(tick), None]
    values = 420 + 500 * occupancy + np.random.default_rng(0).normal(0, 8, (len(tick), sensors))
    values[: 4 * DAY] = np.nan  # The history is a Friday, a Saturday and a Sunday.
    assert screen(values.round(), WEEK, step=QUARTER_HOUR).rejected[WEEK:].mean() < 0.01


@HISTORIES
def test_a_lone_machine_may_change_between_its_modes(history):
    rng = np.random.default_rng(0)
    running = (rng.random(6000) < 1 / 80).cumsum() % 2
    values = np.where(running, rng.normal(1500, 20, 6000), rng.normal(3, 0.2, 6000)).round(1)
    assert screen(values, history).rejected[2000:].mean() < 0.01


def test_an_appliance_that_is_switched_off_a_third_time_is_believed():
    values = room(3000, level=230, noise=0.8)
    values[np.arange(3000) % 400 >= 280] = 0
    rejected = screen(values, names=[(None, "plug", "channel 1")]).rejected
    assert rejected[280:400].all()
    assert not rejected[1090:].any()


def test_a_setting_that_has_barely_changed_is_not_stuck():
    values = np.repeat([20.0, 20.5, 21.0], [1200, 300, 500])
    assert not screen(values, hindsight=True).rejected.any()


def test_sensors_that_report_only_on_change_are_judged():
    readings = as_readings(values := room(12_000, 3, noise=0.01).round(1))
    changed = (np.diff(values, axis=0, prepend=0) != 0).ravel()
    time, series, value = (column[changed] for column in readings)
    half = np.searchsorted(time, time[len(time) // 2])
    value[-50] += 4
    model = fitted((time[:half], series[:half], value[:half]), names_for(3))
    rejected = model.judge(time[half:], series[half:], value[half:]).flag > Flag.NOT_JUDGED
    assert rejected[-50]
    assert rejected.mean() < 0.01


@pytest.mark.parametrize("sensors", [1, 3])
def test_the_world_may_change_during_a_gap(sensors):
    values = room(3000, sensors)
    values[1600:2600] = np.nan
    values[2600:] += 2
    assert screen(values, 1500).rejected[2600:].mean() < 0.01


def test_a_fault_that_began_during_a_gap_is_caught():
    values = room(3000, 4)
    values[1600:2600] = np.nan
    values[2600:, 0] += 4
    rejected = screen(values, 1500).rejected[2600:]
    assert rejected[:, 0].mean() > 0.98
    assert rejected[:, 1:].mean() < 0.01


@pytest.mark.parametrize("wrong", [0, 300])
def test_a_reading_from_the_far_future_does_not_make_the_rest_late(wrong):
    time, series, value = as_readings(room(600))
    time[wrong] = np.datetime64("2099-01-01", "ns").astype(np.int64)
    judgement = fitted((time[:0], series[:0], value[:0]), names_for(1)).judge(time, series, value)
    assert np.count_nonzero(judgement.reason == Reason.LATE) <= 1
    assert (judgement.flag[400:] == Flag.GOOD).all()


def test_a_first_reading_from_centuries_ago_does_no_harm():
    time, series, value = as_readings(room(600))
    time[0] = np.datetime64("1700-01-01", "ns").astype(np.int64)
    model = fitted((time[:0], series[:0], value[:0]), names_for(1))
    assert (model.judge(time, series, value).flag[100:] == Flag.GOOD).all()
    assert model.site["interval"] == pytest.approx(60)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (-1, 0)])
def test_units_do_not_matter(scale, shift):
    values = room(2000, 3)
    values[1700:1750, 0] += 2
    rejected = screen(values * scale + shift, 1500).rejected
    assert rejected[1700:1750, 0].all()
    assert rejected.sum() <= 55


@pytest.mark.parametrize("seed", range(8))
def test_any_values_leave_the_state_sound(seed):
    rng = np.random.default_rng(seed)
    odd = [0, 1, -1, 1e-300, 1e-30, 9e17, -9e17, 1e300, np.inf, np.nan, 327.7]
    values = room(3000, 4)
    for start in rng.integers(2000, size=40):
        length = rng.integers(1, 80)
        values[start : start + length, rng.integers(4)] = rng.choice(odd, rng.choice([1, length]))
    result = screen(values, 1000 * (seed % 2))
    assert ((result.score >= 0) & (result.score <= 1)).all()
    assert not np.isinf(result.expected).any()
    assert result.rejected[2600:].mean() < 0.3
