"""Combining several sets of logits into class probabilities, with only noisy labels to fit to.

The probabilities are the softmax of a weighted sum of the logits. The weights maximise the
likelihood of the given labels as seen through the noise matrix, so flips do not flatten them.
"""

from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Floats32
from reedbed.labels._arrays import Probabilities

RIDGE = 2.0
STEP_LENGTHS = (1.0, 0.3, 0.1, 0.02)
MOST_STEPS = 6
SMALL_GAIN_NATS = 1.0
LOWEST_LOGIT = -40  # Lower still, and float32 products turn denormal and slow.


class Calibrated(NamedTuple):
    probabilities: Probabilities  # Of each true class, judging by the features alone.
    weights: Floats
    log_likelihood: float  # Of the given labels, less the ridge penalty.


def softmax(logits: Floats32) -> Probabilities:
    odds: Probabilities = np.exp(np.maximum(logits - logits.max(axis=0), LOWEST_LOGIT))
    odds /= odds.sum(axis=0)
    return odds


def posterior(probabilities: Probabilities, likelihood: Floats32) -> Probabilities:
    """Bayes' rule. `likelihood[k, i]` is the probability of row i's label if its class is k."""
    joint = probabilities * likelihood
    joint /= joint.sum(axis=0)
    return joint


def calibrate(logits: Floats32, likelihood: Floats32, start: Floats) -> Calibrated:
    """Weight `logits` (sources x classes x rows) to predict the given labels best.

    No weight is negative: a source that leaves a row out leans a little against that row's own
    label, and a negative weight would read the label back from it.
    """

    def evaluate(weights: Floats) -> Calibrated:
        probabilities = softmax(np.tensordot(weights.astype(np.float32), logits, 1))
        fit = np.log((probabilities * likelihood).sum(axis=0)).sum(dtype=np.float64)
        return Calibrated(probabilities, weights, float(fit - RIDGE * (weights @ weights) / 2))

    best = evaluate(start)
    for _ in range(MOST_STEPS):
        residuals = posterior(best.probabilities, likelihood) - best.probabilities
        step = _ascent(np.einsum("mkn,kn->mn", logits, residuals), best.weights)
        trials = (evaluate(np.maximum(best.weights + length * step, 0)) for length in STEP_LENGTHS)
        before = best.log_likelihood
        best = next((trial for trial in trials if trial.log_likelihood > before), best)
        if best.log_likelihood - before < SMALL_GAIN_NATS:
            break
    return best


def _ascent(row_gradients: Floats32, weights: Floats) -> Floats:
    """A Gauss-Newton step in those weights that zero does not hold back."""
    gradient = row_gradients.sum(axis=1) - RIDGE * weights
    curvature = row_gradients @ row_gradients.T + RIDGE * np.eye(len(weights))
    free = (weights > 0) | (gradient > 0)
    while True:
        step = np.zeros_like(weights)
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        blocked = (weights == 0) & (step < 0)
        if not blocked.any():
            return step
        free &= ~blocked
