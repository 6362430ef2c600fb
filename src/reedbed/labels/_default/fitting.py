"""Fitting the noise matrix and the class probabilities in turn, from held-out votes.

Better probabilities give better anchors, and so a better matrix; a better matrix gives better
probabilities. The fit is generous: where classes overlap, it takes some of that for flips.
"""

from dataclasses import dataclass

import numpy as np

from reedbed._core.arrays import Floats, Floats32
from reedbed.labels._arrays import Noise, Votes
from reedbed.labels._default import logits
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.calibration import Calibrated, calibrate
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.noise import class_shares, noise_matrix, stray_rates

PASSES = 3


@dataclass(frozen=True, eq=False)
class Fit:
    """A noise matrix, and class probabilities that were calibrated through it."""

    noise: Noise
    calibrated: Calibrated
    anchors: Anchors
    stray_rates: Floats  # By the votes, and by the calibrated probabilities.
    gain_nats: float  # How much better the labels are predicted than by class shares alone.


def fit_noise(data: Dataset, votes: Votes) -> Fit:
    blend = np.append(np.full(len(votes), 2 / len(votes)), 0)
    fit = Calibrated(votes.mean(axis=0), blend, 0)
    random = np.random.default_rng(data.seed)
    strays = stray_rates(fit.probabilities, data.given, random)
    anchors = Anchors.find(fit.probabilities, data.given)
    for passes_left in reversed(range(PASSES)):
        noise = noise_matrix(min(strays[1], anchors.background[0]), anchors, data.swaps)
        columns = [] if passes_left else logits.columns_with_ties(data.features, data.classes)
        stack = _stacked_logits(data, votes, noise, columns)
        fit = calibrate(stack, data.likelihood(noise), np.pad(fit.weights, (0, len(columns))))
        anchors = Anchors.find(fit.probabilities, data.given)
    both = np.array([strays, stray_rates(fit.probabilities, data.given, random)])
    return Fit(noise, fit, anchors, both, fit.log_likelihood + data.entropy)


def _stacked_logits(data: Dataset, votes: Votes, noise: Noise, columns: list[int]) -> Floats32:
    """Logits for each scale, some that cancel the prior that each repeats, and each column's."""
    prior, scales = class_shares(data.given, noise), len(votes)
    stack = np.empty((scales + 1 + len(columns), *votes.shape[1:]), np.float32)
    stack[:scales] = logits.from_votes(votes, noise)
    stack[scales] = -np.log(prior)
    for slot, column in zip(stack[scales + 1 :], columns, strict=True):
        slot[:] = logits.from_equal_values(data.features[:, column], data.given, noise, prior)
    return stack
