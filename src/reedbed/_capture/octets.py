"""Integers in and out of byte arrays, for kernels.

numba checks no bounds, so every read here does: past the end of its array it gives zero.
Writes are not checked; the builder sizes its buffer beforehand.
Indices are unsigned because only then does the compiler merge the bytes into one access.
"""

from numpy import int64, uint64

from reedbed._core.arrays import Octets
from reedbed._core.kernels import inlined


@inlined()
def get8(data: Octets, at: int) -> int:
    return _byte(data, at) if at < len(data) else 0


@inlined()
def get16(data: Octets, at: int) -> int:
    return _byte(data, at) << 8 | _byte(data, at + 1) if at + 2 <= len(data) else 0


@inlined()
def get32(data: Octets, at: int) -> int:
    if at + 4 > len(data):
        return 0
    high = _byte(data, at) << 24 | _byte(data, at + 1) << 16
    return high | _byte(data, at + 2) << 8 | _byte(data, at + 3)


@inlined()
def get64(data: Octets, at: int) -> int:
    """The top bit becomes the sign."""
    high = get32(data, at)
    return (high - (high >> 31 << 32)) << 32 | get32(data, at + 4)


@inlined()
def get16_little(data: Octets, at: int) -> int:
    return _byte(data, at) | _byte(data, at + 1) << 8 if at + 2 <= len(data) else 0


@inlined()
def get32_little(data: Octets, at: int) -> int:
    if at + 4 > len(data):
        return 0
    low = _byte(data, at) | _byte(data, at + 1) << 8
    return low | _byte(data, at + 2) << 16 | _byte(data, at + 3) << 24


@inlined()
def _byte(data: Octets, at: int) -> int:
    return int(int64(data[uint64(at)]))  # numba's int() alone would not widen it.


@inlined()
def clear(data: Octets, at: int, count: int) -> None:
    for place in range(count):
        data[uint64(at + place)] = 0


@inlined()
def put8(data: Octets, at: int, value: int) -> None:
    data[uint64(at)] = value & 0xFF


@inlined()
def put16(data: Octets, at: int, value: int) -> None:
    put8(data, at, value >> 8)
    put8(data, at + 1, value)


@inlined()
def put32(data: Octets, at: int, value: int) -> None:
    for place in range(4):
        put8(data, at + place, value >> 24 - 8 * place)


@inlined()
def put64(data: Octets, at: int, value: int) -> None:
    put32(data, at, value >> 32)
    put32(data, at + 4, value)


@inlined()
def put16_little(data: Octets, at: int, value: int) -> None:
    put8(data, at, value)
    put8(data, at + 1, value >> 8)


@inlined()
def put32_little(data: Octets, at: int, value: int) -> None:
    for place in range(4):
        put8(data, at + place, value >> 8 * place)
