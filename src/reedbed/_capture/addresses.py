"""MAC and IP addresses. Each is its bytes, and its length tells which kind it is."""

import ipaddress
import re
import socket
from functools import lru_cache

lazy import netaddr

from reedbed._core.errors import InputError

IPV4_BYTES, MAC_BYTES, IPV6_BYTES = 4, 6, 16
GROUP_BIT, LOCAL_BIT = 1, 2  # In a MAC's first byte.
PRIVATE_IPV4 = tuple(map(ipaddress.IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
LINK_LOCAL_IPV4 = ipaddress.IPv4Network("169.254.0.0/16")
CARRIER_IPV4 = ipaddress.IPv4Network("100.64.0.0/10")
LOCAL_NETWORKS: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...] = (
    *PRIVATE_IPV4,
    LINK_LOCAL_IPV4,
    CARRIER_IPV4,
    ipaddress.IPv6Network("fc00::/7"),
    ipaddress.IPv6Network("fe80::/10"),
)

_MAC_IN_PAIRS = re.compile(r"[0-9a-f]{1,2}([:. -][0-9a-f]{1,2}){5}")
_MAC_IN_GROUPS = re.compile(r"([0-9a-f]{4}[:.-]?){2}[0-9a-f]{4}|[0-9a-f]{6}[:-][0-9a-f]{6}")


def parse_address(text: str) -> bytes:
    """Read an IP address, or a MAC in any usual spelling.

    >>> {parse_address(mac).hex() for mac in ("0:1B:c:0:0:9", "001b.0c00.0009", "001B0C000009")}
    {'001b0c000009'}
    """
    spelling = text.strip().lower()
    if _MAC_IN_PAIRS.fullmatch(spelling):
        return bytes(int(pair, 16) for pair in re.split(r"[:. -]", spelling))
    if _MAC_IN_GROUPS.fullmatch(spelling):
        return bytes.fromhex(re.sub(r"[:.-]", "", spelling))
    try:
        return ipaddress.ip_address(spelling.strip("[]")).packed
    except ValueError:
        cause = f"{text!r} is neither a MAC nor an IP address"
        raise InputError(cause, "Write it like 02:00:5e:10:00:01 or 192.168.1.20") from None


def format_address(address: bytes) -> str:
    if len(address) == MAC_BYTES:
        return address.hex(":")
    family = socket.AF_INET if len(address) == IPV4_BYTES else socket.AF_INET6
    return socket.inet_ntop(family, address)


def is_identifier(address: bytes) -> bool:
    """Whether it stands for one host: it is no group, broadcast, loopback or blank address."""
    if len(address) == MAC_BYTES:
        return any(address) and not address[0] & GROUP_BIT
    if len(address) == IPV4_BYTES:
        return address[0] not in (0, 127) and address[0] < 224
    return int.from_bytes(address) > 1 and address[0] != 0xFF


@lru_cache(maxsize=1 << 14)
def is_local(ip: bytes) -> bool:
    """Whether an IP address is private or link-local."""
    address = ipaddress.ip_address(ip)
    return any(address in network for network in LOCAL_NETWORKS)


def vendor(mac: bytes) -> str | None:
    """Who registered the MAC's prefix with the IEEE."""
    if len(mac) != MAC_BYTES or mac[0] & LOCAL_BIT:
        return None
    try:
        return str(netaddr.OUI(int.from_bytes(mac[:3])).registration().org)
    except netaddr.NotRegisteredError:
        return None
