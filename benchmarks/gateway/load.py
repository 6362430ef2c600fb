"""A publisher cheap enough not to be what is measured, and the two things that it is aimed at."""

import json
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from tests.gateway.rig import HOST, Mosquitto, Peer, gateway_process, wait_until

# It has no time, so it closes the last tick of the readings with no area at once.
LAST_TOPIC = "site/last"
CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
ANSWER_BYTES = 4  # Of a CONNACK or a PUBACK in MQTT 3.1.1.


def _publish_packet(packet_id: int, topic: str, payload: bytes) -> bytes:
    body = struct.pack("!H", len(topic)) + topic.encode() + struct.pack("!H", packet_id) + payload
    high, low = divmod(len(body), 128)
    return b"\x32" + bytes([low | 128, high] if high else [low]) + body


class Burst:
    """Up to 65,000 small messages at QoS 1, encoded beforehand, and then a marker."""

    def __init__(self, documents: Iterable[dict]) -> None:
        messages = [(f"site/{one['device']}", json.dumps(one).encode()) for one in documents]
        messages.append((LAST_TOPIC, b"0"))
        packets = [_publish_packet(number, *one) for number, one in enumerate(messages, start=1)]
        self._bytes, self._answers = CONNECT + b"".join(packets), 1 + len(packets)

    def send_through(self, broker: Mosquitto, peer: Peer) -> None:
        """Return when the marker has been republished."""
        before = len(peer.heard)
        with socket.create_connection((HOST, broker.port)) as connection:
            sender = Thread(target=connection.sendall, args=[self._bytes])
            sender.start()
            with connection.makefile("rb") as answers:
                answers.read(ANSWER_BYTES * self._answers)
            sender.join()
        wait_until(lambda: len(peer.heard) > before)


@contextmanager
def bare_process(peer: Peer, broker: Mosquitto, _state: Path) -> Iterator[subprocess.Popen]:
    script = Path(__file__).with_name("bare_paho.py")
    with subprocess.Popen([sys.executable, script, HOST, str(broker.port)]) as process:
        try:
            wait_until(peer.statuses)
            yield process
        finally:
            process.kill()


@contextmanager
def running(is_bare: bool = False, heard: str = f"reedbed/+/{LAST_TOPIC}", options=()):
    """A broker, a peer that hears the status and `heard`, and a gateway or the bare client."""
    start = bare_process if is_bare else gateway_process
    with (
        TemporaryDirectory() as folder,
        Mosquitto(Path(folder)) as broker,
        Peer(broker, ["reedbed/status", heard]) as peer,
        start(peer, broker, Path(folder) / "state", *options) as process,
    ):
        yield broker, peer, process
