"""The columns of a table of flows."""

import numpy as np
import polars as pl

from reedbed._capture.addresses import IPV6_BYTES, format_address
from reedbed._capture.records import NANOSECONDS, Records
from reedbed._core.arrays import Floats, Integers
from reedbed.profiler._features.flow_table import (
    BACKWARD,
    BOTH,
    FORWARD,
    GREATEST,
    LEAST,
    SQUARES,
    TCP_FLAGS,
    TOTAL,
)
from reedbed.profiler._features.windows import Columns

PREFIXES = {BOTH: "", FORWARD: "forward_", BACKWARD: "backward_"}
SIZE_DECIMALS, TIME_DECIMALS = 3, 6


def flow_rows(capture: str, flows: Records, forwarded_shares: dict[str, float]) -> pl.DataFrame:
    """A row for each `FLOW` record."""
    times = pl.Series(flows["time"].astype("datetime64[ns]"))
    macs = _addresses(flows["device"])
    forwarded = macs.replace_strict(forwarded_shares, default=0.0, return_dtype=pl.Float64)
    columns = {
        "capture": pl.repeat(capture, len(flows), dtype=pl.String, eager=True),
        "mac": macs,
        "time": times.dt.replace_time_zone("UTC"),
        "src_ip": _addresses(flows["src"]),
        "src_port": flows["src_port"],
        "dst_ip": _addresses(flows["dst"]),
        "dst_port": flows["dst_port"],
        "vlan": flows["vlan"],
        "protocol": flows["protocol"],
        "ip_version": np.where(flows["src"][:, 2] == IPV6_BYTES, np.uint8(6), np.uint8(4)),
        "service_port": flows["service_port"],
        "outbound": flows["outbound"].astype(np.uint8),
        "multicast": flows["multicast"].astype(np.uint8),
        "forwarded_share": forwarded.round(SIZE_DECIMALS),
    }
    for side, prefix in PREFIXES.items():
        columns |= {prefix + name: values for name, values in _statistics(flows, side).items()}
    return pl.DataFrame(columns)


def _statistics(flows: Records, side: int) -> Columns:
    packets, sizes = flows["packets"][:, side].copy(), flows["size"][:, side].T.copy()
    seconds = (flows["last"][:, side] - flows["first"][:, side]) / NANOSECONDS
    columns: Columns = {
        "duration": seconds.round(TIME_DECIMALS),
        "packets": packets,
        "bytes": sizes[TOTAL].astype(np.int64),
        **_distribution("size", sizes, packets, SIZE_DECIMALS),
        **_distribution("gap", flows["gap"][:, side].T.copy(), packets - 1, TIME_DECIMALS),
    }
    columns |= {name: columns[name].astype(np.int64) for name in ("size_min", "size_max")}
    if side == BOTH:
        flags = flows["flags"][:, FORWARD] + flows["flags"][:, BACKWARD]
        for name in ("packets", "bytes"):
            rate = np.divide(columns[name], seconds, np.zeros(len(flows)), where=seconds > 0)
            columns[f"{name}_per_second"] = rate.round(SIZE_DECIMALS)
    else:
        flags = flows["flags"][:, side]
        columns["payload_bytes"] = flows["payload"][:, side]
        columns |= {name: flows[name][:, side] for name in ("ttl", "tcp_window")}
    return columns | dict(zip(TCP_FLAGS, flags.T.copy(), strict=True))


def _distribution(name: str, statistics: Floats, count: Integers, decimals: int) -> Columns:
    columns = {
        "min": statistics[LEAST],
        "mean": statistics[TOTAL] / np.maximum(count, 1),
        "std": np.sqrt(statistics[SQUARES] / np.maximum(count - 1, 1)),
        "max": statistics[GREATEST],
    }
    return {f"{name}_{kind}": values.round(decimals) for kind, values in columns.items()}


def _addresses(words: Integers) -> pl.Series:
    """Each distinct address is spelt once."""
    every = pl.DataFrame(words, ["high", "low", "width"], orient="row")
    distinct = every.unique()
    packed = distinct.select("high", "low").to_numpy().astype(">i8").tobytes()
    ends = range(IPV6_BYTES, len(packed) + 1, IPV6_BYTES)
    widths = distinct["width"].to_list()
    texts = [format_address(packed[end - n : end]) for end, n in zip(ends, widths, strict=True)]
    spelt = distinct.with_columns(text=pl.Series(texts))
    return every.join(spelt, on=every.columns, maintain_order="left")["text"]
