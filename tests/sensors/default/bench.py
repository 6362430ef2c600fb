"""Run the default method on a grid of values: a row a tick, a column a sensor."""

from types import SimpleNamespace

import numpy as np

from reedbed.sensors._default import Auto
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, Options, Roster

MINUTE = 60 * 10**9
A_MONDAY = np.datetime64("2025-01-06", "ns").astype(np.int64)


def room(ticks, sensors=1, *, seed=0, level=21.0, noise=0.03):
    """Temperatures that share a slow course, each with an offset and noise of its own."""
    rng = np.random.default_rng(seed)
    course = np.sin(np.arange(ticks) / 230) + rng.normal(0, 0.005, ticks).cumsum()
    values = level + course[:, None] + rng.normal(0, 0.3, sensors)
    return (values + rng.normal(0, noise, (ticks, sensors))).round(2)


def names_for(sensors, area="room"):
    return [(area, f"sensor {number}", "temperature") for number in range(sensors)]


def as_readings(grid, step=MINUTE):
    ticks, sensors = grid.shape
    time = np.repeat(A_MONDAY + step * np.arange(ticks), sensors)
    return time, np.tile(np.arange(sensors, dtype=np.int32), ticks), grid.astype(float).ravel()


def fitted(readings, names, **options):
    return Auto.fit(Roster(names), *readings, Options(**options))


def screen(grid, history=0, *, names=None, step=MINUTE, hindsight=False, **options):
    """Fit on the first `history` ticks, and judge the rest; the results are grids too."""
    grid = np.reshape(grid, (len(grid), -1))
    readings, cut = as_readings(grid, step), history * grid.shape[1]
    names = names or names_for(grid.shape[1])
    model = fitted([column[:cut] for column in readings], names, **options)
    later = [column[cut:] for column in readings]
    judgement = model.review(Roster(names), *later) if hindsight else model.judge(*later)
    # The history's rows are zeros, so that ticks keep their numbers.
    flag, reason, score, expected = (
        np.append(np.zeros(cut, column.dtype), column).reshape(grid.shape)
        for column in judgement[:4]
    )
    rejected = flag > LAST_CREDIBLE_FLAG
    return SimpleNamespace(
        flag=flag, reason=reason, score=score, expected=expected, rejected=rejected, model=model
    )
