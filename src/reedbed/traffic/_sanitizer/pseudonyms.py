"""A keyed, one-to-one map of addresses, which keeps each in its class and changes every one.

FF1 puts the addresses of a class in a secret order, and each is replaced by the next in that order.
Plain encryption could map an address to itself; this cannot, and it needs no stored table. Stored
keys must keep giving the same pseudonyms, so the tweaks and pools here must never change.
"""

from collections.abc import Callable, Iterable, Sequence
from ipaddress import IPv4Network

from reedbed._capture import addresses
from reedbed.traffic._sanitizer.ciphers import Aes, Ff1
from reedbed.traffic._sanitizer.keys import Key

MAC_FLAGS = (addresses.GROUP_BIT | addresses.LOCAL_BIT) << 40
BROADCAST_MAC = (1 << 48) - 1
IPV4_GROUP_MACS, IPV6_GROUP_MACS, BRIDGE_MACS = 0x01005E << 1, 0x3333, 0x0180C20000
# The low 23 bits of 224.0.0.0/23 and 239.255.255.0/24, where the standard IPv4 groups are.
STANDARD_IPV4_GROUPS = (range(0x200), range(0x7FFF00, 0x800000))
STANDARD_IPV6_GROUPS = range(0x20000)
SOLICITED_NODE = 0xFF  # The byte before the 24 bits that such a group takes from its host.
LINK_LOCAL_IPV6 = 0xFE80 << 48
NETWORK_AND_BROADCAST = (0, 255)

Pool = Sequence[range]
"""The IPv4 addresses of one class, as runs of whole /24 networks."""


def _span(network: IPv4Network) -> range:
    return range(int(network[0]), int(network[-1]) + 1)


def _unicast_without(taken: Iterable[range]) -> Pool:
    start, free = 0, []
    for span in sorted(taken, key=lambda span: span.start):
        free.append(range(start, span.start))
        start = span.stop
    return [*free, range(start, MULTICAST_IPV4.start)]


MULTICAST_IPV4 = _span(IPv4Network("224.0.0.0/4"))
_UNMAPPED = [_span(IPv4Network(network)) for network in ("0.0.0.0/8", "127.0.0.0/8")]
_LOCAL_POOLS = [
    # One pool for all three, or a pseudonym would often be a neighbour's old address.
    [_span(network) for network in addresses.PRIVATE_IPV4],
    [_span(addresses.LINK_LOCAL_IPV4)],
    [_span(addresses.CARRIER_IPV4)],
]
POOLS: list[Pool] = [
    _unicast_without(_UNMAPPED + [span for pool in _LOCAL_POOLS for span in pool]),
    *_LOCAL_POOLS,
    [range(MULTICAST_IPV4.stop, 0xFFFFFF00)],  # Reserved, short of the broadcast address.
]


def _low(number: int, bits: int) -> int:
    return number & ((1 << bits) - 1)


class Pseudonyms:
    """Call it with an address. Those that name nobody, such as broadcast, come back unchanged."""

    def __init__(self, key: Key) -> None:
        self._aes = Aes(key.derive(b"addresses"))

    def __call__(self, address: bytes) -> bytes:
        by_width = {
            addresses.MAC_BYTES: self._mac,
            addresses.IPV4_BYTES: self._ipv4,
            addresses.IPV6_BYTES: self._ipv6,
        }
        return by_width[len(address)](int.from_bytes(address)).to_bytes(len(address))

    def _next(
        self, number: int, bits: int, tweak: bytes, belongs: Callable[[int], bool] | None = None
    ) -> int:
        """Replace the low `bits` by the next that belong, in a secret order of all their values."""
        cipher, kept = Ff1(self._aes, bits, tweak), number >> bits << bits
        place = cipher.encrypt(number - kept)
        while True:
            place = (place + 1) % cipher.size
            candidate = kept | cipher.decrypt(place)
            if belongs is None or belongs(candidate):
                return candidate

    def _mac(self, mac: int) -> int:
        if mac >> 23 == IPV4_GROUP_MACS:
            return self._ipv4_group(mac)
        if mac >> 32 == IPV6_GROUP_MACS:
            return self._ipv6_group(mac)
        if _is_reserved(mac):
            return mac
        flags = mac & MAC_FLAGS
        return self._next(mac, 48, b"M", lambda n: n & MAC_FLAGS == flags and not _is_reserved(n))

    def _ipv4(self, ip: int) -> int:
        if ip in MULTICAST_IPV4:
            return self._ipv4_group(ip)
        for number, pool in enumerate(POOLS):
            if any(ip in span for span in pool):
                return self._within(ip, pool, bytes([number]))
        return ip

    def _within(self, ip: int, pool: Pool, name: bytes) -> int:
        """Permute `ip` by its rank in `pool`. A last byte of 0 or 255 is kept, and never made."""
        size = sum(map(len, pool))
        rank = sum(min(max(ip - span.start, 0), len(span)) for span in pool)
        subnet, host = divmod(rank, 256)
        if host in NETWORK_AND_BROADCAST:
            subnets, tweak = size // 256, b"N" + name + bytes([host])
            subnet = self._next(subnet, (subnets - 1).bit_length(), tweak, lambda n: n < subnets)
            rank = 256 * subnet + host
        else:
            rank = self._next(
                rank,
                (size - 1).bit_length(),
                b"H" + name,
                lambda n: n < size and n % 256 not in NETWORK_AND_BROADCAST,
            )
        for span in pool:
            if rank < len(span):
                break
            rank -= len(span)
        return span[rank]

    def _ipv4_group(self, group: int) -> int:
        """A group and its MAC share their low 23 bits, and still do afterwards."""

        def is_private(number: int) -> bool:
            return not any(_low(number, 23) in span for span in STANDARD_IPV4_GROUPS)

        return self._next(group, 23, b"G", is_private) if is_private(group) else group

    def _ipv6(self, ip: int) -> int:
        if ip <= 1:
            return ip
        if ip >> 120 == 0xFF:
            upper, middle = ip >> 32, _low(ip >> 32, 80)
            upper = self._next(upper, 80, b"P") if middle > 1 else upper  # It may hold a prefix.
            return upper << 32 | self._ipv6_group(_low(ip, 32))
        free_bits = 128 - _class_bits(ip) - 24
        upper = self._next(ip >> 24, free_bits, b"U" + _low(ip, 24).to_bytes(3))
        return upper << 24 | self._solicited(_low(ip, 24))

    def _ipv6_group(self, group: int) -> int:
        """A group and its MAC share their low 32 bits, and still do afterwards."""

        def is_private(number: int) -> bool:
            low = _low(number, 32)
            return low not in STANDARD_IPV6_GROUPS and low >> 24 != SOLICITED_NODE

        if _low(group, 32) >> 24 == SOLICITED_NODE:
            return self._solicited(group)
        return self._next(group, 32, b"G", is_private) if is_private(group) else group

    def _solicited(self, number: int) -> int:
        return self._next(number, 24, b"S")


def _is_reserved(mac: int) -> bool:
    is_group = mac >> 23 == IPV4_GROUP_MACS or mac >> 32 == IPV6_GROUP_MACS
    return is_group or mac in (0, BROADCAST_MAC) or mac >> 8 == BRIDGE_MACS


def _class_bits(ip: int) -> int:
    """How many leading bits tell whether an IPv6 address is link-local, private or global."""
    if ip >> 64 == LINK_LOCAL_IPV6:
        return 64
    first_byte = ip >> 120
    return 10 if first_byte == 0xFE else 8 if first_byte >= 0xE0 else 3
