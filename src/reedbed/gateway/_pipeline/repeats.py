"""The ways in which a reading comes twice, and what is remembered to know it again.

- The broker delivers a message again: `Receipts`.
- A publisher sends it again, as a new message: `RecentVerdicts`, and beyond those, `Rejections`.
- A source sends its last value again along with other news: `Hold`.
"""

from array import array
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed.gateway import _limits as limits
from reedbed.gateway._pipeline.entry import CODED_VERDICT, CodedVerdict, Entry, as_verdicts
from reedbed.sensors._method import Flag, Reason

# Covers a full window and its copies, and ends well before packet identifiers come round again.
REMEMBERED_DELIVERIES = 2 * limits.UNACKNOWLEDGED_MESSAGES
KEPT_SPANS = 64
SHORTEST_DOUBTED_HOLD, DOUBTED_HOLDS = 30, 4  # In messages, and in times the longest so far.

_RECENT = np.dtype([("series", "<i4"), ("time", "<i8"), ("verdict", CODED_VERDICT)])


class Receipts:
    """A receipt is a checksum of a message's packet identifier, topic and payload."""

    def __init__(self, stored: Iterable[list[Any]] = ()) -> None:
        # Oldest first: the delivery, and a bit for each position that has been judged.
        self._judged = OrderedDict[int, tuple[int, int]](
            (receipt, (delivery, int(bits, 16))) for receipt, delivery, bits in stored
        )
        self.last_delivery: int = max((one for one, _ in self._judged.values()), default=0)

    def unjudged(self, entries: Iterable[Entry]) -> list[Entry]:
        """Leave out redeliveries of what has been judged, and note the rest as judged."""
        unjudged = [entry for entry in entries if not entry.receipt or self._note(entry)]
        horizon = self.last_delivery - REMEMBERED_DELIVERIES
        while self._judged and next(iter(self._judged.values()))[0] < horizon:
            self._judged.popitem(last=False)
        return unjudged

    def _note(self, entry: Entry) -> bool:
        _, bits = self._judged.pop(entry.receipt, (0, 0))
        self._judged[entry.receipt] = entry.delivery, bits | 1 << entry.position
        if entry.delivery > self.last_delivery:
            self.last_delivery = entry.delivery
        return not (entry.redelivered and bits >> entry.position & 1)

    def state(self) -> list[list[Any]]:
        return [[receipt, one, f"{bits:x}"] for receipt, (one, bits) in self._judged.items()]


class RecentVerdicts:
    """The site's latest verdicts, by series and stamp. They are forgotten half at a time."""

    def __init__(self) -> None:
        self._older: dict[tuple[int, int], CodedVerdict] = {}
        self._newer: dict[tuple[int, int], CodedVerdict] = {}

    def get(self, key: tuple[int, int]) -> CodedVerdict | None:
        return self._newer.get(key) or self._older.get(key)

    def add(self, key: tuple[int, int], verdict: CodedVerdict) -> None:
        self._newer[key] = verdict

    def forget_old(self) -> None:
        if len(self._newer) >= limits.REMEMBERED_VERDICTS:
            self._older, self._newer = self._newer, {}

    def renumber(self, numbers: Mapping[int, int]) -> None:
        """Series that have no new number are forgotten."""
        self._older, self._newer = (
            {(numbers[series], time): one for (series, time), one in half if series in numbers}
            for half in (self._older.items(), self._newer.items())
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        halves = {"recent.older": self._older, "recent.newer": self._newer}
        return {
            name: np.array([(*key, verdict) for key, verdict in half.items()], _RECENT)
            for name, half in halves.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        recent = cls()
        for name, half in (("recent.older", recent._older), ("recent.newer", recent._newer)):
            rows = arrays[name]
            keys = zip(rows["series"].tolist(), rows["time"].tolist(), strict=True)
            half.update(zip(keys, as_verdicts(rows["verdict"]), strict=True))
        return recent


class Rejections:
    """When a series was rejected, for as long as it lives, in a bounded number of spans.

    To make room the oldest two become one, so the distant past errs on the side of doubt.
    """

    __slots__ = ("spans",)

    def __init__(self, spans: Iterable[int] = ()) -> None:
        self.spans = array("q", spans)  # The first stamp, last stamp, flag and reason of each.

    def add(self, stamp: int, verdict: CodedVerdict, *, continues: bool) -> None:
        spans = self.spans
        if continues and spans and stamp > spans[-3]:
            spans[-3] = stamp
            return
        spans.extend((stamp, stamp, verdict.flag, verdict.reason))
        if len(spans) > 4 * KEPT_SPANS:
            first, last = min(spans[0], spans[4]), max(spans[1], spans[5])
            spans[:8] = array("q", (first, last, Flag.SUSPECT, Reason.LATE))

    def applied_to(self, stamp: int, verdict: CodedVerdict) -> CodedVerdict:
        """Reject an old reading that lies in a span, for the reason with which that began."""
        for start in range(len(self.spans) - 4, -1, -4):
            first, last, flag, reason = self.spans[start : start + 4]
            if first <= stamp <= last and verdict.is_credible:
                return verdict._replace(flag=flag, reason=reason, score=np.float32(1))
        return verdict


@dataclass(slots=True)
class Hold:
    """How many messages in a row have repeated a value, from a source that resends old ones.

    A repeat is mostly no measurement, and would make a sound sensor look stuck. But it is all that
    can show a frozen sensor, or that a rejected level has lasted. So the screen sees it once the
    value has been held far longer than ever before, or while the value is rejected.
    """

    length: int = 0
    longest: int = 0

    def is_telling(self, latest: CodedVerdict) -> bool:
        """Count one more repeat of the value that has this verdict."""
        self.length += 1
        is_long = self.length > max(SHORTEST_DOUBTED_HOLD, DOUBTED_HOLDS * self.longest)
        return not latest.is_credible or (is_long and latest.flag == Flag.GOOD)

    def end(self, latest: CodedVerdict) -> None:
        # A freeze must not teach that freezes are usual, yet false alarms must die out.
        usual = self.length if latest.is_credible else min(self.length, 2 * self.longest + 1)
        self.length, self.longest = 0, max(self.longest, usual)
