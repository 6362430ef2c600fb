"""The kinds of array that this package passes around."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

FeatureMatrix: TypeAlias = NDArray[np.float32]
"""Rows x features, with NaN for what is missing."""

Probabilities: TypeAlias = NDArray[np.float32]
"""Classes x rows, each column summing to one. Classes come first because numpy then sums faster."""

Votes: TypeAlias = NDArray[np.float32]
"""Scales x classes x rows: `Probabilities` from tree nodes of several least sizes."""

Noise: TypeAlias = NDArray[np.float64]
"""Classes x classes: `noise[k, j]` is the probability that a row of class k was labelled j."""

Pair: TypeAlias = tuple[int, int]
