"""The paper's baseline: Laplace noise on packet sizes."""

import math
from dataclasses import replace

import numpy as np

from reedbed._core.errors import InputError
from reedbed.traffic._disguises.generated import Generated
from reedbed.traffic._traces.trace import Trace

DEFAULT_SCALE = 46.0
SMALLEST_FRAME, LARGEST_FRAME = 60, 1514  # Ethernet, without the frame check sequence.

LEAKS = (
    "Laplace noise keeps every packet's direction and gap, so the source's timers survive.",
    "The noise averages out over repeated packets, which gives their true sizes away.",
    "An ordinary classifier still names the source; use this as a baseline, not to publish.",
)


def add_noise(
    source: Trace, *, scale: float = DEFAULT_SCALE, rng: np.random.Generator
) -> Generated:
    """Add independent noise of `scale` bytes to each size, within Ethernet's limits."""
    if not 0 < scale < math.inf:
        raise InputError(
            f"`scale` must be a positive number of bytes, not {scale}",
            "The paper uses 6 and 46",
        )
    noisy = np.rint(source.size + rng.laplace(0, scale, len(source.size)))
    size = noisy.clip(SMALLEST_FRAME, LARGEST_FRAME).astype(np.int64)
    return Generated(replace(source, size=size), LEAKS, {"scale": scale})
