"""The fault injector."""

import numpy as np
import pytest

from reedbed._simulate.faults import Fault, inject
from reedbed.sensors._method import Roster
from tests.sensors.default.bench import as_readings, names_for, room

ROSTER = Roster(names_for(3, "east") + names_for(3, "west"))
TIME, SERIES, VALUE = as_readings(np.hstack([room(4000, 3), room(4000, 3, seed=1, level=17)]))


@pytest.mark.parametrize("kind", Fault)
def test_every_change_is_recorded_and_none_comes_before_the_start(kind):
    start = int(TIME[len(TIME) // 2])
    spoilt = inject(ROSTER, TIME, SERIES, VALUE, kinds=[kind], share=0.03, start=start)
    touched = spoilt.fault == kind
    assert spoilt.harmful.any()
    assert np.array_equal(spoilt.value[~touched], VALUE[~touched])
    assert np.array_equal(spoilt.event >= 0, touched)
    assert np.array_equal(spoilt.error > 0, spoilt.value != VALUE)
    assert TIME[touched].min() > start
    assert 0.03 <= 2 * touched.mean() < 0.07


def test_the_seed_decides_the_faults():
    first, again, other = (inject(ROSTER, TIME, SERIES, VALUE, seed=s).value for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("values", [np.zeros((0, 6)), np.ones((500, 6)), room(20, 6)])
def test_empty_constant_and_short_series_are_left_alone(values):
    assert not inject(ROSTER, *as_readings(values)).fault.any()
