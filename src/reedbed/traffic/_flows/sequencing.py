"""Give TCP segments sequence numbers, acknowledgements and echoes that agree with each other."""

import numpy as np

from reedbed._capture.records import ACK, FIN, RST, SYN, TCP, Row, Rows
from reedbed._core.arrays import Floats, Integers
from reedbed._core.kernels import kernel
from reedbed.traffic._flows.groups import NOTHING
from reedbed.traffic._flows.header_model import PAUSE

USUAL_WINDOW = 8192

# One direction of a connection. Its numbers are wider than TCP's, and wrap only when written.
_SIDE = np.dtype(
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
        ("spoken", "?"),
        ("probing", "?"),  # Its last packet was a keep-alive, which has had no answer.
        ("finished", "?"),
    ],
    align=True,
)
_SEGMENT = np.dtype(
    [
        ("end", "i8"),
        ("follower", "i8"),
        ("owed", "i8"),  # Acknowledgements that its side sends next, before any more data comes.
    ]
)
_DEBT = np.dtype([("owed", "i8"), ("time", "f8")])


def number_segments(
    rows: Rows, plan: Rows, side_of: Integers, time: Floats, rng: np.random.Generator
) -> None:
    """Fill in `seq`, `ack` and `ts_echo`. Sides 2n and 2n + 1 make up one connection."""
    sides = np.zeros((side_of.max(initial=0) | 1) + 1, _SIDE)
    sides["first"] = sides["next"] = sides["acknowledged"] = rng.integers(1, 1 << 32, len(sides))
    sides["window"] = USUAL_WINDOW
    _postpone_fins(rows, plan, side_of, len(sides))
    segments = np.zeros(len(rows), _SEGMENT)
    _count_owed(rows, plan, side_of, time, np.zeros(len(sides), _DEBT), segments)
    _number(rows, plan, side_of, time, sides, segments)


def _postpone_fins(rows: Rows, plan: Rows, side_of: Integers, sides: int) -> None:
    """What the donor sent again is new data here, so a FIN must wait for its side's last."""
    flags = rows["tcp_flags"]
    segments = (rows["transport"] == TCP) & (side_of != NOTHING)
    data = np.flatnonzero(segments & (rows["payload_length"] > 0) & ~plan["probe"])
    last_data = np.full(sides, NOTHING)
    np.maximum.at(last_data, side_of[data], data)
    fins = np.flatnonzero(segments & (flags & FIN > 0))
    early = fins[fins < last_data[side_of[fins]]]
    flags[early] ^= FIN
    flags[last_data[side_of[early]]] |= FIN


@kernel
def _is_bare(row: Row) -> bool:
    return bool(row.payload_length == 0 and not row.tcp_flags & (SYN | FIN | RST))


@kernel
def _count_owed(
    rows: Rows, plan: Rows, side_of: Integers, time: Floats, debts: Rows, segments: Rows
) -> None:
    """Look ahead, so that each acknowledgement can leave something for those that follow."""
    for number in range(len(rows) - 1, -1, -1):
        row, habit = rows[number], plan[number]
        if row.transport != TCP or side_of[number] < 0:
            continue
        debt = debts[side_of[number]]
        if debt.time - time[number] > PAUSE:
            debt.owed = 0
        segments[number].owed, debt.time = debt.owed, time[number]
        if habit.probe or not _is_bare(row):
            debts[side_of[number] ^ 1].owed = 0
        elif not habit.window_update:
            debt.owed += 1


@kernel
def _number(
    rows: Rows, plan: Rows, side_of: Integers, time: Floats, sides: Rows, segments: Rows
) -> None:
    for number in range(len(rows)):
        row, habit = rows[number], plan[number]
        if row.transport != TCP or side_of[number] < 0:
            continue
        own, peer = sides[side_of[number]], sides[side_of[number] ^ 1]
        if own.finished and not own.in_flight:  # Its FIN has arrived.
            row.tcp_flags &= ~FIN
        before = peer.acknowledged
        if row.tcp_flags & ACK:
            _acknowledge(peer, habit.unacknowledged, segments[number].owed, segments)
            if _is_bare(row) and peer.acknowledged == before:
                _acknowledge_something(peer, segments[number].owed, segments)
            row.ack, row.ts_echo = peer.acknowledged, peer.ts_value

        no_news = _is_bare(row) and own.spoken and peer.acknowledged == before
        idle = time[number] - max(own.last_time, peer.last_time) > PAUSE
        own.probing = own.spoken and (habit.probe or (no_news and idle and not peer.probing))
        _choose_window(row, habit, own, no_news, own.probing or peer.probing)
        row.seq = own.next - 1 if own.probing else _send(row, number, own, segments)
        own.spoken, own.last_time = True, time[number]
        own.ts_value = row.ts_value or own.ts_value
        peer.probing = False


@kernel
def _choose_window(row: Row, habit: Row, own: Row, no_news: bool, keep_alive: bool) -> None:
    """The donor's, unless it would tell of a stall or a loss that did not happen here."""
    stalled = row.window == 0 and not row.tcp_flags & RST
    if stalled or (no_news and keep_alive and not habit.window_update):
        row.window = own.window
    if no_news and not keep_alive and row.window == own.window:
        row.window = row.window - 1 or 2
    own.window = row.window


@kernel
def _acknowledge(peer: Row, bytes_left: int, segments_left: int, segments: Rows) -> None:
    """Accept whole segments, as long as that leaves enough in flight. A SYN never waits."""
    while peer.in_flight:
        end = segments[peer.oldest].end
        spare = end <= peer.next - bytes_left and peer.in_flight > segments_left
        if not spare and end != peer.first + 1:
            break
        _accept(peer, end, segments)


@kernel
def _acknowledge_something(peer: Row, owed: int, segments: Rows) -> None:
    """The oldest segment; or a share of the bytes, where acknowledgements outnumber segments."""
    if peer.in_flight > owed:
        _accept(peer, segments[peer.oldest].end, segments)
    elif peer.in_flight:
        share = max((peer.next - peer.acknowledged) // (owed + 1), 1)
        _accept(peer, peer.acknowledged + share, segments)


@kernel
def _accept(peer: Row, end: int, segments: Rows) -> None:
    peer.acknowledged = end
    while peer.in_flight and segments[peer.oldest].end <= end:
        peer.oldest, peer.in_flight = segments[peer.oldest].follower, peer.in_flight - 1


@kernel
def _send(row: Row, number: int, own: Row, segments: Rows) -> int:
    """The segment's sequence number. Only a SYN or FIN is ever sent again."""
    length = row.payload_length + (row.tcp_flags & (SYN | FIN) > 0)
    start: int = own.next
    if row.tcp_flags & SYN and own.spoken:
        start = own.first
    elif own.finished:
        start -= length
    elif length and not row.tcp_flags & RST:
        own.next += length
        own.finished = row.tcp_flags & FIN > 0
        segments[number].end = own.next
        if own.in_flight:
            segments[own.newest].follower = number
        else:
            own.oldest = number
        own.newest, own.in_flight = number, own.in_flight + 1
    return start
