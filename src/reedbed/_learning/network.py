"""The profiler of the label recovery paper: three hidden layers of 64 units.

scikit-learn trains it. Only the weights are kept, so a stored network needs no pickle, and predicts
without the second that importing scikit-learn takes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.neural_network import MLPClassifier

from reedbed._core.arrays import Floats32
from reedbed._learning.classes import Codes

HIDDEN_LAYERS = (64, 64, 64)
EPOCHS = 50
FEWEST_ROWS_AN_EPOCH = 8_000  # A smaller table is repeated, or Adam would hardly have moved.


@dataclass(frozen=True, eq=False)
class Network:
    """Min-max scaling, ReLU layers and a softmax. A missing value counts as the lowest."""

    lowest: Floats32
    span: Floats32
    weights: tuple[Floats32, ...]
    biases: tuple[Floats32, ...]

    @classmethod
    def fit(
        cls,
        features: NDArray[np.floating],
        codes: Codes,
        classes: int,
        *,
        seed: int = 0,
    ) -> Network:
        """Train by Adam on the cross-entropy, in batches of 200."""
        lowest = np.nan_to_num(np.fmin.reduce(features)).astype(np.float32)
        span = np.fmax.reduce(features).astype(np.float32) - lowest
        span[~(span > 0)] = 1
        weights, biases = _train(_scaled(features, lowest, span), codes, classes, seed)
        if classes == 2:  # One logistic unit is a softmax whose other logit is 0.
            weights[-1] = np.pad(weights[-1], [(0, 0), (1, 0)])
            biases[-1] = np.pad(biases[-1], (1, 0))
        return cls(lowest, span, tuple(weights), tuple(biases))

    def probabilities(self, features: NDArray[np.floating]) -> Floats32:
        """Rows x classes."""
        hidden = _scaled(features, self.lowest, self.span)
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = np.maximum(hidden @ weights + biases, 0)
        logits = hidden @ self.weights[-1] + self.biases[-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What `from_arrays` takes."""
        return {
            "lowest": self.lowest,
            "span": self.span,
            **{f"weights_{layer}": weights for layer, weights in enumerate(self.weights)},
            **{f"biases_{layer}": biases for layer, biases in enumerate(self.biases)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Network:
        layers = range(len(HIDDEN_LAYERS) + 1)
        weights = tuple(arrays[f"weights_{layer}"] for layer in layers)
        biases = tuple(arrays[f"biases_{layer}"] for layer in layers)
        return cls(arrays["lowest"], arrays["span"], weights, biases)


def _scaled(features: NDArray[np.floating], lowest: Floats32, span: Floats32) -> Floats32:
    return np.nan_to_num((features - lowest) / span).astype(np.float32, copy=False)


def _train(
    scaled: Floats32, codes: Codes, classes: int, seed: int
) -> tuple[list[Floats32], list[Floats32]]:
    """Each layer's weights and biases.

    `fit` would warn that it had not converged, and a warning can be silenced only for the whole
    process. `partial_fit` does not warn, and also allows for classes that have no rows.
    """
    random = np.random.default_rng(seed)
    model = MLPClassifier(
        HIDDEN_LAYERS, alpha=0, shuffle=False, random_state=random.integers(2**32)
    )
    for epoch in range(EPOCHS):
        rows = np.resize(random.permutation(len(codes)), max(len(codes), FEWEST_ROWS_AN_EPOCH))
        model.partial_fit(scaled[rows], codes[rows], classes=np.arange(classes))
        if len(model.loss_curve_) == epoch:  # scikit-learn swallows Ctrl-C, and ends the epoch.
            raise KeyboardInterrupt
    return model.coefs_, model.intercepts_
