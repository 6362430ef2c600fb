"""Carrying on from the last run."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import InputError, sensors
from tests.sensors.building import Forgetful, at, building, during, spoil

pytestmark = pytest.mark.compiled
READINGS = spoil(building(1800), during("east-1", 1300, 1349), pl.col("value") + 6)


def part(first, end):
    return READINGS.filter(pl.col("time").is_between(at(first), at(end), closed="left"))


@pytest.fixture
def state(tmp_path):
    sensors.check(part(0, 900), state=tmp_path / "state.npz")
    return tmp_path / "state.npz"


def test_of_two_runs_at_once_the_later_writes_nothing(state, tmp_path):
    class Overtaken(Forgetful):
        def submit(self, *task):
            sensors.check(part(900, 1000), state=state)
            return super().submit(*task)

    with pytest.raises(InputError, match="another run changed the state"):
        sensors.check(part(1000, 1100), state=state, output=tmp_path / "v.csv", jobs=Overtaken())
    assert list(tmp_path.iterdir()) == [state]


def test_causal_runs_give_the_verdicts_of_one_long_run(tmp_path):
    days = [part(first, first + 300) for first in range(0, 1800, 300)]
    daily = [sensors.check(day, state=tmp_path / "state.npz", causal=True) for day in days]
    whole = sensors.check(READINGS, causal=True).verdicts
    assert_frame_equal(pl.concat(checked.verdicts for checked in daily), whole)


@pytest.mark.parametrize("method", ["auto", "area-context"])
def test_the_same_file_twice_teaches_nothing_twice(reedbed, tmp_path, method):
    def run(readings):
        readings.write_csv(tmp_path / "day.csv")
        options = "--method", method, "--false-alarm-rate", 0.01, "--state", tmp_path / "state.npz"
        printed = reedbed(
            "sensors",
            "check",
            tmp_path / "day.csv",
            *options,
            "-o",
            tmp_path / "out.csv",
            "--force",
        )
        return " ".join(printed.stdout.split()), (tmp_path / "state.npz").read_bytes()

    _, first = run(part(0, 1200))
    words, once = run(part(1200, 1500))
    verdicts = (tmp_path / "out.csv").read_text()
    assert once != first
    assert "taught nothing" not in words
    words, twice = run(part(1200, 1500))
    assert twice == once
    assert "taught nothing" in words
    assert (tmp_path / "out.csv").read_text() == verdicts


def test_of_an_export_that_overlaps_only_the_new_part_is_learnt(state, tmp_path):
    other = tmp_path / "other.npz"
    alone = sensors.check(part(900, 1320), model=state, state=other).verdicts
    assert_frame_equal(sensors.check(part(600, 1320), state=state).verdicts[-len(alone) :], alone)
    assert_frame_equal(
        *(sensors.check(part(1320, 1500), model=own).verdicts for own in (state, other))
    )


def test_a_file_that_grows_is_judged_as_if_for_the_first_time(state):
    whole = sensors.check(part(900, 1500), model=state).verdicts
    for end in (1000, 1320):
        sensors.check(part(900, end), state=state)
    assert_frame_equal(sensors.check(part(900, 1500), state=state).verdicts, whole)


@pytest.mark.parametrize("overlap", [0, 1, 10])
def test_a_fault_goes_on_from_run_to_run(state, overlap):
    sensors.check(part(900, 1320), state=state)
    checked = sensors.check(part(1320 - overlap, 1340), state=state)
    assert not checked.verdicts.filter(during("east-1", 1300, 1349))["credible"].any()
    assert checked.episodes.filter(device="east-1")["start"].to_list() == [at(1300)]


def test_a_repair_that_is_noted_on_a_rerun_holds_afterwards(state):
    readings = spoil(part(900, 1800), during("west-1", 1000, 1800), pl.col("value") + 6)
    first, second = (
        readings.filter(pl.col("time") < at(1100)),
        readings.filter(pl.col("time") >= at(1100)),
    )
    notes = pl.DataFrame({"device": "west-1", "start": at(1000), "note": "replaced"})
    sensors.check(first, state=state)
    for day in (first, second):
        assert "west-1" not in sensors.check(day, state=state, notes=notes).episodes["device"]


def test_a_column_that_is_empty_for_a_day_is_filled_or_named(tmp_path):
    state, filled = tmp_path / "state.npz", tmp_path / "filled.parquet"
    sensors.check(part(0, 900), state=state)
    sensors.check(
        spoil(part(900, 1000), during("east-1", 0, 1000), None), state=state, filled=filled
    )
    assert (pl.read_parquet(filled)["value"] - part(900, 1000)["value"]).fill_null(
        9
    ).abs().max() < 0.5
    checked = sensors.check(part(1000, 1100).filter(~during("east-1", 0, 1100)), state=state)
    assert 'no readings this time: "east-1 temperature"' in repr(checked)


def test_areas_that_a_file_lacks_are_kept_and_a_silent_device_is_named(state):
    checked = sensors.check(part(900, 1200).filter(device="west-1"), state=state)
    assert 'no readings this time: "west-0" and "west-2"' in repr(checked)
    checked = sensors.check(part(900, 1500).filter(area="east"), state=state)
    assert "Not in the model" not in repr(checked)
    assert checked.episodes["start"].to_list() == [at(1300)]


def test_one_reading_from_the_far_future_does_not_stop_the_learning(state):
    stray = part(1199, 1200).head(1).with_columns(pl.col("time").dt.offset_by("70y"))
    sensors.check(pl.concat([part(900, 1200), stray]), state=state)
    assert "taught nothing" not in repr(sensors.check(part(1200, 1500), state=state))


@pytest.mark.parametrize(
    "failing", ["sensors._batch.outputs.table_writer", "report._write_report._render"]
)
def test_a_failed_run_leaves_the_state_as_it_was(reedbed, state, tmp_path, monkeypatch, failing):
    def full_disk(*_):
        raise OSError("no space left on device")

    monkeypatch.setattr(f"reedbed.{failing}", full_disk)
    part(900, 1200).write_csv(tmp_path / "day.csv")
    kept, outputs = (
        state.read_bytes(),
        ("-o", tmp_path / "out.csv", "--report", tmp_path / "r.html"),
    )
    reedbed("sensors", "check", tmp_path / "day.csv", "--state", state, *outputs, status=1)
    assert state.read_bytes() == kept
    assert not list(tmp_path.glob(".*"))


def test_another_file_is_never_taken_for_a_state(tmp_path):
    (tmp_path / "diary.txt").write_text("Dear diary")
    with pytest.raises(InputError, match="not a reedbed sensor model"):
        sensors.check(part(0, 9), state=tmp_path / "diary.txt")
    with pytest.raises(InputError, match="name of an output"):
        sensors.check(part(0, 9), state=tmp_path / "out.csv", output=tmp_path / "out.csv")


def test_a_real_river_a_day_at_a_time(data, tmp_path):
    site = pl.read_parquet(data / "sites/logan_river.parquet")
    day = pl.col("time").dt.date()
    july = site.filter(day.is_between(date(2019, 7, 1), date(2019, 7, 31))).with_columns(day=day)
    june = site.filter(pl.col("time").dt.month() == 6).drop("faulty")
    sensors.check(june, state=tmp_path / "state.npz")
    flags = [
        sensors.check(own.drop("faulty", "day"), state=tmp_path / "state.npz")
        .verdicts["flag"]
        .filter(~own["faulty"])
        for own in july.sort("time").partition_by("day")
    ]
    assert (pl.concat(flags) != 1).mean() <= 0.005
