"""Flips that depend on the features, and how they are told from classes that really overlap.

Both leave more wrong-looking labels in some regions than in others, so no noise matrix fits. But
if the classes are really apart, two unrelated halves of the columns each suffice to find them, and
agree with one another far better than with the labels. Where classes overlap, they do not.
"""

from dataclasses import replace

import numpy as np

from reedbed._learning.classes import Codes
from reedbed._learning.held_out import TREES_A_ROUND
from reedbed.labels._arrays import Probabilities, Votes
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.calibration import posterior, softmax
from reedbed.labels._default.dataset import Dataset, Estimate
from reedbed.labels._default.fitting import Fit
from reedbed.labels._default.noise import noise_matrix
from reedbed.labels._default.routes import possible_swaps

LEAST_UNEXPLAINED, LEAST_EXPLAINED = 0.04, 0.2
LEAST_AMONG_ANCHORS = 0.02
NEAR_TIE = 0.6  # The runner-up's votes over the winner's.
# These are per mismatch: a label that is neither predicted nor put down to the shared rate.
LEAST_SHARE_AMONG_ANCHORS = 1 / 3
MOST_NEAR_TIES = 0.85
MOST_DISAGREEMENT = 0.7
SEPARABLE_NEAR_TIES = 0.3

NEGLIGIBLE_VOTE, RARE_NEAR_TIES = 0.15, 0.04
DISTINCT_SHARE, SAMPLE_ROWS = 0.9, 1_000  # Identical rows can differ in class with no boundary.

ROUNDS, TREES = 2, 20
POWER, PROBABILITY_FLOOR = 2.5, 0.003
UNSEEN_FLIPS = 0.05


def depends_on_features(fit: Fit, votes: Votes) -> bool:
    """Whether the disagreement that `fit` leaves is noise too. The cheap tests come first."""
    mismatches = fit.unexplained + fit.flipped - fit.flipped_at_random
    by_chance = 1 - np.square(np.bincount(fit.predicted) / len(fit.predicted)).sum()
    most_disagreement = min(MOST_DISAGREEMENT * mismatches, by_chance / 3)
    return bool(
        fit.data.external is None
        and fit.unexplained >= LEAST_UNEXPLAINED
        and fit.explained >= LEAST_EXPLAINED
        and _flips_everywhere(fit.anchors, mismatches)
        and _near_ties(votes[1:-1].mean(axis=0), fit.predicted) <= MOST_NEAR_TIES * mismatches
        and not fit.data.has_few_columns
        and _split_half_disagreement(fit.data, fit.predicted) <= most_disagreement
    )


def is_separable(fit: Fit, votes: Votes) -> bool:
    """Whether the classes lie so far apart that even two or three mismatches must be flips."""
    data, (classes, rows) = fit.data, fit.calibrated.probabilities.shape
    agreeing = np.bincount(data.given, fit.predicted == data.given, classes)
    sample = data.features[:SAMPLE_ROWS]
    return (
        data.external is None
        and fit.unexplained >= 0.5 / rows
        and bool((agreeing >= np.bincount(data.given, minlength=classes) / 2).all())
        and _far_from_boundaries(fit, votes[1])
        and len(np.unique(sample, axis=0)) >= DISTINCT_SHARE * len(sample)
        and data.unrelated_columns > 1
        and not possible_swaps(fit.anchors)
    )


def _far_from_boundaries(fit: Fit, votes: Probabilities) -> bool:
    """Whether near ties are far rarer than mismatches, or are rare and nowhere near them."""
    near_ties, given = _near_ties(votes, fit.predicted), fit.data.given
    mismatches = np.flatnonzero(fit.predicted != given)
    if votes[given[mismatches], mismatches].max() <= NEGLIGIBLE_VOTE:
        return near_ties <= max(RARE_NEAR_TIES, SEPARABLE_NEAR_TIES * fit.unexplained)
    return near_ties <= SEPARABLE_NEAR_TIES * fit.unexplained


def _flips_everywhere(anchors: Anchors, mismatches: float) -> bool:
    """Whether even the surest rows hold mismatches, and not just those of one pair."""
    shares = (anchors.inner - np.diag(np.diag(anchors.inner))) / anchors.inner.sum()
    one_pair = (shares + shares.T).max() if len(shares) > 2 else 0
    return bool(
        shares.sum() >= LEAST_SHARE_AMONG_ANCHORS * mismatches
        and shares.sum() - one_pair >= LEAST_AMONG_ANCHORS
    )


def _near_ties(votes: Probabilities, predicted: Codes) -> float:
    """The share of near ties, which abound along the boundary of classes that overlap.

    Small classes count for more than their rows, or a large, clear one would hide them.
    """
    close = (votes > NEAR_TIE * votes.max(axis=0)).sum(axis=0) > 1
    return float(np.average(close, weights=np.bincount(predicted)[predicted] ** -0.5))


def _split_half_disagreement(data: Dataset, predicted: Codes) -> float:
    """How often forests on two halves of the columns disagree, when trained on the same classes."""
    halves = (np.flatnonzero(data.column_clusters % 2 == side) for side in (0, 1))
    targets = data.one_hot(predicted)
    one, other = (
        data.vote(data.features.take(half, axis=1), targets, TREES_A_ROUND)[0].argmax(axis=0)
        for half in halves
    )
    return float((one != other).mean())


def relearn(fit: Fit) -> Estimate:
    """Take all disagreement for noise, and learn again from the labels so repaired."""
    data, probabilities = fit.data, fit.calibrated.probabilities
    estimate = assuming_separable(data, probabilities)
    for _ in range(ROUNDS):
        repaired = posterior(estimate.probabilities, data.likelihood(estimate.noise))
        fresh = data.vote(data.features, repaired, TREES)[0]
        probabilities = (probabilities + 2 * fresh) / 3
        estimate = assuming_separable(data, probabilities)
    return replace(estimate, uneven=True)


def assuming_separable(data: Dataset, probabilities: Probabilities) -> Estimate:
    """The estimate for classes known to be apart: the likeliest class is the true one."""
    counts = data.one_hot(probabilities.argmax(axis=0)) @ data.one_hot(data.given).T
    seen = counts / (counts.sum(axis=1, keepdims=True) + 1)
    noise = noise_matrix(UNSEEN_FLIPS / data.classes, seen)
    sharpened = softmax(np.float32(POWER) * np.log(probabilities + np.float32(PROBABILITY_FLOOR)))
    error = float(1 - probabilities.max(axis=0).mean())
    return Estimate(sharpened, noise, Anchors.find(probabilities, data.given), error)
