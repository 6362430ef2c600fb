"""Compressed formats, told by their first bytes and unpacked a piece at a time."""

import gzip
import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO
lazy from compression import zstd

lazy from reedbed._core import lz4

MAGICS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a skippable frame.
    "LZ4": rb"\x04\x22\x4d\x18",
}
MAGIC_LENGTH, PIECE_BYTES = 4, 1 << 18


def compression_of(start: bytes) -> str | None:
    return next((name for name, magic in MAGICS.items() if re.match(magic, start)), None)


def unpack(compression: str, stream: BinaryIO) -> Iterator[bytes]:
    """Raises EOFError after the last piece if it was cut short, and ValueError if damaged."""
    if compression == "LZ4":
        yield from lz4.blocks(stream)
        return
    try:
        with (gzip.open if compression == "gzip" else zstd.open)(stream) as file:
            yield from iter(partial(file.read1, PIECE_BYTES), b"")
    except (gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        raise ValueError(error) from None
