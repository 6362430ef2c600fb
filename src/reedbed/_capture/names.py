"""The names and addresses that payloads spell out: DNS, DHCP, TLS, HTTP and MQTT.

Payloads are often cut short, so each parser gives what it found before the bytes ran out.
"""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from reedbed._capture.records import TCP, UDP, Frames, Packets
from reedbed._core.arrays import Mask

Identifier = str | bytes
"""A name, or an address."""

DHCP_SERVER, DHCP_CLIENT, MDNS, MQTT = 67, 68, 5353, 1883
DNS_PORTS = (53, MDNS, 5355)
DNS_HEADER_LENGTH, DNS_POINTER, MOST_LABELS = 12, 0xC0, 64
ADDRESS_RECORDS = {(1, 4), (28, 16)}  # A and AAAA, with their lengths.
DHCP_OPTIONS_AT, HOST_NAME, END_OF_OPTIONS = 240, 12, 255
TLS_HANDSHAKE, CLIENT_HELLO, SESSION_ID_AT, SERVER_NAME = 22, 1, 43, 0
MQTT_CONNECT, MQTT_PUBLISH, MQTT_WILL = 1, 3, 4
HTTP_METHODS = b"GPHDOCMNS"  # Their first letters, with those of SSDP and UPnP.
HTTP_HEADER = re.compile(rb"\n(?:host|user-agent|authorization): *([ -~]+)", re.IGNORECASE)


def announced_names(frames: Frames, packets: Packets, among: Mask) -> Iterator[tuple[int, str]]:
    """Rows in which the sender gives its own name, by DHCP and then by multicast DNS."""
    udp = among & (packets["transport"] == UDP)
    asking = udp & (packets["src_port"] == DHCP_CLIENT) & (packets["dst_port"] == DHCP_SERVER)
    for row, payload in _payloads(frames, packets, asking):
        for identifier in _parsed(_dhcp, payload):
            if isinstance(identifier, str):
                yield row, _printable(identifier)
    for row, payload in _payloads(frames, packets, udp & (packets["src_port"] == MDNS)):
        own = packets.addresses[packets["src_ip"][row]]
        for name, address in _parsed(_dns_records, payload):
            if address == own:
                yield row, _printable(name.removesuffix(".local"))


def payload_identifiers(frames: Frames, packets: Packets) -> set[Identifier]:
    """Every name and address that the payloads of `packets` hold, in the protocols known here."""
    udp, tcp = packets["transport"] == UDP, packets["transport"] == TCP
    first = frames.data.take(packets["offset"] + packets["header_length"], mode="clip")

    def on(*ports: int) -> Mask:
        return np.isin(packets["src_port"], ports) | np.isin(packets["dst_port"], ports)

    parsers: list[tuple[Callable[[bytes], Iterator[Identifier]], Mask]] = [
        (_dns, udp & on(*DNS_PORTS)),
        (_dhcp, udp & on(DHCP_SERVER)),
        (_tls, tcp & (first == TLS_HANDSHAKE)),
        (_http, (tcp | udp) & np.isin(first, list(HTTP_METHODS))),
        (_mqtt, tcp & on(MQTT)),
    ]
    return {
        identifier
        for parse, which in parsers
        for _, payload in _payloads(frames, packets, which)
        for identifier in _parsed(parse, payload)
    }


def _payloads(frames: Frames, packets: Packets, which: Mask) -> Iterator[tuple[int, bytes]]:
    """Each distinct payload of the chosen rows, with the first row that has it."""
    seen = set()
    for row in np.flatnonzero(which & (packets["stored"] > packets["header_length"])).tolist():
        if (payload := frames.payload(packets.rows[row])) not in seen:
            seen.add(payload)
            yield row, payload


def _parsed(parse: Callable[[bytes], Iterator[Any]], payload: bytes) -> Iterator[Any]:
    with suppress(IndexError, struct.error):
        yield from parse(payload)


def _text(raw: bytes) -> str:
    """Keeps bytes that are not UTF-8, so that a search can restore them."""
    return raw.decode(errors="surrogateescape")


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def _length_prefixed(data: bytes, at: int, width: int) -> tuple[bytes, int]:
    """A field that starts with its length, and where it ends."""
    end = at + width + int.from_bytes(data[at : at + width])
    if end > len(data):
        raise IndexError("the field runs past the payload")
    return data[at + width : end], end


def _dns_name(message: bytes, at: int) -> tuple[str, int]:
    labels: list[bytes] = []
    end = None
    for _ in range(MOST_LABELS):  # Pointers may form a loop.
        if message[at] >= DNS_POINTER:
            end = end or at + 2
            at = (message[at] - DNS_POINTER) << 8 | message[at + 1]
            continue
        label, at = _length_prefixed(message, at, 1)
        if not label:
            return _text(b".".join(labels)), end or at
        labels.append(label)
    raise IndexError("the name never ends")


def _dns_records(message: bytes) -> Iterator[tuple[str, bytes | None]]:
    questions, *answers = struct.unpack_from(">4H", message, 4)
    at = DNS_HEADER_LENGTH
    for number in range(questions + sum(answers)):
        name, at = _dns_name(message, at)
        (kind,) = struct.unpack_from(">H", message, at)
        value, at = (b"", at + 4) if number < questions else _length_prefixed(message, at + 8, 2)
        yield name, value if (kind, len(value)) in ADDRESS_RECORDS else None


def _dns(message: bytes) -> Iterator[Identifier]:
    for record in _dns_records(message):
        yield from filter(None, record)


def _dhcp(message: bytes) -> Iterator[Identifier]:
    yield from struct.unpack_from("4s4s8x6s", message, 12)  # Old address, new address and MAC.
    at = DHCP_OPTIONS_AT
    while (code := message[at]) != END_OF_OPTIONS:
        value, at = _length_prefixed(message, at + 1, 1) if code else (b"", at + 1)
        if code == HOST_NAME and (name := value.rstrip(b"\0")):
            yield _text(name)


def _tls(record: bytes) -> Iterator[Identifier]:
    if record[5] != CLIENT_HELLO:
        return
    at = SESSION_ID_AT
    for width in (1, 2, 1):  # The session, the cipher suites and the compression methods.
        _, at = _length_prefixed(record, at, width)
    at += 2
    while struct.unpack_from(">H", record, at) != (SERVER_NAME,):
        _, at = _length_prefixed(record, at + 2, 2)
    yield _text(_length_prefixed(record, at + 7, 2)[0])


def _http(message: bytes) -> Iterator[Identifier]:
    return map(_text, HTTP_HEADER.findall(message))


def _mqtt(packet: bytes) -> Iterator[Identifier]:
    """The topic, or the client's name and credentials."""
    at = 1
    while packet[at] & 0x80:
        at += 1
    topic_or_protocol, at = _length_prefixed(packet, at + 1, 2)
    if packet[0] >> 4 == MQTT_PUBLISH:
        yield _text(topic_or_protocol)
    elif packet[0] >> 4 == MQTT_CONNECT:
        has_properties, has_will = packet[at] >= 5, packet[at + 1] & MQTT_WILL
        at = _length_prefixed(packet, at + 4, 1)[1] if has_properties else at + 4
        client, at = _length_prefixed(packet, at, 2)
        yield _text(client)
        at = _length_prefixed(packet, at, 1)[1] if has_properties and has_will else at
        while True:
            value, at = _length_prefixed(packet, at, 2)
            yield _text(value)
