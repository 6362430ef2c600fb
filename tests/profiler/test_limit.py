"""When a device is called unknown. All data is simulated."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from reedbed import profiler
from reedbed._core.errors import InputError

pytestmark = pytest.mark.compiled
WIDTH, ROWS = 24, 12
HABITS = np.random.default_rng(0).normal(size=(12, WIDTH))


def day(number, devices, noise=0.03, habits=HABITS):
    """Each device's rows lie around its own habits."""
    device = np.repeat(list(devices), ROWS)
    rows = habits[device] + np.random.default_rng(number).normal(0, noise, (len(device), WIDTH))
    names = pl.Series([f"device {code}" for code in device])
    return pl.DataFrame(rows).with_columns(capture=pl.lit(f"day {number}"), mac=names, device=names)


def rates(model, table, **options):
    """The shares of known devices that are named, and of strangers that are called unknown."""
    found = profiler.identify(table, model=model, **options).devices
    is_known = pl.col("mac").is_in(model.names)
    known, strangers = found.filter(is_known), found.filter(~is_known)
    return (known["identified"] == known["mac"]).mean(), (
        strangers["identified"] == "unknown"
    ).mean()


def trained(*days):
    return profiler.train(pl.concat(days), label="device", repair=False)


@pytest.mark.parametrize("odd_days", [0, 1, 2])
@pytest.mark.parametrize("odd_devices", [1, 8])
def test_odd_training_captures_do_not_switch_unknown_off(odd_days, odd_devices):
    usual = [day(number, range(8)) for number in range(3)]
    odd_habits = np.random.default_rng(1).normal(size=(2, *HABITS.shape))
    odd = [day(10 + n, range(odd_devices), habits=odd_habits[n]) for n in range(odd_days)]
    assert rates(trained(*usual, *odd).profiler, day(20, range(12))) == (1, 1)


@pytest.fixture(scope="module")
def overlapping():
    """Devices so alike, and so changeable, that no limit is free of mistakes."""
    habits = np.random.default_rng(2).normal(size=(60, WIDTH))
    habits[30:] = habits[:30] + np.random.default_rng(3).normal(0, 0.03, (30, WIDTH))
    noises = np.linspace(0.02, 0.1, 6)
    known = [*range(20), *range(30, 40)]  # Two in three have a sibling among the rest...
    strangers = [*range(40, 50), *range(20, 25)]  # ...and so have two in three of these.
    training = trained(*(day(n, known, noise, habits) for n, noise in enumerate(noises)))
    later = [day(10 + n, known + strangers, noise, habits) for n, noise in enumerate(noises)]
    return training, pl.concat(later)


@pytest.mark.parametrize("limit", [0.5, 0.7, 1, 2])
def test_the_expected_rates_come_true(overlapping, limit):
    training, later = overlapping
    expected = training.profiler.expected_rates(limit)
    assert rates(training.profiler, later, unknown_above=limit) == pytest.approx(
        (expected["known_named"], expected["strangers_unknown"]), abs=0.1
    )


def test_the_limit_trades_known_devices_for_strangers(overlapping):
    training, later = overlapping
    strict, usual, off = (
        rates(training.profiler, later, unknown_above=limit) for limit in (0.4, 1, np.inf)
    )
    assert strict[0] < usual[0] <= off[0]
    assert strict[1] > usual[1] > off[1] == 0


def test_the_rates_are_reported_and_stored(overlapping, tmp_path):
    training, _ = overlapping
    training.profiler.save(tmp_path / "m.npz")
    stored = profiler.Profiler.load(tmp_path / "m.npz").expected_rates()
    assert stored in training.summary()["expected_rates"]
    assert f"{stored['strangers_unknown']:.0%} of strangers" in repr(training)


def test_a_profiler_stored_without_rates_claims_none():
    path = Path(__file__).parents[1] / "stored/0.1.0/profiler-forest.npz"
    assert profiler.Profiler.load(path).expected_rates() is None


def test_classes_that_cannot_be_told_apart_keep_their_rows_known():
    def noise(seed):
        rows = pl.DataFrame(np.random.default_rng(seed).normal(size=(900, 6)))
        return rows.with_columns(kind=pl.int_range(pl.len()) % 9)

    model = profiler.train(noise(0), label="kind", repair=False).profiler
    assert (profiler.identify(noise(1), model=model).table["identified"] == "unknown").mean() < 0.02


def test_identical_rows_are_known():
    table = pl.DataFrame({"a": [1.0] * 40, "kind": ["x", "y"] * 20})
    model = profiler.train(table, label="kind", repair=False).profiler
    assert profiler.identify(table, model=model).table["strangeness"].max() == 0


@pytest.mark.parametrize("limit", [0, -1, np.nan])
def test_an_impossible_limit_is_refused(overlapping, limit):
    with pytest.raises(InputError, match="`unknown_above`"):
        profiler.identify(overlapping[1], model=overlapping[0].profiler, unknown_above=limit)


def test_few_known_rows_are_given_up_where_classes_lie_close():
    def rows(seed):
        rng, kind = np.random.default_rng(seed), np.arange(1500) % 3
        noise = rng.normal(size=(1500, WIDTH)) * rng.lognormal(-1.5, 1, (1500, 1))
        return pl.DataFrame(HABITS[kind] + noise).with_columns(kind=kind)

    model = profiler.train(rows(0), label="kind", repair=False).profiler
    assert (profiler.identify(rows(1), model=model).table["identified"] == "unknown").mean() < 0.02
