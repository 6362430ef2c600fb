"""Fitting, storing, dividing and training."""

import numpy as np
import pytest

from reedbed.sensors.auto import Auto, network
from reedbed.sensors.auto.evidence import INPUTS
from reedbed.sensors.auto.training import adapting, descent, rehearsal
from reedbed.sensors.auto.training.sites import simulate_site
from reedbed.sensors.method import Options, Roster
from tests.sensors.auto.bench import as_readings, fitted, names_for, room, screen


@pytest.fixture(scope="module")
def site():
    """One that no training run saw."""
    return simulate_site(np.random.default_rng(2**40), 500_000)


def fit_past(site, weights=None, **options):
    if weights is None:
        return Auto.fit(site.roster, *site.history, Options(**options))
    return Auto.fit_with(weights, site.roster, site.history, Options(**options))


def counts_on(site, model):
    rng = np.random.default_rng(0)
    return rehearsal.rehearse(model, site, rehearsal.spoil(site, rng), rng).counts


def test_the_shipped_weights_find_faults_on_a_new_site(site):
    counts = counts_on(site, fit_past(site))
    assert rehearsal.f1(counts) > 0.55
    assert counts[2] / site.future.sum() < 0.02


def test_the_dial_trades_false_alarms_for_misses(site):
    rates = (0.0005, 0.005, 0.05)
    caught, _, false = np.transpose(
        [counts_on(site, fit_past(site, false_alarm_rate=r)) for r in rates]
    )
    assert caught[0] < caught[1] < caught[2]
    assert 1.3 * false[0] < false[1] < false[2] / 1.3


@pytest.mark.parametrize("sensors", [1, 4])
def test_faults_in_the_history_are_not_learnt_as_normal(sensors):
    values, faulty = room(4000, sensors), np.zeros((4000, sensors), bool)
    for ticks, error in ((np.s_[0:1], 4000), (np.s_[700:850], 4), (np.s_[1500::1100], 8)):
        values[ticks, 0] += error
        faulty[ticks, 0] = True
    values[2500:2900, 0], faulty[2500:2900, 0] = -50, True
    rejected = screen(values, itself=True).rejected
    assert rejected[faulty].mean() > 0.98
    assert rejected[~faulty].mean() < 0.01


def test_a_sensor_that_fails_for_the_last_third_of_its_history_is_caught():
    values = room(3000, 4)
    values[2000:, 0] += 3
    rejected = screen(values, itself=True).rejected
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


@pytest.mark.parametrize("field", ["next_peer", "crowd", "nature", "witness", "weights"])
def test_damaged_arrays_are_refused(field):
    arrays = fitted(as_readings(room(100, 2)), names_for(2)).arrays()
    if field == "weights":
        arrays[field] = arrays[field][:-1]
    else:
        arrays["links" if field == "witness" else "series"][field] = 99
    with pytest.raises(ValueError, match=r"layout|does not hold"):
        Auto.from_arrays(Roster(names_for(2)), arrays, Options())


def test_a_hundred_thousand_series_take_under_a_kilobyte_each():
    result = screen(room(3, 100_000))
    arrays = result.model.arrays()
    assert not result.rejected.any()
    assert arrays["series"].nbytes + arrays["links"].nbytes < 1000 * 100_000


def test_the_compiled_network_matches_plain_matrix_products():
    readings = as_readings(room(700, 3))
    model = fitted([column[:1500] for column in readings], names_for(3))
    log = np.full((600, INPUTS), np.nan, np.float32)
    score = model.judge_and_log(tuple(column[1500:] for column in readings), log).score
    asked = ~np.isnan(log[:, 0])
    signal = log[asked].astype(float)
    for layer in network.layers(model.weights):
        sums = signal @ layer[:-1] + layer[-1]
        signal = np.maximum(sums, 0)
    assert asked.sum() > 50
    assert score[asked] == pytest.approx(1 / (1 + np.exp(-sums[:, 0])), rel=1e-3)


def adapted_weights(values):
    return fitted(as_readings(values), names_for(values.shape[1]), adapt=True).weights


@pytest.fixture
def brief_adaptation(monkeypatch):
    monkeypatch.setattr(adapting, "READINGS_A_ROUND", 60_000)
    monkeypatch.setattr(adapting, "STEPS_A_ROUND", 500)
    monkeypatch.setattr(adapting, "ROUNDS", 2)


@pytest.mark.usefixtures("brief_adaptation")
def test_adapting_keeps_weights_that_do_better(monkeypatch):
    raw = descent.initial_weights(np.random.default_rng(0))
    monkeypatch.setattr(network, "shipped_weights", lambda: raw)
    monkeypatch.setattr(adapting, "RATE", 0.005)
    assert not np.array_equal(adapted_weights(room(4000, 4)), raw)


@pytest.mark.usefixtures("brief_adaptation")
def test_adapting_discards_weights_that_do_worse(monkeypatch):
    monkeypatch.setattr(adapting, "descend", lambda weights, *_: -weights)
    assert np.array_equal(adapted_weights(room(4000, 4)), network.shipped_weights())


@pytest.mark.parametrize("ticks", [0, 1, 200])
def test_adapting_leaves_a_history_that_is_too_short_to_check(ticks):
    assert np.array_equal(adapted_weights(room(ticks, 2)), network.shipped_weights())


def test_rehearsal_teaches_a_raw_network(site, monkeypatch):
    monkeypatch.setattr(rehearsal, "SITES_A_ROUND", 2)
    monkeypatch.setattr(rehearsal, "STEPS_A_ROUND", 1500)
    *_, (weights, _) = rehearsal.rehearse_on_simulation(rounds=2, seed=0)
    assert rehearsal.f1(counts_on(site, fit_past(site, weights))) > 0.35
