"""What users of other tools complain of. Each test names the report that it answers."""

import numpy as np
import pytest

from reedbed.sensors._method import Flag, Reason
from tests.sensors.default.bench import MINUTE, as_readings, fitted, names_for, room, screen

pytestmark = pytest.mark.compiled


@pytest.mark.parametrize("step", [3, 40])
@pytest.mark.parametrize(("accept_after", "readings"), [(None, 300), (1800, 30)])
def test_a_lone_lasting_step_is_believed_in_the_stated_time(step, accept_after, readings):
    """home-assistant/core#21332"""
    values = room(3000)
    values[2000:] += step
    result = screen(values, 1500, accept_after=accept_after)
    assert result.rejected[2000:2020].all()
    assert Reason.NEW_LEVEL in result.reason[1998 + readings : 2002 + readings]
    assert result.rejected[2002 + readings :].mean() < 0.01


@pytest.mark.parametrize("decimals", [1, 3])
def test_a_modest_step_to_a_flat_level_is_believed_too(decimals):
    values = np.random.default_rng(0).normal(20, 0.05, 3000).round(decimals)
    values[2000:] = 22
    rejected = screen(values, 1500, accept_after=600).rejected
    assert rejected[2000]
    assert not rejected[2015:].any()


def test_a_bogus_first_reading_does_not_condemn_the_rest():
    """home-assistant/core#13363"""
    values = room(400)
    values[0] = 4000
    for readings in (values, [4000] + [20] * 400):
        assert not screen(readings).rejected[1:].any()


def test_a_glitch_never_becomes_the_expected_value():
    """home-assistant/core#116226"""
    result = screen([1, 2, 100, 3])
    assert np.nanmax(result.expected) <= 3
    assert not result.rejected[3]


@pytest.mark.parametrize("glitch", [-100, 327.7, 1e6])
@pytest.mark.parametrize(("history", "at"), [(1000, 1200), (0, 1200), (0, 30), (0, 5)])
@pytest.mark.parametrize("sensors", [1, 3])
def test_absurd_values_are_rejected_at_once(glitch, history, at, sensors):
    """Koenkk/zigbee2mqtt#798"""
    values = room(at + 50, sensors)
    values[at, 0] = glitch
    result = screen(values, history)
    assert (result.flag[at, 0], result.reason[at, 0]) == (Flag.BAD, Reason.OUT_OF_RANGE)
    assert result.rejected[at - 5 :].sum() == 1


@pytest.mark.parametrize("code", [327.7, 85.0])
@pytest.mark.parametrize(("history", "start"), [(1000, 1200), (0, 200), (0, 30)])
def test_an_error_code_never_becomes_normal(code, history, start):
    """Koenkk/zigbee2mqtt#15173"""
    values = room(8000, level=-18)
    values[start:7000] = code
    result = screen(values, history, accept_after=600)
    assert result.rejected[start:7000].all()
    assert result.rejected[7000:].mean() < 0.03


def test_an_error_code_that_fills_the_history_is_still_rejected():
    assert screen([327.7] * 500, hindsight=True).rejected.all()


def test_an_unknown_error_code_is_not_mistaken_for_a_coarse_sensors_long_runs():
    values = (2 * room(5000, noise=0)).round() / 2
    values[3000:] = 85
    assert screen(values, 2500, accept_after=600).rejected[3000:].all()


@pytest.mark.parametrize("history", [0, 300, 900])
@pytest.mark.parametrize("lively_at_first", [False, True])
def test_one_step_after_a_constant_stretch_is_credible(history, lively_at_first):
    """tomquist/AstraMeter#587"""
    values = room(1001, noise=0.1).round(1)
    values[300 * lively_at_first :] = values[299]
    values[-1] += 0.1
    result = screen(values, history)
    assert not result.rejected[-1]
    assert np.isfinite(result.score).all()


def test_a_stuck_sensor_is_caught_among_missing_values():
    """ioos/ioos_qc#68"""
    values = room(2400)
    values[2000:] = values[2000]
    values[1::2] = np.nan
    result = screen(values, 1500)
    assert (result.reason[2080::2] == Reason.STUCK).all()
    assert (result.flag[1501::2] == Flag.MISSING).all()


def test_duplicate_and_late_readings_get_a_verdict_and_teach_nothing():
    """ioos/glider-dac#371"""
    time, series, value = history = as_readings(room(500))
    model = fitted(history, names_for(1))
    before = model.site.copy()
    times = time[-1] - MINUTE * np.array([0, 3, 4])
    judgement = model.judge(times, series[:3], np.array([value[-1], value[-3], 1e6]))
    assert judgement.reason.tolist() == [Reason.DUPLICATE, Reason.LATE, Reason.OUT_OF_RANGE]
    before["late_streak"] = 2
    assert model.site.tobytes() == before.tobytes()


@pytest.mark.parametrize("history", [0, 400])
def test_verdicts_do_not_depend_on_batches_or_on_what_follows(history):
    """yzhao062/pyod#604"""
    values = room(900, 4)
    values[600:700, 1] += 2
    whole, readings = screen(values, history), as_readings(values)
    model = fitted([column[: 4 * history] for column in readings], names_for(4))
    cuts = 4 * np.sort(np.random.default_rng(0).integers(history, 800, 60))
    batches = zip(
        *(np.split(column, [4 * history, *cuts])[1:-1] for column in readings), strict=True
    )
    scores = np.concatenate([model.judge(*batch).score for batch in batches])
    assert whole.rejected.any()
    assert np.array_equal(scores, whole.score.ravel()[4 * history : cuts[-1]])


@pytest.mark.parametrize("sensors", [1, 2, 4])
@pytest.mark.parametrize("offset", [-2, 1.5, 6])
def test_a_long_offset_is_flagged_to_its_end(sensors, offset):
    """online-ml/river#260"""
    values = room(2500, sensors)
    values[2000:2200, 0] += offset
    result = screen(values, 1500)
    assert result.rejected[2000:2200, 0].all()
    assert result.rejected.sum() <= 205
    assert np.abs(result.expected - room(2500, sensors))[2000:2200, 0].max() < 1
