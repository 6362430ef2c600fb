"""What is believed of each label: by the judge, and then in the light of the user's word."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Integers, Mask
from reedbed._learning.classes import UNLABELLED, Codes
from reedbed.labels._default.calibration import posterior
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.evidence import Evidence
from reedbed.labels._default.judge import chance_wrong, judge
from reedbed.labels._default.signs import signs

EXTRA_NOISE = 0.1  # Suggestions suppose this much more noise than was fitted.
PRIOR_VARIANCE = 4.0  # Of the error in the log-odds of a trust, for the table and for each pair.
SURPRISES = 0.01  # The share of verified rows that may go against any odds.
FACE_VALUE_TRUST = 0.005
STEPS = 40
FREE_SIZE_RATIO = 1.4  # Beyond it, flips that depend on the features count for less and less.


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The last axis of each is the rows. Trust is explanations x judges x rows."""

    rival: Codes
    trust: Floats32  # In random flips, a route, and flips that depend on the features.
    wrong_if_so: Floats32
    rival_if_wrong: Floats32
    at_face_value: Floats32  # The chance of a wrong label, if classes never overlapped.
    votes_for_label: Floats32
    usual_votes: Floats32  # Those that the rows of the rival class give this label, on average.
    is_doubtful: Mask

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.concatenate(own, axis=-1) for own in columns))

    @cached_property
    def wrong(self) -> Floats:
        """The probability that each label is."""
        return np.asarray(chance_wrong(self.trust.astype(float), self.wrong_if_so).mean(axis=0))

    @cached_property
    def for_rival(self) -> Floats:
        return self.wrong * self.rival_if_wrong

    def class_sizes(self, data: Dataset) -> Integers:
        """The rows of each class, and one more, if the features are taken at face value."""
        likeliest = np.where(self.at_face_value < 0.5, data.given, self.rival)
        return np.bincount(likeliest, minlength=data.classes) + 1


def beliefs_from(evidence: Evidence) -> Beliefs:
    data, rival, fit = evidence.data, evidence.rival, evidence.fit
    rows, chances = np.arange(len(rival)), fit.calibrated.probabilities
    trust, wrong_if_so, rival_if_wrong = judge(signs(evidence))
    likelihood = data.likelihood(fit.noise)
    for pair in data.swaps:  # Here the user has said that the fit is right.
        swapped = np.flatnonzero(np.isin(data.given, pair) & np.isin(rival, pair))
        fitted = posterior(chances[:, swapped], likelihood[:, swapped])
        trust[:2, :, swapped], trust[2, :, swapped] = 1, 0
        wrong_if_so[..., swapped] = 1 - fitted[data.given[swapped], np.arange(len(swapped))]
    supposed = chances * (likelihood + np.float32(EXTRA_NOISE / data.classes))
    own, other = (evidence.support[classes, rows] for classes in (data.given, rival))
    believed = data.one_hot(
        np.where(chance_wrong(trust, wrong_if_so).mean(axis=0) > 0.5, rival, data.given)
    )
    usual = believed @ evidence.middling_votes.T / np.maximum(believed.sum(axis=1)[:, None], 1)
    return Beliefs(
        rival,
        trust,
        wrong_if_so,
        rival_if_wrong.mean(axis=0),
        other / (own + other),
        evidence.middling_votes[data.given, rows],
        usual[rival, data.given],
        supposed[rival, rows] > supposed[data.given, rows],
    )


def sparing_small_classes(beliefs: Beliefs, data: Dataset) -> Beliefs:
    """Trust flips that depend on the features less where they would drain a class into a larger.

    No rate bounds such flips, so they could explain away every row that does not look the part.
    """
    agreeing = np.bincount(data.given, beliefs.at_face_value < 0.5, data.classes) + 1
    ratio = FREE_SIZE_RATIO * agreeing[data.given] / beliefs.class_sizes(data)[beliefs.rival]
    log_odds = np.outer([0, 0, 2], np.log(np.minimum(ratio, 1)))
    return replace(beliefs, trust=_shifted(beliefs.trust, log_odds).astype(np.float32))


def in_light_of_verified(beliefs: Beliefs, data: Dataset) -> Beliefs:
    """Shift the log-odds of each trust, for the table and for each pair, to fit verified rows.

    They can also prove a last explanation, which the features alone never could: that all
    disagreement is flips.
    """
    if data.verified is None:
        return beliefs
    last = np.ones_like(beliefs.trust[:1])
    beliefs = replace(
        beliefs,
        trust=np.vstack([beliefs.trust, last * FACE_VALUE_TRUST]),
        wrong_if_so=np.vstack([beliefs.wrong_if_so, last * beliefs.at_face_value]),
    )
    known = data.verified != UNLABELLED
    was_wrong, wrong_if_so = (data.verified != data.given)[known], beliefs.wrong_if_so[..., known]
    pair = beliefs.rival * data.classes + data.given
    for_table, for_pair = np.zeros((4, 1)), np.zeros((4, data.classes**2))
    seen, seen_pair = beliefs.trust[..., known], pair[known]
    for shifts, groups in STEPS * [(for_table, 0 * seen_pair), (for_pair, seen_pair)]:
        trust = _shifted(seen, for_table + for_pair[:, seen_pair])
        wrong = chance_wrong(trust, wrong_if_so).mean(axis=0)
        expected = SURPRISES + (1 - 2 * SURPRISES) * wrong
        variance = expected * (1 - expected)
        for own, nudge in zip(shifts, 0.01 * np.eye(4)[:, :, None], strict=True):
            nudged = chance_wrong(_shifted(trust, nudge), wrong_if_so).mean(axis=0)
            effect = (nudged - wrong) / 0.01
            slope = np.bincount(groups, (was_wrong - expected) * effect / variance, len(own))
            curvature = np.bincount(groups, effect**2 / variance, len(own))
            step = (slope - own / PRIOR_VARIANCE) / (curvature + 1 / PRIOR_VARIANCE)
            own += np.clip(step, -1, 1) / 3  # All of them move at once.
    revised = _shifted(beliefs.trust, for_table + for_pair[:, pair])
    return replace(beliefs, trust=revised.astype(np.float32))


def _shifted(trust: NDArray[np.floating], log_odds: Floats) -> Floats:
    scaled = trust * np.exp(log_odds)[:, None]
    return np.asarray(scaled / (scaled + 1 - trust))
