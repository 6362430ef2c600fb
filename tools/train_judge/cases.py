"""One case: a table, its flips, and a weighted sample of its rows as the judge sees them."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from reedbed._learning.held_out import held_out_probabilities
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.evidence import FEWEST_TREES, gather, trees_for
from reedbed.labels._default.signs import signs
from tools.train_judge.flips import flipped
from tools.train_judge.tables import Random, any_table, varied

EXTERNAL_SHARE, FEW_TREES_SHARE = 0.08, 0.15
DISPUTED_ROWS, OTHER_ROWS = 200, 60
# Beside a noisy table, a clean one counts for the first, and the second over its columns cubed.
CLEAN_WEIGHT, NARROW_WEIGHT, MUCH_DISPUTED = 0.5, 400, 0.02


class Case(NamedTuple):
    signs: dict[str, np.ndarray]  # The fields of `Signs`, with an entry for every row.
    outcome: np.ndarray  # 0 if the label is right, 1 if the rival class is, and else 2.
    weight: np.ndarray


def draw_case(seed: int) -> Case:
    random = np.random.default_rng(seed)
    while True:
        features, true = varied(any_table(random), random)
        true = np.unique(true, return_inverse=True)[1]
        if len(true) >= 30 and true.max() > 0 and features.shape[1]:
            break
    kind, given = flipped(true, features, random)
    data = Dataset(given, true.max() + 1, np.ascontiguousarray(features))
    if random.random() < EXTERNAL_SHARE and len(np.unique(given)) == data.classes:
        data = Dataset(given, data.classes, data.features[:, :0], _users_model(data, random))
    like_a_shard = random.random() < FEW_TREES_SHARE
    evidence = gather(data, *(FEWEST_TREES if like_a_shard else trees_for(len(true))))
    disputed = (evidence.fit.calibrated.probabilities.argmax(axis=0) != given) | (given != true)
    strata = (np.flatnonzero(disputed), DISPUTED_ROWS), (np.flatnonzero(~disputed), OTHER_ROWS)
    rows = np.concatenate([own[:most] for own, most in strata])
    counts = np.concatenate([np.full(own[:n].shape, max(len(own) / n, 1)) for own, n in strata])
    outcome = np.select([given == true, evidence.rival == true], [0, 1], 2)
    found = signs(evidence)
    sample = {name: getattr(found, name)[rows] for name in ("rows", "log_odds")}
    sample |= {name: getattr(found, name)[found.pair_of_row[rows]] for name in ("pairs", "table")}
    at_stake = min(disputed.mean() / MUCH_DISPUTED, 1)
    if_clean = CLEAN_WEIGHT + NARROW_WEIGHT * at_stake**2 / data.unrelated_columns**3
    return Case(sample, outcome[rows], counts / len(true) * (if_clean if kind == "none" else 1))


def _users_model(data: Dataset, random: Random) -> np.ndarray:
    if random.random() < 0.5 or np.bincount(data.given).min() < 20:
        return held_out_probabilities(data.features, data.given, data.classes, jobs=1).T.copy()
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=0.01))
    features = np.nan_to_num(data.features)
    found = cross_val_predict(model, features, data.given, cv=KFold(), method="predict_proba")
    return found.T.astype(np.float32)
