"""Estimating the noise matrix without mistaking classes that overlap for labels that were flipped.

Every rate here is a floor: the part of the disagreement that is still there in the most typical
rows. Too low a rate leaves some flips unrepaired, whereas too high a rate breaks good labels.
"""

import numpy as np

from reedbed._core.arrays import Floats, Floats32
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Noise, Probabilities

BAND_ENDS = (0.15, 0.55, 0.85)  # Of the labels that rows do not look like, least plausible first.
# How much of the rise in the rate, from one band to the next, is taken off as overlap.
FIRST_RISE_WEIGHT, SECOND_RISE_WEIGHT, CUBE_WEIGHT = 3.0, 1.0, 5.5
LEAST_NOISE = 1e-4
ERRORS = 1.5  # Standard errors of a rise that are put down to chance.


def shared_rate(votes: Probabilities, given: Codes, random: np.random.Generator) -> float:
    """How often a row gets any one wrong label, measured where that label is least plausible.

    If the rate is still falling as labels get less plausible, its floor lies lower yet.
    """
    classes, rows = votes.shape
    untied = votes + random.random(votes.shape, np.float32) * np.float32(1e-5)
    ends = (np.array(BAND_ENDS) * rows * (classes - 1)).astype(int)
    limits = np.sort(untied, axis=None)[ends]
    labelled = (untied[given, np.arange(rows)] <= limits[:, None]).sum(axis=1)
    sizes = np.maximum(np.diff(ends + 1, prepend=0), 1)
    first, second, third = np.diff(labelled, prepend=0) / sizes
    rate = labelled[1] / (ends[1] + 1)
    error = np.sqrt(rate * (1 - rate) * (1 / sizes[:2]).sum())
    first_rise = FIRST_RISE_WEIGHT / np.sqrt(classes) * (second - first - ERRORS * error)
    second_rise = SECOND_RISE_WEIGHT / np.sqrt(classes) * (third - rate - ERRORS * error)
    floor = rate - max(first_rise, second_rise, 0)
    if classes == 2:
        # With no third class to be far from, overlap fades slowly, and the first bands miss it.
        # For two normal classes, its part in the rate goes about as the cube of the later rise.
        headroom = max(0.5 - rate, 1e-3)
        overlap = CUBE_WEIGHT * headroom * np.clip((third - rate) / headroom, 0, 1) ** 3
        floor = min(floor, rate - overlap)
    return max(float(floor), LEAST_NOISE / classes)


def noise_matrix(shared: float, routes: Floats) -> Noise:
    """From the flip rates, scaled down until each class's own label is its commonest."""
    flips = np.maximum(routes, shared) * (1 - np.eye(len(routes)))
    needed = flips.sum(axis=1, keepdims=True) + 1.05 * flips.max(axis=1, keepdims=True)
    flips /= np.maximum(needed, 1)
    return np.asarray(flips + np.diag(1 - flips.sum(axis=1)))


def class_shares(given: Codes, noise: Noise) -> Floats32:
    """A column: the share of each true class that would best explain the counts of the labels."""
    seen = (np.bincount(given, minlength=len(noise)) + 1) / (len(given) + len(noise))
    shares = seen.copy()
    for _ in range(50):
        shares *= noise @ (seen / (shares @ noise))
    return np.asarray(0.9 * shares + 0.1 * seen, np.float32)[:, None]
