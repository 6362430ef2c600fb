"""Fitting, storing and dividing."""

import numpy as np
import pytest

from reedbed.sensors._default import Auto
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, Options, Roster
from tests.sensors.default.bench import as_readings, fitted, names_for, room, screen
from tools.train_scorer.samples import inject_faults
from tools.train_scorer.simulation import simulate_site

pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def site():
    """One that no training run saw."""
    return simulate_site(np.random.default_rng(2**40), 500_000)


def fit_past(site, **options):
    return Auto.fit(site.roster, *site.history, Options(**options))


def counts_on(site, model, hindsight=False):
    """Faulty readings caught and missed, and false alarms."""
    readings, touched, cost = inject_faults(np.random.default_rng(0), site, site.future)
    later = readings.take(site.future)
    judgement = model.review(site.roster, *later) if hindsight else model.judge(*later)
    rejected = judgement.flag > LAST_CREDIBLE_FLAG
    faulty, sound = (touched & (cost > 0))[site.future], ~touched[site.future]
    return (rejected & faulty).sum(), (~rejected & faulty).sum(), (rejected & sound).sum()


@pytest.mark.parametrize(("hindsight", "least_f1"), [(True, 0.6), (False, 0.55)])
def test_the_shipped_weights_find_faults_on_a_new_site(site, hindsight, least_f1):
    caught, missed, false = counts_on(site, fit_past(site), hindsight)
    assert 2 * caught / (2 * caught + missed + false) > least_f1
    assert false / site.future.sum() < 0.01


def test_the_dial_trades_false_alarms_for_misses(site):
    rates = (0.0005, 0.005, 0.05)
    caught, _, false = np.transpose(
        [counts_on(site, fit_past(site, false_alarm_rate=r)) for r in rates]
    )
    assert caught[0] < caught[1] < caught[2]
    assert 2 * false[0] < false[1] < false[2] / 2


@pytest.mark.parametrize("sensors", [1, 4])
def test_faults_in_the_history_are_not_learnt_as_normal(sensors):
    values, faulty = room(4000, sensors), np.zeros((4000, sensors), bool)
    for ticks, error in ((np.s_[0:1], 4000), (np.s_[700:850], 4), (np.s_[1500::1100], 8)):
        values[ticks, 0] += error
        faulty[ticks, 0] = True
    values[2500:2900, 0], faulty[2500:2900, 0] = -50, True
    rejected = screen(values, hindsight=True).rejected
    assert rejected[faulty].mean() > 0.98
    assert rejected[~faulty].mean() < 0.01


def test_a_sensor_that_fails_for_the_last_third_of_its_history_is_caught():
    values = room(3000, 4)
    values[2000:, 0] += 3
    rejected = screen(values, hindsight=True).rejected
    assert rejected[2000:, 0].mean() > 0.98
    assert rejected[:2000].mean() < 0.01


@pytest.mark.parametrize("ticks", [1, 2, 11, 13, 40])
def test_a_very_short_history_is_no_obstacle(ticks):
    assert screen(room(600, 3), ticks).rejected.mean() < 0.02


def test_the_order_within_a_tick_changes_no_verdict():
    values = room(1500, 8)
    values[900:1000, :2] += 2
    time, series, value = as_readings(values)
    shuffled = np.lexsort((np.random.default_rng(0).random(len(time)), time))
    model = fitted((time[:0], series[:0], value[:0]), names_for(8))
    scores = model.judge(time[shuffled], series[shuffled], value[shuffled]).score
    assert np.array_equal(scores, screen(values).score.ravel()[shuffled])


def test_a_roster_may_grow_as_series_appear():
    values = room(1200, 7)
    for sensor in range(7):
        values[: 100 * sensor, sensor] = np.nan
    present = ~np.isnan(values.ravel())
    time, series, value = (column[present] for column in as_readings(values))
    roster, scores = Roster(), []
    model = Auto.fit(roster, time[:0], series[:0], value[:0], Options())
    for tick in np.split(np.arange(len(time)), np.flatnonzero(np.diff(time)) + 1):
        roster.number(*names_for(7)[series[tick].max()])
        model.grow(roster)
        scores.append(model.judge(time[tick], series[tick], value[tick]).score)
        model = Auto.from_arrays(roster, model.arrays(), Options()) if tick[0] % 97 == 0 else model
    assert np.array_equal(np.concatenate(scores), screen(values).score.ravel()[present])


def test_parts_join_into_the_whole(site):
    model, area = fit_past(site), site.roster.area
    parts = [model.part(np.flatnonzero(area == code)) for code in np.unique(area)]
    for name, array in Auto.join(parts).arrays().items():
        assert array.tobytes() == model.arrays()[name].tobytes()


@pytest.mark.parametrize("field", ["next_peer", "candidate", "sampled", "witness", "links"])
def test_damaged_arrays_are_refused(field):
    arrays = fitted(as_readings(room(100, 2)), names_for(2)).arrays()
    if field == "links":
        arrays[field] = arrays[field][:, :-1]
    else:
        arrays["links" if field == "witness" else "series"][field] = -99
    with pytest.raises(ValueError, match=r"layout|does not hold"):
        Auto.from_arrays(Roster(names_for(2)), arrays, Options())


def test_a_hundred_thousand_series_take_under_two_kilobytes_each():
    result = screen(room(3, 100_000))
    assert not result.rejected.any()
    assert sum(array.nbytes for array in result.model.arrays().values()) < 2000 * 100_000
