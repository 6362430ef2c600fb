"""What an observer sees of one device once every address and payload is gone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Integers, Mask

LARGEST_PACKET = 1 << 18  # libpcap's limit.


@dataclass(frozen=True, eq=False)
class Trace:
    """One device's packets in time order, and the period in which they were recorded.

    >>> trace = Trace(np.array([5.0, 5.1]), np.array([66, 60]), np.array([True, False]), 0, 60)
    >>> trace.tokens.tolist(), trace.duration
    ([66, -60], 60)
    """

    time: Floats  # Seconds since 1970, ascending.
    size: Integers  # Bytes on the wire.
    sent: Mask  # False where the device received the packet.
    start: float
    end: float

    def __len__(self) -> int:
        return len(self.time)

    @property
    def duration(self) -> float:
        return self.end - self.start

    @cached_property
    def tokens(self) -> Integers:
        """Sizes, negative for received packets."""
        return np.where(self.sent, self.size, -self.size)

    def take(self, which: NDArray[Any] | slice) -> Self:
        """The packets that a mask, ascending rows or a slice pick, over the same period."""
        return replace(self, time=self.time[which], size=self.size[which], sent=self.sent[which])

    def between(self, start: float, end: float) -> Self:
        """The same recording over another period, both ends included."""
        rows = slice(np.searchsorted(self.time, start), np.searchsorted(self.time, end, "right"))
        return replace(self.take(rows), start=start, end=end)

    def shifted(self, seconds: float) -> Self:
        return replace(
            self, time=self.time + seconds, start=self.start + seconds, end=self.end + seconds
        )
