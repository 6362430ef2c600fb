"""Frames to header records."""

import numpy as np

from reedbed._capture.address_table import AddressTable, addresses_in, is_half_full, new_table
from reedbed._capture.layers.link import hides_protocol, read_link
from reedbed._capture.layers.mpls import read_labels
from reedbed._capture.layers.network import datagram_end, read_network
from reedbed._capture.layers.transport import read_transport
from reedbed._capture.octets import clear
from reedbed._capture.records import CORRUPT, HEADER, UNKNOWN_PROTOCOL, Frames, Packets, Records
from reedbed._core.arrays import Octets
from reedbed._core.borrowing import borrow
from reedbed._core.kernels import kernel

FIRST_TABLE_SLOTS, TABLE_GROWTH = 1 << 11, 16
ROW_BYTES = HEADER.itemsize


def decode(frames: Frames) -> Packets:
    """Read the outermost headers of each frame. Tunnels and quoted headers count as payload."""
    slots = FIRST_TABLE_SLOTS
    while True:
        rows, table = np.empty(len(frames.index), HEADER), new_table(slots)
        if _decode(frames.data, frames.index, rows, rows.view(np.uint8), table):
            return Packets(rows, addresses_in(table))
        slots *= TABLE_GROWTH


@kernel
def _decode(data: Octets, index: Records, rows: Records, raw: Octets, table: AddressTable) -> bool:
    """False if the table is too small for the addresses. `raw` is the bytes of `rows`."""
    data, raw, table = borrow(data), borrow(raw), borrow(table)
    for number in range(len(index)):
        if is_half_full(table):
            return False
        clear(raw, number * ROW_BYTES, ROW_BYTES)  # Now, so that the row stays in the cache.
        entry, row = index[number], rows[number]
        row.time, row.size, row.link = entry.time, entry.size, entry.link
        row.offset, row.stored, row.interface = entry.offset, entry.stored, entry.interface
        frame = data[entry.offset : entry.offset + entry.stored]
        network_at = read_labels(frame, read_link(frame, row, table), row)
        transport_at = read_network(frame, network_at, row, table)
        if transport_at == network_at and row.unread != CORRUPT and hides_protocol(row):
            row.unread = UNKNOWN_PROTOCOL
        end = min(datagram_end(row, network_at), row.size)
        payload_at = read_transport(frame[:end], transport_at, row)
        row.header_length = min(payload_at, len(frame), max(end, transport_at))
        row.payload_length = max(end - payload_at, 0)
    return True
