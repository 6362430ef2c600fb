"""The default repairs what it can prove, and leaves the rest."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
import pytest

from reedbed.labels import poison, repair
from tests.labels.tables import clusters, devices, overlapping, wrong

pytestmark = pytest.mark.compiled


@pytest.mark.parametrize(
    ("kind", "rate"),
    [("symmetric", 0.1), ("symmetric", 0.5), ("pair", 0.35), ("targeted", 0.4), ("feature", 0.2)],
)
def test_flips_are_repaired_and_counted(kind, rate):
    features, true = clusters(3000)
    given = poison(features, label=true, kind=kind, rate=rate).labels
    result = repair(features, label=given)
    assert wrong(result.labels, true) < wrong(given, true) / 10
    assert result.diagnosis.wrong_share == pytest.approx(wrong(given, true), abs=0.02)
    assert kind == "feature" or not result.diagnosis.depends_on_features
    assert bool(result.diagnosis.routes) == (kind != "symmetric")


def test_flips_that_gather_in_one_part_of_each_class_are_told():
    features, cluster = clusters(3000, classes=16)
    given = poison(features, label=cluster % 4, kind="feature", rate=0.2).labels
    result = repair(features, label=given)
    assert result.diagnosis.depends_on_features


def test_two_clear_classes_are_repaired_under_heavy_noise():
    features, true = clusters(3000, classes=2)
    given = poison(features, label=true, rate=0.3).labels
    assert wrong(repair(features, label=given).labels, true) < 0.03


def test_an_attack_is_named_in_words():
    attacked = poison(devices(), label="device", kind="targeted", rate=0.4, classes="camera,plug")
    result = repair(attacked.table, label="device")
    assert [route[:2] for route in result.diagnosis.routes] == [("camera", "plug")]
    assert re.search(r'About (3[89]|4[0-2])% of "camera" rows were labelled "plug"', repr(result))
    assert result.diagnosis.noise[1].tolist() == pytest.approx([0, 0.6, 0, 0.4], abs=0.02)


@pytest.mark.parametrize(("rows", "slips"), [(400, 1), (100, 2), (240, 9)])
def test_a_few_slips_in_a_clear_table_are_repaired(rows, slips):
    features, true = clusters(rows, spread=5)
    given = true.copy()
    given[np.flatnonzero(true == 0)[:slips]] = 1
    assert repair(features, label=given).labels.tolist() == true.tolist()


@pytest.mark.parametrize(("classes", "distance"), [(2, 1.0), (2, 2.5), (3, 2.0), (6, 3.0)])
@pytest.mark.parametrize("rate", [0, 0.1])
def test_overlap_is_not_taken_for_flips(classes, distance, rate):
    features, true = overlapping(classes, distance)
    given = poison(features, label=true, rate=rate).labels
    result = repair(features, label=given)
    assert wrong(result.labels, true) <= rate + (0.005 if rate else 0.003)
    assert not result.diagnosis.depends_on_features


def test_copies_of_one_weak_column_do_not_pass_for_unrelated_columns():
    features, true = overlapping(3, 2.5)
    given = poison(features, label=true, rate=0.1).labels
    result = repair(np.hstack([features, features * 2, np.exp(features)]), label=given)
    assert not result.diagnosis.depends_on_features
    assert wrong(result.labels, true) <= 0.1


def test_doubtful_rows_keep_their_label_and_carry_the_suggestion():
    features, true = overlapping(3, 3.0)
    result = repair(features, label=true)
    assert result.doubtful.any()
    assert (result.labels == true)[result.doubtful].all()
    assert (result.suggested != true)[result.doubtful].all()


def test_classes_that_cannot_be_separated_are_named():
    features, true = clusters(classes=3)
    twins = np.where((true == 2) & (np.arange(len(true)) % 2 == 0), 3, true)
    result = repair(features, label=twins)
    assert not result.changed.any()
    assert [*result.diagnosis.inseparable, *result.diagnosis.possible_swaps] == [("2", "3")]


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.07, 0.03)])
def test_useless_features_change_nothing_and_say_so(shares):
    random = np.random.default_rng(0)
    result = repair(random.normal(size=(2000, 8)), label=random.choice(len(shares), 2000, p=shares))
    assert not result.changed.any()
    assert result.describe()[0] == "Changed nothing: the features say nothing about the labels."


@pytest.mark.parametrize("kept_of_one_class", [1, 0.2])
def test_a_swap_is_reported_and_repaired_once_confirmed(kept_of_one_class):
    table = devices(4000)
    table = table.filter(
        (pl.col("device") != "plug") | (np.arange(4000) < 4000 * kept_of_one_class)
    )
    swapped = poison(table, label="device", kind="swap", rate=0.3, classes=("camera", "plug"))
    alone = repair(swapped.table, label="device")
    assert alone.diagnosis.possible_swaps == [("camera", "plug")]
    assert '`swap="camera,plug"`' in repr(alone)
    assert alone.changed.mean() < 0.005

    confirmed = repair(swapped.table, label="device", swap="Plug, camera")
    assert wrong(confirmed.labels, swapped.true) < swapped.flipped.mean() / 10
    assert not confirmed.diagnosis.possible_swaps


def test_rare_classes_survive_a_clean_table():
    features, true = clusters(3000, classes=2)
    true[:30], true[30] = 2, 3  # Nothing sets these rows apart.
    result = repair(features, label=true)
    assert result.labels[:31].tolist() == true[:31].tolist()


def test_no_class_vanishes_under_noise():
    features, true = clusters()
    given = poison(features, label=true, rate=0.3).labels.copy()
    given[0] = 9
    assert 9 in repair(features, label=given).labels


def test_hundreds_of_classes():
    features, true = clusters(6000, classes=200, spread=3)
    given = poison(features, label=true, rate=0.2).labels
    assert wrong(repair(features, label=given).labels, true) < 0.03


def test_exact_values_count_though_their_order_means_nothing():
    random = np.random.default_rng(0)
    port = random.integers(600, size=6000)
    true = random.integers(3, size=600)[port]
    features = np.column_stack([port, random.normal(size=(6000, 10))])
    given = poison(features, label=true, rate=0.2).labels
    assert wrong(repair(features, label=given).labels, true) < 0.08


def test_a_large_table_is_repaired_in_shards_whatever_the_jobs():
    features, true = clusters(52_000, columns=4, spread=4)
    given = poison(features, label=true, rate=0.2).labels
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
        here, there = (repair(features, label=given, jobs=jobs) for jobs in (2, elsewhere))
    assert here.frame.equals(there.frame)
    assert wrong(here.labels, true) < 0.01


def test_olr_agrees_with_a_plain_loop_of_scikit_learn_forests():
    from sklearn.ensemble import RandomForestClassifier

    features, true = clusters(800, spread=0.8)
    given = poison(features, label=true, rate=0.3).labels
    random, votes = np.random.default_rng(0), np.zeros((800, 4))
    for seed in range(10):
        rows = random.choice(800, 280, replace=False)
        forest = RandomForestClassifier(30, random_state=seed).fit(features[rows], given[rows])
        votes += forest.predict_proba(features) / 10
    result = repair(features, label=given, method="olr", cleaners=10, phi=0.35, trees=30)
    assert wrong(result.labels, true) == pytest.approx(wrong(votes.argmax(axis=1), true), abs=0.03)
    assert result.confidence.mean() == pytest.approx(votes.max(axis=1).mean(), abs=0.015)


def test_olr_on_every_row_memorises_the_flips():
    features, true = clusters(400)
    given = poison(features, label=true, rate=0.3).labels
    assert repair(features, label=given, method="olr", cleaners=2, phi=1).changed.mean() < 0.01


@pytest.mark.parametrize("name", ["cic_category", "cic_device", "aalto_device", "room_occupancy"])
def test_real_tables(data, name):
    path = data / "tables" / f"{name}.csv.gz"
    clean = repair(path, label="label")
    assert clean.changed.mean() <= 0.003
    assert set(clean.labels) == set(clean.given)

    noisy = poison(path, label="label", rate=0.3)
    result = repair(noisy.table, label="label")
    assert wrong(result.labels, noisy.true) < (0.17 if name == "aalto_device" else 0.035)
    sure = result.changed & (result.confidence > 0.9)
    assert (result.labels == noisy.true)[sure].sum() >= 0.9 * sure.sum()


@pytest.mark.parametrize("rows", [40, 80, 150, 300])
def test_small_clean_tables_that_overlap_are_left_alone(rows):
    shapes = [(3, 3, 1.5), (2, 4, 1), (4, 8, 1)]
    tables = [clusters(rows, *shape, seed) for shape in shapes for seed in range(100, 110)]
    broken = [repair(features, label=true).changed.mean() for features, true in tables]
    assert np.mean(broken) <= 0.003


def rare_and_often_unseen(seed, columns):
    """A tenth are attacks, of which two in three leave no trace."""
    random = np.random.default_rng(seed)
    true = (random.random(4000) < 0.12).astype(int)
    shows = true * (random.random(4000) < 0.35)
    return random.normal(size=(4000, columns)) + 4 * shows[:, None], true


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_a_class_within_another_is_left_alone_through_few_columns(columns):
    for seed in range(3):
        features, true = rare_and_often_unseen(seed, columns)
        assert repair(features, label=true).changed.mean() <= 0.003
        flag = np.random.default_rng(seed).random((4000, columns)) < 0.2 + 0.6 * true[:, None]
        assert repair(flag.astype(float), label=true).changed.mean() <= 0.003


@pytest.mark.parametrize("seed", range(4))
def test_a_repair_hides_no_more_attacks_than_were_hidden(seed):
    features, true = rare_and_often_unseen(0, 20)
    given = poison(features, label=true, kind="targeted", rate=0.3).labels
    repaired = repair(features, label=given, seed=seed).labels
    assert (repaired < true).sum() <= (given < true).sum()


def test_disagreement_that_is_left_alone_is_told_and_ranked():
    features, true = overlapping(2, 2.5)
    clean = repair(features, label=true)
    assert clean.diagnosis.disagreement == pytest.approx(0.11, abs=0.025)  # Bayes' error is 0.106.
    assert "The features disagree with" in repr(clean)
    given = poison(features, label=true, kind="feature", rate=0.2).labels
    most_suspect = np.argsort(-repair(features, label=given).suspicion)[:100]
    assert wrong(given[most_suspect], true[most_suspect]) > 0.7


def test_verified_rows_can_prove_that_small_classes_are_mostly_flips():
    features, cluster = clusters(3000, classes=16)
    true, left = np.maximum(cluster - 12, 0), []
    for seed in range(3):
        given = poison(features, label=true, kind="feature", rate=0.3, seed=seed).labels
        checked = np.argsort(-repair(features, label=given).suspicion)[:150]
        verified = np.where(np.isin(np.arange(3000), checked), true, None)
        left.append(wrong(repair(features, label=given, verified=verified).labels, true))
    assert np.mean(left) < 0.075


def test_verified_rows_settle_whether_a_swap_is_flips_or_overlap():
    features, true = clusters(3000)
    given = poison(features, label=true, kind="swap", rate=0.3).labels
    checked = np.argsort(-repair(features, label=given).suspicion)[:100]
    for truth in (true, given):
        verified = np.where(np.isin(np.arange(3000), checked), truth, None)
        repaired = repair(features, label=given, verified=verified).labels
        assert wrong(repaired, truth) < wrong(given, true) / 5
