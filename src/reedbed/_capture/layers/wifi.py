"""IEEE 802.11 frames. Of an A-MSDU, which holds several packets, the first is read."""

from reedbed._capture.address_table import AddressTable, Words, get_mac, put_mac
from reedbed._capture.addresses import MAC_BYTES
from reedbed._capture.layers.radiotap import HEADER_IS_PADDED
from reedbed._capture.octets import get8, get16, get16_little, get32, put8, put16, put16_little
from reedbed._capture.records import CORRUPT, FURTHER_SUBFRAMES, LINK_RADIOTAP, Record
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

MANAGEMENT, CONTROL, DATA = 0, 1, 2
CONTROL_WRAPPER, CLEAR_TO_SEND, ACKNOWLEDGEMENT = 7, 12, 13  # These name no transmitter.
QOS, TO_NETWORK, FROM_NETWORK, PROTECTED, ORDERED = 0x80, 0x100, 0x200, 0x4000, 0x8000
BRIDGED = TO_NETWORK | FROM_NETWORK
FIRST, SECOND, THIRD, FOURTH = 4, 10, 16, 24  # Where the addresses are.
NOWHERE = 0
NO_DATA = 0x40  # In a data frame's subtype.
AGGREGATE = 0x80  # In the QoS control field: the body is an A-MSDU.
SUBFRAME_HEADER_LENGTH = 14  # Destination, source and length.
SNAP = 0xAAAA0300  # RFC 1042: this, two zero bytes, and an ethertype.


@inlined()
def has_body(control: int) -> bool:
    """Whether readable data follows the header."""
    return control >> 2 & 3 == DATA and not control & (PROTECTED | NO_DATA)


@inlined()
def snap_type(frame: Octets, at: int) -> int:
    """The ethertype in a SNAP header, or 0 if there is none."""
    return get16(frame, at + 6) if get32(frame, at) == SNAP and not get16(frame, at + 4) else 0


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
def _aggregate_layout(header_length: int) -> tuple[int, int, int, int, int]:
    """The ends are in the subframe, and the header names the receiver and the transmitter."""
    destination, source = header_length, header_length + MAC_BYTES
    return destination, source, FIRST, SECOND, header_length + SUBFRAME_HEADER_LENGTH


@inlined()
def _qos_at(control: int) -> int:
    return FOURTH + MAC_BYTES * (control & BRIDGED == BRIDGED)


@inlined()
def read_wifi(frame: Octets, at: int, row: Record, table: AddressTable) -> int:
    """Any bit of a corrupt frame may be wrong, so its addresses would be of no real device."""
    control = get16_little(frame, at)
    destination, source, bssid, relay, length = _layout(control, row.radiotap_flags)
    lacks_radiotap = row.link == LINK_RADIOTAP and not at
    if not length or at + length > len(frame) or lacks_radiotap or row.unread == CORRUPT:
        return at
    if has_body(control) and control & QOS and get8(frame, at + _qos_at(control)) & AGGREGATE:
        # Some drivers take an A-MSDU apart and leave its mark, so the subframe must be there too.
        packet = at + length + SUBFRAME_HEADER_LENGTH
        if snap_type(frame, packet) and get16(frame, packet - 2):
            destination, source, bssid, relay, length = _aggregate_layout(length)
            row.subframe_length = get16(frame, packet - 2)
            if row.size - packet - row.subframe_length > SUBFRAME_HEADER_LENGTH:
                row.unread = FURTHER_SUBFRAMES
    row.link_code = control
    row.dst_mac = get_mac(frame, at + destination, table)
    row.src_mac = get_mac(frame, at + source, table) if source else 0
    row.bssid = get_mac(frame, at + bssid, table) if bssid else 0
    row.relay_mac = get_mac(frame, at + relay, table) if relay else 0
    return at + length


@inlined()
def write_wifi(frame: Octets, at: int, row: Record, words: Words) -> int:
    """Duration and sequence number stay zero: a counter follows a device across addresses."""
    if not row.dst_mac:
        return at
    control = int(row.link_code)
    destination, source, bssid, relay, length = _layout(control, row.radiotap_flags)
    put16_little(frame, at, control)
    if row.subframe_length:
        destination, source, bssid, relay, length = _aggregate_layout(length)
        put_mac(frame, at + THIRD, words, row.bssid if control & TO_NETWORK else row.relay_mac)
        put8(frame, at + _qos_at(control), AGGREGATE)
        put16(frame, at + length - 2, row.subframe_length)
    places = (destination, source, bssid, relay)
    positions = (row.dst_mac, row.src_mac, row.bssid, row.relay_mac)
    for which in range(len(places)):
        if places[which]:
            put_mac(frame, at + places[which], words, positions[which])
    return at + length
