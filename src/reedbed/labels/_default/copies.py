"""Finding columns that are copies of the given label, and so would confirm its flips."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from reedbed._learning.classes import Codes
from reedbed.labels._arrays import FeatureMatrix

SAMPLE_ROWS = 4_000
FEWEST_ROWS_A_VALUE = 4
FEWEST_MISMATCHES = 10
TOLERANCE = 0.01
NEARLY_ALL = 0.95  # A class with a second spelling may have got a second number.


def find_copies(features: FeatureMatrix, given: Codes, sources: Sequence[str] | None) -> list[int]:
    """The features of each column that restates the given label. Rows must be in random order.

    Features that share a name in `sources` are one column of text, and stand or fall together.
    """
    labels, columns = given[:SAMPLE_ROWS], features[:SAMPLE_ROWS].T
    names: Sequence[object] = range(len(columns)) if sources is None else sources
    widths, classes = Counter(names), len(np.unique(labels))
    copied = {
        name
        for name, column in zip(names, columns, strict=True)
        if (widths[name] > 1 or _could_number(column, classes))
        and _determines_label(column, labels)
    }
    return [place for place, name in enumerate(names) if name in copied]


def _could_number(column: FeatureMatrix, classes: int) -> bool:
    """Numbers with more values than there are classes are a measurement, however telling."""
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return bool(np.sort(counts)[-classes:].sum() >= NEARLY_ALL * counts.sum())


def _determines_label(column: FeatureMatrix, labels: Codes) -> bool:
    _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(counts) * FEWEST_ROWS_A_VALUE > len(labels):
        return False
    if len(counts) == 2:  # A flag can copy one class, as in a one-hot copy.
        labels = (labels == labels[values == counts.argmin()][0]).astype(np.intp)
    # Sorted by value, neighbours with one value would now and then differ in label by chance.
    order = np.argsort(values.astype(np.uint16), kind="stable")
    tied = np.diff(values[order]) == 0
    by_chance = np.count_nonzero(tied) * (1 - np.square(np.bincount(labels) / len(labels)).sum())
    mismatches = np.count_nonzero(np.diff(labels[order])[tied])
    return bool(by_chance >= FEWEST_MISMATCHES and mismatches <= TOLERANCE * by_chance)
