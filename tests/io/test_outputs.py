"""Outputs appear whole or not at all; stored files open only as what they are."""

import errno
import pickle

import numpy as np
import polars as pl
import pytest

from reedbed import InputError
from reedbed._io.inputs import expand_paths
from reedbed._io.outputs import claim
from reedbed._io.stored import StoredFormat
from reedbed._io.write import claim_table, table_writer

ROWS = pl.DataFrame({"n": range(10)})


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.jsonl.gz"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name, failure):
    def fail_midway():
        with table_writer(claim_table(tmp_path / name, force=True)) as write:
            write(ROWS)
            raise failure

    (tmp_path / name).write_text("old")
    with pytest.raises(type(failure)):
        fail_midway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_parquet_written_in_pieces_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("reedbed._io.write.ROW_GROUP_ROWS", 4)
    with table_writer(claim_table(tmp_path / "out.parquet")) as write:
        for piece in ROWS.iter_slices(3):
            write(piece)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(ROWS)
    assert len(list(tmp_path.iterdir())) == 1


def test_what_may_not_be_written_is_refused(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(InputError, match="force=True"):
        claim(source)
    with pytest.raises(InputError, match="replace an input"):
        claim(tmp_path / "link.csv", [source], force=True)
    with pytest.raises(InputError, match="folder does not exist"):
        claim(tmp_path / "nowhere/out.csv")
    with pytest.raises(InputError, match="no table format"):
        claim_table(tmp_path / "out.doc")


def test_a_private_file_is_its_owners_alone(tmp_path):
    with claim(tmp_path / "key", private=True).open() as stream:
        stream.write(b"secret")
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0


def test_folders_and_patterns_give_their_files_in_order(tmp_path):
    (tmp_path / "deep").mkdir()
    files = [tmp_path / name for name in ("a.csv", "b.txt", "deep/c.csv", ".hidden")]
    for file in files:
        file.touch()
    assert expand_paths(tmp_path) == files[:3]
    assert expand_paths([tmp_path / "*.csv"]) == files[:1]


def test_a_stored_file_opens_only_as_its_kind_and_version(tmp_path):
    path = tmp_path / "model.npz"
    StoredFormat("persona", 2).save(claim(path), {"name": "é"}, {"gaps": np.arange(3)})
    metadata, arrays = StoredFormat("persona", 2).load(path)
    assert (metadata, arrays["gaps"].tolist()) == ({"name": "é"}, [0, 1, 2])
    with pytest.raises(InputError, match="Upgrade reedbed"):
        StoredFormat("persona", 1).load(path)
    with pytest.raises(InputError, match="it holds a persona"):
        StoredFormat("profiler", 2).load(path)
    for content in (path.read_bytes()[:-40], pickle.dumps({"kind": "persona"})):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a reedbed persona"):
            StoredFormat("persona", 2).load(path)
