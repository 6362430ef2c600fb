"""The devices to disguise: whether they can be, and over which period."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from reedbed._core.errors import InputError
from reedbed.traffic._traces.recording import Recording

WIDENING = (0.02, 0.1)  # Of the period, at each end.
SHORTEST_WIDENED = 600.0  # Seconds. A shorter period is widened as much as one this long.
SHORTEST_GAP = 300.0  # Seconds. Files that are closer than this follow each other.


def require_usable(recordings: list[Recording]) -> None:
    first = recordings[0]
    path = next(iter(first.paths), None)
    if not all(len(recording.trace) for recording in recordings):
        fix = "Check `devices`, `start`, `end` and their time zone"
        raise InputError("the device has no packet in the period", fix, path)
    if len({r.device or r.rows.tobytes() for r in recordings}) < len(recordings):
        raise InputError("one device is named twice", "Give each to `devices` once", path)
    if first.trace.duration <= 0 and not first.alone:
        raise InputError("all its packets have one time", "Pass `start` and `end`", path)


def merged(
    periods: Iterable[tuple[float, float]], gap: float = SHORTEST_GAP
) -> list[tuple[float, float]]:
    """The stretches of time that were recorded, earliest first."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted(periods):
        if joined and start - joined[-1][1] < gap:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def gaps_between_files(recording: Recording) -> list[tuple[float, float]]:
    return [(before[1], after[0]) for before, after in pairwise(merged(recording.periods))]


def widened(
    recordings: list[Recording], at_start: bool, at_end: bool, rng: np.random.Generator
) -> list[Recording]:
    """Extend the period by a random amount at either end or both."""
    period = recordings[0].trace
    before, after = rng.uniform(*WIDENING, 2) * max(period.duration, SHORTEST_WIDENED)
    # A clock that starts near 0 stays positive, since a capture cannot hold an earlier time.
    start = max(period.start - before * at_start, min(period.start, 0))
    return [recording.between(start, period.end + after * at_end) for recording in recordings]


def count_other_packets(recordings: list[Recording]) -> int:
    """How many of the input's packets are in none of `recordings`."""
    return recordings[0].total - len(np.unique(np.concatenate([r.rows for r in recordings])))
