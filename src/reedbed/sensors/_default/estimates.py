"""Estimate what each series should have read where its readings are rejected or missing.

A fault is often wider than what was rejected of it, so the readings beside it are not relied on.
`interpolation` bridges the gap between those that are, and says how far off it is likely to be.
"""

import math
from functools import cache

import numpy as np

from reedbed._core.arrays import Floats, Indices, Mask, rows_by_code
from reedbed.sensors._default import baseline
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.interpolation import Course, Estimates, interpolate
from reedbed.sensors._default.state import NOBODY, Nature, Record
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, SECOND, Batch, Judgement, Reason, Records

CODES = np.arange(len(Reason))
IS_UNHEARD = np.isin(CODES, (Reason.LATE, Reason.DUPLICATE, Reason.NOTED_IGNORE))
HAS_SOFT_EDGES = np.isin(
    CODES, (Reason.OK, Reason.JUMP, Reason.DRIFT, Reason.DISAGREES, Reason.UNLIKELY, Reason.NOISE)
)


def estimate(batch: Batch, judgement: Judgement, site: Records, links: Records) -> Judgement:
    """Readings are in time order. Where a series has few sound ones, `expected` stands."""
    expected, margin = judgement.expected.copy(), judgement.margin.copy()
    filled, rows = np.full(len(expected), np.nan), rows_by_code(batch.series, len(site))
    bad = judgement.flag > LAST_CREDIBLE_FLAG
    heard = ~bad & ~IS_UNHEARD[judgement.reason]
    doubtful = (judgement.score > const.CALM) & HAS_SOFT_EDGES[judgement.reason]

    def seconds(own: Indices) -> Floats:
        elapsed: Floats = (batch.time[own] / 2 - batch.time[0] / 2) / (SECOND / 2)
        return elapsed

    @cache
    def course(number: int) -> Course:
        own = rows[number]
        sound = own[heard[own] & ~_widened(doubtful[own])]
        return Course.of(seconds(sound), batch.value[sound])

    witness = cache(lambda number: course(number).as_witness())
    for number in np.flatnonzero(site["nature"] != Nature.FREE).tolist():
        series, own = site[number], rows[number]
        some = own[:: len(own) // baseline.SURVEYED | 1]
        if len(some := some[heard[some]]) > const.LEARNING and series.nature <= Nature.BURSTY:
            misses = np.sort(np.abs(batch.value[some] - expected[some]))
            margin[own[heard[own]]] = baseline.quantile(misses, const.COVERAGE)
        if not len(wanted := own[bad[own]]):
            continue
        if len(course(number).time) < const.RECENT:
            value = expected[wanted]
            is_close = margin[wanted] <= const.MARGIN_SCALES * const.FILL_ERROR * series.spread
        else:
            others = [witness(n) for n in links["witness"][number].tolist() if n != NOBODY]
            found = _by_nature(course(number), others, seconds(wanted), series.nature)
            expected[wanted], margin[wanted] = _tidied(found.value, series), found.margin
            value = found.value + _own_detail(batch, judgement, wanted, found.value)
            is_close = found.is_brief | (found.error <= const.FILL_ERROR * series.spread)
        filled[wanted] = np.where(is_close, _tidied(value, series), np.nan)
    return judgement._replace(expected=expected, margin=margin, filled=filled)


def _widened(doubtful: Mask) -> Mask:
    """Join the spells that lie close together, and extend each by a share of its length."""
    if not doubtful.any():
        return doubtful
    starts, ends = np.flatnonzero(np.diff(doubtful, prepend=False, append=False)).reshape(-1, 2).T
    is_apart = starts[1:] - ends[:-1] > const.RECENT
    starts, ends = starts[np.append(True, is_apart)], ends[np.append(is_apart, True)]
    reach, size = (const.SOFT_EDGE * (ends - starts)).astype(np.intp), len(doubtful)
    edges = (
        np.maximum(starts - reach, starts // 2),
        np.minimum(ends + reach, (ends + size + 1) // 2),
    )
    opened, closed = (np.bincount(edge, minlength=size + 1) for edge in edges)
    return np.cumsum(opened - closed)[:-1] > 0


def _by_nature(own: Course, witnesses: list[Course], time: Floats, nature: int) -> Estimates:
    if nature == Nature.ANGLE:
        unwrapped = own._replace(value=np.unwrap(own.value, period=const.FULL_TURN))
        found, lowest = interpolate(unwrapped, [], time), -180 if own.value.max() <= 180 else 0
        return found._replace(value=(found.value - lowest) % const.FULL_TURN + lowest)
    if nature == Nature.TOTAL:  # It must not run backwards, and a reset may be anywhere in a gap.
        after = np.searchsorted(own.time, time).clip(1, len(own.time) - 1)
        line = np.where(own.value[after] >= own.value[after - 1], own.at(time), np.nan)
        return interpolate(own, [], time)._replace(value=line)
    return interpolate(own, witnesses, time)


def _own_detail(batch: Batch, judgement: Judgement, rows: Indices, estimates: Floats) -> Floats:
    """A slowly drifting sensor still shows the quick changes. Only its slow error is taken out."""
    detail = np.zeros(len(rows))
    drifting = np.flatnonzero(
        (judgement.reason[rows] == Reason.DRIFT) & (judgement.score[rows] == 1)
    )
    if len(drifting) < const.SLOW:
        return detail
    waits = np.diff(batch.time[rows[drifting]])
    for spell in np.split(drifting, np.flatnonzero(waits > const.LONG_GAP * np.median(waits)) + 1):
        if len(spell) >= const.SLOW:
            error, place = batch.value[rows[spell]] - estimates[spell], np.arange(len(spell))
            reach = np.minimum(np.minimum(place, place[::-1]), const.SLOW // 2)
            sums = np.append(0, error.cumsum())
            detail[spell] = error - (sums[place + reach + 1] - sums[place - reach]) / (
                2 * reach + 1
            )
    return detail


def _tidied(values: Floats, series: Record) -> Floats:
    """With one more decimal than the series has, and no nearer the impossible than it has been."""
    decimals = 1 - math.floor(math.log10(1.5 * series.resolution or 1e-9))
    low = 0 if series.lowest >= 0 else -math.inf
    is_bounded = series.highest_possible < math.inf and series.nature != Nature.ANGLE
    return values.round(decimals).clip(low, series.highest if is_bounded else math.inf)
