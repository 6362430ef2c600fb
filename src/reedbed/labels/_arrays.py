"""The kinds of array that this package passes around."""

import numpy as np
from numpy.typing import NDArray

type FeatureMatrix = NDArray[np.float32]
"""Rows x features, with NaN for what is missing."""

type Probabilities = NDArray[np.float32]
"""Classes x rows, each column summing to one. Classes come first because numpy then sums faster."""

type Votes = NDArray[np.float32]
"""Scales x classes x rows: `Probabilities` from tree nodes of several least sizes."""

type Noise = NDArray[np.float64]
"""Classes x classes: `noise[k, j]` is the probability that a row of class k was labelled j."""

type Pair = tuple[int, int]
