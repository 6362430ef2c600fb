import numpy as np

from reedbed.traffic._traces.timers import find_timers
from tests.traffic.traces.handmade import DAY, HOUR, exchanges, moments, trace_of


def test_timers_are_found_and_events_of_the_same_sizes_are_left_out():
    rng = np.random.default_rng(0)
    fast, slow = np.arange(7, DAY, 60), np.arange(30, DAY, HOUR)
    irregular = rng.choice(fast, 10, replace=False) + 20
    parts = [exchanges(np.append(fast, irregular), [85, -89], rng), exchanges(slow, [350], rng)]
    found = find_timers(trace_of(parts, DAY))
    assert [(round(t.period), len(t.exchanges)) for t in found] == [(60, len(fast)), (HOUR, 24)]


def test_a_timer_with_jitter_keeps_all_its_exchanges():
    rng = np.random.default_rng(0)
    onsets = (240 + rng.choice([0, 0, 0, 5, 9], 300)).cumsum()
    (timer,) = find_timers(trace_of([exchanges(onsets, [99, -60], rng)], DAY))
    assert len(timer.exchanges) == len(onsets)


def test_random_traffic_has_no_timer():
    rng = np.random.default_rng(0)
    assert not find_timers(trace_of([exchanges(moments(2000), [85, -89], rng)], DAY))
