"""ARP (RFC 826), IPv4 (RFC 791) and IPv6 (RFC 8200)."""

from reedbed._capture import address_table as addresses
from reedbed._capture.address_table import AddressTable, Words
from reedbed._capture.octets import get8, get16, get32, put8, put16, put32
from reedbed._capture.records import (
    ETHERTYPE_ARP,
    ETHERTYPE_IPV4,
    ETHERTYPE_IPV6,
    FROM_SIZE,
    Record,
)
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

ARP_LENGTH, IPV4_LENGTH, IPV6_LENGTH = 28, 20, 40
ARP_PROTOCOLS, ARP_WIDTHS = 0x0001_0800, 0x0604  # Ethernet and IPv4; six bytes and four.
DONT_FRAGMENT, MORE_FRAGMENTS, FRAGMENT_OFFSET = 0x4000, 0x2000, 0x1FFF
HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, DESTINATION_OPTIONS = 0, 43, 44, 51, 60
EXTENSIONS = (HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, DESTINATION_OPTIONS)
FRAGMENT_LENGTH, LONGEST_EXTENSION = 8, 2048
LONGEST_DATAGRAM = 0xFFFF


@inlined()
def read_network(frame: Octets, at: int, row: Record, table: AddressTable) -> int:
    if row.ethertype == ETHERTYPE_IPV4:
        return _read_ipv4(frame, at, row, table)
    if row.ethertype == ETHERTYPE_IPV6:
        return _read_ipv6(frame, at, row, table)
    if row.ethertype == ETHERTYPE_ARP:
        return _read_arp(frame, at, row, table)
    return at


@inlined()
def _read_arp(frame: Octets, at: int, row: Record, table: AddressTable) -> int:
    usual = get32(frame, at) == ARP_PROTOCOLS and get16(frame, at + 4) == ARP_WIDTHS
    if not usual or at + ARP_LENGTH > len(frame) or not get16(frame, at + 6):
        return at
    row.arp_operation = get16(frame, at + 6)
    row.arp_src_mac = addresses.get_mac(frame, at + 8, table)
    row.src_ip = addresses.get_ipv4(frame, at + 14, table)
    row.arp_dst_mac = addresses.get_mac(frame, at + 18, table)
    row.dst_ip = addresses.get_ipv4(frame, at + 24, table)
    return at + ARP_LENGTH


@inlined()
def _read_ipv4(frame: Octets, at: int, row: Record, table: AddressTable) -> int:
    version, length = get8(frame, at) >> 4, 4 * (get8(frame, at) & 15)
    if version != 4 or length < IPV4_LENGTH or at + IPV4_LENGTH > len(frame):
        return at
    fragment = get16(frame, at + 6)
    row.ip_version = 4
    row.ip_options_length = length - IPV4_LENGTH
    row.tos = get8(frame, at + 1)
    row.ip_length = get16(frame, at + 2)
    row.ip_id = get16(frame, at + 4)
    row.dont_fragment = fragment & DONT_FRAGMENT != 0
    row.more_fragments = fragment & MORE_FRAGMENTS != 0
    row.fragment_offset = 8 * (fragment & FRAGMENT_OFFSET)
    row.ttl = get8(frame, at + 8)
    row.protocol = get8(frame, at + 9)
    row.src_ip = addresses.get_ipv4(frame, at + 12, table)
    row.dst_ip = addresses.get_ipv4(frame, at + 16, table)
    return at + length


@inlined()
def _read_ipv6(frame: Octets, at: int, row: Record, table: AddressTable) -> int:
    first_word = get32(frame, at)
    if first_word >> 28 != 6 or at + IPV6_LENGTH > len(frame):
        return at
    payload_length = get16(frame, at + 4)
    offloaded = not payload_length and row.size - at > LONGEST_DATAGRAM
    row.ip_version = 6
    row.tos = first_word >> 20
    row.flow_label = first_word & 0xFFFFF
    row.ip_length = 0 if offloaded else IPV6_LENGTH + payload_length
    row.protocol = get8(frame, at + 6)
    row.ttl = get8(frame, at + 7)
    row.src_ip = addresses.get_ipv6(frame, at + 8, table)
    row.dst_ip = addresses.get_ipv6(frame, at + 24, table)
    return _read_extensions(frame, at + IPV6_LENGTH, row)


@inlined()
def _read_extensions(frame: Octets, at: int, row: Record) -> int:
    while row.protocol in EXTENSIONS and not row.fragment_offset and at + 8 <= len(frame):
        if row.protocol == FRAGMENT:
            length = FRAGMENT_LENGTH
        elif row.protocol == AUTHENTICATION:
            length = 4 * (get8(frame, at + 1) + 2)
        else:
            length = 8 * (get8(frame, at + 1) + 1)
        if length % 8 or row.ip_options_length + length > LONGEST_EXTENSION:
            break
        if row.protocol == FRAGMENT:
            row.fragment_header = True
            row.fragment_offset = get16(frame, at + 2) & -8
            row.more_fragments = get16(frame, at + 2) & 1 != 0
            row.ip_id = get32(frame, at + 4)
        row.protocol = get8(frame, at)
        row.ip_options_length += length
        at += length
    return at


@inlined()
def datagram_end(row: Record, start: int) -> int:
    """Where the datagram that starts at `start` ends on the wire, before any padding."""
    return int(start + row.ip_length if row.ip_length > 0 else row.size)


@inlined()
def add_words(frame: Octets, start: int, end: int) -> int:
    """The sum for RFC 1071's checksum, over a multiple of four bytes."""
    total = 0
    while start < end:
        total += get32(frame, start)
        start += 4
    return total


@inlined()
def checksum(total: int) -> int:
    return 0xFFFF - ((total - 1) % 0xFFFF + 1 if total else 0)


@inlined()
def write_network(frame: Octets, at: int, row: Record, words: Words) -> int:
    length = row.size - at if row.ip_length == FROM_SIZE else int(row.ip_length)
    protocol = row.transport or row.protocol
    if row.ip_version == 4:
        return _write_ipv4(frame, at, row, words, length, protocol)
    if row.ip_version == 6:
        return _write_ipv6(frame, at, row, words, length, protocol)
    if row.arp_operation:
        return _write_arp(frame, at, row, words)
    return at


@inlined()
def _write_arp(frame: Octets, at: int, row: Record, words: Words) -> int:
    put32(frame, at, ARP_PROTOCOLS)
    put32(frame, at + 4, ARP_WIDTHS << 16 | row.arp_operation)
    addresses.put_mac(frame, at + 8, words, row.arp_src_mac)
    addresses.put_ipv4(frame, at + 14, words, row.src_ip)
    addresses.put_mac(frame, at + 18, words, row.arp_dst_mac)
    addresses.put_ipv4(frame, at + 24, words, row.dst_ip)
    return at + ARP_LENGTH


@inlined()
def _write_ipv4(
    frame: Octets, at: int, row: Record, words: Words, length: int, protocol: int
) -> int:
    """Options can hold addresses and clocks, so only their room is kept, as "end of list"."""
    header_length = IPV4_LENGTH + int(row.ip_options_length)
    flags = DONT_FRAGMENT * row.dont_fragment | MORE_FRAGMENTS * row.more_fragments
    put8(frame, at, 4 << 4 | header_length // 4)
    put8(frame, at + 1, row.tos)
    put16(frame, at + 2, length if length <= LONGEST_DATAGRAM else 0)
    put16(frame, at + 4, row.ip_id)
    put16(frame, at + 6, flags | row.fragment_offset // 8)
    put8(frame, at + 8, row.ttl)
    put8(frame, at + 9, protocol)
    addresses.put_ipv4(frame, at + 12, words, row.src_ip)
    addresses.put_ipv4(frame, at + 16, words, row.dst_ip)
    put16(frame, at + 10, checksum(add_words(frame, at, at + IPV4_LENGTH)))
    return at + header_length


@inlined()
def _write_ipv6(
    frame: Octets, at: int, row: Record, words: Words, length: int, protocol: int
) -> int:
    """All extensions but the fragment header become one of the same length, full of padding."""
    payload_length = length - IPV6_LENGTH
    put32(frame, at, 6 << 28 | row.tos << 20 | row.flow_label & 0xFFFFF)
    put16(frame, at + 4, payload_length if 0 <= payload_length <= LONGEST_DATAGRAM else 0)
    put8(frame, at + 7, row.ttl)
    addresses.put_ipv6(frame, at + 8, words, row.src_ip)
    addresses.put_ipv6(frame, at + 24, words, row.dst_ip)
    next_header_at, at = at + 6, at + IPV6_LENGTH
    padding = row.ip_options_length - FRAGMENT_LENGTH * row.fragment_header
    if padding > 0:
        put8(frame, next_header_at, HOP_BY_HOP)
        put8(frame, at + 1, padding // 8 - 1)
        next_header_at, at = at, at + padding
    if row.fragment_header:
        put8(frame, next_header_at, FRAGMENT)
        put16(frame, at + 2, row.fragment_offset | row.more_fragments)
        put32(frame, at + 4, row.ip_id)
        next_header_at, at = at, at + FRAGMENT_LENGTH
    put8(frame, next_header_at, protocol)
    return at
