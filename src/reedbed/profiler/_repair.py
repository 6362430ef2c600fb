"""Repairing the training labels, with what is known of the rows that belong together."""

from collections.abc import Sequence

import numpy as np

from reedbed._core.arrays import Floats32
from reedbed._core.tasks import Workers
from reedbed._learning import grouping
from reedbed._learning.classes import Codes
from reedbed._learning.held_out import held_out_probabilities
from reedbed.labels import repair_codes

PROBABILITY_FLOOR = 0.01  # So that the forest outweighs a few labels at most.


def repair_rows(
    features: Floats32,
    given: Codes,
    groups: Codes | None,
    sources: Sequence[str],
    seed: int,
    jobs: Workers,
) -> tuple[Codes, list[str]]:
    """The repaired labels, and the columns that were set aside as copies of the given ones."""
    verdict = repair_codes(features, given, groups=groups, sources=sources, seed=seed, jobs=jobs)
    return verdict.labels, list(dict.fromkeys(sources[feature] for feature in verdict.copies))


def repair_recordings(
    features: Floats32, given: Codes, recordings: Codes, seed: int, jobs: Workers
) -> Codes:
    """A recording is of one device: settle on one label for each, then repair those.

    Row by row, a few long recordings would decide what the noise looks like.
    """
    settled = _one_label_each(features, given, recordings, seed, jobs)
    typical = grouping.means(features, recordings).astype(np.float32)
    repaired = repair_codes(typical, settled, seed=seed, jobs=jobs).labels
    # With no others of its class to compare it with, a recording would always look mislabelled.
    comparable = np.bincount(settled)[settled] >= grouping.FEWEST_GROUPS_A_CLASS
    labels = np.where(comparable, repaired, settled)[recordings]
    # A class that repair would empty keeps its rows: the profiler could never name it again.
    return np.where(np.isin(given, labels), labels, given)


def _one_label_each(
    features: Floats32, given: Codes, recordings: Codes, seed: int, jobs: Workers
) -> Codes:
    """Of the labels on a recording's rows, the best by their count and held-out probability."""
    classes = int(given.max()) + 1
    counts = np.zeros((int(recordings.max()) + 1, classes))
    np.add.at(counts, (recordings, given), 1)
    if np.count_nonzero(counts) == len(counts):
        return np.asarray(counts.argmax(axis=1))
    groups = grouping.holdable(recordings, given)
    probabilities = held_out_probabilities(
        features, given, classes, groups=groups, seed=seed, jobs=jobs
    )
    support = counts + np.log(grouping.means(probabilities, recordings) + PROBABILITY_FLOOR)
    return np.asarray(np.where(counts > 0, support, -np.inf).argmax(axis=1))
