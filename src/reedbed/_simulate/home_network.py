"""Simulated devices on a home network: each keeps a heartbeat, and talks when it is used."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reedbed._simulate import frames
from reedbed._simulate.frames import Connection, Endpoint

START, DAY = 1_740_960_000.0, 86_400.0
ROUTER = Endpoint("02:00:00:00:00:fe", "192.168.1.1", ttl=64, window=0)

Timed = tuple[float, bytes]


@dataclass(frozen=True)
class SimulatedDevice:
    name: str
    host: Endpoint
    port: int
    heartbeat_s: float
    heartbeat_bytes: tuple[int, int]  # Sent, received.
    uses_a_day: int
    messages_a_use: int
    largest_message: int


DEVICES = [
    SimulatedDevice(
        "camera",
        Endpoint("02:00:00:00:00:01", "192.168.1.21", 64, 29200),
        443,
        45,
        (97, 61),
        30,
        70,
        1400,
    ),
    SimulatedDevice(
        "plug",
        Endpoint("02:00:00:00:00:02", "192.168.1.22", 255, 5744),
        8883,
        120,
        (31, 33),
        14,
        3,
        240,
    ),
    SimulatedDevice(
        "lock",
        Endpoint("02:00:00:00:00:03", "192.168.1.23", 128, 2920),
        8443,
        600,
        (149, 85),
        9,
        6,
        520,
    ),
]
DONOR = SimulatedDevice(
    "speaker",
    Endpoint("02:00:00:00:00:04", "192.168.1.24", 64, 65535),
    443,
    70,
    (46, 52),
    40,
    25,
    1100,
)


def simulate_capture(devices: list[SimulatedDevice], rng: np.random.Generator) -> bytes:
    """A day of the devices' traffic, payloads and names included, as a pcap file."""
    packets = [packet for device in devices for packet in _traffic(device, rng)]
    return frames.pcap_file(sorted(packets, key=lambda packet: packet[0]))


def _traffic(device: SimulatedDevice, rng: np.random.Generator) -> Iterator[Timed]:
    cloud = Endpoint(ROUTER.mac, f"203.0.113.{device.host.ip.rpartition('.')[2]}", 52, 26883)
    start = START + rng.uniform(0, 5)
    query, answer = frames.name_lookup(device.host, ROUTER, f"api.{device.name}.example", cloud.ip)
    yield from ((start, query), (start + 0.02, answer))

    def connect(at: float) -> tuple[Connection, list[Timed]]:
        ports = int(rng.integers(49152, 65536)), device.port
        connection = Connection(device.host, cloud, ports, rng.integers(2**31, size=2).tolist())
        return connection, _paced(at, connection.opening(), rng)

    control, opening = connect(start + 0.1)
    yield from opening
    for due in np.arange(start + device.heartbeat_s, START + DAY - 1, device.heartbeat_s):
        exchange = control.exchange(*map(rng.bytes, device.heartbeat_bytes))
        yield from _paced(due + rng.normal(0, 0.03), exchange, rng)

    hours = rng.triangular(6, 18, 23, device.uses_a_day)
    for moment in START + 3600 * hours:
        session, opening = connect(moment)
        count = 1 + int(rng.exponential(device.messages_a_use))
        sizes = (device.largest_message * rng.choice([0.2, 0.45, 1, 1], count)).astype(int)
        talk = [f for size in sizes for f in session.exchange(rng.bytes(size), rng.bytes(38))]
        yield from opening
        yield from _paced(opening[-1][0], [*talk, *session.closing()], rng)


def _paced(start: float, sequence: list[bytes], rng: np.random.Generator) -> list[Timed]:
    times = start + rng.lognormal(-4, 0.6, len(sequence)).cumsum()
    return list(zip(times.tolist(), sequence, strict=True))
