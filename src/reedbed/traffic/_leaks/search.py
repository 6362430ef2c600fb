"""Searching one capture for the identifiers of another.

Any four bytes turn up by chance in a large file, and "08 00 45 00", which is in most Ethernet
frames, is also somebody's IPv4 address. So the search goes by place:

- address fields are compared by value;
- long, distinctive identifiers are sought in every byte, whatever a parser makes of it;
- the rest are sought outside the headers' numbers: in payloads and the file's metadata.

Bytes count as found only if they occur more often than they would in random data.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from reedbed._capture.addresses import IPV6_BYTES, MAC_BYTES, format_address, is_identifier
from reedbed._capture.decoder import decode
from reedbed._capture.detection import Captures, find_captures
from reedbed._capture.names import Identifier, payload_identifiers
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import ADDRESS_FIELDS, Frames
from reedbed._core.arrays import Octets
from reedbed._core.wording import counted, listed
from reedbed._io.inputs import PathLike
from reedbed.traffic._leaks.patterns import PatternCounter, outside_headers

SHORTEST_NAME = 6
DISTINCT_BYTES = 5  # With fewer, a checksum and the zeros after it can spell a MAC.
LEAST_NONZERO_BYTES = 3
CHANCE = 1e-3  # That one search takes random bytes for an identifier, at most.


@dataclass(frozen=True)
class Identifiers:
    """What would tell a reader whose capture this is."""

    addresses: frozenset[bytes] = frozenset()
    names: frozenset[str] = frozenset()


@dataclass(frozen=True, order=True)
class Hit:
    """An identifier that was found, in an address field or elsewhere among the bytes."""

    kind: Literal["mac", "ip", "name"]
    value: str
    count: int
    place: Literal["header", "bytes"]


class LeakError(OSError):
    """An output was not kept, because it would have given something away."""


def collect_identifiers(captures: Captures) -> Identifiers:
    """Gather the addresses and names in the headers and payloads of all packets."""
    found: set[Identifier] = set()
    for path in find_captures(captures):
        for frames in CaptureReader(path).frames():
            packets = decode(frames)
            found |= packets.used_addresses() | payload_identifiers(frames, packets)
    return Identifiers(
        frozenset(item for item in found if isinstance(item, bytes) and is_identifier(item)),
        frozenset(item for item in found if isinstance(item, str) and len(item) >= SHORTEST_NAME),
    )


def search_capture(path: PathLike, identifiers: Identifiers) -> list[Hit]:
    search = Search(identifiers)
    for frames in CaptureReader(path).chunks():
        search.feed(frames)
    return search.hits()


def packets_containing(frames: Frames, address: bytes) -> list[int]:
    """The positions of the packets among whose bytes a distinctive form of `address` ends."""
    data = frames.data.tobytes()
    forms = map(re.escape, _distinctive(address))
    ends = [hit.end() for form in forms for hit in re.finditer(form, data)]
    return [max(int(after) - 1, 0) for after in np.searchsorted(frames.index["offset"], ends)]


class Search:
    """Looks for identifiers in a capture that is fed to it a chunk at a time.

    `pseudonyms` were chosen for other hosts, so one that equals an old address is no leak.
    """

    def __init__(self, identifiers: Identifiers, pseudonyms: Collection[bytes] = ()) -> None:
        self._addresses = identifiers.addresses.difference(pseudonyms)
        self._names = identifiers.names
        self._in_headers: Counter[bytes] = Counter()
        self._everywhere = _Occurrences(
            (form, address) for address in self._addresses for form in _distinctive(address)
        )
        self.payload_bytes = 0
        """How many bytes lay outside the headers and the framing."""

    @cached_property
    def _in_payloads(self) -> _Occurrences:
        identifiers: list[Identifier] = [*self._addresses, *self._names]
        return _Occurrences((form, item) for item in identifiers for form in _other_forms(item))

    def feed(self, frames: Frames) -> None:
        packets = decode(frames)
        for address in self._addresses.intersection(packets.addresses):
            held = [packets.holds(field, address) for field in ADDRESS_FIELDS]
            self._in_headers[address] += int(np.count_nonzero(held))
        self._everywhere.add(frames.data)
        if len(rest := outside_headers(frames.data, packets.rows)):
            self.payload_bytes += len(rest)
            self._in_payloads.add(rest)

    def hits(self) -> list[Hit]:
        in_bytes = self._everywhere.beyond_chance()
        if self.payload_bytes:
            in_bytes |= self._in_payloads.beyond_chance()
        found = {item: _hit(item, count, "bytes") for item, count in in_bytes.items()}
        for address, count in self._in_headers.items():
            found[address] = _hit(address, count, "header")
        return sorted(found.values())

    def require_clean(self) -> None:
        if hits := self.hits():
            values = listed((hit.value for hit in hits), most=3)
            raise LeakError(
                f"the output was not kept: it held {counted(len(hits), 'identifier')} "
                f"of the input ({values}). This is a fault in reedbed; please report it."
            )


class _Occurrences:
    """How often each form of some identifiers occurs in all the bytes that it is given."""

    def __init__(self, forms: Iterable[tuple[bytes, Identifier]]) -> None:
        self._forms = list(forms)
        self._patterns = PatternCounter([form for form, _ in self._forms])
        self._counts = np.zeros(len(self._forms), np.int64)
        self._searched = 0

    def add(self, data: Octets) -> None:
        self._patterns.count(data, self._counts)
        self._searched += len(data)

    def beyond_chance(self) -> Counter[Identifier]:
        found: Counter[Identifier] = Counter()
        if not self._counts.any():
            return found
        of_length = Counter(len(form) for form, _ in self._forms)
        for (form, item), count in zip(self._forms, self._counts.tolist(), strict=True):
            expected = self._searched * 256.0 ** -len(form)
            if count >= _significant_count(expected, of_length[len(form)]):
                found[item] += count
        return found


def _significant_count(expected: float, tries: int) -> int:
    """The least count that random bytes are unlikely to reach for any of `tries` patterns.

    For a Poisson count, P(at least n) <= expected ** n / n!.
    """
    count, chance = 1, tries * expected
    while chance > CHANCE:
        count += 1
        chance *= expected / count
    return count


def _hit(item: Identifier, count: int, place: Literal["header", "bytes"]) -> Hit:
    if isinstance(item, str):
        return Hit("name", item.encode(errors="replace").decode(), count, place)
    return Hit("mac" if len(item) == MAC_BYTES else "ip", format_address(item), count, place)


def _binary_forms(address: bytes) -> list[bytes]:
    if len(address) == MAC_BYTES:
        return [address, address[1:3] + b"\xff\xfe" + address[3:]]  # As in an EUI-64 address.
    if len(address) == IPV6_BYTES:
        return [address[:8], address[8:]]  # Either half identifies by itself.
    return [address]


@lru_cache(maxsize=1 << 14)
def _distinctive(address: bytes) -> tuple[bytes, ...]:
    return tuple(form for form in _binary_forms(address) if len(set(form)) >= DISTINCT_BYTES)


def _other_forms(item: Identifier) -> Iterator[bytes]:
    if isinstance(item, str):
        name = item.encode(errors="surrogateescape")
        yield name
        if b"." in name and max(map(len, labels := name.split(b"."))) < 64:
            yield b"".join(bytes([len(label)]) + label for label in labels)  # As DNS writes it.
        return
    if item not in _distinctive(item) and len(item) - item.count(0) >= LEAST_NONZERO_BYTES:
        yield item
    if len(item) != MAC_BYTES:
        yield format_address(item).encode()
    elif len(item) - item.count(0) >= LEAST_NONZERO_BYTES:
        texts = {item.hex(), item.hex(":"), item.hex("-")}
        yield from (text.encode() for text in texts | {text.upper() for text in texts})
