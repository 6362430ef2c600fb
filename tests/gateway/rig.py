"""A private mosquitto on loopback, and clients for it. The benchmarks use these too."""

import getpass
import json
import math
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from reedbed.gateway import watch

HOST = "127.0.0.1"
START = datetime(2026, 3, 14, tzinfo=UTC)
PATIENCE_S = 180  # A first run compiles.
OPEN_TO_ALL = ("allow_anonymous true", "max_queued_messages 1000000", "set_tcp_nodelay true")


def wait_until(condition, seconds=PATIENCE_S):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(0.005)
    return found


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def site(ticks, devices=4, areas=("hall",), first_tick=0):
    """Simulated thermometers that report together each minute, in time order."""
    noise = random.Random(first_tick)
    for tick in range(first_tick, first_tick + ticks):
        moment = f"{START + timedelta(minutes=tick):%Y-%m-%dT%H:%M:%SZ}"
        for area in areas:
            for number in range(devices):
                value = 20 + 0.1 * number + 2 * math.sin(tick / 40) + noise.gauss(0, 0.05)
                names = {"area": area, "device": f"{area}-{number}", "kind": "temperature"}
                yield {"time": moment, **names, "value": round(value, 2)}


def faulty(readings, ticks, device="hall-0"):
    """The same, but the device reads four degrees high in these of its ticks."""
    readings = list(readings)
    own = [reading for reading in readings if reading["device"] == device]
    for tick in ticks:
        own[tick]["value"] = round(own[tick]["value"] + 4, 2)
    return readings


def names(verdicts):
    return [(verdict["area"], verdict["device"], verdict["kind"]) for verdict in verdicts]


def self_signed(path, address):
    """Write a key and a certificate, which is its own authority, into one file."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", f"/CN={path.stem}", "-addext", f"subjectAltName=IP:{address}"]
    made = subprocess.run([*command, "-keyout", "-"], check=True, capture_output=True)
    path.write_bytes(made.stdout)
    return path


class Mosquitto:
    def __init__(self, folder: Path, settings=OPEN_TO_ALL):
        self.port = free_port()
        self.url = f"mqtt://{HOST}:{self.port}"
        self._folder = folder
        own = [f"user {getpass.getuser()}", "persistence true", f"persistence_location {folder}/"]
        lines = [*own, f"listener {self.port} {HOST}", *settings, ""]
        (folder / "mosquitto.conf").write_text("\n".join(lines))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if program is None:
            raise FileNotFoundError("needs mosquitto")
        log = self._folder / "mosquitto.log"
        with log.open("w") as stream:
            command = [program, "-c", self._folder / "mosquitto.conf"]
            self._process = subprocess.Popen(command, stderr=stream)
        wait_until(lambda: " running" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        self._process.terminate()
        self._process.wait()


class Amqtt:
    """A broker that speaks only MQTT 3.1.1, also over a WebSocket. It wants a user's name."""

    SCRIPT = """
import asyncio, json, sys
from amqtt.broker import Broker

async def serve():
    await Broker(json.loads(sys.argv[1])).start()
    print("running", flush=True)
    await asyncio.Event().wait()

asyncio.run(serve())
"""

    def __enter__(self):
        self.port, websocket_port = free_port(), free_port()
        self.url = f"mqtt://me@{HOST}:{self.port}"
        self.websocket_url = f"ws://me@{HOST}:{websocket_port}"
        listeners = {
            "default": {"type": "tcp", "bind": f"{HOST}:{self.port}"},
            "websocket": {"type": "ws", "bind": f"{HOST}:{websocket_port}"},
        }
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": False}}
        settings = json.dumps({"listeners": listeners, "plugins": plugins})
        self._process = subprocess.Popen(
            [sys.executable, "-c", self.SCRIPT, settings], stdout=subprocess.PIPE
        )
        assert self._process.stdout.readline().strip() == b"running"
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()


class Peer:
    """A plain paho client with a lasting session: the sensors, and whoever reads the verdicts."""

    def __init__(self, broker: Mosquitto, filters=("reedbed/#",), name="peer"):
        self.heard = []  # Topic, payload, and when.
        self.confirmed = self.sent = 0
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        subscribed = threading.Event()
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_publish = self._count
        client.on_message = lambda _, __, message: self.heard.append(
            (message.topic, message.payload, time.perf_counter())
        )
        client.reconnect_delay_set(1, 1)
        if isinstance(broker, Amqtt):
            client.username_pw_set(name)
        client.connect(HOST, broker.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client.subscribe([(wanted, 1) for wanted in filters])
        client.loop_start()
        wait_until(subscribed.is_set)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def _count(self, *_):
        self.confirmed += 1

    def send(self, topic, payload, *, qos=1, retain=False):
        text = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.sent += 1
        self._client.publish(topic, text, qos, retain)

    def send_readings(self, readings):
        for reading in readings:
            self.send(f"site/{reading['device']}", reading)

    def flush(self):
        wait_until(lambda: self.confirmed >= self.sent)

    def payloads(self, *prefixes):
        return [payload for topic, payload, _ in self.heard[:] if topic.startswith(prefixes)]

    def documents(self, *prefixes, count=0):
        """The JSON heard under these topics, once there is at least `count` of it."""
        wait_until(lambda: len(self.payloads(*prefixes)) >= count)
        return [json.loads(payload) for payload in self.payloads(*prefixes)]

    def verdicts(self, count=0):
        return self.documents("reedbed/credible/", "reedbed/incredible/", count=count)

    def statuses(self):
        return self.payloads("reedbed/status")


@contextmanager
def gateway_thread(broker, state, topics="site/#", **options):
    """Run `watch` until the block ends. Gives its statuses, and last of all its result."""
    stop, statuses, failures = threading.Event(), [], []

    def run():
        try:
            given = {"state": state, "stop": stop, "on_status": statuses.append}
            statuses.append(watch(broker, topics, **given, **options))
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: statuses or failures)
        if not failures:
            yield statuses
    finally:
        stop.set()
        thread.join()
        if failures:
            raise failures[0]


@contextmanager
def gateway_process(peer, broker, state, *options, **settings):
    """Run the command, from when it is online until the block ends; then kill it if it lives."""
    command = [sys.executable, "-m", "reedbed", "sensors", "watch", "--broker", broker.url]
    command += ["--topic", "site/#", "--state", state, *options]
    before = peer.statuses().count(b"online")
    with subprocess.Popen(command, **{"stderr": subprocess.DEVNULL} | settings) as process:
        try:
            wait_until(lambda: peer.statuses().count(b"online") > before or process.poll())
            assert process.poll() is None, "the gateway did not start"
            yield process
        finally:
            process.kill()
