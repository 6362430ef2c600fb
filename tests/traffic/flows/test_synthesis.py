from collections import defaultdict

import numpy as np
import pytest

from benchmarks.examining import examine
from reedbed._capture.addresses import is_identifier, is_local, parse_address
from reedbed._capture.records import ACK, FIN, ICMP, RST, SYN, TCP, UDP
from reedbed._core.errors import InputError
from reedbed.traffic._flows.header_model import HeaderModel
from reedbed.traffic._flows.learning import learn_headers
from reedbed.traffic._flows.synthesis import DeviceTrace, synthesize
from reedbed.traffic._traces.trace import Trace
from tests.capture.files import read_packets, write_packets
from tests.traffic.flows import donor as plug

PACKETS, DONOR = plug.record()
HEADERS = learn_headers(PACKETS, DONOR.sent)
EXCHANGES = plug.exchanges(DONOR)


def shuffled(seed, count=150):
    """Whole exchanges in any order, after the one that connects to the broker."""
    picks = np.random.default_rng(seed).integers(1, len(EXCHANGES), count)
    rows = np.concatenate([EXCHANGES[pick] for pick in (0, *picks)])
    return DeviceTrace(plug.replay(DONOR, rows), HEADERS, rows)


def shredded(seed):
    """Runs of rows that start and stop anywhere, in mid-handshake too."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(len(DONOR) - 12, size=120)
    rows = np.concatenate([start + np.arange(rng.integers(1, 12)) for start in starts])
    return DeviceTrace(plug.replay(DONOR, rows), HEADERS, rows)


def noise(seed, headers=None):
    """Sizes and directions that imitate nothing."""
    rng = np.random.default_rng(seed)
    size = np.where(rng.random(900) < 0.5, rng.integers(14, 90, 900), rng.integers(90, 9000, 900))
    time = 1_800_000_000 + rng.exponential(1, 900).cumsum()
    return DeviceTrace(Trace(time, size, rng.random(900) < 0.5, time[0], time[-1]), headers)


KINDS = {
    "shuffled": shuffled,
    "shredded": shredded,
    "noise": noise,
    "noise with headers": lambda seed: noise(seed, HEADERS),
    "a bare trace": lambda seed: DeviceTrace(shuffled(seed).trace),
}


@pytest.fixture
def published(tmp_path):
    """Synthesise, write and read back."""

    def publish(*devices, seed=0, taken=None):
        synthetic = synthesize(devices, rng=np.random.default_rng(seed), taken=taken)
        path = write_packets(tmp_path / "synthetic.pcap", synthetic.records)
        return synthetic, read_packets(path), path

    return publish


def connections(packets):
    found = defaultdict(list)
    for row in packets.rows[packets["transport"] == TCP]:
        ends = (row["src_ip"], row["src_port"]), (row["dst_ip"], row["dst_port"])
        found[frozenset(ends)].append(row)
    return list(found.values())


def assert_consistent(connection):
    """Each segment starts where its side's last one ended, and acknowledges what was sent."""
    ends, finished = defaultdict(list), set()
    for row in connection:
        side, other, flags = row["src_ip"], row["dst_ip"], int(row["tcp_flags"])
        length = int(row["payload_length"]) + bool(flags & (SYN | FIN))
        if flags & SYN:
            assert len(set(ends[side])) <= 1, "a SYN in an open connection"
            assert bool(flags & ACK) == bool(ends[other]), "a SYN-ACK that answers nothing"
        elif ends[side] and side not in finished:
            behind = (ends[side][-1] - int(row["seq"])) % 2**32
            assert behind == 0 or (behind == 1 and length <= 1)
            if behind:
                continue
        if flags & ACK and ends[other]:
            first = ends[other][0]
            assert (int(row["ack"]) - first) % 2**32 <= (ends[other][-1] - first) % 2**32
        if not ends[side] and not flags & SYN:
            ends[side].append(int(row["seq"]))
        ends[side].append((int(row["seq"]) + length) % 2**32)
        if flags & (FIN | RST):
            finished.add(side)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_any_trace_keeps_its_shape_and_gets_consistent_connections(published, kind, seed):
    device = KINDS[kind](seed)
    synthetic, packets, _ = published(device, seed=seed)
    trace, mac = device.trace, parse_address(synthetic.macs[0])
    assert packets["size"].tolist() == trace.size.tolist()
    assert np.allclose(packets["time"] / 1e9, trace.time, rtol=0, atol=1e-6)
    assert packets.holds("src_mac", mac).tolist() == trace.sent.tolist()
    assert packets.holds("dst_mac", mac).tolist() == (~trace.sent).tolist()
    assert connections(packets)
    for connection in connections(packets):
        assert_consistent(connection)


@pytest.mark.needs("tshark")
def test_tshark_finds_no_fault_in_a_network_of_every_kind(published):
    found = examine(published(*(KINDS[kind](0) for kind in KINDS if kind != "shredded"))[2])
    assert found["tcp"] > 2000
    assert [found[k] for k in ("malformed", "bad checksums", "clashes", "complaints")] == [0] * 4


def test_headers_are_the_donors(published):
    device = shuffled(0)
    _, packets, _ = published(device)
    real = PACKETS.take(device.rows)
    ip = real["ip_version"] > 0
    for name in ("transport", "ttl", "tcp_flags", "window", "tcp_options", "icmp_type"):
        assert packets[name][ip].tolist() == real[name][ip].tolist(), name
    sent = device.trace.sent
    assert packets["dst_port"][sent].tolist() == real["dst_port"][sent].tolist()
    peers = {packets.addresses[position] for position in packets["dst_ip"][sent & ip]}
    hosts = [peer for peer in peers if is_identifier(peer)]
    assert sorted(map(is_local, hosts)) == [False] * 4 + [True] * 2
    assert parse_address("239.255.255.250") in peers


def test_counters_move_as_the_donors_do(published):
    device = shuffled(1)
    _, packets, _ = published(device)
    own = packets.take(device.trace.sent & (packets["ip_version"] == 4))
    assert np.median(np.diff(own["ip_id"].astype(int))) == 1
    assert not packets["ip_id"][~device.trace.sent].any()
    stamped = own.take(own["ts_value"] > 0)
    rate = np.ptp(stamped["ts_value"]) / np.ptp(stamped["time"] / 1e9)
    assert rate == pytest.approx(plug.CLOCK_HZ, rel=0.01)
    calls = own["src_port"][own["tcp_flags"] == SYN].astype(int)
    assert set(calls // 4096) == {41_234 // 4096}
    assert np.median(np.diff(calls)) == 2  # A DNS query takes the port between.


def test_each_replayed_exchange_is_a_new_conversation_and_the_lasting_one_goes_on(published):
    device = shuffled(2)
    _, packets, _ = published(device)
    by_service = defaultdict(list)
    for connection in connections(packets):
        by_service[connection[0]["dst_port"]].append([row["tcp_flags"] for row in connection])
    assert len(by_service[8883]) == 1
    assert len(by_service[443]) > 20
    for flags in by_service[443]:
        assert flags[:3] + flags[-3:] == [SYN, SYN | ACK, ACK, FIN | ACK, FIN | ACK, ACK]
    dns = packets.take((packets["transport"] == UDP) & (packets["size"] < 100))
    assert dns["src_port"][::2].tolist() == dns["dst_port"][1::2].tolist()
    assert len(set(dns["src_port"][::2])) == len(dns) // 2
    pings = packets["seq"][packets["transport"] == ICMP]
    assert pings[::2].tolist() == pings[1::2].tolist() == sorted(set(pings))


def test_a_close_is_taken_back_when_more_follows(published):
    upload = next(rows for rows in EXCHANGES if (PACKETS["tcp_flags"][rows] & FIN).any())
    rows = np.concatenate([upload, upload[5:]])
    (connection,) = connections(published(DeviceTrace(plug.replay(DONOR, rows), HEADERS, rows))[1])
    assert [bool(row["tcp_flags"] & FIN) for row in connection].count(True) == 2
    assert connection[-2]["tcp_flags"] & connection[-3]["tcp_flags"] & FIN


def test_acknowledgements_that_outnumber_segments_share_them_out(published):
    size, sent = np.array([60, 954, 60, 60, 60]), np.array([False, True, False, False, False])
    _, packets, _ = published(DeviceTrace(Trace(1e9 + np.arange(5) / 100, size, sent, 1e9, 2e9)))
    assert (packets["ack"][2:] - packets["seq"][1]).tolist() == [300, 600, 900]


def test_a_bare_trace_gets_a_handshake_where_its_sizes_suggest_one(published):
    _, packets, _ = published(DeviceTrace(plug.replay(DONOR, EXCHANGES[3])))
    assert packets["tcp_flags"][2:5].tolist() == [SYN, SYN | ACK, ACK]


def test_without_donor_rows_the_busiest_service_and_other_protocols_are_kept(published):
    _, packets, _ = published(DeviceTrace(DONOR, HEADERS))
    assert set(packets["dst_port"][DONOR.sent & (packets["transport"] == TCP)]) <= {443, 8883}
    assert set(packets["dst_port"][packets["size"] == 310]) == {1900}
    assert set(packets["ttl"][DONOR.sent & (packets["ip_version"] > 0)]) == {255}


def test_nothing_that_identifies_the_donor_is_stored_or_published(published):
    stored = b"".join(column.tobytes() for column in HEADERS.arrays().values())
    written = published(shuffled(3))[2].read_bytes()
    secrets = [address for address in PACKETS.addresses[1:] if is_identifier(address)]
    secrets.append(parse_address(plug.SOLICITED)[-4:])
    for name in ("seq", "ts_value"):
        number = int(PACKETS[name][PACKETS[name] > 0][0])
        secrets += [number.to_bytes(4, "big"), number.to_bytes(4, "little")]
    assert not [secret for secret in secrets if secret in stored or secret in written]
    assert set(HEADERS.templates["client_port"]) == {0, 1900}


def test_devices_share_a_router_and_nothing_else(published):
    first, _, _ = published(shuffled(0), shuffled(1), noise(2))
    synthetic, packets, _ = published(shuffled(0), shuffled(1), noise(2), taken=first.records)
    assert (np.diff(packets["time"]) >= 0).all()
    used = [packets.take(synthetic.device == device).used_addresses() for device in range(3)]
    hosts = [set(filter(is_identifier, addresses)) for addresses in used]
    assert sorted(map(len, hosts[0] & hosts[1])) == [4, 6]
    assert hosts[0] & hosts[2] <= hosts[1]
    assert len({ip.rpartition(".")[0] for ip in synthetic.ips}) == 1
    assert not set.union(*hosts) & first.records.used_addresses()


def test_more_devices_than_a_subnet_holds():
    one = DeviceTrace(plug.replay(DONOR, EXCHANGES[1]))
    synthetic = synthesize([one] * 300, rng=np.random.default_rng(0))
    assert len(set(synthetic.ips)) == len(set(synthetic.macs)) == 300


def test_a_stored_model_gives_the_same_bytes(published):
    device = shuffled(4)
    before = published(device)[2].read_bytes()
    loaded = HeaderModel.from_arrays({"other": np.zeros(1), **HEADERS.arrays()})
    assert published(DeviceTrace(device.trace, loaded, device.rows))[2].read_bytes() == before
    assert published(device, seed=1)[2].read_bytes() != before
    assert HeaderModel.from_arrays({"other": np.zeros(1)}) is None


@pytest.mark.parametrize(
    ("column", "damage"),
    [
        ("packets_previous", lambda values: values + 10**6),
        ("packets_src_ip", lambda values: -values),
        ("packets_ttl", lambda values: values[1:]),
        ("cast_role", lambda values: values + 100),
        ("stacks_highest_port", lambda values: values * 0),
    ],
)
def test_damaged_headers_are_refused(column, damage):
    arrays = HEADERS.arrays()
    arrays[f"habits_{column}"] = damage(arrays[f"habits_{column}"])
    with pytest.raises(InputError, match="damaged"):
        HeaderModel.from_arrays(arrays)


def test_an_empty_trace_gives_no_packets():
    empty = DeviceTrace(DONOR.take(slice(0)), HEADERS, np.zeros(0, int))
    assert len(synthesize([empty], rng=np.random.default_rng(0)).records) == 0


def test_a_size_below_an_ethernet_header_is_refused():
    tiny = Trace(np.zeros(1), np.array([9]), np.array([True]), 0, 1)
    with pytest.raises(InputError, match="9 bytes"):
        synthesize([DeviceTrace(tiny)], rng=np.random.default_rng(0))
