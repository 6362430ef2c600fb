"""Header records as a table for people."""

from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._capture.addresses import format_address
from reedbed._capture.records import ICMP, ICMPV6, NO_TIME, TCP, UDP, Packets, Records
from reedbed._core.arrays import Integers
from reedbed._core.kernels import kernel

ABSENT = -1
ADDRESSES = ("src_mac", "dst_mac", "src_ip", "dst_ip")
# The columns after time and size, in the order in which `_transpose` fills them.
NARROW = ["src_mac", "dst_mac", "ip_version", "src_ip", "dst_ip", "protocol", "src_port"]
NARROW += ["dst_port", "ethertype", "ttl", "tcp_flags", "icmp_type", "payload_size"]

_spelled = lru_cache(maxsize=1 << 14)(format_address)


def packet_table(packets: Packets) -> pl.DataFrame:
    """One row a packet, with its outermost headers; null where a packet lacks the header."""
    names = pl.Series([None, *map(_spelled, packets.addresses[1:])], dtype=pl.String)
    time, size = np.empty((2, len(packets)), np.int64)
    narrow = np.empty((len(NARROW), len(packets)), np.int32)
    _transpose(np.ascontiguousarray(packets.rows), time, size, narrow)
    columns = {"time": _without(time, NO_TIME).cast(pl.Datetime("ns", "UTC")), "size": size}
    for name, values in zip(NARROW, narrow, strict=True):
        is_address = name in ADDRESSES
        columns[name] = names[values.view(np.uint32)] if is_address else _without(values, ABSENT)
    return pl.DataFrame(columns)


def _without(values: NDArray[np.integer], blank: int) -> pl.Series:
    column, missing = pl.Series(values), values == blank
    return column.set(pl.Series(missing), None) if missing.any() else column


@kernel
def _transpose(rows: Records, time: Integers, size: Integers, narrow: NDArray[np.int32]) -> None:
    """In one pass: numpy would fetch every record again for each column."""
    for number, row in enumerate(rows):
        ip, ports = row.ip_version > 0, row.transport in (TCP, UDP)
        time[number], size[number] = row.time, row.size
        narrow[0, number], narrow[1, number] = row.src_mac, row.dst_mac
        narrow[2, number] = row.ip_version if ip else ABSENT
        narrow[3, number], narrow[4, number] = row.src_ip * ip, row.dst_ip * ip
        narrow[5, number] = row.protocol if ip else ABSENT
        narrow[6, number] = row.src_port if ports else ABSENT
        narrow[7, number] = row.dst_port if ports else ABSENT
        narrow[8, number] = row.ethertype if row.ethertype else ABSENT
        narrow[9, number] = row.ttl if ip else ABSENT
        narrow[10, number] = row.tcp_flags if row.transport == TCP else ABSENT
        narrow[11, number] = row.icmp_type if row.transport in (ICMP, ICMPV6) else ABSENT
        narrow[12, number] = row.payload_length
