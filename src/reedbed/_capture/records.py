"""The header record: everything that the decoder keeps, and all that the builder may write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Mask, Octets

type Records = NDArray[np.void]
type Record = Any  # One element of `Records`, inside a kernel.

# Link types, as tcpdump.org numbers them. 12 and 14 are what some systems write for raw IP.
LINK_NULL, LINK_ETHERNET, LINK_WIFI, LINK_LOOP, LINK_RADIOTAP = 0, 1, 105, 108, 127
LINK_COOKED, LINK_COOKED_2 = 113, 276
LINKS_RAW_IP = (12, 14, 101, 228, 229)

ETHERTYPE_IPV4, ETHERTYPE_ARP, ETHERTYPE_IPV6, ETHERTYPE_EAPOL = 0x0800, 0x0806, 0x86DD, 0x888E
ICMP, IGMP, TCP, UDP, ICMPV6 = 1, 2, 6, 17, 58
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
OPTION_END, OPTION_NOP, OPTION_MSS, OPTION_WINDOW_SCALE = 0, 1, 2, 3
OPTION_SACK_PERMITTED, OPTION_SACK, OPTION_TIMESTAMPS = 4, 5, 8
UNKNOWN_PROTOCOL, CORRUPT, FURTHER_SUBFRAMES = 1, 2, 3  # The values of `unread`.

NANOSECONDS = 1_000_000_000
NO_TIME = -(1 << 63)  # numpy's NaT.
LATEST_SECOND = 7_258_118_400  # The year 2200: later times are noise, and near int64's end.
FROM_SIZE = -1
EVERY_HEADER = (1 << 31) - 1

FRAME_FIELDS = [
    ("time", "i8"),  # Nanoseconds since 1970, or NO_TIME.
    ("size", "i8"),  # Bytes on the wire.
    ("offset", "i4"),  # Where the frame starts in its chunk's `data`.
    ("stored", "i4"),  # How many of its bytes the file holds.
    ("interface", "i4"),  # Counted through all sections of the file.
    ("link", "u2"),
]
# Each is a position in `Packets.addresses`, where 0 means that there is none.
ADDRESS_FIELDS = (
    "src_mac",
    "dst_mac",
    "src_ip",  # Of the outermost IP header, or ARP's sender.
    "dst_ip",
    "arp_src_mac",
    "arp_dst_mac",
    "bssid",  # The receiver, in an 802.11 frame with four addresses or an A-MSDU...
    "relay_mac",  # ...and that frame's transmitter.
)
LINK_FIELDS = [
    ("ethertype", "u2"),  # Of what follows all tags; 0 if unknown.
    ("link_code", "u2"),  # Cooked: packet type. Loopback: family. 802.11: frame control.
    ("hardware", "u2"),  # Cooked: ARPHRD type.
    ("radiotap_length", "u2"),
    ("vlan_type", "u2"),  # The ethertype of the outer tag.
    ("vlan", "u2"),  # Priority and VLAN number of the outer tag...
    ("inner_vlan", "u2"),  # ...and of the innermost.
    ("llc_length", "u2"),  # 802.3's length field; 0 in Ethernet II.
    ("subframe_length", "u2"),  # Of the first packet in an A-MSDU; 0 in other frames.
    ("mpls_type", "u2"),  # The ethertype of the labels.
    ("arp_operation", "u2"),  # 0 unless it is ARP for IPv4 over Ethernet.
    ("vlan_tags", "u1"),
    ("mpls_labels", "u1"),  # How many. Their values are never kept: one may be a hash of addresses.
    ("radiotap_flags", "u1"),
    ("unread", "u1"),  # Why the frame was not read to the end of its headers, or 0.
    ("pppoe", "?"),
]
IP_FIELDS = [
    ("ip_version", "u1"),  # 4, 6, or 0 if there is no IP header.
    ("protocol", "u1"),  # After any extension headers.
    ("ttl", "u1"),
    ("tos", "u1"),
    ("dont_fragment", "?"),
    ("more_fragments", "?"),
    ("fragment_header", "?"),  # IPv6 only.
    ("fragment_offset", "u2"),  # In bytes.
    ("ip_options_length", "u2"),  # Options or extension headers; their content is never kept.
    ("ip_length", "i4"),  # With the IP header; 0 under segmentation offload; or FROM_SIZE.
    ("ip_id", "u4"),
    ("flow_label", "u4"),
]
TRANSPORT_FIELDS = [
    ("header_length", "i4"),  # How many stored bytes were understood. The builder stops there.
    ("payload_length", "i4"),  # Bytes on the wire after the last header. The builder ignores it.
    ("udp_length", "i4"),  # Or FROM_SIZE.
    ("transport", "u1"),  # TCP, UDP, ICMP or ICMPV6 if that header is there, or else 0.
    ("tcp_length", "u1"),  # Of the header. The builder makes room for the options.
    ("window_scale", "u1"),
    ("sack_blocks", "u1"),
    ("src_port", "u2"),
    ("dst_port", "u2"),
    ("tcp_flags", "u2"),
    ("window", "u2"),
    ("mss", "u2"),
    ("icmp_type", "u1"),
    ("icmp_code", "u1"),
    ("seq", "u4"),  # In ICMP: an echo's identifier and number, or the MTU of "too big".
    ("ack", "u4"),
    ("ts_value", "u4"),
    ("ts_echo", "u4"),
    ("tcp_options", "i8"),  # See `option_layout`.
    ("sack_edges", "u4", (8,)),
]


class _Record(np.void):  # type: ignore[misc]
    """Gives a kernel that runs uncompiled the records that numba would give it.

    Fields are attributes. They are read as Python numbers, so that a sum or a shift cannot
    overflow a narrow field's type, and they are truncated to that type when written.
    """

    def __getattribute__(self, name: str) -> Any:
        if name not in super().__getattribute__("dtype").fields:
            return super().__getattribute__(name)
        value = self[name]
        return value if value.ndim else value.item()

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = np.array(value).astype(self.dtype[name])


def record_type(fields: list[Any]) -> np.dtype[np.void]:
    """The dtype of an array whose records a kernel reads or writes."""
    return np.dtype((_Record, np.dtype(fields, align=True)))


FRAME = record_type(FRAME_FIELDS)
_ADDRESSES = [(name, "i4") for name in ADDRESS_FIELDS]
HEADER = record_type([*FRAME_FIELDS, *_ADDRESSES, *LINK_FIELDS, *IP_FIELDS, *TRANSPORT_FIELDS])


def option_layout(*kinds: int) -> int:
    """The `tcp_options` of a header with up to 15 options: four bits each, the first lowest.

    >>> hex(option_layout(OPTION_NOP, OPTION_NOP, OPTION_TIMESTAMPS))
    '0x811'
    """
    return sum(kind << 4 * place for place, kind in enumerate(kinds))


def blank_rows(count: int) -> Records:
    """Ethernet records to fill in. Lengths left alone follow from `size`."""
    rows = np.zeros(count, HEADER)
    rows["link"] = LINK_ETHERNET
    rows["ip_length"] = rows["udp_length"] = FROM_SIZE
    rows["header_length"] = EVERY_HEADER
    return rows


@dataclass(frozen=True, eq=False)
class Frames:
    """A chunk of a capture file, and where each packet lies in it."""

    data: Octets
    index: Records

    def payload(self, row: np.void) -> bytes:
        """What is stored of a decoded packet after its headers."""
        start = int(row["offset"])
        return self.data[start + row["header_length"] : start + row["stored"]].tobytes()


@dataclass(frozen=True, eq=False)
class Packets:
    """Records, `HEADER`s unless stated, and the addresses that they refer to by position.

    An address is its bytes: 6 for a MAC, 4 or 16 for IP. With `HEADER`s, the first is always empty.
    """

    rows: Records
    addresses: Sequence[bytes]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self.rows[field]

    def take(self, which: NDArray[Any] | slice) -> Self:
        """The rows that a mask, positions or a slice pick."""
        if isinstance(which, slice) or which.dtype == np.bool_:
            return replace(self, rows=self.rows[which])
        return replace(self, rows=self.rows.take(which))  # Faster than indexing, for records.

    def holds(self, field: str, address: bytes) -> Mask:
        """Which rows have `address` in `field`."""
        return np.array([known == address for known in self.addresses]).take(self[field])

    def used_addresses(self) -> set[bytes]:
        """The addresses that some row refers to; after `take`, the list holds others too."""
        used = np.zeros(len(self.addresses), np.bool_)
        for field in ADDRESS_FIELDS:
            used[self.rows[field]] = True
        return {self.addresses[position] for position in np.flatnonzero(used).tolist()} - {b""}

    @classmethod
    def join(cls, parts: Sequence[Packets]) -> Self:
        """One after another, with a single list of addresses."""
        positions = {b"": 0}
        rows = np.empty(sum(map(len, parts)), HEADER)
        start = 0
        for part in parts:
            moved = np.array([positions.setdefault(a, len(positions)) for a in part.addresses])
            joined = rows[start : start + len(part)]
            joined[:] = part.rows
            for field in ADDRESS_FIELDS:
                joined[field] = moved[part[field]]
            start += len(part)
        return cls(rows, list(positions))
