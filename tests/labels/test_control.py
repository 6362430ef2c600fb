"""What the user can steer: the action, protected classes and verified rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from reedbed import InputError, profiler
from reedbed._io.read import read_table
from reedbed._learning.encoding import encode
from reedbed.files import Dialect
from reedbed.labels import poison, repair
from tests.labels.tables import NAMES, clusters, devices, wrong

pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def noisy():
    return poison(devices(600), label="device", rate=0.2)


@pytest.fixture(scope="module")
def plain(noisy):
    return repair(noisy.frame, label="device")


@pytest.fixture
def run(reedbed, noisy, tmp_path):
    """Run the command on a file whose first row of data is its fourth line."""
    (tmp_path / "in.csv").write_text(f"Exported by the lab\n\n{noisy.frame.write_csv()}")

    def command(*options, verified=None, status=0):
        if verified is not None:
            (tmp_path / "verified.csv").write_text(verified)
            options += "--verified", tmp_path / "verified.csv"
        files = tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--force", "--json"
        printed = reedbed("labels", "repair", *files, "--label", "device", *options, status=status)
        return printed.stderr if status else (printed.json, pl.read_csv(tmp_path / "out.csv"))

    return command


def test_suspicion_is_the_last_column_and_loses_no_digit(run, noisy, plain):
    _, out = run()
    assert out.columns[-1] == "device_suspicion"
    assert out["device_suspicion"].cast(pl.Float32).to_list() == plain.suspicion.tolist()
    assert noisy.flipped[out["device_suspicion"].arg_sort(descending=True)[:100]].mean() > 0.95


def test_suspicion_is_never_a_feature(plain):
    features = plain.frame.columns[:16]
    assert encode(read_table(plain.frame), label="device")[0].columns == features
    assert profiler.train(plain.frame, label="device").profiler.encoding.columns == features
    others = plain.frame.with_columns(device_suspicion=1 - pl.col("device_suspicion"))
    one, two = (poison(t, label="device", rate=0.3, kind="feature") for t in (plain.frame, others))
    assert one.labels.tolist() == two.labels.tolist()


def test_a_users_own_suspicion_is_not_overwritten(noisy):
    with pytest.raises(InputError, match='would replace the column "device_suspicion"'):
        repair(noisy.frame.with_columns(device_suspicion=0.5), label="device")


def test_suggest_changes_nothing_even_where_verified(run, noisy, plain):
    summary, out = run("--action", "suggest", verified="row,label\n1,kettle\n")
    assert out["device"].equals(noisy.frame["device"])
    assert out["device_suggested"][0] == "kettle"
    assert wrong(out["device_suggested"], noisy.true) < 0.03
    assert (summary["changed"], summary["dropped"]) == (0, 0)
    assert summary["wrong"] == pytest.approx(plain.changed.sum(), abs=10)


def test_drop_removes_exactly_the_rows_that_would_be_relabelled(run, noisy, plain):
    summary, out = run("--action", "drop")
    assert out.select(noisy.frame.columns).equals(noisy.frame.filter(~plain.changed))
    assert (summary["changed"], summary["dropped"]) == (0, plain.changed.sum())


def test_drop_keeps_a_verified_row_and_the_pandas_index(noisy):
    frame = pd.DataFrame(noisy.frame.to_dict(as_series=False), index=np.arange(600)[::-1] * 2)
    frame["device"] = frame["device"].astype("category")
    row = int(np.flatnonzero(noisy.flipped)[0])
    verified = pd.DataFrame({"row": [row + 1], "label": ["kettle"]})
    result = repair(frame, label="device", action="drop", verified=verified)
    assert result.table.index.equals(frame.index[~result.dropped])
    assert result.table.loc[frame.index[row], "device"] == "kettle"
    assert result.table["device"].dtype == "category"
    assert np.flatnonzero(result.changed).tolist() == [row]
    assert result.by_class()["after"].sum() == len(result.table) < 500
    assert repr(result).startswith(f"Dropped {result.dropped.sum()} of 600 rows")


@pytest.mark.parametrize("action", ["relabel", "drop"])
def test_no_row_leaves_a_protected_class_unless_verified(run, noisy, action):
    locks = np.flatnonzero(noisy.labels == "lock")
    protect = "--protect", "LOCK", "--protect", "bulb"
    summary, out = run("--action", action, *protect, verified=f"row,label\n{locks[0] + 1},plug\n")
    assert summary["protected"] == ["bulb", "lock"]
    assert out.filter(device_given="lock")["device"].to_list() == ["plug"] + ["lock"] * len(
        locks[1:]
    )
    assert len(out.filter(device_given="bulb", device="bulb")) == (noisy.labels == "bulb").sum()
    assert len(out.filter(device_given="plug", device="plug")) < (noisy.labels == "plug").sum()


def test_rows_to_review_are_numbered_as_verified_rows_are(run, noisy, tmp_path):
    first = repair(tmp_path / "in.csv", label="device")
    review = first.to_review(20)
    rows = review["row"].to_numpy() - 1
    assert review["given"].to_list() == noisy.labels[rows].tolist()
    assert review["suspicion"].to_list() == sorted(first.suspicion, reverse=True)[:20]

    insisted = review.with_columns(label="given")
    second = repair(tmp_path / "in.csv", label="device", verified=insisted)
    assert (
        second.labels[rows].tolist() == noisy.labels[rows].tolist() != first.labels[rows].tolist()
    )
    assert sorted(rows) == np.flatnonzero(second.verified).tolist()
    assert not second.suspicion[rows].any()
    assert set(second.to_review(600)["row"]) == set(range(1, 601)) - set(review["row"])


@pytest.mark.parametrize("settings", [{}, {"method": "olr", "cleaners": 2, "trees": 5}])
def test_verified_rows_fill_blanks_and_may_add_a_class(noisy, settings):
    frame = noisy.frame.with_columns(noisy.frame["device"].clone().scatter([0, 1], None))
    verified = pl.DataFrame({"Row": [1, 3, 3, 4], "Device": [" Lock", "kettle", "Kettle", None]})
    result = repair(frame, label="device", verified=verified, **settings)
    assert result.labels[:3].tolist() == ["lock", None, "kettle"]
    assert result.by_class().row(-1) == ("kettle", 0, 0, 1, 1)
    for sentence in ("2 rows were verified", "1 row has no label (row 2)", 'of class "kettle"'):
        assert sentence in repr(result)


def test_numeric_labels_match_however_they_are_written():
    features, codes = clusters(300)
    gaps = np.where(np.arange(300) < 2, np.array([3.0, 9.0]).repeat([1, 299]), np.nan)
    assert repair(features, label=codes, verified=gaps, protect=[2.0]).labels[:2].tolist() == [3, 9]
    padded = np.char.zfill(codes.astype(str), 3)
    assert repair(features, label=padded, verified=[3] + [None] * 299).labels[0] == "003"
    with pytest.raises(InputError, match='"oven" is not a class'):
        repair(features, label=codes, verified=["oven"] + [None] * 299)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_verified_rows_need_not_be_written_as_the_table_is(tmp_path, encoding):
    table = devices(100).with_columns(pl.col("device").replace("lock", "Tür"))
    (tmp_path / "in.csv").write_text(table.write_csv(separator=";"), "cp1252")
    (tmp_path / "verified.csv").write_text("row,label\n1,Tür\n2,Tür\n", encoding)
    dialect = Dialect(encoding="cp1252", separator=";")
    files = {"table": tmp_path / "in.csv", "verified": tmp_path / "verified.csv"}
    assert repair(**files, label="device", dialect=dialect).labels[:2].tolist() == ["Tür", "Tür"]


@pytest.mark.parametrize(
    "rows", [["7", "1,000"], ["7", "1.000"], ["7.0", "1000.0"], ["7", "1 000"]]
)
def test_rows_may_be_written_as_a_spreadsheet_shows_them(rows):
    verified = pl.DataFrame({"row": rows, "label": "lock"})
    result = repair(devices(1000), label="device", verified=verified)
    assert np.flatnonzero(result.verified).tolist() == [6, 999]


def test_an_empty_table_verifies_nothing(run, plain):
    summary, out = run(verified="row,label\n")
    assert (summary["verified"], out["device"].to_list()) == (0, plain.labels.tolist())


@pytest.mark.parametrize(
    ("verified", "message"),
    [
        ("row,label\n5,lock\n0,lock\n", "verified.csv, row 3: --verified names row 0. Give a row"),
        ("row,label\n601,lock\n", "from 1, the first under the headings, to 600."),
        ("row,label\n1.000,lock\n", "names row 1.000. Write it in digits alone"),
        ("row,label\n1.5,lock\n", "names row 1.5"),
        ("row,label\n1,plug\n,lock\n2,plug\n", "row 3: --verified has a label with no row"),
        ("row,label\n1,plug\n2,plug\nthird,lock\n4,plug\n", '"third" in column "row" is not a'),
        ("row,label\n7,lock\n7,plug\n", 'labels row 7 both "lock" and "plug"'),
        ("row,label\n1,\n7,camra\n", 'row 3: the verified label "camra" is not a class. Did you'),
        ("line,label\n7,lock\n", 'has the columns "line" and "label". Give it "row" and "label"'),
    ],
)
def test_a_verified_table_that_does_not_fit_is_refused(run, tmp_path, verified, message):
    assert message in run(verified=verified, status=2)
    assert not (tmp_path / "out.csv").exists()


def test_other_wrong_settings_are_refused(run, noisy, tmp_path):
    assert '--protect "oven" is not a class' in run("--protect", "oven", status=2)
    with pytest.raises(InputError, match='`action` is "remove"'):
        repair(noisy.frame, label="device", action="remove")
    with pytest.raises(InputError, match="`verified` has 4 values for 600 rows"):
        repair(noisy.frame, label="device", verified=NAMES)
    (path := tmp_path / "verified.csv").write_text("row,label\n1,lock\n")
    with pytest.raises(InputError, match="would replace an input"):
        repair(noisy.frame, label="device", verified=path, output=path, force=True)
