"""The profiler on arrays: a classifier that can also say "none of these"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Floats32, Indices, Mask
from reedbed._core.tasks import Workers
from reedbed._learning import grouping
from reedbed._learning.classes import Codes
from reedbed._learning.forest import Forest
from reedbed._learning.network import Network
from reedbed.profiler._limit import ExpectedRates, least_cost_limits
from reedbed.profiler._novelty import LimitRule, NoveltyDetector

type ModelKind = Literal["forest", "network"]

CLASSIFIERS: dict[str, type[Forest] | type[Network]] = {"forest": Forest, "network": Network}
NOVELTY_PREFIX = "familiarity"  # Of its arrays in a stored profiler.
MOST_ROWS_JUDGED = 256  # Of one group; more would not move its mean.


@dataclass(frozen=True, eq=False)
class GroupScores:
    """For each group: its rows, and the means of their probabilities and novelty distances."""

    rows: Indices
    probabilities: Floats
    distances: Floats

    @classmethod
    def pooled(cls, parts: list[GroupScores], groups: Codes) -> Self:
        """Merge parts, whose groups laid end to end belong to the new `groups`."""
        rows = np.concatenate([part.rows for part in parts])
        values = np.vstack([np.column_stack([p.distances, p.probabilities]) for p in parts])
        total = np.bincount(groups, rows)
        means = grouping.means(values * rows[:, None], groups)
        means *= (np.bincount(groups) / total)[:, None]
        return cls(total.astype(np.intp), means[:, 1:], means[:, 0])


@dataclass(frozen=True, eq=False)
class OpenSetClassifier:
    """A classifier of the known classes, and a detector of groups that belong to none."""

    classifier: Forest | Network
    novelty: NoveltyDetector

    @classmethod
    def fit(
        cls,
        features: Floats32,
        codes: Codes,
        groups: Codes,
        *,
        classes: int,
        model: ModelKind = "forest",
        limit_rule: LimitRule = least_cost_limits,
        seed: int = 0,
        jobs: Workers = None,
    ) -> Self:
        """`groups` must be ones that can be held out: see `grouping.holdable`."""
        classifier: Forest | Network
        if model == "forest":
            classifier = Forest.fit(features, codes, classes, seed=seed, jobs=jobs)
        else:
            classifier = Network.fit(features, codes, classes, seed=seed)
        return cls(classifier, NoveltyDetector.fit(features, codes, groups, limit_rule))

    @property
    def model(self) -> ModelKind:
        return "forest" if isinstance(self.classifier, Forest) else "network"

    def score(self, features: Floats32, groups: Codes) -> GroupScores:
        """Score each group by evenly spaced rows of it."""
        judged = grouping.thinned(groups, MOST_ROWS_JUDGED)
        probabilities = self._probabilities(features[judged])
        distances = self.novelty.distances(features[judged])
        means = grouping.means(np.column_stack([distances, probabilities]), groups[judged])
        return GroupScores(np.bincount(groups), means[:, 1:], means[:, 0])

    def _probabilities(self, features: Floats32) -> Floats32:
        """NaN would pass for an extreme value, so average over what it might have been."""
        probabilities = self.classifier.probabilities(features)
        if (missing := np.isnan(features)).any():
            fill_values = self.novelty.fill_values()
            rows = np.flatnonzero((missing & ~np.isnan(fill_values[0])).any(axis=1))
            if len(rows):
                filled = (np.where(missing[rows], values, features[rows]) for values in fill_values)
                total = sum(map(self.classifier.probabilities, filled))
                probabilities[rows] = total / len(fill_values)
        return probabilities

    def strangeness(self, scores: GroupScores) -> Floats:
        """Above 1, a group is of no class that was learnt."""
        return self.novelty.strangeness(scores.distances, scores.rows)

    def expected_rates(self, groups: Codes, recognised: Mask) -> ExpectedRates | None:
        """Given the `groups` of `fit`, and which got their own name when held out."""
        if (held_out := self.novelty.held_out) is None:
            return None
        rows = np.bincount(groups)[held_out.groups]
        known = self.novelty.strangeness(held_out.known, rows)
        stranger = self.novelty.strangeness(held_out.stranger, rows)
        return ExpectedRates(np.where(recognised[held_out.groups], known, np.nan), stranger)

    def arrays(self) -> dict[str, NDArray[Any]]:
        parts = {self.model: self.classifier.arrays(), NOVELTY_PREFIX: self.novelty.arrays()}
        return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}

    @classmethod
    def from_arrays(cls, model: ModelKind, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def part(prefix: str) -> dict[str, NDArray[Any]]:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        classifier = CLASSIFIERS[model].from_arrays(part(f"{model}."))
        return cls(classifier, NoveltyDetector.from_arrays(part(f"{NOVELTY_PREFIX}.")))
