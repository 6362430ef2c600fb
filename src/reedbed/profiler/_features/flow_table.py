"""Two-way flows: packets in, the running statistics of each ended flow out, in bounded memory.

Flows lie in one array in the order in which they began, and a hash table finds the latest one of
each key. Nothing is removed until the array is full. Then the flows that have ended are handed over
and the rest move up, which costs little for each flow and does not depend on where chunks end.
"""

from collections.abc import Container, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from reedbed._capture import records
from reedbed._capture.address_table import HASH_MULTIPLIER, as_words
from reedbed._capture.addresses import format_address
from reedbed._capture.records import NANOSECONDS, NO_TIME, Packets, Record, Records, record_type
from reedbed._core.arrays import Floats, Indices, Integers, Mask
from reedbed._core.kernels import inlined, kernel
from reedbed.profiler._features.device_packets import (
    device_at,
    is_forwarded,
    roles_in,
    service_port,
)

IDLE_TIMEOUT, ACTIVE_TIMEOUT = 120 * NANOSECONDS, 1800 * NANOSECONDS  # As nfstream's.
CAPACITY = 1 << 17  # A power of two.
MOST_OPEN_SHARE = 0.75  # After making room; beyond it, the quietest flows end early.
FLOWS_A_PIECE = 1 << 13
MOST_ROUTERS = 1 << 12
TCP_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")  # From the lowest bit.
VLAN_NUMBER = 0xFFF
FORWARD, BACKWARD, BOTH = range(3)
TOTAL, SQUARES, LEAST, GREATEST = range(4)  # SQUARES are of the differences from the mean.

FLOW = record_type(
    [
        ("hash", "i8"),
        ("src", "i8", (3,)),  # Each address is its high word, low word and width in bytes.
        ("dst", "i8", (3,)),
        ("device", "i8", (3,)),
        ("time", "i8"),  # Of the first packet, or NO_TIME.
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("service_port", "u2"),
        ("vlan", "u2"),
        ("protocol", "u1"),
        ("outbound", "?"),  # Whether the device sent the first packet.
        ("multicast", "?"),
        ("ended", "?"),
        # The rest have an entry for FORWARD, for BACKWARD and, if there are three, for BOTH.
        ("ttl", "u1", (2,)),
        ("tcp_window", "u2", (2,)),
        ("packets", "i8", (3,)),
        ("first", "i8", (3,)),
        ("last", "i8", (3,)),
        ("payload", "i8", (2,)),
        ("size", "f8", (3, 4)),
        ("gap", "f8", (3, 4)),  # In seconds.
        ("flags", "u4", (2, len(TCP_FLAGS))),
    ]
)


class FlowTable:
    """The flows of the `wanted` devices, or of all, in one capture."""

    def __init__(self, wanted: Container[bytes] | None) -> None:
        self.packets = self.ended_early = 0  # Of the flows that were handed over.
        self._wanted = wanted
        self._flows = np.zeros(CAPACITY, FLOW)  # Memory is taken only as it is filled.
        self._slots = np.zeros(2 * CAPACITY, np.int32)  # Positions in `_flows`, plus 1.
        self._count = self._now = 0
        self._routers: dict[bytes, Integers] = {}  # Packets forwarded, and packets in all.

    def flows_in(self, chunks: Iterable[Packets]) -> Iterator[Records]:
        """Pieces of `FLOW` records, which together hold every flow."""
        for packets in chunks:
            yield from self._add(packets)
        yield from self._pieces(np.arange(self._count))

    def _add(self, packets: Packets) -> Iterator[Records]:
        """Take in a chunk, and yield the flows that are handed over to make room for it."""
        widths = np.array(list(map(len, packets.addresses)), np.int64)
        addresses = np.column_stack([as_words(packets.addresses), widths])
        roles, done = roles_in(packets, self._wanted), 0
        tallies = np.zeros((len(addresses), 2), np.int64)
        while True:
            done, self._count, self._now = _add_packets(
                packets.rows,
                done,
                addresses,
                *roles,
                tallies,
                self._flows,
                self._count,
                self._slots,
                self._now,
            )
            if done == len(packets):
                break
            yield from self._make_room()
        for position in np.flatnonzero(tallies[:, 1]).tolist():
            address = packets.addresses[position]
            if address in self._routers:
                self._routers[address] += tallies[position]
            elif tallies[position, 0] and len(self._routers) < MOST_ROUTERS:
                self._routers[address] = tallies[position].copy()

    def forwarded_shares(self) -> dict[str, float]:
        """For each device that has forwarded packets so far, their share of its packets."""
        return {format_address(mac): part / whole for mac, (part, whole) in self._routers.items()}

    def _make_room(self) -> Iterator[Records]:
        silence = np.abs(self._now - self._flows["last"][:, BOTH])
        ended = self._flows["ended"] | (silence >= IDLE_TIMEOUT)
        still_open = np.flatnonzero(~ended)
        if (excess := len(still_open) - int(MOST_OPEN_SHARE * len(ended))) > 0:
            ended[still_open[np.argsort(-silence[still_open], kind="stable")[:excess]]] = True
            self.ended_early += excess
        yield from self._pieces(np.flatnonzero(ended))
        self._slots[:] = 0
        self._count = _keep(np.flatnonzero(~ended), self._flows, self._slots)
        self._flows[self._count :].view(np.uint8)[:] = 0

    def _pieces(self, positions: Indices) -> Iterator[Records]:
        for first in range(0, len(positions), FLOWS_A_PIECE):
            piece = self._flows.take(positions[first : first + FLOWS_A_PIECE])
            self.packets += int(piece["packets"][:, BOTH].sum())
            yield piece


@kernel
def _keep(kept: Indices, flows: Records, slots: NDArray[np.int32]) -> int:
    for position in range(len(kept)):
        flows[position] = flows[kept[position]]
        slot = flows[position].hash & len(slots) - 1
        while slots[slot]:
            slot = slot + 1 & len(slots) - 1
        slots[slot] = position + 1
    return len(kept)


@kernel
def _add_packets(
    rows: Records,
    start: int,
    addresses: Integers,
    linked: Mask,
    is_device: Mask,
    is_group: Mask,
    is_public: Mask,
    tallies: Integers,
    flows: Records,
    count: int,
    slots: NDArray[np.int32],
    now: int,
) -> tuple[int, int, int]:
    """Stop when `flows` is full. Return the next row, the number of flows, and the time."""
    for number in range(start, len(rows)):
        row = rows[number]
        sender = device_at(row.src_mac, row.src_ip, linked[number], is_device)
        receiver = device_at(row.dst_mac, row.dst_ip, linked[number], is_device)
        if not row.ip_version or not (is_device[sender] or is_device[receiver]):
            continue
        if count == len(flows):
            return number, count, now
        if row.time != NO_TIME:
            now = row.time
        forwarded = is_forwarded(row, is_public, is_group)
        tallies[sender, 0] += forwarded and sender != row.src_ip
        tallies[sender, 1] += 1
        tallies[receiver, 1] += 1
        key = _hash(row, addresses)
        slot, direction = _find(row, key, addresses, flows, slots)
        if not slots[slot] or _expires(flows[slots[slot] - 1], now):
            flow, direction = flows[count], FORWARD
            flow.outbound = is_device[sender] and not (forwarded and is_device[receiver])
            flow.hash, flow.multicast = key, is_group[row.dst_mac]
            _begin(flow, row, sender if flow.outbound else receiver, addresses)
            count += 1
            slots[slot] = count
        _count(flows[slots[slot] - 1], row, direction, now)
    return len(rows), count, now


@inlined()
def _mixed(value: int) -> int:
    value = (value ^ value >> 32) * HASH_MULTIPLIER
    return value >> 32 & 0xFFFFFFFF


@inlined()
def _hash(row: Record, addresses: Integers) -> int:
    """The same in both directions."""
    key = int(row.protocol) << 12 | row.vlan & VLAN_NUMBER
    for address, port in ((row.src_ip, row.src_port), (row.dst_ip, row.dst_port)):
        high, low = int(addresses[address, 0]), int(addresses[address, 1])
        key += _mixed(_mixed(_mixed(high) ^ low) << 16 | port)
    return _mixed(key)


@inlined()
def _find(
    row: Record, key: int, addresses: Integers, flows: Records, slots: NDArray[np.int32]
) -> tuple[int, int]:
    """The slot of the packet's flow, or an empty one; and the packet's direction in that flow."""
    slot = key & len(slots) - 1
    while slots[slot]:
        flow = flows[slots[slot] - 1]
        if flow.hash == key and (flow.protocol, flow.vlan) == (
            row.protocol,
            row.vlan & VLAN_NUMBER,
        ):
            if _joins(flow, addresses, row.src_ip, row.src_port, row.dst_ip, row.dst_port):
                return slot, FORWARD
            if _joins(flow, addresses, row.dst_ip, row.dst_port, row.src_ip, row.src_port):
                return slot, BACKWARD
        slot = slot + 1 & len(slots) - 1
    return slot, FORWARD


@inlined()
def _joins(
    flow: Record, addresses: Integers, src: int, src_port: int, dst: int, dst_port: int
) -> bool:
    same = flow.src_port == src_port and flow.dst_port == dst_port
    for word in range(3):
        same &= flow.src[word] == addresses[src, word] and flow.dst[word] == addresses[dst, word]
    return bool(same)


@inlined()
def _expires(flow: Record, now: int) -> bool:
    """A long step back in time ends a flow too: captures are sometimes joined out of order."""
    idle = abs(now - flow.last[BOTH]) >= IDLE_TIMEOUT
    flow.ended = idle or now - flow.first[BOTH] >= ACTIVE_TIMEOUT
    return bool(flow.ended)


@inlined()
def _begin(flow: Record, row: Record, device: int, addresses: Integers) -> None:
    for word in range(3):
        flow.src[word], flow.dst[word] = addresses[row.src_ip, word], addresses[row.dst_ip, word]
        flow.device[word] = addresses[device, word]
    flow.time, flow.protocol, flow.vlan = row.time, row.protocol, row.vlan & VLAN_NUMBER
    flow.src_port, flow.dst_port, flow.service_port = row.src_port, row.dst_port, service_port(row)


@inlined()
def _count(flow: Record, row: Record, direction: int, now: int) -> None:
    if not flow.packets[direction]:
        flow.ttl[direction], flow.tcp_window[direction] = row.ttl, row.window
    flow.payload[direction] += row.payload_length
    if row.transport == records.TCP:
        for bit in range(len(TCP_FLAGS)):
            flow.flags[direction, bit] += row.tcp_flags >> bit & 1
    now = max(now, flow.last[BOTH])  # A short step back is no pause.
    for side in (direction, BOTH):
        earlier = flow.packets[side]
        _note(flow.size, side, earlier, float(row.size))
        if earlier:
            _note(flow.gap, side, earlier - 1, (now - flow.last[side]) / NANOSECONDS)
        else:
            flow.first[side] = now
        flow.last[side] = now
        flow.packets[side] += 1


@inlined()
def _note(statistics: Floats, side: int, earlier: int, value: float) -> None:
    """Welford's update, which loses no precision on a steady beat."""
    if earlier:
        difference = value - statistics[side, TOTAL] / earlier
        statistics[side, SQUARES] += difference * difference * earlier / (earlier + 1)
    statistics[side, LEAST] = min(statistics[side, LEAST], value) if earlier else value
    statistics[side, GREATEST] = max(statistics[side, GREATEST], value)
    statistics[side, TOTAL] += value
