"""A one-step LSTM predictor of one series. The only module that imports jax."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from reedbed._core.arrays import Floats
from reedbed.traffic._disguises.published.series import histories

EPOCHS = 10
MOST_EXAMPLES = 20_000  # In one epoch; a longer series gives a fresh sample each time.
PREDICTION_BATCH = 1024
GATES = 4

LstmState = tuple[jax.Array, jax.Array]  # The hidden state and the cell.

_optimiser = optax.adam(learning_rate=1e-3)


class _Weights(NamedTuple):
    from_input: jax.Array
    from_hidden: jax.Array
    gate_bias: jax.Array
    to_output: jax.Array
    output_bias: jax.Array


@dataclass(frozen=True, eq=False)
class Predictor:
    """One LSTM layer and a linear output."""

    weights: _Weights
    look_back: int

    @classmethod
    def fit(
        cls, series: Floats, *, look_back: int, units: int, batch: int, rng: np.random.Generator
    ) -> Predictor:
        """Learn each value of the scaled series from those before it, by squared error."""
        examples = histories(series, look_back + 1)[1:].astype(np.float32)
        weights = _initial_weights(units, rng)
        state = _optimiser.init(weights)
        for _ in range(EPOCHS):
            for rows in _full_batches(rng.permutation(len(examples))[:MOST_EXAMPLES], batch):
                weights, state = _learn(weights, state, examples[rows])
        return cls(weights, look_back)

    def predict(self, series: Floats) -> Floats:
        """After each point of `series`, the value that the training series would go on with."""
        seen = histories(series, self.look_back)
        batches = _full_batches(np.arange(len(seen)), PREDICTION_BATCH)
        predicted = [_forward(self.weights, seen[rows].astype(np.float32)) for rows in batches]
        return np.concatenate(predicted, dtype=np.float64)[: len(seen)]


def _full_batches(rows: np.ndarray, batch: int) -> np.ndarray:
    """The last batch wraps round, since jax compiles again for every new shape."""
    return np.resize(rows, (-(-len(rows) // batch), batch))


def _initial_weights(units: int, rng: np.random.Generator) -> _Weights:
    bound = units**-0.5
    shapes = [(GATES * units,), (units, GATES * units), (GATES * units,), (units,), ()]
    drawn = (rng.uniform(-bound, bound, shape).astype(np.float32) for shape in shapes)
    return _Weights(*map(jnp.asarray, drawn))


@jax.jit
def _forward(weights: _Weights, seen: jax.Array) -> jax.Array:
    def step(carried: LstmState, value: jax.Array) -> tuple[LstmState, None]:
        hidden, cell = carried
        gates = value[:, None] * weights.from_input + hidden @ weights.from_hidden
        input_gate, forget_gate, candidate, output_gate = jnp.split(
            gates + weights.gate_bias, GATES, axis=1
        )
        cell = jax.nn.sigmoid(forget_gate) * cell + jax.nn.sigmoid(input_gate) * jnp.tanh(candidate)
        return (jax.nn.sigmoid(output_gate) * jnp.tanh(cell), cell), None

    blank = jnp.zeros((len(seen), len(weights.to_output)), seen.dtype)
    (hidden, _), _ = jax.lax.scan(step, (blank, blank), seen.T)
    return hidden @ weights.to_output + weights.output_bias


@jax.jit
def _learn(
    weights: _Weights, state: optax.OptState, examples: jax.Array
) -> tuple[_Weights, optax.OptState]:
    def squared_error(weights: _Weights) -> jax.Array:
        return jnp.mean((_forward(weights, examples[:, :-1]) - examples[:, -1]) ** 2)

    updates, state = _optimiser.update(jax.grad(squared_error)(weights), state)
    return optax.apply_updates(weights, updates), state
