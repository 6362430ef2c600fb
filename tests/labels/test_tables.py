"""What goes in comes out: files, frames and arrays."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from reedbed import InputError
from reedbed.labels import poison, repair
from tests.labels.tables import NAMES, clusters, devices, wrong

ADDED = ["device_given", "device_suggested", "device_confidence", "device_suspicion"]


@pytest.fixture(scope="module")
def noisy():
    return poison(devices(600), label="device", rate=0.2)


@pytest.fixture
def csv(noisy, tmp_path):
    noisy.frame.with_columns(batch=pl.lit("007"), gain=pl.lit("1.50")).write_csv(
        tmp_path / "in.csv"
    )
    return tmp_path / "in.csv"


def as_text(path):
    return pl.read_csv(path, infer_schema=False)


def test_the_command_changes_only_labels_and_counts_them(reedbed, csv, noisy):
    out, report = csv.with_name("out.csv"), csv.with_name("out.html")
    options = ["--label", "Device", "-o", out, "--json", "--report", report]
    summary = reedbed("labels", "repair", csv, *options).json
    before, after = as_text(csv), as_text(out)
    assert after.columns == before.columns + ADDED
    assert after.drop("device", *ADDED).equals(before.drop("device"))
    assert after["device_given"].equals(before["device"])
    assert summary["changed"] == (after["device"] != before["device"]).sum() > 100
    assert after["device_confidence"].cast(float).is_between(0, 1).all()
    assert wrong(after["device"], noisy.true) < 0.01
    assert "The noise matrix" in report.read_text()


def test_the_summary_warns_against_repairing_test_labels(noisy):
    assert "repaired test labels flatter" in repr(repair(noisy.table, label="device"))


@pytest.mark.compiled
def test_the_default_does_not_import_scikit_learn(csv):
    script = "import sys, reedbed.labels as job; job.repair(sys.argv[1], label='device')"
    script += "; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, csv], text=True).split()
    assert not {"sklearn", "pandas", "plotly", "scipy.special", "scipy.stats"} & set(loaded)


@pytest.mark.parametrize("options", [{}, {"method": "olr", "cleaners": 3, "trees": 5}])
@pytest.mark.compiled
def test_one_seed_gives_one_answer_whatever_the_jobs(noisy, options):
    one, two = (repair(noisy.table, label="device", jobs=jobs, **options) for jobs in (1, 2))
    assert one.frame.equals(two.frame)


@pytest.mark.compiled
def test_a_second_repair_keeps_the_first_given_labels_and_ignores_its_columns(noisy):
    first = repair(noisy.table, label="device").frame
    again = poison(first, label="device", rate=0.2, seed=1).frame
    again = again.with_columns(device_suggested=pl.col("device"))
    second = repair(again, label="device")
    assert second.frame.columns == first.columns
    assert second.frame["device_given"].equals(first["device_given"])
    assert not second.diagnosis.copies
    assert wrong(second.labels, noisy.true) < 0.01


def test_a_users_own_column_is_not_overwritten(noisy):
    with pytest.raises(InputError, match='would replace the column "device_confidence"'):
        repair(noisy.frame.with_columns(device_confidence=0.5), label="device")


@pytest.mark.compiled
def test_pandas_keeps_its_index_and_types(noisy):
    frame = pd.DataFrame(noisy.frame.to_dict(as_series=False), index=np.arange(600)[::-1] * 2)
    frame["device"] = frame["device"].astype("category")
    repaired = repair(frame, label="device").table
    assert repaired.index.equals(frame.index)
    assert repaired.dtypes[frame.columns].equals(frame.dtypes)
    assert wrong(repaired["device"], noisy.true) < 0.01
    apart = repair(frame.drop(columns="device"), label=frame["device"])
    assert apart.table["label"].tolist() == repaired["device"].tolist()


@pytest.mark.parametrize(
    "names", [np.array([-1, 40, 7, 1000]), np.array([0.5, 2.0]), np.array([True, False]), NAMES]
)
def test_arrays_give_labels_of_the_same_form(names):
    features, codes = clusters(600, classes=len(names))
    given = poison(features, label=names[codes], rate=0.1).labels
    result = repair(features, label=given)
    assert wrong(result.labels, names[codes]) < 0.01
    assert type(result.labels.tolist()[0]) is type(names.tolist()[0])
    assert result.table.shape == (600, features.shape[1] + 5)


@pytest.mark.compiled
def test_text_features_and_missing_cells():
    random = np.random.default_rng(0)
    true = random.integers(4, size=1200)
    words = np.array(["mqtt", "rtsp", "https"])[true % 3]
    size = np.where(true == 3, np.nan, random.normal(size=1200))  # Being absent is the clue.
    table = pl.DataFrame({"protocol": words, "size": size, "empty": None})
    given = poison(table, label=true, rate=0.2).labels
    assert wrong(repair(table, label=given).labels, true) < 0.01


def test_empty_labels_stay_empty_and_get_a_suggestion(noisy):
    labels = noisy.labels.copy()
    labels[:3] = None, " ", "NA"
    result = repair(noisy.frame.with_columns(device=pl.Series(labels.tolist())), label="device")
    assert result.labels[:3].tolist() == [None, " ", "NA"]
    assert result.suggested[:3].tolist() == noisy.true[:3].tolist()
    assert "3 rows have no label (row 1, row 2 and row 3)" in repr(result)


def test_full_width_letters_make_no_class_of_their_own():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "plug")
    table = devices(200).with_columns(pl.col("device").str.replace("plug", wide))
    result = repair(pl.concat([devices(600), table]), label="device")
    assert result.summary()["merged"] == {"plug": ["plug", wide]}


def test_spellings_that_differ_in_case_or_spaces_are_one_class():
    table = devices(600)
    spelt = table.with_columns(
        device=pl.when(pl.int_range(600) % 3 == 0)
        .then(" " + pl.col("device").str.to_titlecase())
        .otherwise("device")
    )
    result = repair(spelt, label="device")
    assert result.diagnosis.classes == NAMES.tolist()
    assert result.frame["device"].equals(spelt["device"])
    assert result.summary()["merged"]["plug"] == ["plug", " Plug"]
    assert "differ only in case or spaces" in repr(result)


@pytest.mark.parametrize("method", ["auto", "olr"])
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1], "y": ["a"]},
        {"x": [1, 2], "y": ["a", "b"]},
        {"x": [1, 2, 3], "y": ["a", "a", "a"]},
        {"y": ["a", "b", "a"]},
        {"x": [float("inf"), None, -1e300, 0.0], "y": ["a", "b", None, "a"]},
    ],
)
def test_tiny_and_degenerate_tables(columns, method):
    result = repair(pl.DataFrame(columns), label="y", method=method)
    assert result.frame["y_given"].to_list() == columns["y"]
    assert result.summary()["changed"] == 0 or method == "olr"


def test_probabilities_from_another_model(noisy):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    features, given = noisy.frame.drop("device").to_numpy(), np.char.title(noisy.labels.astype(str))
    given[given == "Bulb"] = "bulb"  # Now sorted last.
    predicted = cross_val_predict(LogisticRegression(), features, given, method="predict_proba")
    only_labels = pl.DataFrame({"device": given})
    from_array = repair(only_labels, label="device", probabilities=predicted)
    assert wrong(np.char.lower(from_array.labels.astype(str)), noisy.true) < 0.02

    headed = pl.DataFrame(predicted, np.unique(given).tolist()).select(
        "bulb", "Plug", "Lock", "Camera"
    )
    assert repair(only_labels, label="device", probabilities=headed).frame.equals(from_array.frame)
    with pytest.raises(InputError, match='no column for "Plug"'):
        repair(only_labels, label="device", probabilities=headed.drop("Plug"))
    with pytest.raises(InputError, match="row 1: these are not probabilities"):
        repair(only_labels, label="device", probabilities=predicted * 2)
    with pytest.raises(InputError, match="for 5 rows of 600"):
        repair(only_labels, label="device", probabilities=predicted[:5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "devise"], 'Did you mean "device"?'),
        (["--label", "device", "--ignore", "nothing"], 'no column "nothing"'),
        (["--label", "device", "--swap", "camera,oven"], '--swap "camera,oven" does not'),
        (["--label", "device", "--phi", "0.2"], "--phi is a setting of olr. Add --method olr."),
        (["--label", "device", "--method", "olr", "--phi", "2"], "--phi is 2"),
        (["--label", "device", "--method", "olr", "--group", "batch"], "olr takes no --group"),
        (["--label", "device", "--group", "device"], "--group names the label"),
    ],
)
def test_bad_options_give_one_line_and_no_output(reedbed, csv, options, message):
    out = csv.with_name("out.csv")
    printed = reedbed("labels", "repair", csv, "-o", out, *options, status=2)
    assert message in printed.stderr
    assert not out.exists()


def test_too_many_classes_and_too_few_labels_are_refused():
    with pytest.raises(InputError, match="2,000 classes; the limit is 1,000"):
        repair(np.zeros((2000, 1)), label=np.arange(2000))
    with pytest.raises(InputError, match="2 labels for 3 rows"):
        repair(np.zeros((3, 1)), label=[1, 2])
