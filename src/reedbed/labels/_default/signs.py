"""What tells a flipped label from a true one in an odd place, as numbers for the judge.

Flips reach the heart of a class, leave the classes clear once they are undone, and can be seen
through either half of the columns. Overlap fades towards the heart, and stays blurred.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reedbed._core.arrays import Floats, Floats32, Indices
from reedbed._learning.classes import Codes
from reedbed.labels._default.evidence import Evidence
from reedbed.labels._verdict import tally

CLOSE_CALL = 0.6  # The runner-up's votes over the winner's.
LEAST_CHANCE = 1e-4
PLAIN = 0.7  # The votes that each half must give a row's class.

type _Named = Mapping[str, ArrayLike]


class Signs(NamedTuple):
    rows: Floats32  # Rows x signs.
    log_odds: Floats32  # Rows x 4: see `_log_odds`.
    pair_of_row: Indices
    pairs: Floats32  # Signs of each pair of a rival class and a label that some row has.
    table: Floats32  # The table's, repeated for each pair.


def signs(evidence: Evidence) -> Signs:
    data, rival = evidence.data, evidence.rival
    predicted = evidence.fit.calibrated.probabilities.argmax(axis=0)
    counts = tally(predicted, data.given, data.classes)
    copies = _copies(data.features) if data.external is None else np.ones(len(rival))
    pairs, pair_of_row = np.unique_inverse(rival * data.classes + data.given)
    of_pairs = _of_pairs(evidence, predicted, counts).values()
    of_table = np.array([*_of_table(evidence, predicted, counts, copies).values()], np.float32)
    return Signs(
        np.array([*_of_rows(evidence, copies).values()], np.float32).T,
        _log_odds(evidence).T,
        pair_of_row,
        np.array([np.broadcast_to(own, counts.shape).flat[pairs] for own in of_pairs], "f").T,
        np.tile(of_table, (len(pairs), 1)),
    )


def _log_odds(evidence: Evidence) -> Floats32:
    """Against the label, by the features; of a flip to it, at random and with the fit's routes;
    and of the rival against all other classes but the label."""
    given, rival, noise = evidence.data.given, evidence.rival, evidence.fit.noise
    chances = evidence.fit.calibrated.probabilities[[given, rival], np.arange(len(given))]
    own, other, rest = np.array([*chances, np.maximum(1 - chances.sum(axis=0), 0)]) + LEAST_CHANCE
    kept = noise[given, given]
    flipped = (noise.min() * rest + noise[rival, given] * other) / (rest + other)
    odds = [(rest + other) / own, noise.min() / kept, flipped / kept, other / rest]
    return np.asarray(np.log(np.array(odds, np.float32)))


def _of_rows(evidence: Evidence, copies: NDArray[Any]) -> _Named:
    rows, given, rival = np.arange(len(copies)), evidence.data.given, evidence.rival
    chances, votes = evidence.fit.calibrated.probabilities, evidence.votes
    found = {"copies": np.log(copies)}
    for name, classes in (("label", given), ("rival", rival)):
        halves = evidence.halves[:, classes, rows]
        found |= {
            f"chance of {name}": _log(chances[classes, rows], LEAST_CHANCE),
            f"fine votes for {name}": _log(votes[0, classes, rows]),
            f"middling votes for {name}": _log(evidence.middling_votes[classes, rows]),
            f"coarse votes for {name}": _log(votes[-1, classes, rows]),
            f"lesser half for {name}": _log(halves.min(axis=0), 0.03),
            f"greater half for {name}": _log(halves.max(axis=0), 0.03),
        }
    return found


def _of_pairs(evidence: Evidence, predicted: Codes, counts: Floats) -> _Named:
    """Each is classes x classes: the rival, and the label."""
    fit, anchors, others = evidence.fit, evidence.fit.anchors, 1 - np.eye(len(counts))
    sizes, labelled = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    inner = anchors.inner / (anchors.inner.sum(axis=1, keepdims=True) + 1)
    rates = counts / (sizes + 1)
    excess = np.maximum(counts - fit.noise.min() * sizes, 0) * others
    unsure = 1 - fit.calibrated.probabilities.max(axis=0)
    blur = (np.bincount(predicted, unsure, len(counts)) + 0.5) / (sizes[:, 0] + 1)
    return {
        "odds of the flip": np.log(fit.noise / np.diag(fit.noise)),
        "rate at the heart": np.sqrt(inner),
        "rate among anchors": np.sqrt(anchors.rates),
        "rate among all": np.sqrt(rates),
        "rate back among anchors": np.sqrt(anchors.rates.T),
        "rate back among all": np.sqrt(rates.T),
        "heart against all": _ratio(inner, rates),
        "anchors against all": _ratio(anchors.rates, rates),
        "random against anchors": _ratio(fit.noise.min(), anchors.rates),
        "back against forth": _ratio(anchors.rates.T, anchors.rates),
        "anchors with the label": np.log1p(anchors.counts),
        "share of the rival's strays": excess / (excess.sum(axis=1, keepdims=True) + 1),
        "share of the label": counts / (labelled + 1),
        "share of the label that fits": np.diag(counts) / (labelled + 1),
        "blur of the rival": np.sqrt(blur)[:, None],
        "blur of the label": np.sqrt(blur),
        "size of the rival": _log(sizes / sizes.sum()),
        "size of the label": _log(labelled / sizes.sum()),
    }


def _of_table(evidence: Evidence, predicted: Codes, counts: Floats, copies: NDArray[Any]) -> _Named:
    data, fit, votes = evidence.data, evidence.fit, evidence.votes.mean(axis=0)
    rows, wrong_labels, sizes = len(predicted), data.classes - 1, counts.sum(axis=1)
    by_chance = 1 - np.square(sizes / rows).sum()
    dissent = np.not_equal(*evidence.halves.argmax(axis=1)).mean() + 0.01
    unsure = 1 - fit.calibrated.probabilities.max(axis=0).mean()
    routes = (fit.noise * (1 - np.eye(data.classes))).max(axis=1) - fit.noise.min()
    implausible, strays = fit.stray_rates * wrong_labels, 1 - np.trace(counts) / rows
    stray = predicted != data.given
    plain = (evidence.halves[:, predicted, np.arange(rows)] > PLAIN).all(axis=0)
    heart = fit.anchors.inner * (1 - np.eye(data.classes)) / fit.anchors.inner.sum()
    per_class = heart.sum(axis=1) * rows / (sizes + 1)
    explained: dict[str, Any] = {
        "flipped at random": fit.noise.min() * wrong_labels,
        "flipped": (1 - np.diag(fit.noise)) @ sizes / rows,
        "strays at the heart": heart.sum(),
    }
    rises = _ratio(implausible[:, :-1], implausible[:, 1:])
    return {
        "rows": np.log(rows),
        "classes": 1 / np.sqrt(wrong_labels),
        "narrowness": 1 / data.unrelated_columns,
        "distinct rows": np.log(np.sum(1 / copies)),
        "copies": 1 - np.mean(1 / copies),
        "gain": np.sqrt(max(fit.gain_nats, 0) / max(data.entropy, 1)),
        "dissent": 1 if data.unrelated_columns == 1 else min(dissent / (by_chance + 0.01), 1),
        "blur": np.sqrt(unsure * data.classes / wrong_labels),
        "close calls": np.sqrt(((votes > CLOSE_CALL * votes.max(axis=0)).sum(axis=0) > 1).mean()),
        **{f"implausible labels {at}": np.sqrt(rate) for at, rate in enumerate(implausible.flat)},
        **{f"their rise {at}": rise for at, rise in enumerate(rises.flat)},
        "plain rows": plain.mean(),
        "plain strays": (plain & stray).sum() / (stray.sum() + 1),
        "strays at the heart beyond one pair": np.sqrt(abs(heart.sum() - (heart + heart.T).max())),
        "classes with strays at the heart": np.minimum(per_class / 0.05, 1).mean(),
        "strays": np.sqrt(strays),
        **{name: np.sqrt(share) for name, share in explained.items()},
        **{f"{name} against strays": _ratio(share, strays) for name, share in explained.items()},
        "classes with a route": np.minimum(routes / 0.05, 1) @ sizes / rows,
        "minority found": min((rows - sizes.max() + 1) / (rows - counts.sum(axis=0).max() + 1), 1),
    }


def _copies(features: Floats32) -> NDArray[Any]:
    """For each row, how many have the same features."""
    factors = np.random.default_rng(0).integers(1, 2**63, features.shape[1], np.uint64)
    hashes = np.ascontiguousarray(features).view(np.uint32) @ factors
    _, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return np.asarray(counts[which])


def _ratio(rate: ArrayLike, other: ArrayLike) -> NDArray[Any]:
    """A logarithm that stays near 0 where both rates are too small to compare."""
    return np.asarray(np.log((np.sqrt(rate) + 0.03) / (np.sqrt(other) + 0.03)))


def _log(shares: NDArray[Any], floor: float = 0.01) -> NDArray[Any]:
    return np.asarray(np.log(shares + np.float32(floor)))
