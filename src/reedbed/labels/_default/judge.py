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


class Odds(NamedTuple):
    """Probabilities, one a row."""

    wrong: Any
    wrong_if_even: Any  # If no flip depended on the features.
    rival_if_wrong: Any


def judge(signs: Signs) -> Odds:
    """The mean of several judges, which were trained apart."""
    return Odds(*np.mean([weigh(signs, weights) for weights in _judges()], axis=0, dtype=float))


@cache
def _judges() -> list[dict[str, Any]]:
    with np.load(WEIGHTS) as file:
        stored = dict(file)
    return [dict(zip(stored, own, strict=True)) for own in zip(*stored.values(), strict=True)]


def weigh(signs: Signs, weights: Mapping[str, Any], xp: Any = np) -> Odds:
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

    even = chance(2 * random) * chance(against + at_random + random_shift)
    even += chance(2 * route) * (chance(against + on_route + route_shift) - even)
    at_face_value = chance(3 * rows @ weights["row_wrong"] + 2 * uneven_shift)
    slope, offset = weights["rival_line"]
    return Odds(
        even + chance(2 * uneven) * (at_face_value - even),
        even,
        chance(slope * rival + offset + rows @ weights["row_rival"]),
    )
