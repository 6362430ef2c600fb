"""Replace each of a donor's addresses with the role that it played: device, router, neighbour...

A persona keeps only the roles, and `address_allocation` later draws a new address for each.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from reedbed._capture.addresses import IPV4_BYTES, MAC_BYTES, is_identifier, is_local
from reedbed._capture.records import Packets, Records
from reedbed._core.arrays import Mask
from reedbed.traffic._flows.groups import group_by
from reedbed.traffic._flows.header_model import FIXED_ROLES, WELL_KNOWN, Role

BROADCAST = b"\xff" * MAC_BYTES
LINK_LOCAL_PREFIX = bytes.fromhex("fe80000000000000")
SOLICITED_NODE_PREFIX = bytes.fromhex("ff0200000000000000000001ff")  # RFC 4291.

_WELL_KNOWN_ROLES = {address: role for role, address in WELL_KNOWN.items()}


class _Ends(NamedTuple):
    """A packet's addresses as the device sees them: its own end is the near one."""

    sent: bool
    near_mac: bytes
    near_ip: bytes
    far_mac: bytes
    far_ip: bytes


def assign_roles(packets: Packets, sent: Mask, templates: Records) -> list[int]:
    """Fill in the address fields of `templates`, as positions in the list of roles returned."""
    columns = [
        np.where(sent, packets[f"{outward}_{layer}"], packets[f"{inward}_{layer}"])
        for outward, inward in (("src", "dst"), ("dst", "src"))
        for layer in ("mac", "ip")
    ]
    kind = group_by(sent, *columns)
    _, examples, counts = np.unique(kind, return_index=True, return_counts=True)
    kinds = [
        _Ends(bool(sent[row]), *(packets.addresses[column[row]] for column in columns))
        for row in examples
    ]
    assigner = _RoleAssigner(Counter(dict(zip(kinds, counts.tolist(), strict=True))))
    # In order of appearance, so that a position says nothing of how the real addresses sort.
    positions = np.zeros((len(kinds), 4), np.int32)
    for number in np.argsort(examples):
        positions[number] = assigner.positions_of(kinds[number])
    near_mac, near_ip, far_mac, far_ip = positions[kind].T
    for layer, near, far in (("mac", near_mac, far_mac), ("ip", near_ip, far_ip)):
        templates[f"src_{layer}"] = np.where(sent, near, far)
        templates[f"dst_{layer}"] = np.where(sent, far, near)
    return assigner.roles


class _RoleAssigner:
    """Works out who is who on the donor's network, and hands out positions."""

    def __init__(self, traffic: Counter[_Ends]) -> None:
        self.roles: list[int] = list(FIXED_ROLES)
        self._positions: dict[Hashable, int] = {}
        self._own = {ends.near_ip for ends in traffic if ends.sent}
        # One MAC for each IP, even if it moved, or ARP would show two hosts claiming it.
        self._mac_of: dict[bytes, bytes] = {}
        for ends, _ in traffic.most_common():
            if _is_host(ends.far_ip) and _is_host(ends.far_mac):
                self._mac_of.setdefault(ends.far_ip, ends.far_mac)
        routes = Counter(mac for ip, mac in self._mac_of.items() if not is_local(ip))
        self._router = max(routes, key=routes.__getitem__, default=b"")
        gateways = (ip for ip, mac in self._mac_of.items() if mac == self._router and is_local(ip))
        self._gateway = next((ip for ip in gateways if len(ip) == IPV4_BYTES), None)

    def positions_of(self, ends: _Ends) -> tuple[int, int, int, int]:
        to_group = _is_group(ends.far_mac if ends.sent else ends.near_mac)
        return (
            self._shared(ends.near_mac) if _is_group(ends.near_mac) else Role.DEVICE_MAC,
            self._near_ip(ends.near_ip, to_group and not ends.sent),
            self._far_mac(ends),
            self._far_ip(ends.far_ip, to_group and ends.sent),
        )

    def _near_ip(self, ip: bytes, to_group: bool) -> int:
        """A device that changed its address keeps one, since its exchanges will be shuffled."""
        if not _is_host(ip) or (to_group and ip not in self._own):
            return self._far_ip(ip, to_group)
        if len(ip) == IPV4_BYTES:
            return Role.DEVICE_IPV4
        return Role.DEVICE_LINK_LOCAL if ip.startswith(LINK_LOCAL_PREFIX) else Role.DEVICE_IPV6

    def _far_ip(self, ip: bytes, to_group: bool) -> int:
        if not _is_host(ip):
            return self._shared(ip)
        if to_group and ip in self._own:  # It announces or probes its own address.
            return self._near_ip(ip, to_group)
        if ip == self._gateway:
            return Role.ROUTER_IPV4
        if len(ip) == IPV4_BYTES:
            if to_group and ip[-1] == 0xFF:
                return Role.SUBNET_BROADCAST
            return self._position(Role.NEIGHBOUR_IPV4 if is_local(ip) else Role.REMOTE_IPV4, ip)
        if ip.startswith(LINK_LOCAL_PREFIX):
            return self._position(Role.NEIGHBOUR_LINK_LOCAL, ip)
        return self._position(Role.NEIGHBOUR_IPV6 if is_local(ip) else Role.REMOTE_IPV6, ip)

    def _far_mac(self, ends: _Ends) -> int:
        if _is_group(ends.far_mac):
            return self._shared(ends.far_mac)
        mac = self._mac_of.get(ends.far_ip, ends.far_mac)
        return Role.ROUTER_MAC if mac == self._router else self._position(Role.NEIGHBOUR_MAC, mac)

    def _shared(self, address: bytes) -> int:
        """The position of an address that is no one host's."""
        if not address:
            return Role.NO_ADDRESS
        if address == BROADCAST:
            return Role.BROADCAST_MAC
        if address.startswith(SOLICITED_NODE_PREFIX):
            return Role.SOLICITED_NODE
        group = {IPV4_BYTES: Role.GROUP_IPV4, MAC_BYTES: Role.GROUP_MAC}
        role = _WELL_KNOWN_ROLES.get(address, group.get(len(address), Role.GROUP_IPV6))
        return self._position(role, address)

    def _position(self, role: int, address: bytes) -> int:
        if (role, address) not in self._positions:
            self._positions[role, address] = len(self.roles)
            self.roles.append(role)
        return self._positions[role, address]


def _is_host(address: bytes) -> bool:
    return bool(address) and is_identifier(address)


def _is_group(mac: bytes) -> bool:
    return any(mac) and not is_identifier(mac)
