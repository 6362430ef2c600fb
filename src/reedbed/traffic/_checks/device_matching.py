"""Which published device stands for the source, and which devices the references hold.

The audit has no key, so it goes by evidence. A device with the source's packet times is the source.
Otherwise the sanitised copies of other hosts and the disguise's invented peers are set aside, and
of those left, the one whose busy times agree best is taken.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from reedbed._capture.addresses import format_address
from reedbed._capture.census import take_census
from reedbed._capture.detection import is_capture
from reedbed._core.wording import counted, listed
from reedbed._io.frames import Source
from reedbed._io.read import read_table
from reedbed.files import Dialect
from reedbed.traffic._checks.findings import Check, measured
from reedbed.traffic._checks.quick import FEWEST_PACKETS, check_times, quick_checks
from reedbed.traffic._checks.utility import activity_agreement
from reedbed.traffic._traces.recording import (
    DEVICE_COLUMNS,
    Recording,
    Sources,
    input_paths,
    read_recordings,
)
from reedbed.traffic._traces.trace import Trace

MOST_DEVICES = 100


@dataclass(frozen=True, eq=False)
class Match:
    published: Recording  # The device to test.
    reason: str | None = None  # Why it was picked, if there was a choice.
    neighbours: list[Recording] = field(default_factory=list)  # Others that are only sanitised.


def resembles(source: Trace, other: Trace) -> bool:
    return any(check.leak for check in quick_checks(source, other))


def match_device(
    source: Recording,
    original: Sources,
    published: Sources,
    device: str | None,
    dialect: Dialect | None,
) -> Match:
    """Find what became of the source, unless `device` names it."""
    candidates = _devices_in(published, dialect)
    if len(candidates) == 1 and device is None:
        return Match(candidates[0])
    others = [other.trace for other in _devices_in(original, dialect) if other.name != source.name]
    neighbours = [found for found in candidates if _is_one_of(found.trace, others)]
    if device is None:
        chosen, reason = _choose(source.trace, candidates, neighbours)
    else:
        named = read_recordings(published, [device], dialect=dialect, parameter="published_device")
        chosen, reason = named[0], None
    return Match(chosen, reason, [other for other in neighbours if other.name != chosen.name])


def check_neighbours(source: Trace, neighbours: list[Recording]) -> list[Check]:
    if not neighbours:
        return []
    finding = (
        f"The file holds {counted(len(neighbours), 'other device')} with the original sizes and "
        "times, so their types can be recognised and their activity may betray the source's."
    )
    if same_model := [other.name for other in neighbours if resembles(source, other.trace)]:
        finding += f" The source's own model shows in {listed(same_model)}."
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
        recordings = _devices_in(sources, dialect)
        for recording in recordings:
            name = label if len(recordings) == 1 else f"{recording.name} in {label}"
            found.append(replace(recording, name=name))
    return found


def _devices_in(sources: Sources, dialect: Dialect | None) -> list[Recording]:
    names: list[str | None] = [*_device_names(sources, dialect)[:MOST_DEVICES]] or [None]
    return read_recordings(sources, names, dialect=dialect)


def _device_names(sources: Sources, dialect: Dialect | None) -> list[str]:
    """The busiest first. A router only mirrors the others, so it counts where there is no other."""
    if isinstance(sources, Trace):
        return []
    paths = input_paths(sources)
    if any(map(is_capture, paths)):
        hosts = take_census(paths).hosts
        devices = [host for host in hosts if host.sent and not host.router] or hosts
        return [format_address(host.address) for host in devices]
    table = read_table(paths[0] if paths else cast("Source", sources), dialect)
    if (column := table.find(*DEVICE_COLUMNS)) is None:
        return []
    counts = table.text(column).drop_nulls().alias("name").value_counts()
    return counts.sort("count", "name", descending=True)["name"].to_list()
