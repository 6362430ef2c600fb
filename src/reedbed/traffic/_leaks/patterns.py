"""Counting many byte strings in one pass over a capture's bytes.

A hash table maps four-byte pieces of the patterns, their anchors, to the patterns. The scan hashes
four bytes of the data, and compares in full only the patterns anchored there.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.octets import get32_little
from reedbed._capture.records import Records
from reedbed._core.arrays import Integers, Octets
from reedbed._core.borrowing import borrow
from reedbed._core.kernels import inlined, kernel

ANCHOR_BYTES = 4
LEAST_SLOT_BITS, SPARE_SLOT_BITS = 15, 4
HASH_MULTIPLIER = 0x9E3779B1
NUMBERS_BEFORE_A_FRAME = 16  # Its time and two lengths, in pcap and pcapng alike.
# pcapng's padding and trailer, and the next block's type, length and interface.
FRAMING_BETWEEN_BLOCKS = 19


class PatternCounter:
    """Counts byte strings of four bytes or more.

    Each pattern is anchored at its first `stride` offsets, so the scan can step by `stride`.
    """

    def __init__(self, patterns: Sequence[bytes]) -> None:
        lengths = np.fromiter(map(len, patterns), np.int64, len(patterns))
        self._stride = int(lengths.min(initial=8)) - ANCHOR_BYTES + 1
        self._joined = np.frombuffer(bytearray().join(patterns), np.uint8)
        self._bounds = np.concatenate([[0], lengths.cumsum()])
        anchors = len(patterns) * self._stride
        slot_bits = max(LEAST_SLOT_BITS, anchors.bit_length() + SPARE_SLOT_BITS)
        # A chained hash table. Anchors are numbered from 1, and 0 ends a chain.
        self._heads = np.zeros(1 << slot_bits, np.int32)
        self._links = np.zeros(anchors + 1, np.int32)
        _index(self._joined, self._bounds, self._stride, self._heads, self._links)

    def count(self, data: Octets, counts: Integers) -> None:
        """Add each pattern's occurrences in `data` to its count."""
        if len(counts):
            _count(data, self._joined, self._bounds, self._stride, self._heads, self._links, counts)


@inlined()
def _slot(data: Octets, at: int, slots: int) -> np.uint64:
    return np.uint64((get32_little(data, at) * HASH_MULTIPLIER >> 24) & (slots - 1))


@kernel
def _index(
    joined: Octets,
    bounds: Integers,
    stride: int,
    heads: NDArray[np.int32],
    links: NDArray[np.int32],
) -> None:
    for anchor in range(1, len(links)):
        pattern, shift = divmod(anchor - 1, stride)
        slot = _slot(joined, bounds[pattern] + shift, len(heads))
        links[anchor], heads[slot] = heads[slot], anchor


@kernel
def _count(
    data: Octets,
    joined: Octets,
    bounds: Integers,
    stride: int,
    heads: NDArray[np.int32],
    links: NDArray[np.int32],
    counts: Integers,
) -> None:
    data, joined = borrow(data), borrow(joined)
    at = 0
    while at + ANCHOR_BYTES <= len(data):
        anchor = heads[_slot(data, at, len(heads))]
        while anchor:
            pattern, shift = divmod(anchor - 1, stride)
            expected = joined[bounds[pattern] : bounds[pattern + 1]]
            counts[pattern] += _matches(data, at - shift, expected)
            anchor = links[anchor]
        at += stride


@inlined()
def _matches(data: Octets, start: int, pattern: Octets) -> bool:
    if start < 0 or start + len(pattern) > len(data):
        return False
    same = 0
    while same < len(pattern) and data[start + same] == pattern[same]:
        same += 1
    return same == len(pattern)


def outside_headers(data: Octets, rows: Records) -> Octets:
    """The payloads and metadata in a chunk of a capture, joined."""
    rest = np.empty(len(data), np.uint8)
    return rest[: _gather(data, rows, rest)]


@kernel
def _gather(data: Octets, rows: Records, rest: Octets) -> int:
    data, rest = borrow(data), borrow(rest)
    count = frame_end = 0
    for row in rows:
        between = data[frame_end : max(row.offset - NUMBERS_BEFORE_A_FRAME, 0)]
        if len(between) > FRAMING_BETWEEN_BLOCKS:
            count = _append(rest, count, between)
        frame_end = row.offset + row.stored
        count = _append(rest, count, data[row.offset + row.header_length : frame_end])
    if len(data) - frame_end > FRAMING_BETWEEN_BLOCKS:
        count = _append(rest, count, data[frame_end:])
    return count


@inlined()
def _append(rest: Octets, count: int, piece: Octets) -> int:
    room = rest[count:]
    for at in range(len(piece)):
        room[at] = piece[at]
    return count + len(piece)
