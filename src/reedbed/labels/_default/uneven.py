"""Flips that depend on the features, and how they are told from classes that really overlap.

Both leave more wrong-looking labels in some regions than in others, so no noise matrix fits. But
if the classes are really apart, two unrelated halves of the columns each suffice to find them, and
agree with one another far better than with the labels. Where classes overlap, they do not.
"""

from dataclasses import replace

import numpy as np

from reedbed._learning.held_out import GROVE_TREES
from reedbed.labels._arrays import Codes, Shares
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.calibration import posterior, softmax
from reedbed.labels._default.evidence import Beliefs, Evidence
from reedbed.labels._default.fitting import NARROW, Fit, Votes
from reedbed.labels._default.noise import noise_matrix
from reedbed.labels._default.routes import possible_swaps

LEAST_UNEXPLAINED, LEAST_EXPLAINED = 0.04, 0.2
LEAST_AMONG_ANCHORS = 0.02
CLOSE_CALL = 0.6  # The runner-up's votes over the winner's.
# These are per stray label: one that is neither predicted nor put down to the shared rate.
LEAST_AMONG_ANCHORS_PER_STRAY = 1 / 3
MOST_CLOSE_CALLS = 0.85
MOST_DISSENT = 0.7
SPOTLESS_CLOSE_CALLS = 0.3

LONELY_VOTE, RARE_CLOSE_CALLS = 0.15, 0.04
DISTINCT_SHARE, SAMPLE_ROWS = 0.9, 1_000  # Identical rows can differ in class with no boundary.

ROUNDS, TREES = 2, 20
POWER, CHANCE_FLOOR = 2.5, 0.003
UNSEEN_FLIPS = 0.05


def is_uneven(fit: Fit, votes: Votes) -> bool:
    """Whether the disagreement that `fit` leaves is noise too. The cheap tests come first."""
    strays = fit.unexplained + fit.flipped - fit.flipped_at_random
    by_chance = 1 - np.square(np.bincount(fit.predicted) / len(fit.predicted)).sum()
    return bool(
        fit.evidence.probabilities is None
        and fit.unexplained >= LEAST_UNEXPLAINED
        and fit.explained >= LEAST_EXPLAINED
        and _flips_everywhere(fit.anchors, strays)
        and _close_calls(votes[1:-1].mean(axis=0), fit.predicted) <= MOST_CLOSE_CALLS * strays
        and fit.evidence.breadth > NARROW
        and _dissent(fit.evidence, fit.predicted) <= min(MOST_DISSENT * strays, by_chance / 3)
    )


def is_spotless(fit: Fit, votes: Votes) -> bool:
    """Whether the classes lie so far apart that even two or three strays must be flips."""
    evidence, (classes, rows) = fit.evidence, fit.calibrated.chances.shape
    agreeing = np.bincount(evidence.given, fit.predicted == evidence.given, classes)
    sample = evidence.features[:SAMPLE_ROWS]
    return (
        evidence.probabilities is None
        and fit.unexplained >= 0.5 / rows
        and bool((agreeing >= np.bincount(evidence.given, minlength=classes) / 2).all())
        and _far_from_boundaries(fit, votes[1])
        and len(np.unique(sample, axis=0)) >= DISTINCT_SHARE * len(sample)
        and evidence.breadth > 1
        and not possible_swaps(fit.anchors)
    )


def _far_from_boundaries(fit: Fit, votes: Shares) -> bool:
    """Whether near ties are far rarer than strays, or are rare and nowhere near them."""
    close_calls, given = _close_calls(votes, fit.predicted), fit.evidence.given
    strays = np.flatnonzero(fit.predicted != given)
    if votes[given[strays], strays].max() <= LONELY_VOTE:
        return close_calls <= max(RARE_CLOSE_CALLS, SPOTLESS_CLOSE_CALLS * fit.unexplained)
    return close_calls <= SPOTLESS_CLOSE_CALLS * fit.unexplained


def _flips_everywhere(anchors: Anchors, strays: float) -> bool:
    """Whether even the surest rows hold stray labels, and not just those of one pair."""
    shares = (anchors.inner - np.diag(np.diag(anchors.inner))) / anchors.inner.sum()
    one_pair = (shares + shares.T).max() if len(shares) > 2 else 0
    return bool(
        shares.sum() >= LEAST_AMONG_ANCHORS_PER_STRAY * strays
        and shares.sum() - one_pair >= LEAST_AMONG_ANCHORS
    )


def _close_calls(votes: Shares, predicted: Codes) -> float:
    """The share of near ties, which abound along the boundary of classes that overlap.

    Small classes count for more than their rows, or a large, clear one would hide them.
    """
    close = (votes > CLOSE_CALL * votes.max(axis=0)).sum(axis=0) > 1
    return float(np.average(close, weights=np.bincount(predicted)[predicted] ** -0.5))


def _dissent(evidence: Evidence, predicted: Codes) -> float:
    """How often forests on two halves of the columns disagree, when taught the same classes."""
    halves = (np.flatnonzero(evidence.families % 2 == side) for side in (0, 1))
    taught = evidence.one_hot(predicted)
    one, other = (
        evidence.vote(evidence.features.take(half, axis=1), taught, GROVE_TREES)[0].argmax(axis=0)
        for half in halves
    )
    return float((one != other).mean())


def relearn(fit: Fit) -> Beliefs:
    """Take all disagreement for noise, and learn again from the labels so repaired."""
    evidence, chances = fit.evidence, fit.calibrated.chances
    beliefs = at_face_value(evidence, chances)
    for _ in range(ROUNDS):
        repaired = posterior(beliefs.chances, evidence.likelihood(beliefs.noise))
        fresh = evidence.vote(evidence.features, repaired, TREES)[0]
        chances = (chances + 2 * fresh) / 3
        beliefs = at_face_value(evidence, chances)
    return replace(beliefs, uneven=True)


def at_face_value(evidence: Evidence, chances: Shares) -> Beliefs:
    """Beliefs for classes that are known to be apart: the likeliest class is the true one."""
    counts = evidence.one_hot(chances.argmax(axis=0)) @ evidence.one_hot(evidence.given).T
    seen = counts / (counts.sum(axis=1, keepdims=True) + 1)
    noise = noise_matrix(UNSEEN_FLIPS / evidence.classes, seen)
    sharpened = softmax(POWER * np.log(chances + np.float32(CHANCE_FLOOR)))
    error = float(1 - chances.max(axis=0).mean())
    return Beliefs(sharpened, noise, Anchors.find(chances, evidence.given), error)
