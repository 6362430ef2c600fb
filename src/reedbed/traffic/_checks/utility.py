"""What the published trace is still good for."""

import numpy as np
from sklearn.ensemble import IsolationForest

from reedbed._core.arrays import Floats, Mask
from reedbed._core.wording import duration
from reedbed.traffic._checks.feature_rows import step_for, step_rows
from reedbed.traffic._checks.findings import Measure
from reedbed.traffic._checks.quick import align, check_times
from reedbed.traffic._disguises.published import distances
from reedbed.traffic._traces.trace import Trace

USUAL_QUANTILE = 0.9
ANOMALOUS_SHARE = 0.01
ISOLATION_TREES = 50
FEWEST_STEPS = 100
SAME_CLOCK = 0.9  # The share of the original's period that the published one must then cover.


def distance_measures(source: Trace, published: Trace, target: Trace | None) -> list[Measure]:
    meaning = "The least distance, in bytes, between 100 published sizes and 100 of the {}'s."
    measures = [Measure("SOT", distances.sot(published, source), None, meaning.format("original"))]
    if target is None:
        return measures
    return [
        *measures,
        Measure("STT", distances.stt(published, target), None, meaning.format("target")),
    ]


def activity_measures(source: Trace, published: Trace, seed: int) -> list[Measure]:
    """Do busy moments and anomalies fall where they did? Chance is the published trace reversed."""
    step = step_for(source)
    if source.duration < FEWEST_STEPS * step:
        return []
    original = step_rows(source, step)
    shown, unrelated = (
        step_rows(on_clock_of(source, trace), step) for trace in (published, _reversed(published))
    )
    measures = []
    if (busy := _busy(original)).any():
        value, chance = (_agreement(busy, _busy(rows)) for rows in (shown, unrelated))
        meaning = f"Agreement (F1) on the busy steps of {duration(step)}, beside chance."
        measures.append(Measure("activity", value, chance, meaning))
    if (anomalies := _anomalies(original, seed)).any():
        value, chance = (_found(anomalies, _anomalies(rows, seed)) for rows in (shown, unrelated))
        meaning = "The original's anomalies that an isolation forest finds again, beside chance."
        measures.append(Measure("anomaly detection", value, chance, meaning))
    return measures


def activity_agreement(source: Trace, published: Trace) -> float:
    step = step_for(source)
    traces = (source, on_clock_of(source, published))
    return _agreement(*(_busy(step_rows(trace, step)) for trace in traces))


def on_clock_of(source: Trace, published: Trace) -> Trace:
    """The published trace with its clock's shift undone, as far as that can be told."""
    overlap = min(source.end, published.end) - max(source.start, published.start)
    if check_times(source, published).leak:
        shift = align(source, published).shift
    elif overlap >= SAME_CLOCK * source.duration:
        shift = 0.0
    else:
        shift = _busiest_shift(source, published)
    return published.shifted(-shift).between(source.start, source.end)


def _busiest_shift(source: Trace, published: Trace) -> float:
    """The shift under which the most busy steps coincide."""
    step = max(step_for(source), step_for(published))
    ours, theirs = (_busy(step_rows(trace, step)).astype(float) for trace in (source, published))
    length = len(ours) + len(theirs)
    spectrum = np.fft.rfft(theirs, length) * np.fft.rfft(ours, length).conj()
    coincidences = np.fft.irfft(spectrum, length).round()
    lag = int(coincidences.argmax())
    return published.start - source.start + step * (lag if lag < len(theirs) else lag - length)


def _reversed(trace: Trace) -> Trace:
    time = trace.start + trace.end - trace.time[::-1]
    return Trace(time, trace.size[::-1], trace.sent[::-1], trace.start, trace.end)


def _busy(by_step: Floats) -> Mask:
    volume = by_step[:, :2].sum(axis=1)
    return np.asarray(volume > 2 * np.quantile(volume, USUAL_QUANTILE))


def _anomalies(by_step: Floats, seed: int) -> Mask:
    forest = IsolationForest(n_estimators=ISOLATION_TREES, random_state=seed).fit(by_step)
    normality: Floats = forest.score_samples(by_step)
    return np.asarray(normality < np.quantile(normality, ANOMALOUS_SHARE, method="higher"))


def _found(wanted: Mask, shown: Mask) -> float:
    """The share of `wanted` steps with a shown one at most a step away."""
    near = np.convolve(shown, np.ones(3))[1:-1] > 0
    return float(near[wanted].mean()) if wanted.any() else 0.0


def _agreement(first: Mask, second: Mask) -> float:
    recall, precision = _found(first, second), _found(second, first)
    return 2 * recall * precision / (recall + precision) if recall + precision else 0.0
