"""Faults and real events of the kinds that sites have, through `sensors.check`."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import sensors
from tests.sensors.default.bench import MINUTE, as_readings, room

pytestmark = pytest.mark.compiled
HOUR = 60 * MINUTE
both_ways = pytest.mark.parametrize("causal", [False, True])


def table(grid, kind="channel 1", step=5 * MINUTE):
    time, series, value = as_readings(np.reshape(grid, (len(grid), -1)), step)
    columns = {"time": time.astype("datetime64[ns]"), "device": series.astype(str), "value": value}
    return pl.DataFrame(columns).with_columns(kind=pl.lit(kind))


def reasons(grid, kind="channel 1", step=5 * MINUTE, **options):
    """Why each reading was rejected, or "" if it was not."""
    verdicts = sensors.check(table(grid, kind, step), **options).verdicts
    found = np.where(verdicts["credible"], "", verdicts["reason"].cast(pl.String))
    return found.reshape(np.shape(grid))


def rejected(grid, *arguments, **options):
    return reasons(grid, *arguments, **options) != ""


def lively(ticks, sensors=1, seed=0):
    return room(ticks, sensors, seed=seed) + (3 * np.sin(np.arange(ticks) / 46)).round(2)[:, None]


def test_a_freeze_is_marked_from_its_first_reading_and_live_soon_after():
    values = lively(3000)
    values[1000:1700] = values[1000]
    assert np.flatnonzero(reasons(values) == "stuck").tolist() == list(range(1000, 1700))
    live = rejected(values, causal=True)
    assert not live[:1001].any()
    assert live[1040:1700].all()
    assert not live[1700:].any()


def test_a_freeze_at_the_highest_value_of_a_short_life_is_no_saturation():
    values = lively(900).ravel()
    peak = values[:200].argmax()
    values[peak:] = values[peak]
    assert (reasons(values)[peak:] == "stuck").all()


def test_a_file_that_is_frozen_throughout_is_caught_by_a_model():
    values = lively(2300)
    values[2000:] = values[1999]
    readings = table(values)
    checked = sensors.check(readings[2000:], model=sensors.fit(readings[:2000]))
    assert checked.reasons == {"stuck": 300}


@both_ways
def test_a_dead_anemometer_is_stuck_but_a_calm_is_not(causal):
    rng = np.random.default_rng(0)
    weather = np.convolve(rng.normal(size=6039), np.hanning(40), "valid") / 2
    values = np.maximum(2 + weather + rng.normal(0, 0.3, 6000), 0).round(1)
    values[4000:5500] = 0
    found = rejected(values, "wind speed", causal=causal)
    assert found[4300:5500].all()
    assert found[:4000].mean() < 0.005


@both_ways
@pytest.mark.parametrize("rest", [0, 14.5])
def test_equipment_may_rest_at_any_level_on_a_schedule(rest, causal):
    values = lively(14 * 288).ravel()
    values[np.arange(len(values)) % 288 > 200] = rest
    assert rejected(values, causal=causal)[causal * 4 * 288 :].mean() < 0.005


@both_ways
def test_saturation_is_no_freeze(causal):
    values = np.minimum(90 + 2.5 * (lively(4000) - 21), 98).round(1)
    assert rejected(values, causal=causal).mean() < 0.005


def test_a_plateau_that_is_reached_and_left_smoothly_is_no_freeze():
    tick = np.arange(3000)
    progress = np.cumsum(np.clip(np.abs(tick - 1500) / 100 - 2, 0, 1))
    assert not rejected((20 + 5 * np.sin(progress / 150)).round(2)).any()


@both_ways
def test_a_resolution_that_differs_over_the_range_is_no_freeze(causal):
    values = lively(5000).ravel()
    values = np.where(values > 22, (2 * values).round() / 2, values)
    assert rejected(values, causal=causal).mean() < 0.01


@both_ways
@pytest.mark.parametrize("sensors", [1, 3])
@pytest.mark.parametrize("decimals", [0, 1])
def test_an_export_may_lose_decimals(decimals, sensors, causal):
    values = lively(4000, sensors)
    values[2500:] = values[2500:].round(decimals)
    assert rejected(values, causal=causal).mean() < 0.002


@both_ways
@pytest.mark.parametrize("kind", ["depth", "Pegel 3"])
def test_floods_are_kept(kind, causal):
    rng, since = np.random.default_rng(0), np.arange(400)
    values = 0.25 + rng.normal(0, 0.003, 4000)
    for start, height in ((900, 0.6), (2000, 2.0), (3100, 1.1)):
        values[start : start + 400] += height * (1 - np.exp(-since / 5)) ** 2 * np.exp(-since / 60)
    assert rejected(values.round(3), kind, causal=causal)[values > 0.35].mean() < 0.05


@both_ways
@pytest.mark.parametrize("kind", ["rain", "sademäärä"])
def test_showers_are_kept(kind, causal):
    rng = np.random.default_rng(0)
    wet = np.convolve(rng.random(4000) < 0.003, np.hanning(14), "same")
    assert not rejected(0.2 * rng.poisson(6 * wet), kind, causal=causal).any()


@pytest.mark.parametrize("kind", ["wind direction", "tuuli"])
def test_a_direction_may_cross_north(kind):
    rng = np.random.default_rng(0)
    values = (rng.normal(0, 3, 3000).cumsum() + rng.normal(0, 8, 3000)).round() % 360
    assert not rejected(values, kind).any()


@both_ways
def test_impossible_values_are_rejected_unless_the_unit_must_differ(causal):
    humid = room(500, level=105)
    assert (reasons(humid, "humidity", causal=causal) == "impossible").all()
    assert not rejected(5 * humid, "humidity", causal=causal).any()


def test_a_fill_value_is_rejected_even_when_it_fills_most_rows():
    values = np.where(np.arange(1200) % 6 == 1, room(1200, level=2).ravel(), 99)
    assert np.array_equal(rejected(values), values == 99)


@pytest.mark.parametrize("share", [0.005, 0.2])
def test_glitches_are_no_habit_however_frequent(share):
    values = (room(3000, noise=0.01).ravel() + 3 * np.sin(np.arange(3000) / 90)).round(2)
    glitches = np.random.default_rng(1).random(3000) < share
    found = reasons(values + 0.6 * glitches)
    assert (found[glitches] == "glitch").mean() > 0.9
    assert (found[~glitches] != "").mean() < 0.01


def test_a_glitch_on_a_whole_bus_is_rejected_but_a_shared_event_is_not():
    values = room(2000, 4)
    values[500] += 17
    values[1200:1260] += 9
    assert np.flatnonzero(rejected(values).any(axis=1)).tolist() == [500]


def test_a_long_excursion_is_rejected_whole():
    values = lively(8000)
    values[3000:4000] -= 15
    assert np.flatnonzero(reasons(values) == "jump").tolist() == list(range(3000, 4000))


def test_a_total_that_dips_and_resumes_is_told_from_a_reset():
    totals = np.random.default_rng(0).uniform(0, 1, (10, 288)).cumsum(axis=1).ravel().round(2)
    totals[1000:1002] = 0
    assert np.flatnonzero(rejected(totals)).tolist() == [1000, 1001]


def year(seed=0):
    tick = np.arange(8760)[:, None]
    return room(8760, 5, seed=seed, noise=0.1) - (8 * np.cos(tick / 1394) + np.sin(tick / 3.82))


@both_ways
def test_months_of_drift_are_not_followed(causal):
    values = year()
    values[3000:, :2] += np.linspace(0, 1, 5760)[:, None] * [14, 11]
    found = reasons(values.round(2), step=HOUR, causal=causal)
    assert (found[6000 if causal else 4500 :, :2] == "drift").mean() > 0.98
    assert (found[:, 2:] != "").mean() < 0.002


def test_a_seasonal_difference_that_fades_is_no_drift():
    values = year()
    values[2500:6500, 0] += 6 * np.hanning(4000)
    assert rejected(values.round(2), step=HOUR).mean() < 0.002


@both_ways
def test_a_sensor_that_is_back_among_its_neighbours_is_believed_at_once(causal):
    values = room(6000, 4)
    values[2000:5000, 0] += 4
    found = rejected(values, causal=causal)
    assert found[2000:5000, 0].all()
    assert not found[5000:].any()


def test_a_lone_sensor_that_returns_to_its_old_level_is_believed_at_once():
    values = room(4000)
    values[2000:3000] += 5
    assert not rejected(values, causal=True)[2310:].any()


@both_ways
def test_a_model_from_winter_accepts_summer(causal):
    values = year()
    values[3000:] += np.linspace(-3, 3, 5)  # The sun reaches some sensors more than others.
    values[3000:] += 3 * np.sin(np.arange(5760) / 3.82)[:, None] * np.linspace(0, 1, 5)
    readings = table(values.round(2), step=HOUR)
    model = sensors.fit(readings[: 5 * 1000])
    checked = sensors.check(readings[5 * 4400 : 5 * 4600], model=model, causal=causal)
    assert checked.verdicts["credible"].mean() > 0.99


def test_causal_verdicts_are_a_cold_screens_whatever_follows():
    values = room(1500, 3)
    values[900:1000, 1] += 3
    readings = table(values).with_columns(pl.col("device").replace({"0": "z"}))
    whole = sensors.check(readings, causal=True).verdicts
    assert not whole["credible"].all()
    assert_frame_equal(sensors.check(readings[:2850], causal=True).verdicts, whole[:2850])
    assert_frame_equal(sensors.Screen().feed(readings, flush=True), whole)


@both_ways
def test_a_lone_series_is_never_said_to_have_witnesses(causal):
    values = room(3000)
    values[1000:1200] += np.linspace(0, 3, 200)[:, None]
    values[2000:2100] += 3
    episodes = sensors.check(table(values), causal=causal).episodes
    assert len(episodes)
    assert not episodes["explanation"].str.contains("witness").any()


def test_a_copy_of_a_rejected_reading_is_rejected_too():
    values = room(500)
    values[300] += 9
    readings = table(values)
    verdicts = sensors.check(pl.concat([readings, readings[299:301]])).verdicts
    assert verdicts["credible"][[299, 300, 500, 501]].to_list() == [True, False, True, False]


@both_ways
@pytest.mark.parametrize("dead", [np.s_[2000:], np.arange(4000) % 500 > 400], ids=["dies", "often"])
@pytest.mark.parametrize("kind", ["temperature", "humidity", "energy"])
def test_zero_is_a_fill_value_where_nothing_can_leap_to_it(kind, dead, causal):
    values = lively(4000).ravel()
    values = (5e4 + values.cumsum() / 20).round(1) if kind == "energy" else values + 20
    values[dead] = 0
    assert np.array_equal(rejected(values, kind, causal=causal), values == 0)


@both_ways
def test_a_temperature_may_be_zero(causal):
    values = np.maximum(lively(4000) - 19, 0).round(1)
    assert not rejected(values, "temperature", causal=causal).any()


@both_ways
def test_one_pump_may_stop_while_its_neighbours_run(causal):
    flows = 5 * lively(4000, 3)
    flows[2500:3500, 1] = 0
    pressures = np.where(flows > 0, room(4000, 3, level=6), 0)
    readings = pl.concat([table(flows, "flow"), table(pressures, "pressure")])
    assert sensors.check(readings, causal=causal).reasons == {}


def test_a_flow_that_drops_out_for_one_reading_has_not_stopped():
    flows = 5 * lively(3000)
    flows[2000] = 0
    assert np.flatnonzero(rejected(flows, "flow")).tolist() == [2000]


def test_a_file_may_end_during_one_of_a_tanks_rests():
    tick = np.arange(14 * 288)
    drawn = (tick % 288 > 84) & (tick % 288 < 216) & (tick // 288 % 7 < 5)
    assert not rejected((195 - 0.1 * drawn.cumsum()).round(1)).any()


@pytest.mark.parametrize("coarse", [np.s_[:2000], np.s_[2000:]], ids=["first", "last"])
def test_a_flicker_between_whole_numbers_is_no_glitch(coarse):
    values = room(4000, noise=0.05)
    values[coarse] = values[coarse].round()
    assert not rejected(values).any()


@pytest.mark.parametrize("creeps", [False, True])
def test_a_sensor_whose_error_had_been_forgiven_is_believed_once_mended(creeps):
    values = room(4000, 4)
    values[:3000, 0] += np.linspace(0, 6, 3000).round(2) if creeps else 8
    assert not rejected(values, causal=True)[3000:].any()
