"""The sources of logits for each row's true class. None depends on the row's own label."""

import numpy as np

from reedbed._core.arrays import Floats32
from reedbed._learning.classes import Codes
from reedbed.labels._arrays import FeatureMatrix, Noise, Votes
from reedbed.labels._default.calibration import softmax

VOTE_FLOOR = 0.01
FEWEST_VALUES = 5  # Trees have already made the most of a column with fewer.
MOST_EQUAL_ROWS = 20  # Rows that share a value are not independent, so more count for no more.
PROBABILITY_FLOOR = 0.03
MOST_CELLS = 16_000_000  # In the logits of all the columns together.
SAMPLE_ROWS = 4_000


def from_votes(votes: Votes, noise: Noise) -> Floats32:
    """Votes predict the noisy labels: undo the noise in them."""
    undo = np.linalg.solve(noise @ noise.T + 1e-3 * np.eye(len(noise)), noise).astype(np.float32)
    return np.asarray(np.log(np.maximum(undo @ votes, 0) + np.float32(VOTE_FLOOR)))


def columns_with_ties(features: FeatureMatrix, classes: int) -> list[int]:
    """The columns whose values recur, most distinct values first, as many as fit in memory."""
    ordered = np.sort(features[:SAMPLE_ROWS].T, axis=1)
    distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    usable = np.flatnonzero((distinct >= FEWEST_VALUES) & (distinct <= 0.9 * ordered.shape[1]))
    richest = usable[np.argsort(-distinct[usable], kind="stable")]
    return list(richest[: MOST_CELLS // (classes * len(features))])


def from_equal_values(column: Floats32, given: Codes, noise: Noise, prior: Floats32) -> Floats32:
    """Logits from the labels of the other rows with exactly this value, taken to be one class.

    Ports, sizes and hop counts often belong to one device, though the values on either side do
    not. Trees need two lucky cuts to see that.
    """
    classes = len(noise)
    _, value_of_row, rows_with_value = np.unique(column, return_inverse=True, return_counts=True)
    # Rows that agree in value and in label get the same logits, so each pair is worked out once.
    cell_of_row = value_of_row * classes + given
    tally = np.bincount(cell_of_row, minlength=len(rows_with_value) * classes)
    filled = tally > 0
    values, labels = np.divmod(np.flatnonzero(filled), classes)

    log_noise = np.log(noise + 0.003 / classes).astype(np.float32)
    from_all = log_noise @ tally.reshape(-1, classes).T.astype(np.float32)
    from_others = from_all.take(values, axis=1) - log_noise.take(labels, axis=1)
    from_others /= np.maximum(1, (rows_with_value[values] - 1) / MOST_EQUAL_ROWS).astype(np.float32)
    probabilities = softmax(from_others + np.log(prior))
    lift = np.log((probabilities + PROBABILITY_FLOOR) / (prior + PROBABILITY_FLOOR))
    return np.asarray(lift.take(np.cumsum(filled)[cell_of_row] - 1, axis=1))
