"""Packets as each device sees them: once for the sender, and once for the receiver."""

from collections.abc import Container, Sequence
from ipaddress import ip_address
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._capture import records
from reedbed._capture.addresses import GROUP_BIT, MAC_BYTES, is_identifier, is_local
from reedbed._capture.device import has_macs
from reedbed._capture.records import Packets, Record, Records, record_type
from reedbed._core.arrays import Mask
from reedbed._core.kernels import inlined, kernel
from reedbed.profiler._features import windows

FIRST_CLIENT_PORT = 32768  # Linux's lowest; the standard range starts higher still.
FIRST_TTLS = (32, 64, 128, 255)  # What a packet starts with, before any router lowers it.
DEVICE_PACKET = record_type(
    [
        ("time", "i8"),
        ("number", "i8"),  # Of the packet in its file.
        ("device", "i4"),  # A position in `Packets.addresses`.
        ("size", "u4"),
        ("flag_bits", "u4"),
        ("tcp_window", "u2"),
        ("service_port", "u2"),
        ("ttl", "u1"),
        ("tcp_header", "u1"),
        ("sent", "?"),
    ]
)


def _service_bits() -> NDArray[np.uint32]:
    bits = np.zeros(1 << 16, np.uint32)
    for bit, ports in enumerate(windows.SERVICES.values()):
        bits[list(ports)] = 1 << bit
    return bits


SERVICE_BITS = _service_bits()
FIRST_OTHER_BIT = len(windows.SERVICES)
FORWARDED_BIT = windows.FLAGS.index("forwarded")


class Roles(NamedTuple):
    """What kernels need to know of a chunk's addresses."""

    linked: Mask  # For each packet: whether its ends go by their MACs, whatever their IPs.
    is_device: Mask  # This and the rest are for each address.
    is_group: Mask
    is_public: Mask


def roles_in(packets: Packets, wanted: Container[bytes] | None) -> Roles:
    """A device is a MAC, or an IP address where the link names no MACs or `wanted` asks for it."""
    addresses = packets.addresses
    return Roles(
        has_macs(packets) if wanted is None else np.zeros(len(packets), np.bool_),
        np.array([_is_host(a) if wanted is None else a in wanted for a in addresses]),
        np.array([len(a) == MAC_BYTES and bool(a[0] & GROUP_BIT) for a in addresses]),
        _public_sources(packets),
    )


def _public_sources(packets: Packets) -> Mask:
    """Only those of forwarded packets are looked up, since a flood may forge millions."""
    is_public = np.zeros(len(packets.addresses), np.bool_)
    _mark_distant_sources(packets.rows, is_public)
    for position in np.flatnonzero(is_public).tolist():
        address = packets.addresses[position]
        is_public[position] = is_identifier(address) and not is_local(address)
    return is_public


def grouped_by_device(parts: Sequence[Packets]) -> Packets:
    """Join `parts`, with each device's packets together and still in order of arrival."""
    numbers: dict[bytes, int] = {}
    renumbered = []
    for part in parts:
        new = np.zeros(len(part.addresses), np.int32)
        for old in np.flatnonzero(np.bincount(part["device"])).tolist():
            new[old] = numbers.setdefault(part.addresses[old], len(numbers))
        renumbered.append(new[part["device"]])
    devices = np.concatenate(renumbered)
    # As bytes, records are copied whole rather than field by field.
    rows = np.concatenate([part.rows.view(np.uint8) for part in parts]).view(DEVICE_PACKET)
    rows["device"] = devices
    narrow = devices.astype(np.min_scalar_type(len(numbers)))  # For a radix sort.
    return Packets(rows, list(numbers)).take(np.argsort(narrow, kind="stable"))


def device_packets(packets: Packets, first: int, wanted: Container[bytes] | None) -> Packets:
    """The `DEVICE_PACKET` records of a chunk whose first packet is number `first` of its file."""
    assigned = np.empty(2 * len(packets), DEVICE_PACKET)
    roles = roles_in(packets, wanted)
    count = _assign_to_devices(packets.rows, first, *roles, SERVICE_BITS, assigned)
    return Packets(assigned[:count], packets.addresses)


def _is_host(address: bytes) -> bool:
    is_ip = len(address) not in (0, MAC_BYTES)
    return is_identifier(address) or (is_ip and ip_address(address).is_loopback)


@kernel
def _assign_to_devices(
    rows: Records,
    first: int,
    linked: Mask,
    is_device: Mask,
    is_group: Mask,
    is_public: Mask,
    service_bits: NDArray[np.uint32],
    assigned: Records,
) -> int:
    count = 0
    for number in range(len(rows)):
        row = rows[number]
        sender = device_at(row.src_mac, row.src_ip, linked[number], is_device)
        receiver = device_at(row.dst_mac, row.dst_ip, linked[number], is_device)
        port = service_port(row)
        forwarded = sender != row.src_ip and is_forwarded(row, is_public, is_group)
        flag_bits = service_bits[port] | _flag_bits(row, is_group[row.dst_mac])
        for device, sent in ((sender, True), (receiver, False)):
            if is_device[device] and (sent or receiver != sender):
                record = assigned[count]
                record.number, record.device = first + number, device
                record.time, record.size = row.time, row.size
                record.sent, record.flag_bits = (
                    sent,
                    flag_bits | (sent and forwarded) << FORWARDED_BIT,
                )
                record.ttl, record.service_port = row.ttl, port
                record.tcp_window, record.tcp_header = row.window, row.tcp_length
                count += 1
    return count


@kernel
def _mark_distant_sources(rows: Records, marks: Mask) -> None:
    for number in range(len(rows)):
        row = rows[number]
        if row.ip_version and row.ttl not in FIRST_TTLS:
            marks[row.src_ip] = True


@inlined()
def is_forwarded(row: Record, is_public: Mask, is_group: Mask) -> bool:
    """Whether the packet came from the internet, so that its source MAC is a router's."""
    distant = row.ip_version != 0 and row.ttl not in FIRST_TTLS
    return bool(distant and is_public[row.src_ip] and not is_group[row.dst_mac])


@inlined()
def device_at(mac: int, ip: int, linked: bool, is_device: Mask) -> int:
    return mac if linked or not is_device[ip] else ip


@kernel
def _flag_bits(row: Record, multicast: bool) -> int:
    protocol, flags = row.protocol, row.tcp_flags
    facts = (  # In the order of `windows.FLAGS`, after the services.
        row.ethertype == records.ETHERTYPE_ARP,
        row.ethertype == records.ETHERTYPE_EAPOL,
        row.llc_length > 0,
        row.ip_version == 6,
        protocol == records.TCP,
        protocol == records.UDP,
        protocol in (records.ICMP, records.ICMPV6),
        protocol == records.IGMP,
        multicast,
        row.dont_fragment,
        flags & records.SYN != 0,
        flags & records.FIN != 0,
        flags & records.RST != 0,
        flags & records.PSH != 0,
    )
    bits = 0
    for place in range(len(facts)):
        bits |= facts[place] << FIRST_OTHER_BIT + place
    return bits


@kernel
def service_port(row: Record) -> int:
    """The lower port of a TCP or UDP packet, or 0 if both look like a client's."""
    lower: int = min(row.src_port, row.dst_port)
    has_ports = row.transport in (records.TCP, records.UDP)
    return lower if has_ports and lower < FIRST_CLIENT_PORT else 0


@kernel
def service_ports(rows: Records) -> NDArray[np.uint16]:
    ports = np.empty(len(rows), np.uint16)
    for number in range(len(rows)):
        ports[number] = service_port(rows[number])
    return ports
