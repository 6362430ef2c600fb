"""Judge readings with the help of what came after them.

The named checks see each series whole. The kernel then reads the rest forwards, as the gateway
would, and once more backwards with what the forward network concluded. The second reading decides,
so a fault is marked from its first reading, and a surge that dies away naturally is kept.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Indices, Mask, rows_by_code
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.checks import drift
from reedbed.sensors._default.state import Pass
from reedbed.sensors._method import (
    LAST_CREDIBLE_FLAG,
    NO_MARKS,
    Batch,
    Codes,
    Flag,
    Judgement,
    Reason,
    Records,
    Rows,
)

type Reasons = NDArray[np.uint8]
type Run = Callable[[Pass, Batch, Reasons, Records, Mask], Judgement]
"""Runs the kernel on a model's state."""

UNSCORED_LOG_ODDS = -8


def read_forwards(
    run: Run,
    batch: Batch,
    rows: list[Indices],
    reasons: Reasons,
    hints: Records,
    restarts: Mask = NO_MARKS,
) -> Judgement:
    """Also add to `reasons` what the kernel's own checks find, back to each fault's beginning."""
    hints["outputs"][:, 0] = UNSCORED_LOG_ODDS
    forward = run(Pass.FORWARD, batch, reasons, hints, restarts)
    named = (forward.flag > LAST_CREDIBLE_FLAG) & (hints["cause"] == 0) & (reasons == Reason.OK)
    named &= hints["drift"] == drift.NEAR
    reasons[named] = forward.reason[named]
    for series in np.unique(batch.series[hints["earlier"] > 0]):
        own = rows[series][np.isin(reasons[rows[series]], (Reason.OK, Reason.STUCK))]
        earlier, stuck = hints["earlier"][own], reasons[own] == Reason.STUCK
        for place in np.flatnonzero(stuck & ~np.append(False, stuck[:-1])):
            reasons[own[max(place - earlier[place], 0) : place]] = Reason.STUCK
        drifted = own[drift.find_drift(hints["drift"][own], earlier) & (reasons[own] == Reason.OK)]
        jumped = forward.reason[drifted] == Reason.JUMP
        reasons[drifted] = np.where(jumped, Reason.JUMP, Reason.DRIFT)
    return forward


def backward_order(batch: Batch, reasons: Reasons) -> Rows:
    if (reasons == Reason.DUPLICATE).any():  # A copy must still follow its original.
        return np.argsort(-batch.time, kind="stable")
    return slice(None, None, -1)


def reversed_in_time(batch: Batch, order: Rows) -> Batch:
    time, series, value = batch.take(order)
    return Batch(-time, np.ascontiguousarray(series), np.ascontiguousarray(value))


def read_backwards(
    run: Run, batch: Batch, reasons: Reasons, forward: Judgement, hints: Records, restarts: Mask
) -> Judgement:
    """The final verdicts."""
    order, final = backward_order(batch, reasons), Judgement.empty(len(reasons))
    later = reversed_in_time(batch, order)
    if len(restarts):
        restarts = _before(restarts, batch.series, forward)[order].copy()
    final.put(order, run(Pass.BACKWARD, later, reasons[order], hints[order].copy(), restarts))

    # Read backwards, a drift looks like a jump, so the forward name stands. Only repeats and
    # noise, which take a few readings to show, are as plain from their other end.
    scored = (final.flag > LAST_CREDIBLE_FLAG) & (reasons == Reason.OK) & (hints["cause"] > 0)
    rows = np.flatnonzero(scored)
    rows = rows[~np.isin(final.reason[rows], (Reason.STUCK, Reason.NOISE))]
    final.reason[rows] = hints["cause"][rows]
    final.reason[final.reason == Reason.NEW_LEVEL] = Reason.OK
    learning = (forward.reason == Reason.LEARNING) & (final.reason == Reason.OK)
    final.flag[learning], final.reason[learning] = Flag.NOT_JUDGED, Reason.LEARNING
    accepted = (forward.reason == Reason.NEW_LEVEL) & (final.reason == Reason.OK)
    final.reason[accepted] = Reason.NEW_LEVEL
    both = (forward.expected + final.expected) / 2
    final.expected[:] = np.where(np.isnan(both), np.fmax(forward.expected, final.expected), both)
    return final


def _before(restarts: Mask, series: Codes, forward: Judgement) -> Mask:
    """The reading before each restart, if that was believed. A fault must not set the level."""
    rows = np.flatnonzero(forward.flag != Flag.MISSING)
    rows = rows[np.argsort(series[rows], kind="stable")]
    before = np.zeros(len(restarts), bool)
    before[rows[:-1]] = restarts[rows[1:]] & (series[rows[:-1]] == series[rows[1:]])
    return before & (forward.flag <= LAST_CREDIBLE_FLAG)


def carry_rejections(site: Records, waited: Floats, series: Codes, final: Judgement) -> None:
    """From file to file, the wait for a new level counts the rejections that were reported.

    The forward pass may believe much of what hindsight rejects, and would never reach the count.
    """
    recent = slice(-const.ACCEPT_READINGS * len(site), None)
    flags = final.flag[recent]
    for number, rows in enumerate(rows_by_code(series[recent], len(site))):
        own = flags[rows][flags[rows] != Flag.MISSING]
        rejected = np.flatnonzero(own > LAST_CREDIBLE_FLAG)
        calms = np.flatnonzero(np.diff(rejected, prepend=-1, append=len(own)) > const.RECENT)
        count = len(rejected) - calms[-1] if len(calms) else len(rejected) + waited[number]
        if len(rejected) and count > (state := site[number]).rejected_readings:
            state.rejected_readings, state.rejected_seconds = count, count * state.interval


def opening(rows: list[Indices], size: int, count: int = const.WARM_UP) -> Mask:
    """Marks the first `count` readings of each series."""
    marked = np.zeros(size, bool)
    for own in rows:
        marked[own[:count]] = True
    return marked
