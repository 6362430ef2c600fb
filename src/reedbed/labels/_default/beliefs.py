"""What is believed of each label: by the judge, and then in the light of the user's word."""

from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Floats32, Mask
from reedbed._learning.classes import UNLABELLED, Codes
from reedbed.labels._default.calibration import posterior
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.evidence import Evidence
from reedbed.labels._default.judge import judge
from reedbed.labels._default.signs import signs

EXTRA_NOISE = 0.1  # Suggestions suppose this much more noise than was fitted.
PRIOR_VARIANCE = 2.0  # Of the error in the judge's log-odds, for the table and for each pair.
STEPS = 20


class Beliefs(NamedTuple):
    """One entry a row."""

    rival: Codes
    wrong: Floats  # The probability that the label is.
    rival_if_wrong: Floats
    uneven: Floats  # The part of `wrong` that only flips which depend on the features explain.
    at_face_value: Floats32  # The chance of a wrong label, if classes never overlapped.
    votes_for_label: Floats32
    usual_votes: Floats32  # Those that the rows of the rival class give this label, on average.
    is_doubtful: Mask

    @property
    def for_rival(self) -> Floats:
        return self.wrong * self.rival_if_wrong


def beliefs_from(evidence: Evidence) -> Beliefs:
    data, rival, fit = evidence.data, evidence.rival, evidence.fit
    rows, chances = np.arange(len(rival)), fit.calibrated.probabilities
    wrong, wrong_if_even, rival_if_wrong = judge(signs(evidence))
    likelihood = data.likelihood(fit.noise)
    for pair in data.swaps:  # Here the user has said that the fit is right.
        swapped = np.flatnonzero(np.isin(data.given, pair) & np.isin(rival, pair))
        fitted = posterior(chances[:, swapped], likelihood[:, swapped])
        doubt = 1 - fitted[data.given[swapped], np.arange(len(swapped))]
        wrong[swapped] = wrong_if_even[swapped] = doubt
    supposed = chances * (likelihood + np.float32(EXTRA_NOISE / data.classes))
    own, other = (evidence.support[classes, rows] for classes in (data.given, rival))
    believed = data.one_hot(np.where(wrong > 0.5, rival, data.given))
    usual = believed @ evidence.middling_votes.T / np.maximum(believed.sum(axis=1)[:, None], 1)
    return Beliefs(
        rival,
        wrong,
        rival_if_wrong,
        np.maximum(wrong - wrong_if_even, 0),
        other / (own + other),
        evidence.middling_votes[data.given, rows],
        usual[rival, data.given],
        supposed[rival, rows] > supposed[data.given, rows],
    )


def in_light_of_verified(beliefs: Beliefs, data: Dataset) -> Beliefs:
    """Move the log-odds of a flip until they fit the verified rows, but not past face value.

    One shift is for the whole table, and one for each pair of a label and a rival class.
    """
    if data.verified is None:
        return beliefs
    known = data.verified != UNLABELLED
    was_wrong = (data.verified != data.given)[known]
    pair = beliefs.rival * data.classes + data.given
    doubt = np.clip(beliefs.wrong, 1e-6, 1 - 1e-6)
    log_odds = np.log(doubt / (1 - doubt))
    levels = [(np.zeros_like(pair), np.zeros(1)), (pair, np.zeros(data.classes**2))]
    for groups, shifts in STEPS * levels:
        expected = _logistic(log_odds[known] + sum(own[of[known]] for of, own in levels))
        slope, curvature = (
            np.bincount(groups[known], terms, len(shifts))
            for terms in (was_wrong - expected, expected * (1 - expected))
        )
        step = (slope - shifts / PRIOR_VARIANCE) / (curvature + 1 / PRIOR_VARIANCE)
        shifts += np.clip(step, -1, 1)
    shifted = _logistic(log_odds + sum(own[of] for of, own in levels))
    revised = np.minimum(shifted, np.maximum(doubt, beliefs.at_face_value))
    unsettled = np.minimum((1 - revised) / (1 - doubt), revised / doubt)
    return beliefs._replace(wrong=revised, uneven=beliefs.uneven * unsettled)


def _logistic(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
