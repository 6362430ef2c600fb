"""The outcome of a repair in class numbers, whichever method made it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Probabilities
from reedbed.labels._default.anchors import Anchors


@dataclass(frozen=True, eq=False)
class Verdict:
    """The outcome of `repair_codes`, in class numbers.

    Attributes:
        labels: Each row's repaired class, or -1 if it had none.
        suggested: Each row's likeliest class, or -1 if it had none and none can be suggested.
        confidence: The probability that each suggestion is right.
        suspicion: The probability that each given label is wrong; NaN where there is none.
        flips: `flips[k, j]` is the expected number of rows of class k that were labelled j.
        likeness: `likeness[k, j]` is the expected number of rows of class k that pass for class j.
        anchors: The labels of the most typical rows: `anchors.counts[k, j]` of those of class k
            were labelled j.
        disagreement: The share of the rows whose features point to another class than their label.
        informative: Whether the features say anything about the labels.
        uneven: Whether flips were found to depend on the features.
        copies: The numbers of the features that were set aside as copies of the label.
        wrong_groups: Groups that were relabelled as a whole.
        suspect_groups: Groups that look mislabelled, but were left as they are.
    """

    labels: NDArray[np.int32]
    suggested: NDArray[np.int32]
    confidence: Floats32
    suspicion: Floats32
    flips: Floats
    likeness: Floats
    anchors: Anchors
    disagreement: float = 0.0
    informative: bool = True
    uneven: bool = False
    copies: tuple[int, ...] = ()
    wrong_groups: tuple[int, ...] = ()
    suspect_groups: tuple[int, ...] = ()

    @property
    def noise(self) -> Floats:
        """`noise[k, j]` is the estimated share of class k that was labelled j."""
        return row_shares(self.flips)


def unchanged(given: Codes, classes: int) -> Verdict:
    """With nothing to go on, a label is as likely as its class is common."""
    labels, counts = given.astype(np.int32), np.bincount(given, minlength=classes)
    confidence = (counts[given] / len(given)).astype(np.float32)
    kept, none = np.diag(counts).astype(float), np.zeros((classes, classes), np.int64)
    anchors = Anchors(none, none)
    return Verdict(
        labels,
        labels,
        confidence,
        np.zeros_like(confidence),
        kept,
        kept,
        anchors,
        informative=False,
    )


def tally(true: Codes, given: Codes, classes: int) -> Floats:
    """Classes x classes: the rows with each pair of codes."""
    cells = true.astype(np.intp) * classes + given
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes).astype(float)


def row_shares(counts: Floats) -> Floats:
    """Each row over its sum. A class with no rows has all of its share on the diagonal."""
    padded = counts + 1e-9 * np.eye(len(counts))
    return np.asarray(padded / padded.sum(axis=1, keepdims=True))


def likeness(probabilities: Probabilities) -> Floats:
    return (probabilities @ probabilities.T).astype(np.float64)
