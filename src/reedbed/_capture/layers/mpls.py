"""MPLS label stacks (RFC 3032), where an IP datagram follows them."""

from reedbed._capture.layers.network import IPV4_LENGTH, IPV6_LENGTH
from reedbed._capture.octets import get8, get16, get32, put32
from reedbed._capture.records import ETHERTYPE_IPV4, ETHERTYPE_IPV6, Record
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

MPLS_TYPES = (0x8847, 0x8848)
LABEL_LENGTH, MOST_LABELS = 4, 32
BOTTOM_OF_STACK = 0x100
BLANK_ENTRY = 16 << 12 | 64  # The first label that is not reserved, and a usual TTL.
MOST_PADDING = 32  # Ethernet's, after the shortest datagram, with a frame check sequence.


@inlined()
def read_labels(frame: Octets, start: int, row: Record) -> int:
    """Nothing names what follows the labels, and an Ethernet frame there may start as IP does.

    Its MACs would then pass for IP's numbers, so the datagram's length must fit too (RFC 4928).
    """
    if row.ethertype not in MPLS_TYPES:
        return start
    at = start + LABEL_LENGTH
    while not get32(frame, at - LABEL_LENGTH) & BOTTOM_OF_STACK:
        if at == start + MOST_LABELS * LABEL_LENGTH:
            return start
        at += LABEL_LENGTH
    version, words = divmod(get8(frame, at), 16)
    if version == 4 and 4 * words >= IPV4_LENGTH:
        header, length = IPV4_LENGTH, get16(frame, at + 2)
    elif version == 6:
        header, length = IPV6_LENGTH, IPV6_LENGTH + get16(frame, at + 4)
    else:
        return start
    if header > min(length, len(frame) - at) or not 0 <= row.size - at - length <= MOST_PADDING:
        return start
    row.mpls_type, row.mpls_labels = row.ethertype, (at - start) // LABEL_LENGTH
    row.ethertype = ETHERTYPE_IPV4 if version == 4 else ETHERTYPE_IPV6
    return at


@inlined()
def write_labels(frame: Octets, at: int, row: Record) -> int:
    for left in range(row.mpls_labels, 0, -1):
        put32(frame, at, BLANK_ENTRY | BOTTOM_OF_STACK * (left == 1))
        at += LABEL_LENGTH
    return at
