"""Turn disguised traces into header records.

For each device: choose a template for every packet, join the packets into conversations, then fill
in lengths, ports, counters, sequence numbers and addresses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reedbed._capture.addresses import format_address
from reedbed._capture.layers.link import ETHERNET_LENGTH
from reedbed._capture.records import NANOSECONDS, TCP, Packets, Records, blank_rows
from reedbed._core.arrays import Floats, Integers
from reedbed._core.errors import InputError
from reedbed.traffic._flows import counters
from reedbed.traffic._flows.address_allocation import AddressAllocator, group_mac
from reedbed.traffic._flows.conversations import join_conversations
from reedbed.traffic._flows.default_headers import default_templates
from reedbed.traffic._flows.groups import NOTHING
from reedbed.traffic._flows.header_model import ADDRESS_COLUMNS, COPIED_FIELDS, HeaderModel, Role
from reedbed.traffic._flows.sequencing import number_segments
from reedbed.traffic._flows.sizing import ARP_REPLY, replace_undersized, set_lengths
from reedbed.traffic._traces.trace import Trace


@dataclass(frozen=True, eq=False)
class DeviceTrace:
    """A disguised trace, and what is known of how its donor would have sent it."""

    trace: Trace
    headers: HeaderModel | None = None
    rows: Integers | None = None  # The donor row that each packet imitates, or -1.
    identity: np.random.Generator | None = None  # Draws its addresses, if they are to last.


@dataclass(frozen=True, eq=False)
class SyntheticCapture:
    """Every device's packets in time order. One device's keep the order of its trace."""

    records: Packets
    device: Integers  # Which device each record belongs to.
    macs: list[str]
    ips: list[str]


def synthesize(
    devices: Sequence[DeviceTrace],
    *,
    rng: np.random.Generator,
    taken: Packets | None = None,
    network: np.random.Generator | None = None,
) -> SyntheticCapture:
    """Make one header record of each packet, with its exact time, size and direction.

    The devices share one made-up network, which reuses no address of `taken`. `network` draws it,
    if it is to last.
    """
    allocator = AddressAllocator(set() if taken is None else set(taken.addresses), network or rng)
    parts = [_synthesize_device(device, allocator, rng) for device in devices]
    merged = Packets.join(parts)
    order = np.argsort(merged["time"], kind="stable")
    return SyntheticCapture(
        merged.take(order),
        np.repeat(np.arange(len(parts)), [len(part) for part in parts])[order],
        [format_address(part.addresses[Role.DEVICE_MAC]) for part in parts],
        [format_address(part.addresses[Role.DEVICE_IPV4]) for part in parts],
    )


def _synthesize_device(
    device: DeviceTrace, allocator: AddressAllocator, rng: np.random.Generator
) -> Packets:
    trace, model = device.trace, device.headers or HeaderModel.unknown()
    templates, donor_rows = _choose_templates(trace, model, device.rows)
    time = np.ascontiguousarray(trace.time)
    conversation = join_conversations(templates, donor_rows, time)
    side_of = np.where(conversation == NOTHING, NOTHING, 2 * conversation + templates["sent"])

    rows = blank_rows(len(templates))
    rows["time"] = _nanoseconds(time)
    for name in (*COPIED_FIELDS, *ADDRESS_COLUMNS):
        rows[name] = templates[name]
    set_lengths(templates, rows)
    _set_ends(rows, templates, conversation, model.stacks, rng)
    counters.set_ip_ids(rows, templates, side_of, rng)
    counters.set_clocks(rows, templates, time, model.stacks, rng)
    counters.set_echo_numbers(rows, rng)
    number_segments(rows, templates, side_of, time, rng)
    return _addressed(rows, allocator.addresses(model.roles, device.identity))


def _choose_templates(
    trace: Trace, model: HeaderModel, imitated: Integers | None
) -> tuple[Records, Integers]:
    """Each packet's template, and the donor row that it comes from."""
    if trace.size.min(initial=ETHERNET_LENGTH) < ETHERNET_LENGTH:
        raise InputError(
            f"a packet of {trace.size.min()} bytes is too small to be an Ethernet frame",
            "Give sizes on the wire, headers included, or write a table instead of a capture",
        )
    donor_rows = np.full(len(trace), NOTHING)
    if imitated is not None and len(model.templates):
        donor = model.templates
        alike = (donor["size"][imitated] == trace.size) & (donor["sent"][imitated] == trace.sent)
        donor_rows[alike] = imitated[alike]
    known = donor_rows != NOTHING
    templates = np.empty(len(trace), model.templates.dtype)
    templates[known] = model.templates[donor_rows[known]]
    if not known.all():
        templates[~known] = default_templates(trace.take(~known), model)
    replace_undersized(templates)
    return templates, donor_rows


def _nanoseconds(time: Floats) -> Integers:
    """Rounded to microseconds, which is all that a float of epoch seconds holds."""
    return np.rint(time * 1e6).astype(np.int64) * (NANOSECONDS // 1_000_000)


def _set_ends(
    rows: Records,
    templates: Records,
    conversation: Integers,
    stacks: Records,
    rng: np.random.Generator,
) -> None:
    """A conversation's first packet settles its ports and, for TCP, its peer."""
    members = np.flatnonzero(conversation != NOTHING)
    openers = templates[members[np.unique(conversation[members], return_index=True)[1]]]
    client = counters.choose_client_ports(openers, stacks, rng)[conversation[members]]
    service, from_client = templates["service_port"][members], templates["from_client"][members]
    rows["src_port"][members] = np.where(from_client, client, service)
    rows["dst_port"][members] = np.where(from_client, service, client)

    segments = members[templates["transport"][members] == TCP]
    opened = conversation[segments]
    same_way = templates["sent"][segments] == openers["sent"][opened]
    for layer in ("mac", "ip"):
        source, destination = openers[f"src_{layer}"][opened], openers[f"dst_{layer}"][opened]
        rows[f"src_{layer}"][segments] = np.where(same_way, source, destination)
        rows[f"dst_{layer}"][segments] = np.where(same_way, destination, source)


def _addressed(rows: Records, addresses: list[bytes]) -> Packets:
    """Add the addresses that follow from others: ARP's, and the MACs of multicast groups."""
    arp = rows["arp_operation"] > 0
    rows["arp_src_mac"] = rows["src_mac"] * arp
    rows["arp_dst_mac"] = rows["dst_mac"] * (rows["arp_operation"] == ARP_REPLY)
    carriers = [group_mac(address) for address in addresses]
    multicast = np.array([bool(mac) for mac in carriers])[rows["dst_ip"]] & ~arp
    rows["dst_mac"][multicast] = len(addresses) + rows["dst_ip"][multicast]
    return Packets(rows, [*addresses, *carriers])
