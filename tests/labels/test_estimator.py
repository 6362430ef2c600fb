import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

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
