"""From an estimate to a verdict: which labels change, and which only get a suggestion."""

from dataclasses import replace

import numpy as np

from reedbed._learning.classes import Codes
from reedbed.labels._default.calibration import posterior
from reedbed.labels._default.dataset import Dataset, Estimate
from reedbed.labels._verdict import Verdict, likeness

ODDS_TO_CHANGE = 1.15  # How much likelier than the given label another must be.
EXTRA_NOISE = 0.1  # Suggestions suppose this much more noise than was proven.
OVERLAP_DISCOUNT = 1.3  # Of the confidence in another label, for each unit of the estimate's error.


def decide(data: Dataset, estimate: Estimate) -> Verdict:
    """Combine each row's class probabilities with its label, by Bayes' rule."""
    probabilities, given = estimate.probabilities, data.given
    likelihood = data.likelihood(estimate.noise)
    proven = posterior(probabilities, likelihood)
    supposed = posterior(probabilities, likelihood + np.float32(EXTRA_NOISE / data.classes))
    change = proven.max(axis=0) > ODDS_TO_CHANGE * proven[given, np.arange(len(given))]
    shown = np.where(change, proven, supposed)
    suggested = shown.argmax(axis=0).astype(np.int32)
    # The more the classes overlap, the more of the supposed noise may be overlap too.
    discount = np.where(suggested == given, 1, 1 / (1 + OVERLAP_DISCOUNT * estimate.error))
    return Verdict(
        labels=np.where(change, suggested, given).astype(np.int32),
        suggested=suggested,
        confidence=shown.max(axis=0) * discount.astype(np.float32),
        suspicion=1 - supposed[given, np.arange(len(given))],
        flips=np.array([np.bincount(given, weights, data.classes) for weights in proven]),
        likeness=likeness(probabilities),
        anchors=estimate.anchors,
        uneven=estimate.uneven,
    )


def keep_every_class(verdict: Verdict, given: Codes) -> Verdict:
    """A class too rare to be learnt must not vanish: its least doubtful row stays."""
    labels = verdict.labels.copy()
    while len(lost := np.setdiff1d(given, labels)):
        rows = np.flatnonzero(given == lost[0])
        labels[rows[verdict.confidence[rows].argmin()]] = lost[0]
    return replace(verdict, labels=labels)
