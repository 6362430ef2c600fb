"""IP under MPLS and in A-MSDU frames, and frames that cannot be read."""

import struct

import pytest

from reedbed import traffic
from tests.capture import handmade
from tests.capture.files import KEY_FILE
from tests.capture.handmade import CAMERA, PLUG, ROUTER, ethernet, ip, ipv4, ipv6, mac, tcp, udp

ETHERNET, RADIOTAP = 1, 127
RELAY, SERVER = "3c:84:6a:91:d2:47", "a4:2b:b0:e6:18:7d"
ENTROPY = 0xB7E15  # A label that is a hash of the addresses.
SNAP_IPV4, SNAP_IPV6 = b"\xaa\xaa\3\0\0\0\x08\0", b"\xaa\xaa\3\0\0\0\x86\xdd"
FIELDS = ("ip.src", "ipv6.src", "ip.dst", "ipv6.dst", "udp.dstport", "tcp.dstport")


def labels(*values):
    return b"".join((v << 12 | (v == values[-1]) << 8 | 63).to_bytes(4) for v in values)


def subframe(packet, src=CAMERA, dst=SERVER):
    return mac(dst) + mac(src) + len(packet).to_bytes(2) + packet


def aggregate(control, addresses, *subframes, flags=0, extra=b""):
    first, second, third, *fourth = map(mac, addresses)
    header = struct.pack("<HH", control, 44) + first + second + third + bytes(2)
    header += b"".join(fourth) + b"\x80\0" + extra
    padded = b"".join(one + bytes(-len(one) % 4) for one in subframes[:-1])
    return struct.pack("<BBHIB", 0, 0, 9, 2, flags) + header + padded + subframes[-1]


UP, DOWN = (ROUTER, CAMERA, ROUTER), (CAMERA, ROUTER, ROUTER)
ONE = subframe(SNAP_IPV4 + ipv4(udp(b"swordfish")))
ANOTHER = subframe(SNAP_IPV4 + ipv4(udp(), src=handmade.PLUG_IP), dst=PLUG)
WRAPPED = {
    ETHERNET: [
        ethernet(labels(100) + ipv4(udp(b"swordfish")), 0x8847),
        ethernet(labels(100) + ipv4(udp()), 0x8847).ljust(60, b"\0"),
        ethernet(labels(100, 7, ENTROPY) + ipv4(tcp(b"swordfish"), 6), 0x8847),
        ethernet(labels(200, 2) + ipv6(udp(b"swordfish")), 0x8847),
        ethernet(b"\0\x0a\x88\x48" + labels(300) + ipv4(udp()), 0x8100),
    ],
    RADIOTAP: [
        aggregate(0x0188, UP, ONE),
        aggregate(0x0188, UP, ONE, ANOTHER),
        aggregate(0x0288, DOWN, subframe(SNAP_IPV6 + ipv6(tcp(), 6), SERVER, CAMERA)),
        aggregate(0x0388, (RELAY, ROUTER, ROUTER, ROUTER), ONE),
        aggregate(0x8188, UP, ONE, extra=bytes(4)),  # With the HT control field.
        aggregate(0x0188, UP, ONE, flags=0x20, extra=bytes(2)),  # Padded.
    ],
}


@pytest.fixture
def saved(tmp_path):
    def save(frames, link):
        (tmp_path / "in.pcap").write_bytes(handmade.pcap(frames, link))
        return tmp_path / "in.pcap"

    return save


def ours(path):
    table = traffic.packets(path).table
    return [tuple(map(str, row)) for row in table["src_ip", "dst_ip", "dst_port"].rows()]


def tsharks(path):
    rows = (list(row.values()) for row in handmade.tshark(path, *FIELDS))
    return [tuple(row[at] or row[at + 1] for at in (0, 2, 4)) for row in rows]


@pytest.mark.needs("tshark")
@pytest.mark.parametrize("link", WRAPPED)
def test_tshark_reads_the_same_before_and_after_sanitising(saved, tmp_path, link):
    source, clean = saved(WRAPPED[link], link), tmp_path / "clean.pcap"
    traffic.sanitize(source, output=clean, key=KEY_FILE)
    assert ours(source) == tsharks(source)
    assert ours(clean) == tsharks(clean)
    assert [port for *_, port in ours(clean)] == [port for *_, port in ours(source)]
    assert not any(row["_ws.malformed"] for row in handmade.tshark(clean, "_ws.malformed"))


@pytest.mark.parametrize("link", WRAPPED)
def test_sanitising_leaves_no_identifier_label_or_payload(saved, tmp_path, link):
    source, clean = saved(WRAPPED[link], link), tmp_path / "clean.pcap"
    traffic.sanitize(source, output=clean, key=KEY_FILE)
    ips = (handmade.CAMERA_IP, handmade.PLUG_IP, handmade.CLOUD_IP, handmade.CAMERA_IP6)
    secrets = [*map(mac, (CAMERA, PLUG, ROUTER, RELAY, SERVER)), *map(ip, ips)]
    secrets += [b"swordfish", labels(ENTROPY)[:3]]
    assert [secret for secret in secrets if secret in clean.read_bytes()] == []
    sizes = [traffic.packets(path).table["size", "payload_size"] for path in (source, clean)]
    assert sizes[0].equals(sizes[1])


def test_an_aggregate_gives_the_ends_of_its_first_packet_and_says_so(saved):
    result = traffic.packets(saved(WRAPPED[RADIOTAP][:3], RADIOTAP))
    ends = result.table["src_mac", "dst_mac"].rows()
    assert ends == [(CAMERA, SERVER), (CAMERA, SERVER), (SERVER, CAMERA)]
    assert result.notes == (
        "Holding several packets (A-MSDU), of which the first was read: 1 frame.",
    )


def test_a_frame_that_only_has_the_mark_of_an_aggregate_is_read_as_any_other(saved):
    frame = aggregate(0x0188, (ROUTER, CAMERA, PLUG), SNAP_IPV4 + ipv4(udp()))
    table = traffic.packets(saved([frame], RADIOTAP)).table
    assert table["src_mac", "dst_mac", "dst_port"].rows() == [(CAMERA, PLUG, 9999)]


def test_ethernet_under_mpls_is_not_taken_for_ip(saved, tmp_path):
    inner = [
        ethernet(ipv4(udp(bytes(40))), dst=f"{first}:e1:9c:27:d3:5a") for first in (44, 46, 64)
    ]
    source = saved([ethernet(labels(100) + frame, 0x8847) for frame in inner], ETHERNET)
    result = traffic.sanitize(source, output=tmp_path / "clean.pcap")
    assert b"\x9c\x27" not in result.output.read_bytes()
    assert "3 frames, with ethertype 0x8847" in result.notes[0]


@pytest.mark.parametrize(
    "radiotap",
    [
        struct.pack("<BBHIB", 0, 0, 9, 2, 0x40),
        struct.pack("<BBHII4xQB", 0, 0, 25, 0x80000003, 0, 1234, 0x50),
        struct.pack("<BBHIBxHHbxH", 0, 0, 18, 0x402A, 0, 2412, 0xA0, -40, 2),
    ],
    ids=["checksum", "checksum after a timer", "preamble"],
)
def test_corrupt_frames_make_no_devices(saved, tmp_path, radiotap):
    sound = handmade.wifi(ipv4(udp()))
    garbled = radiotap + sound[18:].replace(mac(CAMERA), mac(RELAY))
    source, clean = saved([sound, garbled], RADIOTAP), tmp_path / "clean.pcap"
    assert set(traffic.devices(source).table["mac"]) == {CAMERA, PLUG}
    traffic.sanitize(source, output=clean)
    for found in map(traffic.devices, (source, clean)):
        assert (found.packets, len(found.table)) == (2, 2)
        assert [note for note in found.notes if "corrupt" in note and "1 frame" in note]


@pytest.mark.parametrize("job", ["devices", "packets", "features", "sanitize"])
def test_what_is_not_understood_is_counted_once_for_all_files(tmp_path, job):
    frames = [ethernet(ipv4(udp())), ethernet(bytes(40), 0x88CC), ethernet(b"\x42\x42\3", 3)]
    for name in "ab":
        (tmp_path / f"{name}.pcap").write_bytes(handmade.pcap(frames))
    options = {"output": tmp_path / "clean"} if job == "sanitize" else {}
    (note,) = getattr(traffic, job)(tmp_path, **options).notes
    assert note.startswith("Not understood")
    assert "4 frames, with ethertype 0x88cc" in note
