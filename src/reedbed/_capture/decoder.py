"""Frames to header records."""

import numpy as np

from reedbed._capture.address_table import Book, addresses_in, is_crowded, new_book
from reedbed._capture.layers.link import read_link
from reedbed._capture.layers.network import datagram_end, read_network
from reedbed._capture.layers.transport import read_transport
from reedbed._capture.octets import in_place
from reedbed._capture.records import HEADER, Frames, Packets, Rows
from reedbed._core.arrays import Octets

FIRST_BOOK_SLOTS, BOOK_GROWTH = 1 << 11, 16


def decode(frames: Frames) -> Packets:
    """Read the outermost headers of each frame. Tunnels and quoted headers count as payload."""
    slots = FIRST_BOOK_SLOTS
    while True:
        rows, book = np.zeros(len(frames.index), HEADER), new_book(slots)
        if _decode(frames.data, frames.index, rows, book):
            return Packets(rows, addresses_in(book))
        slots *= BOOK_GROWTH


@in_place
def _decode(data: Octets, index: Rows, rows: Rows, book: Book) -> bool:
    """False if the book is too small for the addresses."""
    for number in range(len(index)):
        if is_crowded(book):
            return False
        place, row = index[number], rows[number]
        row.time, row.size, row.link = place.time, place.size, place.link
        row.offset, row.stored, row.interface = place.offset, place.stored, place.interface
        frame = data[place.offset : place.offset + place.stored]
        network_at = read_link(frame, row, book)
        transport_at = read_network(frame, network_at, row, book)
        end = min(datagram_end(row, network_at), row.size)
        payload_at = read_transport(frame[:end], transport_at, row)
        row.header_length = min(payload_at, len(frame), max(end, transport_at))
        row.payload_length = max(end - payload_at, 0)
    return True
