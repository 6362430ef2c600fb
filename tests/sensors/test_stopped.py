from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from reedbed import sensors
from tests.sensors.building import at, building


@pytest.mark.compiled
def test_a_device_that_stops_has_an_episode_and_the_worst_health():
    readings = building(400).filter((pl.col("device") != "west-1") | (pl.col("time") < at(100)))
    checked = sensors.check(readings)
    stopped = checked.episodes.filter(reason="stopped")
    assert stopped["device", "start", "end", "ongoing", "readings"].unique().rows() == [
        ("west-1", at(99), at(399), True, 300)
    ]
    assert checked.health["device", "health", "unsent"].row(0) == ("west-1", 0.25, 600)
    assert "1 device stopped reporting." in checked.describe()


@pytest.mark.compiled
def test_an_area_that_was_logged_for_a_shorter_time_has_not_stopped():
    readings = building(400).filter((pl.col("area") == "east") | (pl.col("time") < at(100)))
    assert sensors.check(readings).summary()["stopped_devices"] == 0


def has_stopped(ticks, end):
    gaps = [later - earlier for earlier, later in pairwise(ticks)]
    return len(ticks) >= 20 and end - ticks[-1] > max(3 * max(gaps), 10 * np.mean(gaps))


@pytest.mark.parametrize("seed", range(4))
def test_a_silence_is_measured_by_the_devices_own_habits(seed):
    rng = np.random.default_rng(seed)
    clocks = {str(n): rng.geometric(0.2, rng.integers(10, 60)).cumsum().tolist() for n in range(30)}
    end = max(ticks[-1] for ticks in clocks.values())
    rows = [(at(tick), name, "door", 0.0) for name, ticks in clocks.items() for tick in ticks]
    readings = pl.DataFrame(rows, ["time", "device", "kind", "value"], orient="row")
    expected = {name for name, ticks in clocks.items() if has_stopped(ticks, end)}
    assert set(sensors.check(readings).episodes["device"]) == expected != set()
