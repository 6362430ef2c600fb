import csv
import gzip
import os
import struct
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from reedbed import InputError, traffic
from reedbed._capture import reader
from reedbed._capture.detection import find_captures
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import NO_TIME, TCP, UDP
from tests.capture import handmade
from tests.capture.files import read_packets

FRAME = handmade.ethernet(handmade.ipv4(handmade.udp(b"hello")))


@pytest.fixture
def saved(tmp_path):
    def save(*parts):
        (tmp_path / "capture").write_bytes(b"".join(parts))
        return tmp_path / "capture"

    return save


def test_format_samples_match_their_expected_counts(data):
    with (data / "capture-formats/expected.tsv").open() as table:
        samples = list(csv.DictReader(table, delimiter="\t"))
    assert len(samples) > 40
    for sample in samples:
        packets = read_packets(data / "capture-formats" / sample["file"])
        found = {
            "packets": len(packets),
            "sum_original_lengths": packets["size"].sum(),
            "outer_ipv4": np.sum(packets["ip_version"] == 4),
            "outer_ipv6": np.sum(packets["ip_version"] == 6),
            "outer_tcp": np.sum(packets["transport"] == TCP),
            "outer_udp": np.sum(packets["transport"] == UDP),
            "truncated": np.sum(packets["stored"] < packets["size"]),
        }
        assert found == {name: int(sample[name]) for name in found}, sample["file"]
        times = packets["time"][packets["time"] != NO_TIME].tolist()
        for name, time in (("first_timestamp", times[:1]), ("last_timestamp", times[-1:])):
            expected = [int(Decimal(sample[name]) * 10**9)] if sample[name] else []
            assert time == expected or expected[0] >> 63, sample["file"]


@pytest.mark.needs("tshark")
@pytest.mark.parametrize(
    "name",
    [
        "captures/sentinel/D-LinkCam/Setup-A-1-STA.pcap.gz",
        "captures/uclouvain/whole-home/my-firewall-lan.pcap.gz",
        "captures/fit/schlage-lock-01/week.pcap.gz",
        "capture-formats/pcap-be-nano.pcap",
        "capture-formats/made-ng-mixed-tsresol.pcapng",
    ],
)
def test_real_captures_match_tshark_field_by_field(data, name):
    ours = traffic.packets(data / name).table
    fields = "frame.time_epoch frame.len frame.protocols eth.src eth.dst ip.src ip.dst ip.ttl"
    fields += " ipv6.src ipv6.dst ipv6.hlim tcp.srcport tcp.dstport udp.srcport udp.dstport"
    theirs = handmade.tshark(data / name, *fields.split(), "tcp.flags")
    times = ours["time"].dt.epoch("ns")
    for row, time, other in zip(ours.iter_rows(named=True), times, theirs, strict=True):
        layers = other["frame.protocols"].split(":")
        network = next((layer for layer in layers if layer in ("ip", "ipv6")), None)
        transport = next((t for t in layers if t in ("tcp", "udp", "icmp", "icmpv6")), None)
        expected = {
            "size": other["frame.len"],
            "src_mac": other["eth.src"],
            "dst_mac": other["eth.dst"],
            "src_ip": other.get(f"{network}.src"),
            "dst_ip": other.get(f"{network}.dst"),
            "ttl": other["ip.ttl"] or other["ipv6.hlim"] or None,
            "src_port": other.get(f"{transport}.srcport"),
            "dst_port": other.get(f"{transport}.dstport"),
            "tcp_flags": str(int(other["tcp.flags"], 16)) if transport == "tcp" else None,
        }
        assert {key: None if row[key] is None else str(row[key]) for key in expected} == expected
        assert time == Decimal(other["frame.time_epoch"]) * 10**9


DATAGRAM = handmade.ipv4(handmade.udp())


@pytest.mark.parametrize(
    ("link", "frame"),
    [
        (1, handmade.ethernet(b"\0\x0a\x81\0\0\x14\x08\0" + DATAGRAM, 0x88A8)),
        (1, handmade.ethernet(b"\x11\0\x4c\x9d\0\x1e\0\x21" + DATAGRAM, 0x8864)),
        (1, handmade.ethernet(b"\xaa\xaa\3\0\0\0\x08\0" + DATAGRAM, 36)),
        (0, b"\2\0\0\0" + DATAGRAM),
        (108, b"\0\0\0\2" + DATAGRAM),
        (101, DATAGRAM),
        (105, handmade.wifi(DATAGRAM)[18:]),
        (113, b"\0\4\0\1\0\6" + bytes(8) + b"\x08\0" + DATAGRAM),
        (127, handmade.wifi(DATAGRAM)),
        (276, b"\x08\0\0\0\0\0\0\2\0\1\4\6" + bytes(8) + DATAGRAM),
    ],
)
def test_every_link_gives_rows_before_and_after_sanitising(saved, tmp_path, link, frame):
    source = saved(handmade.pcap([frame], link))
    traffic.sanitize(source, output=tmp_path / "clean.pcap")
    before, after = (traffic.packets(path).table for path in (source, tmp_path / "clean.pcap"))
    assert before.select("src_ip", "dst_ip").row(0) == (handmade.CAMERA_IP, handmade.CLOUD_IP)
    for table in (before, after):
        assert table.select("size", "protocol", "dst_port").rows() == [(len(frame), UDP, 9999)]


def test_an_encrypted_wifi_frame_gives_its_ends_only(saved):
    table = traffic.packets(
        saved(handmade.pcap([handmade.wifi(DATAGRAM, control=0x4188)], 127))
    ).table
    assert table.select("src_mac", "dst_mac", "src_ip").rows() == [
        (handmade.CAMERA, handmade.PLUG, None)
    ]


def test_later_fragments_have_a_protocol_and_no_ports(saved):
    frames = [
        handmade.ipv4(handmade.udp(), fragment=0x2000),
        handmade.ipv4(handmade.udp(), fragment=185),
        handmade.ipv6(b"\x2c\0\0\0\0\0\0\0" + b"\x11\0\0\1\0\0\0\7" + handmade.udp(), 0),
        handmade.ipv6(b"\x11\0\x05\xa8\0\0\0\7" + handmade.udp(), 44),
    ]
    table = traffic.packets(saved(handmade.pcap(frames, 101))).table
    assert table.select("protocol", "dst_port").rows() == [(UDP, 9999), (UDP, None)] * 2


def test_an_unknown_link_keeps_time_and_size_and_is_counted(saved):
    result = traffic.packets(saved(handmade.pcap([FRAME] * 3, 195)))
    assert result.table["size"].to_list() == [len(FRAME)] * 3
    assert result.table["src_mac"].null_count() == 3
    assert "3 packets of link type 195" in result.notes[0]


def test_clock_and_link_are_taken_per_interface_and_section(saved):
    seconds = 1_700_000_000
    offset = handmade.option(9, b"\x0c", ">") + handmade.option(14, struct.pack(">q", seconds), ">")
    obsolete = struct.pack("<HH4I", 1, 7, *divmod(seconds << 20, 1 << 32), 28, 28) + DATAGRAM
    packets = read_packets(
        saved(
            handmade.section()
            + handmade.interface()
            + handmade.interface(101, handmade.option(9, b"\x94")),
            handmade.packet(FRAME, seconds * 10**6 + 1),
            handmade.packet(DATAGRAM, (seconds << 20) + (1 << 19), number=1),
            handmade.block(2, obsolete),
            handmade.section(order=">") + handmade.interface(101, offset, ">"),
            handmade.packet(DATAGRAM, 999_999_999_000, order=">"),
        )
    )
    assert (packets["time"] - seconds * 10**9).tolist() == [1000, 500_000_000, 0, 999_999_999]
    assert packets["dst_port"].tolist() == [9999] * 4


@pytest.mark.parametrize("container", ["pcap", "pcapng", "gzip"])
def test_chunk_boundaries_do_not_matter(saved, monkeypatch, container):
    frames = handmade.home() * 3
    path = saved(
        {
            "pcap": handmade.pcap(frames, order=">"),
            "pcapng": handmade.section()
            + handmade.interface()
            + b"".join(map(handmade.packet, frames)),
            "gzip": gzip.compress(handmade.pcap(frames)),
        }[container]
    )
    whole = traffic.packets(path).table
    monkeypatch.setattr(reader, "CHUNK_BYTES", 101)
    monkeypatch.setattr(reader, "CHUNK_PACKETS", 2)
    assert len(whole) == len(frames)
    assert traffic.packets(path).table.equals(whole)


def test_more_addresses_than_the_first_hash_table_holds(saved):
    targets = [f"10.0.{number // 250}.{number % 250}" for number in range(3000)]
    path = saved(
        handmade.pcap([handmade.ipv4(handmade.udp(), dst=target) for target in targets], 101)
    )
    assert traffic.packets(path).table["dst_ip"].to_list() == targets


@pytest.mark.parametrize(
    "content",
    [
        handmade.pcap([FRAME] * 3)[:-5],
        handmade.pcap([FRAME] * 3)[: -len(FRAME) - 5],
        (handmade.section() + handmade.interface() + handmade.packet(FRAME) * 3)[:-5],
        gzip.compress(handmade.pcap([FRAME] * 3), compresslevel=0)[:-20],
    ],
)
def test_a_capture_cut_short_gives_every_whole_packet_and_says_so(saved, content):
    capture = CaptureReader(saved(content))
    assert sum(map(len, capture)) == 2
    assert "cut short" in capture.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"time,size\n1,60\n", "not a pcap"),
        (handmade.pcap([])[:10], "inside its header"),
        (handmade.pcap([FRAME]) + b"\xff" * 16, "packet 2: the capture is damaged"),
        (handmade.section() + handmade.packet(FRAME), "damaged"),
        (
            handmade.section() + handmade.interface() + b"\6\0\0\0\xf0\xff\xff\x7f" + bytes(8),
            "damaged",
        ),
        (handmade.section(version=2) + handmade.interface(), "damaged"),
    ],
)
@pytest.mark.parametrize(("command", "output"), [("packets", "o.csv"), ("sanitize", "o.pcap")])
def test_bad_files_give_one_line_and_no_output(reedbed, saved, content, cause, command, output):
    path = saved(content)
    printed = reedbed("traffic", command, path, "-o", path.with_name(output), status=2)
    assert cause in printed.stderr
    assert printed.stderr.count("\n") == 1
    assert list(path.parent.iterdir()) == [path]


def test_standard_input(tmp_path):
    command = [sys.executable, "-m", "reedbed", "traffic", "sanitize", "-", "-o", "clean.pcap"]
    subprocess.run(
        command, input=gzip.compress(handmade.pcap(handmade.home())), cwd=tmp_path, check=True
    )
    assert len(read_packets(tmp_path / "clean.pcap")) == len(handmade.home())


def test_folders_give_only_their_captures_and_each_once(saved, tmp_path):
    (tmp_path / "notes.txt").write_text("Recorded on Tuesday.")
    with pytest.raises(InputError, match="no pcap"):
        find_captures(tmp_path)
    path = saved(handmade.pcap([FRAME]))
    assert find_captures([tmp_path, path, tmp_path / "*"]) == [path]


@pytest.mark.compiled
def test_damage_never_reaches_out_of_bounds(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", "tests.capture.mutate", tmp_path, "1", "300"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    accepted, refused = map(int, run.stdout.split())
    assert accepted > 100
    assert refused > 20
