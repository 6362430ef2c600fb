"""The evidence that a report shows for each suspect row."""

import numpy as np
import polars as pl
import pytest

from reedbed._io.formats import compact, text
from reedbed.labels import _evidence, repair
from reedbed.labels._evidence import gather_evidence

pytestmark = pytest.mark.compiled
ROWS, FLIPPED = 900, 30


@pytest.fixture(scope="module")
def table():
    """Three columns tell the classes apart, and twenty are noise. The first rows are flipped."""
    random = np.random.default_rng(0)
    true = np.arange(ROWS) % 3
    return pl.DataFrame(random.normal(size=(ROWS, 20)).round(3)).with_columns(
        serial=pl.Series([f"{row:05}-x" for row in range(ROWS)]),
        size=(100 * true + random.normal(0, 10, ROWS)).round(1),
        protocol=np.array(["mqtt", "rtsp", "http"])[true],
        delay=pl.Series(np.where(true == 0, np.nan, random.random(ROWS)), nan_to_null=True),
        device=np.array(["a", "b", "c"])[(true + (np.arange(ROWS) < FLIPPED)) % 3],
    )


@pytest.mark.parametrize("by_probabilities", [False, True])
def test_the_telling_columns_speak_and_similar_rows_are_of_the_true_class(table, by_probabilities):
    probabilities = np.eye(3)[np.arange(ROWS) % 3] * 0.97 + 0.01 if by_probabilities else None
    evidence = gather_evidence(repair(table, label="device", probabilities=probabilities), 60)
    assert evidence.identifiers == ["serial"]
    flipped = [case for case in evidence.cases if case.row < FLIPPED]
    assert len(flipped) == FLIPPED
    for case in flipped:
        assert case.rival == case.row % 3
        assert {row % 3 for row in case.similar} == {case.rival}
        assert case.row not in case.similar
        clues = {clue.column: clue for clue in case.clues if clue.against}
        assert clues["protocol"].shares == pytest.approx((0, 1), abs=0.05)
        centres = np.array([[100 * case.given], [100 * case.rival]])
        assert clues["size"].ranges == pytest.approx(centres + np.array([-13, 13]), abs=4)
        assert "delay" in clues or case.rival != 0
    sound = [clue for case in evidence.cases if case.row >= FLIPPED for clue in case.clues]
    assert not [clue for clue in sound if clue.against and clue.column in ("size", "protocol")]


def test_a_large_file_gives_its_own_spellings_from_a_sample(table, tmp_path, monkeypatch):
    padded = table.with_columns(pl.col("size").abs().cast(str).str.zfill(7))
    padded.write_csv(tmp_path / "in.csv")
    monkeypatch.setattr(compact, "SMALLEST_FILE_BYTES", 0)
    monkeypatch.setattr(text, "PIECE_LENGTH", 20_000)
    monkeypatch.setattr(_evidence, "SAMPLE_ROWS", 150)
    evidence = gather_evidence(repair(tmp_path / "in.csv", label="device"), 20)
    assert evidence.is_sampled
    assert 150 <= evidence.sampled <= 170
    assert max(evidence.cells) > ROWS / 2
    assert all(cells["size"] == padded["size"][row] for row, cells in evidence.cells.items())


def test_sampling_spares_a_rare_class(monkeypatch):
    monkeypatch.setattr(_evidence, "SAMPLE_ROWS", 100)
    labels = np.repeat([-1, 0, 1, 2], [50, 1000, 10, 500])
    assert np.bincount(labels[_evidence._sample(labels, 3, width=5)]).tolist() == [45, 10, 45]
