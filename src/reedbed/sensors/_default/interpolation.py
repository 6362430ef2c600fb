"""Bridge the gaps in one series, from both sides and from its witnesses.

Start from the straight line between the sound readings on either side. Correct it by how far out
that line lies, and by what the witnesses read meanwhile and at its ends. What each correction is
worth depends on the series and on the length of the gap. So the same gap is tried at many places
where the truth is known: that fits the corrections, and the misses give the margin.
"""

from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Indices, Mask, rows_by_code
from reedbed.sensors._default import baseline
from reedbed.sensors._default import constants as const

PLACES = (np.arange(const.TRIALS) + 0.5) / const.TRIALS


class Course(NamedTuple):
    """A series' sound readings. Times are in seconds."""

    time: Floats
    value: Floats
    interval: float

    @classmethod
    def of(cls, time: Floats, value: Floats) -> Course:
        return cls(time, value, baseline.quantile(np.sort(np.diff(time[: const.TRIALS])), 0.5))

    def as_witness(self) -> Course:
        """With a NaN in each silence, so that `at` gives NaN there."""
        silences = np.flatnonzero(np.diff(self.time) > const.FRESH_INTERVALS * self.interval) + 1
        time = np.insert(self.time, silences, self.time[silences] - self.interval)
        return Course(time, np.insert(self.value, silences, np.nan), self.interval)

    def at(self, time: Floats) -> Floats:
        values: Floats = np.interp(time, self.time, self.value, np.nan, np.nan)
        return values


class Estimates(NamedTuple):
    value: Floats
    margin: Floats
    error: Floats
    """The root mean square of the trials' misses."""
    is_brief: Mask
    """The gap is no longer than a spike."""


class _Line(NamedTuple):
    """From a witness's reading to the series' distance from its mean."""

    witness: Course
    mean: float
    slope: float
    weight: float


def interpolate(own: Course, witnesses: list[Course], time: Floats) -> Estimates:
    after, lines = np.searchsorted(own.time, time), _lines(own, witnesses)
    ends = np.stack([after - 1, after]).clip(0, len(own.time) - 1)
    offsets = (own.time[ends] - time) / own.interval
    is_one_sided = ends[0] == ends[1]
    span = np.where(is_one_sided, np.inf, offsets[1] - offsets[0])
    progress = -offsets[0] / span
    line, terms = _terms(own, lines, time, ends, progress)

    # Estimates share their trials if they lie about as far from the nearer end.
    distance, has_witness = np.log2(np.abs(offsets).min(axis=0) + 1), terms[:, -1] != 0
    sort = 4 * distance.astype(np.intp) + 2 * is_one_sided + has_witness
    sorts, group = np.unique(sort, return_inverse=True)
    models = np.stack(
        [rows[(PLACES * len(rows)).astype(np.intp)] for rows in rows_by_code(group, len(sorts))]
    )
    x, y = _trials(own, lines, offsets[:, models], progress[models])
    x[~has_witness[models], 1:] = 0
    factors = np.linalg.pinv(x.mT @ x, 1e-9, hermitian=True) @ (x.mT @ y[..., None])
    misses = np.sort(np.abs(y - (x @ factors)[..., 0]), axis=1)
    return Estimates(
        value=line + (terms * factors[group, :, 0]).sum(axis=1),
        margin=misses[group, int(const.COVERAGE * const.TRIALS)],
        error=np.sqrt(np.mean(misses**2, axis=1))[group],
        is_brief=np.rint(span) <= const.SPIKE_LENGTH + 1,
    )


def _trials(
    own: Course, lines: list[_Line], offsets: Floats, progress: Floats
) -> tuple[Floats, Floats]:
    """The terms, and the straight line's misses, of such gaps spread evenly over the series."""
    count = len(own.time)
    steps = np.copysign(np.rint(np.abs(offsets)).clip(1, count // 3), offsets).astype(np.intp)
    first, last = -steps.min(axis=0).clip(max=0), count - steps.max(axis=0).clip(min=0)
    places = first + (PLACES * (last - first)).astype(np.intp)
    line, terms = _terms(own, lines, own.time[places], places + steps, progress)
    return terms, own.value[places] - line


def _lines(own: Course, witnesses: list[Course]) -> list[_Line]:
    stride, lines = len(own.time) // const.TRIALS | 1, []
    for witness in witnesses:
        theirs = witness.at(own.time[::stride]) if len(witness.time) else np.empty(0)
        if np.count_nonzero(both := ~np.isnan(theirs)) >= const.RECENT:
            x, y = theirs[both], own.value[::stride][both]
            mean = x.mean()
            x, y = x - mean, y - y.mean()
            if covariance := x @ y:
                explained = covariance**2 / (x @ x) / (y @ y)
                weight = (explained / (1.001 - explained)) ** 2  # The best witness counts most.
                lines.append(_Line(witness, mean, float(covariance / (x @ x)), float(weight)))
    return lines


def _terms(
    own: Course, lines: list[_Line], time: Floats, ends: Indices, progress: Floats
) -> tuple[Floats, Floats]:
    """The straight line, and its three corrections. The last two are 0 with no witness."""
    shares = np.stack([1 - progress, progress])
    line = (shares * own.value[ends]).sum(axis=0)
    instants = np.concatenate([own.time[ends], time[None]])
    said, weights = np.zeros(instants.shape), np.full(time.shape, np.finfo(float).tiny)
    for witness, mean, slope, weight in lines:
        levels = witness.at(instants)
        is_present = ~np.isnan(levels.sum(axis=0))
        said += np.where(is_present, weight * slope * (levels - mean), 0)
        weights += weight * is_present
    centre = own.value[:: len(own.value) // const.TRIALS | 1].mean()
    their_line, theirs = (shares * said[:2]).sum(axis=0) / weights, said[2] / weights
    return line, np.stack([line - centre, their_line, theirs], axis=-1)
