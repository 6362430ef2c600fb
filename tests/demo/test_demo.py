"""The demo runs every job from end to end, and what it leaves can be repeated by hand."""

import json
import re
import shlex
import shutil

import polars as pl
import pytest

pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def figures(demo_folder):
    return json.loads(demo_folder.with_suffix(".json").read_text())


def test_labels_are_repaired(figures, demo_folder):
    truth, repaired = (
        pl.read_csv(demo_folder / f"results/{name}.csv") for name in ("true-devices", "repaired")
    )
    wrong = (truth["device"] != repaired["device"]).mean()
    assert wrong == pytest.approx(figures["labels"]["wrong_after"])
    assert wrong < figures["labels"]["wrong_before"] / 10


def test_faults_are_found(figures):
    assert figures["sensors"]["faults_noticed"] == 6
    assert figures["sensors"]["recall"] > 0.8
    assert figures["sensors"]["false_alarms"] < 0.01


def test_only_the_disguise_passes_the_audit(figures):
    leaks = figures["traffic"]
    assert leaks["leaks_untouched"] > leaks["leaks_sanitised"] > leaks["leaks_disguised"] == 0


def test_the_steps_can_be_repeated_by_hand(reedbed, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(demo_folder, tmp_path / "demo"))
    for line in re.findall(r"^ +reedbed (.*)", (folder / "README.txt").read_text(), re.M):
        reedbed(*shlex.split(line))
    for name in ("repaired.csv", "verdicts.csv"):
        assert (folder / name).read_bytes() == (folder / "results" / name).read_bytes()


def test_a_folder_in_use_is_left_alone(reedbed, tmp_path):
    (tmp_path / "devices.csv").write_text("mine")
    assert "--force" in reedbed("demo", "-o", tmp_path, status=2).stderr
    assert (tmp_path / "devices.csv").read_text() == "mine"
