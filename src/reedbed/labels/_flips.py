"""The ways in which labels get flipped, on class numbers."""

from typing import Literal, get_args

import numpy as np

from reedbed._core.arrays import Indices
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._learning import encoding
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import FeatureMatrix, Pair

FlipKind = Literal["symmetric", "pair", "targeted", "swap", "feature"]


def check_flips(kind: str, rate: float, parameter: str) -> None:
    if kind not in get_args(FlipKind):
        raise InputError(f'`kind` is "{kind}"', f"Choose from {quoted(get_args(FlipKind))}")
    if not 0 <= rate <= 1:
        raise InputError(f"`{parameter}` is {rate:g}", "Give a share from 0 to 1, like 0.3")


def flip(
    true: Codes,
    features: FeatureMatrix,
    kind: FlipKind,
    rate: float,
    *,
    pair: Pair | None = None,
    seed: int = 0,
) -> Codes:
    """Change a share `rate` of the labels, or of those in the classes that `kind` is aimed at."""
    random = np.random.default_rng(seed)
    classes, all_rows = int(true.max()) + 1, np.arange(len(true))

    def some(rows: Indices, weights: Indices | int = 1) -> Indices:
        """A weighted sample without replacement: the rows whose exponential waits end first."""
        wait = random.exponential(size=len(rows)) / weights
        return rows[np.argsort(wait)[: round(rate * len(rows))]]

    flipped = true.copy()
    if kind in ("symmetric", "pair"):
        rows = some(all_rows)
        shift = random.integers(1, classes, len(rows)) if kind == "symmetric" else 1
        flipped[rows] = (true[rows] + shift) % classes
    elif kind == "feature":
        ranks = _centred_ranks(features)
        susceptibility = ranks @ random.standard_normal(features.shape[1:], np.float32)
        rows = some(all_rows, 1 + np.argsort(np.argsort(susceptibility, kind="stable")))
        flipped[rows] = _wrong_labels(ranks[rows], true[rows], classes, random)
    else:
        largest, second = np.argsort(-np.bincount(true), kind="stable")[:2]
        source, target = pair or (second, largest)
        flipped[some(np.flatnonzero(true == source))] = target
        if kind == "swap":
            flipped[some(np.flatnonzero(true == target))] = source
    return flipped


def _centred_ranks(features: FeatureMatrix) -> FeatureMatrix:
    centred = np.empty_like(features)
    for place, column in enumerate(features.T):
        centred[:, place] = encoding.ranks(column) / len(column)
    centred -= centred.mean(axis=0)
    return centred


def _wrong_labels(
    ranks: FeatureMatrix, true: Codes, classes: int, random: np.random.Generator
) -> Codes:
    """Each class has its own random linear rule for which wrong label a row gets."""
    targets = np.empty_like(true)
    for source in np.unique(true):
        scores = ranks[true == source] @ random.normal(size=(ranks.shape[1], classes))
        scores[:, source] = -np.inf
        targets[true == source] = scores.argmax(axis=1)
    return targets
