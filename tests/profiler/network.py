"""A simulated home: devices that talk to one server each, in their own way."""

from dataclasses import dataclass

import numpy as np

from reedbed._capture.addresses import parse_address
from reedbed._capture.records import ACK, TCP, Packets, blank_rows
from reedbed._capture.writer import capture_writer, claim_capture

START = 1_700_000_000
ROUTER, SERVER = "02:aa:bb:cc:dd:fe", "93.184.216.34"


@dataclass(frozen=True)
class Kind:
    mac: str
    heartbeat: tuple[int, ...]  # Negative sizes are received.
    period: float
    event: tuple[int, ...]
    ttl: int
    port: int


KINDS = {
    "camera": Kind("02:11:22:33:44:01", (131, -97, 66), 30, (1514, 1514, -66, 900, -66), 64, 554),
    "plug": Kind("02:11:22:33:44:02", (85, -83), 47, (-220, 54, 310, -60), 255, 8883),
    "lock": Kind("02:11:22:33:44:03", (171, -140, 58), 110, (420, -380, 120, -700), 128, 443),
    "speaker": Kind("02:11:22:33:44:04", (250, -72), 19, (-1300, -1300, 78, -640, 78), 32, 4070),
}


def traffic_of(kind, hours, seed):
    """Times in seconds, and signed sizes."""
    rng, length = np.random.default_rng(seed), hours * 3600
    onsets = np.arange(rng.uniform(0, kind.period), length, kind.period)
    bursts = [(at + rng.normal(0, 0.05), np.array(kind.heartbeat)) for at in onsets]
    for at in rng.uniform(0, length, int(3 * hours) + 1):
        sizes = np.tile(kind.event, rng.integers(3, 12))
        bursts.append(
            (at, sizes - np.sign(sizes) * (abs(sizes) > 200) * rng.integers(0, 60, len(sizes)))
        )
    time = np.concatenate([at + rng.exponential(0.02, len(s)).cumsum() for at, s in bursts])
    order = np.argsort(time)
    return START + time[order].round(6), np.concatenate([sizes for _, sizes in bursts])[order]


def packets_of(kind, time, tokens):
    own_ip = f"192.168.7.{int(kind.mac[-2:], 16) + 10}"
    addresses = [b"", *map(parse_address, (kind.mac, ROUTER, own_ip, SERVER))]
    rows, sent = blank_rows(len(time)), tokens > 0
    rows["time"], rows["size"] = (time * 1e6).round().astype(np.int64) * 1000, abs(tokens)
    for field, ours, theirs in (("mac", 1, 2), ("ip", 3, 4), ("port", 50123, kind.port)):
        rows[f"src_{field}"] = np.where(sent, ours, theirs)
        rows[f"dst_{field}"] = np.where(sent, theirs, ours)
    rows["ip_version"], rows["transport"], rows["tcp_flags"] = 4, TCP, ACK
    rows["ttl"], rows["window"] = np.where(sent, kind.ttl, 50), np.where(sent, 100 * kind.ttl, 999)
    return Packets(rows, addresses)


def write_packets(path, packets):
    with capture_writer(claim_capture(path, (), False)) as writer:
        writer.write(packets)
    return path


def write_home(path, names, *, hours=2, seed=0):
    kinds = [KINDS[name] for name in names]
    parts = [packets_of(kind, *traffic_of(kind, hours, [seed, kind.ttl])) for kind in kinds]
    packets = Packets.join(parts)
    return write_packets(path, packets.take(np.argsort(packets["time"], kind="stable")))


def names_of(*names):
    return {KINDS[name].mac: name for name in names}
