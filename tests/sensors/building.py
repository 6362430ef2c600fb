"""A small simulated building, ways to spoil it, and a cluster to check it on."""

import pickle
from concurrent.futures import Executor, Future

import numpy as np
import polars as pl

from reedbed._simulate.rooms import START, STEP, simulate_readings


class Forgetful(Executor):
    """Like a cluster at its worst: tasks travel by pickle, and each is run twice."""

    def submit(self, function, /, *arguments):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        function(*arguments)
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(function(*arguments))))
        return future


def at(tick):
    return START + tick * STEP


def building(ticks=1200, areas=("east", "west"), devices=3, seed=0):
    rng, rooms = np.random.default_rng(seed), dict.fromkeys(areas, 4)
    return simulate_readings(rng, ticks, rooms, range(devices), ("humidity", "temperature"))


def during(device, first, last, kind="temperature"):
    of_series = (pl.col("device") == device) & (pl.col("kind") == kind)
    return of_series & pl.col("time").is_between(at(first), at(last))


def spoil(readings, where, value):
    return readings.with_columns(value=pl.when(where).then(value).otherwise("value"))


def history_and_spoilt():
    """Later, east-1 reads 6 degrees high for 60 ticks, and west-2 sends nothing for 20."""
    readings = spoil(building(), during("east-1", 900, 959), pl.col("value") + 6)
    readings = spoil(readings, during("west-2", 1000, 1019), None)
    return readings.filter(pl.col("time") < at(800)), readings.filter(pl.col("time") >= at(800))
