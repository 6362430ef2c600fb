"""Tests that read the published files alone, or search them for the original's identifiers."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.stats import poisson

from reedbed._capture.addresses import (
    IPV4_BYTES,
    MAC_BYTES,
    format_address,
    is_identifier,
    is_local,
    parse_address,
    vendor,
)
from reedbed._capture.decoder import decode
from reedbed._capture.detection import is_capture
from reedbed._capture.reader import CaptureReader
from reedbed._core.wording import counted, listed
from reedbed.traffic._checks.findings import Check, CheckOutcome, measured, untested
from reedbed.traffic._leaks.search import CHANCE, Hit, Identifiers, Search, collect_identifiers
from reedbed.traffic._traces.runs import Runs

DATASHEET = "DATASHEET.md"
NO_HEADERS = "It takes two captures; a trace has no headers."
PRIVATE_IPV4S = 2**24 + 2**20 + 2**16  # Pseudonyms stay private, or public, as they were.


@dataclass
class _Found:
    payload_bytes: int = 0
    metadata: Counter[str] = field(default_factory=Counter)
    addresses: set[bytes] = field(default_factory=set)
    hits: list[Hit] = field(default_factory=list)


def check_contents(
    originals: Sequence[Path], published: Sequence[Path], own: set[bytes]
) -> list[Check]:
    """`published` is every file, capture or not. `own` are the addresses of the devices to hide."""
    captures, sources = (list(filter(is_capture, paths)) for paths in (published, originals))
    identifiers = collect_identifiers(sources) if sources else Identifiers()
    checks = [_check_names(published, identifiers)] if published and sources else []
    if not captures:
        return [*checks, untested("identifiers", NO_HEADERS)]
    found = _read(captures, identifiers)
    held = [counted(found.payload_bytes, "byte") + " of payload"] * bool(found.payload_bytes)
    held += [counted(count, kind) for kind, count in found.metadata.items()]
    makers = sorted(
        {maker for a in found.addresses if len(a) == MAC_BYTES and (maker := vendor(a))}
    )
    unread = [path.name for path in published if path not in captures and path.name != DATASHEET]
    return [
        _any("payloads and metadata", held, "The files hold {}.", "The files hold only headers."),
        _check_identifiers(found, identifiers, own)
        if sources
        else untested("identifiers", NO_HEADERS),
        *checks,
        _any(
            "vendors",
            makers,
            "Some MACs are registered to {}.",
            "No MAC names a vendor.",
            "caution",
        ),
        *([_any("other files", unread, "Not read: {}.", "", "caution")] if unread else []),
    ]


def _any(
    name: str, items: Sequence[str], some: str, none: str, beyond: CheckOutcome = "leak"
) -> Check:
    finding = some.format(listed(items, 3)) if items else none
    return measured(name, finding, value=bool(items), floor=0, limit=1, beyond=beyond)


def _read(captures: Sequence[Path], identifiers: Identifiers) -> _Found:
    found = _Found()
    for path in captures:
        reader, search = CaptureReader(path), Search(identifiers)
        for frames in reader.chunks():
            search.feed(frames)
            packets = decode(frames)
            offsets = packets["offset"].astype(np.int64)
            payloads = Runs(offsets + packets["header_length"], offsets + packets["stored"])
            # Some tools overwrite a payload with zeros, and keep its length.
            found.payload_bytes += int(np.count_nonzero(frames.data[payloads.rows()]))
            found.addresses |= set(filter(is_identifier, packets.used_addresses()))
        found.metadata += Counter({**reader.metadata, "unfinished packet": reader.cut_short})
        found.hits += search.hits()
    return found


def _check_identifiers(found: _Found, identifiers: Identifiers, own: set[bytes]) -> Check:
    """Those of every host in the original, anywhere in the published bytes."""
    sought = len(identifiers.addresses) + len(identifiers.names)
    in_fields = {
        parse_address(hit.value) for hit in found.hits if hit.kind == "ip" and hit.place == "header"
    }
    coincidences = {format_address(ip) for ip in _by_chance(in_fields, identifiers, found) - own}
    values = sorted({hit.value for hit in found.hits} - coincidences)
    finding = f"{len(values):,} of the original's {counted(sought, 'identifier')} can be read"
    finding += f": {listed(values, 3)}." if values else "."
    if coincidences:
        finding += (
            f" Chance explains {counted(len(coincidences), 'pseudonym')} that another host had."
        )
    whole = max(sought, 1)
    return measured("identifiers", finding, value=len(values) / whole, floor=0, limit=1 / whole)


def _by_chance(shared: set[bytes], identifiers: Identifiers, found: _Found) -> set[bytes]:
    """Among thousands of hosts, some IPv4 pseudonyms must equal other hosts' real addresses."""
    explained: set[bytes] = set()
    for is_private, space in ((True, PRIVATE_IPV4S), (False, 2**32)):
        before, after, both = (
            {ip for ip in ips if len(ip) == IPV4_BYTES and is_local(ip) == is_private}
            for ips in (identifiers.addresses, found.addresses, shared)
        )
        if len(both) <= poisson.isf(CHANCE, len(before) * len(after) / space):
            explained |= both
    return explained


def _check_names(published: Sequence[Path], identifiers: Identifiers) -> Check:
    """Whatever separates the parts of an address or a name, and in any case."""

    def words(text: str) -> str:
        return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])

    forms = {words(name) for name in identifiers.names}
    forms |= {words(format_address(address)) for address in identifiers.addresses}
    forms |= {address.hex() for address in identifiers.addresses if len(address) == MAC_BYTES}
    root = Path(os.path.commonpath([path.absolute().parent for path in published])).parent
    names = [
        str(path.absolute().relative_to(root)) if len(published) > 1 else path.name
        for path in published
    ]
    telling = [name for name in names if any(form in words(name) for form in forms if form.strip())]
    return _any(
        "file names",
        telling,
        "An identifier of the original is in the name of {}.",
        "No file's name holds an identifier of the original.",
    )
