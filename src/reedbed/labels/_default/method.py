"""The default method.

Predict each row without its own label, learn how labels were flipped, and combine the two by
Bayes' rule. `docs/methods/labels.md` gives the reason for each step.
"""

import numpy as np

from reedbed.labels._arrays import Probabilities, Votes
from reedbed.labels._default import feature_dependent
from reedbed.labels._default.calibration import softmax
from reedbed.labels._default.dataset import Dataset, Estimate
from reedbed.labels._default.fitting import Fit, fit_noise, with_equal_values

SCALES = (1, 6, 24, 96)  # Rows in the node that votes: fine detail, or safety in numbers.
TREES_UP_TO_ROWS = {12_000: 60, 30_000: 40}  # With more rows, fewer trees do as well.
FEWEST_TREES = 20
LEAST_NATS = 5.0
LEAST_MINORITY_FOUND = 0.04
CONFIDENCES, POWERS = (0.88, 0.96), (1.0, 1.4)
LEAST_FLIPS_TO_SHARPEN = 0.03


def estimate_classes(data: Dataset) -> Estimate | None:
    """Beliefs about the true class of every row, or None if the features say nothing of it."""
    votes = _votes(data)
    fit = with_equal_values(fit_noise(data, votes), votes)
    if not _is_informative(fit):
        return None
    if feature_dependent.depends_on_features(fit, votes):
        return feature_dependent.relearn(fit)
    if feature_dependent.is_separable(fit, votes):
        return feature_dependent.assuming_separable(data, fit.calibrated.probabilities)
    signal = max(1 - fit.flipped - fit.noise.min(), 1e-3)
    return Estimate(_sharpened(fit), fit.noise, fit.anchors, error=min(fit.unexplained / signal, 1))


def _votes(data: Dataset) -> Votes:
    if data.external is not None:
        return data.external[None]
    enough = (trees for rows, trees in TREES_UP_TO_ROWS.items() if len(data.given) <= rows)
    labels = data.one_hot(data.given)
    return data.vote(data.features, labels, next(enough, FEWEST_TREES), SCALES)


def _is_informative(fit: Fit) -> bool:
    """The features must beat the class shares, and find more than the largest class."""
    predicted, given = (np.bincount(codes) for codes in (fit.predicted, fit.data.given))
    found, labelled = (counts.sum() - counts.max() for counts in (predicted, given))
    return bool(fit.gain_nats >= LEAST_NATS and found >= LEAST_MINORITY_FOUND * labelled)


def _sharpened(fit: Fit) -> Probabilities:
    """Noisy labels cannot tell 95% sure from certain, so on an easy table the fit stops short."""
    probabilities = fit.calibrated.probabilities
    if fit.flipped < LEAST_FLIPS_TO_SHARPEN:
        return probabilities
    power = np.interp(probabilities.max(axis=0).mean(), CONFIDENCES, POWERS)
    return softmax(np.float32(power) * np.log(probabilities))
