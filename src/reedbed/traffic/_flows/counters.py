"""Fresh ports, IP IDs, clocks and echo numbers that move as the donor's did."""

import numpy as np

from reedbed._capture.layers.transport import ICMP_ECHOES, ICMPV6_ECHOES
from reedbed._capture.records import ICMP, ICMPV6, TCP, Record, Records
from reedbed._core.arrays import Floats, Integers
from reedbed._core.kernels import kernel
from reedbed.traffic._flows.groups import NOTHING, running_total
from reedbed.traffic._flows.header_model import (
    FIRST_UNPRIVILEGED_PORT,
    ID_RANDOM,
    ID_RESTART,
    ID_ZERO,
    LAST_PORT,
)

ECHO_REQUESTS = (8, 128)  # In ICMP and ICMPv6.
TOO_BIG, TUNNEL_MTU = 2, 1280


def choose_client_ports(openers: Records, stacks: Records, rng: np.random.Generator) -> Integers:
    """A port for each conversation, given the templates of their first packets."""
    ports: Integers = openers["client_port"].astype(np.int64)
    device_is_client = openers["sent"] == openers["from_client"]
    for stack, mine in zip(stacks, (~device_is_client, device_is_client), strict=True):
        free = mine & (ports == 0)
        ports[free] = _ports(stack, int(free.sum()), rng)
    return ports


def _ports(stack: Record, count: int, rng: np.random.Generator) -> Integers:
    """The range widens if it must, so that no port comes round again before all have been used."""
    lowest = max(min(stack["lowest_port"], LAST_PORT + 1 - count), FIRST_UNPRIVILEGED_PORT)
    pool = np.arange(lowest, min(max(stack["highest_port"], lowest + count), LAST_PORT) + 1)
    if stack["ports_ascend"]:
        return np.resize(np.roll(pool, rng.integers(len(pool))), count)
    return np.resize(rng.permutation(pool), count)


def set_clocks(
    rows: Records, templates: Records, time: Floats, stacks: Records, rng: np.random.Generator
) -> None:
    """Each host's TCP timestamps run at its stack's rate, from a random uptime."""
    host = rows["src_ip"]
    uptime = rng.integers(1, 1 << 30, host.max(initial=0) + 1)[host]
    ticks = (time - time[:1]) * stacks["clock_hz"][templates["sent"].astype(int)]
    stamped = (rows["transport"] == TCP) & templates["timestamps"]
    rows["ts_value"] = (uptime + ticks.astype(np.int64)) * stamped


def set_echo_numbers(rows: Records, rng: np.random.Generator) -> None:
    """Pings between two hosts count up, and each reply repeats the latest request's numbers."""
    kind, version_6 = rows["icmp_type"], rows["transport"] == ICMPV6
    rows["seq"][version_6 & (kind == TOO_BIG)] = TUNNEL_MTU
    echo = (rows["transport"] == ICMP) & np.isin(kind, ICMP_ECHOES)
    echo |= version_6 & np.isin(kind, ICMPV6_ECHOES)
    request = np.isin(kind[echo], ECHO_REQUESTS)
    asked = np.where(request, rows["dst_ip"][echo], rows["src_ip"][echo])
    identifier = rng.integers(1 << 16, size=asked.max(initial=0) + 1)[asked]
    rows["seq"][echo] = identifier << 16 | running_total(request, asked) & 0xFFFF


def set_ip_ids(
    rows: Records, templates: Records, side_of: Integers, rng: np.random.Generator
) -> None:
    """Also the flow labels, which are IPv6's way to mark what belongs together."""
    hosts, sides = rows["src_ip"].max(initial=0) + 1, side_of.max(initial=0) + 1
    by_host, by_side, random_ids = (rng.integers(1, 1 << 16, n) for n in (hosts, sides, len(rows)))
    _count_ids(rows, templates, side_of, by_host, by_side, random_ids)
    rows["flow_label"] = rng.integers(1, 1 << 20, sides + 1)[side_of] * templates["labelled"]


@kernel
def _count_ids(
    rows: Records,
    templates: Records,
    side_of: Integers,
    by_host: Integers,
    by_side: Integers,
    random_ids: Integers,
) -> None:
    for number in range(len(rows)):
        row, step, side = rows[number], templates[number].id_step, side_of[number]
        if step == ID_ZERO:
            continue
        if step == ID_RANDOM:
            value = random_ids[number]
        elif step == ID_RESTART:
            value = 1
        elif templates[number].id_per_flow and side != NOTHING:
            value = by_side[side] + step
        else:
            value = by_host[row.src_ip] + step
        row.ip_id = by_host[row.src_ip] = value & 0xFFFF
        if side != NOTHING:
            by_side[side] = value
