import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import InputError, sensors
from reedbed.sensors import _trials as trials
from reedbed.sensors._area_context.baselines import Predictions
from tests.sensors.building import building, during, spoil

pytestmark = pytest.mark.compiled
METHODS = ["auto", "area-context", "own-context", "kmeans-gaussian", "auto, causal"]


@pytest.fixture(scope="module")
def simulated():
    return sensors.study(sweeps=False)


def test_area_context_reaches_the_papers_figures_on_the_simulated_plant(simulated):
    scores = simulated.methods.filter(method="area-context").row(0, named=True)
    for score in ("accuracy", "precision", "recall", "f1", "context_accuracy"):
        assert scores[score] > 0.97


def test_the_default_does_as_well_there(simulated):
    f1 = dict(simulated.methods["method", "f1"].rows())
    assert min(f1["auto"], f1["auto, causal"]) >= f1["area-context"]


def test_the_baselines_miss_a_device_that_works_well_in_the_wrong_mode(simulated):
    recall = dict(simulated.faults.filter(fault="contextual")["method", "recall"].rows())
    assert recall["area-context"] > 0.95
    assert max(recall["own-context"], recall["kmeans-gaussian"]) < 0.7


def test_a_study_of_ones_own_readings_compares_and_sweeps(reedbed, tmp_path):
    building(2500).write_parquet(tmp_path / "readings.parquet")
    arguments = "sensors", "study", tmp_path / "readings.parquet", "-o", tmp_path / "scores.csv"
    summary = reedbed(*arguments, "--json").json
    f1 = {row["method"]: row["f1"] for row in summary["methods"]}
    assert list(f1) == METHODS
    assert max(f1, key=f1.get) == "auto"
    sweeps = pl.read_csv(tmp_path / "scores.csv").drop_nulls("parameter")
    assert set(sweeps["parameter"]) == {"window", "length", "blocks", "threshold"}
    assert sweeps.filter(parameter="threshold")["recall"].is_sorted()
    assert sweeps.filter(parameter="window", setting=5)["f1"].item() == f1["area-context"]


def test_a_study_depends_on_its_seed_but_not_on_jobs():
    one, two, other = (
        sensors.study(building(), sweeps=False, seed=seed, jobs=jobs)
        for seed, jobs in ((0, 1), (0, 2), (1, 1))
    )
    assert_frame_equal(one.faults, two.faults, check_exact=True)
    assert not one.faults.equals(other.faults)


def test_scores_count_readings_and_leave_out_the_harmless():
    fault = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 2], np.uint8)
    harmful = np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 1], bool)
    rejected = np.array([1, 0, 0, 0, 1, 0, 1, 1, 0, 0], bool)
    labels = pl.Series(["on"] * 8 + ["off", None])
    event = fault.astype(np.int32) - 1
    trial = trials.Trial(None, None, None, None, labels, ("drift", "noise"), fault, event, harmful)
    predicted = Predictions(rejected, np.array(["on"] * 10))
    assert trials.score(trial, predicted) == {
        "accuracy": 5 / 9,
        "precision": 2 / 3,
        "recall": 2 / 5,
        "f1": 1 / 2,
        "false_alarms": 1 / 4,
        "delay": 1,
        "context_accuracy": 8 / 9,
    }
    by_fault = trials.score_by_fault(trial, predicted).rows()
    assert by_fault == [("drift", 1, 1, 3, 2 / 3, 1), ("noise", 1, 0, 2, 0, None)]


def test_a_study_needs_enough_readings(reedbed, tmp_path):
    building(3).write_csv(tmp_path / "few.csv")
    assert "too few" in reedbed("sensors", "study", tmp_path / "few.csv", status=2).stderr
    assert "--simulate" in reedbed("sensors", "study", status=2).stderr


def test_slow_and_long_faults_count_for_half():
    result = sensors.study(building(4000), sweeps=False)
    assert {"slow drift", "long offset", "long stuck", "spike"} <= set(result.faults["fault"])
    long = result.faults.filter(fault="long offset", method="auto")
    assert long["readings"].item() > 300 * long["faults"].item()
    f1, brief, slow = result.methods.select("f1", "f1_brief", "f1_long").row(0)
    assert f1 == pytest.approx((brief + slow) / 2)


@pytest.mark.parametrize("words", [(True, False), (1.0, 0.0), ("BAD", "good")])
def test_the_users_own_labels_are_scored_as_check_would_be(reedbed, tmp_path, words):
    unseen, seen, unknown = (
        during("east-1", *span) for span in ((200, 219), (600, 659), (900, 929))
    )
    readings = spoil(building(), seen | unknown, -127.0)
    label = pl.when(seen | unseen).then(pl.lit(words[0])).when(~unknown).then(pl.lit(words[1]))
    readings.with_columns(QC=label).write_csv(tmp_path / "in.csv")
    summary = reedbed(
        "sensors", "study", tmp_path / "in.csv", "--truth", "qc", "--no-sweeps", "--json"
    ).json
    scores = {row["method"]: row for row in summary["methods"]}
    assert list(scores) == METHODS
    rejected = sensors.check(readings).summary()["rejected"]
    assert (scores["auto"]["recall"], scores["auto"]["precision"]) == (0.75, 60 / (rejected - 30))
    assert scores["area-context"]["recall"] > 0
    assert (summary["faults"][0]["faults"], summary["faults"][0]["found"]) == (2, 1)


def test_a_label_of_a_wide_row_holds_for_all_of_it_and_flags_are_not_guessed_at():
    wide = building().filter(kind="humidity").pivot("device", index="time", values="value")
    labelled = wide.with_columns(broken=(pl.int_range(pl.len()) < 7).cast(pl.Int8))
    labelled = labelled.with_columns(
        pl.when(broken=1).then(-127).otherwise("east-1").alias("east-1")
    )
    found = sensors.study(labelled, truth="broken", sweeps=False).faults[0]
    assert found.select("faults", "readings", "recall").row(0) == (1, 7 * 6, 1)
    with pytest.raises(InputError, match='row 1: "4" in column "broken" says neither'):
        sensors.study(labelled.with_columns(pl.col("broken") * 3 + 1), truth="broken")


def test_a_fault_that_the_readings_already_hold_is_no_false_alarm():
    result = sensors.study(spoil(building(), during("east-1", 600, 1199), -127.0), sweeps=False)
    assert result.methods["false_alarms"][0] < 0.02
    assert "4.2% of the readings are plainly faulty" in repr(result)
