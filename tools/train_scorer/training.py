"""The network of `reedbed.sensors._default.network` in JAX, and its training."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from reedbed.sensors._default import features, network
from reedbed.sensors._default.state import HIDDEN
from reedbed.sensors._method import Records
from tools.train_scorer import samples
from tools.train_scorer.backgrounds import Background

Layers = dict[str, jax.Array]

BATCH = 32
RATE = 6e-3
SETTLING = 12
"""Readings at the start of a window that only build up the hidden state."""
KEPT_ROUNDS = 12
RECENCY = features.FEATURES.fields["recency"][1] // np.dtype(np.float32).itemsize
RESTARTED = 1.35
"""Only the first reading after a fresh start has a greater `recency`, once compressed."""


def run_network(layers: Layers, inputs: jax.Array) -> jax.Array:
    """Outputs for inputs that are laid out by time, window and feature."""
    encoder, cell, head = layers["encoder"], layers["cell"], layers["head"]
    consulted = ~jnp.isnan(inputs[..., :1])
    inputs = jnp.where(consulted, inputs, 0)
    # XLA multiplies plain matrices three times as fast as stacks of them.
    encoded = jax.nn.relu(inputs.reshape(-1, network.INPUTS) @ encoder[:-1] + encoder[-1])
    driven = (encoded @ cell[: network.ENCODED] + cell[-1]).reshape(*inputs.shape[:2], -1)
    recurrent = cell[network.ENCODED : -1]
    # The kernel clears the state when a series starts afresh, which makes it as young as can be.
    carries_on = inputs[..., RECENCY, None] < RESTARTED

    def step(hidden: jax.Array, now: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        drive, keeps, updates = now
        hidden = hidden * keeps
        gates = drive + hidden @ recurrent
        gates = gates * jax.lax.rsqrt(1 + gates * gates)
        hidden += updates * (1 + gates[:, :HIDDEN]) / 2 * (gates[:, HIDDEN:] - hidden)
        return hidden, hidden

    blank = jnp.zeros((inputs.shape[1], HIDDEN))
    _, states = jax.lax.scan(step, blank, (driven, carries_on, consulted))
    return (states.reshape(-1, HIDDEN) @ head[:-1] + head[-1]).reshape(*inputs.shape[:2], -1)


def _loss(both: list[Layers], batch: samples.Samples) -> tuple[jax.Array, jax.Array]:
    forward, backward, label, cost = (
        jnp.swapaxes(part, 0, 1).astype(jnp.float32) for part in batch
    )
    nothing = jnp.zeros((*label.shape, network.OUTPUTS))
    past = run_network(both[0], jnp.concatenate([forward, nothing], axis=-1))
    told = jnp.concatenate([backward, past * network.RELAY], axis=-1)
    final = run_network(both[1], told[::-1])[::-1]
    counted = cost[SETTLING:-SETTLING]
    losses = jnp.array(
        [
            jnp.mean(optax.sigmoid_binary_cross_entropy(odds, label)[SETTLING:-SETTLING] * counted)
            for odds in (past[..., 0], final[..., 0])
        ]
    )
    return losses.sum(), losses


def initial_weights(rng: np.random.Generator) -> Records:
    weights = np.zeros(2, network.WEIGHTS)
    for name in network.WEIGHTS.names:
        layer = weights[name]
        layer[:, :-1] = rng.normal(0, layer.shape[1] ** -0.5, layer[:, :-1].shape)
    # Units start with memories from two readings to a few hundred.
    weights["cell"][:, -1, :HIDDEN] = -np.geomspace(0.2, 6, HIDDEN)
    weights["head"][:, -1, 0] = -3
    return weights


def as_layers(weights: Records) -> list[Layers]:
    return [{name: jnp.asarray(one[name]) for name in network.WEIGHTS.names} for one in weights]


def _as_weights(both: list[Layers]) -> Records:
    rows = [tuple(np.asarray(one[name]) for name in network.WEIGHTS.names) for one in both]
    return network.aligned(np.array(rows, network.WEIGHTS))


def train(
    backgrounds: Sequence[Background], *, rounds: int, steps: int, readings: int, seed: int
) -> Iterator[tuple[Records, list[float]]]:
    """Yield the weights after each round, with the forward and the backward loss.

    A round takes `steps` steps, while the next round's `readings` are drawn on another thread.
    """
    rng, drawing = np.random.default_rng(seed).spawn(2)
    weights = initial_weights(rng)
    schedule = optax.cosine_onecycle_schedule(rounds * steps, RATE, 0.05, final_div_factor=4)
    descent = optax.contrib.muon(schedule, weight_decay=0.05)
    optimiser = optax.chain(optax.clip_by_global_norm(0.3), descent)

    @jax.jit
    def improve(both: list[Layers], state: Any, batch: samples.Samples) -> tuple[Any, ...]:
        gradient, losses = jax.grad(_loss, has_aux=True)(both, batch)
        change, state = optimiser.update(gradient, state, both)
        return optax.apply_updates(both, change), state, losses

    both, kept = as_layers(weights), []
    state = optimiser.init(both)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(samples.draw, drawing, backgrounds, weights, readings)
        for done in range(rounds):
            kept = [coming.result(), *kept][:KEPT_ROUNDS]
            if done + 1 < rounds:
                coming = pool.submit(samples.draw, drawing, backgrounds, weights, readings)
            losses = []
            for _ in range(steps):
                drawn = kept[rng.integers(len(kept))]
                rows = rng.integers(len(drawn.cost), size=BATCH)
                both, state, loss = improve(both, state, samples.Samples(*(p[rows] for p in drawn)))
                losses.append(loss)
            weights = _as_weights(both)
            yield weights, np.mean(losses, axis=0).tolist()
