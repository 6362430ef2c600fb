"""Sparkplug B and Homie, whose messages depend on earlier ones. All payloads are invented."""

import random
import struct
import sys
from contextlib import suppress

import pytest

from reedbed.gateway.payloads import UnreadableError, parse
from tests.gateway.rig import gateway_process, wait_until

NOON_MS = 1_777_636_800_000
NUMBERS = {"name": 1, "alias": 2, "timestamp": 3, "datatype": 4, "is_null": 7, "int": 10}
NUMBERS |= {"long": 11, "float": 12, "double": 13, "boolean": 14, "string": 15}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """The wire format, written out so as to share nothing with the reader."""
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, float):
        wire_type, layout = (5, "<f") if number == NUMBERS["float"] else (1, "<d")
        return varint(number << 3 | wire_type) + struct.pack(layout, value)
    return varint(number << 3) + varint(value)


def sparkplug(second, *metrics):
    bodies = (b"".join(field(NUMBERS[key], one[key]) for key in one) for one in metrics)
    return field(1, NOON_MS + 1000 * second) + b"".join(field(2, body) for body in bodies)


def session(number):
    return {"name": b"bdSeq", "datatype": 8, "long": number}


BIRTH = sparkplug(
    0,
    {"name": b"Tank/Level", "alias": 0, "datatype": 9, "float": 21.3},
    {"name": b"Offset", "alias": 1, "datatype": 2, "int": 2**32 - 5},
    {"name": b"Total", "alias": 2, "datatype": 4, "long": 2**64 - 1},
    {"name": b"Count", "alias": 3, "datatype": 7, "int": 2**32 - 5},
    {"name": b"Exact", "datatype": 10, "double": 0.1, "timestamp": NOON_MS - 500},
    {"name": b"Open", "alias": 4, "datatype": 11, "boolean": 1},
    {"name": b"Since", "datatype": 13, "long": NOON_MS},
    {"name": b"Batch", "datatype": 12, "string": b"17"},
    {"name": b"Device Control/Scan Rate", "datatype": 3, "int": 6000},
)


def test_a_birth_gives_its_numbers():
    readings = parse("spBv1.0/plant/DBIRTH/edge/pump", BIRTH, 0)
    assert {one.device for one in readings} == {"plant/edge/pump"}
    assert [(one.field, one.value, one.stamp.ns // 10**6 - NOON_MS) for one in readings] == [
        ("Tank/Level", 21.3, 0),
        ("Offset", -5, 0),
        ("Total", -1, 0),
        ("Count", 2**32 - 5, 0),
        ("Exact", 0.1, -500),
    ]
    assert parse("spBv1.0/plant/DCMD/edge/pump", BIRTH, 0) == []
    assert parse("spBv1.0/STATE/scada", b'{"online": true, "timestamp": 1}', 0) == []


def test_spoilt_sparkplug_gives_readings_or_a_cause():
    chance = random.Random(0)
    for _ in range(3000):
        spoilt = bytearray(BIRTH)
        spoilt[chance.randrange(len(spoilt))] = chance.randrange(256)
        with suppress(UnreadableError):
            for reading in parse("spBv1.0/plant/NBIRTH/edge", bytes(spoilt), 0):
                assert tuple(map(type, reading[:3])) == (str, str, float)


def test_without_its_extra_sparkplug_is_rejected_with_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.protobuf.message", None)
    with pytest.raises(UnreadableError, match=r"\[sparkplug\]"):
        parse("spBv1.0/plant/NBIRTH/edge", BIRTH, 0)


@pytest.mark.needs("mosquitto")
def test_aliases_outlast_a_kill_and_only_the_right_death_counts(watching, broker, peer, tmp_path):
    def send(kind, payload):
        peer.send(f"spBv1.0/plant/{kind}/edge{'/pump' * kind.startswith('D')}", payload)

    with gateway_process(peer, broker, tmp_path / "state", "--topic", "spBv1.0/#"):
        send("DDATA", sparkplug(0, {"alias": 1, "int": 1}))
        send("NBIRTH", sparkplug(0, session(7)))
        send("DBIRTH", BIRTH)
        peer.verdicts(5)
        wait_until(lambda: b"Tank/Level" in (tmp_path / "state" / "journal-1").read_bytes())
    with watching("spBv1.0/#"):
        send("NDEATH", sparkplug(1, session(6)))
        send("DDATA", sparkplug(2, {"alias": 1, "int": 2**32 - 6}, {"alias": 0, "is_null": 1}))
        send("NDEATH", sparkplug(3, session(7)))
        send("DDATA", sparkplug(4, {"alias": 0, "float": 1.5}, {"alias": 4, "is_null": 1}))
        silences = peer.documents("reedbed/silent", count=2)
    latest = [(one["kind"], one["value"]) for one in peer.verdicts()[-3:]]
    assert latest == [("Offset", -6), ("Tank/Level", None), ("Tank/Level", 1.5)]
    assert [(one["device"], one["silent"], one["last_time"][-3:]) for one in silences] == [
        ("plant/edge/pump", True, "02Z"),
        ("plant/edge/pump", False, "04Z"),
    ]
    assert "rebirth" in peer.documents("reedbed/rejects")[0]["cause"]


@pytest.mark.needs("mosquitto")
@pytest.mark.parametrize("base", ["homie", "homie/5"])
def test_homie_gives_its_sensors_and_its_death(watching, peer, base):
    properties = {
        "degrees": {"datatype": "float"},
        "wanted": {"datatype": "float", "settable": True},
        "program": {"datatype": "enum"},
    }
    with watching("homie/#") as statuses:
        if base == "homie/5":
            peer.send(f"{base}/oven/$description", {"nodes": {"heat": {"properties": properties}}})
        for name, about in properties.items() if base == "homie" else ():
            for attribute, value in about.items():
                peer.send(f"{base}/oven/heat/{name}/${attribute}", str(value).lower())
        peer.send(f"{base}/oven/$stats/freeheap", "4000")
        for name in ("wanted", "wanted/set", "degrees/$target", "program", "degrees"):
            peer.send(f"{base}/oven/heat/{name}", "180")
        peer.send(f"{base}/oven/$state", "lost")
        (alarm,) = peer.documents("reedbed/alarms", count=1)
    assert [(one["device"], one["kind"]) for one in peer.verdicts()] == [
        (f"{base}/oven/heat", "degrees")
    ]
    assert (alarm["reason"], statuses[-1].counts.unreadable) == ("stopped", 0)
