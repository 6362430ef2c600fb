import doctest
import re
from urllib.request import ProxyHandler, build_opener

import polars as pl
import pytest
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from reedbed import sensors
from reedbed.gateway import _limits as limits
from reedbed.gateway import replay, watch
from tests.gateway.rig import (
    HOST,
    Mosquitto,
    Peer,
    free_port,
    gateway_thread,
    names,
    site,
    wait_until,
)

pytestmark = pytest.mark.needs("mosquitto")

COLUMNS = (
    "time area device kind value credible flag reason score expected expected_low expected_high"
)


def test_readings_leave_apart_on_their_own_topics(watching, peer):
    readings = list(site(400))
    readings[-3]["value"] = 327.7
    with watching("#") as statuses:
        peer.send_readings(readings)
        verdicts = peer.verdicts(len(readings))  # The last tick needs the timer.
    assert [(one["time"], one["value"]) for one in verdicts] == [
        (one["time"], one["value"]) for one in readings
    ]
    assert list(verdicts[0]) == COLUMNS.split()
    assert peer.documents("reedbed/incredible/site/hall-1")[-1]["value"] == 327.7
    assert all(verdict["credible"] for verdict in peer.documents("reedbed/credible/"))
    assert sum(verdict["credible"] for verdict in verdicts) > 0.95 * len(readings)
    assert statuses[-1].counts.messages == len(readings)  # None of its own.
    wait_until(lambda: peer.statuses() == [b"online", b"offline"])


@pytest.mark.parametrize(("method", "start"), [("auto", 600), ("auto", 0), ("area-context", 600)])
def test_live_verdicts_equal_those_of_check(watching, peer, broker, tmp_path, method, start):
    areas, model = ("hall", "loft"), tmp_path / "model.npz"
    sensors.fit(pl.DataFrame(site(600, areas=areas)), output=model, method=method)
    readings = list(site(200, areas=areas, first_tick=start))
    for reading in readings[800::8]:
        reading["value"] += 9
    readings[11]["value"] = None
    frame = pl.DataFrame(readings)
    with watching("replay/#", model=model, tick=600):
        assert replay(frame, broker=broker.url, rate=0).readings == len(frame)
        peer.verdicts(len(frame) - 8)  # Stopping closes the last ticks.
    live = pl.DataFrame(peer.verdicts(len(frame))).sort("time", "device")
    checked = sensors.check(frame, model=model, causal=True).verdicts.sort("time", "device")
    assert not live["credible"].all()
    for column in ("value", "credible", "flag", "reason", "score", *COLUMNS.split()[-3:]):
        assert live[column].cast(checked[column].dtype).to_list() == checked[column].to_list()


def test_a_time_format_reads_unusual_times_beside_usual_ones(watching, peer):
    with watching(time_format="%Hh%M %d|%m|%Y", timezone="UTC"):
        peer.send("site/a", '{"time": "09h30 02|01|2026", "flow": 1}')
        peer.send("site/b", '{"time": "2026-01-02T09:30:00Z", "flow": 1}')
        assert [one["time"] for one in peer.verdicts(2)] == ["2026-01-02T09:30:00Z"] * 2


def test_a_retained_message_is_not_sent_again_at_each_start(watching, peer):
    peer.send("site/sensor/depth/state", "1.5", retain=True)
    peer.flush()
    for run in range(3):
        with watching():
            peer.send("site/marker", "0")
            peer.verdicts(2 + run)
    assert [verdict["value"] for verdict in peer.verdicts()] == [1.5, 0, 0, 0]


def test_areas_come_from_payload_then_topic_then_table(watching, peer):
    table = pl.DataFrame({"device": ["a", "b", "site/c"], "area": ["x", "y", "from table"]})
    with watching(["site/{area}/{device}", "site/#"], areas=table):
        peer.send("site/from topic/a", {"area": "from payload", "flow": 1})
        peer.send("site/from topic/b", {"flow": 1})
        peer.send("site/c", {"value": 1, "unit": "°C"})
        peer.send("site/from topic/d", "1")
        assert names(peer.verdicts(4)) == [
            ("from payload", "a", "flow"),
            ("from topic", "b", "flow"),
            ("from table", "site/c", "temperature"),
            ("from topic", "d", "d"),
        ]


def test_what_cannot_be_read_is_rejected_and_stops_nothing(watching, peer):
    with watching(max_series=2) as statuses:
        peer.send("site/a", b"\xff\xfe")
        peer.send("site/a", "1" * 2 * limits.PAYLOAD_BYTES)
        peer.send("site/a", {"device": "d" * 300, "flow": 1})
        peer.send("site/a", {"device": "#/+/\0", "one": 1, "two": 2, "three": 3})
        peer.send("site/a", {"device": "#/+/\0", "one": 4})
        verdicts = peer.documents("reedbed/credible/site/a", count=3)
    assert [verdict["value"] for verdict in verdicts] == [1, 2, 4]
    causes = [reject["cause"] for reject in peer.documents("reedbed/rejects", count=4)]
    assert re.search("UTF-8.*bytes long.*name is over.*past 2 series", " ".join(causes))
    assert statuses[-1].counts.unreadable == 4


def test_odd_but_valid_packets_stop_nothing(watching, peer, broker):
    sender = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    marked = Properties(PacketTypes.PUBLISH)
    marked.UserProperty = ("note", "\ufeffpasted from a file")
    with watching() as statuses:
        peer.send("site/flow", b"1" * (limits.PACKET_BYTES + 1))
        peer.flush()
        sender.connect(HOST, broker.port)
        sender.loop_start()
        sender.publish("site/flow", "2", qos=2, properties=marked).wait_for_publish()
        sender.disconnect()
        sender.loop_stop()
        assert peer.verdicts(1)[0]["value"] == 2
    assert statuses[-1].reconnections == 0


def test_a_device_that_stops_is_reported(watching, peer):
    with watching() as statuses:
        for second in range(8):
            peer.send("site/probe", {"ts": 1_780_000_000 + second / 2, "flow": second})
        (report,) = peer.documents("reedbed/silent", count=1)
    assert (report["device"], report["silent"], report["interval_s"]) == ("site/probe", True, 0.5)
    assert statuses[-1].silent == ("site/probe",)


def test_named_gateways_split_a_site(watching, peer):
    with watching("site/a/#", name="a", state="a"), watching("#", name="all", state="all"):
        peer.send("site/a/flow", "1")
        peer.verdicts(2)
        peer.send("site/b/flow", "2")
        peer.verdicts(3)
    assert [verdict["value"] for verdict in peer.verdicts()] == [1, 1, 2]
    assert peer.payloads("reedbed/status/a")[0] == peer.payloads("reedbed/status/all")[0]


def test_readings_may_share_the_prefix(watching, peer):
    with watching("reedbed/#") as statuses:
        peer.send("reedbed/in/flow", "1")
        peer.documents("reedbed/credible/reedbed/in/flow", count=1)
        peer.send("reedbed/status/another", "online")
        peer.send("reedbed/statuses/flow", "2")
        assert [verdict["value"] for verdict in peer.verdicts(2)] == [1, 2]
    assert statuses[-1].counts.messages == 2


def test_a_topic_that_is_no_longer_asked_for_is_dropped(watching, peer):
    with watching("old/#"):
        pass
    with watching("site/#"):
        peer.send("old/flow", "1")
        peer.send("site/flow", "2")
        assert peer.verdicts(1)[0]["value"] == 2


def test_metrics_are_served_on_request(watching, peer):
    port = free_port()
    with watching(metrics=port) as statuses:
        peer.send("site/flow", "1")
        wait_until(lambda: sum(status.counts.readings for status in statuses) > 1)
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/metrics") as response:
            page = response.read().decode()
    assert 'reedbed_readings_total{verdict="credible"} 1.0' in page
    assert "reedbed_healthy 1.0" in page
    assert 'reedbed_device_health{area="",device="site"} 1.0' in page
    assert 'reedbed_device_problem{area="",device="site"} 0.0' in page


def test_an_open_tick_does_not_stall_a_broker_with_default_settings(tmp_path):
    with (
        Mosquitto(tmp_path, ["allow_anonymous true"]) as broker,
        Peer(broker) as peer,
        gateway_thread(broker.url, tmp_path / "state", tick=600),
    ):
        wait_until(peer.statuses)
        peer.send_readings(site(2, devices=400))
        assert len(peer.verdicts(400)) == 400


def test_the_brokers_keep_alive_is_obeyed(tmp_path):
    with (
        Mosquitto(tmp_path, ["allow_anonymous true", "max_keepalive 10"]) as broker,
        gateway_thread(broker.url, tmp_path / "state") as statuses,
    ):
        wait_until(lambda: statuses[-1].online)
    connections = re.findall(r"New client.* k(\d+)", (tmp_path / "mosquitto.log").read_text())
    assert (connections[-1], statuses[-1].reconnections) == ("10", 0)


@pytest.mark.parametrize("function", [replay, watch])
def test_the_examples_that_need_a_broker_hold(function, broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(site(2)).write_csv("readings.csv")
    text = re.sub(r"mqtt://localhost(:1883)?", broker.url, function.__doc__).replace(
        "+SKIP", "-SKIP"
    )
    example = doctest.DocTestParser().get_doctest(text, {}, function.__name__, None, None)
    assert doctest.DocTestRunner().run(example) == (0, text.count(">>>"))


def test_replay_keeps_names_out_of_the_topic_structure(reedbed, broker, tmp_path):
    table = tmp_path / "readings.csv"
    table.write_text("time,device,kind,value\n2026-01-01 00:01,a/#,t,2\n2026-01-01 00:00,+,t,\n")
    with Peer(broker, ["replay/#"]) as listener:
        done = reedbed("sensors", "replay", table, "--broker", broker.url, "--json")
        first, _ = listener.documents("replay/", count=2)
    assert done.json["readings"] == 2
    assert [topic for topic, *_ in listener.heard] == ["replay/%2B", "replay/a%2F%23"]
    assert (first["time"], first["device"], first["value"]) == ("2026-01-01T00:00:00", "+", None)
