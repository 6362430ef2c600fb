"""The LZ4 frame format (lz4_Frame_format.md), read a block at a time.

cramjam unpacks only whole frames, in memory. So each block is handed to it as a frame of its own,
after a stored block that holds the earlier bytes to which it may refer.
"""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import cramjam
from xxhash import xxh32

MAGIC, SKIPPABLE = 0x184D2204, range(0x184D2A50, 0x184D2A60)
VERSION_1, INDEPENDENT_BLOCKS, BLOCK_CHECKSUMS = 0x40, 0x20, 0x10
CONTENT_SIZE, CONTENT_CHECKSUM, DICTIONARY = 8, 4, 1
STORED = 1 << 31  # In a block's length: it is not compressed.
LONGEST_BLOCK, WINDOW = 1 << 22, 1 << 16

Take = Callable[[int], bytes]


def blocks(stream: BinaryIO) -> Iterator[bytes]:
    """The content, in pieces. Raises EOFError if it was cut short, and ValueError if damaged."""

    def take(count: int) -> bytes:
        if len(data := stream.read(count)) < count:
            raise EOFError("the LZ4 data was cut short")
        return data

    while start := stream.read(1):
        magic = _number(start + take(3))
        if magic in SKIPPABLE:
            length = _number(take(4))
            for done in range(0, length, LONGEST_BLOCK):
                take(min(length - done, LONGEST_BLOCK))
        else:
            _require(magic == MAGIC)
            yield from filter(None, _frame(take))


def _frame(take: Take) -> Iterator[bytes]:
    flags, sizes = descriptor = take(2)
    descriptor += take(8 * bool(flags & CONTENT_SIZE) + 4 * bool(flags & DICTIONARY))
    _require(_header(descriptor).endswith(take(1)))
    header, history, content = _header(bytes([VERSION_1, sizes])), b"", xxh32()
    while length := _number(take(4)):
        _require(length % STORED <= LONGEST_BLOCK)
        packed = take(length % STORED)
        if flags & BLOCK_CHECKSUMS:
            _require(_number(take(4)) == xxh32(packed).intdigest())
        earlier = _word(STORED | len(history)) + history if history else b""
        frame = b"".join([header, earlier, _word(length), packed, _word(0)])
        try:
            both = memoryview(cramjam.lz4.decompress(frame))
        except cramjam.DecompressionError as error:
            raise ValueError(error) from None
        block = bytes(both[len(history) :])
        history = b"" if flags & INDEPENDENT_BLOCKS else bytes(both[-WINDOW:])
        content.update(block)
        yield block
    if flags & CONTENT_CHECKSUM:
        _require(_number(take(4)) == content.intdigest())


def _header(descriptor: bytes) -> bytes:
    return _word(MAGIC) + descriptor + bytes([xxh32(descriptor).intdigest() >> 8 & 0xFF])


def _word(number: int) -> bytes:
    return number.to_bytes(4, "little")


def _number(word: bytes) -> int:
    return int.from_bytes(word, "little")


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("the LZ4 data contradicts itself")
