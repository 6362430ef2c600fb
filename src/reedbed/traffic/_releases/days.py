"""Cut captures into the days of the published clock, so that memory does not grow with them.

The cuts follow from the key alone. So a day that is in two releases is the same in both.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import NANOSECONDS, NO_TIME
from reedbed._capture.writer import CaptureWriter
from reedbed._core.arrays import Floats
from reedbed._core.errors import InputError
from reedbed.traffic._disguises.default.persona import DAY, HOUR
from reedbed.traffic._disguises.sources import merged
from reedbed.traffic._traces.runs import Runs

Period = tuple[float, float]

SHORTEST_PERIOD = 60.0  # Seconds. Anything shorter is a stray packet or two.
MOST_DAYS = 366


class Day(NamedTuple):
    number: int
    """Days since 1970 by the published clock."""
    headers: Path
    """A private capture of the day's real headers."""
    periods: list[Period]
    """When the recorder ran, by the real clock."""


def split_into_days(
    captures: Sequence[Path], folder: Path, shift: float, skipped: Sequence[Period]
) -> list[Day]:
    recorded: list[Period] = []
    writers: dict[int, CaptureWriter] = {}
    with ExitStack() as stack:
        for path in captures:
            spans = []
            for packets in CaptureReader(path):
                packets = packets.take(packets["time"] != NO_TIME)
                seconds = packets["time"] / NANOSECONDS
                spans += _spans(np.sort(seconds))
                numbers = (seconds + shift) // DAY
                for number in np.unique(numbers).astype(int).tolist():
                    if number not in writers:
                        _refuse_more(len(writers))
                        to = folder / f"{number}.pcapng"
                        stream = stack.enter_context(to.open("wb"))
                        writers[number] = CaptureWriter(
                            stream, to, as_pcapng=True, nanoseconds=True, inspect=None
                        )
                    writers[number].write(packets.take(numbers == number))
            recorded += merged(spans, HOUR)
    periods = list(without(merged(recorded), skipped))
    days = []
    for number in sorted(writers):
        first, last = number * DAY - shift, (number + 1) * DAY - shift
        own = [(max(start, first), min(end, last)) for start, end in periods]
        if own := [(start, end) for start, end in own if end - start >= SHORTEST_PERIOD]:
            days.append(Day(number, folder / f"{number}.pcapng", own))
    return days


def _spans(seconds: Floats) -> list[Period]:
    """An hour in which no host said anything was not recorded."""
    runs = Runs.between_silences(seconds, HOUR)
    return list(zip(seconds[runs.first].tolist(), seconds[runs.stop - 1].tolist(), strict=True))


def _refuse_more(days: int) -> None:
    if days >= MOST_DAYS:
        cause = f"the captures have packets on over {MOST_DAYS} days"
        raise InputError(cause, "Release a year at a time, with the same key")


def without(periods: Iterable[Period], skipped: Sequence[Period]) -> Iterator[Period]:
    for start, end in periods:
        for since, until in sorted(skipped):
            if since < end and start < until:
                if start < since:
                    yield start, since
                start = until
        if start < end:
            yield start, end
