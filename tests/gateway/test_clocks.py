"""Readings that come again, late, or from a device whose clock is wrong. All are invented."""

from datetime import datetime

import polars as pl
import pytest

from reedbed import sensors
from reedbed._conventions.times import SECOND
from reedbed.gateway import _limits as limits
from reedbed.gateway._pipeline.entry import Entry
from reedbed.gateway._pipeline.repeats import KEPT_SPANS
from reedbed.gateway._pipeline.screener import Screener
from reedbed.sensors._method import REASON_WORDS
from tests.gateway.rig import faulty, site

FAULT = range(400, 430)
WRONG_CLOCKS = {
    "frozen": lambda tick, right: min(right, right - 60 * (tick - 300)),
    "reset": lambda tick, right: right - 8e8 * (tick >= 300),
    "set back": lambda tick, right: right - 7 * 3600.5 * (tick >= 300),
    "two in the future": lambda tick, right: right + {300: 4e9, 301: 5e9}.get(tick, 0),
    "first in the future": lambda tick, right: right + 4e9 * (tick == 0),
    "ahead until corrected": lambda tick, right: right + 86_400.5 * (tick < 300),
}


def seconds(reading):
    return datetime.fromisoformat(reading["time"]).timestamp()


def judge(screener, readings, clock=lambda _, right: right, arrival=None):
    """A tick at a time. Each arrives at its true time, unless all do at `arrival`."""
    verdicts, changes = [], []
    for tick in pl.DataFrame(readings).partition_by("time"):
        entries = []
        for reading in tick.to_dicts():
            name, right = (reading["area"], reading["device"], reading["kind"]), seconds(reading)
            number = round((right - seconds(readings[0])) / 60)
            stamp = clock(number, right) if reading["device"] == "hall-0" else right
            series = screener.screen.roster.number(*name)
            fields = int(stamp * SECOND), reading["value"], False, False, 0, 0, 0
            came = int(arrival * SECOND) + 1000 * number if arrival else int(right * SECOND)
            entries.append(Entry(series, *fields, came))
        judged = screener.judge(entries)
        verdicts += [verdict for _, verdict in judged.verdicts]
        changes += [change.is_wrong for change in judged.clocks]
    return verdicts, changes


@pytest.mark.parametrize(("devices", "arrival"), [(1, None), (4, None), (4, 1.8e9)])
@pytest.mark.parametrize("fault", WRONG_CLOCKS)
def test_a_wrong_clock_is_reported_and_hides_no_fault(fault, devices, arrival):
    readings = faulty(site(460, devices), FAULT)
    verdicts, changes = judge(Screener(sensors.Screen()), readings, WRONG_CLOCKS[fault], arrival)
    own = verdicts[::devices]
    assert sum(not verdict.is_credible for verdict in own[FAULT.start : FAULT.stop]) >= 25
    assert sum(verdict.flag != 1 for verdict in own[100 : FAULT.start]) <= 5
    assert changes == ([True] if fault in ("frozen", "reset", "set back") else [True, False])


def test_a_late_reading_or_a_buffered_stretch_is_no_wrong_clock():
    screener, readings = Screener(sensors.Screen()), list(site(400, devices=1))
    judge(screener, readings[:200] + readings[300:])
    verdicts, changes = judge(screener, readings[200:300], arrival=seconds(readings[-1]) + 60)
    assert ({REASON_WORDS[verdict.reason] for verdict in verdicts}, changes) == ({"late"}, [])


@pytest.mark.parametrize("remembered", [limits.REMEMBERED_VERDICTS, 100])
def test_a_resent_backlog_teaches_nothing_and_clears_no_reading(monkeypatch, remembered):
    monkeypatch.setattr(limits, "REMEMBERED_VERDICTS", remembered)
    readings = faulty(site(1200, devices=2), range(100, 130))
    for reading in readings[400::22]:
        reading["value"] = 327.67
    screener, twin = Screener(sensors.Screen()), Screener(sensors.Screen())
    first, _ = judge(screener, readings[:2300])
    assert sum(not verdict.is_credible for verdict in first) > KEPT_SPANS
    screener = Screener.from_state(screener.state())
    again, changes = judge(screener, readings[:2300], arrival=seconds(readings[2300]))
    assert not any(b.is_credible for a, b in zip(first, again, strict=True) if not a.is_credible)
    assert repr(again[-min(remembered, 2300) :]) == repr(first[-min(remembered, 2300) :])
    assert repr(judge(screener, readings[2300:])[0]) == repr(judge(twin, readings)[0][2300:])
    assert changes == []


def test_a_backlog_that_follows_a_long_gap_teaches_nothing():
    readings, later = list(site(900, devices=1)), list(site(50, devices=1, first_tick=50_000))
    screener, twin = Screener(sensors.Screen()), Screener(sensors.Screen())
    for one in (screener, twin):
        judge(one, readings[:200] + later[:1])
    judge(screener, readings[200:], arrival=seconds(later[0]))
    assert repr(judge(screener, later[1:])) == repr(judge(twin, later[1:]))


@pytest.mark.needs("mosquitto")
def test_a_publishers_repeat_is_published_as_it_was(watching, peer):
    readings = faulty(site(250), range(200, 230))
    for run in (1, 2):
        with watching():
            peer.send_readings(readings)
            verdicts = peer.verdicts(run * 1000)
    assert verdicts[1000:] == verdicts[:1000]
    assert not verdicts[4 * 210]["credible"]
