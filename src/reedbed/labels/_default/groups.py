"""Finding captures or devices that were mislabelled as a whole.

The rows of one capture resemble each other, so they would confirm each other's label. Here each
block (the rows of one group with one label) is judged by trees that saw none of its group.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Indices, Mask
from reedbed._learning.classes import Codes
from reedbed._learning.encoding import ranks
from reedbed._learning.held_out import ONE_OF_TEN, HeldOutForest
from reedbed.labels._arrays import FeatureMatrix
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._verdict import Verdict, tally

FEWEST_BLOCK_ROWS, LEAST_SHARE_OF_GROUP = 3, 0.15
MOST_ROWS = 60_000
TREES = 40
ODDS_TO_CHANGE = 2.0
# A block's votes for a class, over what that class's own blocks usually get: the least for the
# class that it moves to, and the most for the class that it leaves.
AS_TYPICAL, AS_ATYPICAL = 0.6, 0.4
LEAST_RECOGNITION = 0.25  # A class whose own blocks get fewer votes is not compared with.
UNMIXED = 0.85  # A block's confidence, below which it may hold several classes.
MOST_ATYPICAL, MOST_NOVEL = 0.15, 0.22  # Shares of the blocks, above which none is relabelled.
GROUP_SPECIFIC_SPREAD = 0.1  # Variance within a block, over that between blocks of one class.


@dataclass(frozen=True, eq=False)
class Blocks:
    """One entry a block, except `of_row`."""

    of_row: Indices
    group: Codes
    label: Codes
    rows: Indices

    @classmethod
    def of(cls, groups: Codes, given: Codes, classes: int) -> Blocks:
        keys = groups.astype(np.int64) * classes + given
        distinct, of_row, rows = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(of_row, distinct // classes, distinct % classes, rows)

    @property
    def share_of_group(self) -> Floats:
        return np.asarray(self.rows / np.bincount(self.group, self.rows)[self.group])

    @property
    def large(self) -> Mask:
        """The rows of smaller blocks are left to be judged one by one."""
        return (self.rows >= FEWEST_BLOCK_ROWS) & (self.share_of_group >= LEAST_SHARE_OF_GROUP)


class _Finding(NamedTuple):
    """One entry a block."""

    predicted: Codes  # The class that other groups take it for.
    confidence: Floats
    suspect: Mask
    proven: Mask


def repair_groups(verdict: Verdict, data: Dataset, groups: Codes) -> Verdict:
    """Amend a verdict that was reached row by row."""
    given, classes = data.given, data.classes
    blocks = Blocks.of(groups, given, classes)
    if not blocks.large.any():
        return verdict
    sample = _even_sample(blocks)
    matrix, seeds = data.features.take(sample, axis=0), np.random.SeedSequence(data.seed)
    group_specific = _group_specific(matrix, blocks.of_row[sample], blocks.label)
    matrix = matrix.compress(~group_specific, axis=1)

    def held_out(labels: Codes, held_together: Codes | None) -> Floats:
        """Blocks x classes: the mean votes of each block's rows."""
        targets = np.eye(classes, dtype=np.float32)[labels[sample]]
        forest = HeldOutForest(matrix, targets, groups=held_together, held_out_folds=ONE_OF_TEN)
        shares = forest.votes(TREES, seeds, data.threads)[0]
        sums = np.array([np.bincount(blocks.of_row[sample], votes) for votes in shares.T])
        return np.asarray((sums / sums.sum(axis=0)).T)

    # Wrong blocks mislead the trees, so the vote is taken again once they are put right.
    with_own_group, labels = held_out(given, None), verdict.labels
    for _ in range(2):
        votes = held_out(labels, groups[sample])
        predicted = votes.argmax(axis=1)
        obvious = _votes_for(with_own_group, predicted) > _votes_for(with_own_group, blocks.label)
        wrong = _wrong_blocks(blocks, votes, obvious)
        labels = np.where(wrong[blocks.of_row], predicted[blocks.of_row], verdict.labels)

    # A block that is unlike every class is either mislabelled or a new kind of device. Where such
    # blocks are common, groups differ too much to overrule each other, and only suggest.
    atypical = _atypical_share(blocks, votes, wrong)
    novel = atypical + (wrong & ~obvious).sum() / blocks.large.sum()
    proven = wrong & (atypical <= MOST_ATYPICAL) & (obvious | (novel <= MOST_NOVEL))
    runner_up, winner = np.sort(votes, axis=1)[:, -2:].T
    confidence = winner / (winner + runner_up) * np.where(proven, 1 - atypical, 0.5)
    return _amend(verdict, given, blocks, _Finding(predicted, confidence, wrong, proven))


def _even_sample(blocks: Blocks) -> Indices:
    """About MOST_ROWS rows, sparing the small blocks."""
    if len(blocks.of_row) <= MOST_ROWS:
        return np.arange(len(blocks.of_row))
    order = np.argsort(blocks.of_row, kind="stable")
    place = np.arange(len(order)) - np.repeat(np.cumsum(blocks.rows) - blocks.rows, blocks.rows)
    limit = max(np.partition(place, MOST_ROWS)[MOST_ROWS], FEWEST_BLOCK_ROWS)
    return order[place < limit]


def _group_specific(features: FeatureMatrix, block_of_row: Indices, labels: Codes) -> Mask:
    """Columns that tell blocks apart whatever their class, such as a capture's gain or date."""
    rows, blocks_in_class = np.bincount(block_of_row), np.bincount(labels)
    degrees_of_freedom = max(len(labels) - np.count_nonzero(blocks_in_class), 1)
    found = np.zeros(features.shape[1], bool)
    for place, column in enumerate(features.T):
        quantiles = ranks(column) / len(column)
        means = np.bincount(block_of_row, quantiles) / rows
        class_means = np.bincount(labels, means) / np.maximum(blocks_in_class, 1)
        between = np.square(means - class_means[labels]).sum() / degrees_of_freedom
        within = np.square(quantiles - means[block_of_row]).mean()
        found[place] = between > means.var() / 2 and within < GROUP_SPECIFIC_SPREAD * between
    return found & ~found.all()


def _votes_for(votes: Floats, labels: Codes) -> Floats:
    return votes[np.arange(len(votes)), labels]


def _usual_votes(blocks: Blocks, votes: Floats, labels: Codes) -> Floats:
    """For each class, the votes that a good block of it gets; NaN if it has under two blocks."""
    members = (votes[blocks.large & (labels == k), k] for k in range(votes.shape[1]))
    return np.array([np.quantile(own, 0.7) if len(own) > 1 else np.nan for own in members])


def _wrong_blocks(blocks: Blocks, votes: Floats, obvious: Mask) -> Mask:
    """A block is `obvious` if even trees that saw its group take it for another class."""
    predicted, best = votes.argmax(axis=1), votes.max(axis=1)
    for_label = _votes_for(votes, blocks.label)
    usual = _usual_votes(blocks, votes, blocks.label)
    known = obvious | (usual[predicted] >= LEAST_RECOGNITION)
    typical = AS_TYPICAL * np.where(known, np.nan_to_num(usual[predicted], nan=0.5), 1)
    fits_predicted = (best >= typical) & (best > ODDS_TO_CHANGE * for_label)
    expected = usual[blocks.label]
    unlike_its_class = (expected >= LEAST_RECOGNITION) & (for_label < AS_ATYPICAL * expected)
    return np.asarray(
        blocks.large & fits_predicted & (unlike_its_class | obvious) & ~np.isnan(expected)
    )


def _atypical_share(blocks: Blocks, votes: Floats, wrong: Mask) -> float:
    """How often a block that is taken to be right does not look it."""
    labels = np.where(wrong, votes.argmax(axis=1), blocks.label)
    usual = _usual_votes(blocks, votes, labels)[labels]
    judged = blocks.large & ~wrong & ~np.isnan(usual)
    for_label = _votes_for(votes, labels)
    atypical = (for_label < AS_TYPICAL * usual) | (ODDS_TO_CHANGE * for_label < votes.max(axis=1))
    return float(np.average(atypical[judged], weights=blocks.rows[judged])) if judged.any() else 1.0


def _amend(verdict: Verdict, given: Codes, blocks: Blocks, finding: _Finding) -> Verdict:
    predicted, confidence, suspect, proven = _Finding._make(part[blocks.of_row] for part in finding)
    whole = blocks.share_of_group > 0.5
    mostly_changed = np.bincount(blocks.of_row, verdict.labels != given) > blocks.rows / 2
    # A block of several classes that was dealt with row by row is best left at that.
    proven &= ~(mostly_changed & (~whole | (finding.confidence < UNMIXED)))[blocks.of_row]
    # Row by row, a whole capture can be outvoted by a larger one that is itself mislabelled.
    outvoted = (blocks.large & (blocks.share_of_group == 1) & mostly_changed)[blocks.of_row]
    restored = outvoted & (predicted == given)
    labels = np.select([proven, restored], [predicted, given], verdict.labels)
    shown = proven | (suspect & whole[blocks.of_row] & (labels == given))
    amended = (labels != verdict.labels).any()
    return replace(
        verdict,
        labels=labels.astype(np.int32),
        suggested=np.where(shown, predicted, verdict.suggested).astype(np.int32),
        confidence=np.where(shown, confidence, verdict.confidence).astype(np.float32),
        suspicion=np.select(
            [shown, restored],
            [np.maximum(confidence, verdict.suspicion), 1 - confidence],
            verdict.suspicion,
        ).astype(np.float32),
        flips=tally(labels, given, len(verdict.flips)) if amended else verdict.flips,
        wrong_groups=tuple(blocks.group[whole & finding.proven].tolist()),
        suspect_groups=tuple(blocks.group[whole & finding.suspect & ~finding.proven].tolist()),
    )
