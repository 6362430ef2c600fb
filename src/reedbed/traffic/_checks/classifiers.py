"""Tests that train a classifier on windows of packets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from reedbed._core.arrays import Floats, Floats32
from reedbed._learning import grouping
from reedbed.profiler._classifier import OpenSetClassifier
from reedbed.profiler._features.windows import WINDOW
from reedbed.profiler._limit import HeldOutDistances
from reedbed.traffic._checks.feature_rows import parts, stacked, window_rows
from reedbed.traffic._checks.findings import Check, Measure, measured, untested
from reedbed.traffic._checks.quick import TOO_FEW_PACKETS
from reedbed.traffic._traces.recording import Recording
from reedbed.traffic._traces.trace import Trace

TEST_SHARE = 0.3
FEWEST_WINDOWS, SHORTEST_WINDOW = 40, 10
CONFUSION_LIMIT = 0.25  # Halfway between two unrelated devices and two copies of one.
FEWEST_PACKETS = 4 * WINDOW
LEAST_SKILL = 0.3
KNOWN_ROWS_KEPT, KNOWN_GROUPS_KEPT = 0.99, 0.98
LIMIT_MARGIN = 0.15  # Of the way from the farthest known windows to the next device.
TWO_SAMPLE_MARGIN = 0.1
NEEDS_REFERENCES = "Give recordings of other devices with `references`."


def _boosted_scores(first: Floats32, second: Floats32, unseen: Floats32, seed: int) -> Floats:
    """Learn to tell `first` from `second`; how likely is each unseen row to be of the second?"""
    trees = HistGradientBoostingClassifier(
        max_iter=50,
        max_leaf_nodes=12,
        min_samples_leaf=3,
        max_features=0.4,
        class_weight="balanced",
        random_state=seed,
    )
    return np.asarray(trees.fit(*stacked([first, second])).predict_proba(unseen)[:, 1])


def check_resemblance(source: Trace, published: Trace, seed: int) -> Check:
    """The published method's own test: can boosted trees tell the two apart, split 70/30?"""
    name = "70/30 test"
    window = min(WINDOW, min(len(source), len(published)) // FEWEST_WINDOWS)
    if window < SHORTEST_WINDOW:
        return untested(name, TOO_FEW_PACKETS)
    training, testing = [], []
    for trace in (source, published):
        rows = window_rows(trace, window=window, stride=window)
        # Both are shuffled alike, or a window's twin in the training set would mislead the trees.
        rows = np.random.default_rng(seed).permutation(rows)
        cut = round(TEST_SHARE * len(rows))
        testing.append(rows[:cut])
        training.append(rows[cut:])
    unseen, truth = stacked(testing)
    wrong = (_boosted_scores(training[0], training[1], unseen, seed) > 0.5) != truth
    confusion = float(np.mean([wrong[truth == side].mean() for side in (0, 1)]))
    variance = CONFUSION_LIMIT * (1 - CONFUSION_LIMIT) * sum(1 / len(rows) for rows in testing) / 4
    return measured(
        name,
        f"Boosted trees confuse original and published windows {confusion:.0%} of the time; "
        "50% means that they are alike.",
        value=confusion,
        floor=0,
        limit=CONFUSION_LIMIT + 2 * np.sqrt(variance),  # Few windows make a noisy estimate.
    )


def _wide_limits(rows: HeldOutDistances, groups: HeldOutDistances) -> tuple[float, float]:
    """An auditor must not miss the source, however many strangers that lets through."""

    def limit(distances: HeldOutDistances, kept: float) -> float:
        known = np.quantile(distances.known, kept)
        return float(known + LIMIT_MARGIN * max(np.median(distances.stranger) - known, 0))

    return limit(rows, KNOWN_ROWS_KEPT), limit(groups, KNOWN_GROUPS_KEPT)


@dataclass(frozen=True, eq=False)
class _Profiler:
    """A profiler trained on the first half of each device's packets, to judge second halves."""

    classifier: OpenSetClassifier
    held_out: list[Floats32]

    @classmethod
    def of(cls, devices: Sequence[Trace], seed: int) -> _Profiler:
        halves = [[window_rows(half) for half in parts(device, 2)] for device in devices]
        features, codes = stacked([first for first, _ in halves])
        groups = grouping.holdable(codes, codes)
        classifier = OpenSetClassifier.fit(
            features, codes, groups, classes=len(devices), limit_rule=_wide_limits, seed=seed
        )
        return cls(classifier, [second for _, second in halves])

    def called(self, rows: Floats32) -> Floats:
        """The share of `rows` that is called each device. The rest are called unknown."""
        evidence = self.classifier.score(rows, np.arange(len(rows)))
        names = evidence.probabilities.argmax(axis=1)[self.classifier.strangeness(evidence) <= 1]
        return np.bincount(names, minlength=len(self.held_out)) / len(rows)

    def accuracy(self) -> float:
        return float(np.mean([self.called(rows)[own] for own, rows in enumerate(self.held_out)]))


@dataclass(frozen=True, eq=False)
class Classification:
    """`lookalike` is the reference that the published device passes for, if any."""

    check: Check
    lookalike: Recording | None = None
    utility: tuple[Measure, ...] = ()


def classify(
    source: Trace, published: Trace, references: Sequence[Recording], seed: int
) -> Classification:
    """Does a profiler that knows the source's model, and others, find it in the published file?"""
    name = "device classifier"
    if not references:
        return Classification(untested(name, NEEDS_REFERENCES))
    others = [reference for reference in references if len(reference.trace) >= FEWEST_PACKETS]
    if not others or min(len(source), len(published)) < FEWEST_PACKETS:
        return Classification(untested(name, TOO_FEW_PACKETS))
    traces = [other.trace for other in others]
    profiler = _Profiler.of([source, *traces], seed)
    own, *mistaken = (profiler.called(rows)[0] for rows in profiler.held_out)
    floor = float(np.mean(mistaken))
    called = profiler.called(window_rows(parts(published, 2)[1]))
    best = int(called[1:].argmax())
    lookalike = others[best] if called[1 + best] > max(called[0], 1 - called.sum()) else None
    finding = (
        f"A profiler calls {called[0]:.0%} of published windows the source, against {own:.0%} of "
        f"the original's; it calls {called[1 + best]:.0%} {others[best].name}."
    )
    check = measured(name, finding, value=called[0], floor=floor, limit=(floor + own) / 2)
    if own - floor < LEAST_SKILL:
        check = untested(name, "A profiler cannot tell even the original from the references.")
    accuracies = _Profiler.of([published, *traces], seed).accuracy(), profiler.accuracy()
    meaning = (
        "A profiler's accuracy on the references and the published device, beside the original."
    )
    return Classification(check, lookalike, (Measure("classification", *accuracies, meaning),))


def check_realism(published: Trace, lookalike: Recording | None, seed: int) -> Check:
    """A two-sample test against the real device, beside the same test of it against itself."""
    name = "two-sample test"
    if lookalike is None:
        return untested(name, "Give a recording of the persona's model with `references`.")
    if min(len(published), len(lookalike.trace) // 2) < 2 * FEWEST_PACKETS:
        return untested(name, TOO_FEW_PACKETS)
    quarters = [window_rows(quarter) for quarter in parts(lookalike.trace, 4)]
    real = quarters[1::2]
    area = _area_under_curve(real, [window_rows(half) for half in parts(published, 2)], seed)
    floor = _area_under_curve(real, quarters[::2], seed)
    return measured(
        name,
        f"Boosted trees tell the published device from {lookalike.name} with an AUC of {area:.2f}. "
        "Well above the floor, that shows that it was altered, though not what it was.",
        value=area,
        floor=floor,
        limit=floor + TWO_SAMPLE_MARGIN,
        beyond="caution",
    )


def _area_under_curve(real: list[Floats32], published: list[Floats32], seed: int) -> float:
    """Train on the first of each pair, and test on the second."""
    unseen, truth = stacked([real[1], published[1]])
    area = float(roc_auc_score(truth, _boosted_scores(real[0], published[0], unseen, seed)))
    return max(area, 1 - area)
