import json
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import sensors
from reedbed._core.errors import InputError
from reedbed.sensors import Screen
from reedbed.sensors._screen import STORED_MODEL
from tests.sensors.building import at, building, history_and_spoilt

KEY = ["time", "device", "kind"]
HISTORY, LATER = history_and_spoilt()


@pytest.fixture(scope="module", params=["cold", "auto", "area-context"])
def fresh(request):
    """Gives copies of one screen."""
    cold = request.param == "cold"
    return (Screen() if cold else sensors.fit(HISTORY, method=request.param).screen).changed


@pytest.fixture(scope="module")
def unruly():
    """Readings with newcomers, a resent stretch, and some that come late."""
    newcomers = LATER.filter(pl.col("time") > at(850), device="east-0")
    rows = [LATER, newcomers.with_columns(device=pl.lit("new"))]
    rows.append(newcomers.with_columns(area=pl.lit("attic"), device=pl.lit("attic-0")))
    ordered = pl.concat(rows).sort("time", maintain_order=True)
    return pl.concat([ordered[:2000], ordered[1950:3000], ordered[3010:], ordered[3000:3010]])


def canonical(verdicts):
    columns = [*KEY, "value", "credible", "flag", "reason", "score", "expected"]
    types = {"flag": pl.UInt8, "reason": pl.String, "score": pl.Float32}
    return verdicts.select(columns).cast(types).sort(KEY, maintain_order=True)


def pushed(screen, readings):
    rows = readings.select("time", "device", "kind", "value", "area").rows()
    return [verdict for row in rows for verdict in screen.push(*row)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.compiled
def test_verdicts_are_the_same_however_the_stream_is_cut(fresh, unruly, seed):
    cuts = np.sort(np.random.default_rng(seed).integers(0, len(unruly), 40))
    pieces = [unruly[start:end] for start, end in pairwise([0, *cuts.tolist(), len(unruly)])]
    whole = fresh().feed(unruly, flush=True)
    assert_frame_equal(whole.select(unruly.columns), unruly)
    assert_frame_equal(
        canonical(pl.concat(fresh().stream(pieces))), canonical(whole), check_exact=True
    )


@pytest.mark.compiled
def test_pushing_and_feeding_may_be_mixed(fresh, unruly):
    screen = fresh()
    first = pl.DataFrame(pushed(screen, unruly[:1507]), infer_schema_length=None)
    second = screen.feed(unruly[1507:4001])
    third = pl.DataFrame(pushed(screen, unruly[4001:]) + screen.flush(), infer_schema_length=None)
    mixed = pl.concat(map(canonical, (first, second, third)))
    assert_frame_equal(
        canonical(mixed), canonical(fresh().feed(unruly, flush=True)), check_exact=True
    )


@pytest.mark.compiled
def test_a_saved_screen_carries_on_exactly(fresh, unruly, tmp_path):
    screen = fresh()
    screen.feed(unruly[:2605])
    screen.push(unruly["time"][2604], "east-0", "pressure", None, "east", tag={"id": 7})
    screen.save(tmp_path / "state.npz")
    restored = Screen.load(tmp_path / "state.npz")
    assert restored.waiting == screen.waiting > 0
    after = pushed(restored, unruly[2605:]) + restored.flush()
    assert after == pushed(screen, unruly[2605:]) + screen.flush()
    assert [verdict.reason for verdict in after if verdict.tag == {"id": 7}] == ["missing"]


@pytest.mark.parametrize("method", ["auto", "area-context"])
@pytest.mark.compiled
def test_a_stream_gets_the_verdicts_of_check(method):
    fitted = sensors.fit(HISTORY, method=method)
    checked = sensors.check(LATER, model=fitted, causal=True).verdicts
    assert_frame_equal(fitted.screen.feed(LATER, flush=True), checked, check_exact=True)


def test_a_tick_waits_for_its_own_area():
    screen = Screen()
    assert screen.push(0, "a", "level", 1.0, "east", tag=1) == []
    assert screen.push(0, "b", "level", 1.0, "east", tag=2) == []
    assert screen.push(60, "c", "level", 1.0, "west", tag=3) == []
    assert [verdict.tag for verdict in screen.push(60, "a", "level", 1.0, "east", tag=4)] == [1, 2]
    assert [verdict.tag for verdict in screen.flush_area("west")] == [3]
    assert [(verdict.time, verdict.tag) for verdict in screen.flush()] == [(60, 4)]
    assert screen.waiting == 0


def test_state_is_strict_json_and_a_copy():
    screen, moment = Screen(limits={"level": (0, None)}), datetime(2025, 1, 1, tzinfo=UTC)
    screen.push(moment, "a", "level", float("inf"))
    metadata, arrays = screen.state()
    text = json.dumps(metadata, allow_nan=False)
    (verdict,) = screen.flush()
    assert (verdict.time, verdict.credible) == (moment, False)
    assert Screen.from_state(json.loads(text), arrays).flush() == [verdict]


def test_a_value_outside_its_limits_is_bad_and_teaches_nothing():
    readings = building(300, areas=["east"], devices=1).filter(kind="temperature")
    broken = pl.col("time").is_between(at(100), at(249))
    limited = Screen(limits={"temperature": (-40, 85)}).feed(
        readings.with_columns(value=pl.when(broken).then(85.5).otherwise("value")), flush=True
    )
    absent = Screen().feed(readings.with_columns(value=pl.when(~broken).then("value")), flush=True)
    assert limited.filter(broken).select("flag", "reason").unique().rows() == [
        (4, "outside limits")
    ]
    assert_frame_equal(limited.filter(~broken), absent.filter(~broken))


@pytest.mark.compiled
def test_pandas_goes_in_and_comes_out():
    table = pd.DataFrame(LATER.to_dict(as_series=False), index=np.arange(len(LATER)) + 500)
    verdicts = Screen().feed(table, flush=True)
    assert verdicts.index.equals(table.index)
    pieces = list(Screen().stream([table[:1000], table[1000:]]))
    assert pd.concat(pieces)["flag"].tolist() == verdicts["flag"].tolist()


@pytest.mark.compiled
def test_judging_whole_ticks_matches_feeding():
    screen = Screen()
    series = [screen.roster.number(*name) for name in LATER.select("area", "device", "kind").rows()]
    judgement = screen.judge(LATER["time"].dt.epoch("ns"), series, LATER["value"])
    assert (
        judgement.reason.tolist()
        == Screen().feed(LATER, flush=True)["reason"].to_physical().to_list()
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda screen: screen.push("noon", "a", "level", 1), "not a time"),
        (lambda screen: screen.push(1.7e18, "a", "level", 1), "unit of the times"),
        (lambda screen: screen.push(60, "a", "level", "high"), "not a number"),
        (lambda screen: screen.judge([0], [1], [1.0]), "not on the roster"),
        (lambda screen: screen.judge([0], [-1], [1.0]), "not on the roster"),
        (lambda screen: screen.judge([0, 1], [0], [1.0]), "differ in shape"),
        (lambda screen: screen.feed(LATER.rename({"kind": "kinds"})), "kinds"),
        (lambda screen: screen.feed(LATER.with_columns(device=None)), "device"),
    ],
)
def test_bad_input_is_refused_and_loses_no_waiting_reading(call, message):
    screen = Screen()
    screen.push(0, "a", "level", 1.0)
    with pytest.raises(InputError, match=message):
        call(screen)
    assert [verdict.value for verdict in screen.flush()] == [1.0]


@pytest.mark.parametrize("method", ["auto", "area-context"])
@pytest.mark.compiled
def test_a_model_whose_parts_do_not_fit_is_refused(method, tmp_path):
    metadata, arrays = sensors.fit(HISTORY, method=method).screen.state()
    metadata["series"].append(["east", "extra", "temperature"])
    with (tmp_path / "model.npz").open("wb") as stream:
        STORED_MODEL.write(stream, metadata, arrays)
    with pytest.raises(InputError, match="damaged"):
        Screen.load(tmp_path / "model.npz")
