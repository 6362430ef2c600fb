"""Finding and opening input files."""

import glob
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

from reedbed._core.errors import InputError
from reedbed._core.unpacking import MAGIC_LENGTH, compression_of, unpack

type PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"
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
    matches = map(Path, glob.iglob(pattern, recursive=True))  # noqa: PTH207 (may be absolute)
    if files := sorted(filter(Path.is_file, _without_loops(matches, path))):
        return files
    raise InputError("no file is there", "Check the folder or pattern", path)


def _without_loops(matches: Iterable[Path], given: Path) -> Iterator[Path]:
    """A link back to a folder above it would give the same files again and again."""
    fixed = next(place for place in (given, *given.parents) if place.is_dir()).parents
    real = cache(Path.resolve)
    for match in matches:
        folders = [real(above) for above in match.parents if above not in fixed]
        if len(set(folders)) < len(folders):
            raise InputError("a symbolic link loops back on itself", "Remove it", match.parent)
        yield match


def below_shared_folder(paths: Iterable[Path]) -> list[Path]:
    """Each path from the deepest folder that holds them all. Links are not followed."""
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(shared) for path in whole]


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
    """Open a file, or standard input for "-", as bytes; unpacked, whatever its name.

    Reading past the end of a packed file that was cut short raises EOFError, after `read1` or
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
        if compression := compression_of(stream.peek(MAGIC_LENGTH)):
            stream = io.BufferedReader(_Unpacked(stream, compression, path))
        yield stream


class _Unpacked(io.RawIOBase):
    """The content of a compressed stream, up to the expansion limit."""

    def __init__(self, packed: io.BufferedReader, compression: str, path: PathLike) -> None:
        def read(size: int) -> bytes:  # A pipe cannot `tell` how much was read.
            self._packed_count += len(data := packed.read(size))
            return data

        self._pieces = unpack(compression, cast("BinaryIO", SimpleNamespace(read=read)))
        self._compression, self._path, self._piece = compression, path, io.BytesIO()
        self._packed_count = self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._piece.readinto(buffer):
            return count
        try:
            self._piece = io.BytesIO(piece := next(self._pieces, b""))
        except ValueError:
            cause = f"the {self._compression} data is damaged"
            raise InputError(cause, "Copy the file again", self._path) from None
        self._count += len(piece)
        if too_expanded(self._packed_count, self._count):
            raise expansion_error(self._path)
        return self._piece.readinto(buffer)
