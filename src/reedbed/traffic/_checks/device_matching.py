"""Which published device stands for the source, and which devices the references hold.

The tests for leaks compare every pair. Those that learn, and the measures of utility, need the one
right pair. The audit has no key, so it goes by evidence. A device with the source's packet times is
the source. Otherwise the sanitised copies of other hosts and the disguise's invented peers are set
aside, and of those left, the one whose busy times agree best is taken.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from reedbed._core.wording import counted
from reedbed.files import Dialect
from reedbed.traffic._checks.findings import Check, measured
from reedbed.traffic._checks.quick import FEWEST_PACKETS, check_times, resembles
from reedbed.traffic._checks.utility import activity_agreement
from reedbed.traffic._traces.recording import (
    Recording,
    Sources,
    devices_in,
    input_paths,
)
from reedbed.traffic._traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Match:
    published: Recording  # The device to test.
    reason: str | None = None  # Why it was picked, if there was a choice.
    neighbours: list[Recording] = field(default_factory=list)  # Others that are only sanitised.


def match_device(
    source: Recording, others: Sequence[Recording], candidates: list[Recording]
) -> Match:
    """Find what became of the source. `others` are the original's other devices."""
    if len(candidates) == 1:
        return Match(candidates[0])
    traces = [other.trace for other in others]
    neighbours = [found for found in candidates if _is_one_of(found.trace, traces)]
    chosen, reason = _choose(source.trace, candidates, neighbours)
    return Match(chosen, reason, [other for other in neighbours if other.name != chosen.name])


def check_neighbours(neighbours: list[Recording]) -> list[Check]:
    if not neighbours:
        return []
    finding = (
        f"The file holds {counted(len(neighbours), 'other device')} with the original sizes and "
        "times, so their types can be recognised and their activity may betray the source's."
    )
    return [measured("other devices", finding, value=1, floor=0, limit=1, beyond="caution")]


def _choose(
    source: Trace, candidates: list[Recording], neighbours: list[Recording]
) -> tuple[Recording, str]:
    for found in sorted(candidates, key=lambda found: abs(len(found.trace) - len(source))):
        if check_times(source, found.trace).leak:
            return found, "it has the source's packet times"
    left = [found for found in candidates if found not in neighbours] or candidates
    left = [found for found in left if len(found.trace) >= FEWEST_PACKETS] or left
    for found in left:
        if resembles(source, found.trace):
            return found, "it has the source's sizes or timers"
    left = _without_peers(left)
    if len(left) == 1:
        return left[0], "no other device can be the source"
    best = max(left, key=lambda found: activity_agreement(source, found.trace))
    return best, f"its busy times agree best, among {len(left)} that could be the source"


def _without_peers(recordings: list[Recording]) -> list[Recording]:
    """Drop hosts that appear only in the packets of busier ones, like a disguise's peers."""
    kept, claimed = [], np.zeros(recordings[0].total, np.bool_)
    for recording in sorted(recordings, key=lambda recording: -len(recording.trace)):
        if not claimed[recording.rows].all():
            kept.append(recording)
            claimed[recording.rows] = True
    return kept or recordings


def _is_one_of(trace: Trace, others: Sequence[Trace]) -> bool:
    likeliest_first = sorted(others, key=lambda other: abs(len(other) - len(trace)))
    return any(check_times(other, trace).leak for other in likeliest_first)


def read_references(references: Iterable[Sources], dialect: Dialect | None) -> list[Recording]:
    """Each device of each file, named after the file."""
    labelled: list[tuple[str, Sources]] = []
    for number, given in enumerate(references, 1):
        if isinstance(given, str | os.PathLike):
            labelled += [(str(Path(*path.parts[-2:])), path) for path in input_paths(given)]
        else:
            labelled.append((f"reference {number}", given))
    found = []
    for label, sources in labelled:
        recordings = devices_in(sources, dialect)
        for recording in recordings:
            name = label if len(recordings) == 1 else f"{recording.name} in {label}"
            found.append(replace(recording, name=name))
    return found
