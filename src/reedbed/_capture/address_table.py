"""Addresses as kernels see them: numbered while decoding, and looked up while building.

A header record holds a small number in place of each address, so a chunk's few distinct addresses
can be formatted or replaced once each, in Python, without touching its packets.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.addresses import IPV4_BYTES, IPV6_BYTES, MAC_BYTES
from reedbed._capture.octets import get16, get32, get64, put16, put32, put64
from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined

type AddressTable = NDArray[np.int64]
"""An open-addressed hash table. Its last row holds the number of entries as its POSITION."""
type Words = NDArray[np.int64]
"""The HIGH and LOW half of each address, as one big-endian number."""

HIGH, LOW, WIDTH, POSITION = range(4)
HASH_MULTIPLIER = 0x2545F4914F6CDD1D


def new_table(slots: int) -> AddressTable:
    """`slots` is a power of two."""
    return np.zeros((slots + 1, 4), np.int64)


def addresses_in(table: AddressTable) -> list[bytes]:
    entries = table[:-1][table[:-1, POSITION] != 0]
    entries = entries[np.argsort(entries[:, POSITION])]
    packed = entries[:, [HIGH, LOW]].astype(">i8").tobytes()
    ends = range(IPV6_BYTES, len(packed) + 1, IPV6_BYTES)
    widths = entries[:, WIDTH].tolist()
    return [b"", *(packed[end - width : end] for end, width in zip(ends, widths, strict=True))]


def as_words(addresses: Sequence[bytes]) -> Words:
    packed = b"".join([address.rjust(IPV6_BYTES, b"\0") for address in addresses])
    return np.frombuffer(packed, ">i8").astype(np.int64).reshape(-1, 2)


@inlined()
def is_half_full(table: AddressTable) -> bool:
    return bool(2 * table[-1, POSITION] > len(table))


@inlined()
def _position(table: AddressTable, width: int, high: int, low: int) -> int:
    """The address's number, from 1. A new address gets the next one."""
    last = len(table) - 1
    slot = ((high * HASH_MULTIPLIER ^ low) * HASH_MULTIPLIER >> 40) & (last - 1)
    while table[slot, POSITION]:
        if table[slot, LOW] == low and table[slot, HIGH] == high and table[slot, WIDTH] == width:
            return int(table[slot, POSITION])
        slot = (slot + 1) & (last - 1)
    table[last, POSITION] += 1
    table[slot, HIGH], table[slot, LOW], table[slot, WIDTH] = high, low, width
    table[slot, POSITION] = table[last, POSITION]
    return int(table[slot, POSITION])


@inlined()
def get_mac(frame: Octets, at: int, table: AddressTable) -> int:
    return _position(table, MAC_BYTES, 0, get16(frame, at) << 32 | get32(frame, at + 2))


@inlined()
def get_ipv4(frame: Octets, at: int, table: AddressTable) -> int:
    return _position(table, IPV4_BYTES, 0, get32(frame, at))


@inlined()
def get_ipv6(frame: Octets, at: int, table: AddressTable) -> int:
    return _position(table, IPV6_BYTES, get64(frame, at), get64(frame, at + 8))


@inlined()
def put_mac(frame: Octets, at: int, words: Words, position: int) -> None:
    put16(frame, at, words[position, LOW] >> 32)
    put32(frame, at + 2, words[position, LOW])


@inlined()
def put_ipv4(frame: Octets, at: int, words: Words, position: int) -> None:
    put32(frame, at, words[position, LOW])


@inlined()
def put_ipv6(frame: Octets, at: int, words: Words, position: int) -> None:
    put64(frame, at, words[position, HIGH])
    put64(frame, at + 8, words[position, LOW])
