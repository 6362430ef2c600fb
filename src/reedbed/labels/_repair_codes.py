"""Repairing labels that are class numbers, beside a matrix of features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Indices
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, local_threads, run_tasks
from reedbed._learning.classes import UNLABELLED, Codes
from reedbed._learning.forest import Forest
from reedbed.labels._arrays import FeatureMatrix, Pair, Probabilities
from reedbed.labels._default.copies import SAMPLE_ROWS, find_copies
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.groups import repair_groups
from reedbed.labels._default.method import estimate_classes
from reedbed.labels._default.missing import fill_rare_missing
from reedbed.labels._olr import Recovery
from reedbed.labels._verdict import Verdict

# A larger table is dealt into shards that are repaired apart: time stays linear, and memory flat.
SHARD_ROWS = 50_000
SHARD_CELLS, FEWEST_SHARD_ROWS = 4_000_000, 12_000  # Rows x classes.
SUGGESTING_TREES = 40


def repair_codes(
    features: NDArray[np.floating],
    codes: Codes,
    *,
    groups: Codes | None = None,
    swaps: Sequence[Pair] = (),
    probabilities: NDArray[np.floating] | None = None,
    recovery: Recovery | None = None,
    sources: Sequence[str] | None = None,
    seed: int = 0,
    jobs: Workers = None,
) -> Verdict:
    """Repair `codes` (0, 1, ... or -1 for no label) by the default method, or by `recovery`.

    `features` is rows x features, with NaN for what is missing. `probabilities`, rows x classes,
    stand in for the method's own forest. Features that share a name in `sources` are set aside
    together if one is a copy of the label.
    """
    matrix = np.asarray(features, np.float32)
    classes = int(codes.max()) + 1 if probabilities is None else probabilities.shape[1]
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(codes != UNLABELLED))
    given = codes[rows].astype(np.intp)
    copies = [] if recovery else find_copies(matrix[rows[:SAMPLE_ROWS]], given, sources)
    if copies:
        matrix = np.delete(matrix, copies, axis=1)

    if classes < 2 or (matrix.shape[1] == 0 and probabilities is None):
        verdict = Verdict.unchanged(given, classes)
    elif recovery:
        verdict = _recover(recovery, matrix.take(rows, axis=0), given, classes, seed, jobs)
    else:
        whole = Dataset(codes, classes, matrix, swaps=swaps, threads=local_threads(jobs))
        verdict = _repair_in_shards(whole, probabilities, rows, seed, jobs)
        if groups is not None and verdict.informative:
            shuffled = matrix.take(rows, axis=0)
            verdict = repair_groups(
                verdict, shuffled, given, groups[rows], seed=seed, threads=whole.threads
            )
        verdict = _keep_every_class(verdict, given)

    verdict = replace(verdict.placed(rows, len(codes), UNLABELLED), copies=tuple(copies))
    if len(rows) < len(codes) and verdict.informative:
        _suggest_for_unlabelled(verdict, matrix, probabilities, seed, jobs)
    return verdict


def _recover(
    recovery: Recovery,
    features: FeatureMatrix,
    given: Codes,
    classes: int,
    seed: int,
    jobs: Workers,
) -> Verdict:
    with track("Training cleaners", recovery.cleaners) as advance:
        for votes in recovery.running_votes(features, given, classes, seed=seed, jobs=jobs):  # noqa: B007
            advance(1)
    return Verdict.by_vote(votes, given)


def _repair_in_shards(
    whole: Dataset,
    probabilities: NDArray[np.floating] | None,
    rows: Indices,
    seed: int,
    jobs: Workers,
) -> Verdict:
    most_rows = np.clip(SHARD_CELLS // whole.classes, FEWEST_SHARD_ROWS, SHARD_ROWS)
    count = -(-len(rows) // most_rows)

    def by_class(shard: Indices) -> Probabilities | None:
        return None if probabilities is None else probabilities[shard].T.astype(np.float32, "C")

    def shards() -> Iterator[Dataset]:
        for number, shard in enumerate(np.array_split(rows, count)):
            given = whole.given[shard].astype(np.intp)
            yield replace(
                whole,
                given=given,
                features=fill_rare_missing(whole.features.take(shard, axis=0), given),
                external=by_class(shard),
                seed=(seed, number),
                threads=whole.threads if count == 1 else 1,
            )

    verdicts = []
    with track("Weighing labels", count if count > 1 else None) as advance:
        for verdict in run_tasks(_repair_shard, shards(), jobs if count > 1 else 1):
            verdicts.append(verdict)
            advance(1)
    return Verdict.joined(verdicts)


def _repair_shard(data: Dataset) -> Verdict:
    if (estimate := estimate_classes(data)) is None:
        return Verdict.unchanged(data.given, data.classes)
    return Verdict.by_bayes(estimate, data.given)


def _keep_every_class(verdict: Verdict, given: Codes) -> Verdict:
    """A class too rare to be learnt must not vanish: its least doubtful row stays."""
    labels = verdict.labels.copy()
    while len(lost := np.setdiff1d(given, labels)):
        rows = np.flatnonzero(given == lost[0])
        labels[rows[verdict.confidence[rows].argmin()]] = lost[0]
    return replace(verdict, labels=labels)


def _suggest_for_unlabelled(
    verdict: Verdict,
    features: FeatureMatrix,
    probabilities: NDArray[np.floating] | None,
    seed: int,
    jobs: Workers,
) -> None:
    blank = verdict.labels == UNLABELLED
    if probabilities is None:
        known, labels, classes = features[~blank], verdict.labels[~blank], len(verdict.flips)
        forest = Forest.fit(known, labels, classes, trees=SUGGESTING_TREES, seed=seed, jobs=jobs)
        predicted: NDArray[np.floating] = forest.probabilities(features[blank], jobs=jobs)
    else:
        predicted = probabilities[blank]
    verdict.suggested[blank] = predicted.argmax(axis=1)
    verdict.confidence[blank] = predicted.max(axis=1)
