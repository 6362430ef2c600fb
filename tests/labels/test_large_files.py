"""A file that is too large to hold as text is repaired exactly as a small one is."""

import numpy as np
import pytest

from reedbed import InputError, labels
from reedbed._io.formats import compact, text
from reedbed._simulate.device_table import simulate_table

pytestmark = pytest.mark.compiled


@pytest.fixture
def table(tmp_path):
    clean = simulate_table(np.random.default_rng(0))
    padded = clean.with_columns(clean["peers"].cast(str).str.zfill(3))
    labels.poison(padded, label="device", rate=0.2, output=tmp_path / "in.csv")
    return tmp_path / "in.csv"


def count_as_large(monkeypatch):
    monkeypatch.setattr(compact, "SMALLEST_FILE_BYTES", 0)
    monkeypatch.setattr(text, "PIECE_LENGTH", 20_000)


def test_the_output_is_the_same(table, tmp_path, monkeypatch):
    labels.repair(table, label="device", group="capture", output=tmp_path / "small.csv")
    count_as_large(monkeypatch)
    assert compact.read_compact(table, None, as_text=["device"]).cells["peers"].dtype.is_float()
    labels.repair(table, label="device", group="capture", output=tmp_path / "large.csv")
    assert (tmp_path / "large.csv").read_bytes() == (tmp_path / "small.csv").read_bytes()


def test_a_file_that_changes_meanwhile_is_noticed(table, monkeypatch):
    count_as_large(monkeypatch)
    repair = labels.repair(table, label="device")
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="changed while"):
        _ = repair.frame
