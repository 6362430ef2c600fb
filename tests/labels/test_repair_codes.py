import numpy as np
import pytest

from reedbed import InputError
from reedbed.labels import Recovery, poison, repair, repair_codes
from tests.labels.tables import clusters, wrong

FEATURES, TRUE = clusters(240, classes=3, columns=6, spread=4)
GIVEN = poison(FEATURES, label=TRUE, rate=0.2).labels


def test_lists_are_repaired_as_a_table_is():
    verdict = repair_codes(FEATURES.tolist(), GIVEN.tolist())
    assert verdict.labels.tolist() == repair(FEATURES, label=GIVEN).labels.tolist()
    assert wrong(verdict.labels, TRUE) < 0.02
    assert np.diag(verdict.noise) == pytest.approx(0.8, abs=0.1)


def test_the_published_method_is_chosen_by_its_settings():
    verdict = repair_codes(FEATURES, GIVEN, recovery=Recovery(cleaners=2, trees=3))
    table = repair(FEATURES, label=GIVEN, method="olr", cleaners=2, trees=3)
    assert verdict.labels.tolist() == table.labels.tolist()


def test_groups_are_reported_by_the_callers_own_numbers():
    groups = 10**12 + 100 * TRUE + np.arange(len(TRUE)) % 5
    given = np.where(groups == 10**12 + 102, 0, TRUE)
    assert repair_codes(FEATURES, given, groups=groups).wrong_groups == (10**12 + 102,)


def test_probabilities_suggest_labels_for_rows_without_one():
    codes = np.where(np.arange(len(TRUE)) < 5, -1, GIVEN)
    probabilities = 0.97 * np.eye(3)[TRUE] + 0.01
    verdict = repair_codes(np.empty((len(TRUE), 0)), codes, probabilities=probabilities.tolist())
    assert verdict.labels[:5].tolist() == [-1] * 5
    assert verdict.suggested.tolist() == TRUE.tolist()


def test_a_class_number_may_go_unused():
    assert wrong(repair_codes(FEATURES, 2 * GIVEN).labels, 2 * TRUE) < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": [1, 2]}, r"`features` has shape \(2,\). Give shape \(any, any\)"),
        ({"features": [["a"], ["b"]]}, "`features` is not an array of numbers"),
        ({"features": [[1], [2, 3]]}, "`features` is not an array of numbers"),
        ({"codes": [0, 1, 0]}, r"`codes` has shape \(3,\)"),
        ({"codes": ["a", "b"]}, "`codes` is not an array of whole numbers"),
        ({"codes": [0.5, 1]}, "`codes` is not an array of whole numbers"),
        ({"codes": [-1, -1]}, "`codes` holds no class"),
        ({"codes": [-2, 1]}, "out of range"),
        ({"codes": [0, 1000]}, "out of range"),
        ({"groups": [1]}, "`groups` has shape"),
        ({"swaps": [(0, 2)]}, "pairs of classes from 0 to 1"),
        ({"swaps": [(1, 1)]}, "pairs of classes from 0 to 1"),
        ({"swaps": (0, 1)}, "`swaps` has shape"),
        ({"probabilities": [[1], [1]]}, "a column for each class"),
        ({"probabilities": [[1, 1], [0, 1]]}, "add up to 1"),
        ({"sources": ["a", "b"]}, "`sources` has shape"),
        ({"recovery": Recovery(), "groups": [0, 1]}, "`recovery` takes no `groups`"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        repair_codes(**{"features": [[1], [2]], "codes": [0, 1], **arguments})
