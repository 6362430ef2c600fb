"""The ways in which labels get flipped, on class numbers."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed.labels._arrays import Codes, Features, Pair

Kind = Literal["symmetric", "pair", "targeted", "swap", "feature"]


def check_flips(kind: str, rate: float) -> None:
    if kind not in get_args(Kind):
        raise InputError(f'there is no kind "{kind}"', f"Choose from {quoted(get_args(Kind))}")
    if not 0 <= rate <= 1:
        raise InputError(f"the rate is {rate:g}", "Give a share from 0 to 1, like 0.3")


def flip(
    true: Codes,
    features: Features,
    kind: Kind,
    rate: float,
    *,
    pair: Pair | None = None,
    seed: int = 0,
) -> Codes:
    """Change a share `rate` of the labels, or of those in the classes that `kind` is aimed at."""
    random = np.random.default_rng(seed)
    classes, everyone = int(true.max()) + 1, np.arange(len(true))

    def some(rows: NDArray[np.intp], weights: NDArray[np.intp] | int = 1) -> NDArray[np.intp]:
        wait = random.exponential(size=len(rows)) / weights
        return rows[np.argsort(wait)[: round(rate * len(rows))]]

    flipped = true.copy()
    if kind in ("symmetric", "pair"):
        rows = some(everyone)
        shift = random.integers(1, classes, len(rows)) if kind == "symmetric" else 1
        flipped[rows] = (true[rows] + shift) % classes
    elif kind == "feature":
        ranks = _centred_ranks(features)
        exposure = ranks @ random.standard_normal(features.shape[1:], np.float32)
        rows = some(everyone, 1 + np.argsort(np.argsort(exposure, kind="stable")))
        flipped[rows] = _pulled_towards(ranks[rows], true[rows], classes, random)
    else:
        largest, second = np.argsort(-np.bincount(true), kind="stable")[:2]
        source, target = pair or (second, largest)
        flipped[some(np.flatnonzero(true == source))] = target
        if kind == "swap":
            flipped[some(np.flatnonzero(true == target))] = source
    return flipped


def _centred_ranks(features: Features) -> Features:
    ranks = np.empty_like(features)
    for place, column in enumerate(features.T):
        ranks[:, place] = np.searchsorted(np.sort(column), column) / len(column)
    ranks -= ranks.mean(axis=0)
    return ranks


def _pulled_towards(
    ranks: Features, true: Codes, classes: int, random: np.random.Generator
) -> Codes:
    """Each class has its own random linear rule for which wrong label a row gets."""
    targets = np.empty_like(true)
    for source in np.unique(true):
        pull = ranks[true == source] @ random.normal(size=(ranks.shape[1], classes))
        pull[:, source] = -np.inf
        targets[true == source] = pull.argmax(axis=1)
    return targets
