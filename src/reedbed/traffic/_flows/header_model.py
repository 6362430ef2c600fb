"""What a persona knows of its donor's headers: how they behave, but not whose they are."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.addresses import parse_address
from reedbed._capture.records import HEADER, Rows
from reedbed._core.errors import InputError
from reedbed.traffic._flows.groups import NOTHING


class Role(IntEnum):
    """What an address was to the donor. Personas store these numbers: only ever add to them."""

    # A cast has one of each of these, at the position that is its number.
    NOBODY = 0
    DEVICE_MAC = 1
    DEVICE_IPV4 = 2
    DEVICE_LINK_LOCAL = 3
    DEVICE_IPV6 = 4
    ROUTER_MAC = 5
    ROUTER_IPV4 = 6
    BROADCAST_MAC = 7
    SUBNET_BROADCAST = 8
    SOLICITED_NODE = 9
    STAND_IN_SERVER = 10
    # It has any number of these.
    NEIGHBOUR_MAC = 32
    NEIGHBOUR_IPV4 = 33
    NEIGHBOUR_LINK_LOCAL = 34
    NEIGHBOUR_IPV6 = 35
    REMOTE_IPV4 = 36
    REMOTE_IPV6 = 37
    GROUP_MAC = 38
    GROUP_IPV4 = 39
    GROUP_IPV6 = 40


FIXED_CAST = tuple(role for role in Role if role < Role.NEIGHBOUR_MAC)

# Addresses that are the same on every network, by role number. Any other group gets a fresh one.
WELL_KNOWN = dict(
    enumerate(
        map(
            parse_address,
            (
                *("0.0.0.0", "255.255.255.255", "::"),
                *("224.0.0.1", "224.0.0.2", "ff02::1", "ff02::2"),  # All hosts, all routers.
                *("224.0.0.22", "ff02::16"),  # IGMP and MLD.
                *("224.0.0.251", "ff02::fb", "224.0.0.252", "ff02::1:3"),  # mDNS and LLMNR.
                *("239.255.255.250", "ff02::c", "ff05::c"),  # SSDP.
                *("224.0.1.187", "ff02::fd", "ff02::1:2"),  # CoAP and DHCPv6.
                *("01:80:c2:00:00:00", "01:80:c2:00:00:03", "01:80:c2:00:00:0e"),  # IEEE 802.1.
            ),
        ),
        start=64,
    )
)

# Header fields that tell of a device's make, not of its owner. They are copied as they are.
TRAITS = (
    *("size", "ethertype", "arp_operation", "payload_length"),
    *("ip_version", "protocol", "ttl", "tos", "ip_options_length"),
    *("dont_fragment", "more_fragments", "fragment_header", "fragment_offset"),
    *("transport", "icmp_type", "icmp_code"),
    *("tcp_flags", "tcp_length", "tcp_options", "window", "window_scale", "mss"),
)
PARTS = ("src_mac", "dst_mac", "src_ip", "dst_ip")  # Positions in `Habits.cast`.
FLOW_NUMBERS = ("previous", "channel", "service", "family")

HABIT = np.dtype(
    [
        *((name, HEADER[name]) for name in (*TRAITS, *PARTS)),
        ("sent", "?"),
        ("llc", "?"),  # An 802.3 frame.
        ("labelled", "?"),  # It has an IPv6 flow label.
        ("datagram_length", "i4"),  # In the first fragment of a UDP datagram: that of the whole.
        ("id_step", "i2"),  # How far the IP ID moves on, or one of the ID_ codes below...
        ("id_per_flow", "?"),  # ...from the flow's last, or else from the host's.
        # The rest describe TCP and UDP only.
        ("from_client", "?"),
        ("service_port", "u2"),
        ("client_port", "u2"),  # Only where the protocol fixes it, as DHCP does. Otherwise 0.
        ("previous", "i4"),  # The donor's row before this one in its flow.
        ("channel", "i4"),  # Flows that can carry each other's packets unnoticed...
        ("service", "i4"),  # ...and those that can at a pinch: the peer may differ...
        ("family", "i4"),  # ...and those that can in mid-exchange: so may the lifetime.
        ("opens", "?"),  # It starts a flow each time that it is sent.
        ("predates", "?"),  # Its flow began before the recording did.
        ("after_pause", "?"),  # Its flow had been silent.
        ("closing", "?"),  # It is a FIN or RST, or follows one.
        ("probe", "?"),  # A keep-alive.
        ("window_update", "?"),
        ("timestamps", "?"),  # It has that TCP option.
        ("unacknowledged", "i4"),  # How many of the peer's bytes it leaves in flight.
    ],
    align=True,
)
ID_ZERO, ID_RANDOM, ID_RESTART = -1, -2, -3

# How a TCP/IP stack behaves throughout. There are two: the peers', then the device's.
STACK = np.dtype(
    [("clock_hz", "f8"), ("lowest_port", "i4"), ("highest_port", "i4"), ("ports_ascend", "?")]
)
USUAL_STACK = (1000.0, 49152, 65535, False)  # The dynamic ports of RFC 6335.
FIRST_UNPRIVILEGED_PORT, LAST_PORT = 1024, 65535

PAUSE = 1.0  # Seconds of silence that end an exchange.

_PREFIX = "habits_"
_TABLES = {"packets": HABIT, "cast": np.dtype([("role", "u1")]), "stacks": STACK}


@dataclass(frozen=True, eq=False)
class Habits:
    """One `HABIT` for each of the donor's packets, the roles of its addresses, and two `STACK`s."""

    packets: Rows
    cast: Rows
    stacks: Rows

    @classmethod
    def of(cls, packets: Rows, roles: list[int], stacks: list[tuple[Any, ...]]) -> Self:
        return cls(packets, np.array(roles, "u1").view(_TABLES["cast"]), np.array(stacks, STACK))

    @classmethod
    def unknown(cls) -> Self:
        """For a donor of which only a trace is known."""
        return cls.of(blank_habits(0), list(FIXED_CAST), [USUAL_STACK] * 2)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """One plain array for each column, to be stored in a persona."""
        return {
            f"{_PREFIX}{table.name}_{column}": getattr(self, table.name)[column]
            for table in fields(self)
            for column in _TABLES[table.name].names or ()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """The habits among a persona's arrays, if it has any."""
        if not any(name.startswith(_PREFIX) for name in arrays):
            return None
        damaged = InputError("the persona's header habits are damaged", "Make the persona again")
        try:
            habits = cls(**{table: _assemble(table, arrays) for table in _TABLES})
        except (KeyError, TypeError, ValueError):
            raise damaged from None
        if not habits._is_sound():
            raise damaged
        return habits

    def _is_sound(self) -> bool:
        """Kernels use these numbers as positions, unchecked."""
        packets, roles = self.packets, self.cast["role"].tolist()
        lowest, highest = self.stacks["lowest_port"], self.stacks["highest_port"]
        return bool(
            tuple(roles[: len(FIXED_CAST)]) == FIXED_CAST
            and set(roles) <= {*Role, *WELL_KNOWN}
            and all(_within(packets[name], 0, len(roles) - 1) for name in PARTS)
            and all(_within(packets[name], NOTHING, len(packets) - 1) for name in FLOW_NUMBERS)
            and len(self.stacks) == 2
            and _within(lowest, 0, LAST_PORT)
            and _within(highest, lowest, LAST_PORT)
        )


def blank_habits(count: int) -> Rows:
    habits = np.zeros(count, HABIT)
    for name in FLOW_NUMBERS:
        habits[name] = NOTHING
    return habits


def _assemble(table: str, arrays: Mapping[str, NDArray[Any]]) -> Rows:
    columns = [arrays[f"{_PREFIX}{table}_{name}"] for name in _TABLES[table].names or ()]
    return np.asarray(np.rec.fromarrays(columns, dtype=_TABLES[table])).reshape(-1)


def _within(values: NDArray[Any], lowest: int | NDArray[Any], highest: int) -> bool:
    return bool(((lowest <= values) & (values <= highest)).all())
