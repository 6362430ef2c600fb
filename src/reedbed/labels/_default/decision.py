"""From beliefs to a verdict: which labels change, and which only get a suggestion."""

from dataclasses import replace

import numpy as np

from reedbed._core.arrays import Floats, Floats32, Mask
from reedbed._learning.classes import Codes
from reedbed.labels._default.beliefs import Beliefs
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._verdict import Verdict

FEW_COLUMNS, NARROW_POWER = 6.5, 4  # With that many the odds to change double, and with fewer soar.
FEW_CHANGES, MANY_CHANGES = 0.001, 0.003  # Shares of the rows that cost little, and much.
MUCH_DRAINED = 1 / 3  # The share of a class's rows at risk from which its size counts in full.
MOST_SIZE_RATIO, SIZE_POWER = 10, 2  # The power is for two classes, and falls fast with more.
USUAL_VOTES, VOTE_FLOOR = 0.1, 0.01  # For a label that is as likely wrong as right.


def changes(beliefs: Beliefs, sparing: Beliefs, data: Dataset, columns: float) -> Mask:
    """The rival must be likelier than the label, and more so where a mistake would cost more.

    Through a few columns, and most of all with only two classes, a class within another is too like
    flips to change many rows on even odds. A small class is easily drained, most of all where no
    third class shows the rate of flips. Where hardly any row is suspect, suspicion is enough.
    """
    wrong = np.minimum(sparing.wrong, beliefs.wrong)
    suspect = np.maximum(suspicion(beliefs), wrong)
    at_stake = np.interp(np.mean(suspect > 0.5), (FEW_CHANGES, MANY_CHANGES), (0, 1))
    wrong += (1 - at_stake) * (suspect - wrong)

    sizes, others = beliefs.class_sizes(data), data.classes - 1
    drained = np.bincount(data.given, wrong > 0.5) / np.maximum(np.bincount(data.given), 1)
    power = SIZE_POWER / others**3 * np.minimum(drained / MUCH_DRAINED, 1)[data.given]
    odds = np.clip(sizes[beliefs.rival] / sizes[data.given], 1, MOST_SIZE_RATIO) ** power
    odds += at_stake * (FEW_COLUMNS / columns / min(others, 2)) ** NARROW_POWER
    return np.asarray(wrong * beliefs.rival_if_wrong > odds * (1 - wrong))


def expected_flips(beliefs: Beliefs, data: Dataset, changed: Mask) -> Floats:
    """True class x label: the changed rows, and the flips that are expected among the rest.

    What is for neither the label nor the rival is spread evenly.
    """
    classes, given = data.classes, data.given
    wrong, for_rival = np.where(changed, 1, [beliefs.wrong, beliefs.for_rival])
    flips = np.bincount(beliefs.rival * classes + given, for_rival, classes**2)
    spread = np.bincount(given, wrong - for_rival, classes) / (classes - 1)
    kept = np.bincount(given, 1 - wrong, classes)
    return np.asarray(flips.reshape(classes, classes) + spread + np.diag(kept - spread))


def suspicion(beliefs: Beliefs) -> Floats32:
    """The judge's odds, tilted by the plain votes, which rank well where it dares not act."""
    against = beliefs.wrong * USUAL_VOTES
    in_favour = (1 - beliefs.wrong) * (beliefs.votes_for_label + VOTE_FLOOR)
    return np.asarray(against / (against + in_favour), np.float32)


def keep_every_class(verdict: Verdict, given: Codes) -> Verdict:
    """A class too rare to be learnt must not vanish: its least doubtful row stays."""
    labels = verdict.labels.copy()
    while len(lost := np.setdiff1d(given, labels)):
        rows = np.flatnonzero(given == lost[0])
        labels[rows[verdict.confidence[rows].argmin()]] = lost[0]
    return replace(verdict, labels=labels)
