"""The profiler of the label recovery paper: three hidden layers of 64 units."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

HIDDEN_LAYERS = (64, 64, 64)
EPOCHS = 50
FEWEST_STEPS = 2_000  # A small table gets more epochs, or Adam would hardly have moved.
BATCH_ROWS = 200
LEARNING_RATE, MOMENTUM_DECAY, POWER_DECAY = 0.001, 0.9, 0.999
# These two keep float32 arithmetic clear of denormal numbers, which are many times slower.
TINY_SLOPE, LOWEST_LOGIT = 1e-12, -30


@dataclass(frozen=True, eq=False)
class Network:
    """Min-max scaling, ReLU layers and a softmax. A missing value counts as the lowest."""

    lowest: Floats
    span: Floats
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    @classmethod
    def fit(
        cls,
        features: NDArray[np.floating],
        codes: NDArray[np.integer],
        classes: int,
        *,
        seed: int = 0,
    ) -> "Network":
        """Train by Adam on the cross-entropy."""
        lowest = np.nan_to_num(np.fmin.reduce(features)).astype(np.float32)
        span = np.fmax.reduce(features).astype(np.float32) - lowest
        span[~(span > 0)] = 1
        random = np.random.default_rng(seed)
        sizes = (features.shape[1], *HIDDEN_LAYERS, classes)
        count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
        parameters, gradient, momentum, power = np.zeros((4, count), np.float32)
        network, slopes = (
            cls(lowest, span, *_layers(flat, sizes)) for flat in (parameters, gradient)
        )
        for weights in network.weights:
            weights[:] = random.uniform(-1, 1, weights.shape) * np.sqrt(6 / sum(weights.shape))

        scaled = network._scaled(features)
        for step, rows in enumerate(_batches(len(codes), random), 1):
            network._backpropagate(scaled[rows], codes[rows], slopes)
            gradient += TINY_SLOPE
            momentum += (1 - MOMENTUM_DECAY) * (gradient - momentum)
            power += (1 - POWER_DECAY) * (gradient * gradient - power)
            unbiased = math.sqrt(1 - POWER_DECAY**step) / (1 - MOMENTUM_DECAY**step)
            parameters -= LEARNING_RATE * unbiased * momentum / (np.sqrt(power) + 1e-8)
        return network

    def probabilities(self, features: NDArray[np.floating]) -> Floats:
        """Rows x classes."""
        return self._signals(self._scaled(features))[-1]

    def _scaled(self, features: NDArray[np.floating]) -> Floats:
        return np.nan_to_num((features - self.lowest) / self.span).astype(np.float32, copy=False)

    def _signals(self, scaled: Floats) -> list[Floats]:
        """The input, then what each layer gives."""
        signals = [scaled]
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            signals.append(np.maximum(signals[-1] @ weights + biases, 0))
        logits = signals[-1] @ self.weights[-1] + self.biases[-1]
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), LOWEST_LOGIT))
        return [*signals, odds / odds.sum(axis=1, keepdims=True)]

    def _backpropagate(self, scaled: Floats, codes: NDArray[np.integer], slopes: "Network") -> None:
        *signals, error = self._signals(scaled)
        error[np.arange(len(codes)), codes] -= 1
        error /= len(codes)
        for layer in reversed(range(len(signals))):
            np.matmul(signals[layer].T, error, out=slopes.weights[layer])
            error.sum(axis=0, out=slopes.biases[layer])
            if layer:
                error = (error @ self.weights[layer].T) * (signals[layer] > 0)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What `from_arrays` takes."""
        return {
            "lowest": self.lowest,
            "span": self.span,
            **{f"weights_{layer}": weights for layer, weights in enumerate(self.weights)},
            **{f"biases_{layer}": biases for layer, biases in enumerate(self.biases)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Network":
        layers = range(len(HIDDEN_LAYERS) + 1)
        weights = tuple(arrays[f"weights_{layer}"] for layer in layers)
        biases = tuple(arrays[f"biases_{layer}"] for layer in layers)
        return cls(arrays["lowest"], arrays["span"], weights, biases)


def _layers(flat: Floats, sizes: Sequence[int]) -> tuple[tuple[Floats, ...], tuple[Floats, ...]]:
    """Weights and biases as views of one vector, so that Adam can step them all at once."""
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
    layers = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
    return tuple(layer[:-1] for layer in layers), tuple(layer[-1] for layer in layers)


def _batches(rows: int, random: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    batches = -(-rows // BATCH_ROWS)
    for _ in range(max(EPOCHS, FEWEST_STEPS // batches)):
        yield from np.array_split(random.permutation(rows), batches)
