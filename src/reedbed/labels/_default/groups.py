"""Finding captures or devices that were mislabelled as a whole.

The rows of one capture resemble each other, so they would confirm each other's label. Here each
block (the rows of one group with one label) is judged by trees that saw none of its group.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._learning.held_out import ONE_OF_TEN, Grove, held_out_votes
from reedbed.labels._arrays import Codes, Features
from reedbed.labels._verdict import Verdict, tally

Mask = NDArray[np.bool_]
Votes = NDArray[np.float64]  # Blocks x classes.

FEWEST_BLOCK_ROWS, LEAST_SHARE_OF_GROUP = 3, 0.15
MOST_ROWS = 60_000
TREES = 40
ODDS_TO_CHANGE = 2.0
AS_TYPICAL = 0.6  # Of the votes that its own blocks usually get, what a class gives a newcomer.
AS_STRANGE = 0.4  # And the most that the given class may give it.
LEAST_RECOGNITION = 0.25
UNMIXED = 0.85  # A block's confidence, below which it may hold several classes.
MOST_MISFITS = 0.15
MOST_STRANGERS = 0.22
SIGNATURE_SPREAD = 0.1  # Within a block, as a share of the variance between blocks of one class.


@dataclass(frozen=True, eq=False)
class Blocks:
    """One entry a block, except `of_row`."""

    of_row: NDArray[np.intp]
    group: Codes
    label: Codes
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, groups: Codes, given: Codes, classes: int) -> "Blocks":
        keys = groups.astype(np.int64) * classes + given
        distinct, of_row, rows = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(of_row, distinct // classes, distinct % classes, rows)

    @property
    def share_of_group(self) -> NDArray[np.float64]:
        return np.asarray(self.rows / np.bincount(self.group, self.rows)[self.group])

    @property
    def large(self) -> Mask:
        """Smaller blocks are stray rows, and are left to be judged one by one."""
        return (self.rows >= FEWEST_BLOCK_ROWS) & (self.share_of_group >= LEAST_SHARE_OF_GROUP)


class _Finding(NamedTuple):
    """One entry a block."""

    rival: Codes  # The class that other groups take it for.
    confidence: NDArray[np.float64]
    suspect: Mask
    proven: Mask


def judge_groups(
    verdict: Verdict, features: Features, given: Codes, groups: Codes, *, seed: int, threads: int
) -> Verdict:
    """Amend a verdict that was reached row by row. The rows must be in random order."""
    classes = len(verdict.flips)
    blocks = Blocks.of(groups, given, classes)
    if not blocks.large.any():
        return verdict
    sample = _even_sample(blocks)
    matrix, seeds = features.take(sample, axis=0), np.random.SeedSequence(seed)
    signatures = _signatures(matrix, blocks.of_row[sample], blocks.label)
    matrix = matrix.compress(~signatures, axis=1)

    def poll(labels: Codes, apart: Codes | None) -> Votes:
        beliefs = np.eye(classes, dtype=np.float32)[labels[sample]]
        grove = Grove(matrix, beliefs, groups=apart, plan=ONE_OF_TEN)
        shares = held_out_votes(grove, TREES, seeds, threads)[0]
        sums = np.array([np.bincount(blocks.of_row[sample], votes) for votes in shares.T])
        return np.asarray((sums / sums.sum(axis=0)).T)

    # Wrong blocks teach wrong lessons, so the vote is taken again once they are put right.
    vouched, labels = poll(given, None), verdict.labels
    for _ in range(2):
        votes = poll(labels, groups[sample])
        rival = votes.argmax(axis=1)
        blends_in = _for(vouched, rival) > _for(vouched, blocks.label)
        wrong = _wrong_blocks(blocks, votes, blends_in)
        labels = np.where(wrong[blocks.of_row], rival[blocks.of_row], verdict.labels)

    # A block that is unlike every class is either mislabelled or a new kind of device. Where such
    # blocks are common, groups differ too much to overrule each other, and only suggest.
    misfits = _misfit_share(blocks, votes, wrong)
    strangers = misfits + (wrong & ~blends_in).sum() / blocks.large.sum()
    proven = wrong & (misfits <= MOST_MISFITS) & (blends_in | (strangers <= MOST_STRANGERS))
    runner_up, winner = np.sort(votes, axis=1)[:, -2:].T
    confidence = winner / (winner + runner_up) * np.where(proven, 1 - misfits, 0.5)
    return _amend(verdict, given, blocks, _Finding(rival, confidence, wrong, proven))


def _even_sample(blocks: Blocks) -> NDArray[np.intp]:
    """About MOST_ROWS rows, sparing the small blocks."""
    if len(blocks.of_row) <= MOST_ROWS:
        return np.arange(len(blocks.of_row))
    order = np.argsort(blocks.of_row, kind="stable")
    place = np.arange(len(order)) - np.repeat(np.cumsum(blocks.rows) - blocks.rows, blocks.rows)
    limit = max(np.partition(place, MOST_ROWS)[MOST_ROWS], FEWEST_BLOCK_ROWS)
    return order[place < limit]


def _signatures(features: Features, block_of_row: NDArray[np.intp], labels: Codes) -> Mask:
    """Columns that tell blocks apart whatever their class, such as a capture's gain or date."""
    rows, classmates = np.bincount(block_of_row), np.bincount(labels)
    spare_blocks = max(len(labels) - np.count_nonzero(classmates), 1)
    found = np.zeros(features.shape[1], bool)
    for place, column in enumerate(features.T):
        ranks = np.searchsorted(np.sort(column), column) / len(column)
        means = np.bincount(block_of_row, ranks) / rows
        class_means = np.bincount(labels, means) / np.maximum(classmates, 1)
        between = np.square(means - class_means[labels]).sum() / spare_blocks
        within = np.square(ranks - means[block_of_row]).mean()
        found[place] = between > means.var() / 2 and within < SIGNATURE_SPREAD * between
    return found & ~found.all()


def _for(votes: Votes, labels: Codes) -> NDArray[np.float64]:
    return votes[np.arange(len(votes)), labels]


def _usual_votes(blocks: Blocks, votes: Votes, labels: Codes) -> NDArray[np.float64]:
    """For each class, the votes that a good block of it gets; NaN if it has under two blocks."""
    members = (votes[blocks.large & (labels == k), k] for k in range(votes.shape[1]))
    return np.array([np.quantile(own, 0.7) if len(own) > 1 else np.nan for own in members])


def _wrong_blocks(blocks: Blocks, votes: Votes, blends_in: Mask) -> Mask:
    """A block `blends_in` if its rows pass for another class even if they vouch for each other."""
    rival, for_rival, for_label = votes.argmax(axis=1), votes.max(axis=1), _for(votes, blocks.label)
    usual = _usual_votes(blocks, votes, blocks.label)
    known = blends_in | (usual[rival] >= LEAST_RECOGNITION)
    typical = AS_TYPICAL * np.where(known, np.nan_to_num(usual[rival], nan=0.5), 1)
    fits_rival = (for_rival >= typical) & (for_rival > ODDS_TO_CHANGE * for_label)
    expected = usual[blocks.label]
    unlike_its_class = (expected >= LEAST_RECOGNITION) & (for_label < AS_STRANGE * expected)
    return np.asarray(
        blocks.large & fits_rival & (unlike_its_class | blends_in) & ~np.isnan(expected)
    )


def _misfit_share(blocks: Blocks, votes: Votes, wrong: Mask) -> float:
    """How often a block that is taken to be right does not look it."""
    labels = np.where(wrong, votes.argmax(axis=1), blocks.label)
    usual = _usual_votes(blocks, votes, labels)[labels]
    judged = blocks.large & ~wrong & ~np.isnan(usual)
    for_label = _for(votes, labels)
    misfits = (for_label < AS_TYPICAL * usual) | (ODDS_TO_CHANGE * for_label < votes.max(axis=1))
    return float(np.average(misfits[judged], weights=blocks.rows[judged])) if judged.any() else 1.0


def _amend(verdict: Verdict, given: Codes, blocks: Blocks, finding: _Finding) -> Verdict:
    rival, confidence, suspect, proven = _Finding._make(part[blocks.of_row] for part in finding)
    whole = blocks.share_of_group > 0.5
    mostly_changed = np.bincount(blocks.of_row, verdict.labels != given) > blocks.rows / 2
    # A block of several classes that was dealt with row by row is best left at that.
    proven &= ~(mostly_changed & (~whole | (finding.confidence < UNMIXED)))[blocks.of_row]
    # Row by row, a whole capture can be outvoted by a larger one that is itself mislabelled.
    outvoted = (blocks.large & (blocks.share_of_group == 1) & mostly_changed)[blocks.of_row]
    labels = np.select([proven, outvoted & (rival == given)], [rival, given], verdict.labels)
    shown = proven | (suspect & whole[blocks.of_row] & (labels == given))
    amended = (labels != verdict.labels).any()
    return replace(
        verdict,
        labels=labels.astype(np.int32),
        suggested=np.where(shown, rival, verdict.suggested).astype(np.int32),
        confidence=np.where(shown, confidence, verdict.confidence).astype(np.float32),
        flips=tally(labels, given, len(verdict.flips)) if amended else verdict.flips,
        wrong_groups=tuple(blocks.group[whole & finding.proven].tolist()),
        suspect_groups=tuple(blocks.group[whole & finding.suspect & ~finding.proven].tolist()),
    )
