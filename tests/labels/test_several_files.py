"""Several files are one table, in which a file's name can be the group or the label."""

import gzip

import numpy as np
import polars as pl
import pytest

from reedbed import InputError
from reedbed._io.formats import compact, text
from reedbed._simulate.device_table import simulate_table
from reedbed.labels import poison, repair
from tests.labels.tables import devices, wrong

pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def noisy():
    return poison(devices(600), label="device", rate=0.2)


@pytest.fixture
def halves(noisy, tmp_path):
    noisy.frame[:300].write_csv(tmp_path / "a.csv")
    noisy.frame[300:].write_csv(tmp_path / "b.csv")
    return [tmp_path / "a.csv", tmp_path / "b.csv"]


def test_each_files_name_is_its_label(reedbed, noisy, tmp_path):
    files = []
    for (name,), rows in noisy.frame.with_columns(true=noisy.true).group_by("device"):
        files.append(tmp_path / f"{name}.csv.gz")
        files[-1].write_bytes(gzip.compress(rows.drop("device").write_csv().encode()))
    options = "--label", "file", "--ignore", "true", "-o", tmp_path / "out.parquet"
    reedbed("labels", "repair", *files, *options)
    out = pl.read_parquet(tmp_path / "out.parquet")
    assert wrong(out["file_given"], out["true"]) == 0.2
    assert wrong(out["file"], out["true"]) < 0.03


def test_a_file_in_the_wrong_folder_is_found(tmp_path):
    table = simulate_table(np.random.default_rng(0))
    stray = table.filter(device="camera")["capture"][0]
    for (device, capture), rows in table.group_by("device", "capture"):
        (folder := tmp_path / ("plug" if capture == stray else device)).mkdir(exist_ok=True)
        rows.drop("device", "capture").write_csv(folder / f"{capture}.csv")
    result = repair(tmp_path, label="folder", group="file")
    assert result.diagnosis.wrong_groups == [f"plug/{stray}"]
    assert set(result.frame.filter(file=f"plug/{stray}")["folder"]) == {"camera"}


def test_rows_count_on_through_the_files_and_the_name_is_no_feature(noisy, halves):
    verified = pl.DataFrame({"row": [301], "label": ["kettle"]})
    result = repair(halves, label="device", verified=verified)
    assert result.frame["file"].to_list() == ["a"] * 300 + ["b"] * 300
    whole = repair(noisy.frame, label="device", verified=verified)
    assert result.suspicion.tolist() == whole.suspicion.tolist()
    assert result.frame.row(300, named=True)["device"] == "kettle"
    assert repair(result.frame, label="device").diagnosis.identifiers == ["file"]


@pytest.mark.parametrize("large", [False, True])
def test_each_file_is_read_in_its_own_way(noisy, tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(compact, "SMALLEST_FILE_BYTES", 0)
        monkeypatch.setattr(text, "PIECE_LENGTH", 5_000)
    frame = noisy.frame.with_columns(pl.exclude("device").round(2))
    frame[:200].write_parquet(tmp_path / "a.parquet")
    respelt = frame[200:400].select(reversed(frame.columns)).rename(str.upper)
    respelt.write_csv(tmp_path / "b.csv", separator=";", decimal_comma=True)
    frame[400:].with_columns(remark=pl.lit("007")).write_csv(tmp_path / "c.csv")
    frame.clear().write_csv(tmp_path / "d.csv")
    output = tmp_path / ".out.csv"
    result = repair(tmp_path, label="device", action="drop", output=output)
    assert result.suspicion.tolist() == repair(frame, label="device").suspicion.tolist()
    out = pl.read_csv(output, infer_schema=False)
    assert out.columns[:19] == [*frame.columns, "remark", "file"]
    assert (
        out["column_0"]
        .str.replace(",", ".")
        .cast(float)
        .equals(frame["column_0"].filter(~result.dropped))
    )
    assert out.filter(file="b")["column_0"].str.contains(",").any()
    assert set(out.filter(file="c")["remark"]) == {"007"}
    assert "b.csv: Cells are separated by semicolons" in repr(result)
    assert 'some files lack them: "remark"' in repr(result)
    assert "Skipped for having no rows" in repr(result)


def test_namesakes_stay_apart(noisy, tmp_path):
    noisy.frame[:300].with_columns(file=pl.lit("own")).write_csv(tmp_path / "a.csv")
    noisy.frame[300:].with_columns(file=pl.lit("own")).write_parquet(tmp_path / "a.parquet")
    origins = repair(tmp_path / "a.*", label="device").frame.select("file", "file_2")
    assert origins.unique(maintain_order=True).rows() == [("own", "a.csv"), ("own", "a.parquet")]


def test_files_that_do_not_belong_together_are_refused(noisy, halves):
    with pytest.raises(InputError, match=r"a\.csv: the file is given twice"):
        repair([*halves, halves[0]], label="device")
    with pytest.raises(InputError, match="would replace an input"):
        repair(halves[0].parent, label="device", output=halves[1], force=True)
    for columns, lacked in ((pl.exclude("device"), "device"), ("device", "column_0")):
        noisy.frame.select(columns).write_csv(halves[1])
        with pytest.raises(InputError, match=rf'b\.csv: it has no column "{lacked}", which .*a\.'):
            repair(halves, label="device")
