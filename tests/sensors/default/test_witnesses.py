"""Sensors that check one another."""

import numpy as np
import pytest

from reedbed.sensors._method import Flag, Reason
from tests.sensors.default.bench import as_readings, fitted, names_for, room, screen

pytestmark = pytest.mark.compiled


@pytest.mark.parametrize("sensors", [2, 3, 12])
@pytest.mark.parametrize("step", [3, 30])
def test_a_change_that_the_whole_area_shares_is_credible(sensors, step):
    values = room(2500, sensors)
    values[2000:] += step
    assert screen(values, 1500).rejected[2000:].mean() < 0.01


def test_a_shared_change_is_credible_among_sensors_that_never_moved_together():
    values = np.random.default_rng(0).normal(20, 0.1, (1500, 4)).round(2)
    values[1200:] += 5
    assert screen(values, 1000).rejected[1200:].mean() < 0.01


def test_an_error_code_is_rejected_even_from_the_whole_area():
    values = room(1300, 3)
    values[1200:] = -127
    assert screen(values, 1000).rejected[1200:].all()


@pytest.mark.parametrize(("failing", "sensors"), [(2, 5), (5, 12)])
def test_a_minority_does_not_vouch_for_itself(failing, sensors):
    values = room(2600, sensors)
    values[:, :failing] += 0.2 * np.sin(np.arange(2600) / 40)[:, None]  # each other's closest
    values[2000:, :failing] += 3
    rejected = screen(values, 1500).rejected[2000:]
    assert rejected[:, :failing].mean() > 0.98
    assert rejected[:, failing:].mean() < 0.02


@pytest.mark.parametrize("sensors", [2, 4])
def test_a_level_that_witnesses_contradict_is_never_accepted(sensors):
    values = room(8000, sensors)
    values[2000:, 0] += 3
    rejected = screen(values, 1500, accept_after=600).rejected[2000:]
    assert rejected[:, 0].all()
    assert rejected[:, 1:].mean() < 0.01


def test_drift_is_caught_and_named():
    values = room(2300, 3)
    values[2000:, 1] += np.linspace(0, 2, 300)
    result = screen(values, 1500)
    assert result.rejected[2100:, 1].all()
    assert (result.reason[2100:, 1] == Reason.DRIFT).mean() > 0.9
    assert result.rejected[:, [0, 2]].mean() < 0.005


def test_noise_is_caught_and_named():
    values = room(2200, 3)
    values[2000:, 1] += np.random.default_rng(1).normal(0, 0.6, 200).round(2)
    assert (screen(values, 1500).reason[2020:, 1] == Reason.NOISE).mean() > 0.8


@pytest.mark.parametrize("history", [0, 2000])
def test_a_lone_device_is_checked_by_its_other_kinds(history):
    rng = np.random.default_rng(0)
    load = np.convolve(rng.normal(size=3229), np.hanning(30), "valid") / 3
    values = np.column_stack([10 + load, 80 - 6 * load]) + rng.normal(0, [0.03, 0.2], (3200, 2))
    values[3000:, 1] = values[2999, 1] + values[1000:1200, 1] - values[1000, 1]  # no jump to see
    names = [("plant", "pump", "current"), ("plant", "pump", "pressure")]
    result = screen(values, history, names=names)
    assert result.model.witnesses(1) == [0]
    assert result.rejected[3030:].any(axis=1).mean() > 0.7
    assert result.rejected[:3000].mean() < 0.005


def rooms_without_areas(rooms, sensors, ticks):
    rng = np.random.default_rng(0)
    courses = np.repeat(rng.normal(0, 0.1, (ticks, rooms)).cumsum(axis=0), sensors, axis=1)
    values = (20 + courses + rng.normal(0, 0.03, courses.shape)).round(2)
    return values, names_for(rooms * sensors, area=None)


@pytest.mark.parametrize("rooms", [5, 200])
def test_without_areas_series_that_move_together_are_found(rooms):
    values, names = rooms_without_areas(rooms, 4, 400)
    model = fitted(as_readings(values), names)
    roommates = [model.witnesses(number)[0] // 4 == number // 4 for number in range(len(names))]
    assert np.mean(roommates) > 0.98


def test_without_areas_one_rooms_shared_change_is_credible():
    values, names = rooms_without_areas(6, 3, 1200)
    values[1100:, :3] += 8
    values[1100:, 3] += 8
    rejected = screen(values, 1000, names=names).rejected[1100:]
    assert rejected[:, :3].mean() < 0.02
    assert rejected[:, 3].all()


def test_a_newcomer_learns_and_then_is_judged_by_its_neighbours():
    values = room(2300, 4)
    values[:1200, 3] = np.nan
    values[2000:, 3] += np.linspace(0, 2, 300)
    result = screen(values, 1000)
    assert (result.flag[1200:1260, 3] == Flag.NOT_JUDGED).all()
    assert (result.flag[1280:2000, 3] == Flag.GOOD).mean() > 0.98
    assert sorted(result.model.witnesses(3)) == [0, 1, 2]
    assert result.rejected[2150:, 3].all()


def mains(ticks, sensors, seed=0):
    """Voltages that have nothing in common but their level."""
    return np.random.default_rng(seed).normal(230, 0.8, (ticks, sensors)).round(1)


@pytest.mark.parametrize("history", [0, 1000])
@pytest.mark.parametrize("sensors", [2, 4])
def test_sensors_that_never_moved_together_may_share_a_gradual_change(history, sensors):
    values = mains(2000, sensors)
    values[1200:] += np.minimum(np.arange(800) * 0.4, 16)[:, None]
    assert screen(values, history).rejected[1200:].mean() < 0.02


@pytest.mark.parametrize("sensors", [1, 2, 4])
def test_an_offset_that_dwarfs_a_noisy_channels_noise_is_caught(sensors):
    values = mains(1600, sensors)
    values[1200:1400, 0] += 6
    rejected = screen(values, 1000).rejected
    assert rejected[1200:1400, 0].mean() > 0.9
    assert rejected[1410:].mean() < 0.01


def test_a_noisy_channel_may_move_during_a_gap():
    values = mains(2500, 1)
    values[1200:1700] = np.nan
    values[1700:] += 6
    assert screen(values, 1000).rejected[1700:].mean() < 0.02


def test_a_brief_silence_of_the_witness_does_not_let_a_false_level_in():
    values = room(2600, 2)
    values[2000:, 0] += 3
    values[2400:2410, 1] = np.nan
    assert screen(values, 1500).rejected[2000:, 0].all()


def test_a_fault_is_caught_while_most_of_its_witnesses_are_faulty_too():
    rng = np.random.default_rng(0)
    modes = np.repeat(rng.permutation([200, 800, 1400, 2100] * 3), 300)
    values = (modes[:, None] + rng.normal(0, 35, (3600, 12))).round()
    witnesses = screen(values, 3000).model.witnesses(0)
    for order, witness in enumerate(witnesses[:3]):
        values[3320 + 20 * order :, witness] += 3000
    values[3400:, 0] += 1200
    assert screen(values, 3000).rejected[3402:, 0].all()
