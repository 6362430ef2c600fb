"""Two-way flows, against their definition. All traffic is simulated."""

import statistics
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import profiler, traffic
from reedbed._capture.addresses import format_address, parse_address
from reedbed._capture.records import TCP, UDP, Packets, blank_rows
from reedbed._core.errors import InputError
from reedbed.profiler._features import flow_table
from tests.profiler.network import (
    KINDS,
    ROUTER,
    SERVER,
    START,
    names_of,
    packets_of,
    traffic_of,
    write_home,
    write_packets,
)

CAMERA, SECOND = KINDS["camera"], 1_000_000_000
FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")


def chatter(count, mean_gap, seed=0):
    """Packets at random among a few hosts and ports, so that flows differ in one field only."""
    rng, rows = np.random.default_rng(seed), blank_rows(count)
    hosts = (CAMERA.mac, ROUTER, "10.0.0.1", "10.0.0.2", "::a00:1", "1::a00:1")
    rows["time"] = START * SECOND + 1000 * rng.exponential(
        1e6 * mean_gap, count
    ).cumsum().round().astype(int)
    version_6, there = rng.random(count) < 0.3, rng.integers(0, 2, count)
    rows["src_mac"], rows["dst_mac"] = 1 + there, 2 - there
    rows["src_ip"], rows["dst_ip"] = 3 + 2 * version_6 + there, 4 + 2 * version_6 - there
    rows["ip_version"], rows["ttl"] = np.where(version_6, 6, 4), rng.integers(1, 256, count)
    rows["src_port"], rows["dst_port"] = rng.choice([80, 40000], (2, count), p=[0.8, 0.2])
    is_tcp = rng.random(count) < 0.7
    rows["transport"], rows["size"] = np.where(is_tcp, TCP, UDP), rng.integers(80, 1500, count)
    rows["tcp_flags"], rows["window"] = rng.integers(0, 256, (2, count)) * is_tcp
    return Packets(rows, [b"", *map(parse_address, hosts)])


def plain_flows(packets):
    flows, latest = [], {}
    for row in packets.rows:
        packet = {name: row[name].item() for name in row.dtype.names if not row[name].ndim}
        for end in ("src", "dst"):
            packet[end] = format_address(packets.addresses[row[f"{end}_ip"]]), packet[f"{end}_port"]
        key = frozenset([packet["src"], packet["dst"]]), packet["transport"]
        flow, now = latest.get(key), packet["time"]
        if not flow or now - flow[-1]["time"] >= 120e9 or now - flow[0]["time"] >= 1800e9:
            flow = latest[key] = []
            flows.append(flow)
        flow.append(packet)
    return flows


def described(packets):
    sizes = [packet["size"] for packet in packets]
    gaps = [(later["time"] - earlier["time"]) / SECOND for earlier, later in pairwise(packets)]
    row = {"duration": sum(gaps), "packets": len(packets), "bytes": sum(sizes)}
    for name, values in (("size", sizes), ("gap", gaps)):
        row[f"{name}_min"], row[f"{name}_max"] = min(values, default=0), max(values, default=0)
        row[f"{name}_mean"] = statistics.fmean(values or [0])
        row[f"{name}_std"] = statistics.stdev(values) if len(values) > 1 else 0
    for bit, flag in enumerate(FLAGS):
        row[flag] = sum(packet["tcp_flags"] >> bit & 1 for packet in packets)
    return row


def plain_row(flow):
    first, row = flow[0], described(flow)
    for name in ("packets", "bytes"):
        row[f"{name}_per_second"] = row[name] / row["duration"] if row["duration"] else 0
    for prefix, is_forward in (("forward", True), ("backward", False)):
        side = [packet for packet in flow if (packet["src"] == first["src"]) == is_forward]
        headers = [
            14 + {4: 20, 6: 40}[p["ip_version"]] + {TCP: 20, UDP: 8}[p["transport"]] for p in side
        ]
        own = described(side)
        own["payload_bytes"] = own["bytes"] - sum(headers)
        own["ttl"], own["tcp_window"] = (side[0]["ttl"], side[0]["window"]) if side else (0, 0)
        row |= {f"{prefix}_{name}": value for name, value in own.items()}
    row["src_ip"], row["src_port"], row["dst_ip"], row["dst_port"] = *first["src"], *first["dst"]
    return row | {"protocol": first["transport"], "ip_version": first["ip_version"]}


def flows_of(path, **options):
    return traffic.features(path, per="flow", **options)


def assert_as_defined(table, packets):
    expected = [plain_row(flow) for flow in plain_flows(packets)]
    assert len(table) == len(expected)
    for row, plain in zip(table.sort("time").iter_rows(named=True), expected, strict=True):
        assert {name: row[name] for name in plain} == pytest.approx(plain, abs=6e-4)


@pytest.mark.parametrize("capacity", [32, flow_table.CAPACITY])
@pytest.mark.parametrize(("count", "mean_gap"), [(1, 1), (1500, 3), (300, 40)])
def test_flows_match_their_definition(tmp_path, monkeypatch, capacity, count, mean_gap):
    monkeypatch.setattr(flow_table, "CAPACITY", capacity)
    packets = chatter(count, mean_gap)
    result = flows_of(write_packets(tmp_path / "c.pcap", packets))
    assert_as_defined(result.table, packets)
    assert (result.packets_used, result.notes) == (count, [])


@pytest.mark.compiled
def test_flows_carry_on_across_chunks(tmp_path):
    packets = chatter(40_000, 0.1)
    assert_as_defined(flows_of(write_packets(tmp_path / "c.pcap", packets)).table, packets)


def camera_at(path, seconds, tokens=None):
    tokens = np.full(len(seconds), 100) if tokens is None else np.array(tokens)
    return write_packets(path, packets_of(CAMERA, START + np.array(seconds, float), tokens))


@pytest.mark.parametrize(
    ("seconds", "lengths"),
    [
        ([0, 119.999], [2]),
        ([0, 120], [1, 1]),
        (range(0, 1900, 100), [18, 1]),
        ([500, 499, 501], [3]),
        ([500, 0, 1], [1, 2]),
    ],
)
def test_silence_age_and_long_steps_back_end_a_flow(tmp_path, seconds, lengths):
    table = flows_of(camera_at(tmp_path / "c.pcap", seconds)).table
    assert table["packets"].to_list() == lengths
    assert table["gap_min"].min() >= 0


def test_vlans_keep_flows_apart(tmp_path):
    packets = packets_of(CAMERA, START + np.arange(4.0), np.full(4, 100))
    packets.rows["vlan_tags"], packets.rows["vlan_type"] = 1, 0x8100
    packets.rows["vlan"] = [7, 8, 7 | 0xA000, 7]  # The third has a priority too.
    table = flows_of(write_packets(tmp_path / "c.pcap", packets)).table
    assert table.select("vlan", "packets").rows() == [(7, 3), (8, 1)]


@pytest.mark.parametrize("names", [None, names_of("camera")])
def test_a_flow_from_the_internet_is_the_devices_and_not_the_routers(tmp_path, names):
    capture = camera_at(tmp_path / "c.pcap", [0, 1, 500], [-100, 100, 100])
    table = flows_of(capture, names=names).table
    assert table.select("mac", "outbound").rows() == [(CAMERA.mac, 0), (CAMERA.mac, 1)]
    assert table["src_ip"][0] == table["dst_ip"][1] == SERVER


@pytest.mark.compiled
def test_a_routers_own_flows_get_no_devices_name(tmp_path):
    monday = write_home(tmp_path / "monday.pcap", KINDS)
    model = profiler.train(flows_of(monday, names=names_of(*KINDS)).table, label="device").profiler
    packets = packets_of(CAMERA, START + np.arange(20.0), np.tile([100, -100], 10))
    packets.rows["ttl"][-1], packets.rows["src_port"][-1] = 64, 67  # The router begins a flow.
    found = profiler.identify(write_packets(tmp_path / "c.pcap", packets), model=model).devices
    assert found.filter(identified="router")["mac"].to_list() == [ROUTER]


@pytest.mark.compiled
def test_a_flood_loses_no_packet_and_leaves_a_busy_flow_whole(tmp_path):
    count = 2 * flow_table.CAPACITY
    packets = packets_of(CAMERA, START + np.arange(count) / 1e4, np.full(count, 60))
    forged = np.flatnonzero(np.arange(count) % 100)
    packets.rows["src_port"][forged], packets.rows["dst_port"][forged] = np.divmod(forged, 500)
    result = flows_of(write_packets(tmp_path / "flood.pcap", packets))
    assert result.table["packets"].sum() == result.packets_used == count
    assert result.table["packets"].max() == count - len(forged)
    assert "had to end early" in result.notes[0]


@pytest.mark.compiled
def test_the_command_writes_the_same_flows_from_many_captures(reedbed, tmp_path):
    captures = [write_home(tmp_path / f"{day}.pcap", KINDS, seed=day) for day in (1, 2)]
    output = tmp_path / "flows.parquet"
    summary = reedbed(
        "traffic", "features", *captures, "--per", "flow", "-o", output, "--json"
    ).json
    assert_frame_equal(pl.read_parquet(output), pl.concat(flows_of(c).table for c in captures))
    assert {"src_ip", "src_port", "dst_ip", "dst_port"}.isdisjoint(summary["features"])


@pytest.mark.compiled
def test_a_profiler_of_flows_reads_captures_and_learns_no_client_port(tmp_path):
    known = names_of("camera", "plug", "lock")
    table = flows_of(write_home(tmp_path / "monday.pcap", KINDS, hours=24), names=known).table
    profiler.train(table, label="device", output=tmp_path / "m.npz")
    model = profiler.Profiler.load(tmp_path / "m.npz")
    assert {"src_port", "dst_port"}.isdisjoint(model.encoding.columns)
    later = write_home(tmp_path / "tuesday.pcap", KINDS, hours=6, seed=1)
    found = dict(profiler.identify(later, model=model).devices.select("mac", "identified").rows())
    assert found == known | {KINDS["speaker"].mac: "unknown"}


def test_a_capture_with_no_ip_packet_is_refused(tmp_path):
    packets = packets_of(CAMERA, *traffic_of(CAMERA, 0.1, 0))
    packets.rows["ip_version"] = packets.rows["transport"] = 0
    with pytest.raises(InputError, match="no IP packet"):
        flows_of(write_packets(tmp_path / "c.pcap", packets))


@pytest.mark.parametrize("sample", ["link-sll1", "link-sll2", "link-raw-ip", "link-null"])
def test_links_without_ethernet_give_flows(data, sample):
    capture = next((data / "capture-formats").glob(f"{sample}.*"))
    of_no_host = (pl.col("src_ip") == "0.0.0.0") & (pl.col("dst_ip") == "255.255.255.255")
    ip_packets = traffic.packets(capture).table.filter(~of_no_host)["ip_version"].count()
    assert flows_of(capture).table["packets"].sum() == ip_packets > 0
