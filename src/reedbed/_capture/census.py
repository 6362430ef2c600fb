"""Who is in some captures, and choosing one of them.

Each chunk of packets is counted by itself with numpy, and the counts are merged, so memory grows
with the hosts and not with the packets.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.addresses import (
    IPV4_BYTES,
    MAC_BYTES,
    format_address,
    is_identifier,
    is_local,
    parse_address,
    vendor,
)
from reedbed._capture.detection import Captures, find_captures
from reedbed._capture.device import Device, has_macs
from reedbed._capture.names import announced_names
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import NO_TIME, Frames, Packets
from reedbed._capture.unread import Unread, unread_notes
from reedbed._core.arrays import Integers
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted, listed
from reedbed._io.inputs import PathLike

MOST_HOSTS, MOST_ADDRESSES_A_HOST = 100_000, 64
PUBLIC_NETWORKS_OF_A_HOST = 4  # A MAC that sends from more is forwarding for others.
NEVER = (1 << 63) - 1  # Later than any time.


@dataclass(eq=False)
class Host:
    """A MAC or, where packets carry none, an IP address. Times are nanoseconds since 1970."""

    address: bytes
    mac: bytes | None = None
    name: str | None = None
    sent: int = 0
    received: int = 0
    size: int = 0
    first: int = NEVER
    last: int = NO_TIME
    sources: set[bytes] = field(default_factory=set)  # The IP addresses that it sent from.
    forwards_inbound: bool = False
    """Whether it delivered packets from the internet to a private address."""

    @property
    def packets(self) -> int:
        return self.sent + self.received

    @property
    def router(self) -> bool:
        public = {ip[:8] for ip in self.sources if not is_local(ip)}
        return self.forwards_inbound or len(public) > PUBLIC_NETWORKS_OF_A_HOST

    @property
    def addresses(self) -> list[bytes]:
        """Its own IP addresses, IPv4 first."""
        own = filter(is_local, self.sources) if self.router else self.sources
        return sorted(own, key=lambda ip: (len(ip), ip))

    def __str__(self) -> str:
        role = "router" if self.router else None
        facts = [role, self.name or vendor(self.address), counted(self.packets, "packet")]
        return f"{format_address(self.address)} ({', '.join(filter(None, facts))})"

    def add_source(self, ip: bytes) -> None:
        """A router's own addresses may come after many that it forwards, so they get more room."""
        if len(self.sources) < MOST_ADDRESSES_A_HOST * (2 if is_local(ip) else 1):
            self.sources.add(ip)

    def merge(self, other: Host) -> None:
        self.mac, self.name = self.mac or other.mac, self.name or other.name
        self.sent += other.sent
        self.received += other.received
        self.size += other.size
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.forwards_inbound |= other.forwards_inbound
        for ip in sorted(other.sources):
            self.add_source(ip)


@dataclass(eq=False)
class Census:
    """The hosts in some captures. `first` and `last` span all their packets."""

    path: PathLike | None = None
    packets: int = 0
    first: int = NEVER
    last: int = NO_TIME
    complete: bool = True
    notes: list[str] = field(default_factory=list)
    by_address: dict[bytes, Host] = field(default_factory=dict)
    unread: Unread = field(default_factory=Counter)

    @property
    def hosts(self) -> list[Host]:
        """The busiest first."""
        return sorted(self.by_address.values(), key=lambda host: (-host.packets, host.address))

    @property
    def devices(self) -> list[Host]:
        """A router only mirrors the others, so it counts where there is no other."""
        return [host for host in self.hosts if host.sent and not host.router] or self.hosts

    def choose(self, device: str | None, parameter: str = "device") -> Device:
        """The device with this MAC or IP address, or else the one that is in every packet.

        An error lists the candidates, and names `parameter` as the way to choose.
        """
        if device is None:
            everywhere = [host for host in self.hosts if host.packets >= self.packets]
            chosen = [host for host in everywhere if not host.router]
            if len(chosen) != 1:
                raise self._choice_error("it holds several devices", parameter)
            return Device(chosen[0].address)
        try:
            address = parse_address(device)
        except InputError as error:
            raise self._choice_error(error.cause, parameter) from None
        owners = [host for host in self.hosts if address in host.sources and not host.router]
        if len(owners) == 1 and address not in self.by_address:
            address = owners[0].address  # An IP address names the whole device that has it.
        ips = frozenset(h.address for h in self.hosts if h.mac == address != h.address)
        known = address in self.by_address or any(address in h.sources for h in self.hosts)
        if self.complete and not known and not ips:
            raise self._choice_error(f"no device in it is {format_address(address)}", parameter)
        return Device(address, ips)

    def _choice_error(self, cause: str, parameter: str) -> InputError:
        if not self.by_address:
            cause = "no packet in it has a MAC or IP address"
            return InputError(cause, "Give a capture of network traffic", self.path)
        candidates = listed(self.hosts, most=10)
        return InputError(cause, f"Pass `{parameter}` with one of: {candidates}", self.path)

    def merge(self, other: Census) -> None:
        self.packets += other.packets
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.complete &= other.complete
        self.notes += other.notes
        self.unread += other.unread
        for address, host in other.by_address.items():
            if address in self.by_address:
                self.by_address[address].merge(host)
            elif len(self.by_address) < MOST_HOSTS:
                self.by_address[address] = host
            else:
                self.complete = False


def take_census(captures: Captures, jobs: Workers = None) -> Census:
    files = find_captures(captures)
    if len(files) == 1:
        with track("Reading the capture"):
            census = _count_file(files[0])
    else:
        census = Census()
        with track("Reading captures", total=len(files)) as advance:
            for part in run_tasks(_count_file, map(Path.absolute, files), jobs):
                census.merge(part)
                advance(1)
    census.notes += unread_notes([census.unread])
    return census


def _count_file(path: PathLike) -> Census:
    census, reader = Census(path), CaptureReader(path)
    for frames in reader.frames():
        census.merge(_count_chunk(frames, reader.decode(frames), census))
    census.notes, census.unread = reader.notes, reader.unread
    return census


def _count_chunk(frames: Frames, packets: Packets, so_far: Census) -> Census:
    by_mac, addresses = has_macs(packets), packets.addresses
    sender = np.where(by_mac, packets["src_mac"], packets["src_ip"])
    receiver = np.where(by_mac, packets["dst_mac"], packets["dst_ip"])
    receiver[receiver == sender] = 0
    hosts = dict(_hosts_in(packets, sender, receiver))

    routed = packets["ip_version"] == 4
    local = np.array([len(ip) == IPV4_BYTES and is_local(ip) for ip in addresses])
    public = np.array([is_identifier(address) for address in addresses]) & ~local
    inward = by_mac & routed & public[packets["src_ip"]] & local[packets["dst_ip"]]
    for position in hosts.keys() & np.unique(sender[inward]).tolist():
        hosts[position].forwards_inbound = True
    for position, ip in _pairs(sender, packets["src_ip"]):
        if position in hosts and is_identifier(addresses[ip]):
            hosts[position].add_source(addresses[ip])
    for position, mac in _pairs(sender[~by_mac], packets["src_mac"][~by_mac]):
        if position in hosts and is_identifier(addresses[mac]) and is_local(addresses[position]):
            hosts[position].mac = addresses[mac]
    named = np.array(
        [a in so_far.by_address and bool(so_far.by_address[a].name) for a in addresses]
    )
    for row, name in announced_names(frames, packets, ~named[sender]):
        if host := hosts.get(int(sender[row])):
            host.name = host.name or name

    earliest = int(_untimed_last(packets).min())
    by_address = {host.address: host for host in hosts.values()}
    return Census(None, len(packets), earliest, int(packets["time"].max()), by_address=by_address)


def _untimed_last(packets: Packets) -> Integers:
    return np.where(packets["time"] == NO_TIME, NEVER, packets["time"])


def _hosts_in(
    packets: Packets, sender: NDArray[np.int32], receiver: NDArray[np.int32]
) -> Iterator[tuple[int, Host]]:
    count = len(packets.addresses)
    sent, received = (np.bincount(end, minlength=count) for end in (sender, receiver))
    size, first, last = np.zeros(count, np.int64), np.full(count, NEVER), np.full(count, NO_TIME)
    for end in (sender, receiver):
        np.add.at(size, end, packets["size"])
        np.minimum.at(first, end, _untimed_last(packets))
        np.maximum.at(last, end, packets["time"])
    totals = np.column_stack([sent, received, size, first, last])
    for position in np.flatnonzero(sent + received).tolist():
        address = packets.addresses[position]
        if is_identifier(address):
            mac = address if len(address) == MAC_BYTES else None
            yield position, Host(address, mac, None, *totals[position].tolist())


def _pairs(left: NDArray[np.int32], right: NDArray[np.int32]) -> Iterator[tuple[int, int]]:
    distinct = np.unique(left.astype(np.int64) << 32 | right)
    return (divmod(pair, 1 << 32) for pair in distinct.tolist())
