"""Overlapping Label Recovery, as published: forests on overlapping samples vote on every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._learning.forest import Forest
from reedbed.labels._arrays import Probabilities
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._verdict import Verdict, likeness, tally


@dataclass(frozen=True)
class Recovery:
    """The settings of Overlapping Label Recovery, for `repair_codes`.

    Attributes:
        cleaners: The number of random forests.
        phi: The share of the rows that each one sees.
        trees: The trees in each.
    """

    cleaners: int = 15
    phi: float = 0.25
    trees: int = 100

    def __post_init__(self) -> None:
        check_phi("phi", self.phi)
        for name, count in (("cleaners", self.cleaners), ("trees", self.trees)):
            if count < 1:
                raise InputError(f"`{name}` is {count}", "Give 1 or more")


def check_phi(parameter: str, phi: float) -> None:
    if not 0 < phi <= 1:
        raise InputError(f"`{parameter}` is {phi:g}", "Give a share above 0 and up to 1, like 0.25")


def recover(settings: Recovery, data: Dataset, seed: int, jobs: Workers) -> Verdict:
    """The most votes win, whatever the label was."""
    with track("Training cleaners", settings.cleaners) as advance:
        for votes in running_votes(settings, data, seed, jobs):  # noqa: B007
            advance(1)
    labels = votes.argmax(axis=0).astype(np.int32)
    flips, anchors = tally(labels, data.given, data.classes), Anchors.find(votes, data.given)
    suspicion = 1 - votes[data.given, np.arange(len(labels))]
    return Verdict(
        labels,
        labels,
        votes.max(axis=0),
        suspicion,
        flips,
        likeness(votes),
        anchors,
        float(np.mean(labels != data.given)),
    )


def running_votes(
    settings: Recovery, data: Dataset, seed: int, jobs: Workers
) -> Iterator[Probabilities]:
    """The mean class probabilities after each further cleaner."""
    seeds = np.random.SeedSequence(seed).generate_state(settings.cleaners).tolist()
    total = np.zeros((data.classes, len(data.given)), np.float32)
    for count, votes in enumerate(run_tasks(partial(_clean, settings, data), seeds, jobs), 1):
        total += votes
        yield total / np.float32(count)


def _clean(settings: Recovery, data: Dataset, seed: int) -> Probabilities:
    size = max(1, round(settings.phi * len(data.given)))
    seen = data.take(np.random.default_rng(seed).choice(len(data.given), size, replace=False))
    forest = Forest.fit(
        seen.features,
        seen.given,
        data.classes,
        trees=settings.trees,
        breiman=True,
        seed=seed,
        jobs=1,
    )
    return forest.probabilities(data.features, jobs=1).T
