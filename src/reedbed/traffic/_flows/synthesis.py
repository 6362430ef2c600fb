"""Turn disguised traces into header records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reedbed._capture.addresses import format_address
from reedbed._capture.layers.link import ETHERNET_LENGTH
from reedbed._capture.records import NANOSECONDS, TCP, Packets, Rows, blank_rows
from reedbed._core.arrays import Floats, Integers
from reedbed._core.errors import InputError
from reedbed.traffic._flows import counters
from reedbed.traffic._flows.address_allocation import Network, group_mac
from reedbed.traffic._flows.conversations import join_conversations
from reedbed.traffic._flows.default_headers import stand_in
from reedbed.traffic._flows.groups import NOTHING
from reedbed.traffic._flows.header_model import PARTS, TRAITS, Habits, Role
from reedbed.traffic._flows.sequencing import number_segments
from reedbed.traffic._flows.sizing import ARP_REPLY, replace_cramped, set_lengths
from reedbed.traffic._traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Imitation:
    """A disguised trace, and what is known of how its donor would have sent it."""

    trace: Trace
    habits: Habits | None = None
    rows: Integers | None = None  # The donor row that each packet imitates, or -1.


@dataclass(frozen=True, eq=False)
class Woven:
    """Every device's packets in time order. One device's keep the order of its trace."""

    records: Packets
    device: Integers  # Which imitation each record belongs to.
    macs: list[str]
    ips: list[str]


def weave(
    imitations: Sequence[Imitation], *, rng: np.random.Generator, taken: Packets | None = None
) -> Woven:
    """Make one header record of each packet, with its exact time, size and direction.

    The devices share one made-up network, which reuses no address of `taken`.
    """
    network = Network(set() if taken is None else set(taken.addresses), rng)
    devices = [_weave_device(imitation, network, rng) for imitation in imitations]
    merged = Packets.join(devices)
    order = np.argsort(merged["time"], kind="stable")
    return Woven(
        merged.take(order),
        np.repeat(np.arange(len(devices)), [len(device) for device in devices])[order],
        [format_address(device.addresses[Role.DEVICE_MAC]) for device in devices],
        [format_address(device.addresses[Role.DEVICE_IPV4]) for device in devices],
    )


def _weave_device(imitation: Imitation, network: Network, rng: np.random.Generator) -> Packets:
    trace, habits = imitation.trace, imitation.habits or Habits.unknown()
    plan, donor_rows = _plan(trace, habits, imitation.rows)
    time = np.ascontiguousarray(trace.time)
    conversation = join_conversations(plan, donor_rows, time)
    side_of = np.where(conversation == NOTHING, NOTHING, 2 * conversation + plan["sent"])

    rows = blank_rows(len(plan))
    rows["time"] = _nanoseconds(time)
    for name in (*TRAITS, *PARTS):
        rows[name] = plan[name]
    set_lengths(plan, rows)
    _set_ends(rows, plan, conversation, habits.stacks, rng)
    counters.set_ip_ids(rows, plan, side_of, rng)
    counters.set_clocks(rows, plan, time, habits.stacks, rng)
    counters.set_echo_numbers(rows, rng)
    number_segments(rows, plan, side_of, time, rng)
    return _addressed(rows, network.addresses(habits.cast["role"].tolist()))


def _plan(trace: Trace, habits: Habits, imitated: Integers | None) -> tuple[Rows, Integers]:
    """Each packet's habit, and the donor row that it comes from."""
    if trace.size.min(initial=ETHERNET_LENGTH) < ETHERNET_LENGTH:
        raise InputError(
            f"a packet of {trace.size.min()} bytes is too small to be an Ethernet frame",
            "Give sizes on the wire, headers included, or write a table instead of a capture",
        )
    donor_rows = np.full(len(trace), NOTHING)
    if imitated is not None and len(habits.packets):
        donor = habits.packets
        alike = (donor["size"][imitated] == trace.size) & (donor["sent"][imitated] == trace.sent)
        donor_rows[alike] = imitated[alike]
    known = donor_rows != NOTHING
    plan = np.empty(len(trace), habits.packets.dtype)
    plan[known] = habits.packets[donor_rows[known]]
    if not known.all():
        plan[~known] = stand_in(trace.take(~known), habits)
    replace_cramped(plan)
    return plan, donor_rows


def _nanoseconds(time: Floats) -> Integers:
    """Rounded to microseconds, which is all that a float of epoch seconds holds."""
    return np.rint(time * 1e6).astype(np.int64) * (NANOSECONDS // 1_000_000)


def _set_ends(
    rows: Rows, plan: Rows, conversation: Integers, stacks: Rows, rng: np.random.Generator
) -> None:
    """A conversation's first packet settles its ports and, for TCP, its peer."""
    members = np.flatnonzero(conversation != NOTHING)
    openers = plan[members[np.unique(conversation[members], return_index=True)[1]]]
    client = counters.choose_client_ports(openers, stacks, rng)[conversation[members]]
    service, from_client = plan["service_port"][members], plan["from_client"][members]
    rows["src_port"][members] = np.where(from_client, client, service)
    rows["dst_port"][members] = np.where(from_client, service, client)

    segments = members[plan["transport"][members] == TCP]
    opened = conversation[segments]
    same_way = plan["sent"][segments] == openers["sent"][opened]
    for layer in ("mac", "ip"):
        source, destination = openers[f"src_{layer}"][opened], openers[f"dst_{layer}"][opened]
        rows[f"src_{layer}"][segments] = np.where(same_way, source, destination)
        rows[f"dst_{layer}"][segments] = np.where(same_way, destination, source)


def _addressed(rows: Rows, addresses: list[bytes]) -> Packets:
    """Add the addresses that follow from others: ARP's, and the MACs of multicast groups."""
    arp = rows["arp_operation"] > 0
    rows["arp_src_mac"] = rows["src_mac"] * arp
    rows["arp_dst_mac"] = rows["dst_mac"] * (rows["arp_operation"] == ARP_REPLY)
    carriers = [group_mac(address) for address in addresses]
    multicast = np.array([bool(mac) for mac in carriers])[rows["dst_ip"]] & ~arp
    rows["dst_mac"][multicast] = len(addresses) + rows["dst_ip"][multicast]
    return Packets(rows, [*addresses, *carriers])
