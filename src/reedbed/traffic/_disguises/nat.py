"""Recognise a device's packets on the far side of NAT, where they bear the router's addresses."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from reedbed._capture.addresses import MAC_BYTES, format_address, is_identifier, is_local
from reedbed._capture.records import NANOSECONDS, Packets
from reedbed._core.arrays import Mask
from reedbed.traffic._traces.recording import Recording


class Originals:
    """The packets of the devices that are disguised."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        table = pl.concat(_signatures(r.packets) for r in recordings if r.packets is not None)
        self._signatures = table.select(pl.exclude("row"), found=True).sort("time")

    def forwarded(self, packets: Packets) -> Mask:
        """Which of `packets` are one of these over again, within a second."""
        signatures = _signatures(packets).sort("time")
        matched = signatures.join_asof(
            self._signatures,
            on="time",
            by=["end", "peer", "protocol", "ip_length", "seq"],
            strategy="nearest",
            tolerance=NANOSECONDS,
            check_sortedness=False,
        )
        return np.isin(np.arange(len(packets)), matched.filter("found")["row"].to_numpy())


def _signatures(packets: Packets) -> pl.DataFrame:
    """What a router leaves alone as it translates a packet, for each public address in it."""
    public = [
        format_address(a) if len(a) != MAC_BYTES and is_identifier(a) and not is_local(a) else None
        for a in packets.addresses
    ]
    fields = {name: packets[name].copy() for name in ("time", "ip_length", "seq", "protocol")}
    table = pl.DataFrame(fields).with_row_index("row")
    ends = (
        table.with_columns(end=pl.lit(end), peer=pl.Series(public, dtype=pl.String)[packets[end]])
        for end in ("src_ip", "dst_ip")
    )
    return pl.concat(ends).drop_nulls()
