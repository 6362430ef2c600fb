import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from reedbed import InputError
from reedbed.labels import RepairingClassifier, poison
from tests.labels.tables import NAMES, clusters, wrong


@parametrize_with_checks(
    [RepairingClassifier(), RepairingClassifier(DecisionTreeClassifier(random_state=0))]
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check skips.
    check(estimator)


@pytest.mark.compiled
def test_in_a_pipeline_under_cross_validation():
    features, true = clusters(900)
    given = poison(features, label=true, rate=0.3).labels
    tree = DecisionTreeClassifier(random_state=0)
    repairing = make_pipeline(StandardScaler(), RepairingClassifier(tree))
    assert wrong(cross_val_predict(repairing, features, given, cv=3), true) < 0.05
    assert wrong(cross_val_predict(tree, features, given, cv=3), true) > 0.25


def test_a_frame_with_text_reaches_the_estimator_as_it_is():
    features, true = clusters(600)
    frame = pd.DataFrame(features).add_prefix("x").assign(label=NAMES[true % 2])
    given = poison(features, label=NAMES[true], rate=0.2).labels
    encoder = make_column_transformer((OneHotEncoder(), ["label"]), remainder="passthrough")
    model = RepairingClassifier(make_pipeline(encoder, DecisionTreeClassifier())).fit(frame, given)
    assert wrong(model.predict(frame), NAMES[true]) < 0.01
    assert model.diagnosis_.classes == NAMES.tolist()


@pytest.fixture(scope="module")
def flipped():
    features, true = clusters(600)
    return features, poison(features, label=NAMES[true], rate=0.2).labels.astype(str), NAMES[true]


def memorising(**settings):
    """It predicts the labels that it was fitted on."""
    return RepairingClassifier(DecisionTreeClassifier(random_state=0), **settings)


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist, pl.DataFrame, pd.DataFrame])
def test_dropping_takes_rows_and_their_weights_from_the_estimator(flipped, kind):
    features, given, true = flipped
    weights = np.arange(600.0)
    model = memorising(action="drop").fit(kind(features), given, sample_weight=weights.tolist())
    assert wrong(model.dropped_, given != true) < 0.03
    assert model.estimator_.tree_.weighted_n_node_samples[0] == weights[~model.dropped_].sum()
    assert wrong(model.predict(kind(features)), true) < 0.05


def test_suggesting_fits_the_given_labels_and_ranks_them(flipped):
    features, given, true = flipped
    model = memorising(action="suggest").fit(features, given)
    assert model.predict(features).tolist() == given.tolist()
    assert (given != true)[np.argsort(-model.suspicion_)[:50]].mean() > 0.9


def test_a_protected_class_and_verified_rows_reach_the_estimator(flipped):
    features, given, true = flipped
    verified = np.full(600, None)
    verified[:2] = "a class with a long name"
    model = memorising(protect=["lock"]).fit(features, given, verified=verified)
    expected = np.where(given == "lock", given, true)
    assert set(model.predict(features[2:][given[2:] == "lock"])) == {"lock"}
    assert wrong(model.predict(features), expected) < 0.03
    assert model.predict(features[:2]).tolist() == verified[:2].tolist()
    assert model.classes_.tolist() == model.estimator_.classes_.tolist()


def test_verified_labels_are_split_with_the_folds_and_row_numbers_are_refused(flipped):
    features, _, true = flipped
    shuffled = np.random.default_rng(0).permutation(true)
    predicted = cross_val_predict(memorising(), features, shuffled, cv=2, params={"verified": true})
    assert wrong(predicted, true) < 0.1
    with pytest.raises(InputError, match="would not survive cross-validation"):
        memorising().fit(features, true, verified=pl.DataFrame({"row": [1], "label": ["lock"]}))
