"""A folder of verdicts, with a part for each input, and streaming without a model."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import InputError, sensors
from reedbed.sensors._batch import shards
from tests.sensors.building import Forgetful, building, during, spoil

pytestmark = pytest.mark.compiled
READINGS = spoil(building(600, areas="abcd"), during("c-1", 400, 450), 40.0)


def save(folder, tables):
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.write_csv(folder / name)
    return folder


@pytest.fixture
def days(tmp_path):
    """Every file has readings of every area."""
    return save(
        tmp_path / "in", {f"{n}.csv": own for n, own in enumerate(READINGS.iter_slices(5000))}
    )


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("jobs", [2, Forgetful()])
def test_the_parts_hold_the_verdicts_of_one_table(days, tmp_path, monkeypatch, jobs, causal):
    whole = sensors.check(days, causal=causal)
    monkeypatch.setattr(shards, "READINGS_A_SHARD", 3000)
    filled = tmp_path / "filled.parquet"
    apart = sensors.check(days, output=f"{tmp_path}/out/", filled=filled, jobs=jobs, causal=causal)
    parts = [pl.read_parquet(tmp_path / f"out/{number}.parquet") for number in range(3)]
    assert [len(part) for part in parts] == [5000, 5000, 4400]
    assert_frame_equal(pl.concat(parts), whole.verdicts, check_exact=True)
    assert_frame_equal(apart.episodes, whole.episodes, check_exact=True)
    assert apart.reasons == whole.reasons != {}
    assert apart.outputs == {"output": tmp_path / "out", "filled": filled}
    assert len(pl.read_parquet(filled)) == len(READINGS)
    assert not list(tmp_path.rglob(".*"))


def test_verdicts_stay_in_the_result_unless_they_are_given_up(days, tmp_path):
    kept = sensors.check(days, output=tmp_path / "kept.parquet").verdicts
    assert sensors.check(days, output=tmp_path / "v.parquet", keep_verdicts=False).verdicts is None
    assert_frame_equal(pl.read_parquet(tmp_path / "v.parquet"), kept, check_exact=True)


@pytest.mark.parametrize(
    ("inputs", "parts"),
    [
        (["x/log.csv", "y/log.csv"], ["x-log.parquet", "y-log.parquet"]),
        (["log.1.csv", "log.2.csv"], ["log.1.parquet", "log.2.parquet"]),
        (["log.csv", "Log.txt"], ["Log.txt.parquet", "log.csv.parquet"]),
    ],
)
def test_each_input_gets_a_part_of_its_own(reedbed, tmp_path, inputs, parts):
    save(tmp_path / "in", dict(zip(inputs, READINGS.partition_by("area"), strict=False)))
    reedbed("sensors", "check", tmp_path / "in", "-o", f"{tmp_path}/out/")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == parts


def test_parts_that_exist_are_replaced_only_by_force(reedbed, days, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "1.parquet").write_text("mine")
    assert "--force" in reedbed("sensors", "check", days, "-o", out, status=2).stderr
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
    reedbed("sensors", "check", days, "-o", out, "--force")
    assert len(pl.read_parquet(out)) == len(READINGS)


def test_a_part_never_replaces_its_input(tmp_path):
    READINGS.write_parquet(tmp_path / "log.parquet")
    with pytest.raises(InputError, match="would replace an input"):
        sensors.check(tmp_path / "log.parquet", output=tmp_path, force=True)


def test_no_other_output_may_take_a_parts_name(days, tmp_path):
    with pytest.raises(InputError, match="share a name"):
        sensors.check(days, output=tmp_path, health=tmp_path / "1.parquet", force=True)


def test_a_bad_input_leaves_no_folder(days, tmp_path):
    (days / "3.csv").write_text("time,device,kind,value\nsoon,a,b,1\n")
    with pytest.raises(InputError, match=r"3\.csv"):
        sensors.check(days, output=f"{tmp_path}/out/", jobs=Forgetful())
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_what_needs_all_the_readings_at_once_is_refused_a_folder(days, tmp_path):
    with pytest.raises(InputError, match="needs files"):
        sensors.check([days, READINGS], output=tmp_path)
    with pytest.raises(InputError, match="all the readings at once"):
        sensors.check(days, output=tmp_path, method="area-context")


def test_files_whose_times_differ_in_unit_lose_no_digit(tmp_path):
    time = pl.col("time").dt.cast_time_unit
    coarse, fine = READINGS.partition_by("area")[:2]
    fine = fine.with_columns(time("us") + pl.duration(microseconds=7))
    coarse.with_columns(time("ms")).write_parquet(tmp_path / "1.parquet")
    fine.write_parquet(tmp_path / "2.parquet")
    whole = sensors.check(tmp_path).verdicts
    sensors.check(tmp_path, output=f"{tmp_path}/out/")
    assert whole["time"].tail(len(fine)).to_list() == fine["time"].to_list()
    assert_frame_equal(pl.read_parquet(tmp_path / "out"), whole)
