"""Give TCP segments sequence numbers, acknowledgements and echoes that agree with each other.

The donor's numbers cannot be reused, since its segments come in a new order. So both ends of each
connection are simulated: each numbers its data without a gap, and acknowledges as far behind as the
donor did. An acknowledgement with nothing new to say would look like a loss to an analyser, so it
becomes a keep-alive or a window update.
"""

import numpy as np

from reedbed._capture.records import ACK, FIN, RST, SYN, TCP, Record, Records, record_type
from reedbed._core.arrays import Floats, Integers
from reedbed._core.kernels import kernel
from reedbed.traffic._flows.groups import NOTHING
from reedbed.traffic._flows.header_model import PAUSE

USUAL_WINDOW = 8192

# One direction of a connection. Its numbers are wider than TCP's, and wrap only when written.
_SIDE = record_type(
    [
        ("first", "i8"),
        ("next", "i8"),
        ("acknowledged", "i8"),  # By the other side.
        ("oldest", "i8"),  # The packets that are in flight form a list from this...
        ("newest", "i8"),  # ...to this.
        ("in_flight", "i8"),  # How long that list is.
        ("last_time", "f8"),
        ("ts_value", "u4"),
        ("window", "u2"),
        ("has_sent", "?"),
        ("probing", "?"),  # Its last packet was a keep-alive, which has had no answer.
        ("finished", "?"),
    ]
)
_SEGMENT = record_type(
    [
        ("end", "i8"),
        ("next_in_flight", "i8"),
        (
            "acks_to_come",
            "i8",
        ),  # How many its side sends next, before any more data arrives.
    ]
)
_LOOK_AHEAD = record_type([("acks_to_come", "i8"), ("time", "f8")])


def number_segments(
    rows: Records, templates: Records, side_of: Integers, time: Floats, rng: np.random.Generator
) -> None:
    """Fill in `seq`, `ack` and `ts_echo`. Sides 2n and 2n + 1 make up one connection."""
    sides = np.zeros((side_of.max(initial=0) | 1) + 1, _SIDE)
    sides["first"] = sides["next"] = sides["acknowledged"] = rng.integers(1, 1 << 32, len(sides))
    sides["window"] = USUAL_WINDOW
    _postpone_fins(rows, templates, side_of, len(sides))
    segments = np.zeros(len(rows), _SEGMENT)
    _count_acks_to_come(rows, templates, side_of, time, np.zeros(len(sides), _LOOK_AHEAD), segments)
    _number(rows, templates, side_of, time, sides, segments)


def _postpone_fins(rows: Records, templates: Records, side_of: Integers, sides: int) -> None:
    """The donor's retransmissions are new data here, so move each FIN to its side's last data."""
    flags = rows["tcp_flags"]
    segments = (rows["transport"] == TCP) & (side_of != NOTHING)
    data = np.flatnonzero(segments & (rows["payload_length"] > 0) & ~templates["probe"])
    last_data = np.full(sides, NOTHING)
    np.maximum.at(last_data, side_of[data], data)
    fins = np.flatnonzero(segments & (flags & FIN > 0))
    early = fins[fins < last_data[side_of[fins]]]
    flags[early] ^= FIN
    flags[last_data[side_of[early]]] |= FIN


@kernel
def _is_bare(row: Record) -> bool:
    return bool(row.payload_length == 0 and not row.tcp_flags & (SYN | FIN | RST))


@kernel
def _count_acks_to_come(
    rows: Records,
    templates: Records,
    side_of: Integers,
    time: Floats,
    look_ahead: Records,
    segments: Records,
) -> None:
    """Look ahead, so that each acknowledgement can leave something for those that follow."""
    for number in range(len(rows) - 1, -1, -1):
        row, template = rows[number], templates[number]
        if row.transport != TCP or side_of[number] < 0:
            continue
        ahead = look_ahead[side_of[number]]
        if ahead.time - time[number] > PAUSE:
            ahead.acks_to_come = 0
        segments[number].acks_to_come, ahead.time = ahead.acks_to_come, time[number]
        if template.probe or not _is_bare(row):
            look_ahead[side_of[number] ^ 1].acks_to_come = 0
        elif not template.window_update:
            ahead.acks_to_come += 1


@kernel
def _number(
    rows: Records,
    templates: Records,
    side_of: Integers,
    time: Floats,
    sides: Records,
    segments: Records,
) -> None:
    for number in range(len(rows)):
        row, template = rows[number], templates[number]
        if row.transport != TCP or side_of[number] < 0:
            continue
        own, peer = sides[side_of[number]], sides[side_of[number] ^ 1]
        if own.finished and not own.in_flight:  # Its FIN has arrived.
            row.tcp_flags &= ~FIN
        before = peer.acknowledged
        if row.tcp_flags & ACK:
            _acknowledge(peer, template.unacknowledged, segments[number].acks_to_come, segments)
            if _is_bare(row) and peer.acknowledged == before:
                _acknowledge_least(peer, segments[number].acks_to_come, segments)
            row.ack, row.ts_echo = peer.acknowledged, peer.ts_value

        duplicate_ack = _is_bare(row) and own.has_sent and peer.acknowledged == before
        idle = time[number] - max(own.last_time, peer.last_time) > PAUSE
        own.probing = own.has_sent and (
            template.probe or (duplicate_ack and idle and not peer.probing)
        )
        _choose_window(row, template, own, duplicate_ack, own.probing or peer.probing)
        row.seq = own.next - 1 if own.probing else _send(row, number, own, segments)
        own.has_sent, own.last_time = True, time[number]
        own.ts_value = row.ts_value or own.ts_value
        peer.probing = False


@kernel
def _choose_window(
    row: Record, template: Record, own: Record, duplicate_ack: bool, keep_alive: bool
) -> None:
    """The donor's window, unless it would suggest a stall or a loss that did not happen here."""
    stalled = row.window == 0 and not row.tcp_flags & RST
    if stalled or (duplicate_ack and keep_alive and not template.window_update):
        row.window = own.window
    if duplicate_ack and not keep_alive and row.window == own.window:
        row.window = row.window - 1 or 2
    own.window = row.window


@kernel
def _acknowledge(peer: Record, bytes_left: int, segments_left: int, segments: Records) -> None:
    """Accept whole segments, as long as that leaves enough in flight. A SYN never waits."""
    while peer.in_flight:
        end = segments[peer.oldest].end
        spare = end <= peer.next - bytes_left and peer.in_flight > segments_left
        if not spare and end != peer.first + 1:
            break
        _accept(peer, end, segments)


@kernel
def _acknowledge_least(peer: Record, acks_to_come: int, segments: Records) -> None:
    """Accept the oldest segment; or a share of the bytes, if more ACKs than segments are left."""
    if peer.in_flight > acks_to_come:
        _accept(peer, segments[peer.oldest].end, segments)
    elif peer.in_flight:
        share = max((peer.next - peer.acknowledged) // (acks_to_come + 1), 1)
        _accept(peer, peer.acknowledged + share, segments)


@kernel
def _accept(peer: Record, end: int, segments: Records) -> None:
    peer.acknowledged = end
    while peer.in_flight and segments[peer.oldest].end <= end:
        peer.oldest, peer.in_flight = segments[peer.oldest].next_in_flight, peer.in_flight - 1


@kernel
def _send(row: Record, number: int, own: Record, segments: Records) -> int:
    """The segment's sequence number. Only a SYN or FIN is ever sent again."""
    length = row.payload_length + (row.tcp_flags & (SYN | FIN) > 0)
    start: int = own.next
    if row.tcp_flags & SYN and own.has_sent:
        start = own.first
    elif own.finished:
        start -= length
    elif length and not row.tcp_flags & RST:
        own.next += length
        own.finished = row.tcp_flags & FIN > 0
        segments[number].end = own.next
        if own.in_flight:
            segments[own.newest].next_in_flight = number
        else:
            own.oldest = number
        own.newest, own.in_flight = number, own.in_flight + 1
    return start
