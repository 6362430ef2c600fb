"""Follow a donor's TCP and UDP flows, to learn the part that each packet plays in its own.

Flows are also grouped, from narrow to wide, into channels, services and families. When a replayed
packet has no flow to continue, `conversations` looks for one in those groups.
"""

import numpy as np

from reedbed._capture.records import ACK, FIN, NANOSECONDS, RST, SYN, TCP, Records
from reedbed._core.arrays import Integers, Mask
from reedbed._core.kernels import kernel
from reedbed.traffic._flows.groups import NOTHING, group_by, previous_in, running_total, total_in
from reedbed.traffic._flows.header_model import FIRST_UNPRIVILEGED_PORT, LAST_PORT, PAUSE, Role

LONG_LIVED = 120.0  # Seconds. A flow that lives longer is one that the device keeps open.
MOST_IN_FLIGHT = 1 << 20  # Bytes. More than this is a gap in the recording.


def follow_flows(rows: Records, templates: Records) -> Integers:
    """Fill in the flow fields of `templates`, and return each packet's flow."""
    sent, tcp, flags = templates["sent"], rows["transport"] == TCP, rows["tcp_flags"]
    syns = flags & (SYN | ACK) == SYN
    templates["from_client"] = from_client = _is_from_client(rows, sent)
    templates["service_port"] = service_port = np.where(
        from_client, rows["dst_port"], rows["src_port"]
    )
    client_port = np.where(from_client, rows["src_port"], rows["dst_port"])
    fixed = (client_port < FIRST_UNPRIVILEGED_PORT) | (client_port == service_port)
    templates["client_port"] = np.where(fixed, client_port, 0)

    # A UDP flow has no one peer: whoever likes may answer a broadcast.
    peer = np.where(sent, templates["dst_ip"], templates["src_ip"]) * tcp
    kind = group_by(tcp, rows["ip_version"], sent == from_client, service_port)
    flow = _split_at_new_syns(group_by(kind, peer, client_port), syns, rows)
    templates["previous"] = previous = previous_in(flow)
    first = previous == NOTHING
    silence = np.where(first, 0, rows["time"] - rows["time"][previous]) / NANOSECONDS
    long_lived = total_in(silence, flow) > LONG_LIVED

    templates["opens"] = np.where(tcp, syns, first & ~long_lived)
    templates["predates"] = total_in(syns, flow) == 0
    templates["after_pause"] = first | (silence > PAUSE)
    templates["closing"] = running_total(flags & (FIN | RST) > 0, flow) > 0
    stamped = total_in(templates["timestamps"] & (flags & SYN == 0), flow) > 0
    router = np.where(sent, templates["dst_mac"], templates["src_mac"]) == Role.ROUTER_MAC
    templates["family"] = group_by(kind, stamped, router & tcp, (flow + 1) * (long_lived & ~tcp))
    templates["service"] = group_by(templates["family"], long_lived)
    templates["channel"] = group_by(
        templates["service"], peer, (flow + 1) * (templates["predates"] & long_lived)
    )
    _compare_sequence_numbers(rows, 2 * flow + sent, templates)
    return flow


def _is_from_client(rows: Records, sent: Mask) -> Mask:
    """The service port is the one that a SYN goes to; else the privileged one; else the busier.

    The busier is the one used with more other ports. In a tie, the device is the client.
    """
    ports = np.array([rows["src_port"], rows["dst_port"]], np.int64)
    # A port is known by its number, its protocol and which end has it.
    source, destination = ports << 2 | (rows["transport"] == TCP) << 1 | [sent, ~sent]
    places = (LAST_PORT + 1) << 2
    handshake = rows["tcp_flags"] & (SYN | ACK)
    gets_syn = np.zeros(places, np.bool_)
    gets_syn[destination[handshake == SYN]] = gets_syn[source[handshake == SYN | ACK]] = True
    pairs = np.unique(np.minimum(source, destination) * places + np.maximum(source, destination))
    partners = np.bincount(np.concatenate(np.divmod(pairs, places)), minlength=places)
    privileged = np.arange(places) >> 2 < FIRST_UNPRIVILEGED_PORT
    score = (2 * gets_syn + privileged) * places + partners
    return np.where(score[source] == score[destination], sent, score[source] < score[destination])


def _split_at_new_syns(ends: Integers, syns: Mask, rows: Records) -> Integers:
    """A SYN that repeats no earlier one starts a new flow, even between the same ports."""
    previous, numbers = previous_in(ends[syns]), rows["seq"][syns]
    new = syns.copy()
    new[syns] = (previous == NOTHING) | (numbers != numbers[previous])
    return group_by(ends, running_total(new, ends))


@kernel
def _compare_sequence_numbers(rows: Records, sides: Integers, templates: Records) -> None:
    """Find the keep-alives and window updates, and how far behind each acknowledgement is."""
    reached, latest = np.full(2 * len(rows), NOTHING), np.full(2 * len(rows), NOTHING)
    for number in range(len(rows)):
        row, template, side = rows[number], templates[number], sides[number]
        if row.transport != TCP:
            continue
        if reached[side] != NOTHING and not row.tcp_flags & (SYN | FIN | RST):
            template.probe = row.payload_length <= 1 and _lead(reached[side], row.seq) == 1
            before = rows[latest[side]]
            same_ack = row.payload_length == 0 and row.ack == before.ack
            template.window_update = same_ack and row.window != before.window
        latest[side] = number
        end = (row.seq + row.payload_length + (row.tcp_flags & (SYN | FIN) > 0)) & 0xFFFFFFFF
        if reached[side] == NOTHING or _lead(end, reached[side]) > 0:
            reached[side] = end
        if reached[side ^ 1] != NOTHING and row.tcp_flags & ACK:
            in_flight = _lead(reached[side ^ 1], row.ack)
            template.unacknowledged = in_flight if 0 < in_flight < MOST_IN_FLIGHT else 0


@kernel
def _lead(number: int, other: int) -> int:
    """How far one sequence number is past another, allowing for the wrap."""
    return ((number - other + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)
