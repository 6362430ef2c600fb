"""Finding and opening input files."""

import glob
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

from reedbed._core.errors import InputError

type PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"
GZIP_MAGIC = b"\x1f\x8b"
MAX_EXPANSION = 200  # Tables and captures shrink 3 to 50 times; a bomb, about 1,000.
FREE_EXPANSION_BYTES = 64 << 20


def expand_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Replace each folder or pattern by its files, sorted, leaving out hidden ones."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given:
        raise InputError("no input was given", "Name at least one file")
    return [file for path in given for file in _files_at(Path(path))]


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        pattern = f"{glob.escape(str(path))}/**"
    elif path.exists() or not set("*?[") & set(str(path)):
        return [path]
    else:
        pattern = str(path)
    matches = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (may be absolute)
    if files := sorted(match for match in matches if match.is_file()):
        return files
    raise InputError("no file is there", "Check the folder or pattern", path)


def too_expanded(packed_bytes: int, unpacked_bytes: int) -> bool:
    """Whether compressed data has grown beyond what any real file does."""
    return unpacked_bytes > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed_bytes


def expansion_error(path: PathLike) -> InputError:
    return InputError(
        f"it expands more than {MAX_EXPANSION} times, the limit for compressed files",
        "If you trust it, unpack it first",
        path,
    )


@contextmanager
def open_input(path: PathLike) -> Iterator[io.BufferedReader]:
    """Open a file, or standard input for "-", as bytes; gzip is unpacked whatever the name.

    Reading past the end of a gzip file that was cut short raises EOFError, after `read1` or
    `readinto1` has given every byte before the cut.
    """
    with ExitStack() as stack:
        if os.fspath(path) == STANDARD_INPUT:
            stream = cast("io.BufferedReader", sys.stdin.buffer)
        else:
            try:
                stream = stack.enter_context(Path(path).open("rb"))
            except OSError as error:
                raise InputError(str(error.strerror).lower(), "Check the path", path) from None
        if stream.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC):
            stream = io.BufferedReader(_Unpacked(stream, path))
        yield stream


class _Counted:
    """Counts the bytes read from a stream that may not be able to `tell`."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.count = 0

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.count += len(data)
        return data


class _Unpacked(io.RawIOBase):
    """The content of a gzip stream, up to the expansion limit."""

    def __init__(self, packed: io.BufferedReader, path: PathLike) -> None:
        self._packed = _Counted(packed)
        self._gzip = gzip.GzipFile(fileobj=cast("io.BufferedReader", self._packed), mode="rb")
        self._path = path
        self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._gzip.readinto1(buffer)
        except gzip.BadGzipFile, zlib.error:
            raise InputError(
                "the gzip data is damaged", "Copy the file again", self._path
            ) from None
        self._count += count
        if too_expanded(self._packed.count, self._count):
            raise expansion_error(self._path)
        return count
