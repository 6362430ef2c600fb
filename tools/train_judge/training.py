"""Fit the judge's weights to cases, by the likelihood of what their rows truly were."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax

from reedbed.labels._default.judge import chance_wrong, weigh
from reedbed.labels._default.signs import Signs
from tools.train_judge.cases import Case

JUDGES, HIDDEN_UNITS, STEPS, BATCH_ROWS = 4, 24, 12_000, 1024
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.03

type Arrays = dict[str, np.ndarray]


def train(cases: Sequence[Case]) -> Arrays:
    """Each array has an entry for each judge."""
    signs = {name: np.concatenate([case.signs[name] for case in cases]) for name in cases[0].signs}
    outcomes = np.concatenate([case.outcome for case in cases])
    weights = np.concatenate([case.weight for case in cases])
    ranges = {f"{name}_range": _range(signs[name]) for name in ("rows", "pairs", "table")}
    judges = [_fit(signs, outcomes, weights, ranges, seed) | ranges for seed in range(JUDGES)]
    return {name: np.array([judge[name] for judge in judges], np.float32) for name in judges[0]}


def _range(signs: np.ndarray) -> np.ndarray:
    ends = np.quantile(signs, [0.001, 0.999], axis=0)
    return np.array([*ends, signs.mean(axis=0, dtype=float), signs.std(axis=0, dtype=float)], "f")


def _first_weights(signs: Arrays, random: np.random.Generator) -> Arrays:
    rows, pairs, table = (signs[name].shape[1] for name in ("rows", "pairs", "table"))
    first = {"row_wrong": np.zeros(rows), "row_rival": np.zeros(rows), "rival_line": [1, 0]}
    for name, inputs, outputs in (("table", table, 3), ("pair", pairs + table, 4)):
        first |= {
            f"{name}_in": random.normal(0, inputs**-0.5, (inputs, HIDDEN_UNITS)),
            f"{name}_bias": np.zeros(HIDDEN_UNITS),
            f"{name}_out": random.normal(0, 0.1 * HIDDEN_UNITS**-0.5, (HIDDEN_UNITS, outputs)),
            f"{name}_offset": np.zeros(outputs),
        }
    # Uneven flips start out distrusted, and as what the signs say for the rival over the label.
    first["pair_offset"][2] = -2
    first["row_wrong"][1:] = np.repeat([-0.2, 0.2], rows // 2)
    return {name: np.array(values, np.float32) for name, values in first.items()}


def _fit(
    signs: Arrays, outcomes: np.ndarray, weights: np.ndarray, ranges: Arrays, seed: int
) -> Arrays:
    """A row's weight is shared between how often it is drawn and how much it then counts."""
    random, root = np.random.default_rng(seed), np.sqrt(weights)
    fitted = _first_weights(signs, random)
    optimiser = optax.adamw(
        optax.cosine_decay_schedule(LEARNING_RATE, STEPS),
        weight_decay=WEIGHT_DECAY,
        mask={name: name.endswith(("_in", "_out")) for name in fitted},
    )

    def loss(fitted: Arrays, batch: Arrays, outcome: jax.Array, counts: jax.Array) -> jax.Array:
        odds = weigh(Signs(**batch, pair_of_row=np.arange(BATCH_ROWS)), fitted | ranges, jnp)
        wrong, rival = (jnp.clip(own, 1e-6, 1 - 1e-6) for own in (chance_wrong(*odds[:2]), odds[2]))
        likelihood = jnp.where(
            outcome, wrong * jnp.where(outcome == 1, rival, 1 - rival), 1 - wrong
        )
        return -jnp.average(jnp.log(likelihood), weights=counts)

    @jax.jit
    def step(
        fitted: Arrays, state: optax.OptState, *batch: object
    ) -> tuple[Arrays, optax.OptState]:
        updates, state = optimiser.update(jax.grad(loss)(fitted, *batch), state, fitted)
        return optax.apply_updates(fitted, updates), state

    state = optimiser.init(fitted)
    for rows in random.choice(len(outcomes), (STEPS, BATCH_ROWS), p=root / root.sum()):
        batch = {name: values[rows] for name, values in signs.items()}
        fitted, state = step(fitted, state, batch, outcomes[rows], root[rows])
    return fitted
