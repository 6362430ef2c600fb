"""IEEE 802.11 frames, and the radiotap header before them (radiotap.org)."""

from reedbed._capture.address_table import AddressTable, Words, get_mac, put_mac
from reedbed._capture.addresses import MAC_BYTES
from reedbed._capture.octets import get8, get16_little, put8, put16_little
from reedbed._capture.records import LINK_RADIOTAP, Record
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

RADIOTAP_LENGTH = 8
HAS_TIMER, HAS_FLAGS, HAS_MORE_WORDS = 1, 2, 0x80
ENDS_IN_CHECKSUM, HEADER_IS_PADDED = 0x10, 0x20

MANAGEMENT, CONTROL, DATA = 0, 1, 2
CONTROL_WRAPPER, CLEAR_TO_SEND, ACKNOWLEDGEMENT = 7, 12, 13  # These name no transmitter.
QOS, TO_NETWORK, FROM_NETWORK, PROTECTED, ORDERED = 0x80, 0x100, 0x200, 0x4000, 0x8000
BRIDGED = TO_NETWORK | FROM_NETWORK
FIRST, SECOND, THIRD, FOURTH = 4, 10, 16, 24  # Where the addresses are.
NOWHERE = 0


@inlined()
def read_radiotap(frame: Octets, row: Record) -> int:
    """Only the flags that shape the frame are kept; signal levels would locate the sender."""
    length = get16_little(frame, 2)
    if row.link != LINK_RADIOTAP or get8(frame, 0) or not RADIOTAP_LENGTH <= length <= len(frame):
        return 0
    row.radiotap_length = length
    at = RADIOTAP_LENGTH
    while at < length and get8(frame, at - 1) & HAS_MORE_WORDS:
        at += 4
    if get8(frame, 4) & HAS_TIMER:
        at = (at + 7 & -8) + 8
    if get8(frame, 4) & HAS_FLAGS and at < length:
        row.radiotap_flags = get8(frame, at) & (ENDS_IN_CHECKSUM | HEADER_IS_PADDED)
    return length


@inlined()
def write_radiotap(frame: Octets, row: Record) -> int:
    if row.radiotap_length:
        put16_little(frame, 2, row.radiotap_length)
    if row.radiotap_flags:
        put8(frame, 4, HAS_FLAGS)
        put8(frame, RADIOTAP_LENGTH, row.radiotap_flags)
    return int(row.radiotap_length)


@inlined()
def _layout(control: int, radiotap_flags: int) -> tuple[int, int, int, int, int]:
    """Where the destination, source, BSSID and relay are, and the header's length."""
    kind, subtype = control >> 2 & 3, control >> 4 & 15
    if control & 3 or kind > DATA:  # Another version of the protocol, or an extension.
        return NOWHERE, NOWHERE, NOWHERE, NOWHERE, 0
    if kind == CONTROL:
        if subtype in (CONTROL_WRAPPER, CLEAR_TO_SEND, ACKNOWLEDGEMENT):
            return FIRST, NOWHERE, NOWHERE, NOWHERE, FIRST + MAC_BYTES
        return FIRST, SECOND, NOWHERE, NOWHERE, SECOND + MAC_BYTES
    route = control & BRIDGED if kind == DATA else 0
    has_qos = kind == DATA and control & QOS != 0
    length = FOURTH + MAC_BYTES * (route == BRIDGED) + 2 * has_qos
    if control & ORDERED and (has_qos or kind == MANAGEMENT):
        length += 4
    if radiotap_flags & HEADER_IS_PADDED:
        length = length + 3 & -4
    if route == BRIDGED:
        return THIRD, FOURTH, FIRST, SECOND, length
    if route == TO_NETWORK:
        return THIRD, SECOND, FIRST, NOWHERE, length
    if route == FROM_NETWORK:
        return FIRST, THIRD, SECOND, NOWHERE, length
    return FIRST, SECOND, THIRD, NOWHERE, length


@inlined()
def read_wifi(frame: Octets, at: int, row: Record, table: AddressTable) -> tuple[int, bool]:
    """Also says whether readable data follows."""
    control = get16_little(frame, at)
    destination, source, bssid, relay, length = _layout(control, row.radiotap_flags)
    if not length or at + length > len(frame) or (row.link == LINK_RADIOTAP and not at):
        return at, False
    row.link_code = control
    row.dst_mac = get_mac(frame, at + destination, table)
    row.src_mac = get_mac(frame, at + source, table) if source else 0
    row.bssid = get_mac(frame, at + bssid, table) if bssid else 0
    row.relay_mac = get_mac(frame, at + relay, table) if relay else 0
    return at + length, control >> 2 & 3 == DATA and not control & PROTECTED


@inlined()
def write_wifi(frame: Octets, at: int, row: Record, words: Words) -> int:
    """Duration and sequence number stay zero: a counter follows a device across addresses."""
    if not row.dst_mac:
        return at
    destination, source, bssid, relay, length = _layout(int(row.link_code), row.radiotap_flags)
    put16_little(frame, at, row.link_code)
    places = (destination, source, bssid, relay)
    positions = (row.dst_mac, row.src_mac, row.bssid, row.relay_mac)
    for which in range(len(places)):
        if places[which]:
            put_mac(frame, at + places[which], words, positions[which])
    return at + length
