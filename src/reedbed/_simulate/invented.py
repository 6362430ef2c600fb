"""A plausible device that is like no real model: every size, period and habit is drawn at random.

It keeps one connection alive, polls a second server now and then, and looks up a third and shakes
hands with it whenever it is used.
"""

from collections.abc import Iterator

import numpy as np

from reedbed._simulate import frames
from reedbed._simulate.faults import log_uniform
from reedbed._simulate.frames import ACK, CLIENT, PUSH, SERVER, Connection, Endpoint
from reedbed._simulate.home_network import DAY, ROUTER, START, Timed

MAC = "02:00:00:00:00:01"
HTTPS = 443


class _Device:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.segment = int(rng.integers(900, 1440))
        ttl, window = int(rng.choice([64, 64, 128, 255])), self.segment * int(rng.integers(4, 45))
        self.host = Endpoint(MAC, "192.168.1.21", ttl, window)
        self.servers = [
            Endpoint(ROUTER.mac, f"203.0.113.{at}", *rng.integers((40, 9000), (60, 65000)).tolist())
            for at in (1, 2, 3)
        ]
        self.names = [f"{'x' * rng.integers(3, 40)}.example" for _ in self.servers]
        self.round_trip, self.acks_every = log_uniform(rng, 0.008, 0.12), int(rng.integers(1, 4))
        hello = rng.integers((120, 1500, 80, 40), (520, 6000, 400, 300)).tolist()
        self.handshake = list(zip((CLIENT, SERVER, CLIENT, SERVER), hello, strict=True))

    def script(self, fewest: int, most: int, largest: int) -> list[tuple[int, int]]:
        """Messages that the two sides send in turn."""
        first, count = int(self.rng.integers(2)), self.rng.integers(fewest, most + 1)
        return [((first + at) % 2, int(log_uniform(self.rng, 29, largest))) for at in range(count)]

    def say(self, connection: Connection, messages: list[tuple[int, int]]) -> list[bytes]:
        sent = []
        for side, size in messages:
            for count, start in enumerate(range(0, size, self.segment), 1):
                payload = bytes(min(self.segment, size - start))
                sent.append(connection.send(side, PUSH | ACK, payload))
                if count % self.acks_every == 0:
                    sent.append(connection.send(1 - side, ACK))
        return sent + [connection.send(1 - side, ACK)] * bool(count % self.acks_every)

    def connect(self, server: int) -> tuple[Connection, list[bytes]]:
        peer, ports = self.servers[server], (int(self.rng.integers(49152, 65536)), HTTPS)
        connection = Connection(self.host, peer, ports, self.rng.integers(2**31, size=2).tolist())
        lookup = frames.name_lookup(self.host, ROUTER, self.names[server], peer.ip)
        return connection, [*lookup, *connection.opening(), *self.say(connection, self.handshake)]

    def visit(self, server: int, at: float, messages: list[tuple[int, int]]) -> list[Timed]:
        connection, opening = self.connect(server)
        return self.paced(at, [*opening, *self.say(connection, messages), *connection.closing()])

    def paced(self, start: float, sent: list[bytes]) -> list[Timed]:
        """An answer waits for a round trip; the rest follow closely."""
        senders = np.array([frame[6:12] for frame in sent], "S6")
        waits = np.where(np.append(False, senders[1:] != senders[:-1]), self.round_trip / 2, 0.001)
        times = start + (waits * self.rng.lognormal(0, 0.4, len(sent))).cumsum()
        return list(zip(times.tolist(), sent, strict=True))

    def day(self) -> Iterator[Timed]:
        rng, end = self.rng, START + DAY - 60
        control, opening = self.connect(0)
        yield from self.paced(START, opening)
        period, keep_alive = round(log_uniform(rng, 35, 240)), self.script(1, 3, 300)
        for due in np.arange(START + period, end, period):
            yield from self.paced(due + rng.normal(0, 0.03), self.say(control, keep_alive))
        period, poll = round(log_uniform(rng, 1500, 10_000)), self.script(2, 2, 700)
        for due in np.arange(START + rng.uniform(0, period), end, period):
            yield from self.visit(1, due, poll)
        command, side = self.script(2, 5, 900), int(rng.random() < 0.3)
        usual = log_uniform(rng, 15_000, 120_000)
        for moment in rng.uniform(START + 60, end, rng.integers(15, 40)):
            parts = rng.dirichlet(np.ones(rng.integers(2, 9))) * usual * rng.lognormal(0, 0.6)
            yield from self.visit(2, moment, [*command, *((side, int(size) + 1) for size in parts)])


def invent_capture(rng: np.random.Generator) -> bytes:
    """A day of such a device, whose address is `MAC`, as a pcap file."""
    return frames.pcap_file(sorted(_Device(rng).day(), key=lambda packet: packet[0]))
