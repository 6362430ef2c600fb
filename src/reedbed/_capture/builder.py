"""Header records to the bytes of a capture file: the only way that reedbed makes a packet."""

import numpy as np

from reedbed._capture import pcap, pcapng
from reedbed._capture.address_table import Words, as_words
from reedbed._capture.layers.link import VLAN_LENGTH, write_link
from reedbed._capture.layers.mpls import LABEL_LENGTH, write_labels
from reedbed._capture.layers.network import datagram_end, write_network
from reedbed._capture.layers.transport import write_transport
from reedbed._capture.octets import clear
from reedbed._capture.records import FRAME, Frames, Packets, Record, Records
from reedbed._core.arrays import Octets
from reedbed._core.borrowing import borrow
from reedbed._core.kernels import inlined, kernel

ROOM_FOR_FIXED_HEADERS = 240  # A block's framing, A-MSDU, SNAP, IPv6, a fragment header and TCP.


def build(packets: Packets, *, as_pcapng: bool, nanoseconds: bool) -> Frames:
    """Make a pcap record or a pcapng block of each packet's headers. No payload is stored."""
    rows = np.ascontiguousarray(packets.rows)
    room = _room(rows, len(packets.addresses))
    if room < 0:
        raise IndexError("a header record refers to an address that is not in the list")
    data, index = np.empty(room, np.uint8), np.zeros(len(rows), FRAME)
    end = _build(rows, as_words(packets.addresses), as_pcapng, nanoseconds, data, index)
    return Frames(data[:end], index)


@kernel
def _room(rows: Records, address_count: int) -> int:
    """The most bytes that `rows` can need, or -1 if they cannot be built safely."""
    room = 0
    for row in rows:
        link = (row.src_mac, row.dst_mac, row.bssid, row.relay_mac)
        positions = (*link, row.src_ip, row.dst_ip, row.arp_src_mac, row.arp_dst_mac)
        if min(positions) < 0 or max(positions) >= address_count:
            return -1
        room += _room_for(row)
    return room


@inlined()
def _room_for(row: Record) -> int:
    tags = VLAN_LENGTH * row.vlan_tags + LABEL_LENGTH * row.mpls_labels
    return int(ROOM_FOR_FIXED_HEADERS + tags + row.radiotap_length + row.ip_options_length)


@kernel
def _build(
    rows: Records, words: Words, as_pcapng: bool, nanoseconds: bool, data: Octets, index: Records
) -> int:
    data, words = borrow(data), borrow(words)
    at = 0
    for number in range(len(rows)):
        row, entry = rows[number], index[number]
        clear(data, at, _room_for(row))  # What is not written must be zero.
        start = at + (pcapng.PACKET_HEADER_LENGTH if as_pcapng else pcap.RECORD_HEADER_LENGTH)
        entry.time, entry.size, entry.link = row.time, row.size, row.link
        entry.offset, entry.interface = start, row.interface
        entry.stored = _build_frame(data[start:], row, words)
        if as_pcapng:
            at = pcapng.write_block(data, at, entry, nanoseconds)
        else:
            at = pcap.write_record(data, at, entry, nanoseconds)
    return at


@inlined()
def _build_frame(frame: Octets, row: Record, words: Words) -> int:
    network_at = write_labels(frame, write_link(frame, row, words), row)
    end = write_network(frame, network_at, row, words)
    if row.ip_version:
        end = write_transport(frame, network_at, end, datagram_end(row, network_at), row)
    stored: int = max(min(end, row.header_length, row.size), 0)
    clear(frame, stored, end - stored)  # Some of it becomes the block's padding.
    return stored
