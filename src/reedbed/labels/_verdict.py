"""From beliefs to decisions: which labels change, and which only get a suggestion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Indices
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Probabilities
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.calibration import posterior
from reedbed.labels._default.dataset import Estimate

ODDS_TO_CHANGE = 1.15  # How much likelier than the given label another must be.
OVERLAP_DISCOUNT = 1.3
EXTRA_NOISE = 0.1  # Suggestions suppose this much more noise than was proven.


@dataclass(frozen=True, eq=False)
class Verdict:
    """The outcome of a repair, in class numbers. The first three hold one entry a row."""

    labels: NDArray[np.int32]
    suggested: NDArray[np.int32]
    confidence: Floats32  # That the suggestion is right.
    flips: Floats  # The expected rows of class k that were labelled j.
    likeness: Floats  # The expected rows of class k that pass for class j.
    anchors: Anchors
    informative: bool = True  # Whether the features say anything about the labels.
    uneven: bool = False  # Whether flips were found to depend on the features.
    copies: tuple[int, ...] = ()  # Features that were set aside for giving the label away.
    wrong_groups: tuple[int, ...] = ()
    suspect_groups: tuple[int, ...] = ()  # These look mislabelled, but were left as they are.

    @classmethod
    def unchanged(cls, given: Codes, classes: int) -> "Verdict":
        """With nothing to go on, a label is as likely as its class is common."""
        labels, counts = given.astype(np.int32), np.bincount(given, minlength=classes)
        confidence = (counts[given] / len(given)).astype(np.float32)
        kept, none = np.diag(counts).astype(float), np.zeros((classes, classes), np.int64)
        return cls(labels, labels, confidence, kept, kept, Anchors(none, none), informative=False)

    @classmethod
    def by_vote(cls, votes: Probabilities, given: Codes) -> "Verdict":
        """The most votes win, whatever the label was."""
        labels = votes.argmax(axis=0).astype(np.int32)
        flips = tally(labels, given, len(votes))
        anchors = Anchors.find(votes, given)
        return cls(labels, labels, votes.max(axis=0), flips, _likeness(votes), anchors)

    @classmethod
    def by_bayes(cls, estimate: Estimate, given: Codes) -> "Verdict":
        probabilities, classes = estimate.probabilities, len(estimate.noise)
        likelihood = estimate.noise.astype(np.float32).take(given, axis=1)
        proven = posterior(probabilities, likelihood)
        with_extra_noise = posterior(probabilities, likelihood + np.float32(EXTRA_NOISE / classes))
        change = proven.max(axis=0) > ODDS_TO_CHANGE * proven[given, np.arange(len(given))]
        shown = np.where(change, proven, with_extra_noise)
        suggested = shown.argmax(axis=0).astype(np.int32)
        # The more the classes overlap, the more of the supposed noise may be overlap too.
        trust = 1 / (1 + OVERLAP_DISCOUNT * estimate.error)
        return cls(
            np.where(change, suggested, given).astype(np.int32),
            suggested,
            shown.max(axis=0) * np.where(suggested == given, 1, trust).astype(np.float32),
            np.array([np.bincount(given, weights, classes) for weights in proven]),
            _likeness(probabilities),
            estimate.anchors,
            uneven=estimate.uneven,
        )

    @classmethod
    def joined(cls, parts: Sequence["Verdict"]) -> "Verdict":
        """The verdicts on several sets of rows, end to end."""
        inner, outer = np.sum([(part.anchors.inner, part.anchors.outer) for part in parts], axis=0)
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.suggested for part in parts]),
            np.concatenate([part.confidence for part in parts]),
            np.sum([part.flips for part in parts], axis=0),
            np.sum([part.likeness for part in parts], axis=0),
            Anchors(inner, outer),
            informative=any(part.informative for part in parts),
            uneven=any(part.uneven for part in parts),
        )

    def placed(self, rows: Indices, total: int, blank: int) -> "Verdict":
        """Move entry i to `rows[i]` of `total`. The other rows get `blank`, and no confidence."""
        labels, suggested = np.full((2, total), blank, np.int32)
        confidence = np.full(total, np.nan, np.float32)
        labels[rows], suggested[rows] = self.labels, self.suggested
        confidence[rows] = self.confidence
        return replace(self, labels=labels, suggested=suggested, confidence=confidence)

    @property
    def noise(self) -> Floats:
        """The estimated share of class k that was labelled j."""
        return row_shares(self.flips)


def tally(true: Codes, given: Codes, classes: int) -> Floats:
    """Classes x classes: the rows with each pair of codes."""
    cells = true.astype(np.intp) * classes + given
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes).astype(float)


def row_shares(counts: Floats) -> Floats:
    """Each row over its sum. A class with no rows keeps to itself."""
    padded = counts + 1e-9 * np.eye(len(counts))
    return np.asarray(padded / padded.sum(axis=1, keepdims=True))


def _likeness(probabilities: Probabilities) -> Floats:
    return (probabilities @ probabilities.T).astype(np.float64)
