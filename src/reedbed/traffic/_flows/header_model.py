"""What a persona knows of its donor's headers: how they behave, but not whose they are.

There is one template for each of the donor's packets. It copies the fields that depend on the make,
holds a role in place of each address, and says how each counter moved instead of where it stood.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.addresses import parse_address
from reedbed._capture.records import HEADER, Records, record_type
from reedbed._core.errors import InputError
from reedbed.traffic._flows.groups import NOTHING


class Role(IntEnum):
    """What an address was to the donor. Personas store these numbers: only ever add to them."""

    # A model has one of each of these, at the position that is its number.
    NO_ADDRESS = 0
    DEVICE_MAC = 1
    DEVICE_IPV4 = 2
    DEVICE_LINK_LOCAL = 3
    DEVICE_IPV6 = 4
    ROUTER_MAC = 5
    ROUTER_IPV4 = 6
    BROADCAST_MAC = 7
    SUBNET_BROADCAST = 8
    SOLICITED_NODE = 9
    DEFAULT_SERVER = 10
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


FIXED_ROLES = tuple(role for role in Role if role < Role.NEIGHBOUR_MAC)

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

# Header fields that depend on a device's make, not on its owner. They are copied as they are.
COPIED_FIELDS = (
    *("size", "ethertype", "arp_operation", "payload_length"),
    *("ip_version", "protocol", "ttl", "tos", "ip_options_length"),
    *("dont_fragment", "more_fragments", "fragment_header", "fragment_offset"),
    *("transport", "icmp_type", "icmp_code"),
    *("tcp_flags", "tcp_length", "tcp_options", "window", "window_scale", "mss"),
)
ADDRESS_COLUMNS = ("src_mac", "dst_mac", "src_ip", "dst_ip")  # Positions in `HeaderModel.roles`.
FLOW_NUMBERS = ("previous", "channel", "service", "family")

TEMPLATE = record_type(
    [
        *((name, HEADER[name]) for name in (*COPIED_FIELDS, *ADDRESS_COLUMNS)),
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
        ("channel", "i4"),  # Flows with one peer, port, set of options and lifetime...
        ("service", "i4"),  # ...those that may differ in the peer...
        ("family", "i4"),  # ...and those that may differ in lifetime too.
        ("opens", "?"),  # It starts a flow each time that it is sent.
        ("predates", "?"),  # Its flow began before the recording did.
        ("after_pause", "?"),  # Its flow had been silent.
        ("closing", "?"),  # It is a FIN or RST, or follows one.
        ("probe", "?"),  # A keep-alive.
        ("window_update", "?"),
        ("timestamps", "?"),  # It has that TCP option.
        ("unacknowledged", "i4"),  # How many of the peer's bytes it leaves in flight.
    ]
)
ID_ZERO, ID_RANDOM, ID_RESTART = -1, -2, -3

# How a TCP/IP stack behaves throughout. There are two: the peers', then the device's.
STACK = np.dtype(
    [("clock_hz", "f8"), ("lowest_port", "i4"), ("highest_port", "i4"), ("ports_ascend", "?")]
)
USUAL_STACK = (1000.0, 49152, 65535, False)  # The dynamic ports of RFC 6335.
FIRST_UNPRIVILEGED_PORT, LAST_PORT = 1024, 65535

PAUSE = 1.0  # Seconds of silence that end an exchange.

# A persona stores each column as "habits_TABLE_COLUMN". These names must never change.
_PREFIX = "habits_"
_STORED = {"packets": TEMPLATE, "cast": np.dtype([("role", "u1")]), "stacks": STACK}


@dataclass(frozen=True, eq=False)
class HeaderModel:
    templates: Records  # One for each of the donor's packets.
    roles: list[int]  # A `Role` or a key of `WELL_KNOWN`, for each of its addresses.
    stacks: Records

    @classmethod
    def unknown(cls) -> Self:
        """For a donor of which only a trace is known."""
        return cls(blank_templates(0), list(FIXED_ROLES), np.array([USUAL_STACK] * 2, STACK))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """One plain array for each column, to be stored in a persona."""
        tables = self.templates, np.array(self.roles, _STORED["cast"]), self.stacks
        return {
            f"{_PREFIX}{name}_{column}": table[column]
            for name, table in zip(_STORED, tables, strict=True)
            for column in table.dtype.names or ()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """The model among a persona's arrays, if it has one."""
        if not any(name.startswith(_PREFIX) for name in arrays):
            return None
        with suppress(KeyError, TypeError, ValueError):
            templates, roles, stacks = (_assemble(name, arrays) for name in _STORED)
            model = cls(templates, roles["role"].tolist(), stacks)
            if model._is_valid():
                return model
        raise InputError("the persona's headers are damaged", "Make the persona again")

    def _is_valid(self) -> bool:
        """Kernels use these numbers as positions, unchecked."""
        templates, roles = self.templates, self.roles
        lowest, highest = self.stacks["lowest_port"], self.stacks["highest_port"]
        return (
            tuple(roles[: len(FIXED_ROLES)]) == FIXED_ROLES
            and set(roles) <= {*Role, *WELL_KNOWN}
            and all(_within(templates[name], 0, len(roles) - 1) for name in ADDRESS_COLUMNS)
            and all(_within(templates[name], NOTHING, len(templates) - 1) for name in FLOW_NUMBERS)
            and len(self.stacks) == 2
            and _within(lowest, 0, LAST_PORT)
            and _within(highest, lowest, LAST_PORT)
        )


def blank_templates(count: int) -> Records:
    templates = np.zeros(count, TEMPLATE)
    for name in FLOW_NUMBERS:
        templates[name] = NOTHING
    return templates


def _assemble(table: str, arrays: Mapping[str, NDArray[Any]]) -> Records:
    columns = [arrays[f"{_PREFIX}{table}_{name}"] for name in _STORED[table].names or ()]
    return np.rec.fromarrays(columns, dtype=_STORED[table]).view(_STORED[table], np.ndarray).ravel()


def _within(values: NDArray[Any], lowest: int | NDArray[Any], highest: int) -> bool:
    return bool(((lowest <= values) & (values <= highest)).all())
