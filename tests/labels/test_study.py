import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import polars as pl
import pytest

from reedbed import InputError
from reedbed.labels import study
from tests.labels.tables import devices

pytestmark = pytest.mark.compiled


def test_the_study_scores_every_cell_and_its_areas_follow_from_them(reedbed, tmp_path):
    devices(1000).write_csv(tmp_path / "in.csv")
    grid = ["--rate", 0.2, "--rate", 0.4, "--cleaners", 2, "--cleaners", 5]
    grid += ["--phi", 0.2, "--trees", 20]
    outputs = ["-o", tmp_path / "scores.csv", "--report", tmp_path / "study.html", "--json"]
    summary = reedbed(
        "labels", "study", tmp_path / "in.csv", "--label", "device", *grid, *outputs
    ).json
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert scores["labels"].to_list() == ["clean", *["poisoned"] * 2, *["auto"] * 2, *["olr"] * 4]
    assert summary["test_rows"] == pytest.approx(200, abs=2)

    poisoned, repaired = (scores.filter(labels=name) for name in ("poisoned", "auto"))
    assert poisoned["wrong"].to_list() == pytest.approx([0.2, 0.4], abs=0.002)
    assert repaired["accuracy"].min() > 0.95 > poisoned["accuracy"].max()
    metrics = ["accuracy", "precision", "recall", "f1"]
    area = 0.2 * (repaired[metrics] - poisoned[metrics]).to_numpy().mean()
    assert summary["gains"][0]["f"] == pytest.approx(area, abs=1e-4)
    assert "The profiler on untouched labels" in (tmp_path / "study.html").read_text()


def test_cells_give_the_same_scores_in_another_process():
    grid = {"label": "device", "rates": [0.2, 0.4], "cleaners": [2], "phis": [0.3], "trees": 5}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
        here, there = (study(devices(60), jobs=jobs, **grid) for jobs in (2, elsewhere))
    assert here.scores.equals(there.scores)


def test_a_study_needs_rows_and_a_grid():
    with pytest.raises(InputError, match="too small to study"):
        study(devices(20), label="device")
    with pytest.raises(InputError, match="grid is too small"):
        study(devices(100), label="device", rates=[0.3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rate", 0.2], "two or more values of --rate,"),
        (["--rate", 0.2, "--rate", 20], "--rate is 20."),
        (["--phi", 0], "--phi is 0."),
        (["--cleaners", 0], "--cleaners is 0."),
    ],
)
def test_the_command_names_its_own_flags(reedbed, options, message):
    printed = reedbed("labels", "study", "unread.csv", "--label", "device", *options, status=2)
    assert message in printed.stderr
