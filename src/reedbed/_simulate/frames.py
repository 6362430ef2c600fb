"""Ethernet frames with payloads and names: what the product's own builder refuses to write."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address

TCP, UDP = 6, 17
FIN, SYN, PUSH, ACK = 1, 2, 8, 16
CHECKSUM_OFFSET = {TCP: 16, UDP: 6}
CLIENT, SERVER = 0, 1


@dataclass(frozen=True)
class Endpoint:
    mac: str
    ip: str
    ttl: int
    window: int


def pcap_file(packets: Iterable[tuple[float, bytes]]) -> bytes:
    header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    return header + b"".join(
        struct.pack("<IIII", *divmod(round(time * 1e6), 10**6), len(frame), len(frame)) + frame
        for time, frame in packets
    )


def _with_checksum(data: bytes, offset: int, also_covers: bytes = b"") -> bytes:
    """RFC 1071: 16-bit words add up, in ones' complement, to the whole number modulo 65535."""
    total = int.from_bytes(also_covers + data + bytes(len(data) % 2)) % 0xFFFF
    return data[:offset] + (0xFFFF - total).to_bytes(2) + data[offset + 2 :]


def _frame(source: Endpoint, target: Endpoint, protocol: int, segment: bytes) -> bytes:
    addresses = IPv4Address(source.ip).packed + IPv4Address(target.ip).packed
    pseudo_header = addresses + struct.pack("!HH", protocol, len(segment))
    ip = struct.pack("!HHHHBBH", 0x4500, 20 + len(segment), 0, 0x4000, source.ttl, protocol, 0)
    return (
        bytes.fromhex(f"{target.mac}{source.mac}0800".replace(":", ""))
        + _with_checksum(ip + addresses, 10)
        + _with_checksum(segment, CHECKSUM_OFFSET[protocol], pseudo_header)
    )


def name_lookup(
    client: Endpoint, resolver: Endpoint, name: str, address: str
) -> tuple[bytes, bytes]:
    """A DNS query and its answer."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    question = labels + struct.pack("!BHH", 0, 1, 1)
    record = struct.pack("!HHHIH", 0xC00C, 1, 1, 86400, 4) + IPv4Address(address).packed
    query = struct.pack("!6H", 1, 0x0100, 1, 0, 0, 0) + question
    answer = struct.pack("!6H", 1, 0x8180, 1, 1, 0, 0) + question + record
    return (
        _frame(client, resolver, UDP, struct.pack("!4H", 50053, 53, 8 + len(query), 0) + query),
        _frame(resolver, client, UDP, struct.pack("!4H", 53, 50053, 8 + len(answer), 0) + answer),
    )


class Connection:
    """A TCP connection that carries TLS records. Each method gives the frames of one step."""

    def __init__(
        self, client: Endpoint, server: Endpoint, ports: tuple[int, int], sequences: list[int]
    ) -> None:
        self._hosts = client, server
        self._ports = ports
        self._sequences = sequences

    def opening(self) -> list[bytes]:
        return [self.send(CLIENT, SYN), self.send(SERVER, SYN | ACK), self.send(CLIENT, ACK)]

    def exchange(self, request: bytes, reply: bytes) -> list[bytes]:
        records = [b"\x17\x03\x03" + len(body).to_bytes(2) + body for body in (request, reply)]
        data = [self.send(side, PUSH | ACK, records[side]) for side in (CLIENT, SERVER)]
        return [*data, self.send(CLIENT, ACK)]

    def closing(self) -> list[bytes]:
        return [
            self.send(CLIENT, FIN | ACK),
            self.send(SERVER, FIN | ACK),
            self.send(CLIENT, ACK),
        ]

    def send(self, side: int, flags: int, payload: bytes = b"") -> bytes:
        other = 1 - side
        ports = self._ports[side], self._ports[other]
        numbers = self._sequences[side], self._sequences[other] if flags & ACK else 0
        header = struct.pack(
            "!HHIIBBHI", *ports, *numbers, 0x50, flags, self._hosts[side].window, 0
        )
        self._sequences[side] += len(payload) + bool(flags & (SYN | FIN))
        return _frame(self._hosts[side], self._hosts[other], TCP, header + payload)
