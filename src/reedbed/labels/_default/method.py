"""The default method.

Predict each row without its own label, learn how labels were flipped, and combine the two by
Bayes' rule. `docs/methods/labels.md` gives the reason for each step.
"""

import numpy as np

from reedbed.labels._arrays import Shares
from reedbed.labels._default import uneven
from reedbed.labels._default.calibration import softmax
from reedbed.labels._default.evidence import Beliefs, Evidence
from reedbed.labels._default.fitting import Fit, Votes, consult_equal_values, fit_noise

SCALES = (1, 6, 24, 96)  # Rows in the node that votes: fine detail, or safety in numbers.
TREES_UP_TO_ROWS = {12_000: 60, 30_000: 40}  # With more rows, fewer trees do as well.
FEWEST_TREES = 20
LEAST_NATS = 5.0
LEAST_MINORITY_FOUND = 0.04
CONFIDENCES, POWERS = (0.88, 0.96), (1.0, 1.4)
LEAST_FLIPS_TO_FIRM = 0.03


def weigh(evidence: Evidence) -> Beliefs | None:
    """Beliefs about the true class of every row, or None if the features say nothing of it."""
    votes = _votes(evidence)
    fit = consult_equal_values(fit_noise(evidence, votes), votes)
    if not _is_informative(fit):
        return None
    if uneven.is_uneven(fit, votes):
        return uneven.relearn(fit)
    if uneven.is_spotless(fit, votes):
        return uneven.at_face_value(evidence, fit.calibrated.chances)
    signal = max(1 - fit.flipped - fit.noise.min(), 1e-3)
    return Beliefs(_firmed(fit), fit.noise, fit.anchors, error=min(fit.unexplained / signal, 1))


def _votes(evidence: Evidence) -> Votes:
    if evidence.probabilities is not None:
        return evidence.probabilities[None]
    enough = (trees for rows, trees in TREES_UP_TO_ROWS.items() if len(evidence.given) <= rows)
    labels = evidence.one_hot(evidence.given)
    return evidence.vote(evidence.features, labels, next(enough, FEWEST_TREES), SCALES)


def _is_informative(fit: Fit) -> bool:
    """The features must beat the class shares, and find more than the largest class."""
    predicted, given = (np.bincount(codes) for codes in (fit.predicted, fit.evidence.given))
    found, labelled = (counts.sum() - counts.max() for counts in (predicted, given))
    return bool(fit.nats >= LEAST_NATS and found >= LEAST_MINORITY_FOUND * labelled)


def _firmed(fit: Fit) -> Shares:
    """Noisy labels cannot tell 95% sure from certain, so on an easy table the fit stops short."""
    chances = fit.calibrated.chances
    if fit.flipped < LEAST_FLIPS_TO_FIRM:
        return chances
    power = np.interp(chances.max(axis=0).mean(), CONFIDENCES, POWERS)
    return softmax(np.float32(power) * np.log(chances))
