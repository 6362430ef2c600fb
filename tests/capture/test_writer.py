import numpy as np
import pytest

from reedbed import InputError
from reedbed._capture import records
from reedbed._capture.records import Packets, blank_rows, option_layout
from reedbed._capture.table import packet_table
from tests.capture import handmade
from tests.capture.files import read_packets, write_packets

ADDRESSES = [b"", handmade.mac(handmade.CAMERA), handmade.mac(handmade.ROUTER)]
ADDRESSES += map(
    handmade.ip, (handmade.CAMERA_IP, handmade.CLOUD_IP, handmade.CAMERA_IP6, handmade.CLOUD_IP6)
)


@pytest.mark.parametrize("name", ["copy.pcap", "copy.pcapng", "copy.pcapng.gz"])
def test_a_round_trip_keeps_every_field(tmp_path, name):
    (tmp_path / "home.pcap").write_bytes(handmade.pcap(handmade.home()))
    before = read_packets(tmp_path / "home.pcap")
    after = read_packets(write_packets(tmp_path / name, before))
    assert after.addresses == before.addresses
    assert after["stored"].tolist() == before["header_length"].tolist()
    for field in set(records.HEADER.names) - {"offset", "stored"}:
        assert np.array_equal(after[field], before[field]), field


def test_a_cut_capture_keeps_its_sizes_on_the_wire(data, tmp_path):
    before = read_packets(data / "capture-formats/made-snaplen-60.pcap")
    after = read_packets(write_packets(tmp_path / "copy.pcap", before))
    assert after["size"].sum() == 31018
    assert packet_table(after).equals(packet_table(before))


@pytest.mark.needs("tshark")
def test_lengths_and_checksums_follow_from_the_size(tmp_path):
    rows = blank_rows(6)
    rows["src_mac"], rows["dst_mac"], rows["ttl"] = 1, 2, 64
    rows["ip_version"] = [4, 4, 4, 6, 6, 6]
    rows["src_ip"], rows["dst_ip"] = [3, 3, 3, 5, 5, 5], [4, 4, 4, 6, 6, 6]
    rows["transport"] = [records.TCP, records.UDP, records.UDP] * 2
    rows["size"] = [58, 42, 900, 78, 62, 900]
    rows["src_port"], rows["dst_port"], rows["tcp_flags"] = 50000, 50001, records.SYN
    rows["tcp_options"], rows["mss"] = option_layout(records.OPTION_MSS), 1460
    path = write_packets(tmp_path / "made.pcap", Packets(rows, ADDRESSES))

    fields = ["ip.len", "ipv6.plen", "udp.length", "tcp.options.mss_val", "_ws.malformed"]
    seen = handmade.tshark(path, *fields, "tcp.checksum.status", "udp.checksum.status")
    good, unverified = "1", "2"
    assert [list(filter(None, packet.values())) for packet in seen] == [
        ["44", "1460", good],
        ["28", "8", good],
        ["886", "866", unverified],
        ["24", "1460", good],
        ["8", "8", good],
        ["846", "846", unverified],
    ]


def test_what_pcap_cannot_hold_is_refused_and_pcapng_takes(tmp_path):
    mixed, late = blank_rows(2), blank_rows(1)
    mixed["link"], late["time"] = [1, 101], 2**32 * 10**9
    for number, rows in enumerate((mixed, late)):
        with pytest.raises(InputError, match="pcapng"):
            write_packets(tmp_path / "refused.pcap", Packets(rows, [b""]))
        copy = read_packets(write_packets(tmp_path / f"{number}.pcapng", Packets(rows, [b""])))
        assert copy.rows[["link", "time"]].tolist() == rows[["link", "time"]].tolist()
    assert not (tmp_path / "refused.pcap").exists()


def test_a_record_cannot_point_past_its_addresses(tmp_path):
    rows = blank_rows(1)
    rows["src_mac"] = len(ADDRESSES)
    with pytest.raises(IndexError):
        write_packets(tmp_path / "made.pcap", Packets(rows, ADDRESSES))
