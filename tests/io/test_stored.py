"""What a release stored opens in every later one.

`stored/` has a folder for each release that changed a format. Its files hold simulated data and
are never rewritten. The gateway's state and the key are opened beside their own tests.
"""

from pathlib import Path
from shutil import copy

import numpy as np
import polars as pl
import pytest

from reedbed import profiler, sensors, traffic
from reedbed._io.stored import StoredFormat
from reedbed._simulate.device_table import simulate_table
from reedbed.sensors._screen import STORED_MODEL
from tests.gateway.rig import site

STORED = Path(__file__).parents[1] / "stored"


def released(pattern):
    paths = sorted(STORED.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=[str(p.relative_to(STORED)) for p in paths])


@released("sensors-*.npz")
def test_a_sensor_model_judges_at_once(path):
    """They were fitted on `site(600)`."""
    readings = pl.DataFrame(site(40, first_tick=600))
    faulty = (pl.col("device") == "hall-1") & (pl.int_range(pl.len()) >= 120)
    spoilt = readings.with_columns(pl.when(faulty).then(30.0).otherwise("value").alias("value"))
    verdicts = sensors.check(spoilt, model=path).verdicts
    assert verdicts.filter(faulty)["credible"].mean() <= 0.2
    assert (verdicts.filter(~faulty)["flag"] == 1).mean() > 0.75


@released("sensors-state.npz")
def test_a_state_carries_on_with_its_notes(path, tmp_path):
    state = Path(copy(path, tmp_path))
    checked = sensors.check(pl.DataFrame(site(40, first_tick=600)), state=state)
    assert checked.notes_in_force["note"].to_list() == ["good"]
    assert (checked.verdicts["flag"] == 1).all()


@released("profiler-*.npz")
def test_a_profiler_names_devices(path):
    rows = simulate_table(np.random.default_rng(1)).filter(
        pl.col("device").is_in(["camera", "lock"])
    )
    named = profiler.identify(rows, model=path).table
    assert (named["identified"] == rows["device"]).mean() > 0.9


@released("persona.npz")
def test_a_persona_can_be_worn(path, tmp_path):
    """Its donor beat every 15 minutes, over TCP to port 443."""
    source = pl.DataFrame({"time": np.arange(0, 86400, 37.0), "size": 333, "direction": 1})
    traffic.disguise(source, personas=path, output=tmp_path / "out.pcap", seed=0)
    packets = traffic.packets(tmp_path / "out.pcap").table
    assert (packets["dst_port"] == 443).sum() > 150
    assert traffic.Persona.load(path)._donor_model.timers[0].period == pytest.approx(900, abs=1)


def test_a_version_1_model_keeps_its_series_and_what_it_learnt_of_them():
    path = STORED / "0.1.0/sensors-auto.npz"
    metadata, arrays = STORED_MODEL.load(path)
    screen, old = sensors.Screen.load(path), arrays["series"]
    assert [list(name) for name in screen.roster.names] == metadata["series"]
    assert sorted(screen.model.method.witnesses(0)) == [1, 2, 3]
    verdicts = screen.feed(pl.DataFrame(site(60, first_tick=599)), flush=True)
    assert verdicts["reason"].to_list() == ["duplicate"] * 4 + ["ok"] * 236
    assert (verdicts["expected"] - verdicts["value"]).abs().max() < 0.4
    assert screen.model.method.site["spread"] == pytest.approx(old["spread"], rel=0.3)


@pytest.mark.parametrize("adapt", [False, True])
def test_a_version_1_screen_keeps_its_settings_and_waiting_readings(adapt, caplog, tmp_path):
    metadata, arrays = STORED_MODEL.load(STORED / "0.1.0/sensors-auto.npz")
    metadata["options"] |= {"adapt": adapt, "accept_after": 90.0, "false_alarm_rate": 0.001}
    metadata["limits"] = {"temperature": [0, 40]}
    tick = {"time": 2e9, "nanoseconds": 2 * 10**18, "series": [2], "values": ["41.0"], "tags": [7]}
    with (tmp_path / "old.npz").open("wb") as stream:
        StoredFormat("sensor model", 1).write(stream, metadata | {"waiting": [tick]}, arrays)
    screen = sensors.Screen.load(tmp_path / "old.npz")
    assert ("adapted weights are set aside" in caplog.text) == adapt
    assert (screen.model.options.accept_after, screen.model.options.false_alarm_rate) == (90, 0.001)
    assert [(v.device, v.reason, v.tag) for v in screen.flush()] == [
        ("hall-2", "outside limits", 7)
    ]


@released("screen-mixed.npz")
def test_a_screen_carries_on_with_series_of_every_sort(path):
    """It was fitted on `mixed_readings()` before tick 1000."""
    later = mixed_readings().filter(pl.col("tick") >= 1000).drop("tick")
    faulty = pl.col("time") == later["time"][-100]
    spoilt = later.with_columns(pl.when(faulty).then(-3000.5).otherwise("value").alias("value"))
    verdicts = sensors.Screen.load(path).feed(spoilt, flush=True)
    judged = verdicts.filter(pl.col("kind") != "newcomer")
    assert (judged.filter(~faulty)["flag"] == 1).all()
    assert not judged.filter(faulty, pl.col("kind").is_in(["level", "total"]))["credible"].any()
    assert verdicts.filter(kind="newcomer")["reason"].head(50).unique().to_list() == ["learning"]


def mixed_readings():
    rng, tick = np.random.default_rng(0), np.arange(1300)
    kinds = {
        "level": (1013 + np.sin(tick / 90) + rng.normal(0, 0.03, 1300)).round(2),
        "total": 500 + rng.uniform(0, 1, 1300).cumsum().round(2),
        "door": (tick // 70 % 2).astype(float),
        "constant": np.full(1300, 7.0),
        "newcomer": np.where(tick < 996, np.nan, rng.normal(5, 0.1, 1300).round(2)),
    }
    time = np.datetime64("2025-01-06", "us") + tick * np.timedelta64(1, "m")
    wide = pl.DataFrame({"tick": tick, "time": time, "device": "rig", **kinds})
    long = wide.unpivot(index=["tick", "time", "device"], variable_name="kind")
    return long.drop_nans("value").sort("time", "kind")
