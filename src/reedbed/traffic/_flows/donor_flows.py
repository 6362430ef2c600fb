"""Follow a donor's TCP and UDP flows, to learn the part that each packet plays in its own."""

import numpy as np

from reedbed._capture.records import ACK, FIN, NANOSECONDS, RST, SYN, TCP, Rows
from reedbed._core.arrays import Integers, Mask
from reedbed._core.kernels import kernel
from reedbed.traffic._flows.groups import NOTHING, group_by, previous_in, running_total, total_in
from reedbed.traffic._flows.header_model import FIRST_UNPRIVILEGED_PORT, LAST_PORT, PAUSE, Role

LASTING = 120.0  # Seconds. A flow that lives longer is one that the device keeps open.
MOST_IN_FLIGHT = 1 << 20  # Bytes. More than this is a gap in the recording.


def follow_flows(rows: Rows, habits: Rows) -> Integers:
    """Fill in the flow fields of `habits`, and return each packet's flow."""
    sent, tcp, flags = habits["sent"], rows["transport"] == TCP, rows["tcp_flags"]
    calls = flags & (SYN | ACK) == SYN
    habits["from_client"] = from_client = _is_from_client(rows, sent)
    habits["service_port"] = service_port = np.where(
        from_client, rows["dst_port"], rows["src_port"]
    )
    client_port = np.where(from_client, rows["src_port"], rows["dst_port"])
    fixed = (client_port < FIRST_UNPRIVILEGED_PORT) | (client_port == service_port)
    habits["client_port"] = np.where(fixed, client_port, 0)

    # A UDP flow has no one peer: whoever likes may answer a broadcast.
    peer = np.where(sent, habits["dst_ip"], habits["src_ip"]) * tcp
    kind = group_by(tcp, rows["ip_version"], sent == from_client, service_port)
    flow = _split_at_new_calls(group_by(kind, peer, client_port), calls, rows)
    habits["previous"] = previous = previous_in(flow)
    first = previous == NOTHING
    silence = np.where(first, 0, rows["time"] - rows["time"][previous]) / NANOSECONDS
    lasting = total_in(silence, flow) > LASTING

    habits["opens"] = np.where(tcp, calls, first & ~lasting)
    habits["predates"] = total_in(calls, flow) == 0
    habits["after_pause"] = first | (silence > PAUSE)
    habits["closing"] = running_total(flags & (FIN | RST) > 0, flow) > 0
    stamped = total_in(habits["timestamps"] & (flags & SYN == 0), flow) > 0
    router = np.where(sent, habits["dst_mac"], habits["src_mac"]) == Role.ROUTER_MAC
    habits["family"] = group_by(kind, stamped, router & tcp, (flow + 1) * (lasting & ~tcp))
    habits["service"] = group_by(habits["family"], lasting)
    habits["channel"] = group_by(
        habits["service"], peer, (flow + 1) * (habits["predates"] & lasting)
    )
    _compare_sequence_numbers(rows, 2 * flow + sent, habits)
    return flow


def _is_from_client(rows: Rows, sent: Mask) -> Mask:
    """A service port is one that is called; or else privileged, or used with more other ports.

    Where nothing tells the two ports apart, the device is the client.
    """
    ports = np.array([rows["src_port"], rows["dst_port"]], np.int64)
    # A port is known by its number, its protocol and which end has it.
    source, destination = ports << 2 | (rows["transport"] == TCP) << 1 | [sent, ~sent]
    places = (LAST_PORT + 1) << 2
    handshake = rows["tcp_flags"] & (SYN | ACK)
    called = np.zeros(places, np.bool_)
    called[destination[handshake == SYN]] = called[source[handshake == SYN | ACK]] = True
    pairs = np.unique(np.minimum(source, destination) * places + np.maximum(source, destination))
    partners = np.bincount(np.concatenate(np.divmod(pairs, places)), minlength=places)
    privileged = np.arange(places) >> 2 < FIRST_UNPRIVILEGED_PORT
    merit = (2 * called + privileged) * places + partners
    return np.where(merit[source] == merit[destination], sent, merit[source] < merit[destination])


def _split_at_new_calls(ends: Integers, calls: Mask, rows: Rows) -> Integers:
    """A SYN that repeats no earlier one starts a new flow, even between the same ports."""
    previous, numbers = previous_in(ends[calls]), rows["seq"][calls]
    new = calls.copy()
    new[calls] = (previous == NOTHING) | (numbers != numbers[previous])
    return group_by(ends, running_total(new, ends))


@kernel
def _compare_sequence_numbers(rows: Rows, sides: Integers, habits: Rows) -> None:
    """Find the keep-alives and window updates, and how far behind each acknowledgement is."""
    reached, latest = np.full(2 * len(rows), NOTHING), np.full(2 * len(rows), NOTHING)
    for number in range(len(rows)):
        row, habit, side = rows[number], habits[number], sides[number]
        if row.transport != TCP:
            continue
        if reached[side] != NOTHING and not row.tcp_flags & (SYN | FIN | RST):
            habit.probe = row.payload_length <= 1 and _lead(reached[side], row.seq) == 1
            before = rows[latest[side]]
            same_ack = row.payload_length == 0 and row.ack == before.ack
            habit.window_update = same_ack and row.window != before.window
        latest[side] = number
        end = (row.seq + row.payload_length + (row.tcp_flags & (SYN | FIN) > 0)) & 0xFFFFFFFF
        if reached[side] == NOTHING or _lead(end, reached[side]) > 0:
            reached[side] = end
        if reached[side ^ 1] != NOTHING and row.tcp_flags & ACK:
            in_flight = _lead(reached[side ^ 1], row.ack)
            habit.unacknowledged = in_flight if 0 < in_flight < MOST_IN_FLIGHT else 0


@kernel
def _lead(number: int, other: int) -> int:
    """How far one sequence number is past another, allowing for the wrap."""
    return ((number - other + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)
