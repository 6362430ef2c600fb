"""The radiotap header before an 802.11 frame (radiotap.org)."""

from reedbed._capture.octets import get8, get16_little, put8, put16_little
from reedbed._capture.records import CORRUPT, LINK_RADIOTAP, Record
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

RADIOTAP_LENGTH, HAS_MORE_WORDS = 8, 0x80
FLAGS, RECEIVER_FLAGS = 1, 14  # The numbers of two fields; below, the layout of all up to them.
WIDTHS = (8, 1, 1, 4, 2, 1, 1, 2, 2, 2, 1, 1, 1, 1, 2)
ALIGNMENTS = (8, 1, 1, 2, 2, 1, 1, 2, 2, 2, 1, 1, 1, 1, 2)
ENDS_IN_CHECKSUM, HEADER_IS_PADDED, BAD_CHECKSUM = 0x10, 0x20, 0x40
BAD_PREAMBLE = 2  # Among the receiver's flags.


@inlined()
def read_radiotap(frame: Octets, row: Record) -> int:
    """Only the flags that shape the frame are kept; signal levels would locate the sender."""
    length = get16_little(frame, 2)
    if row.link != LINK_RADIOTAP or get8(frame, 0) or not RADIOTAP_LENGTH <= length <= len(frame):
        return 0
    present, at, flags = get16_little(frame, 4), RADIOTAP_LENGTH, 0
    while at < length and get8(frame, at - 1) & HAS_MORE_WORDS:
        at += 4
    for field in range(len(WIDTHS)):
        if present >> field & 1:
            at = at + ALIGNMENTS[field] - 1 & -ALIGNMENTS[field]
            value = get8(frame, at) if at < length else 0
            if field == FLAGS:
                flags = value & (ENDS_IN_CHECKSUM | HEADER_IS_PADDED | BAD_CHECKSUM)
            elif field == RECEIVER_FLAGS and value & BAD_PREAMBLE:
                flags |= BAD_CHECKSUM
            at += WIDTHS[field]
    row.radiotap_length, row.radiotap_flags = length, flags
    row.unread = CORRUPT if flags & BAD_CHECKSUM else 0
    return length


@inlined()
def write_radiotap(frame: Octets, row: Record) -> int:
    if row.radiotap_length:
        put16_little(frame, 2, row.radiotap_length)
    if row.radiotap_flags:
        put8(frame, 4, 1 << FLAGS)
        put8(frame, RADIOTAP_LENGTH, row.radiotap_flags)
    return int(row.radiotap_length)
