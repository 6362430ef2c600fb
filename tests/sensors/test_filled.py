"""Estimates in place of rejected readings, and the interval around what was expected."""

import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import InputError, sensors
from tests.sensors.building import at, building, during, spoil

pytestmark = pytest.mark.compiled
value = pl.col("value")
TRUTH = building(3000, areas=["east"], devices=4)


@pytest.fixture
def fill(tmp_path):
    def run(readings, **options):
        checked = sensors.check(readings, filled=tmp_path / "filled.parquet", force=True, **options)
        return checked, pl.read_parquet(tmp_path / "filled.parquet")

    return run


def error(readings, where):
    return readings.with_columns(miss=value - TRUTH["value"]).filter(where)["miss"].abs().mean()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("fault", [value + 6, None], ids=["offset", "missing"])
def test_neighbours_fill_a_gap_far_better_than_a_straight_line(fill, fault, causal):
    gap = during("east-1", 1500, 1699)
    checked, filled = fill(spoil(TRUTH, gap, fault), causal=causal)
    line = spoil(TRUTH, gap, None).with_columns(value.interpolate().over("device", "kind"))
    assert filled["value"].null_count() == 0
    assert error(filled, gap) < 0.25 * error(line, gap)
    credible = checked.verdicts["credible"]
    assert_frame_equal(filled.filter(credible), TRUTH.filter(credible))
    assert checked.filled == (~credible).sum()


def test_a_long_gap_that_nothing_witnessed_is_left_empty(fill):
    everyone = pl.col("time").is_between(at(1500), at(1999))
    checked, filled = fill(spoil(TRUTH, everyone | during("east-1", 900, 901), None))
    assert filled.filter(during("east-1", 900, 901))["value"].count() == 2
    middle = filled.filter(pl.col("time").is_between(at(1600), at(1900)))
    assert middle["value"].count() == 0
    assert f"Left {filled['value'].null_count():,} empty" in repr(checked)


def test_a_long_drift_is_corrected_and_keeps_the_sensors_own_detail(fill):
    truth = building(20_000, areas=["east"], devices=4).filter(kind="temperature")
    creep = (pl.int_range(pl.len()) / pl.len() - 0.3).clip(0) * 12
    checked, filled = fill(spoil(truth, pl.col("device") == "east-1", value + creep))
    both = checked.verdicts.with_columns(filled=filled["value"], truth=truth["value"])
    drifted = both.filter(reason="drift")
    assert drifted["filled"].count() > 10_000
    misses = drifted.select((pl.col("filled", "expected") - pl.col("truth")).abs().mean())
    assert misses["filled"].item() < 0.7 * misses["expected"].item() < 0.15
    told = checked.incidents.sort("readings")["explanation"][-1]
    size = re.match(r"Drifted to (.*) K above its neighbours since ", told)[1]
    assert float(size) == pytest.approx(0.7 * 12, abs=0.2)


def test_directions_wrap_totals_rise_and_switches_are_not_guessed(fill):
    rng, ticks = np.random.default_rng(0), np.arange(1000)
    direction = (350 + 0.2 * ticks + rng.normal(0, 0.3, 1000)) % 360
    columns = {
        "wind direction": direction,
        "meter": rng.uniform(1, 2, 1000).cumsum(),
        "relay": ticks // 9 % 2,
    }
    wide = pl.DataFrame({"time": [at(int(tick)) for tick in ticks], **columns})
    gap = pl.int_range(pl.len()).is_between(48, 50)
    _, filled = fill(wide.with_columns(pl.when(~gap).then(pl.col(list(columns)))))
    assert np.abs((filled["wind direction"][48:51].to_numpy() + 180) % 360 - 180).max() < 2
    assert filled["meter"].is_sorted()
    assert (filled["meter"].null_count(), filled["relay"].null_count()) == (0, 3)


@pytest.mark.parametrize("with_model", [False, True], ids=["in memory", "streamed"])
def test_a_text_file_keeps_its_cells_and_its_decimal_comma(reedbed, tmp_path, with_model):
    readings = spoil(TRUTH, during("east-1", 2000, 2009), -127).filter(kind="temperature")
    wide = readings.pivot("device", index="time", values="value").with_columns(batch=pl.lit("x"))
    wide.write_csv(tmp_path / "in.csv", separator=";", decimal_comma=True, float_precision=2)
    sensors.fit(tmp_path / "in.csv", output=tmp_path / "model.npz")
    options = ["--model", tmp_path / "model.npz"] * with_model + ["-o", tmp_path / "verdicts.csv"]
    summary = reedbed(
        "sensors",
        "check",
        tmp_path / "in.csv",
        *options,
        "--filled",
        tmp_path / "out.csv",
        "--json",
    ).json
    given = pl.read_csv(tmp_path / "in.csv", separator=";", infer_schema=False)
    filled = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert (given != filled).sum_horizontal().sum() == summary["filled"] >= 10
    estimates = filled["east-1"][2000:2010].str.replace(",", ".").cast(pl.Float64)
    assert filled["east-1"].str.contains(",").all()
    assert (estimates - TRUTH.filter(during("east-1", 2000, 2009))["value"]).abs().max() < 0.3


@pytest.mark.parametrize("causal", [False, True])
def test_the_interval_holds_nine_sound_readings_in_ten(causal):
    verdicts = sensors.check(TRUTH, causal=causal).verdicts
    assert (
        0.85
        < verdicts.select(value.is_between("expected_low", "expected_high").mean()).item()
        < 0.95
    )


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("length", [1, 10, 100])
def test_the_interval_widens_so_as_to_hold_nine_hidden_readings_in_ten(devices, length):
    truth = building(20_000, areas=["east"], devices=devices)
    tick = pl.int_range(pl.len()).over("device", "kind")
    hidden = (tick % (4 * length + 37) < length) & (pl.col("device") == "east-0")
    verdicts = sensors.check(spoil(truth, hidden, None)).verdicts.with_columns(truth["value"])
    inside = verdicts.filter(hidden).select(value.is_between("expected_low", "expected_high"))
    assert 0.85 < inside.to_series().mean() < 0.95


def test_area_context_says_that_it_cannot_fill(fill):
    with pytest.raises(InputError, match="makes no estimates"):
        fill(TRUTH, method="area-context")


def test_no_cell_is_filled_beyond_a_limit(fill):
    high = TRUTH.filter(kind="temperature")["value"].quantile(0.9)
    _, filled = fill(TRUTH, limits={"temperature": (None, high)})
    assert filled.filter(kind="temperature")["value"].max() <= high
