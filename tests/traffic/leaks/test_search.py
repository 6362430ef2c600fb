import random

import numpy as np
import pytest

from reedbed.traffic._leaks.patterns import PatternCounter
from reedbed.traffic._leaks.search import Identifiers, collect_identifiers, search_capture
from tests.capture import handmade

STRANGERS = {"src": "02:11:22:33:44:55", "dst": "02:66:77:88:99:aa"}


@pytest.fixture(scope="module")
def identifiers(tmp_path_factory):
    path = tmp_path_factory.mktemp("leaks") / "home.pcap"
    path.write_bytes(handmade.pcap(handmade.home()))
    return collect_identifiers(path)


def stranger(segment, protocol=17, dst="10.9.8.6"):
    return handmade.ethernet(handmade.ipv4(segment, protocol, "10.9.8.7", dst), **STRANGERS)


def found(tmp_path, content, identifiers):
    (tmp_path / "published").write_bytes(content)
    return [(s.value, s.place) for s in search_capture(tmp_path / "published", identifiers)]


def test_names_and_addresses_are_collected(identifiers):
    assert identifiers.names == {
        *("nursery-cam", "kettle-plug.local", "cloud.example.org", "firmware.example.org"),
        *("camera-0042", "household", "swordfish"),
    }
    ips = (
        handmade.CAMERA_IP,
        handmade.PLUG_IP,
        handmade.CLOUD_IP,
        handmade.CAMERA_IP6,
        handmade.CLOUD_IP6,
    )
    macs = (handmade.CAMERA, handmade.PLUG, handmade.ROUTER)
    assert identifiers.addresses == {*map(handmade.ip, ips), *map(handmade.mac, macs)}


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        (handmade.mac(handmade.PLUG), handmade.PLUG),
        (handmade.PLUG.upper().replace(":", "-").encode(), handmade.PLUG),
        (handmade.ip("fe80::52c7:bfff:fe19:c703"), handmade.PLUG),
        (handmade.ip(handmade.CLOUD_IP), handmade.CLOUD_IP),
        (handmade.CAMERA_IP.encode(), handmade.CAMERA_IP),
        (handmade.ip(handmade.CAMERA_IP6)[:8], handmade.CAMERA_IP6),
        (handmade.dns_name("cloud.example.org"), "cloud.example.org"),
    ],
)
def test_one_identifier_in_a_payload_is_found(tmp_path, identifiers, payload, value):
    content = handmade.pcap([stranger(handmade.udp(b"x" + payload))])
    assert found(tmp_path, content, identifiers) == [(value, "bytes")]


def test_address_fields_and_metadata_are_searched(tmp_path, identifiers):
    content = handmade.section(handmade.option(1, b"by nursery-cam")) + handmade.interface()
    content += handmade.packet(stranger(handmade.udp(), dst=handmade.PLUG_IP))
    assert found(tmp_path, content, identifiers) == [
        (handmade.PLUG_IP, "header"),
        ("nursery-cam", "bytes"),
    ]


def test_header_numbers_are_not_taken_for_ipv4_but_a_mac_among_them_counts(tmp_path):
    sought = handmade.ip("8.0.69.0"), handmade.ip(handmade.CLOUD_IP), handmade.mac(handmade.PLUG)
    addresses = Identifiers(frozenset(sought))
    high, low = divmod(int.from_bytes(handmade.mac(handmade.PLUG)), 1 << 32)
    frames = [stranger(handmade.tcp(seq=int.from_bytes(handmade.ip(handmade.CLOUD_IP))), 6)] * 50
    frames.append(stranger(handmade.tcp(seq=high, ack=low), 6))
    assert found(tmp_path, handmade.pcap(frames), addresses) == [(handmade.PLUG, "bytes")]


@pytest.mark.compiled
def test_random_bytes_do_not_count_but_a_repeated_address_among_them_does(tmp_path):
    rng = random.Random(0)
    addresses = {bytes([rng.randint(1, 100)]) + rng.randbytes(3) for _ in range(20_000)}
    payloads = [rng.randbytes(1400) for _ in range(2000)]
    assert any(p[at : at + 4] in addresses for p in payloads for at in range(1400))
    identifiers = Identifiers(frozenset({*addresses, handmade.ip(handmade.CLOUD_IP)}))
    frames = [stranger(handmade.udp(payload)) for payload in payloads]
    frames += [stranger(handmade.udp(handmade.ip(handmade.CLOUD_IP)))] * 3
    assert found(tmp_path, handmade.pcap(frames), identifiers) == [(handmade.CLOUD_IP, "bytes")]


@pytest.mark.parametrize("shortest", [4, 5, 6, 9])
def test_patterns_are_counted_as_by_a_plain_search(shortest):
    rng = random.Random(shortest)
    data = bytes(rng.choices(b"ab", k=2000))
    patterns = [data[:shortest], data[-shortest:]]
    patterns += [bytes(rng.choices(b"ab", k=shortest + rng.randrange(4))) for _ in range(30)]
    counts = np.zeros(len(patterns), np.int64)
    PatternCounter(patterns).count(np.frombuffer(bytearray(data), np.uint8), counts)
    plain = [sum(data.startswith(pattern, at) for at in range(len(data))) for pattern in patterns]
    assert counts.tolist() == plain
