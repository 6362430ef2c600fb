"""All that the features say of each row's class. No vote is from a tree that saw the row."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reedbed._core.arrays import Floats32
from reedbed._core.tasks import run_tasks
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Probabilities, Votes
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.fitting import Fit, fit_noise

SCALES = (1, 6, 24, 96)  # The fewest rows in a node that votes: more blur detail, but also noise.
TREES_UP_TO_ROWS = {12_000: (60, 20), 30_000: (40, 10)}  # On all the columns, and on each half.
FEWEST_TREES = 20, 10  # With more rows, fewer trees do as well.
HALF_FLOOR, HALF_POWER = 0.05, 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    data: Dataset
    votes: Votes
    fit: Fit
    halves: Floats32
    """2 x classes x rows, from trees that learnt the fit's classes on half of the columns each.

    Where classes lie apart, either half is enough to find them, and a flip that fools one seldom
    fools the other. Where classes overlap, the halves disagree.
    """
    support: Floats32
    """Classes x rows: the odds of each class by the fit and both halves, whatever the label."""
    rival: Codes
    """For each row, the likeliest class other than its label."""

    @property
    def middling_votes(self) -> Probabilities:
        return np.asarray(self.votes[len(self.votes) // 3])


def trees_for(rows: int) -> tuple[int, int]:
    return next((trees for most, trees in TREES_UP_TO_ROWS.items() if rows <= most), FEWEST_TREES)


def gather(data: Dataset, trees: int, half_trees: int) -> Evidence:
    if data.external is None:
        votes = data.vote(data.features, data.one_hot(data.given), trees, SCALES)
    else:
        votes = data.external[None]
    fit = fit_noise(data, votes)
    chances = fit.calibrated.probabilities
    halves = _halves(data, chances, half_trees)
    support = chances * (halves + np.float32(HALF_FLOOR)).prod(axis=0) ** HALF_POWER
    odds = support * data.likelihood(fit.noise + 0.01)
    odds[data.given, np.arange(len(data.given))] = -1
    return Evidence(data, votes, fit, halves, np.asarray(support, np.float32), odds.argmax(axis=0))


def _halves(data: Dataset, chances: Probabilities, trees: int) -> Floats32:
    if data.external is not None or data.unrelated_columns == 1:
        return np.array([chances, chances])
    predicted = data.one_hot(chances.argmax(axis=0))
    sides = [
        data.features.take(np.flatnonzero(data.column_clusters % 2 == side), 1) for side in (0, 1)
    ]
    shared = replace(data, threads=max(data.threads // 2, 1))
    vote = partial(shared.vote, targets=predicted, trees=trees)
    return np.concatenate(list(run_tasks(vote, sides, min(data.threads, 2))))
