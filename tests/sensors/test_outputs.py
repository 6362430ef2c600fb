from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import sensors
from reedbed.sensors._batch.tally import CALM_TO_END, SHORTEST_OUTAGE, Tally
from reedbed.sensors._method import Batch, Judgement, Reason
from tests.sensors.building import at, building, during, history_and_spoilt, spoil

HISTORY, LATER = history_and_spoilt()


@pytest.fixture(scope="module")
def checked():
    return sensors.check(LATER, model=sensors.fit(HISTORY))


@pytest.mark.compiled
def test_the_credible_and_the_incredible_files_share_out_the_verdicts(tmp_path):
    paths = {role: tmp_path / f"{role}.parquet" for role in ("credible", "incredible")}
    verdicts = sensors.check(LATER, **paths).verdicts
    assert_frame_equal(pl.read_parquet(paths["credible"]), verdicts.filter(credible=True))
    assert_frame_equal(pl.read_parquet(paths["incredible"]), verdicts.filter(credible=False))
    assert 0 < verdicts["credible"].sum() < len(verdicts)


@pytest.mark.compiled
def test_a_wide_file_comes_back_with_only_its_bad_cells_blank(reedbed, tmp_path):
    readings = spoil(building(400, areas=["east"]), during("east-1", 300, 300), -100.0)
    wide = readings.pivot("kind", index=["time", "device"], values="value")
    wide.with_columns(note=pl.lit("007 ok")).write_csv(tmp_path / "wide.csv", float_precision=3)
    output, blanked = tmp_path / "verdicts.csv", tmp_path / "blanked.csv"
    reedbed("sensors", "check", tmp_path / "wide.csv", "-o", output, "--blanked", blanked)
    before, after = (pl.read_csv(p, infer_schema=False) for p in (tmp_path / "wide.csv", blanked))
    assert after[3 * 300 + 1, "temperature"] is None
    assert sum(after.null_count().row(0)) == (~pl.read_csv(output)["credible"]).sum() < 20
    assert_frame_equal(after.select(after[c].fill_null(before[c]) for c in after.columns), before)


@pytest.mark.compiled
def test_streamed_files_with_other_columns_are_blanked_under_the_right_headings(tmp_path):
    wide = LATER.pivot("kind", index=["time", "area", "device"], values="value")
    wide[:600].drop("humidity").write_csv(tmp_path / "1.csv")
    wide[600:].select(reversed(wide.columns)).write_csv(tmp_path / "2.csv")
    files, fitted = [tmp_path / "1.csv", tmp_path / "2.csv"], sensors.fit(HISTORY)
    sensors.check(files, model=fitted, blanked=tmp_path / "whole.csv")
    sensors.check(files, model=fitted, blanked=tmp_path / "streamed.csv", output=tmp_path / "v.csv")
    assert (tmp_path / "streamed.csv").read_text() == (tmp_path / "whole.csv").read_text()


@pytest.mark.compiled
def test_episodes_say_what_went_wrong_and_when(checked):
    offset, outage = checked.episodes.filter(pl.col("readings") >= 10).to_dicts()
    assert (offset["device"], offset["kind"], offset["start"]) == ("east-1", "temperature", at(900))
    assert at(959) <= offset["end"] <= at(965)
    assert offset["value"] - offset["expected"] == pytest.approx(6, abs=0.5)
    assert f"read {offset['value']:g} where" in offset["explanation"]
    assert (outage["device"], outage["start"], outage["end"]) == ("west-2", at(1000), at(1019))
    assert (outage["explanation"], outage["ongoing"]) == ("Sent no value.", False)


@pytest.mark.compiled
def test_health_ranks_the_faulty_devices_first(checked):
    assert checked.health["device"].head(2).to_list() == ["east-1", "west-2"]
    shares = checked.verdicts.group_by("device").agg(health=pl.col("credible").mean())
    assert_frame_equal(checked.health["device", "health"], shares, check_row_order=False)
    assert checked.health.row(1, named=True)["main_reason"] == "missing"
    assert checked.health["last_seen"].unique().to_list() == [at(1199)]


def plain_episodes(flags):
    """The rows of each episode of one series."""
    heard = [row for row, flag in enumerate(flags) if flag != 9]
    faults, previous = [], None
    for place, row in enumerate(heard):
        if flags[row] > 2:
            if previous is None or place - previous > CALM_TO_END:
                faults.append([])
            faults[-1].append(row)
            previous = place
    gaps = (range(a + 1, b) for a, b in zip([-1, *heard], [*heard, len(flags)], strict=True))
    return faults + [list(gap) for gap in gaps if len(gap) >= SHORTEST_OUTAGE]


@pytest.mark.parametrize("seed", range(10))
def test_the_tally_matches_a_plain_count_however_it_is_cut(seed):
    rng = np.random.default_rng(seed)
    flag = rng.choice([1, 1, 2, 3, 4, 9], 80).repeat(rng.integers(1, 13, 80)).astype(np.uint8)
    size = len(flag)
    reason = np.where(flag == 9, Reason.MISSING, rng.integers(8, 11, size)).astype(np.uint8)
    value, expected = rng.normal(size=(2, size))
    batch = Batch(np.arange(size), np.zeros(size, np.int32), value)
    tally, found = Tally.empty(1), []
    for rows in np.split(np.arange(size), np.sort(rng.integers(size, size=5))):
        judgement = Judgement(
            flag[rows], reason[rows], np.zeros(len(rows)), expected[rows], None, None
        )
        found += list(tally.add(batch.take(rows), judgement))
    found = sorted([*found, *tally.ongoing()], key=lambda episode: episode["start"])

    for episode, rows in zip(found, sorted(plain_episodes(flag)), strict=True):
        assert episode[["start", "end", "readings"]].item() == (rows[0], rows[-1], len(rows))
        votes = Counter(reason[rows])
        assert votes[episode["reason"]] == max(votes.values())
        if flag[rows[0]] != 9:
            assert episode["value"] == value[max(rows, key=lambda r: abs(value[r] - expected[r]))]
    counts = tally.totals[["not_judged", "rejected", "missing"]].item()
    assert counts == (sum(flag == 2), sum((flag == 3) | (flag == 4)), sum(flag == 9))
