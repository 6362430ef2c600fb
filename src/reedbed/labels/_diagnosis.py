"""What a repair found out about the labels as a whole, in names and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reedbed._core.arrays import Floats
from reedbed._core.wording import counted, listed, quoted
from reedbed._learning.classes import UNLABELLED, Codes
from reedbed._learning.encoding import Encoding
from reedbed.labels._arrays import Pair
from reedbed.labels._default.anchors import possible_swaps
from reedbed.labels._verdict import Verdict, row_shares, tally

LEAST_ROUTE_SHARE, FEWEST_ROUTE_ROWS = 0.05, 6
STANDS_OUT = 2.0  # A route carries this many times what the other pairs do.
ALIKE, FEWEST_ALIKE_ROWS = 0.15, 10
LEAST_UNSETTLED = 0.01
MOST_TOLD = 3


class Route(NamedTuple):
    """About `share` of the rows of class `true` were labelled `given`."""

    true: str
    given: str
    share: float
    rows: int


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """How the labels went wrong, and what could not be settled.

    Attributes:
        classes: The names of the classes, in the order of `noise`.
        informative: Whether the features say anything about the labels.
        wrong_share: The estimated share of wrong labels.
        disagreement: The share of the rows whose features point to another class than their
            label, whether through flips or because the classes overlap.
        noise: `noise[k, j]` is the estimated share of class k that was labelled j.
        depends_on_features: Whether some kinds of row were flipped more often than others.
        routes: Flips that stand out, busiest first: a `share` of class `true`, or that many
            `rows`, was labelled `given`.
        possible_swaps: Pairs of classes that carry each other's label, and were left alone.
        inseparable: Pairs of classes that the features cannot tell apart.
        identifiers: Columns that were not used, because they name rows.
        copies: Columns that were not used, because they restate the label.
        wrong_groups: Groups that were relabelled as a whole.
        suspect_groups: Groups that look mislabelled, but were left as they are.
    """

    classes: list[str]
    informative: bool
    wrong_share: float
    disagreement: float
    noise: Floats
    depends_on_features: bool
    routes: list[Route]
    possible_swaps: list[tuple[str, str]]
    inseparable: list[tuple[str, str]]
    identifiers: list[str]
    copies: list[str]
    wrong_groups: list[str]
    suspect_groups: list[str]

    def summary(self) -> dict[str, Any]:
        return {
            **vars(self),
            "wrong_share": round(self.wrong_share, 4),
            "disagreement": round(self.disagreement, 4),
            "noise": self.noise.round(4).tolist(),
            "routes": [route._asdict() for route in self.routes],
        }

    def sentences(self) -> Iterator[str]:
        """The findings in words, one at a time."""
        if self.wrong_groups:
            groups = counted(len(self.wrong_groups), "group was", "groups were")
            yield f"{groups} mislabelled as a whole: {quoted(self.wrong_groups)}."
        if self.suspect_groups:
            yield (
                f"These groups look like another class: {quoted(self.suspect_groups)}. They keep "
                "their labels, because groups differ too much here for that to be proof."
            )
        if self.disagreement > self.wrong_share + LEAST_UNSETTLED:
            yield (
                f"The features disagree with {self.disagreement:.1%} of the labels, and cannot "
                "show how much of that is overlap. Check the most suspect rows, and pass them "
                "as `verified`."
            )
        if self.depends_on_features:
            yield "Some kinds of row were flipped more often than others."
        for route in self.routes[:MOST_TOLD]:
            yield (
                f'About {route.share:.0%} of "{route.true}" rows were labelled "{route.given}", '
                "which looks like an attack or a systematic slip."
            )
        if more := self.routes[MOST_TOLD:]:
            yield f"The report shows {counted(len(more), 'more such route')}."
        for one, other in self.possible_swaps[:MOST_TOLD]:
            yield (
                f'"{one}" and "{other}" carry each other\'s label even in their most typical rows. '
                "They overlap, or were swapped: if swapped, confirm it with "
                f'`swap="{one},{other}"`.'
            )
        if self.inseparable:
            pairs = (f'"{one}" from "{other}"' for one, other in self.inseparable)
            yield f"The features cannot separate {listed(pairs, MOST_TOLD)}."
        if self.identifiers:
            yield f"Not used, as identifiers: {quoted(self.identifiers)}."
        if self.copies:
            yield f"Not used, as they give the label away like a copy: {quoted(self.copies)}."


def diagnose(
    verdict: Verdict,
    given: Codes,
    names: list[str],
    encoding: Encoding,
    confirmed_swaps: Sequence[Pair],
    group_names: Sequence[str],
) -> Diagnosis:
    """Put names to the class, feature and group numbers of a verdict."""
    swaps = [] if verdict.uneven else possible_swaps(verdict.anchors)
    labelled = given != UNLABELLED
    repaired = tally(verdict.labels[labelled], given[labelled], len(names))
    swaps = [pair for pair in swaps if repaired[pair] < verdict.anchors.counts[pair] / 2]
    swaps = [pair for pair in swaps if not {pair, pair[::-1]} & set(confirmed_swaps)]
    alike = [pair for pair in _inseparable(verdict) if pair not in swaps]
    return Diagnosis(
        classes=names,
        informative=verdict.informative,
        wrong_share=float(1 - np.trace(verdict.flips) / verdict.flips.sum()),
        disagreement=verdict.disagreement,
        noise=verdict.noise,
        depends_on_features=verdict.uneven,
        routes=_routes(verdict, repaired, names),
        possible_swaps=[(names[one], names[other]) for one, other in swaps],
        inseparable=[(names[one], names[other]) for one, other in alike],
        identifiers=list(encoding.identifiers),
        copies=list(dict.fromkeys(encoding.sources[feature] for feature in verdict.copies)),
        wrong_groups=[group_names[group] for group in verdict.wrong_groups],
        suspect_groups=[group_names[group] for group in verdict.suspect_groups],
    )


def _routes(verdict: Verdict, repaired: Floats, names: Sequence[str]) -> list[Route]:
    """Pairs whose flips stand out from those of the others, and were sure enough to repair."""
    others = ~np.eye(len(names), dtype=bool)
    noise, flips = verdict.noise, verdict.flips
    usual = np.quantile(noise[others], 0.4) if len(names) > 2 else noise.T
    beyond_chance = flips - 4 * np.sqrt(flips) > usual * flips.sum(axis=1, keepdims=True)
    busy = (noise >= LEAST_ROUTE_SHARE) & (repaired >= FEWEST_ROUTE_ROWS)
    routes = [
        Route(names[k], names[j], round(noise.item(k, j), 4), round(flips.item(k, j)))
        for k, j in np.argwhere(others & busy & beyond_chance & (noise > STANDS_OUT * usual))
    ]
    return sorted(routes, key=lambda route: -route.rows)


def _inseparable(verdict: Verdict) -> list[Pair]:
    """Pairs of which one often passes for the other, most alike first."""
    share = row_shares(verdict.likeness) * (verdict.likeness >= FEWEST_ALIKE_ROWS)
    alike = np.triu(np.maximum(share, share.T), 1)
    pairs = [(int(one), int(other)) for one, other in np.argwhere(alike >= ALIKE)]
    return sorted(pairs, key=lambda pair: -alike[pair])
