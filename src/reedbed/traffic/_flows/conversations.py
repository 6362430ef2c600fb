"""Decide which conversation each packet belongs to.

A disguise shuffles and splices the donor's exchanges, so its flows arrive in pieces. Each packet
continues the conversation that has just imitated its predecessor in the donor, or else joins the
best one that can carry it, or else opens a new one. If more follows a FIN or RST, that flag is
cleared afterwards. docs/methods/packets.md lists the rules.
"""

import numpy as np

from reedbed._capture.records import ACK, FIN, RST, SYN, TCP, Record, Records, record_type
from reedbed._core.arrays import Floats, Integers
from reedbed._core.kernels import kernel
from reedbed.traffic._flows.groups import NOTHING
from reedbed.traffic._flows.header_model import FLOW_NUMBERS, PAUSE

_CONVERSATION = record_type(
    [
        ("last_row", "i8"),  # The donor row that its latest packet imitates...
        ("last_time", "f8"),  # ...and when that was.
        ("reopened_at", "i8"),  # Any close before this packet is void.
        ("syn_pending", "?"),  # Its SYN has had no answer.
        ("established", "?"),  # It has carried something other than a SYN.
        ("closed", "?"),
    ]
)
# Entry n holds the latest conversation at donor row n, in channel, service and family n, and the
# one in family n whose SYN is unanswered.
_LATEST = record_type(
    [(name, "i8") for name in ("at_row", "in_channel", "in_service", "in_family", "syn_pending")]
)


def join_conversations(templates: Records, donor_rows: Integers, time: Floats) -> Integers:
    """Number each TCP or UDP packet's conversation, and correct the templates' flags to suit."""
    numbers = (donor_rows, *(templates[name] for name in FLOW_NUMBERS))
    latest = np.full(max(column.max(initial=0) for column in numbers) + 1, NOTHING, _LATEST)
    conversations = np.zeros(len(templates), _CONVERSATION)
    joined = np.full(len(templates), NOTHING)
    _join(templates, donor_rows, time, latest, conversations, joined)

    too_early = (joined != NOTHING) & (
        np.arange(len(templates)) < conversations["reopened_at"][joined]
    )
    flags = templates["tcp_flags"]
    too_early &= flags & (FIN | RST) > 0
    flags[too_early] = flags[too_early] & ~np.uint16(FIN | RST) | ACK
    return joined


@kernel
def _join(
    templates: Records,
    donor_rows: Integers,
    time: Floats,
    latest: Records,
    conversations: Records,
    joined: Integers,
) -> None:
    count = 0
    for number in range(len(templates)):
        packet = templates[number]
        if packet.channel == NOTHING:
            continue
        chosen = _continued(packet, latest, conversations)
        if chosen == NOTHING and not packet.opens:
            chosen = _best_fit(packet, time[number], latest, conversations)
            if chosen != NOTHING and conversations[chosen].closed:
                stale = time[number] - conversations[chosen].last_time > PAUSE
                if stale or not packet.closing:
                    conversations[chosen].closed, conversations[chosen].reopened_at = False, number
        if chosen == NOTHING:
            chosen, count = count, count + 1
            conversations[chosen].syn_pending = packet.opens and packet.transport == TCP
        if conversations[chosen].syn_pending and not packet.from_client:
            _complete_handshake(packet, conversations[chosen])
        joined[number] = chosen
        conversations[chosen].last_row = donor_rows[number]
        conversations[chosen].last_time = time[number]
        _record_latest(packet, chosen, latest, conversations[chosen])


@kernel
def _continued(packet: Record, latest: Records, conversations: Records) -> int:
    """The conversation that has just done what the donor did before this packet."""
    if packet.previous == NOTHING or latest[packet.previous].at_row == NOTHING:
        return NOTHING
    chosen: int = latest[packet.previous].at_row
    conversation = conversations[chosen]
    if conversation.last_row != packet.previous or (conversation.closed and not packet.closing):
        return NOTHING
    if packet.tcp_flags & SYN and conversation.established:
        if packet.opens:
            return NOTHING
        packet.tcp_flags = ACK  # The handshake is over.
    return chosen


@kernel
def _best_fit(packet: Record, now: float, latest: Records, conversations: Records) -> int:
    """The conversation for a packet that continues none: NOTHING if it needs a new one."""
    syn_pending: int = latest[packet.family].syn_pending
    if packet.tcp_flags & SYN:
        if syn_pending != NOTHING and conversations[syn_pending].syn_pending:
            return syn_pending
        packet.tcp_flags = ACK  # There is no SYN for it to answer.
    in_channel: int = latest[packet.channel].in_channel
    in_service: int = latest[packet.service].in_service
    in_family: int = latest[packet.family].in_family
    if not packet.after_pause:
        for chosen in (in_service, in_family):
            active = chosen != NOTHING and now - conversations[chosen].last_time <= PAUSE
            if active and (packet.closing or not conversations[chosen].closed):
                return chosen
    if in_channel == NOTHING and packet.predates:
        return NOTHING
    if in_channel != NOTHING and not conversations[in_channel].closed:
        return in_channel
    return in_service


@kernel
def _complete_handshake(packet: Record, conversation: Record) -> None:
    """The server's first packet answers the SYN, unless it is a reset."""
    if packet.tcp_flags & RST:
        return
    conversation.syn_pending = False
    if packet.payload_length == 0 and not packet.tcp_flags & (SYN | FIN):
        packet.tcp_flags = SYN | ACK


@kernel
def _record_latest(packet: Record, chosen: int, latest: Records, conversation: Record) -> None:
    if conversation.last_row != NOTHING:
        latest[conversation.last_row].at_row = chosen
    if not packet.tcp_flags & SYN:
        conversation.established = True
    if packet.tcp_flags & (FIN | RST):
        conversation.closed = True
    if conversation.syn_pending:  # It carries nothing until it is answered, nor ever if refused.
        latest[packet.family].syn_pending = NOTHING if conversation.closed else chosen
    else:
        latest[packet.channel].in_channel = latest[packet.service].in_service = chosen
        latest[packet.family].in_family = chosen
