"""The devices, ranked by the share of their readings that can be used."""

import numpy as np
import polars as pl

from reedbed._io.unpivot import NAMELESS_DEVICE
from reedbed.sensors._batch.episodes import DEVICE
from reedbed.sensors._method import NAME_COLUMNS, NEVER, Records, Roster
from reedbed.sensors._tables import decode_names, decode_times

EPISODE_COLUMNS = ["episodes", "main_kind", "main_reason"]
# A wide file's columns may be anybody's, so each stands for itself.
OWN_NAME = pl.when(device=NAMELESS_DEVICE).then("kind").otherwise("device").alias("device")


def health_table(
    totals: Records, episodes: pl.DataFrame, roster: Roster, clock: pl.Datetime
) -> pl.DataFrame:
    """One row a device, worst first. `health` is the credible share of the readings due."""
    counts = ("readings", "rejected", "missing", "not_judged")
    series = np.flatnonzero(totals["readings"]).astype(np.int32)
    totals = totals[series]
    seen = pl.Series(totals["last_seen"] != NEVER)
    devices = (
        decode_names(series, roster)
        .with_columns(
            *(pl.Series(count, totals[count].copy()) for count in counts),
            OWN_NAME,
            last_seen=pl.when(seen).then(decode_times(totals["last_seen"], clock)),
        )
        .group_by(DEVICE)
        .agg(pl.col(counts).sum(), pl.col("last_seen").max())
    )
    faults = (
        episodes.with_columns(OWN_NAME)
        .group_by(*NAME_COLUMNS, "reason")
        .agg(pl.col("readings").sum(), episodes=pl.len())
        .sort("readings", "kind", "reason", descending=[True, False, False])
        .group_by(DEVICE)
        .agg(
            pl.col("episodes").sum(),
            unsent=pl.col("readings").filter(pl.col("reason") == "stopped").sum(),
            main_kind=pl.col("kind").first(),
            main_reason=pl.col("reason").first(),
        )
    )
    credible = pl.col("readings") - pl.col("rejected") - pl.col("missing")
    return (
        devices.join(faults, on=DEVICE, how="left", nulls_equal=True)
        .with_columns(pl.col("episodes", "unsent").fill_null(0))
        .with_columns(health=credible / (pl.col("readings") + pl.col("unsent")))
        .select(*DEVICE, "health", *counts, *EPISODE_COLUMNS, "last_seen", "unsent")
        .sort("health", *DEVICE)
    )
