"""Brokers that offer less than mosquitto does as it comes, or are reached another way."""

import logging
import socket
import ssl
import threading
from collections import deque
from contextlib import contextmanager, suppress
from itertools import takewhile

import polars as pl
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from reedbed import InputError
from reedbed.gateway import Broker, replay
from reedbed.gateway._mqtt.session import Session
from reedbed.gateway._mqtt.terms import Terms, promise
from tests.gateway.rig import (
    HOST,
    OPEN_TO_ALL,
    Amqtt,
    Mosquitto,
    Peer,
    gateway_thread,
    self_signed,
    site,
    wait_until,
)

pytestmark = pytest.mark.needs("mosquitto")


@pytest.fixture(autouse=True)
def _hear_all(caplog):
    caplog.set_level(logging.INFO, "reedbed.gateway")


@pytest.fixture
def older(monkeypatch):
    monkeypatch.setattr("reedbed.gateway._mqtt.connection.ANSWER_S", 1)
    with Amqtt() as running:
        yield running


@pytest.mark.parametrize("way", ["url", "websocket_url"])
def test_a_broker_of_mqtt_3_1_1_is_used_and_holds_what_is_sent_meanwhile(
    older, way, tmp_path, caplog
):
    url = getattr(older, way)
    options = {"topics": f"{way}/#", "prefix": f"{way}/out"}
    readings = pl.DataFrame(site(10))
    with Peer(older, [f"{way}/out/#"], name=way) as peer:

        def send(table):
            """Not with `replay`: amqtt drops what it has confirmed if the sender then leaves."""
            for reading in table.iter_rows(named=True):
                peer.send(f"{way}/in", reading)
            peer.flush()

        with gateway_thread(url, tmp_path, **options) as statuses:
            wait_until(lambda: peer.payloads(f"{way}/out/status"))
            send(readings[:20])
            peer.documents(f"{way}/out/credible", count=20)
        send(readings[20:])
        with gateway_thread(url, tmp_path, **options):
            verdicts = peer.documents(f"{way}/out/credible", count=40)
    assert [verdict["value"] for verdict in verdicts] == readings["value"].to_list()
    assert statuses[-1].counts.messages == 20  # Its own come back, and are passed over.
    assert "MQTT 3.1.1 does not say" in caplog.text
    assert replay(readings, broker=url, topic="elsewhere").summary()["readings"] == 40


@pytest.mark.parametrize("limit", ["max_qos 0", "retain_available false"])
def test_a_broker_with_no_qos_1_or_no_retained_messages_is_used(tmp_path, caplog, limit):
    with (
        Mosquitto(tmp_path, [*OPEN_TO_ALL, limit]) as broker,
        Peer(broker) as peer,
        gateway_thread(broker.url, tmp_path / "state", "replay/#") as statuses,
    ):
        wait_until(peer.statuses)
        replay(pl.DataFrame(site(5)), broker=broker.url)
        assert len(peer.verdicts(20)) == 20
    assert statuses[-1].reconnections == 0
    assert ("only at QoS 0" in caplog.text) == ("qos" in limit)


def test_what_is_over_the_maximum_packet_size_becomes_a_short_reject(tmp_path):
    with (
        Mosquitto(tmp_path, [*OPEN_TO_ALL, "max_packet_size 400"]) as broker,
        Peer(broker) as peer,
        gateway_thread(broker.url, tmp_path / "state") as statuses,
    ):
        wait_until(peer.statuses)
        peer.send("site/binary", bytes(range(128, 256)) * 2)
        peer.send(f"site/{'é' * 100}", {"flow": 1})
        peer.send("site/flow", "2")
        assert peer.verdicts(1)[0]["value"] == 2
        binary, long_name, *_ = peer.documents("reedbed/rejects", count=2)
        with pytest.raises(InputError, match="maximum packet size"):
            replay(pl.DataFrame(site(1, areas=["a" * 150])), broker=broker.url)
    assert (binary["topic"], binary["payload"][:4]) == ("site/binary", "\\x80")
    assert "packet size" in long_name["cause"]
    assert statuses[-1].reconnections == 0


@pytest.mark.parametrize(
    ("granted", "said"),
    [
        ({}, "seven days"),
        ({"SessionExpiryInterval": 86_400}, "only for"),
        ({"SessionExpiryInterval": 0}, "no session"),
        ({"MaximumQoS": 0}, "only at QoS 0"),
    ],
)
def test_the_promise_follows_what_is_granted(granted, said):
    connack = Properties(PacketTypes.CONNACK)
    for name, value in granted.items():
        setattr(connack, name, value)
    terms = Terms.of_version_5(connack)
    is_whole, words = promise(terms, terms)
    assert (is_whole, said in words) == (not granted, True)


def test_messages_that_the_broker_drops_are_reported(tmp_path, caplog):
    settings, state = ["allow_anonymous true", "sys_interval 1"], tmp_path / "state"
    with Mosquitto(tmp_path, settings) as broker, Peer(broker, ["reedbed/status"]) as peer:
        with gateway_thread(broker.url, state):
            wait_until(peer.statuses)
        peer.send_readings(site(300))
        peer.flush()
        with gateway_thread(broker.url, state):
            wait_until(lambda: "has dropped 200 messages" in caplog.text)


def test_replay_at_any_rate_overflows_no_queue(tmp_path, monkeypatch):
    monkeypatch.setattr("reedbed.gateway._limits.UNACKNOWLEDGED_MESSAGES", 400)
    monkeypatch.setattr("reedbed.gateway._replay.MOST_UNJUDGED", 200)
    with (
        Mosquitto(tmp_path, [*OPEN_TO_ALL, "max_queued_messages 50"]) as broker,
        gateway_thread(broker.url, tmp_path / "state", "replay/#") as statuses,
    ):
        wait_until(lambda: statuses[-1].online)
        replay(pl.DataFrame(site(800)), broker=broker.url, rate=0)
        wait_until(lambda: statuses[-1].counts.readings == 3200)


def test_verdicts_can_go_to_another_broker_and_wait_for_it(older, broker, peer, tmp_path):
    options = {"publish_to": broker.url, "client_id": "prescribed"}
    with Peer(older, ["reedbed/#"], name="source") as source:
        with gateway_thread(older.url, tmp_path / "state", **options) as statuses:
            wait_until(peer.statuses)
            broker.stop()
            source.send_readings(site(5))
            wait_until(lambda: statuses[-1].backlog == 20 and statuses[-1].trouble)
            broker.start()
            assert len(peer.verdicts(20)) == 20
        assert (source.heard, statuses[-1].backlog) == ([], 0)
    assert " as prescribed-out " in (tmp_path / "mosquitto.log").read_text()


def test_each_filter_is_subscribed_to_by_itself(tmp_path):
    with (
        Mosquitto(tmp_path, [*OPEN_TO_ALL, "log_type all"]) as broker,
        gateway_thread(broker.url, tmp_path / "state", [f"site{n}/#" for n in range(9)]),
    ):
        log = tmp_path / "mosquitto.log"
        wait_until(lambda: "messages/dropped" in log.read_text())
    assert log.read_text().count("Received SUBSCRIBE") == 10


def test_a_client_identifier_is_used_and_kept(watching, tmp_path):
    for options in ({"client_id": "prescribed"}, {}):
        with watching(**options):
            pass
    assert (tmp_path / "mosquitto.log").read_text().count(" as prescribed ") == 2


@contextmanager
def behind_proxy(broker, tls=None, forbids=None):
    """A WebSocket at /mqtt that leads to the broker. It hangs up on `forbids`, as some do."""

    def relay(client):
        def answer():
            with suppress(OSError, ConnectionClosed):
                while received := upstream.recv(1000):
                    client.send(received)

        with socket.create_connection((HOST, broker.port)) as upstream:
            threading.Thread(target=answer, daemon=True).start()
            with suppress(OSError, ConnectionClosed):
                for packet in takewhile(lambda one: not forbids or forbids not in one, client):
                    upstream.sendall(packet)

    def check(client, request):
        return None if request.path == "/mqtt" else client.respond(404, "")

    options = {"ssl": tls, "subprotocols": ["mqtt"], "ping_interval": 0.05}
    with serve(relay, HOST, 0, process_request=check, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws{'s' * bool(tls)}://{HOST}:{server.socket.getsockname()[1]}"


@pytest.mark.needs("openssl")
def test_mqtt_5_over_a_secure_websocket(broker, peer, tmp_path):
    certificate = self_signed(tmp_path / "proxy.pem", HOST)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    readings = pl.DataFrame(site(200))
    with behind_proxy(broker, tls) as url:
        trusting = Broker(url, ca_file=certificate)
        with gateway_thread(trusting, tmp_path / "state", "replay/#") as statuses:
            wait_until(peer.statuses)
            replay(readings, broker=trusting, rate=0)
            assert len(peer.verdicts(800)) == 800
        assert statuses[-1].reconnections == 0
        with pytest.raises(InputError, match="not trusted"):
            replay(readings, broker=url)
        with pytest.raises(InputError, match="404"):
            replay(readings, broker=Broker(f"{url}/other", ca_file=certificate))


def test_a_broker_that_hangs_up_on_its_drop_count_is_not_asked_again(broker, peer, tmp_path):
    with (
        behind_proxy(broker, forbids=b"$SYS") as url,
        gateway_thread(url, tmp_path / "state") as statuses,
    ):
        wait_until(peer.statuses)
        peer.send("site/flow", "1")
        peer.verdicts(1)
    assert statuses[-1].reconnections == 1


def test_a_small_window_is_reported_and_stalls_no_tick(watching, peer, monkeypatch, caplog):
    """mosquitto 2.0.11 does not keep to its own window, so one is put in front of the session."""
    held, deliver, exchange = deque(), Session._on_message, Session.exchange

    def exchange_ten_at_a_time(session, timeout_s, beside):
        is_due = held and session.unacknowledged < 10
        is_drained = exchange(session, 0 if is_due else timeout_s, beside)
        while held and session.unacknowledged < 10:
            deliver(session, *held.popleft())
        return is_drained

    monkeypatch.setattr(Session, "_on_message", lambda _, *delivery: held.append(delivery))
    monkeypatch.setattr(Session, "exchange", exchange_ten_at_a_time)
    with watching(tick=600):
        while "sends 10 messages at a time" not in caplog.text:
            assert peer.sent < 10_000
            for value in range(200):
                peer.send("site/flow", str(value))
            peer.verdicts(peer.sent)
        peer.send_readings(site(1, devices=100))
        assert len(peer.verdicts(peer.sent)) == peer.sent
