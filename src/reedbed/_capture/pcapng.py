"""The pcapng file format (draft-ietf-opsawg-pcapng).

A kernel runs through the packet blocks, which are nearly all of a file. It stops at any other
block, which Python reads before starting the kernel again.
"""

import struct
from collections import Counter
from collections.abc import Iterator

import numpy as np

from reedbed._capture.detection import PCAPNG_MAGIC
from reedbed._capture.octets import put32_little
from reedbed._capture.pcap import LONGEST_RECORD, SNAP_LENGTH, Parsed, get_word
from reedbed._capture.records import (
    LATEST_SECOND,
    NANOSECONDS,
    NO_TIME,
    Record,
    Records,
    record_type,
)
from reedbed._core.arrays import Octets
from reedbed._core.borrowing import borrow
from reedbed._core.kernels import inlined, kernel

SECTION, INTERFACE, OBSOLETE_PACKET, SIMPLE_PACKET, ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
NAME_RESOLUTION, STATISTICS, SECRETS = 4, 5, 10
BYTE_ORDER_MARK = 0x1A2B3C4D
BYTE_ORDERS = {BYTE_ORDER_MARK.to_bytes(4, "big"): ">", BYTE_ORDER_MARK.to_bytes(4, "little"): "<"}
SHORTEST_BLOCK, SHORTEST_INTERFACE, SHORTEST_SECTION = 12, 20, 28
PACKET_HEADER_LENGTH, SIMPLE_HEADER_LENGTH, TRAILER_LENGTH = 28, 12, 4
INTERFACE_FIELD = 8  # Where a packet block names its interface.
END_OF_OPTIONS, TIME_RESOLUTION, TIME_OFFSET = 0, 9, 14
MAJOR_VERSION, MOST_INTERFACES = 1, 1 << 16

METADATA_BLOCKS = {
    NAME_RESOLUTION: "name record",
    STATISTICS: "statistics block",
    SECRETS: "secrets block",
}
INTERFACE_DESCRIPTION = record_type(
    [(name, "i8") for name in ("number", "link", "snap_length", "ticks_a_second", "time_offset")]
)


class PcapngParser:
    """Finds the packets in successive chunks of a pcapng file, and counts what else is there."""

    def __init__(self) -> None:
        self.link: int | None = None
        self.nanoseconds = True  # Any later interface may bring a finer clock.
        self.metadata: Counter[str] = Counter()
        self._order = "<"
        self._interfaces = np.empty(MOST_INTERFACES, INTERFACE_DESCRIPTION)
        self._in_section = self._in_file = 0

    def parse(self, data: Octets, index: Records) -> Parsed:
        """Fill `index` with the whole packets at the start of `data`."""
        at = count = 0
        while True:
            interfaces = self._interfaces[: self._in_section]
            at, count, annotated = _parse(data, at, index, count, interfaces, self._order == ">")
            if annotated:
                self.metadata["packet annotation"] += annotated
            if count == len(index) or at + SHORTEST_BLOCK > len(data):
                return Parsed(at, count, damaged=False)
            try:
                length = self._read_block(data[at:].data)
            except ValueError:
                return Parsed(at, count, damaged=True)
            if not length:
                return Parsed(at, count, damaged=False)
            at += length

    def _read_block(self, data: memoryview) -> int:
        """Read a block at which the kernel stopped. Give its length, or 0 if it is not all here."""
        order = BYTE_ORDERS.get(bytes(data[8:12])) if data[:4] == PCAPNG_MAGIC else self._order
        if order is None:
            raise ValueError("no byte-order mark")
        kind, length = struct.unpack_from(f"{order}II", data)
        if length % 4 or not SHORTEST_BLOCK <= length <= LONGEST_RECORD:
            raise ValueError("impossible length")
        if length > len(data):
            return 0
        if data[4:8] != data[length - TRAILER_LENGTH : length]:
            raise ValueError("the two lengths differ")
        if kind == SECTION and length >= SHORTEST_SECTION:
            if struct.unpack_from(f"{order}H", data, 12) != (MAJOR_VERSION,):
                raise ValueError("a version that nobody has defined")
            self._order, self._in_section = order, 0
            if length > SHORTEST_SECTION:
                self.metadata["file description"] += 1
        elif kind == INTERFACE and length >= SHORTEST_INTERFACE:
            self._read_interface(data[8 : length - TRAILER_LENGTH])
        elif kind in (SECTION, INTERFACE, OBSOLETE_PACKET, SIMPLE_PACKET, ENHANCED_PACKET):
            raise ValueError("the block contradicts itself")
        else:
            self.metadata[METADATA_BLOCKS.get(kind, "custom block")] += 1
        return int(length)

    def _read_interface(self, body: memoryview) -> None:
        link, _, snap_length = struct.unpack_from(f"{self._order}HHI", body)
        ticks_a_second, time_offset, described = 1_000_000, 0, False
        for code, value in self._options(body[8:]):
            if code == TIME_RESOLUTION and len(value) == 1:
                ticks_a_second = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == TIME_OFFSET and len(value) == 8:
                (time_offset,) = struct.unpack(f"{self._order}q", value)
            else:
                described = True
        if ticks_a_second >> 63 or self._in_section == MOST_INTERFACES:
            raise ValueError("beyond any real interface")
        description = (self._in_file, link, snap_length, ticks_a_second, time_offset)
        self._interfaces[self._in_section] = description
        self._in_section += 1
        self._in_file += 1
        self.link = link if self.link is None else self.link
        if described:
            self.metadata["interface description"] += 1

    def _options(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(data) >= 4:
            code, length = struct.unpack_from(f"{self._order}HH", data)
            if code == END_OF_OPTIONS:
                return
            yield code, data[4 : 4 + length]
            data = data[4 + (length + 3 & -4) :]


@kernel
def _parse(
    data: Octets, at: int, index: Records, count: int, interfaces: Records, big_endian: bool
) -> tuple[int, int, int]:
    """Stops before any block that is not a whole, valid packet. Counts those with options."""
    data, interfaces = borrow(data), borrow(interfaces)
    annotated = 0
    while count < len(index):
        length = get_word(data, at + 4, big_endian)
        if length < SHORTEST_BLOCK or length % 4 or at + length > len(data):
            break
        block, entry = data[at : at + length], index[count]
        if get_word(block, length - TRAILER_LENGTH, big_endian) != length:
            break
        start = _read_packet(block, entry, interfaces, big_endian)
        spare = length - TRAILER_LENGTH - start - entry.stored
        if not start or spare < 0:
            break
        entry.offset = at + start
        annotated += spare > 3 + 4  # More than padding and an end of options.
        at += length
        count += 1
    return at, count, annotated


@inlined()
def _read_packet(block: Octets, entry: Record, interfaces: Records, big_endian: bool) -> int:
    """Give where the frame starts in its block, or 0 if it holds none."""
    kind, number = get_word(block, 0, big_endian), get_word(block, INTERFACE_FIELD, big_endian)
    if kind == SIMPLE_PACKET:
        number = 0
    elif kind == OBSOLETE_PACKET:  # Half of the word counts dropped packets.
        number = number >> 16 if big_endian else number & 0xFFFF
    elif kind != ENHANCED_PACKET:
        return 0
    if number >= len(interfaces):
        return 0
    interface = interfaces[number]
    entry.link, entry.interface = interface.link, interface.number
    if kind == SIMPLE_PACKET:
        entry.time, entry.size = NO_TIME, get_word(block, 8, big_endian)
        entry.stored = min(entry.size, interface.snap_length or entry.size, len(block))
        return SIMPLE_HEADER_LENGTH
    ticks = get_word(block, 12, big_endian) << 32 | get_word(block, 16, big_endian)
    entry.time = _time(ticks, interface.ticks_a_second, interface.time_offset)
    entry.stored = min(get_word(block, 20, big_endian), len(block))
    entry.size = max(get_word(block, 24, big_endian), entry.stored)
    return PACKET_HEADER_LENGTH


@inlined()
def _time(ticks: int, ticks_a_second: int, offset: int) -> int:
    seconds, rest = divmod(ticks, ticks_a_second)
    if ticks >> 63 or not 0 <= seconds + offset < LATEST_SECOND:
        return NO_TIME
    while ticks_a_second > 8 * NANOSECONDS:  # The product below must fit in 63 bits.
        base = 10 if ticks_a_second % 10 == 0 else 2
        rest, ticks_a_second = rest // base, ticks_a_second // base
    return (seconds + offset) * NANOSECONDS + rest * NANOSECONDS // ticks_a_second


def section_header() -> bytes:
    """Version 1.0, of unstated length, with no options."""
    length = SHORTEST_SECTION
    return struct.pack("<IIIHHqI", SECTION, length, BYTE_ORDER_MARK, MAJOR_VERSION, 0, -1, length)


def interface_block(link: int, nanoseconds: bool) -> bytes:
    options = struct.pack("<HHB3xI", TIME_RESOLUTION, 1, 9, END_OF_OPTIONS) if nanoseconds else b""
    length = SHORTEST_INTERFACE + len(options)
    start = struct.pack("<IIHHI", INTERFACE, length, link, 0, SNAP_LENGTH)
    return start + options + struct.pack("<I", length)


@inlined()
def write_block(data: Octets, at: int, entry: Record, nanoseconds: bool) -> int:
    """Wrap a frame that is already in place. The writer fills in the interface."""
    ticks = max(entry.time, 0) if nanoseconds else max(entry.time, 0) // 1000
    length: int = PACKET_HEADER_LENGTH + (entry.stored + 3 & -4) + TRAILER_LENGTH
    put32_little(data, at, ENHANCED_PACKET)
    put32_little(data, at + 4, length)
    put32_little(data, at + 12, ticks >> 32)
    put32_little(data, at + 16, ticks)
    put32_little(data, at + 20, entry.stored)
    put32_little(data, at + 24, entry.size)
    put32_little(data, at + length - TRAILER_LENGTH, length)
    return at + length
