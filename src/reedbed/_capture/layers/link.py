"""Ethernet, Linux cooked, loopback and raw links, and the tags that may follow their headers."""

from reedbed._capture import records
from reedbed._capture.address_table import AddressTable, Words, get_mac, put_mac
from reedbed._capture.addresses import MAC_BYTES
from reedbed._capture.layers.radiotap import read_radiotap, write_radiotap
from reedbed._capture.layers.wifi import SNAP, has_body, read_wifi, snap_type, write_wifi
from reedbed._capture.octets import get8, get16, put8, put16, put32, put32_little
from reedbed._capture.records import ETHERTYPE_IPV4, ETHERTYPE_IPV6, Record
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

KNOWN_LINKS = (
    records.LINK_ETHERNET,
    records.LINK_COOKED,
    records.LINK_COOKED_2,
    records.LINK_NULL,
    records.LINK_LOOP,
    records.LINK_WIFI,
    records.LINK_RADIOTAP,
    *records.LINKS_RAW_IP,
)
ETHERNET_LENGTH, COOKED_LENGTH, COOKED_2_LENGTH, LOOPBACK_LENGTH = 14, 16, 20, 4
VLAN_LENGTH, PPPOE_LENGTH, SNAP_LENGTH = 4, 8, 8
ETHERTYPE_VLAN, ETHERTYPE_PPPOE = 0x8100, 0x8864
VLAN_TYPES = (ETHERTYPE_VLAN, 0x88A8, 0x9100)
MOST_VLAN_TAGS = 8
LONGEST_802_3 = 1500  # A larger number in its place is an ethertype.
PPPOE_SESSION = 0x1100  # RFC 2516: version 1, type 1, code 0.
PPP_IPV4, PPP_IPV6 = 0x21, 0x57
FAMILY_IPV4, FAMILIES_IPV6 = 2, (24, 28, 30, 10, 23)  # Three kinds of BSD, Linux and Windows.


@inlined()
def read_link(frame: Octets, row: Record, table: AddressTable) -> int:
    link = row.link
    if link == records.LINK_ETHERNET:
        at = _read_ethernet(frame, row, table)
    elif link == records.LINK_COOKED or link == records.LINK_COOKED_2:
        at = _read_cooked(frame, row, table)
    elif link == records.LINK_WIFI or link == records.LINK_RADIOTAP:
        at = read_wifi(frame, read_radiotap(frame, row), row, table)
        return _read_snap(frame, at, row) if has_body(row.link_code) else at
    else:
        return _read_bare(frame, row)
    return _read_tags(frame, at, row)


@inlined()
def hides_protocol(row: Record) -> bool:
    """Whether a frame in which neither IP nor ARP was found carries something else."""
    if row.link in (records.LINK_WIFI, records.LINK_RADIOTAP):
        return not row.dst_mac or has_body(row.link_code)
    return row.link in KNOWN_LINKS


@inlined()
def _read_ethernet(frame: Octets, row: Record, table: AddressTable) -> int:
    if len(frame) < ETHERNET_LENGTH:
        return 0
    row.dst_mac = get_mac(frame, 0, table)
    row.src_mac = get_mac(frame, 6, table)
    row.ethertype = get16(frame, 12)
    return ETHERNET_LENGTH


@inlined()
def _cooked_layout(link: int) -> tuple[int, int, int, int, int, int]:
    """Where the protocol, hardware type, packet type, address length and address are; the end."""
    if link == records.LINK_COOKED:
        return 14, 2, 1, 5, 6, COOKED_LENGTH
    return 0, 8, 10, 11, 12, COOKED_2_LENGTH


@inlined()
def _read_cooked(frame: Octets, row: Record, table: AddressTable) -> int:
    protocol, hardware, packet_type, address_length, address, end = _cooked_layout(row.link)
    if len(frame) < end:
        return 0
    row.ethertype = get16(frame, protocol)
    row.hardware = get16(frame, hardware)
    row.link_code = get8(frame, packet_type)
    if get8(frame, address_length) == MAC_BYTES:
        row.src_mac = get_mac(frame, address, table)
    return end


@inlined()
def _read_bare(frame: Octets, row: Record) -> int:
    """Links with no addresses: raw IP, loopback, and those that are not known."""
    if row.link in records.LINKS_RAW_IP:
        version = get8(frame, 0) >> 4
        row.ethertype = ETHERTYPE_IPV4 if version == 4 else ETHERTYPE_IPV6 if version == 6 else 0
    elif row.link in (records.LINK_NULL, records.LINK_LOOP) and len(frame) >= LOOPBACK_LENGTH:
        family = get8(frame, 0) or get8(frame, 3)  # Either byte order.
        if get16(frame, 2) in (ETHERTYPE_IPV4, ETHERTYPE_IPV6):  # Some systems put that here.
            family = FAMILY_IPV4 if get16(frame, 2) == ETHERTYPE_IPV4 else FAMILIES_IPV6[0]
        row.link_code = family
        if family == FAMILY_IPV4:
            row.ethertype = ETHERTYPE_IPV4
        elif family in FAMILIES_IPV6:
            row.ethertype = ETHERTYPE_IPV6
        return LOOPBACK_LENGTH
    return 0


@inlined()
def _read_tags(frame: Octets, at: int, row: Record) -> int:
    while row.ethertype in VLAN_TYPES:
        if at + VLAN_LENGTH > len(frame) or row.vlan_tags == MOST_VLAN_TAGS:
            return at
        if row.vlan_tags:
            row.inner_vlan = get16(frame, at)
        else:
            row.vlan_type, row.vlan = row.ethertype, get16(frame, at)
        row.vlan_tags += 1
        row.ethertype = get16(frame, at + 2)
        at += VLAN_LENGTH
    if row.ethertype <= LONGEST_802_3 and row.link == records.LINK_ETHERNET:
        row.llc_length, row.ethertype = row.ethertype, 0
        return _read_snap(frame, at, row) if row.llc_length else at
    if row.ethertype == ETHERTYPE_PPPOE and get16(frame, at) == PPPOE_SESSION:
        protocol = get16(frame, at + 6)
        if protocol in (PPP_IPV4, PPP_IPV6):
            row.pppoe = True
            row.ethertype = ETHERTYPE_IPV4 if protocol == PPP_IPV4 else ETHERTYPE_IPV6
            return at + PPPOE_LENGTH
    return at


@inlined()
def _read_snap(frame: Octets, at: int, row: Record) -> int:
    row.ethertype = snap_type(frame, at)
    return at + SNAP_LENGTH if row.ethertype else at


@inlined()
def write_link(frame: Octets, row: Record, words: Words) -> int:
    link = row.link
    if link == records.LINK_ETHERNET:
        put_mac(frame, 0, words, row.dst_mac)
        put_mac(frame, 6, words, row.src_mac)
        type_at, at = 12, ETHERNET_LENGTH
    elif link == records.LINK_COOKED or link == records.LINK_COOKED_2:
        type_at, at = _write_cooked(frame, row, words)
    elif link == records.LINK_WIFI or link == records.LINK_RADIOTAP:
        return _write_snap(frame, write_wifi(frame, write_radiotap(frame, row), row, words), row)
    elif link == records.LINK_NULL:
        put32_little(frame, 0, row.link_code)
        return LOOPBACK_LENGTH
    elif link == records.LINK_LOOP:
        put32(frame, 0, row.link_code)
        return LOOPBACK_LENGTH
    else:
        return 0
    return _write_tags(frame, type_at, at, row)


@inlined()
def _write_cooked(frame: Octets, row: Record, words: Words) -> tuple[int, int]:
    protocol, hardware, packet_type, address_length, address, end = _cooked_layout(row.link)
    put16(frame, hardware, row.hardware)
    put8(frame, packet_type, row.link_code)
    put8(frame, address_length, MAC_BYTES if row.src_mac else 0)
    put_mac(frame, address, words, row.src_mac)
    return protocol, end


@inlined()
def _ethertype(row: Record) -> int:
    if row.mpls_labels:
        return int(row.mpls_type)
    if row.ip_version:
        return ETHERTYPE_IPV4 if row.ip_version == 4 else ETHERTYPE_IPV6
    return records.ETHERTYPE_ARP if row.arp_operation else int(row.ethertype)


@inlined()
def _write_tags(frame: Octets, type_at: int, at: int, row: Record) -> int:
    """`type_at` is where the header before `at` names what follows it."""
    for tag in range(row.vlan_tags):
        put16(frame, type_at, row.vlan_type if row.vlan_type and not tag else ETHERTYPE_VLAN)
        put16(frame, at, row.inner_vlan if tag else row.vlan)
        type_at, at = at + 2, at + VLAN_LENGTH
    if row.llc_length:
        put16(frame, type_at, row.llc_length)
        return _write_snap(frame, at, row)
    if not row.pppoe:
        put16(frame, type_at, _ethertype(row))
        return at
    put16(frame, type_at, ETHERTYPE_PPPOE)
    put32(frame, at, PPPOE_SESSION << 16 | 1)  # The real session number names the subscriber.
    put16(frame, at + 4, row.ip_length + 2 if row.ip_length > 0 else row.size - at - 6)
    put16(frame, at + 6, PPP_IPV4 if _ethertype(row) == ETHERTYPE_IPV4 else PPP_IPV6)
    return at + PPPOE_LENGTH


@inlined()
def _write_snap(frame: Octets, at: int, row: Record) -> int:
    if not _ethertype(row):
        return at
    put32(frame, at, SNAP)
    put16(frame, at + 6, _ethertype(row))
    return at + SNAP_LENGTH
