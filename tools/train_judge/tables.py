"""Tables whose labels are true: simulated ones, and tasks made from public data."""

from functools import cache

import numpy as np
import polars as pl
from sklearn import datasets

from benchmarks.harness import real_data
from reedbed._io.read import read_table
from reedbed._learning.encoding import encode
from reedbed._simulate.faults import log_uniform
from tools.train_scorer.backgrounds import SITES

type Table = tuple[np.ndarray, np.ndarray]
type Random = np.random.Generator

MOST_ROWS = 5000
NARROW_SHARE, MIXED_SHARE, UNSEEN_SHARE = 0.38, 0.08, 0.12
TABLES = ("aalto_device", "room_occupancy")  # Those whose terms allow training.


def simulated_clusters(random: Random) -> Table:
    """Classes of one or many clusters, from far apart to hopelessly mixed."""
    classes = int(random.choice([2, 3, 4, 6, 10, 25], p=[0.35, 0.2, 0.15, 0.12, 0.1, 0.08]))
    dimensions = round(log_uniform(random, 3, 45))
    owner = np.repeat(np.arange(classes), random.integers(1, random.choice([2, 4, 16]), classes))
    shares = random.dirichlet(np.full(classes, log_uniform(random, 0.7, 30))) + 0.02 / classes
    weights = shares[owner] * random.dirichlet(np.full(len(owner), 2.0))
    weights *= (shares / np.bincount(owner, weights))[owner]
    centres = random.normal(size=(len(owner), dimensions))
    centres *= log_uniform(random, 1, 30) / np.sqrt(dimensions)
    for _ in range(random.choice([0, 0, 0, 1, 3])):  # One class passes for another in places.
        one, other = random.integers(len(owner), size=2)
        centres[one] = centres[other] + random.normal(0, log_uniform(random, 0.1, 1), dimensions)
    cluster = random.choice(len(owner), MOST_ROWS, p=weights / weights.sum())
    spread = random.lognormal(0, random.choice([0, 0.3, 0.7]), centres.shape)
    scatter = random.standard_t(random.choice([3, 100]), (MOST_ROWS, dimensions))
    features = centres[cluster] + spread[cluster] * scatter
    if random.random() < 0.3:
        mixing = random.normal(size=(dimensions, random.integers(1, 30)))
        features = features @ mixing + random.normal(0, 0.3, (MOST_ROWS, mixing.shape[1]))
    if random.random() < 0.4:  # Flags and counts.
        coarse = random.random(features.shape[1]) < random.uniform(0.3, 1.3)
        steps = features.std(axis=0) * random.uniform(0.3, 3, len(coarse))
        features = np.where(coarse, np.round(features / steps), features)
    useless = random.normal(size=(MOST_ROWS, random.choice([0, 0, 0, 2, 10])))
    if random.random() < 0.15:  # Like a port: each value is one cluster's, and their order is idle.
        each = round(log_uniform(random, 20, 1200) / len(owner)) + 1
        port = random.permutation(each * len(owner)).reshape(-1, each)
        ports = port[cluster, random.integers(each, size=MOST_ROWS)]
        features = np.column_stack([ports, random.permutation(features)[:, :12]])
    return np.hstack([features, useless]), owner[cluster]


def simulated_records(random: Random) -> Table:
    """Like packets and flows: a class has a few common kinds of record, and many rare ones."""
    classes = int(random.choice([2, 3, 5, 8, 15, 30], p=[0.35, 0.2, 0.15, 0.12, 0.1, 0.08]))
    columns, kinds = random.integers(6, 50), round(classes * log_uniform(random, 1.5, 25))
    owner = np.append(np.arange(classes), random.integers(classes, size=kinds - classes))
    shares = random.dirichlet(np.full(classes, log_uniform(random, 0.6, 20))) + 0.02 / classes
    weights = random.lognormal(0, random.uniform(0.5, 2), kinds)
    weights *= (shares / np.bincount(owner, weights))[owner]
    # In each column a kind has the usual value, its class's, or one of its own.
    choices = random.normal(size=(3, kinds, columns))
    choices[0], choices[1] = choices[0, 0], choices[1][owner]
    odds = random.dirichlet([random.uniform(0.5, 3), random.uniform(0.3, 2), 1], columns)
    picks = (random.random((kinds, columns, 1)) > odds.cumsum(axis=1)[:, :2]).sum(axis=2)
    centres = np.choose(picks, choices)
    for kind in np.flatnonzero(random.random(kinds) < random.choice([0, 0, 0.03, 0.1, 0.4])):
        centres[kind] = centres[random.choice(kinds, p=weights / weights.sum())]
    kind = random.choice(kinds, MOST_ROWS, p=weights / weights.sum())
    varies = random.random((kinds, columns)) < random.choice([0.03, 0.2, 0.6, 1])
    spread = varies * random.lognormal(np.log(log_uniform(random, 0.1, 1.2)), 0.7, varies.shape)
    features = centres[kind] + spread[kind] * random.standard_t(4, (MOST_ROWS, columns))
    steps = np.where(random.random(columns) < random.uniform(0.2, 0.9), 1.5, 0.01)
    return np.round(features / steps / random.uniform(0.3, 2, columns)), owner[kind]


@cache
def _table(name: str) -> Table:
    if name.startswith("load_"):
        return getattr(datasets, name)(return_X_y=True)
    table = read_table(real_data() / f"tables/{name}.csv.gz")
    return encode(table, label="label")[1], table.text("label").to_numpy()


@cache
def _readings(path: str) -> pl.DataFrame:
    """A row for each device and time, and a column for each kind."""
    readings = pl.read_parquet(real_data() / path).sort("time")
    wide = readings.pivot(
        "kind", index=["time", "device"], values="value", aggregate_function="first"
    )
    return wide.sample(min(len(wide), 60_000), seed=0).sort("time")


def from_readings(path: str, random: Random) -> Table:
    """Tell the device, the period or the time of day from readings, or one kind from the rest."""
    table = _readings(path)
    length = min(len(table), round(log_uniform(random, MOST_ROWS, 60_000)))
    table = table.slice(random.integers(len(table) - length + 1), length)
    features = table.drop("time", "device").to_numpy().astype(float)
    task, cuts = random.integers(4), np.sort(random.random(random.choice([1, 1, 2, 3, 7])))
    if task == 0 and table["device"].n_unique() > 1:
        return features, table["device"].to_numpy()
    if task == 1:
        return features, np.digitize(table["time"].dt.hour(), 24 * cuts)
    if task == 2:
        return features, np.digitize(np.arange(length), length * cuts)
    column = random.integers(features.shape[1])
    target = np.nan_to_num(features[:, column])
    kept = features if random.random() < 0.3 else np.delete(features, column, axis=1)
    return kept, np.digitize(target, np.quantile(target, cuts))


def any_table(random: Random) -> Table:
    named = [*TABLES, "load_digits", "load_breast_cancer", "load_wine", "load_iris"]
    source = random.choice(["clusters", "records", "table", "readings"], p=[0.32, 0.38, 0.18, 0.12])
    match source:
        case "clusters":
            return simulated_clusters(random)
        case "records":
            return simulated_records(random)
        case "table":
            return _table(str(random.choice([*named, *TABLES])))
    return from_readings(f"sites/{random.choice(SITES)}.parquet", random)


def varied(table: Table, random: Random) -> Table:
    """Fewer rows, columns or classes, so that one table gives many."""
    features, true = table[0], np.unique(table[1], return_inverse=True)[1]
    classes, chance = true.max() + 1, np.ones(len(true))
    if classes > 2 and random.random() < 0.5:
        fewer = round(log_uniform(random, 2, classes))
        merged = (random.permutation(classes) % fewer)[true]
        chance = chance if random.random() < 0.5 else random.permutation(classes)[true] < fewer
        true = merged if np.all(chance) else true
    if random.random() < 0.25:
        chance = chance * random.uniform(0.05, 1.5, classes)[true]
    rows = random.permutation(np.flatnonzero(random.random(len(true)) < chance))
    rows = rows[: MOST_ROWS if random.random() < 0.55 else round(log_uniform(random, 40, 5000))]
    columns = random.permutation(features.shape[1])
    if len(columns) and random.random() < NARROW_SHARE:
        columns = columns[: round(log_uniform(random, 0.8, 8))]
    features, true = features[rows][:, columns].astype(np.float32), true[rows]
    if classes > 2 and random.random() < MIXED_SHARE:
        true = _mixed_pair(true, random.choice(classes, 2, replace=False), random)
    if len(true) and random.random() < UNSEEN_SHARE:
        features = _mostly_unseen(features, true, random)
    return features, true


def _mixed_pair(true: np.ndarray, pair: np.ndarray, random: Random) -> np.ndarray:
    """Two classes hold some of each other throughout: a swap, until the user says so, is this."""
    moved = np.isin(true, pair) & (random.random(len(true)) < random.uniform(0.1, 0.5))
    return np.where(moved, pair.sum() - true, true)


def _mostly_unseen(features: np.ndarray, true: np.ndarray, random: Random) -> np.ndarray:
    """One of the smaller classes often leaves no trace in the features, as many attacks do."""
    sizes = np.bincount(true)
    odds = (sizes > 0) / (sizes + 0.05 * len(true)) ** 2
    own = true == random.choice(len(sizes), p=odds / odds.sum())
    unseen = own & (random.random(len(true)) < random.uniform(0.1, 0.95)) & ~own.all()
    features[unseen] = features[random.choice(np.flatnonzero(~own), unseen.sum())]
    return features
