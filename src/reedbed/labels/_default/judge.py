"""The judge: how far to trust each explanation of a label that the features disagree with.

There are three: flips at random, a route between two classes, and flips that depend on the
features. Classes that overlap can mimic each exactly, so no test can prove one. Instead, two small
networks have learnt how often each lay behind such signs, from thousands of tables whose truth was
known. Given an explanation, Bayes' rule does the rest. `tools/train_judge` makes the weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reedbed.labels._default.signs import Signs

WEIGHTS = Path(__file__).with_name("judge.npz")


class Judgement(NamedTuple):
    """Probabilities, each with one entry a row. The first two are for each explanation."""

    trust: Any
    wrong_if_so: Any
    rival_if_wrong: Any


def judge(signs: Signs) -> Judgement:
    """Of several judges that were trained apart, along the last axis but one."""
    each = [weigh(signs, weights) for weights in _judges()]
    return Judgement._make(np.stack(own, axis=-2) for own in zip(*each, strict=True))


def chance_wrong(trust: Any, wrong_if_so: Any) -> Any:
    """Each explanation takes over from those before it, as far as it is trusted."""
    wrong = 0
    for share, own in zip(trust, wrong_if_so, strict=True):
        wrong += share * (own - wrong)
    return wrong


@cache
def _judges() -> list[dict[str, Any]]:
    with np.load(WEIGHTS) as file:
        stored = dict(file)
    return [dict(zip(stored, own, strict=True)) for own in zip(*stored.values(), strict=True)]


def weigh(signs: Signs, weights: Mapping[str, Any], xp: Any = np) -> Judgement:
    """`xp` is numpy, or jax's copy of it for training."""

    def scaled(name: str, values: Any) -> Any:
        """A table beyond all those of the training is taken for the nearest of them."""
        low, high, mean, scale = weights[f"{name}_range"]
        return (xp.clip(values, low, high) - mean) / scale

    def network(name: str, values: Any) -> Any:
        hidden = xp.tanh(values @ weights[f"{name}_in"] + weights[f"{name}_bias"])
        return (hidden @ weights[f"{name}_out"] + weights[f"{name}_offset"]).T[:, signs.pair_of_row]

    def chance(log_odds: Any) -> Any:
        return (1 + xp.tanh(log_odds / 2)) / 2

    rows, pairs, table = (scaled(name, getattr(signs, name)) for name in ("rows", "pairs", "table"))
    random, random_shift, sharpness = network("table", table)
    route, route_shift, uneven, uneven_shift = network("pair", xp.hstack([pairs, table]))
    against, at_random, on_route, rival = signs.log_odds.T
    against = against * (1 + xp.tanh(sharpness) / 2)

    given_each = [
        against + at_random + random_shift,
        against + on_route + route_shift,
        3 * rows @ weights["row_wrong"] + 2 * uneven_shift,
    ]
    slope, offset = weights["rival_line"]
    return Judgement(
        chance(2 * xp.array([random, route, uneven])),
        chance(xp.array(given_each)),
        chance(slope * rival + offset + rows @ weights["row_rival"]),
    )
