"""Nothing may confirm a wrong label: not its copy, its row number, nor its own capture."""

import numpy as np
import polars as pl
import pytest

from reedbed.labels import poison, repair
from tests.labels.tables import NAMES, clusters, devices, wrong

pytestmark = pytest.mark.compiled


@pytest.mark.parametrize(
    "telltale",
    [
        pl.col("device").str.to_uppercase(),
        pl.col("device").rank("dense") * 10,
        pl.col("device").rank("dense") * 10 + (pl.int_range(pl.len()) < 20),
        pl.col("device") + (pl.int_range(pl.len()) % 3).cast(pl.String),
    ],
)
def test_a_copy_of_the_label_is_named_and_not_used(telltale):
    noisy = poison(devices(), label="device", rate=0.3)
    result = repair(noisy.frame.with_columns(telltale=telltale), label="device")
    assert result.diagnosis.copies == ["telltale"]
    assert wrong(result.labels, noisy.true) < 0.01


def test_a_one_hot_copy_is_not_used():
    noisy = poison(devices(), label="device", rate=0.3)
    flags = {f"is_{name}": pl.col("device") == name for name in NAMES.tolist()}
    result = repair(noisy.frame.with_columns(**flags), label="device")
    assert result.diagnosis.copies == list(flags)
    assert wrong(result.labels, noisy.true) < 0.01


def test_identifiers_are_named_and_not_used():
    noisy = poison(devices(), label="device", rate=0.3)
    number = pl.int_range(pl.len())
    table = noisy.frame.with_columns(true=noisy.true.astype(str)).sort("device")
    table = table.with_columns(n=number, seen=1.7e9 + number * 0.7, key=pl.format("k{}", number))
    result = repair(table, label="device", ignore=["true"])
    assert result.diagnosis.identifiers == ["n", "seen", "key"]
    assert wrong(result.labels, table["true"]) < 0.01


def captures(spread_between=0.2):
    """Forty captures, each with a column that gives it away."""
    random = np.random.default_rng(1)
    features, true = clusters(2000)
    capture = true * 10 + random.integers(10, size=len(true))
    features += random.normal(0, spread_between, (40, features.shape[1]))[capture]
    gain = random.normal(size=(40, 3))[capture] + random.normal(0, 0.001, (len(true), 3))
    table = pl.DataFrame(np.hstack([features, gain])).with_columns(capture=capture)
    return table, true, capture


def test_captures_mislabelled_as_a_whole_are_found():
    table, true, capture = captures()
    given = np.where(np.isin(capture, [3, 14, 25, 36]), (true + 1) % 4, true)
    result = repair(table, label=NAMES[given], group="capture")
    assert result.diagnosis.wrong_groups == ["14", "25", "3", "36"]
    assert result.labels.tolist() == NAMES[true].tolist()
    assert wrong(repair(table, label=given, ignore=["capture"]).labels, true) > 0.05


def test_scattered_flips_are_still_repaired_beside_a_wrong_capture():
    table, true, capture = captures()
    given = poison(table, label=np.where(capture == 3, 2, true), rate=0.15).labels
    assert wrong(repair(table.drop("capture"), label=given, group=capture).labels, true) < 0.01


def test_in_captures_of_many_devices_true_rows_do_not_follow_the_flipped_ones():
    features, true = clusters(3000, classes=3)
    kept = (true > 0) | (np.arange(3000) < 400)
    features, true = features[kept], true[kept]
    given = poison(features, label=true, kind="targeted", rate=0.4, classes=(1, 0)).labels
    result = repair(features, label=given, group=np.arange(len(true)) % 20)
    assert wrong(result.labels, true) < 0.01


def test_a_class_with_one_capture_keeps_it():
    table, true, capture = captures()
    given = np.where(capture == 3, 4, true)
    assert not repair(table, label=given, group="capture").changed.any()


def test_groups_that_differ_widely_do_not_overrule_each_other():
    table, true, _ = captures(spread_between=5)
    assert not repair(table, label=true, group="capture").changed.any()


def test_rows_without_a_group_stand_alone():
    table, true, capture = captures()
    table = table.with_columns(pl.when(pl.col("capture") % 10 > 0).then("capture"))
    result = repair(table, label=np.where(capture == 3, 2, true), group="capture")
    assert result.diagnosis.wrong_groups == ["3"]


def meters(rows):
    """Three classes that `size` and `count` each tell apart, and one weak column."""
    random = np.random.default_rng(0)
    true = np.arange(rows) % 3
    size, count = random.normal(900 * true, 40), 3 * true + random.integers(2, size=rows)
    return pl.DataFrame({"size": size, "count": count, "weak": random.normal(true)}), true


def test_a_measurement_that_settles_the_label_is_no_copy():
    table, true = meters(1500)
    given = np.where(np.arange(1500) == 0, 2, true)
    result = repair(table.drop("size"), label=given)
    assert result.diagnosis.copies == []
    assert result.labels.tolist() == true.tolist()


@pytest.mark.parametrize(("rows", "gaps"), [(120, 1), (120, 5), (1500, 10)])
def test_a_few_empty_cells_break_no_label(rows, gaps):
    table, true = meters(rows)
    table = table.drop("count").with_columns(pl.when(pl.int_range(rows) >= gaps).then("size"))
    assert not repair(table, label=true).changed.any()


def test_a_flipped_row_with_an_empty_cell_is_still_repaired():
    noisy = poison(devices(), label="device", rate=0.2)
    row = int(noisy.flipped.argmax())
    table = noisy.frame.with_columns(pl.when(pl.int_range(pl.len()) != row).then("column_0"))
    assert repair(table, label="device").labels[row] == noisy.true[row]
