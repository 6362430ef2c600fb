"""The default method, from class numbers and features to a verdict.

Predict each row without its own label, learn how labels were flipped, and combine the two by
Bayes' rule. A large table is divided into shards that are repaired apart, so that time stays linear
and memory flat. `docs/methods/labels.md` gives the reason for each step.
"""

from dataclasses import replace

import numpy as np

from reedbed._core.arrays import Indices
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import Probabilities, Votes
from reedbed.labels._default import feature_dependent
from reedbed.labels._default.calibration import softmax
from reedbed.labels._default.dataset import Dataset, Estimate
from reedbed.labels._default.decision import decide, keep_every_class
from reedbed.labels._default.fitting import Fit, fit_noise, with_equal_values
from reedbed.labels._default.groups import repair_groups
from reedbed.labels._default.missing import fill_rare_missing
from reedbed.labels._verdict import Verdict, concatenated, unchanged

SHARD_ROWS = 50_000
SHARD_CELLS, FEWEST_SHARD_ROWS = 4_000_000, 12_000  # With many classes: rows x classes, and rows.
SCALES = (1, 6, 24, 96)  # The fewest rows in a node that votes: more blur detail, but also noise.
TREES_UP_TO_ROWS = {12_000: 60, 30_000: 40}  # With more rows, fewer trees do as well.
FEWEST_TREES = 20
LEAST_GAIN_NATS = 5.0
LEAST_MINORITY_FOUND = 0.04  # Rows predicted outside the largest class, over those labelled so.
CONFIDENCES, POWERS = (0.88, 0.96), (1.0, 1.4)  # Mean confidence, and the power that sharpens it.
LEAST_FLIPS_TO_SHARPEN = 0.03


def repair_rows(whole: Dataset, rows: Indices, groups: Codes | None, jobs: Workers) -> Verdict:
    """The verdict on `rows` of `whole`, which must be labelled and in random order."""
    most_rows = np.clip(SHARD_CELLS // whole.classes, FEWEST_SHARD_ROWS, SHARD_ROWS)
    count = -(-len(rows) // most_rows)
    shared = whole if count == 1 else replace(whole, threads=1)
    shards = (
        _shard(shared, part, number) for number, part in enumerate(np.array_split(rows, count))
    )
    verdicts = []
    with track("Repairing labels", count if count > 1 else None) as advance:
        for verdict in run_tasks(_repair_shard, shards, jobs if count > 1 else 1):
            verdicts.append(verdict)
            advance(1)
    verdict = concatenated(verdicts)
    if groups is not None and verdict.informative:
        verdict = repair_groups(verdict, whole.take(rows), groups[rows])
    return keep_every_class(verdict, whole.given[rows])


def _shard(whole: Dataset, rows: Indices, number: int) -> Dataset:
    data = whole.take(rows)
    features = fill_rare_missing(data.features, data.given)
    return replace(data, features=features, seed=(*whole.seed, number))


def _repair_shard(data: Dataset) -> Verdict:
    estimate = _estimate(data)
    return unchanged(data.given, data.classes) if estimate is None else decide(data, estimate)


def _estimate(data: Dataset) -> Estimate | None:
    """An estimate of the true class of every row, or None if the features say nothing of it."""
    votes = _votes(data)
    fit = with_equal_values(fit_noise(data, votes), votes)
    if not _is_informative(fit):
        return None
    if feature_dependent.depends_on_features(fit, votes):
        return feature_dependent.relearn(fit)
    if feature_dependent.is_separable(fit, votes):
        return feature_dependent.assuming_separable(data, fit.calibrated.probabilities)
    # Disagreement that the noise does not explain is the classifier's error, diluted by the noise.
    signal = max(1 - fit.flipped - fit.noise.min(), 1e-3)
    return Estimate(_sharpened(fit), fit.noise, fit.anchors, error=min(fit.unexplained / signal, 1))


def _votes(data: Dataset) -> Votes:
    if data.external is not None:
        return data.external[None]
    enough = (trees for rows, trees in TREES_UP_TO_ROWS.items() if len(data.given) <= rows)
    labels = data.one_hot(data.given)
    return data.vote(data.features, labels, next(enough, FEWEST_TREES), SCALES)


def _is_informative(fit: Fit) -> bool:
    """The features must beat the class shares, and find more than the largest class."""
    predicted, given = (np.bincount(codes) for codes in (fit.predicted, fit.data.given))
    found, labelled = (counts.sum() - counts.max() for counts in (predicted, given))
    return bool(fit.gain_nats >= LEAST_GAIN_NATS and found >= LEAST_MINORITY_FOUND * labelled)


def _sharpened(fit: Fit) -> Probabilities:
    """Noisy labels cannot tell 95% sure from certain, so on an easy table the fit stops short."""
    probabilities = fit.calibrated.probabilities
    if fit.flipped < LEAST_FLIPS_TO_SHARPEN:
        return probabilities
    power = np.interp(probabilities.max(axis=0).mean(), CONFIDENCES, POWERS)
    return softmax(np.float32(power) * np.log(probabilities))
