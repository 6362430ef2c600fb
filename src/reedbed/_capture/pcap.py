"""The pcap file format (draft-ietf-opsawg-pcap)."""

import struct
from typing import NamedTuple

from reedbed._capture.detection import (
    MICROSECOND_MAGIC,
    MODIFIED_MAGIC,
    NANOSECOND_MAGIC,
    PCAP_MAGICS,
)
from reedbed._capture.octets import get32, get32_little, put32_little
from reedbed._capture.records import NANOSECONDS, Record, Records
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined, kernel

FILE_HEADER_LENGTH, RECORD_HEADER_LENGTH, MODIFIED_RECORD_HEADER_LENGTH = 24, 16, 24
SNAP_LENGTH = 262_144  # The most that tcpdump and Wireshark store of a network packet.
LONGEST_RECORD = 1 << 24
LAST_SECOND = (1 << 32) - 1


class Parsed(NamedTuple):
    """How far a parser got through some bytes."""

    end: int
    packets: int
    damaged: bool


class PcapParser:
    """Finds the packets in successive chunks of a pcap file."""

    def __init__(self) -> None:
        self.link: int | None = None
        self.nanoseconds = False
        self.metadata: dict[str, int] = {}
        self._layout = (False, 0, 0, 0)

    def parse(self, data: Octets, index: Records) -> Parsed:
        """Fill `index` with the whole packets at the start of `data`."""
        if self.link is not None:
            return Parsed(*_parse(data, index, self.link, *self._layout))
        if len(data) < FILE_HEADER_LENGTH:
            return Parsed(0, 0, damaged=False)
        magic, big_endian = PCAP_MAGICS[data[:4].tobytes()]
        snap_length, link = struct.unpack_from(">II" if big_endian else "<II", data.data, 16)
        self.link = link & 0xFFFF  # The upper bits describe the frame check sequence.
        self.nanoseconds = magic == NANOSECOND_MAGIC
        self._layout = (
            big_endian,
            1 if self.nanoseconds else 1000,
            MODIFIED_RECORD_HEADER_LENGTH if magic == MODIFIED_MAGIC else RECORD_HEADER_LENGTH,
            min(max(snap_length, SNAP_LENGTH), LONGEST_RECORD),
        )
        return Parsed(FILE_HEADER_LENGTH, 0, damaged=False)


@inlined()
def get_word(data: Octets, at: int, big_endian: bool) -> int:
    return get32(data, at) if big_endian else get32_little(data, at)


@kernel
def _parse(
    data: Octets, index: Records, link: int, big_endian: bool, tick: int, header: int, longest: int
) -> tuple[int, int, bool]:
    at = count = 0
    while count < len(index) and at + header <= len(data):
        stored = get_word(data, at + 8, big_endian)
        if stored > longest:
            return at, count, True
        if at + header + stored > len(data):
            break
        entry = index[count]
        seconds, ticks = get_word(data, at, big_endian), get_word(data, at + 4, big_endian)
        entry.time = seconds * NANOSECONDS + ticks * tick
        entry.size = max(get_word(data, at + 12, big_endian), stored)
        entry.offset, entry.stored, entry.link, entry.interface = at + header, stored, link, 0
        at += header + stored
        count += 1
    return at, count, False


def file_header(link: int, nanoseconds: bool) -> bytes:
    magic = NANOSECOND_MAGIC if nanoseconds else MICROSECOND_MAGIC
    return struct.pack("<IHHIIII", magic, 2, 4, 0, 0, SNAP_LENGTH, link)


@inlined()
def write_record(data: Octets, at: int, entry: Record, nanoseconds: bool) -> int:
    """Put a header before a frame that is already in place. A packet with no time gets zero."""
    seconds, fraction = divmod(max(entry.time, 0), NANOSECONDS)
    put32_little(data, at, seconds)
    put32_little(data, at + 4, fraction if nanoseconds else fraction // 1000)
    put32_little(data, at + 8, entry.stored)
    put32_little(data, at + 12, entry.size)
    return int(entry.offset + entry.stored)
