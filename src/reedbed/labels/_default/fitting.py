"""Fitting the noise matrix and the class probabilities in turn, from held-out votes.

Better probabilities give better anchors, and so a better matrix; a better matrix gives better
probabilities. The last pass lowers the rates wherever overlap could have passed for noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reedbed._core.arrays import Floats, Floats32
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Noise, Votes
from reedbed.labels._default import logits, routes
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.calibration import Calibrated, calibrate
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.noise import class_shares, noise_matrix, shared_rate

MOST_PASSES = 5
EXPLAINED_FOR_ROUTES = 0.08
LEFT_BY_ROUTES = 0.25
# The explained share below which features are weak, and the part of the shared rate then kept.
WEAK_WITH_FEW_COLUMNS = (0.12, 0.75)
WEAK_WITH_TWO_CLASSES = (0.08, 0.88)
FEW_ROWS = 400
ERRORS_BY_ROWS = (FEW_ROWS, 1500), (4.0, 0.0)  # Standard errors taken off the shared rate.
PLAIN_OVERLAP = 0.06  # The unexplained share from which all of those are taken off.
ERRORS_WITH_MANY_COLUMNS = 0.5  # The part of them that is, where there are many columns.
LEAST_KEPT = 0.1


@dataclass(frozen=True, eq=False)
class Fit:
    """A noise matrix, and class probabilities that were calibrated through it."""

    data: Dataset
    noise: Noise
    calibrated: Calibrated

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors.find(self.calibrated.probabilities, self.data.given)

    @cached_property
    def predicted(self) -> Codes:
        return np.asarray(self.calibrated.probabilities.argmax(axis=0))

    @property
    def gain_nats(self) -> float:
        """How much better the labels are predicted than by class shares alone."""
        return self.calibrated.log_likelihood + self.data.entropy

    @property
    def explained(self) -> float:
        """That gain, as a share of the most there is to gain."""
        return self.gain_nats / max(self.data.entropy, 1)

    @property
    def flipped(self) -> float:
        """The share of the rows that the matrix takes to be flipped."""
        return float(1 - np.diag(self.noise)[self.predicted].mean())

    @property
    def flipped_at_random(self) -> float:
        """The share of the rows that are flipped at the shared rate, and not on a route."""
        return float(self.noise.min() * (len(self.noise) - 1))

    @property
    def unexplained(self) -> float:
        """The further share whose label is not the predicted one: overlap, or flips by feature."""
        return max(float((self.predicted != self.data.given).mean()) - self.flipped, 0)


def fit_noise(data: Dataset, votes: Votes) -> Fit:
    """Early passes guess at routes freely. The last keeps only those that can be trusted."""
    given = data.given
    mix = _mix_scales(votes, given)
    smooth = np.tensordot((mix / 2 + 0.5 / len(mix)).astype(np.float32), votes, 1)
    floor = shared_rate(smooth, given, np.random.default_rng(data.seed))
    start = Calibrated(np.tensordot(mix, votes, 1), np.append(2 * mix, 0).astype(float), 0)
    fit = Fit(data, np.eye(data.classes), start)

    def refit(fit: Fit, shared: float, found: Floats) -> Fit:
        noise = noise_matrix(shared, routes.with_swaps(found, fit.anchors, data.swaps))
        stack = _stacked_logits(votes, given, noise)
        calibrated = calibrate(stack, data.likelihood(noise), fit.calibrated.weights)
        return Fit(data, noise, calibrated)

    for _ in range(MOST_PASSES - 1):
        found = routes.systematic(fit.anchors, smooth)
        found = routes.busier(fit.anchors) if found is None else found
        fit = refit(fit, min(floor, fit.anchors.background[0]), found)
        if not found.any():
            break
    shared, found = min(floor, fit.anchors.background[0]), routes.systematic(fit.anchors, smooth)
    found = routes.trusted(fit.anchors, shared) if found is None else found
    proven = found.any() and _can_prove_routes(fit)
    shared = shared * _weak_feature_discount(fit) * _small_table_discount(fit)
    return refit(fit, shared, found * proven)


def _small_table_discount(fit: Fit) -> float:
    """Among few rows, chance makes overlap look like noise: take the low end of the estimate."""
    rows = len(fit.data.given)
    if not (most_errors := np.interp(rows, *ERRORS_BY_ROWS)):
        return 1
    flips = max(fit.flipped_at_random * rows, 1)
    overlap = min(fit.unexplained / PLAIN_OVERLAP, 1)
    if fit.data.has_few_columns:  # Here overlap can pass for noise and leave no other sign.
        overlap = max(overlap, 1 - fit.explained)
    else:
        overlap *= ERRORS_WITH_MANY_COLUMNS
    return max(float(1 - most_errors * overlap / np.sqrt(flips)), LEAST_KEPT)


def _weak_feature_discount(fit: Fit) -> float:
    """With weak features even the least plausible label may be true, so the floor lies lower.

    Many classes seen through many columns always leave some label quite implausible.
    """
    two_classes = fit.data.classes == 2
    weak, discount = WEAK_WITH_TWO_CLASSES if two_classes else WEAK_WITH_FEW_COLUMNS
    return discount if fit.explained < weak and (two_classes or fit.data.has_few_columns) else 1


def _can_prove_routes(fit: Fit) -> bool:
    """Seen through a few columns, one class often lies wholly within another, as its flips would.

    A route is believed there only if it leaves next to nothing unexplained among many rows; on one
    column, never.
    """
    explains_all = fit.unexplained <= LEFT_BY_ROUTES * (fit.flipped - fit.flipped_at_random)
    explains_all &= len(fit.data.given) >= FEW_ROWS
    wide = fit.data.unrelated_columns > 1 if explains_all else not fit.data.has_few_columns
    return fit.explained >= EXPLAINED_FOR_ROUTES and wide


def with_equal_values(fit: Fit, votes: Votes) -> Fit:
    """Add logits for each column whose values recur, and fit the weights again."""
    data, noise = fit.data, fit.noise
    columns = logits.columns_with_ties(data.features, data.classes)
    if not columns:
        return fit
    prior = class_shares(data.given, noise)
    stack = _stacked_logits(votes, data.given, noise, room=len(columns))
    for slot, column in zip(stack[-len(columns) :], columns, strict=True):
        values = data.features[:, column]
        slot[:] = logits.from_equal_values(values, data.given, noise, prior)
    weights = np.pad(fit.calibrated.weights, (0, len(columns)))
    return Fit(data, noise, calibrate(stack, data.likelihood(noise), weights))


def _mix_scales(votes: Votes, given: Codes) -> Floats32:
    """The blend of scales that gives the labels the highest likelihood."""
    for_own_label = votes[:, given, np.arange(len(given))] + np.float32(1e-3)
    mix = np.full(len(votes), 1 / len(votes), np.float32)
    for _ in range(30):
        mix *= (for_own_label / (mix @ for_own_label)).mean(axis=1)
    return mix


def _stacked_logits(votes: Votes, given: Codes, noise: Noise, room: int = 0) -> Floats32:
    """Logits for each scale, then some that cancel the prior that each repeats, then `room`."""
    stack = np.empty((len(votes) + 1 + room, *votes.shape[1:]), np.float32)
    stack[: len(votes)] = logits.from_votes(votes, noise)
    stack[len(votes)] = -np.log(class_shares(given, noise))
    return stack
