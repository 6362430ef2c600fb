"""Alarms and the health of devices, on invented readings."""

import json

import polars as pl
import pytest

from reedbed import sensors
from reedbed.gateway import _limits as limits
from tests.gateway.rig import Peer, faulty, gateway_process, site, wait_until

pytestmark = pytest.mark.needs("mosquitto")


def troubled():
    readings = faulty(faulty(site(400), range(200, 230)), [260, 270], "hall-1")
    for reading in readings[4 * 300 + 2 : 4 * 320 : 4]:
        reading["value"] = None
    return readings


def retained(broker, wanted, count):
    with Peer(broker, [wanted], name=f"newcomer to {wanted}") as newcomer:
        newcomer.documents("", count=count)
    return {topic: json.loads(payload) for topic, payload, _ in newcomer.heard}


def test_each_episode_of_check_begins_once_and_ends_once(watching, peer):
    readings = troubled()
    episodes = sensors.check(pl.DataFrame(readings), causal=True).episodes
    with watching(tick=600):
        peer.send_readings(readings)
        peer.verdicts(len(readings) - 4)
    alarms = peer.documents("reedbed/alarms", count=2 * len(episodes))
    times = pl.col("start", "end").dt.strftime("%FT%TZ")
    ends = sorted((one for one in alarms if not one["ongoing"]), key=lambda one: one["start"])
    assert ends == episodes.with_columns(times).to_dicts()
    assert {one["device"] for one in ends} >= {"hall-0", "hall-1", "hall-2"}
    for end in ends:
        own = [one for one in alarms if all(one[key] == end[key] for key in ("device", "start"))]
        assert [one["ongoing"] for one in own] == [True, False]
        assert own[0]["readings"] == (10 if end["reason"] == "missing" else 1)


def test_alarms_are_the_same_across_a_stop_and_a_kill(watching, broker, peer, tmp_path):
    readings = troubled()
    with watching(state="undisturbed", prefix="reedbed", tick=600):
        peer.send_readings(readings)
        peer.verdicts(len(readings) - 4)
    wait_until(lambda: b"offline" in peer.statuses())
    wanted = peer.payloads("reedbed/alarms")
    peer.heard.clear()
    with watching(tick=600):
        peer.send_readings(readings[:840])
        peer.verdicts(836)
    with gateway_process(peer, broker, tmp_path / "state", "--tick", "600"):
        peer.send_readings(readings[840:1260])
        peer.verdicts(1256)
    with watching(tick=600):
        peer.send_readings(readings[1260:])
        wait_until(lambda: readings[-5]["time"] in {one["time"] for one in peer.verdicts()})
    assert sorted(set(peer.payloads("reedbed/alarms"))) == sorted(wanted)


def test_a_silence_and_a_wrong_clock_are_episodes_that_outlast_a_restart(watching, peer):
    def send(first, count, step=0.5):
        for number in range(count):
            peer.send("site/probe", {"ts": 1_780_000_000 + first + step * number, "flow": number})

    with watching():
        send(0, 8)
        peer.documents("reedbed/alarms", count=1)
    with watching():
        send(13.5, 6, step=0)
        peer.documents("reedbed/alarms", count=3)
    with watching():
        send(1000, 8)
        alarms = peer.documents("reedbed/alarms", count=4)
    found = {(one["reason"], one["ongoing"]): one for one in alarms}
    assert len(found) == len(alarms) == 4
    assert (found["stopped", False]["incident"], found["wrong clock", True]["incident"]) == (1, 2)
    assert found["stopped", False]["readings"] == 19
    for reason in ("stopped", "wrong clock"):
        assert found[reason, True]["start"] == found[reason, False]["start"]


def test_health_is_retained_and_ranked(watching, broker, peer, monkeypatch):
    monkeypatch.setattr(limits, "RANKED_DEVICES", 2)
    readings = faulty(site(220, areas=["a/#"]), range(200, 220), "a/#-2")
    with watching() as statuses:
        for reading in readings:
            peer.send("site/all", reading)
        peer.verdicts(len(readings))
    with watching():  # A start brings the counts up to date.
        wait_until(lambda: b'"readings":220,"rejected":20' in b"".join(peer.payloads("reedbed/h")))
    health = retained(broker, "reedbed/health/#", count=4)
    ailing = health.pop("reedbed/health/a%2F%23/a%2F%23-2")
    assert (ailing["problem"], ailing["health"]) == (True, pytest.approx(200 / 220))
    assert [(one["kind"], one["start"]) for one in ailing["problems"]] == [
        ("temperature", readings[800]["time"])
    ]
    assert [one["problem"] for one in health.values()] == [False] * 3
    worst, next_worst = statuses[-1].devices
    assert worst == ("a/#", "a/#-2", ailing["health"], True)
    assert not next_worst.has_problem


def test_a_dropped_series_ends_its_episode_and_leaves_nothing_retained(watching, broker, peer):
    with watching(max_series=1, limits={"humidity": (0, 100)}, home_assistant=True):
        peer.send("site/old", {"time": "2020-01-01T00:00:00Z", "humidity": 900})
        peer.documents("reedbed/alarms", count=1)
        peer.send("site/new", {"humidity": 50})
        alarms = peer.documents("reedbed/alarms", count=2)
        peer.verdicts(2)
    assert [(one["device"], one["ongoing"]) for one in alarms] == [
        ("site/old", True),
        ("site/old", False),
    ]
    with Peer(broker, ["#"], name="newcomer") as newcomer:
        peer.send("marker", "0")
        wait_until(lambda: newcomer.payloads("marker"))
    topics = [topic for topic, *_ in newcomer.heard]
    assert (sum("new" in one for one in topics), sum("old" in one for one in topics)) == (5, 0)
