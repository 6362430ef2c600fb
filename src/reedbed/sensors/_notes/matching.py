"""Which notes speak of which readings. Where they disagree, the later row counts."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import Any

import numpy as np

from reedbed._core.arrays import Floats, Integers, Mask, Octets, record
from reedbed._core.kernels import kernel
from reedbed._core.wording import listed
from reedbed._io.unpivot import NAMELESS_DEVICE
from reedbed.sensors._method import (
    LATEST,
    NAME_COLUMNS,
    NEVER,
    SECOND,
    Batch,
    Codes,
    Name,
    Reason,
    Records,
    Roster,
    Times,
    Values,
)
from reedbed.sensors._notes.table import Note
from reedbed.sensors._spellings import folded

REASONS = {
    "good": Reason.NOTED_GOOD,
    "bad": Reason.NOTED_BAD,
    "maintenance": Reason.NOTED_MAINTENANCE,
    "ignore": Reason.NOTED_IGNORE,
}
GOOD = Reason.NOTED_GOOD.value
RECENT_REPAIR = 14 * 86_400 * SECOND  # After that, starting afresh would only hide new faults.
RULE = record(
    *("start", "end"),
    ("restarts", np.int64, 2),  # the first reading from each of these times on restarts the sensor
    *((name, np.float64) for name in ("low", "high", "tolerance")),
    "reason",
    default=np.int64,
)


def restart_times(note: Note) -> list[int]:
    after = [note.end + 1] if note.end < LATEST else []
    if note.word == "replaced":
        return [note.start, *after] if note.start > NEVER else after
    return after if note.word == "maintenance" else []


class _Patterns:
    """One column of the notes' names."""

    def __init__(self, cells: Iterable[str | None]) -> None:
        self._rows: defaultdict[str, set[int]] = defaultdict(set)
        for row, cell in enumerate(cells):
            # The report guards a name that a spreadsheet would take for a formula with a quote.
            self._rows[folded(re.sub(r"^'(?=[-+=@])", "", cell or "*"))].add(row)
        self._wild = [pattern for pattern in self._rows if "*" in pattern]

    def matching(self, name: str | None) -> set[int]:
        text = folded(name or "")
        patterns = [text, *(pattern for pattern in self._wild if _fits(text, pattern))]
        return set().union(*(self._rows.get(pattern, ()) for pattern in patterns))


def _fits(text: str, pattern: str) -> bool:
    """Only `*` is special, since names hold brackets and question marks."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


class Notes:
    """A roster's notes. Its series are matched to them as they join."""

    def __init__(self, rows: Iterable[Sequence[Any]] = ()) -> None:
        self.rows = [Note(*row) for row in rows]
        self._names = [_Patterns(map(attrgetter(name), self.rows)) for name in NAME_COLUMNS]
        self._rules = np.array([_rule(note) for note in self.rows], RULE)
        self._may_restart = any(map(restart_times, self.rows))
        self.has_tolerance = any(note.tolerance is not None for note in self.rows)
        self._bounds, self._chosen = array("q", [0]), array("q")

    def __bool__(self) -> bool:
        return bool(self.rows)

    @property
    def given(self) -> list[Note]:
        """Without those that `overdue` added."""
        return [note for note in self.rows if note.place]

    def rows_for(self, name: Name) -> list[int]:
        areas, devices, kinds = map(_Patterns.matching, self._names, name, strict=True)
        if name.device == NAMELESS_DEVICE:  # In a wide file, a heading is all the name there is.
            devices |= self._names[1].matching(name.kind)
        return sorted(areas & devices & kinds)

    def apply(
        self, roster: Roster, batch: Batch, clock: Callable[[], Times]
    ) -> tuple[Octets, Floats, Mask]:
        """The fields of `Marks`. `clock` gives the time of each series' last reading before."""
        for name in roster.names[len(self._bounds) - 1 :]:
            self._chosen.extend(self.rows_for(name))
            self._bounds.append(len(self._chosen))
        size = len(batch.time)
        marks = np.zeros(size, np.uint8), np.full(size, np.nan), np.zeros(size, bool)
        index = np.frombuffer(self._bounds, np.int64), np.frombuffer(self._chosen, np.int64)
        previous = clock() if self._may_restart else np.empty(0, np.int64)
        _mark(self._rules, index, batch[:], previous, marks)
        return marks

    def overdue(self, newer: Notes, roster: Roster, clock: Times) -> Iterator[Note]:
        """A restart for now, wherever `newer` is the first to tell of a recent repair."""
        added = set(self.rows) - set(self.given)
        for name, last in zip(roster.names, clock.tolist(), strict=True):
            told, known = (
                {time for row in notes.rows_for(name) for time in restart_times(notes.rows[row])}
                for notes in (newer, self)
            )
            restart = Note(*name, start=last + 1, word="replaced")
            if restart in added or any(last - RECENT_REPAIR <= at <= last for at in told - known):
                yield restart

    def unmatched(self, roster: Roster, first: Times, last: Times) -> list[str]:
        """A sentence on any that touch no series between its `first` and `last` reading."""
        used = set()
        for name, since, until in zip(roster.names, first.tolist(), last.tolist(), strict=True):
            for row in self.rows_for(name) if since <= until else ():
                note = self.rows[row]
                if note.start <= until and since <= note.end:
                    used.add(row)
        idle = [
            f"{note.place} ({' '.join(filter(None, [*note[:3], note.word]))})"
            for row, note in enumerate(self.rows)
            if row not in used
        ]
        return [f"Notes that match no reading: {listed(idle)}."] if idle else []


def _rule(note: Note) -> tuple[Any, ...]:
    restarts = [*restart_times(note), NEVER, NEVER][:2]
    numbers = (math.nan if x is None else x for x in (note.low, note.high, note.tolerance))
    # "Bad above 22" and "good to within 0.5" leave the other readings to the method.
    has_limits = note.low is not None or note.high is not None
    is_qualified = (
        note.tolerance is not None if note.word == "good" else note.word == "bad" and has_limits
    )
    reason = Reason.OK if is_qualified else REASONS.get(note.word or "", Reason.OK)
    return note.start, note.end, restarts, *numbers, reason


@kernel
def _mark(
    rules: Records,
    index: tuple[Integers, Integers],
    readings: tuple[Times, Codes, Values],
    previous: Times,
    marks: tuple[Octets, Floats, Mask],
) -> None:
    (bounds, chosen), (times, numbers, values) = index, readings
    reasons, tolerances, restarts = marks
    for row in range(len(times)):
        time, series, value = times[row], numbers[row], values[row]
        since = previous[series] if len(previous) else NEVER
        low, high, reason, is_new = -math.inf, math.inf, 0, False
        for place in range(bounds[series], bounds[series + 1]):
            rule = rules[chosen[place]]
            is_new |= NEVER < since < rule.restarts[0] <= time
            is_new |= NEVER < since < rule.restarts[1] <= time
            if rule.start <= time <= rule.end:
                is_beyond = value < rule.low or value > rule.high
                reason = reason if is_beyond and rule.reason == GOOD else rule.reason or reason
                low = low if math.isnan(rule.low) else rule.low
                high = high if math.isnan(rule.high) else rule.high
                if not math.isnan(rule.tolerance):
                    tolerances[row] = rule.tolerance
        if not reason and (value < low or value > high):
            reason = Reason.NOTED_LIMITS.value
        if math.isfinite(value) or reason == Reason.NOTED_IGNORE.value:
            reasons[row] = reason
        if len(previous) and math.isfinite(value) and reason in (0, GOOD):
            restarts[row], previous[series] = is_new, time
