"""Traces laid out exactly, for tests that must know every size and the time of every event."""

import numpy as np

from reedbed.traffic import Trace
from reedbed.traffic._traces.table import trace_table

START, HOUR, DAY = 1_700_000_000.0, 3600, 86_400


def exchanges(onsets, tokens, rng):
    """Rows of time and signed size: the same few packets at each onset."""
    waits = rng.lognormal(-4, 0.5, (len(onsets), len(tokens))).cumsum(axis=1)
    times = np.asarray(onsets)[:, None] + waits - waits[:, :1]
    return np.column_stack([times.ravel(), np.tile(tokens, len(onsets))])


def trace_of(parts, seconds):
    time, tokens = np.vstack(parts).T
    order = np.argsort(time, kind="stable")
    time, tokens = (START + time[order]).round(6), tokens[order].astype(np.int64)
    return Trace(time, abs(tokens), tokens > 0, START, START + seconds).between(
        START, START + seconds
    )


def device(period, heartbeat, burst, events, seconds=DAY, seed=0):
    """`events` are in seconds from the start. Each is a burst of its own length."""
    rng = np.random.default_rng(seed)
    onsets = np.arange(rng.uniform(0, period), seconds, period)
    parts = [exchanges(onsets + rng.normal(0, period / 3000, len(onsets)), heartbeat, rng)]
    parts += [exchanges([at], np.tile(burst, rng.integers(8, 20)), rng) for at in events]
    return trace_of(parts, seconds)


def moments(count, seconds=DAY, seed=0):
    return np.sort(np.random.default_rng(seed).uniform(0.02, 0.98, count)) * seconds


EVENTS = moments(8, seed=1)


def camera(events=EVENTS, seconds=DAY, period=45):
    return device(period, [131, -97, 66], [1514, 1514, -66, 900], events, seconds, seed=1)


def speaker(seconds=DAY, period=70, uses=20):
    return device(period, [250, -72], [-1300, 78, -640], moments(uses, seconds, 2), seconds, seed=2)


def saved(trace, path):
    trace_table(trace).write_csv(path)
    return path


def bursts_near(trace, times, within):
    """Whether one of the speaker's large packets lies near each time."""
    large = trace.time[trace.size == 1300]
    return np.abs(large - np.asarray(times)[:, None]).min(axis=1) <= within
