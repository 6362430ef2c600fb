"""Run the named checks on whole series, and learn each one's baseline from what they leave."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Indices, Mask
from reedbed.sensors._default import baseline
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.checks import excursion, frozen, glitch, shutdown, totals, values
from reedbed.sensors._default.checks.excursion import Spans
from reedbed.sensors._default.state import SAMPLE, Nature, Record, Zero
from reedbed.sensors._method import SECOND, Batch, Codes, Reason, Records, Roster, Times, Values


class _Series:
    """The readings of one series that no check has rejected so far."""

    def __init__(
        self,
        site: Records,
        number: int,
        batch: Batch,
        rows: Indices,
        reasons: Records,
        restarts: Mask,
    ) -> None:
        self.number, self.rows = number, rows
        self.time, self.values = batch.time[rows], batch.value[rows]
        self.state: Record = site[number]
        self.switched: list[_Series] = []  # Those of its device that show when it is shut down.
        self._site, self._reasons, self._prior = site, reasons, site[number].copy()
        self._restarts = restarts

    def reject(self, bad: Mask, reason: int | NDArray[np.uint8]) -> bool:
        if not bad.any():
            return False
        self._reasons[self.rows[bad]] = reason
        self.rows, self.time, self.values = self.rows[~bad], self.time[~bad], self.values[~bad]
        return True

    def reject_spans(self, spans: Spans, reason: int) -> None:
        if len(spans) and self.switched:
            spans = spans[~self._is_shut_down(spans)]
        if len(spans):
            starts, ends = (np.bincount(edge, minlength=len(self.rows) + 1) for edge in spans.T)
            self.reject(np.cumsum(starts - ends)[:-1] > 0, reason)
            self.survey(self.values)

    def _is_shut_down(self, spans: Spans) -> Mask:
        middle, off = spans.sum(axis=1) // 2, np.zeros(len(spans), bool)
        for other in self.switched:
            then = np.searchsorted(other.time, self.time[middle], "right") - 1
            off |= shutdown.is_at_zero(other.state, other.values[then])
        off &= shutdown.is_at_zero(self.state, self.values[middle])
        return off & (spans[:, 1] - spans[:, 0] > const.SPIKE_LENGTH)

    def survey(self, sound: Values) -> None:
        self._site[self.number] = self._prior
        self.state["surveyed"] = True
        baseline.survey(self._site, self.number, sound)

    def spans_from(self, find: Callable[[Times, Values, Record], Spans]) -> Spans:
        spans = find(self.time, self.values, self.state)
        if len(spans) and len(self._restarts):  # A jump at a repair begins no fault.
            spans = spans[~self._restarts[self.rows[spans[:, 0]]]]
        return excursion.beyond_rounding(self.values, spans, self.state) if len(spans) else spans

    def unfamiliar(self, spans: Spans, reach: float) -> Spans:
        """Those spans whose level the model's history seldom held, within `reach` of the jump."""
        if self._prior["sampled"] < SAMPLE or self.state["never_still"]:
            return spans
        level = self.values[spans[:, 0]]
        jump = np.abs(level - self.values[spans[:, 0] - 1])
        seen = excursion.count_near(self._prior["sample"], level, reach * jump)
        return spans[seen < const.TAIL * SAMPLE]

    def is_one_of(self, *natures: Nature) -> bool:
        return len(self.rows) > 1 and self.state["nature"] in natures


def survey(
    roster: Roster, site: Records, batch: Batch, rows: list[Indices], restarts: Mask
) -> NDArray[np.uint8]:
    """The reason for which a check rejects each reading, or `OK`. `rows` are each series' own."""
    reasons = np.zeros(len(batch.time), np.uint8)
    every = (
        _Series(site, n, batch, own, reasons, restarts)
        for n, own in enumerate(rows)
        if len(own) > 1
    )
    surveyed = [series for series in every if _check_values(series, site)]
    for device in _grouped(surveyed, roster.device):
        switched = [series for series in device if series.state["zero"] == Zero.OFF]
        for series in device:
            series.switched = switched
        _check_frozen([s for s in device if s.state["named_nature"] != Nature.FREE])
    for peers in _grouped(surveyed, roster.peer_group):
        gauges = [series for series in peers if series.is_one_of(Nature.CONTINUOUS, Nature.BURSTY)]
        _check_jumps(gauges)
    for series in surveyed:
        if series.is_one_of(Nature.TOTAL):
            series.reject(totals.find_dips(series.values), Reason.JUMP)
    return reasons


def _grouped(surveyed: Iterable[_Series], codes: Codes) -> Iterable[list[_Series]]:
    groups = defaultdict(list)
    for series in surveyed:
        groups[codes[series.number]].append(series)
    return groups.values()


def _check_values(series: _Series, site: Records) -> bool:
    """Returns whether the series says enough about itself. If not, the kernel's checks serve."""
    series.reject(np.isnan(series.values), Reason.MISSING)
    series.reject(np.abs(series.values) >= const.LARGEST, Reason.INVALID)
    series.reject(np.diff(series.time, prepend=series.time[:1] - 1) == 0, Reason.DUPLICATE)
    if np.count_nonzero(series.values[1:] != series.values[:-1]) < const.FEWEST_RUNS:
        return False
    coded, found = np.empty(len(series.rows), bool), np.empty(len(series.rows), np.uint8)
    values.find_codes(series.values, coded)
    series.survey(series.values[~coded])
    values.find_value_faults(site, series.number, series.values, found)
    if series.reject(found > 0, found[found > 0]) or coded.any():
        series.survey(series.values)
    return len(series.rows) > 1


def _check_frozen(device: list[_Series]) -> None:
    device = [series for series in device if series.state["nature"] != Nature.TOTAL]
    runs = [frozen.find_runs(series.time, series.values, series.state) for series in device]
    for series, spans in zip(device, frozen.find_frozen(runs), strict=True):
        series.reject_spans(series.unfamiliar(spans, 0), Reason.STUCK)


def _check_jumps(peers: list[_Series]) -> None:
    # Glitches go first: one at the edge of an excursion would hide it.
    for reason, find in (
        (Reason.GLITCH, glitch.find_glitches),
        (Reason.JUMP, excursion.find_excursions),
    ):
        found = [series.spans_from(find) for series in peers]
        for series, spans in zip(peers, _unshared(peers, found), strict=True):
            series.reject_spans(series.unfamiliar(spans, 1 / const.JUMP_STEPS), reason)


def _unshared(peers: list[_Series], spans: list[Spans]) -> list[Spans]:
    """What a neighbour does at the same time is real, unless it is as brief as a bus error."""
    if sum(len(own) > 0 for own in spans) < 2:
        return spans
    starts = [series.time[own[:, 0]] / SECOND for series, own in zip(peers, spans, strict=True)]
    everyones, kept = np.sort(np.concatenate(starts)), []
    for series, own, start in zip(peers, spans, starts, strict=True):
        reach = 2 * (start - series.time[own[:, 0] - 1] / SECOND)
        together = excursion.count_near(everyones, start, reach)
        shared = together > excursion.count_near(np.sort(start), start, reach)
        kept.append(own[~shared | (own[:, 1] - own[:, 0] <= const.SPIKE_LENGTH)])
    return kept
