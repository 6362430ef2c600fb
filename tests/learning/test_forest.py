"""The tree kernels, against plain references."""

import numpy as np
import pytest

from reedbed import InputError
from reedbed._learning.forest import Forest
from reedbed._learning.held_out import held_out_probabilities
from reedbed._learning.network import Network
from reedbed._learning.splits import Workspace, best_split
from tests.labels.tables import clusters


def awkward(seed):
    """Ties, gaps, both zeros, neighbouring floats, and rows that differ only in label."""
    random = np.random.default_rng(seed)
    rows, columns = random.choice([1, 2, 30, 400]), random.integers(1, 5)
    values = np.float32([np.nan, -np.inf, np.inf, -1e30, -2.5, -0.0, 0.0, 1, 1 + 2e-7, 3e38])
    return random.choice(values, (rows, columns)), random.integers(3, size=rows)


def walk(tree, labels, row, classes):
    node = 0
    while tree.left[node]:
        node = tree.left[node] + (not row[tree.feature[node]] <= tree.cut[node])
    members = labels[tree.start[node] : tree.stop[node]]
    return np.bincount(members, minlength=classes) / len(members)


@pytest.mark.parametrize("breiman", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_probabilities_match_a_plain_walk(seed, breiman):
    features, codes = awkward(seed)
    forest = Forest.fit(features, codes, 3, trees=3, breiman=breiman, seed=seed)
    plain = [np.mean([walk(*member, row, 3) for member in forest.members], 0) for row in features]
    assert forest.probabilities(features) == pytest.approx(np.array(plain), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_extra_trees_give_each_distinct_row_its_own_shares(seed):
    features, codes = awkward(seed)
    alike = (
        (features[:, None] == features) | np.isnan(features[:, None]) & np.isnan(features)
    ).all(2)
    expected = alike @ np.eye(3)[codes] / alike.sum(axis=1, keepdims=True)
    assert Forest.fit(features, codes, 3, trees=2).probabilities(features) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("rows", [10, 48, 49, 700])
def test_breimans_cut_has_the_least_gini_impurity(rows):
    random = np.random.default_rng(rows)
    codes = np.sort(random.integers(4, size=rows)).astype(np.uint32)
    features = (random.normal(size=(rows, 3)) + codes[:, None] - 2).round(1).astype(np.float32)

    def impurity(column, cut):
        sides = (codes[column <= cut], codes[column > cut])
        return sum(len(side) - np.square(np.bincount(side)).sum() / len(side) for side in sides)

    everyone, work = np.arange(rows, dtype=np.uint32), Workspace.sized(rows, 3, random)
    feature, cut = best_split(features, codes, everyone, work, 3)
    least = min(impurity(column, cut) for column in features.T for cut in np.unique(column)[:-1])
    assert impurity(features[:, feature], cut) == pytest.approx(least)


def test_held_out_probabilities_see_neither_the_row_nor_its_group():
    random = np.random.default_rng(0)
    groups = np.arange(1000) // 10
    features, codes = random.normal(size=(100, 5))[groups], random.integers(2, size=100)[groups]
    assert (held_out_probabilities(features, codes, 2).argmax(axis=1) == codes).all()
    apart = held_out_probabilities(features, codes, 2, groups=groups)
    assert (apart.argmax(axis=1) == codes).mean() < 0.65
    alone = held_out_probabilities(features[::10], codes[::10], 2)
    assert (alone.argmax(axis=1) == codes[::10]).mean() < 0.65


@pytest.mark.parametrize("model", [Forest, Network])
def test_models_learn_and_survive_storage(model, tmp_path):
    features, codes = clusters(600, classes=3)
    features[::7, 0], features[:, 1] = np.nan, 5
    fitted = model.fit(features[:400], codes[:400], 4)
    np.savez(tmp_path / "model.npz", **fitted.arrays())
    probabilities = model.from_arrays(np.load(tmp_path / "model.npz")).probabilities(features[400:])
    assert np.array_equal(probabilities, fitted.probabilities(features[400:]))
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (probabilities.argmax(axis=1) == codes[400:]).mean() > 0.98


@pytest.mark.parametrize("name", ["left", "feature", "stop", "labels"])
def test_a_damaged_forest_is_refused_before_any_kernel_reads_it(name):
    arrays = Forest.fit(*clusters(50), 4, trees=2).arrays()
    arrays[name].flat[0] = 250
    with pytest.raises(InputError, match="damaged"):
        Forest.from_arrays(arrays)
