"""Find, in the history of one area, the series that move together, and make them witnesses.

Only the choice is made here. The kernel learns what each witness predicts.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats32, Indices, Mask, rows_by_code
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.state import NOBODY, WITNESSES, Nature
from reedbed.sensors._method import Batch, Codes, Reason, Records, Roster

SNAPSHOTS = 512
LEAF = 256  # Series are compared pair by pair only within sets of this size.
TREES = 4
SHORTLIST = 16


def pair(
    roster: Roster,
    site: Records,
    links: Records,
    batch: Batch,
    rows: list[Indices],
    reasons: NDArray[np.uint8],
) -> None:
    """Choose witnesses for each surveyed series that has none."""
    gauges = np.flatnonzero((site["surveyed"] > 0) & (site["nature"] <= Nature.BURSTY))
    kinds = roster.kind
    for places in rows_by_code(roster.area[gauges], len(roster.areas)):
        members = gauges[places]
        unpaired = links["witness"][members, 0] == NOBODY
        if len(members) < 2 or not unpaired.any():
            continue
        sound = [rows[number][reasons[rows[number]] == Reason.OK] for number in members]
        kind, named = kinds[members], roster.names[members[0]].area is not None
        chosen = _choose(_motion(_snapshots(batch, sound)), kind, named)[unpaired]
        links["witness"][members[unpaired]] = np.where(chosen == NOBODY, NOBODY, members[chosen])
        same_kind = (kind[chosen] == kind[unpaired, None]) & (chosen != NOBODY)
        links["same_kind"][members[unpaired]] = same_kind


def _snapshots(batch: Batch, rows: list[Indices]) -> Floats32:
    """Every series' level at the same few hundred instants; NaN where it was silent."""
    time, _, value = batch
    count = min(SNAPSHOTS, max(2, *map(len, rows)))
    pool = np.sort(np.concatenate([time[own[:: len(own) // count + 1]] for own in rows[:LEAF]]))
    instants = pool[np.linspace(0, len(pool) - 1, count).astype(int)]
    levels = np.full((len(rows), count), np.nan, np.float32)
    for level, own in zip(levels, rows, strict=True):
        if len(own) < 2:
            continue
        times = time[own]
        latest = np.searchsorted(times, instants, side="right") - 1
        intervals = np.sort(np.diff(times[: const.LEARNING]))
        reach = const.FRESH_INTERVALS * intervals[3 * len(intervals) // 4]
        fresh = (instants - times[latest] <= reach) & (latest >= 0)
        level[fresh] = value[own[latest[fresh]]] - value[own[len(own) // 2]]
    return levels


def _motion(levels: Floats32) -> Floats32:
    """Unit vectors of each series' ups and downs. A shared trend alone is no sign of a tie."""
    width = max(levels.shape[1] // 8, const.LINK_READINGS)
    motion = np.empty_like(levels)
    for start in range(0, levels.shape[1], width):
        block = levels[:, start : start + width]
        motion[:, start : start + width] = block - _median(block)
    limit = 3 * _mean(np.abs(motion), ~np.isnan(motion))[:, None]
    motion = np.nan_to_num(np.clip(motion, -limit, limit) / np.maximum(limit, 1e-30))
    motion -= motion.mean(axis=1, keepdims=True)
    norm = np.maximum(np.linalg.norm(motion, axis=1, keepdims=True), 1e-30)
    return np.asarray(motion / norm, np.float32)


def _choose(motion: Floats32, kind: Codes, area_is_named: bool) -> Indices:
    """Peers of the same kind; and failing good ones, series of any kind that move alike."""
    chosen = np.full((len(motion), WITNESSES), NOBODY, np.intp)
    best = np.zeros(len(motion))
    kinds, codes = np.unique(kind, return_inverse=True)
    for peers in rows_by_code(codes, len(kinds)):
        if len(peers) > 1:
            nearest, likeness = _nearest(motion[peers], either_way=False)
            nearest = nearest[:, _ranks(len(peers) - 1 if area_is_named else 0)]
            chosen[peers] = np.where(nearest == NOBODY, NOBODY, peers[nearest])
            best[peers] = likeness[:, 0]
    unmatched = np.flatnonzero(best < const.CORRELATED)
    if len(unmatched):
        nearest, likeness = _nearest(motion, either_way=True)
        useful = np.abs(likeness) > (const.CORRELATED + const.CLOSELY_CORRELATED) / 2
        useful &= kind[nearest] != kind[:, None]
        for series in unmatched:
            peers = chosen[series][chosen[series] != NOBODY]
            others = nearest[series][useful[series]][: WITNESSES // 2]
            both = np.append(peers[: WITNESSES - len(others)], others)
            chosen[series, : len(both)] = both
    return chosen


def _ranks(peers: int) -> Indices:
    """The closest peers, and then a cross-section, so that a clique cannot vouch for itself."""
    ranks, closest = np.arange(WITNESSES), WITNESSES // 2
    if peers > WITNESSES:
        stride = (min(peers, SHORTLIST) - closest) / (WITNESSES - closest)
        ranks[closest:] = closest + (np.arange(WITNESSES - closest) + 0.5) * stride
    return ranks


def _nearest(motion: Floats32, *, either_way: bool) -> tuple[Indices, Floats32]:
    """For each row, the rows most correlated with it, best first, and their correlations."""
    nearest = np.full((len(motion), SHORTLIST), NOBODY, np.intp)
    correlation = np.zeros(nearest.shape, np.float32)
    rng = np.random.default_rng(0)
    for _ in range(TREES if len(motion) > LEAF else 1):
        for leaf in _leaves(motion, np.arange(len(motion)), rng, either_way):
            names = np.hstack([nearest[leaf], np.broadcast_to(leaf, (len(leaf), len(leaf)))])
            found = np.hstack([correlation[leaf], motion[leaf] @ motion[leaf].T])
            unfit = (names == NOBODY) | (names == leaf[:, None])
            unfit[:, SHORTLIST:] |= (nearest[leaf][:, :, None] == leaf).any(axis=1)
            merit = np.where(unfit, -2, np.abs(found) if either_way else found)
            best = np.arange(len(leaf))[:, None], np.argsort(-merit, axis=1)[:, :SHORTLIST]
            nearest[leaf] = np.where(unfit[best], NOBODY, names[best])
            correlation[leaf] = np.where(unfit[best], 0, found[best])
    return nearest, correlation


def _leaves(
    motion: Floats32, rows: Indices, rng: np.random.Generator, either_way: bool
) -> Iterator[Indices]:
    """Halve the rows again and again by their likeness to random ones: like stays with like."""
    if len(rows) <= LEAF:
        yield rows
        return
    likeness = motion[rows] @ motion[rng.choice(rows, 2, replace=False)].T
    first, second = (np.abs(likeness) if either_way else likeness).T
    for half in np.array_split(rows[np.argsort(first - second)], 2):
        yield from _leaves(motion, half, rng, either_way)


def _mean(rows: Floats32, counted: Mask) -> Floats32:
    total: Floats32 = np.where(counted, rows, 0).sum(axis=1)
    total /= np.maximum(counted.sum(axis=1), 1)
    return total


def _median(rows: Floats32) -> Floats32:
    """A column of each row's median, NaN aside; `nanmedian` is slow and warns of empty rows."""
    middle = (~np.isnan(rows)).sum(axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(rows, axis=1), middle, axis=1)
