import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import sensors
from reedbed.sensors._batch import blocks, shards
from tests.sensors.building import Forgetful, at, building, during, history_and_spoilt, spoil

pytestmark = pytest.mark.compiled
KEY = ["time", "device", "kind"]
COLUMNS = "time area device kind value credible flag reason score expected"
COLUMNS += " expected_low expected_high"
HISTORY, LATER = history_and_spoilt()
OFFSET, OUTAGE = during("east-1", 900, 959), during("west-2", 1000, 1019)

both_methods = pytest.mark.parametrize("method", ["auto", "area-context"])


def assert_same(one, other):
    assert_frame_equal(one.episodes, other.episodes, check_exact=True)
    assert_frame_equal(one.health, other.health)
    assert one.reasons == other.reasons


def test_fit_and_check_find_a_fault_and_little_else(reedbed, tmp_path):
    history, later, model, output = (tmp_path / n for n in ("a.csv", "b.csv", "m.npz", "v.csv"))
    HISTORY.write_csv(history)
    LATER.write_csv(later)
    fitted = reedbed("sensors", "fit", history, "-o", model, "--json").json
    assert (fitted["series"], fitted["devices"], fitted["areas"]) == (12, 6, 2)
    summary = reedbed("sensors", "check", later, "--model", model, "-o", output, "--json").json
    verdicts = pl.read_csv(output, try_parse_dates=True)
    assert verdicts.columns == COLUMNS.split()
    assert_frame_equal(verdicts.select(LATER.columns), LATER)
    assert verdicts.filter(OFFSET)["credible"].mean() < 0.05
    assert verdicts.filter(OUTAGE)["flag"].unique().to_list() == [9]
    assert verdicts.filter(~OFFSET, ~OUTAGE)["credible"].mean() > 0.99
    assert verdicts["credible"].equals(verdicts["flag"] <= 2)
    assert (summary["credible"], summary["missing"]) == (verdicts["credible"].sum(), 20)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv", "m.npz", "v.csv"]


def test_without_a_model_it_learns_from_the_faulty_file_itself():
    verdicts = sensors.check(pl.concat([HISTORY, LATER])).verdicts
    assert verdicts.filter(OFFSET)["credible"].mean() < 0.05
    assert verdicts.filter(~OFFSET, ~OUTAGE)["credible"].mean() > 0.99
    assert (verdicts["flag"] == 2).mean() < 0.01


@both_methods
def test_the_order_of_the_rows_changes_no_verdict(method):
    readings = pl.concat([HISTORY, LATER])
    shuffled = readings.sample(fraction=1, shuffle=True, seed=1)
    ordered, mixed = (sensors.check(table, method=method) for table in (readings, shuffled))
    assert_frame_equal(mixed.verdicts.select(readings.columns), shuffled)
    assert_frame_equal(mixed.verdicts.sort(KEY), ordered.verdicts, check_exact=True)
    assert_same(mixed, ordered)


@both_methods
@pytest.mark.parametrize("jobs", [2, Forgetful()])
def test_results_do_not_depend_on_how_areas_are_shared_out(method, jobs, monkeypatch):
    readings = spoil(building(600, areas="abcde"), during("c-1", 400, 450), 40.0)
    readings = readings.with_columns(context=pl.col("area") + " working")
    together = sensors.check(readings, method=method, jobs=1)
    monkeypatch.setattr(shards, "READINGS_A_SHARD", 5000)
    apart = sensors.check(readings, method=method, jobs=jobs)
    assert_frame_equal(apart.verdicts, together.verdicts, check_exact=True)
    assert_same(apart, together)


@both_methods
@pytest.mark.parametrize("order", ["time", "device", "value"])
@pytest.mark.parametrize("causal", [False, True])
def test_streamed_files_in_any_order_match_a_table_in_memory(
    method, order, causal, tmp_path, monkeypatch
):
    newcomer = LATER.filter(device="east-0").with_columns(device=pl.lit("new"))
    readings = pl.concat([LATER, newcomer]).sort(order)
    fitted = sensors.fit(HISTORY, method=method)
    uncut = sensors.check(readings, model=fitted, causal=causal)
    (folder := tmp_path / "pieces").mkdir()
    for number, piece in enumerate(readings.iter_slices(900)):
        piece.write_parquet(folder / f"{number}.parquet")
    monkeypatch.setattr(blocks, "READINGS_A_BLOCK", 1200)
    monkeypatch.setattr(blocks, "READINGS_A_SERIES", 100)
    monkeypatch.setattr(blocks, "MARK_BITS", 3)
    monkeypatch.setattr(shards, "READINGS_A_SHARD", 400)
    in_memory = sensors.check(readings, model=fitted, causal=causal)
    if causal or method == "area-context":
        assert_frame_equal(in_memory.verdicts, uncut.verdicts, check_exact=True)
    else:  # Hindsight sees a block at a time.
        assert (in_memory.verdicts["credible"] == uncut.verdicts["credible"]).mean() > 0.98
    output, blanked = tmp_path / "verdicts.parquet", tmp_path / "blanked.parquet"
    streamed = sensors.check(
        folder, model=fitted, causal=causal, output=output, blanked=blanked, jobs=Forgetful()
    )
    assert streamed.verdicts is None
    assert_frame_equal(pl.read_parquet(output), in_memory.verdicts, check_exact=True)
    assert pl.read_parquet(blanked)["value"].is_not_null().equals(in_memory.verdicts["credible"])
    assert_same(streamed, in_memory)


@both_methods
def test_an_area_that_overlaps_the_history_is_judged_afresh_and_alone(method):
    fitted = sensors.fit(HISTORY, method=method)
    east, west = LATER.filter(area="east"), HISTORY.filter(area="west")
    verdicts = sensors.check(pl.concat([east, west]), model=fitted, causal=True).verdicts
    assert not verdicts["reason"].is_in(["late", "duplicate"]).any()
    carried_on = fitted.screen.feed(east, flush=True)
    assert_frame_equal(verdicts.filter(area="east"), carried_on, check_exact=True)


def test_checking_leaves_the_model_as_it_was():
    fitted = sensors.fit(HISTORY)
    readings = pl.concat([LATER, LATER.head(1).with_columns(device=pl.lit("new"))])
    first, second = (sensors.check(readings, model=fitted).verdicts for _ in range(2))
    assert_frame_equal(first, second, check_exact=True)
    assert len(fitted.screen.roster) == 12


def test_names_match_the_model_in_any_case_and_come_out_as_they_went_in(tmp_path):
    fitted = sensors.fit(HISTORY)
    odd = pl.when(pl.int_range(pl.len()) % 5 == 0)
    shouted = LATER.with_columns(
        odd.then(pl.col(name).str.to_uppercase()).otherwise(name).alias(name)
        for name in ("area", "device", "kind")
    )
    shouted.write_parquet(tmp_path / "in.parquet")
    streamed = sensors.check(tmp_path / "in.parquet", model=fitted, output=tmp_path / "out.parquet")
    assert_same(streamed, sensors.check(LATER, model=fitted))
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet").select(LATER.columns), shouted)


def test_readings_match_a_model_when_only_one_of_them_names_areas():
    for history, later in ((HISTORY, LATER.drop("area")), (HISTORY.drop("area"), LATER)):
        checked = sensors.check(later, model=sensors.fit(history))
        assert checked.summary()["not_judged"] == 0
        assert not any("Not in the model" in note for note in checked.notes)


def test_the_summary_names_series_that_the_model_lacks():
    renamed = LATER.with_columns(pl.col("device").replace("east-0", "porch"))
    notes = sensors.check(renamed, model=sensors.fit(HISTORY)).notes
    assert 'Not in the model: "porch humidity" and "porch temperature".' in notes


def test_names_that_differ_in_case_but_report_together_stay_apart():
    readings = HISTORY.with_columns(pl.col("kind").replace({"temperature": "T", "humidity": "t"}))
    assert sensors.fit(readings).summary()["series"] == 12


def test_pandas_keeps_its_index_and_zone():
    table = pd.DataFrame(LATER.to_dict(as_series=False)).sample(frac=1, random_state=0)
    table["time"] = table["time"].dt.tz_localize("Asia/Tokyo")
    checked = sensors.check(table)
    pd.testing.assert_frame_equal(checked.verdicts[table.columns], table)
    assert checked.episodes["start"].dtype.time_zone == "Asia/Tokyo"


def test_a_structured_array_comes_back_as_one():
    verdicts = sensors.check(LATER.to_numpy(structured=True)).verdicts
    assert verdicts["reason"].tolist() == sensors.check(LATER).verdicts["reason"].to_list()


@both_methods
@pytest.mark.parametrize(
    "values", [[1.0], [None, None], [5.0] * 40, [1e308, -1e308, float("inf")] * 9]
)
def test_next_to_nothing_still_gets_verdicts(method, values):
    times = [at(tick) for tick in range(len(values))]
    value = pl.Series(values, dtype=pl.Float64)
    readings = pl.DataFrame({"time": times, "device": "a", "kind": "level", "value": value})
    checked = sensors.check(readings, method=method)
    assert (checked.verdicts["flag"] == 9).equals(value.is_null())
    assert checked.health["readings"].to_list() == [len(values)]


def test_limits_are_stored_and_may_be_tightened(reedbed, tmp_path):
    readings, model, output = (tmp_path / name for name in ("in.csv", "model.npz", "out.csv"))
    LATER.write_csv(readings)
    reedbed("sensors", "fit", readings, "-o", model, "--limit", "temperature=:22")
    reedbed("sensors", "check", readings, "--model", model, "-o", output, "--limit", "humidity=44:")
    hot = (pl.col("kind") == "temperature") & (pl.col("value") > 22)
    dry = (pl.col("kind") == "humidity") & (pl.col("value") < 44)
    verdicts = pl.read_csv(output)
    assert_frame_equal(verdicts.filter(reason="outside limits"), verdicts.filter(hot | dry))
    assert len(verdicts.filter(hot)) > 0 < len(verdicts.filter(dry))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--limit temperature", "KIND=LOW:HIGH"),
        ("--limit temperature=9:1", "run from 9.0 to 1.0"),
        ("--limit temprature=1:9", '"humidity" and "temperature"'),
        ("--false-alarm-rate 5", "false-alarm rate"),
        ("--accept-after 0", "positive"),
        ("--blocks 9", "--method area-context"),
        ("--method area-context --window 1", "from 2 to 32"),
        ("--method area-context --accept-after 60", "default method"),
        ("--model in.csv", "not a reedbed sensor model"),
        ("--model model.npz --false-alarm-rate 0.01", "fit instead"),
        ("--model model.npz --method area-context", "fit instead"),
        ("--health out.csv", "same name"),
        ("--blanked in.csv --force", "replace an input"),
    ],
)
def test_bad_options_give_one_line_and_no_output(reedbed, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    HISTORY.head(600).write_csv("in.csv")
    sensors.Screen().save("model.npz")
    done = reedbed("sensors", "check", "in.csv", "-o", "out.csv", *options.split(), status=2)
    assert message in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "model.npz"]
