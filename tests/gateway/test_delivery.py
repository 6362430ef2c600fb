"""Nothing is lost, whatever happens to the gateway, its disk or the broker."""

import errno
import json
import os
import subprocess

import polars as pl
import pytest

from reedbed import sensors
from reedbed.gateway import _limits as limits
from reedbed.gateway._mqtt.session import Session
from tests.gateway.rig import gateway_process, site, wait_until

pytestmark = pytest.mark.needs("mosquitto")


def by_reading(documents):
    return {(one["time"], one["device"]): one for one in documents}


def undisturbed(readings):
    """The expected values, which show any difference in what the screen has learnt."""
    return sensors.Screen().feed(pl.DataFrame(readings), flush=True)["expected"].to_list()


def all_judged(peer, readings):
    peer.verdicts(len(readings))
    wait_until(lambda: len(by_reading(peer.verdicts())) >= len(readings))
    verdicts = by_reading(peer.verdicts())
    assert verdicts.keys() == by_reading(readings).keys()
    return verdicts


def test_kill_loses_nothing_and_changes_no_verdict(broker, peer, tmp_path):
    readings, state = list(site(1200)), tmp_path / "state"
    for run in range(2):
        with gateway_process(peer, broker, state, "--tick", "600"):
            peer.send_readings(readings[run * 2400 : (run + 1) * 2400])
            wait_until(lambda run=run: len(peer.heard) > run * 2400 + 1200)
    with gateway_process(
        peer, broker, state, "--tick", "600", "--json", stdout=subprocess.PIPE
    ) as last:
        all_judged(peer, readings[:-4])
        last.terminate()
        assert json.loads(last.communicate()[0])["backlog"] == last.returncode == 0
    verdicts = all_judged(peer, readings)
    assert [verdicts[key]["expected"] for key in by_reading(readings)] == undisturbed(readings)
    wait_until(lambda: peer.statuses() == [b"online", b"offline"] * 3)


def test_messages_sent_again_after_they_were_stored_are_recognised(watching, peer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Session, "acknowledge", lambda *_: None)
        with watching():
            for _ in range(50):
                peer.send("site/flow", "1")
            peer.verdicts(50)
    with watching() as statuses:
        peer.send("site/flow", "1")
        peer.verdicts(51)
    assert (statuses[-1].counts.redelivered, statuses[-1].counts.readings) == (50, 1)


def test_readings_that_a_publisher_sends_again_change_no_verdict(watching, peer):
    readings = list(site(300))
    with watching(tick=600):
        peer.send_readings(readings[:1002] + readings[990:])
        peer.verdicts(len(readings) + 12 - 4)
    firsts = by_reading(reversed(peer.verdicts(len(readings) + 12)))
    assert [firsts[key]["expected"] for key in by_reading(readings)] == undisturbed(readings)


def test_a_broker_restart_loses_nothing(watching, broker, peer, monkeypatch):
    monkeypatch.setattr("reedbed.gateway._state.commit.LONGEST_JOURNAL_BYTES", 10_000)
    readings = list(site(500))
    with watching() as statuses:
        peer.send_readings(readings)
        peer.verdicts(300)
        broker.stop()
        broker.start()
        all_judged(peer, readings)
        wait_until(lambda: statuses[-1].reconnections == 1)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_full_disk_leaves_messages_with_the_broker(watching, peer, monkeypatch, is_restarted):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    readings = list(site(100))
    with watching() as statuses:
        monkeypatch.setattr(os, "fsync", full)
        peer.send_readings(readings[:200])
        wait_until(lambda: "No space" in str(statuses[-1].trouble))
        peer.send_readings(readings[200:])
        peer.flush()
        if not is_restarted:
            monkeypatch.undo()
            all_judged(peer, readings)
    monkeypatch.undo()
    with watching() as statuses:
        all_judged(peer, readings)
    counts = statuses[-1].counts
    assert counts.readings + counts.redelivered == (len(readings) if is_restarted else 0)


def test_past_the_backlog_limit_messages_wait_at_the_broker(watching, peer, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_BYTES", 50_000)
    monkeypatch.setattr(limits, "UNCOMMITTED_READINGS", 50)
    readings = list(site(100))
    with watching():
        pass
    peer.send_readings(readings)
    peer.flush()
    with watching() as statuses:
        all_judged(peer, readings)
    assert statuses[-1].reconnections > 0
    assert max(status.backlog for status in statuses) < 200


def test_past_the_backlog_limit_qos_0_is_dropped_and_counted(watching, peer, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_BYTES", 5000)
    monkeypatch.setattr(limits, "UNCOMMITTED_READINGS", 5)
    with watching() as statuses:
        for value in range(500):
            peer.send("site/flow", str(value), qos=0)
        wait_until(lambda: statuses[-1].counts.dropped + statuses[-1].counts.readings == 500)
    assert statuses[-1].counts.dropped > 0
