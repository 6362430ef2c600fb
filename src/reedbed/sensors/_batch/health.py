"""The tally as tables that people act on: episodes, and a ranking of devices."""

import numpy as np
import polars as pl

from reedbed.sensors._method import NAME_COLUMNS, NEVER, REASON_WORDS, Reason, Records, Roster
from reedbed.sensors._tables import decode_names, decode_reasons, decode_times

EXPLANATIONS = {
    Reason.MISSING: "Sent no value",
    Reason.INVALID: "Sent a value that is not a finite number",
    Reason.OUTSIDE_LIMITS: "Went outside the limits set for its kind",
    Reason.OUT_OF_RANGE: "Went far outside its usual range",
    Reason.IMPOSSIBLE: "Gave a value that its quantity cannot take",
    Reason.JUMP: "Jumped to a level that does not fit the readings around it",
    Reason.GLITCH: "Jumped for a moment, and came straight back",
    Reason.DRIFT: "Drifted away from its witnesses",
    Reason.DISAGREES: "Disagreed with its witnesses",
    Reason.UNLIKELY: "Departed from its own usual course",
    Reason.NOISE: "Was much noisier than usual",
    Reason.STUCK: "Was stuck at one value",
    Reason.STOPPED: "Stopped reporting",
    Reason.POINT: "Gave values never seen from its kind",
    Reason.BEHAVIOURAL: "Behaved as its kind does in no context",
    Reason.CONTEXTUAL: "Behaved as if its area were in another context",
}
DEVICE = ["area", "device"]
EPISODE_COLUMNS = ["episodes", "main_kind", "main_reason"]


def episode_table(
    ended: Records, ongoing: Records, roster: Roster, clock: pl.Datetime
) -> pl.DataFrame:
    """One row an episode, earliest first."""
    episodes = np.concatenate([ended, ongoing])
    table = decode_names(episodes["series"], roster).with_columns(
        start=decode_times(episodes["start"], clock),
        end=decode_times(episodes["end"], clock),
        ongoing=np.arange(len(episodes)) >= len(ended),
        readings=episodes["readings"].copy(),
        reason=decode_reasons(episodes["reason"]),
        value=pl.Series(episodes["value"].copy(), nan_to_null=True),
        expected=pl.Series(episodes["expected"].copy(), nan_to_null=True),
    )
    return table.with_columns(explanation=_explanation()).sort("start", *NAME_COLUMNS, "reason")


def _explanation() -> pl.Expr:
    def shown(column: str) -> pl.Expr:
        return pl.col(column).round_sig_figs(5).cast(pl.String).str.strip_suffix(".0")

    words = {REASON_WORDS[reason]: text for reason, text in EXPLANATIONS.items()}
    return pl.concat_str(
        pl.col("reason").cast(pl.String).replace(words),
        ": read " + shown("value"),
        " where " + shown("expected") + " was expected",
        pl.lit("."),
        ignore_nulls=True,
    )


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
            last_seen=pl.when(seen).then(decode_times(totals["last_seen"], clock)),
        )
        .group_by(DEVICE)
        .agg(pl.col(counts).sum(), pl.col("last_seen").max())
    )
    faults = (
        episodes.group_by(*NAME_COLUMNS, "reason")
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
