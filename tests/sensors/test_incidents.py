import polars as pl
import pytest

from reedbed import sensors
from tests.sensors.building import at, building, during, spoil

pytestmark = pytest.mark.compiled


def test_a_devices_overlapping_episodes_are_one_incident(reedbed, tmp_path):
    readings = building(areas=["east"])
    spans = [("east-1", 300, 399, "humidity"), ("east-1", 320, 339), ("east-1", 390, 449)]
    for span in [*spans, ("east-2", 350, 369), ("east-1", 700, 719)]:
        readings = spoil(readings, during(*span), -127.0)
    readings.write_csv(tmp_path / "in.csv")
    outputs = [
        word
        for name in ("output", "episodes", "incidents")
        for word in (f"--{name}", tmp_path / f"{name}.parquet")
    ]
    summary = reedbed("sensors", "check", tmp_path / "in.csv", *outputs, "--json").json
    assert (summary["episodes"], summary["incidents"]) == (5, 3)
    assert pl.read_parquet(tmp_path / "episodes.parquet")["incident"].to_list() == [1, 1, 2, 1, 3]
    first = pl.read_parquet(tmp_path / "incidents.parquet")[0]
    shown = first.select("device", "kinds", "start", "end", "episodes", "readings").row(0)
    assert shown == ("east-1", "humidity, temperature", at(300), at(449), 3, 180)


def test_a_wide_file_has_a_health_row_for_each_series():
    readings = spoil(building(areas=["east"]), during("east-1", 300, 399), -127.0)
    wide = readings.filter(kind="temperature").pivot("device", index="time", values="value")
    health = sensors.check(wide).health
    assert health["device"].to_list() == ["east-1", "east-0", "east-2"]
    assert health.select("readings", "rejected", "episodes").row(0) == (1200, 100, 1)


def test_real_drift_is_told_in_degrees_and_months(data):
    site = pl.read_parquet(data / "sites/ufz_drift.parquet").drop("faulty")
    worst = sensors.check(site).incidents.sort("readings")["explanation"][-2:]
    assert worst.str.contains(r"^Drifted to [\d.]+ K above its neighbours since \w+ 2017\.$").all()
