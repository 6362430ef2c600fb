"""The tally as tables that people act on: episodes, and the incidents that they make up."""

import re

import numpy as np
import polars as pl

from reedbed._conventions.kinds import kind_of
from reedbed._io.unpivot import NAMELESS_DEVICE
from reedbed.sensors._method import NAME_COLUMNS, REASON_WORDS, Reason, Records, Roster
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
    Reason.NOTED_BAD: "Was called bad by a note",
    Reason.NOTED_MAINTENANCE: "Was under maintenance, by a note",
    Reason.NOTED_LIMITS: "Went outside the limits that a note set",
}
DEVICE = ["area", "device"]
MONTHS_LONG = pl.duration(days=45)  # A drift that lasts longer is dated by its months.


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
    table = table.with_columns(explanation=pl.coalesce(_drift(table["kind"]), _explanation()))
    return _with_incidents(table.sort("start", *NAME_COLUMNS, "reason"))


def _shown(number: pl.Expr, digits: int = 5) -> pl.Expr:
    return number.round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")


def _explanation() -> pl.Expr:
    words = {REASON_WORDS[reason]: text for reason, text in EXPLANATIONS.items()}
    return pl.concat_str(
        pl.col("reason").cast(pl.String).replace(words),
        ": read " + _shown(pl.col("value")),
        " where " + _shown(pl.col("expected")) + " was expected",
        pl.lit("."),
        ignore_nulls=True,
    )


def _drift(kinds: pl.Series) -> pl.Expr:
    """Such as "Drifted to 6 K above its neighbours since April 2024."; null for other faults."""
    gap, lasted = pl.col("value") - pl.col("expected"), pl.col("end") - pl.col("start")
    start, end = (
        pl.when(lasted > MONTHS_LONG)
        .then(pl.col(name).dt.to_string("%B %Y"))
        .otherwise(pl.col(name).dt.to_string("%-d %B %H:%M"))
        for name in ("start", "end")
    )
    units = {kind: _unit_of_difference(kind) for kind in kinds.unique()}
    sentence = pl.format(
        "Drifted to {}{} {} its neighbours {}.",
        _shown(gap.abs(), 2),
        pl.col("kind").replace(units),
        pl.when(gap > 0).then(pl.lit("above")).otherwise(pl.lit("below")),
        pl.when("ongoing").then("since " + start).otherwise("from " + start + " to " + end),
    )
    return pl.when(reason="drift").then(sentence)


def _unit_of_difference(kind: str) -> str:
    """With a space before it, or nothing if the name does not tell."""
    if re.search(r"(?i)°\s?f|deg\w*[ _]?f\b|fahrenheit|[ _(\[]f[)\]]?$", kind):
        return " °F"
    if kind_of(kind) in ("temperature", "dew point") or "°C" in kind:
        return " K"
    bracketed = re.search(r"[(\[]([^()\[\]]+)[)\]]$", kind)
    return f" {bracketed[1]}" if bracketed else ""


def _with_incidents(episodes: pl.DataFrame) -> pl.DataFrame:
    """Number them from 1, so that a device's episodes that overlap in time share a number."""
    # A wide file's columns may be anybody's, so only the same fault ties them together.
    source = [*DEVICE, pl.when(device=NAMELESS_DEVICE).then("reason")]
    begins = (pl.col("start") > pl.col("end").cum_max().shift()).fill_null(True).over(source)
    return episodes.with_columns(incident=pl.when(begins).then(begins.cum_sum())).with_columns(
        pl.col("incident").forward_fill().over(source)
    )


def incident_table(episodes: pl.DataFrame) -> pl.DataFrame:
    """One row an incident, earliest first. Its longest episode explains it."""
    longest = pl.col("readings").arg_max()
    return episodes.group_by("incident", maintain_order=True).agg(
        pl.col(DEVICE).first(),
        pl.col("kind").unique().sort().str.join(", ").alias("kinds"),
        pl.col("start").min(),
        pl.col("end").max(),
        pl.col("ongoing").any(),
        pl.len().alias("episodes"),
        pl.col("readings").sum(),
        pl.col("reason", "explanation").get(longest),
    )
