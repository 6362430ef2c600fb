"""Who is who: the published device that stands for the source, and the auditor's own devices."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np

from reedbed._capture.addresses import format_address
from reedbed._capture.census import take_census
from reedbed._capture.detection import is_capture
from reedbed._io.frames import Source
from reedbed._io.read import read_table
from reedbed.files import Dialect
from reedbed.traffic._checks.quick import FEWEST_PACKETS, check_times, quick_checks
from reedbed.traffic._checks.utility import activity_agreement
from reedbed.traffic._traces.recording import (
    DEVICE_COLUMNS,
    Recording,
    Sources,
    input_paths,
    read_recording,
    read_recordings,
)
from reedbed.traffic._traces.trace import Trace

MOST_DEVICES = 100


@dataclass(frozen=True, eq=False)
class Party:
    """One device of a capture or table; the only one in a plain trace has no name."""

    name: str | None
    recording: Recording

    @property
    def trace(self) -> Trace:
        return self.recording.trace


@dataclass(frozen=True, eq=False)
class Counterpart:
    """The published device to test, how it was picked, and the others that are merely sanitised."""

    party: Party
    reason: str | None = None
    neighbours: list[Party] = field(default_factory=list)


def resembles(source: Trace, other: Trace) -> bool:
    return any(check.leak for check in quick_checks(source, other))


def read_party(sources: Sources, device: str | None, dialect: Dialect | None) -> Party:
    recording = read_recording(sources, device=device, dialect=dialect)
    return Party(str(recording.device) if recording.device else device, recording)


def find_counterpart(
    source: Party,
    original: Sources,
    published: Sources,
    device: str | None,
    dialect: Dialect | None,
) -> Counterpart:
    """Find what became of the source, without the key, unless `device` says so."""
    candidates = _parties_in(published, dialect)
    if len(candidates) == 1 and device is None:
        return Counterpart(candidates[0])
    others = [other.trace for other in _parties_in(original, dialect) if other.name != source.name]
    neighbours = [found for found in candidates if _is_one_of(found.trace, others)]
    chosen, reason = (
        _choose(source.trace, candidates, neighbours)
        if device is None
        else (read_party(published, device, dialect), None)
    )
    return Counterpart(chosen, reason, [other for other in neighbours if other.name != chosen.name])


def _choose(source: Trace, candidates: list[Party], neighbours: list[Party]) -> tuple[Party, str]:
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


def _without_peers(parties: list[Party]) -> list[Party]:
    """Drop hosts that appear only in the packets of busier ones, like a disguise's peers."""
    kept, claimed = [], np.zeros(parties[0].recording.total, np.bool_)
    for party in sorted(parties, key=lambda party: -len(party.trace)):
        if not claimed[party.recording.rows].all():
            kept.append(party)
            claimed[party.recording.rows] = True
    return kept or parties


def _is_one_of(trace: Trace, others: Sequence[Trace]) -> bool:
    likeliest_first = sorted(others, key=lambda other: abs(len(other) - len(trace)))
    return any(check_times(other, trace).leak for other in likeliest_first)


def read_references(references: Iterable[Sources], dialect: Dialect | None) -> list[Party]:
    """Each device of each file, named after the file."""
    labelled: list[tuple[str, Sources]] = []
    for number, given in enumerate(references, 1):
        if isinstance(given, str | os.PathLike):
            labelled += [(str(Path(*path.parts[-2:])), path) for path in input_paths(given)]
        else:
            labelled.append((f"reference {number}", given))
    found = []
    for label, sources in labelled:
        parties = _parties_in(sources, dialect)
        for party in parties:
            name = label if len(parties) == 1 else f"{party.name} in {label}"
            found.append(Party(name, party.recording))
    return found


def _parties_in(sources: Sources, dialect: Dialect | None) -> list[Party]:
    names: list[str | None] = [*_device_names(sources, dialect)[:MOST_DEVICES]] or [None]
    return list(map(Party, names, read_recordings(sources, names, dialect=dialect)))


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
