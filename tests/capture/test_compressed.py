"""Captures that the real programs packed, and folders that hold other files too."""

import random
import subprocess

import pytest

from reedbed import InputError, traffic
from tests.capture import handmade

pytestmark = pytest.mark.needs("zstd", "lz4")
PACKERS = ["gzip", "zstd", "lz4", "lz4 -B4", "lz4 -B4 -BD", "lz4 -B5 -BD -BX --no-frame-crc"]


def datagram(number):
    """Some do not shrink, and the rest repeat bytes from far back."""
    payload = random.Random(number if 300 < number < 600 else number % 97).randbytes(500)
    return handmade.ethernet(handmade.ipv4(handmade.udp(payload, src=number)))


CAPTURE = handmade.pcap(map(datagram, range(1, 1500)))


def packed(packer, content=CAPTURE):
    return subprocess.run([*packer.split(), "-c"], input=content, capture_output=True).stdout


def ports(tmp_path, content):
    (tmp_path / "capture").write_bytes(content)
    result = traffic.packets(tmp_path / "capture")
    return result.table["src_port"].to_list(), result.notes


@pytest.mark.parametrize("packer", PACKERS)
def test_every_packet_is_read_also_from_joined_frames(tmp_path, packer):
    skippable = b"" if packer == "gzip" else b"\x51\x2a\x4d\x18\3\0\0\0abc"
    joined = packed(packer, CAPTURE[:5000]) + skippable + packed(packer, CAPTURE[5000:])
    for content in (packed(packer), joined):
        assert ports(tmp_path, content) == (list(range(1, 1500)), ())


@pytest.mark.parametrize("packer", ["gzip", "zstd", "lz4 -B4 -BD"])
def test_a_cut_gives_the_packets_before_it_and_says_so(tmp_path, packer):
    found, (note,) = ports(tmp_path, packed(packer)[:-20_000])
    assert len(found) > 100
    assert found == list(range(1, len(found) + 1))
    assert "cut short" in note


@pytest.mark.parametrize("packer", PACKERS)
def test_one_wrong_bit_is_an_error(tmp_path, packer):
    content = bytearray(packed(packer))
    content[len(content) // 2] ^= 1
    with pytest.raises(InputError, match="damaged"):
        ports(tmp_path, content)


@pytest.mark.parametrize("packer", ["zstd", "lz4"])
def test_a_bomb_is_refused(tmp_path, monkeypatch, packer):
    monkeypatch.setattr("reedbed._io.inputs.FREE_EXPANSION_BYTES", 0)
    with pytest.raises(InputError, match="expands more"):
        ports(tmp_path, packed(packer, CAPTURE[:24] + bytes(1 << 24)))


@pytest.mark.parametrize(
    "job", ["devices", "packets -o out.csv", "features -o out.csv", "sanitize -o clean"]
)
def test_a_folder_gives_every_capture_and_names_the_rest(reedbed, tmp_path, monkeypatch, job):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "in").mkdir()
    for packer in ("zstd", "lz4"):
        (folder / f"day.pcap.{packer}").write_bytes(packed(packer))
    others = [f"note-{number}.txt" for number in range(12)]
    for name in others:
        (folder / name).write_text("Recorded in the kitchen.")
    summary = reedbed("traffic", *job.split(), "in", "--json").json
    assert summary["packets"] == 2 * 1499
    assert all(name in summary["notes"][0] for name in others)
