"""The profiler on arrays: a classifier that can also say "none of these"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reedbed._core.tasks import Workers
from reedbed._learning import grouping
from reedbed._learning.forest import Forest
from reedbed._learning.grouping import Codes
from reedbed._learning.network import Network
from reedbed.profiler._novelty import Familiarity, Floats

Model: TypeAlias = Literal["forest", "network"]

CLASSIFIERS: dict[str, type[Forest] | type[Network]] = {"forest": Forest, "network": Network}
MOST_ROWS_JUDGED = 256  # Of one group; more would not move its mean.


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each group: its rows, their mean class shares, and their mean distance from training."""

    rows: NDArray[np.intp]
    shares: NDArray[np.float64]
    distances: NDArray[np.float64]

    @classmethod
    def pooled(cls, parts: list["Evidence"], groups: Codes) -> Self:
        """Merge parts, whose groups laid end to end belong to the new `groups`."""
        rows = np.concatenate([part.rows for part in parts])
        values = np.concatenate([np.column_stack([part.distances, part.shares]) for part in parts])
        total = np.bincount(groups, rows)
        means = grouping.means(values * rows[:, None], groups)
        means *= (np.bincount(groups) / total)[:, None]
        return cls(total.astype(np.intp), means[:, 1:], means[:, 0])


@dataclass(frozen=True, eq=False)
class Recogniser:
    classifier: Forest | Network
    familiarity: Familiarity

    @classmethod
    def fit(
        cls,
        features: Floats,
        codes: Codes,
        groups: Codes,
        *,
        classes: int,
        model: Model = "forest",
        seed: int = 0,
        jobs: Workers = None,
    ) -> Self:
        """`groups` must be ones that can be held out: see `grouping.holdable`."""
        classifier: Forest | Network
        if model == "forest":
            classifier = Forest.fit(features, codes, classes, seed=seed, jobs=jobs)
        else:
            classifier = Network.fit(features, codes, classes, seed=seed)
        return cls(classifier, Familiarity.fit(features, codes, groups))

    @property
    def model(self) -> Model:
        return "forest" if isinstance(self.classifier, Forest) else "network"

    def weigh(self, features: Floats, groups: Codes) -> Evidence:
        judged = grouping.thinned(groups, MOST_ROWS_JUDGED)
        shares = self._shares(features[judged])
        distances = self.familiarity.distances(features[judged])
        means = grouping.means(np.column_stack([distances, shares]), groups[judged])
        return Evidence(np.bincount(groups), means[:, 1:], means[:, 0])

    def _shares(self, features: Floats) -> Floats:
        """A gap would be taken for an extreme value, so average over what it might have been."""
        shares = self.classifier.probabilities(features)
        if (gaps := np.isnan(features)).any():
            stand_ins = self.familiarity.stand_ins()
            rows = np.flatnonzero((gaps & ~np.isnan(stand_ins[0])).any(axis=1))
            if len(rows):
                filled = (np.where(gaps[rows], values, features[rows]) for values in stand_ins)
                shares[rows] = sum(map(self.classifier.probabilities, filled)) / len(stand_ins)
        return shares

    def strangeness(self, evidence: Evidence) -> NDArray[np.float64]:
        """Above 1, a group is of no class that was learnt."""
        return self.familiarity.strangeness(evidence.distances, evidence.rows)

    def arrays(self) -> dict[str, NDArray[Any]]:
        parts = {self.model: self.classifier.arrays(), "familiarity": self.familiarity.arrays()}
        return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}

    @classmethod
    def from_arrays(cls, model: Model, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def part(prefix: str) -> dict[str, NDArray[Any]]:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        classifier = CLASSIFIERS[model].from_arrays(part(f"{model}."))
        return cls(classifier, Familiarity.from_arrays(part("familiarity.")))
