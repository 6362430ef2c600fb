"""TCP (RFC 9293), UDP (RFC 768), ICMP (RFC 792) and ICMPv6 (RFC 4443)."""

from reedbed._capture import records
from reedbed._capture.layers.network import LONGEST_DATAGRAM, add_words, checksum
from reedbed._capture.octets import get8, get16, get32, put8, put16, put32
from reedbed._capture.records import ICMP, ICMPV6, TCP, UDP, Record
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

PORTS_LENGTH, TCP_LENGTH, LONGEST_TCP, UDP_LENGTH, ICMP_LENGTH = 4, 20, 60, 8, 8
MOST_OPTIONS = 15
ICMP_ECHOES, ICMPV6_ECHOES = (0, 8), (128, 129)
UNREACHABLE, FRAGMENTATION_NEEDED, PACKET_TOO_BIG = 3, 4, 2


@inlined()
def read_transport(frame: Octets, at: int, row: Record) -> int:
    """A header that the snap length cut is read as far as it goes."""
    if not row.ip_version or row.fragment_offset or at + PORTS_LENGTH > len(frame):
        return at
    if row.protocol == TCP:
        length = _read_tcp(frame, at, row)
    elif row.protocol == UDP:
        row.src_port, row.dst_port = get16(frame, at), get16(frame, at + 2)
        row.udp_length = get16(frame, at + 4)
        length = UDP_LENGTH
    elif row.protocol == (ICMP if row.ip_version == 4 else ICMPV6):
        length = _read_icmp(frame, at, row)
    else:
        return at
    row.transport = row.protocol
    return at + length


@inlined()
def _read_icmp(frame: Octets, at: int, row: Record) -> int:
    """The second word is kept only where it is known to hold no address."""
    row.icmp_type = kind = get8(frame, at)
    row.icmp_code = get8(frame, at + 1)
    if row.protocol == ICMPV6:
        if kind in ICMPV6_ECHOES or kind == PACKET_TOO_BIG:
            row.seq = get32(frame, at + 4)
    elif kind in ICMP_ECHOES:
        row.seq = get32(frame, at + 4)
    elif kind == UNREACHABLE and row.icmp_code == FRAGMENTATION_NEEDED:
        row.seq = get16(frame, at + 6)
    return ICMP_LENGTH


@inlined()
def _read_tcp(frame: Octets, at: int, row: Record) -> int:
    row.src_port, row.dst_port = get16(frame, at), get16(frame, at + 2)
    row.seq, row.ack = get32(frame, at + 4), get32(frame, at + 8)
    row.tcp_length = length = max(4 * (get8(frame, at + 12) >> 4), TCP_LENGTH)
    row.tcp_flags = get16(frame, at + 12) & 0x1FF
    row.window = get16(frame, at + 14)
    _read_options(frame, at + TCP_LENGTH, at + length, row)
    return length


@inlined()
def _option_length(kind: int, sack_blocks: int) -> int:
    """Zero for the options that are not kept: they hold keys, cookies and addresses."""
    if kind == records.OPTION_NOP:
        return 1
    if kind == records.OPTION_TIMESTAMPS:
        return 10
    if kind == records.OPTION_MSS:
        return 4
    if kind == records.OPTION_WINDOW_SCALE:
        return 3
    if kind == records.OPTION_SACK_PERMITTED:
        return 2
    return 2 + 8 * sack_blocks if kind == records.OPTION_SACK and sack_blocks > 0 else 0


@inlined()
def _read_options(frame: Octets, at: int, end: int, row: Record) -> None:
    kept = 0
    while at < end and kept < MOST_OPTIONS:
        kind = get8(frame, at)
        length = 1 if kind == records.OPTION_NOP else get8(frame, at + 1)
        too_short = length < 2 and kind != records.OPTION_NOP
        if kind == records.OPTION_END or too_short or at + length > end:
            return
        blocks = (length - 2) // 8
        second_sack = kind == records.OPTION_SACK and row.sack_blocks > 0
        if length == _option_length(kind, blocks) and not second_sack:
            row.tcp_options |= kind << 4 * kept
            kept += 1
            if kind == records.OPTION_TIMESTAMPS:
                row.ts_value, row.ts_echo = get32(frame, at + 2), get32(frame, at + 6)
            elif kind == records.OPTION_MSS:
                row.mss = get16(frame, at + 2)
            elif kind == records.OPTION_WINDOW_SCALE:
                row.window_scale = get8(frame, at + 2)
            elif kind == records.OPTION_SACK:
                row.sack_blocks = blocks
                for edge in range(2 * blocks):
                    row.sack_edges[edge] = get32(frame, at + 2 + 4 * edge)
        at += length


@inlined()
def write_transport(frame: Octets, ip_at: int, at: int, end: int, row: Record) -> int:
    """The checksum is that of an all-zero payload up to `end`: the real one would leak a hash."""
    length = end - at
    if row.transport == TCP:
        header_length, checksum_at = _write_tcp(frame, at, row), at + 16
    elif row.transport == UDP:
        if row.udp_length != records.FROM_SIZE:
            length = row.udp_length
        put32(frame, at, row.src_port << 16 | row.dst_port)
        put16(frame, at + 4, length if length <= LONGEST_DATAGRAM else 0)
        header_length, checksum_at = UDP_LENGTH, at + 6
    elif row.transport:
        put16(frame, at, row.icmp_type << 8 | row.icmp_code)
        put32(frame, at + 4, row.seq)
        header_length, checksum_at = ICMP_LENGTH, at + 2
    else:
        return at
    total = add_words(frame, at, at + header_length)
    if row.transport != ICMP:
        first, last = (12, 20) if row.ip_version == 4 else (8, 40)  # The two addresses.
        total += add_words(frame, ip_at + first, ip_at + last) + row.transport + max(length, 0)
    value = checksum(total)
    put16(frame, checksum_at, 0xFFFF if row.transport == UDP and not value else value)
    return at + header_length


@inlined()
def _write_tcp(frame: Octets, at: int, row: Record) -> int:
    options_end = _write_options(frame, at + TCP_LENGTH, at + LONGEST_TCP, row)
    length = min(max(options_end - at, row.tcp_length) + 3 & -4, LONGEST_TCP)
    put32(frame, at, row.src_port << 16 | row.dst_port)
    put32(frame, at + 4, row.seq)
    put32(frame, at + 8, row.ack)
    put16(frame, at + 12, length // 4 << 12 | row.tcp_flags)
    put16(frame, at + 14, row.window)
    return length


@inlined()
def _write_options(frame: Octets, at: int, end: int, row: Record) -> int:
    layout = row.tcp_options
    while True:
        kind = layout & 15
        length = _option_length(kind, row.sack_blocks)
        if not length or at + length > end:
            return at
        put8(frame, at, kind)
        if length > 1:
            put8(frame, at + 1, length)
        if kind == records.OPTION_TIMESTAMPS:
            put32(frame, at + 2, row.ts_value)
            put32(frame, at + 6, row.ts_echo)
        elif kind == records.OPTION_MSS:
            put16(frame, at + 2, row.mss)
        elif kind == records.OPTION_WINDOW_SCALE:
            put8(frame, at + 2, row.window_scale)
        elif kind == records.OPTION_SACK:
            for edge in range(2 * row.sack_blocks):
                put32(frame, at + 2 + 4 * edge, int(row.sack_edges[edge]))
        at += length
        layout >>= 4
