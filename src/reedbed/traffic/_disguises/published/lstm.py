"""The published method: run predictors of the target over the source, and pick a candidate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from reedbed._core.arrays import Floats, Mask
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed.traffic._disguises.generated import Generated
from reedbed.traffic._disguises.published.distances import sot, stt
from reedbed.traffic._disguises.published.series import activity_threshold, stretch_and_snap
from reedbed.traffic._traces.trace import Trace
lazy from reedbed.traffic._disguises.published.predictor import Predictor


@dataclass(frozen=True)
class Setting:
    """The shape of a candidate's networks, and how they are trained."""

    look_back: int = 10
    units: int = 50
    batch: int = 70


SETTINGS = (Setting(), Setting(look_back=3, units=20))
RETUNINGS = (Setting(look_back=1), Setting(look_back=20, units=20), Setting(look_back=5, batch=35))
BALANCED = 0.2  # A candidate will do if SOT and STT differ by this share of the larger, or less.
SHORTEST_GAP = 1e-6  # Added before the logarithm, since packets can share a timestamp.

_LEAKS = (
    "The LSTM method keeps the source's packet count, the order of its directions, and which of "
    "its packets are large.",
    "It predicts averages, so the output is easily told from the target's real traffic.",
    "An auditor who knows the method can usually name the source.",
)
_GAPS_SUMMED = "Times are sums of predicted gaps, so events do not stay where they happened."
_GAPS_KEPT = "Only sizes were changed, so the source's gaps and timers survive."
_UNBALANCED = "No candidate had SOT near STT, even after retuning; the nearest was kept."


@dataclass(frozen=True, eq=False)
class _Candidate:
    trace: Trace
    target: int
    setting: Setting
    sot: float
    stt: float

    @property
    def imbalance(self) -> float:
        return abs(self.sot - self.stt) / (max(self.sot, self.stt) or 1.0)

    def details(self) -> dict[str, Any]:
        return {"target": self.target, **asdict(self.setting), "sot": self.sot, "stt": self.stt}


@dataclass(frozen=True, eq=False)
class _Split:
    """A trace, with its packets parted into active and inactive."""

    trace: Trace
    threshold: int

    @classmethod
    def of(cls, trace: Trace) -> _Split:
        return cls(trace, activity_threshold(trace.size))

    @property
    def active(self) -> Mask:
        return self.trace.size > self.threshold

    @property
    def sizes(self) -> Floats:
        return self.trace.size.astype(np.float64)

    @property
    def log_gaps(self) -> Floats:
        return np.log(np.diff(self.trace.time, prepend=self.trace.time[0]) + SHORTEST_GAP)


def require() -> None:
    """Refuse at once if the optional libraries are missing."""
    if not (find_spec("jax") and find_spec("optax")):
        raise InputError(
            "the lstm method needs jax and optax, which are not installed",
            'Install the extra "lstm": pip install ".[lstm]" in the checkout',
        )


def transform(
    source: Trace,
    targets: Sequence[Trace],
    *,
    sizes_only: bool = False,
    rng: np.random.Generator,
) -> Generated:
    """Make a candidate for each target and setting, and keep the one nearest to SOT = STT.

    While none is balanced, the best one's target is tried again with further settings.
    """
    require()
    if not targets or not all(len(trace.size) for trace in (source, *targets)):
        raise InputError(
            "the lstm method needs a source and a target that both hold packets",
            "Check the device and the period",
        )
    original, models = _Split.of(source), [_Split.of(target) for target in targets]
    candidates: list[_Candidate] = []

    def attempt(target: int, setting: Setting) -> None:
        with track(f"Training the networks of candidate {len(candidates) + 1}"):
            trace = _imitate(original, models[target], setting, sizes_only, rng)
        distances = sot(trace, source), stt(trace, targets[target])
        candidates.append(_Candidate(trace, target, setting, *distances))

    def best() -> _Candidate:
        return min(candidates, key=lambda candidate: candidate.imbalance)

    for target in range(len(targets)):
        for setting in SETTINGS:
            attempt(target, setting)
    for setting in RETUNINGS:
        if best().imbalance > BALANCED:
            attempt(best().target, setting)

    chosen = best()
    balanced = chosen.imbalance <= BALANCED
    leaks = (*_LEAKS, _GAPS_KEPT if sizes_only else _GAPS_SUMMED)
    details = {
        **chosen.details(),
        "balanced": balanced,
        "sizes_only": sizes_only,
        "source_threshold": original.threshold,
        "target_threshold": models[chosen.target].threshold,
        "candidates": [candidate.details() for candidate in candidates],
    }
    return Generated(chosen.trace, leaks if balanced else (*leaks, _UNBALANCED), details)


def _imitate(
    source: _Split, target: _Split, setting: Setting, sizes_only: bool, rng: np.random.Generator
) -> Trace:
    """One candidate: a network each for the sizes and gaps of active and inactive packets."""

    def translate(original: Floats, model: Floats) -> Floats:
        translated = np.empty_like(original)
        for state in np.unique(source.active):
            here, there = source.active == state, target.active == state
            training_series = model[there] if there.any() else model
            predictor = Predictor.fit(training_series, **asdict(setting), rng=rng)
            translated[here] = stretch_and_snap(predictor.predict(original[here]), training_series)
        return translated

    resized = replace(source.trace, size=translate(source.sizes, target.sizes).astype(np.int64))
    if sizes_only:
        return resized
    gaps = np.exp(translate(source.log_gaps, target.log_gaps)) - SHORTEST_GAP
    time = resized.time[0] + gaps.clip(0).cumsum()
    return replace(resized, time=time, end=max(resized.end, float(time[-1])))
