"""Header records as a table for people."""

from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._capture.addresses import format_address
from reedbed._capture.records import ICMP, ICMPV6, NO_TIME, TCP, UDP, Packets
from reedbed._core.arrays import Mask

_spelled = lru_cache(maxsize=1 << 14)(format_address)


def packet_table(packets: Packets) -> pl.DataFrame:
    """One row a packet, with its outermost headers; null where a packet lacks the header."""
    names = pl.Series([None, *map(_spelled, packets.addresses[1:])], dtype=pl.String)
    transport, ip = packets["transport"], packets["ip_version"] > 0
    ports = (transport == TCP) | (transport == UDP)

    def address(field: str, present: Mask | bool = True) -> pl.Series:
        positions: NDArray[np.uint32] = (packets[field] * present).astype(np.uint32)
        return names[positions]

    def number(field: str, present: Mask) -> pl.Series:
        return pl.Series(packets[field].astype(np.int32)).set(pl.Series(~present), None)

    time = pl.Series(packets["time"].copy()).set(pl.Series(packets["time"] == NO_TIME), None)
    return pl.DataFrame(
        {
            "time": time.cast(pl.Datetime("ns", "UTC")),
            "size": packets["size"],
            "src_mac": address("src_mac"),
            "dst_mac": address("dst_mac"),
            "ip_version": number("ip_version", ip),
            "src_ip": address("src_ip", ip),
            "dst_ip": address("dst_ip", ip),
            "protocol": number("protocol", ip),
            "src_port": number("src_port", ports),
            "dst_port": number("dst_port", ports),
            "ethertype": number("ethertype", packets["ethertype"] > 0),
            "ttl": number("ttl", ip),
            "tcp_flags": number("tcp_flags", transport == TCP),
            "icmp_type": number("icmp_type", (transport == ICMP) | (transport == ICMPV6)),
            "payload_size": packets["payload_length"],
        }
    )
