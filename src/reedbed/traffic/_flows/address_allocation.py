"""The made-up network that disguised devices share."""

from collections.abc import Iterator, Set
from itertools import count

import numpy as np

from reedbed._capture.addresses import GROUP_BIT, IPV4_BYTES, IPV6_BYTES, LOCAL_BIT, MAC_BYTES
from reedbed.traffic._flows.address_roles import BROADCAST, LINK_LOCAL_PREFIX, SOLICITED_NODE_PREFIX
from reedbed.traffic._flows.header_model import WELL_KNOWN, Role

# First bytes under which IANA's special-purpose registry lists nothing: all are public hosts.
PUBLIC_FIRST_BYTES = np.setdiff1d(np.arange(1, 224), [10, 100, 127, 169, 172, 192, 198, 203])
PUBLIC_IPV6_STARTS = np.array([0x2400, 0x2600, 0x2A00])
UNIQUE_LOCAL_START, SITE_GROUP_IPV4, SITE_GROUP_IPV6 = b"\xfd", b"\xef", b"\xff\x15"
ROUTER_NUMBER = b"\x01"
HOST_NUMBERS = np.arange(2, 255)


class AddressAllocator:
    """Hands out random addresses, never the same one twice, nor one that is `taken`."""

    def __init__(self, taken: Set[bytes], rng: np.random.Generator) -> None:
        self._rng = rng
        self._taken = {*taken, *WELL_KNOWN.values()}
        self._subnet = self._new_subnet()
        while self._subnet + ROUTER_NUMBER in taken:
            self._subnet = self._new_subnet()
        self._local_ipv4s = self._hosts()
        self._site_prefix = self._public_ipv6()[:8]
        self._private_prefix = UNIQUE_LOCAL_START + rng.bytes(7)
        self._router_mac = self._unused(Role.NEIGHBOUR_MAC)

    def addresses(
        self, roles: list[int], identity: np.random.Generator | None = None
    ) -> list[bytes]:
        """An address for each of one device's roles. Only the router is shared between devices.

        An `identity` gives the same ones whichever other devices there are.
        """
        if identity:  # The network is then a /16, in which two devices seldom draw one number.
            self._rng, numbers = identity, (2, 255, 2)
            self._local_ipv4s = (
                self._subnet[:2] + bytes(identity.integers(*numbers).tolist()) for _ in count()
            )
        mac = self._unused(Role.NEIGHBOUR_MAC)
        interface = bytes([mac[0] ^ LOCAL_BIT]) + mac[1:3] + b"\xff\xfe" + mac[3:]  # RFC 4291.
        settled: dict[int, bytes] = {
            **WELL_KNOWN,
            Role.NO_ADDRESS: b"",
            Role.DEVICE_MAC: mac,
            Role.DEVICE_IPV4: self._unused(Role.NEIGHBOUR_IPV4),
            Role.DEVICE_LINK_LOCAL: LINK_LOCAL_PREFIX + interface,
            Role.DEVICE_IPV6: self._site_prefix + interface,
            Role.ROUTER_MAC: self._router_mac,
            Role.ROUTER_IPV4: self._subnet + ROUTER_NUMBER,
            Role.BROADCAST_MAC: BROADCAST,
            Role.SUBNET_BROADCAST: self._subnet + b"\xff",
            Role.SOLICITED_NODE: SOLICITED_NODE_PREFIX + mac[3:],
            Role.DEFAULT_SERVER: self._unused(Role.REMOTE_IPV4),
        }
        return [settled[role] if role in settled else self._unused(Role(role)) for role in roles]

    def _unused(self, role: Role) -> bytes:
        while (address := self._draw(role)) in self._taken:
            pass
        self._taken.add(address)
        return address

    def _draw(self, role: Role) -> bytes:
        match role:
            case Role.NEIGHBOUR_MAC:
                return self._mac(LOCAL_BIT)
            case Role.GROUP_MAC:
                return self._mac(LOCAL_BIT | GROUP_BIT)
            case Role.NEIGHBOUR_IPV4:
                return next(self._local_ipv4s)
            case Role.REMOTE_IPV4:
                first, last = self._rng.choice(PUBLIC_FIRST_BYTES), self._rng.choice(HOST_NUMBERS)
                return bytes([first, *self._rng.bytes(2), last])
            case Role.GROUP_IPV4:
                return self._filled(SITE_GROUP_IPV4, IPV4_BYTES)
            case Role.NEIGHBOUR_LINK_LOCAL:
                return self._filled(LINK_LOCAL_PREFIX, IPV6_BYTES)
            case Role.NEIGHBOUR_IPV6:
                return self._filled(self._private_prefix, IPV6_BYTES)
            case Role.GROUP_IPV6:
                return self._filled(SITE_GROUP_IPV6, IPV6_BYTES)
        return self._public_ipv6()

    def _filled(self, prefix: bytes, length: int) -> bytes:
        return prefix + self._rng.bytes(length - len(prefix))

    def _mac(self, bits: int) -> bytes:
        return self._filled(bytes([self._rng.integers(63) << 2 | bits]), MAC_BYTES)

    def _public_ipv6(self) -> bytes:
        return self._filled(int(self._rng.choice(PUBLIC_IPV6_STARTS)).to_bytes(2), IPV6_BYTES)

    def _new_subnet(self) -> bytes:
        """One of 10/8's many, and not a low one, so that it is unlikely to be the donor's own."""
        return bytes([10, *self._rng.integers(16, 240, 2)])

    def _hosts(self) -> Iterator[bytes]:
        """The addresses of the subnet, and then of further ones."""
        subnet = self._subnet
        while True:
            yield from (subnet + bytes([host]) for host in self._rng.permutation(HOST_NUMBERS))
            subnet = self._new_subnet()


def group_mac(address: bytes) -> bytes:
    """The MAC that carries a multicast IP address (RFC 1112, RFC 2464); empty for any other.

    >>> group_mac(bytes([239, 255, 255, 250])).hex(":")
    '01:00:5e:7f:ff:fa'
    """
    if len(address) == IPV4_BYTES and address[0] >> 4 == 0xE:
        return b"\x01\x00\x5e" + bytes([address[1] & 0x7F]) + address[2:]
    if len(address) == IPV6_BYTES and address[0] == 0xFF:
        return b"\x33\x33" + address[-4:]
    return b""
