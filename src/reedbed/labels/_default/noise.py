"""The noise matrix that would hold if every floor of disagreement were really flips."""

from collections.abc import Sequence

import numpy as np

from reedbed._core.arrays import Floats, Floats32
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Noise, Pair, Probabilities
from reedbed.labels._default.anchors import Anchors

IMPLAUSIBLE = (0.15, 0.5, 0.85)  # Shares of the labels that rows do not look like, least first.
LEAST_NOISE = 1e-4


def stray_rates(votes: Probabilities, given: Codes, random: np.random.Generator) -> Floats:
    """How often a label is given where it is among the least plausible, for each of `IMPLAUSIBLE`.

    Flips at random give equal rates. Overlap gives rising ones.
    """
    classes, rows = votes.shape
    untied = votes + random.random(votes.shape, np.float32) * np.float32(1e-5)
    ends = (np.array(IMPLAUSIBLE) * rows * (classes - 1)).astype(int)
    limits = np.sort(untied, axis=None)[ends]
    labelled = (untied[given, np.arange(rows)] <= limits[:, None]).sum(axis=1)
    return np.asarray(labelled / (ends + 1) + LEAST_NOISE / classes)


def noise_matrix(shared: float, anchors: Anchors, swaps: Sequence[Pair]) -> Noise:
    """A rate that all pairs of classes share, and routes: pairs with a higher one of their own.

    Only the busier way of a pair can be a route, unless the user has confirmed it as a swap.
    """
    routes = anchors.background[1] * anchors.floors * (anchors.excess >= anchors.excess.T)
    for pair in swaps:
        routes[pair], routes[pair[::-1]] = anchors.rates[pair], anchors.rates[pair[::-1]]
    flips = np.maximum(routes, shared) * (1 - np.eye(len(routes)))
    # Each class's own label must stay its commonest.
    flips /= np.maximum(flips.sum(axis=1) + 1.05 * flips.max(axis=1), 1)[:, None]
    return np.asarray(flips + np.diag(1 - flips.sum(axis=1)))


def class_shares(given: Codes, noise: Noise) -> Floats32:
    """A column: the share of each true class that would best explain the counts of the labels."""
    seen = (np.bincount(given, minlength=len(noise)) + 1) / (len(given) + len(noise))
    shares = seen.copy()
    for _ in range(50):
        shares *= noise @ (seen / (shares @ noise))
    return np.asarray(0.9 * shares + 0.1 * seen, np.float32)[:, None]
