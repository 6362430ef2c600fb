"""The screen, and what a gateway keeps around it so that it never learns from a reading twice.

Entries go in, and their verdicts come out with a record for the journal. Two sorts of repeat never
reach the screen. A message that the broker delivers again is known by its *receipt*, a checksum of
its packet identifier, topic and payload, and gets no second verdict. An unchanged value from a
source that resends old ones gets the verdict that it had.

Only `Screener.judge` changes this state, so replaying the records after a snapshot restores it.
"""

import struct
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from math import nan
from typing import NamedTuple, Self

import numpy as np
import orjson

from reedbed._io.stored import Contents
from reedbed.gateway import _limits as limits
from reedbed.sensors import Screen

ENTRY = struct.Struct("<iqd??QQH")
STORED_FIELDS = 8
CODED_VERDICT = np.dtype(
    [
        ("value", "<f8"),
        ("flag", "u1"),
        ("reason", "u1"),
        ("score", "<f4"),
        ("expected", "<f8"),
        ("context", "<i4"),
    ]
)
NO_CONTEXT = -1
# Covers a full window and its copies, and ends well before packet identifiers come round again.
REMEMBERED_DELIVERIES = 2 * limits.UNACKNOWLEDGED_MESSAGES


class Entry(NamedTuple):
    """A reading on its way to a verdict. The first `STORED_FIELDS` fields decide that verdict."""

    series: int
    time: int
    value: float
    may_repeat: bool  # If the value has not changed, it is the last measurement sent again.
    redelivered: bool
    receipt: int  # The same for a message and its redelivery; 0 at QoS 0.
    delivery: int  # Counts the messages received.
    position: int  # In its message.
    topic: str = ""
    zoned: bool = True


class CodedVerdict(NamedTuple):
    value: float
    flag: int
    reason: int
    score: np.float32
    expected: float
    context: int


NO_VERDICT = CodedVerdict(nan, 0, 0, np.float32(0), nan, NO_CONTEXT)


class Screener:
    def __init__(self, screen: Screen) -> None:
        self.adopt(screen)
        self.last_delivery = 0
        # By receipt, oldest first: the delivery, and a bit for each position that has been judged.
        self._receipts: OrderedDict[int, tuple[int, int]] = OrderedDict()

    def judge(self, entries: Sequence[Entry]) -> tuple[list[tuple[Entry, CodedVerdict]], bytes]:
        """Judge whole ticks. Return the verdicts, without those given before, and the record."""
        enrolled = self.screen.roster.names[len(self._latest) :]
        self._latest += [NO_VERDICT] * len(enrolled)
        packed = (ENTRY.pack(*entry[:STORED_FIELDS]) for entry in entries)
        record = b"".join([orjson.dumps(enrolled, default=list), b"\n", *packed])
        unjudged = [entry for entry in entries if self._note_receipt(entry)]
        self._forget_old_receipts()
        return list(zip(unjudged, self._verdicts(unjudged), strict=True)), record

    def replay(self, record: bytes) -> None:
        enrolled, _, packed = record.partition(b"\n")
        for name in orjson.loads(enrolled):
            self.screen.roster.number(*name)
        self.judge([Entry(*fields) for fields in ENTRY.iter_unpack(packed)])

    def adopt(self, screen: Screen) -> None:
        """Start from this model, and keep only the receipts."""
        self.screen = screen
        self._latest = [NO_VERDICT] * len(screen.roster)  # By series.
        self._has_begun = False

    def _note_receipt(self, entry: Entry) -> bool:
        """Say whether the reading is new."""
        if not entry.receipt:
            return True
        _, judged = self._receipts.pop(entry.receipt, (0, 0))
        self._receipts[entry.receipt] = entry.delivery, judged | 1 << entry.position
        self.last_delivery = max(self.last_delivery, entry.delivery)
        return not (entry.redelivered and judged >> entry.position & 1)

    def _forget_old_receipts(self) -> None:
        horizon = self.last_delivery - REMEMBERED_DELIVERIES
        while self._receipts and next(iter(self._receipts.values()))[0] < horizon:
            self._receipts.popitem(last=False)

    def _verdicts(self, entries: list[Entry]) -> list[CodedVerdict]:
        """A measurement that is sent again keeps its verdict, and the screen never sees it."""
        values: dict[int, float] = {}
        is_fresh = []
        for series, _, value, may_repeat, *_ in entries:
            repeats = may_repeat and value == values.get(series, self._latest[series].value)
            is_fresh.append(not repeats)
            values[series] = value
        screened = self._screened(list(compress(entries, is_fresh)))
        verdicts = []
        for entry, fresh in zip(entries, is_fresh, strict=True):
            if fresh:
                self._latest[entry.series] = next(screened)
            verdicts.append(self._latest[entry.series])
        return verdicts

    def _screened(self, entries: list[Entry]) -> Iterator[CodedVerdict]:
        if not entries:
            return iter(())
        series, times, values, *_ = zip(*entries, strict=True)
        if not self._has_begun:
            self._has_begun = True
            method = self.screen.model.method
            # As in `check`, a stream that starts inside the model's history is judged afresh.
            if (method.clock()[list(series)] >= times).any():
                method.rewind()
        flag, reason, score, expected, context, *_ = self.screen.judge(times, series, values)
        contexts = repeat(NO_CONTEXT) if context is None else context.tolist()
        # Scores stay 32-bit, so that they are written with the digits that `check` writes.
        columns = values, flag.tolist(), reason.tolist(), score, expected.tolist(), contexts
        return map(CodedVerdict._make, zip(*columns, strict=False))

    def state(self) -> Contents:
        """A copy of everything. Take it right after `judge`, when no new series is unrecorded."""
        metadata, arrays = self.screen.state()
        receipts = [
            [receipt, delivery, f"{judged:x}"]
            for receipt, (delivery, judged) in self._receipts.items()
        ]
        of_screen = {f"screen.{name}": array for name, array in arrays.items()}
        return (
            {"screen": metadata, "has_begun": self._has_begun, "receipts": receipts},
            of_screen | {"latest": np.array(self._latest, CODED_VERDICT)},
        )

    @classmethod
    def from_state(cls, state: Contents) -> Self:
        metadata, arrays = state
        of_screen = {
            name.removeprefix("screen."): array
            for name, array in arrays.items()
            if name.startswith("screen.")
        }
        screener = cls(Screen.from_state(metadata["screen"], of_screen))
        screener._has_begun = metadata["has_begun"]
        screener._latest = [
            CodedVerdict(value, flag, reason, np.float32(score), expected, context)
            for value, flag, reason, score, expected, context in arrays["latest"].tolist()
        ]
        for receipt, delivery, judged in metadata["receipts"]:
            screener._receipts[receipt] = delivery, int(judged, 16)
            screener.last_delivery = max(screener.last_delivery, delivery)
        return screener
