"""Properties are cut out of messages, wherever the stream of bytes is split."""

import random
import select
import socket
from contextlib import suppress

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

from reedbed.gateway._mqtt.transport import FilteredSocket

PUBACK = b"\x40\x02\x00\x07"


def publish(qos, payload, note=None):
    properties = Properties(PacketTypes.PUBLISH)
    if note is not None:
        properties.UserProperty = ("note", note)
    body = b"\x00\x03a/b" + b"\x00\x07" * qos + properties.pack() + payload
    return bytes([0x30 | qos << 1]) + VariableByteIntegers.encode(len(body)) + body


@pytest.fixture
def ends():
    sender, receiver = socket.socketpair()
    with sender, receiver:
        receiver.setblocking(False)
        yield sender, FilteredSocket(receiver)


@pytest.mark.parametrize("seed", range(5))
def test_only_the_properties_are_removed(ends, seed):
    rng, (sender, filtered) = random.Random(seed), ends
    sent, expected, received = b"", b"", b""
    for _ in range(40):
        message = rng.randrange(2), rng.randbytes(rng.choice([0, 5, 120, 17_000]))
        sent += publish(*message, note=rng.choice([None, "\ufeff", "x" * 200])) + PUBACK
        expected += publish(*message) + PUBACK
    while sent:
        sent = sent[sender.send(sent[: rng.choice([1, 2, 3, 50, 5000])]) :]
        with suppress(BlockingIOError):
            received += filtered.recv(1)
            while filtered.pending():
                received += filtered.recv(rng.choice([1, 4000]))
    assert received == expected


@pytest.mark.parametrize(
    "sent", [b"\x30\xff\xff\xff\xff\x01", b"\x30\x01\0", b"\x30\x04\0\x01a\x09"]
)
def test_a_malformed_packet_is_a_lost_connection(ends, sent):
    sender, filtered = ends
    sender.sendall(sent)
    with pytest.raises(ConnectionError, match="malformed"):
        filtered.recv(1)


def test_packets_wait_for_a_flush_and_none_is_lost_when_the_network_is_full(ends):
    other, filtered = ends
    rng, sent, received = random.Random(0), bytearray(), bytearray()
    sent += PUBACK[: filtered.send(PUBACK)]
    assert not select.select([other], [], [], 0)[0]
    with suppress(BlockingIOError):
        while len(sent) < 10**8:
            sent += (packet := rng.randbytes(5000))[: filtered.send(packet)]
    assert len(filtered.unsent) < 10**5
    while len(received) < len(sent):
        filtered.flush()
        received += other.recv(50_000)
    assert received == sent
