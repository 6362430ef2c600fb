"""What an observer sees of one device once every address and payload is gone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Integers, Mask

LARGEST_PACKET = 1 << 18  # libpcap's limit.
OUTAGE_SHARE, LEAST_RECORDED = 0.25, 3600.0  # Of the period; and seconds.
PAUSE = 60.0  # Seconds that are left of an outage.


@dataclass(frozen=True, eq=False)
class Trace:
    """One device's packets in time order, and the period in which they were recorded.

    Attributes:
        time: Of each packet, in seconds since 1970, ascending.
        size: Of each packet, in bytes on the wire.
        sent: True where the device sent the packet, and false where it received it.
        start: When recording began, in seconds since 1970.
        end: When it ended.

    Example:
        >>> import numpy as np
        >>> from reedbed.traffic import Trace
        >>> trace = Trace(np.array([5.0, 5.1]), np.array([66, 60]), np.array([True, False]), 0, 60)
        >>> trace.tokens.tolist(), trace.duration
        ([66, -60], 60)
    """

    time: Floats
    size: Integers
    sent: Mask
    start: float
    end: float

    def __len__(self) -> int:
        return len(self.time)

    @property
    def duration(self) -> float:
        """The length of the period, in seconds."""
        return self.end - self.start

    @cached_property
    def tokens(self) -> Integers:
        """Sizes, negative for received packets."""
        return np.where(self.sent, self.size, -self.size)

    def take(self, which: NDArray[Any] | slice) -> Self:
        """Some of the packets, over the same period.

        Args:
            which: A mask, ascending positions or a slice.
        """
        return replace(self, time=self.time[which], size=self.size[which], sent=self.sent[which])

    def between(self, start: float, end: float) -> Self:
        """The same recording over another period, both ends included.

        Args:
            start: Seconds since 1970.
            end: Seconds since 1970.
        """
        rows = slice(np.searchsorted(self.time, start), np.searchsorted(self.time, end, "right"))
        return replace(self.take(rows), start=start, end=end)

    def shifted(self, seconds: float) -> Self:
        """The same recording on another clock.

        Args:
            seconds: Added to every time.
        """
        return replace(
            self, time=self.time + seconds, start=self.start + seconds, end=self.end + seconds
        )


def without_outages(trace: Trace, most_beyond: float = 1.0) -> Trace:
    """Close up the silences that fill much of the period, as after one packet with a wrong date.

    Only those with at most the share `most_beyond` of the packets on one side. A device that spoke
    only briefly is left alone: its silence is what it is like.
    """
    gaps = np.diff(trace.time, prepend=trace.start, append=trace.end)
    before = np.arange(len(gaps))
    closed = np.minimum(before, before[::-1]) <= most_beyond * len(trace)
    closed &= gaps > max(OUTAGE_SHARE * trace.duration, PAUSE)
    lost = np.cumsum(np.where(closed, gaps - PAUSE, 0))
    if not lost[-1] or trace.duration - lost[-1] < LEAST_RECORDED:
        return trace
    shorter = replace(trace, time=trace.time - lost[:-1], end=trace.end - lost[-1])
    return without_outages(shorter, most_beyond)
