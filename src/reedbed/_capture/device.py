"""Which packets of a capture are one device's."""

from dataclasses import dataclass

import numpy as np

from reedbed._capture.addresses import MAC_BYTES, format_address
from reedbed._capture.records import Packets
from reedbed._core.arrays import Mask


@dataclass(frozen=True)
class Device:
    """A device, known by its MAC or else by an IP address."""

    address: bytes
    ips: frozenset[bytes] = frozenset()
    """These stand in for the MAC on links that do not record both ends, as Linux cooked ones."""

    def __str__(self) -> str:
        return format_address(self.address)

    def sent(self, packets: Packets) -> Mask:
        return self._at(packets, "src_mac", "src_ip")

    def received(self, packets: Packets) -> Mask:
        """Packets addressed to it alone; other hosts' broadcasts do not count."""
        return self._at(packets, "dst_mac", "dst_ip")

    def involved(self, packets: Packets) -> Mask:
        return self.sent(packets) | self.received(packets)

    def _at(self, packets: Packets, mac_field: str, ip_field: str) -> Mask:
        if len(self.address) != MAC_BYTES:
            return packets.holds(ip_field, self.address)
        found = packets.holds(mac_field, self.address)
        for ip in self.ips:
            found |= packets.holds(ip_field, ip) & ~has_macs(packets)
        return found


def has_macs(packets: Packets) -> Mask:
    """Which packets name both ends by MAC. A loopback's blank ones name nobody."""
    real = np.array([any(address) for address in packets.addresses])
    return real.take(packets["dst_mac"])
