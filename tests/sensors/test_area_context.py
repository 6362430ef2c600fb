from collections import defaultdict
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from reedbed import sensors
from reedbed._core.errors import InputError
from reedbed._simulate import plant
from reedbed.sensors import Parameters, Screen
from reedbed.sensors._screen import STORED_MODEL
from tests.sensors.building import at

READING = ["time", "area", "device", "kind", "value"]


@pytest.fixture(scope="module")
def simulated():
    """The history, and later readings with their true `fault`."""
    readings, fault, _ = plant.simulate(clean_runs=16, spoilt_runs=16, devices_a_kind=8, seed=3)
    readings = readings.with_columns(fault=fault)
    return readings.head(len(readings) // 2), readings.tail(len(readings) // 2)


def fit(history, **parameters):
    return sensors.fit(history, method="area-context", area_context=Parameters(**parameters))


def judged(fitted, later):
    verdicts = sensors.check(later.select(READING), model=fitted).verdicts
    return verdicts.with_columns(later["fault"], later["area_context"]).filter(pl.col("flag") != 2)


class PlainMethod:
    """The paper's five steps, recomputed from the start at every reading."""

    def __init__(self, history, blocks, window, length, run_length, threshold):
        self.blocks, self.window, self.length = blocks, window, length
        self.run_length, self.threshold = run_length, threshold
        self.ranges = {
            k: (t["value"].min(), t["value"].max()) for (k,), t in history.group_by("kind")
        }
        self.seen, self.windows = defaultdict(list), defaultdict(list)
        self.pairs = defaultdict(lambda: np.zeros((window - 1, blocks, blocks)))
        for device, kind, value, context in history["device", "kind", "value", "context"].rows():
            sequence = self.add(device, kind, value)
            self.count(self.pairs[kind, context], sequence, len(sequence) - 1)
        for matrix in self.pairs.values():
            matrix /= matrix.sum((1, 2), keepdims=True)

    def add(self, device, kind, value):
        low, high = self.ranges[kind]
        block = min(int((value - low) / (high - low) * self.blocks), self.blocks - 1)
        self.seen[device, kind].append(block if low <= value <= high else None)
        return self.seen[device, kind]

    def count(self, matrix, sequence, place):
        for distance in range(1, min(self.window, place + 1)):
            if None not in (pair := (sequence[place - distance], sequence[place])):
                matrix[distance - 1, *pair] += 1

    def distance(self, kind, context):
        pooled = np.zeros_like(self.pairs[kind, context])
        for sequence in (blocks for (_, own), blocks in self.seen.items() if own == kind):
            for place in range(len(sequence) - self.length, len(sequence)):
                self.count(pooled, sequence, place)
        return np.linalg.norm(pooled / pooled.sum() * (self.window - 1) - self.pairs[kind, context])

    def judge(self, tick):
        for row in tick:
            self.add(*row)
        context = min("abc", key=lambda name: sum(self.distance(k, name) for k in self.ranges))
        for device, kind, _ in tick:
            latest, terms = self.seen[device, kind][-self.window :], [0]
            if None not in latest:
                pairs = combinations(enumerate(latest), 2)
                terms = [self.pairs[kind, context][j - i - 1, a, b] for (i, a), (j, b) in pairs]
            self.windows[device, kind].append(sum(terms) if all(terms) else 0)
            yield context, max(self.windows[device, kind][-self.run_length :]) >= self.threshold


@pytest.mark.parametrize("seed", range(4))
def test_the_detector_matches_a_plain_reading_of_the_paper(seed):
    rng = np.random.default_rng(seed)
    rows = [
        (at(tick), device, kind, rng.normal(sign * (tick // 40 % 3), 0.5), "abc"[tick // 40 % 3])
        for tick in range(480)
        for device in "xyz"
        for kind, sign in (("flow", 1), ("level", -1))
        if rng.random() < 0.9
    ]
    readings = pl.DataFrame(rows, ["time", "device", "kind", "value", "context"], orient="row")
    history, later = readings.with_columns(late=pl.col("time") >= at(360)).partition_by("late")
    later = later.with_columns(value=later["value"] + 9 * (rng.random(len(later)) < 0.03))
    settings = {"blocks": 6, "window": 2 + seed, "length": 13, "run_length": 1 + seed % 3}
    settings["threshold"] = 0.0501 * (1 + seed) ** 2
    fitted = fit(history.drop("late"), support=0.1, **settings)
    verdicts = sensors.check(later.drop("late"), model=fitted).verdicts
    plain = PlainMethod(history, **settings)
    ticks = (tick["device", "kind", "value"].rows() for tick in later.partition_by("time"))
    wanted = [verdict for tick in ticks for verdict in plain.judge(tick)]
    settled = 30  # The plain method scored no window of the history.
    assert verdicts["context", "credible"].rows()[settled:] == wanted[settled:]
    assert 0.05 < verdicts["credible"].mean() < 0.95


@pytest.mark.compiled
def test_it_learns_the_table_and_names_each_kind_of_anomaly(simulated):
    history, later = simulated
    fitted = fit(history.select(*READING, "context"))
    rows = {", ".join(map(": ".join, row.items())): name for name, row in plant.CONTEXTS.items()}
    names = {
        next(iter(row.values())): n
        for n, row in plant.CONTEXTS.items()
        if len({*row.values()}) == 1
    }
    assert set(fitted.screen.contexts) <= set(rows | names)
    assert len(fitted.screen.contexts) == 16
    verdicts = judged(fitted, later)
    assert (verdicts["context"].replace(rows | names) == verdicts["area_context"]).mean() > 0.95
    for number, fault in enumerate(plant.FAULTS, 1):
        assert (verdicts.filter(fault=number)["reason"] == fault).mean() > 0.9


@pytest.mark.compiled
def test_contexts_are_discovered_where_the_history_names_none(simulated):
    history, later = simulated
    verdicts = judged(fit(history.select(READING)), later)
    commonest = verdicts.group_by("area_context").agg(pl.col("context").mode().first())
    assert commonest["context"].n_unique() == 16
    assert verdicts.filter(fault=3)["credible"].mean() < 0.1


@pytest.mark.compiled
def test_a_table_of_contexts_may_be_given(reedbed, simulated, tmp_path):
    history, later = simulated
    table, model = tmp_path / "contexts.csv", tmp_path / "model.npz"
    pl.DataFrame({"context": name, **row} for name, row in plant.CONTEXTS.items()).write_csv(table)
    history.select(*READING, "context").write_parquet(tmp_path / "history.parquet")
    options = "--method", "area-context", "--context-table", table
    reedbed("sensors", "fit", tmp_path / "history.parquet", "-o", model, *options)
    verdicts = judged(model, later)
    assert (verdicts["context"] == verdicts["area_context"]).mean() > 0.95


@pytest.mark.compiled
def test_an_assumed_context_is_kept_even_when_wrong(simulated):
    history, later = simulated
    verdicts = judged(
        fit(history, table=plant.CONTEXTS, assume="context 01", threshold=0.02), later
    )
    assert verdicts["context"].unique().to_list() == ["context 01"]
    clean = verdicts.filter(fault=0)
    assert clean.filter(area_context="context 01")["credible"].mean() > 0.99
    assert clean.filter(area_context="context 06")["credible"].mean() < 0.5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"table": {"night": {"fan speed": "idle"}}}, 'lacks the kind "heater power"'),
        ({"table": {"night": {"fan speed": "off"}}}, '"high", "idle", "low" and "medium"'),
        ({"assume": "night"}, 'no context "night"'),
    ],
)
def test_contexts_that_the_history_lacks_are_refused(simulated, parameters, message):
    with pytest.raises(InputError, match=message):
        fit(simulated[0], **parameters)


@pytest.mark.parametrize("rate", [0.002, 0.05])
@pytest.mark.compiled
def test_the_threshold_is_calibrated_on_the_history(simulated, rate):
    checked = sensors.check(simulated[0], method="area-context", false_alarm_rate=rate)
    assert rate / 2 < 1 - checked.verdicts["credible"].mean() <= rate


@pytest.mark.compiled
def test_a_new_device_is_judged_at_once_but_a_new_kind_is_not(simulated):
    history, later = simulated
    fan = later.filter(device="fan-01").head(20).with_columns(device=pl.lit("spare"), value=-5.0)
    readings = pl.concat([fan, fan.with_columns(kind=pl.lit("hum"))]).select(READING)
    verdicts = sensors.check(readings, model=fit(history)).verdicts
    assert verdicts["reason"].to_list() == ["learning"] * 6 + ["point"] * 14 + ["not in model"] * 20


@pytest.mark.compiled
def test_one_reading_from_the_far_future_does_not_make_the_rest_late(simulated):
    history, later = simulated
    fan = later.filter(device="fan-01").head(40).select(READING)
    stray = fan.head(1).with_columns(pl.col("time").dt.offset_by("70y"))
    verdicts = fit(history).screen.feed(pl.concat([stray, fan, fan.tail(1)]), flush=True)
    assert verdicts["reason"].to_list()[1:11] == ["late"] * 10
    assert verdicts["flag"][-2] != 2
    assert verdicts["reason"][-1] == "duplicate"


@pytest.mark.parametrize("name", ["0.table", "0.blocks", "0.settings", "home"])
def test_a_model_that_points_outside_itself_is_refused(simulated, name, tmp_path):
    metadata, arrays = fit(simulated[0].head(20_000)).screen.state()
    arrays[name].flat[-1] = 999
    with (tmp_path / "model.npz").open("wb") as stream:
        STORED_MODEL.write(stream, metadata, arrays)
    with pytest.raises(InputError, match="damaged"):
        Screen.load(tmp_path / "model.npz")
