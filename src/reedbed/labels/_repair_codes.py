"""Repairing labels that are class numbers, beside a matrix of features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reedbed._core.arrays import Indices
from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers, local_threads
from reedbed._learning.classes import MOST_CLASSES, UNLABELLED
from reedbed._learning.forest import Forest
from reedbed.labels._default.copies import SAMPLE_ROWS, find_copies
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.method import repair_rows
from reedbed.labels._inputs import are_probabilities
from reedbed.labels._olr import Recovery, recover
from reedbed.labels._verdict import Verdict, unchanged

SUGGESTING_TREES = 40


def repair_codes(
    features: ArrayLike,
    codes: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    swaps: Sequence[tuple[int, int]] = (),
    verified: ArrayLike | None = None,
    protect: Sequence[int] = (),
    probabilities: ArrayLike | None = None,
    recovery: Recovery | None = None,
    sources: Sequence[str] | None = None,
    seed: int = 0,
    jobs: Workers = None,
) -> Verdict:
    """`repair`, for features that are numbers already and labels that are class numbers.

    Args:
        features: Rows x features, with NaN for what is missing.
        codes: Each row's class, from 0, or -1 for no label.
        groups: A whole number for each row's capture or device, so that one mislabelled as a
            whole is found.
        swaps: Pairs of classes whose labels are known to have been exchanged both ways.
        verified: Each row's true class where someone has checked it, or else -1. Those rows get
            that class, and the default method learns from them.
        protect: Classes that no row may leave, unless it is verified.
        probabilities: Rows x classes, out of sample, to use in place of the method's own trees.
        recovery: Use the published method with these settings, in place of the default.
        sources: A name for each feature. Those that share one are set aside together if any is a
            copy of the label.
        seed: The same seed gives the same result.
        jobs: Threads, or an executor; by default, every core.

    Returns:
        The repaired class numbers, and how the given ones went wrong.

    Raises:
        InputError: An argument has the wrong shape or range, or `recovery` is given with
            `groups`, `swaps` or `probabilities`.

    Example:
        >>> from reedbed import labels
        >>> features = [[row % 2 * 100 + row / 10, row % 2 * 50 - row / 10] for row in range(100)]
        >>> codes = [row % 2 for row in range(100)]
        >>> labels.repair_codes(features, [-1, *codes[1:]]).suggested[:4].tolist()
        [0, 1, 0, 1]
    """
    if recovery and (len(swaps) or groups is not None or probabilities is not None):
        raise InputError("`recovery` takes no `groups`, `swaps` or `probabilities`", "Leave it out")
    data = _checked(features, codes, swaps, probabilities)
    data = replace(data, seed=(seed,), threads=local_threads(jobs))
    if verified is not None:
        data = _with_verified(data, verified)
    if not set(protect) <= set(range(data.classes)):
        raise InputError(f"`protect` is {protect}", f"Give classes from 0 to {data.classes - 1}")
    if sources is not None:
        _array("sources", sources, str, data.features.shape[1:])
    group_names, group_codes = np.arange(0), None
    if groups is not None:
        numbers = _array("groups", groups, np.int64, data.given.shape)
        group_names, group_codes = np.unique(numbers, return_inverse=True)

    rows = np.random.default_rng(seed).permutation(np.flatnonzero(data.given != UNLABELLED))
    sample = data.take(rows[:SAMPLE_ROWS])
    copies = [] if recovery else find_copies(sample.features, sample.given, sources)
    if copies:
        data = replace(data, features=np.delete(data.features, copies, axis=1))

    if data.classes < 2 or (data.features.shape[1] == 0 and probabilities is None):
        verdict = unchanged(data.given[rows], data.classes)
    elif recovery:
        verdict = recover(recovery, data.take(rows), seed, jobs)
    else:
        verdict = repair_rows(data, rows, group_codes, jobs)
    return replace(
        _as_decided(_for_every_row(verdict, rows, data, seed), data, protect),
        copies=tuple(copies),
        wrong_groups=tuple(group_names[list(verdict.wrong_groups)].tolist()),
        suspect_groups=tuple(group_names[list(verdict.suspect_groups)].tolist()),
    )


def _checked(
    features: ArrayLike,
    codes: ArrayLike,
    swaps: Sequence[tuple[int, int]],
    probabilities: ArrayLike | None,
) -> Dataset:
    matrix = _array("features", features, np.float32, (None, None))
    given = _array("codes", codes, np.intp, (len(matrix),))
    classes, external = int(given.max(initial=UNLABELLED)) + 1, None
    if not 0 < classes <= MOST_CLASSES or given.min() < UNLABELLED:
        fix = f"Number the classes from 0 to at most {MOST_CLASSES - 1}, with -1 for no label"
        raise InputError("`codes` holds no class, or one that is out of range", fix)
    if probabilities is not None:
        external = _array("probabilities", probabilities, np.float32, (len(matrix), None)).T
        if len(external) < classes or not are_probabilities(external.T).all():
            fix = "Give a column for each class, and rows that add up to 1"
            raise InputError("`probabilities` are not those of the classes", fix)
        classes = len(external)
    pairs = _array("swaps", swaps, np.intp, (None, 2)).tolist() if len(swaps) else []
    if any(one == other or not {one, other} <= set(range(classes)) for one, other in pairs):
        raise InputError(f"`swaps` is {swaps}", f"Give pairs of classes from 0 to {classes - 1}")
    return Dataset(given, classes, matrix, external, [(one, other) for one, other in pairs])


def _with_verified(data: Dataset, verified: ArrayLike) -> Dataset:
    """A verified row may be the first of its class."""
    codes = _array("verified", verified, np.intp, data.given.shape)
    most = MOST_CLASSES if data.external is None else data.classes
    if codes.min() < UNLABELLED or codes.max() >= most:
        fix = f"Give classes from 0 to {most - 1}, with -1 for a row that nobody has checked"
        raise InputError("`verified` holds a class that is out of range", fix)
    return replace(data, verified=codes, classes=max(data.classes, int(codes.max()) + 1))


def _array(name: str, values: Any, kind: type, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """`values` as an array of `kind` and `shape`, in which None stands for any length."""
    whole = np.issubdtype(kind, np.integer)
    try:
        array: NDArray[Any] = np.asarray(values, None if whole else kind)
        array = array.astype(kind, casting="same_kind", copy=False)
    except TypeError, ValueError:
        numbers = "whole numbers" if whole else "numbers"
        raise InputError(f"`{name}` is not an array of {numbers}", "Convert it first") from None
    if array.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    ):
        fix = f"Give shape {shape}".replace("None", "any")
        raise InputError(f"`{name}` has shape {array.shape}", fix)
    return array


def _for_every_row(verdict: Verdict, rows: Indices, data: Dataset, seed: int) -> Verdict:
    """Put a verdict on `rows` back in the data's order, with suggestions for unlabelled rows."""
    labels, suggested = np.full((2, len(data.given)), UNLABELLED, np.int32)
    confidence, suspicion = np.full((2, len(data.given)), np.nan, np.float32)
    labels[rows], suggested[rows] = verdict.labels, verdict.suggested
    confidence[rows], suspicion[rows] = verdict.confidence, verdict.suspicion
    blank = labels == UNLABELLED
    if blank.any() and verdict.informative:
        if data.external is None:
            known = data.features[~blank], labels[~blank], data.classes
            forest = Forest.fit(*known, trees=SUGGESTING_TREES, seed=seed, jobs=data.threads)
            predicted = forest.probabilities(data.features[blank], jobs=data.threads)
        else:
            predicted = data.external.T[blank]
        suggested[blank], confidence[blank] = predicted.argmax(axis=1), predicted.max(axis=1)
    return replace(
        verdict, labels=labels, suggested=suggested, confidence=confidence, suspicion=suspicion
    )


def _as_decided(verdict: Verdict, data: Dataset, protect: Sequence[int]) -> Verdict:
    """What the user has decided holds, whatever the method found."""
    labels = np.where(np.isin(data.given, protect), data.given, verdict.labels).astype(np.int32)
    if data.verified is None:
        return replace(verdict, labels=labels)
    true, known = data.verified.astype(np.int32), data.verified != UNLABELLED
    was_wrong = np.where(data.given == UNLABELLED, np.nan, true != data.given)
    return replace(
        verdict,
        labels=np.where(known, true, labels),
        suggested=np.where(known, true, verdict.suggested),
        confidence=np.where(known, 1, verdict.confidence),
        suspicion=np.where(known, was_wrong, verdict.suspicion).astype(np.float32),
    )
