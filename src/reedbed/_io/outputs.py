"""Output files that appear whole or not at all."""

import gzip
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from reedbed._core.drafts import Draft, flushed_meanwhile, together
from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike

GZIP_LEVEL = 3  # Within a tenth of the smallest size, several times sooner.


@dataclass(frozen=True)
class Destination:
    """A path that is safe to write. Those from `claim` wait for the run's other outputs."""

    path: Path
    private: bool = False
    replaces: bool = True
    claimed: bool = False

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def extension(self) -> str:
        """The extension that picks the format: ".csv" for "a.CSV.gz"."""
        return Path(self.path.stem if self.gzipped else self.path).suffix.lower()

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Give an empty hidden file that takes the real name only if the block ends well."""
        final = self.path.resolve()
        with together(alone=not self.claimed) as drafts:
            draft = drafts.new_path(final.name, final.parent)
            draft.touch(mode=0o600 if self.private else 0o666)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())  # Some file systems report a full disk only now.
            drafts.add(Draft(draft, final, self.private, self.replaces))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Like `staged`, as a stream, which is compressed if the name ends in ".gz"."""
        with self.staged() as draft, draft.open("wb") as stream, flushed_meanwhile(stream.fileno()):
            if not self.gzipped:
                yield stream
                return
            # With no name and no time, the gzip header says nothing about the author.
            with gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0) as packed:
                yield cast("BinaryIO", packed)


def claim(
    path: PathLike, inputs: Iterable[object] = (), force: bool = False, *, private: bool = False
) -> Destination:
    """Check, before any work is done, that `path` may be written.

    Those of `inputs` that are paths are never replaced, even with `force`. A `private` file is
    readable by its owner alone.
    """
    target = Path(path)
    try:
        final = Path(os.path.realpath(target, strict=os.path.ALLOW_MISSING))
    except OSError as error:
        raise InputError(str(error.strerror).lower(), "Check the path", target) from None
    if target.exists():
        sources = (Path(given) for given in inputs if isinstance(given, str | os.PathLike))
        if any(source.exists() and source.samefile(target) for source in sources):
            raise InputError("the output would replace an input", "Choose another name", target)
        if not target.is_file():
            raise InputError("the output is a folder or a device", "Name a file", target)
        if not force:
            raise InputError("the file exists", "Choose another name, or pass `force=True`", target)
    if not final.parent.is_dir():
        raise InputError("the output's folder does not exist", "Create it first", target)
    if not os.access(final.parent, os.W_OK):
        raise InputError("the output's folder is read-only", "Choose another folder", target)
    return Destination(target, private, replaces=force, claimed=True)


@contextmanager
def all_or_none(targets: Sequence[Path], output: Path, force: bool) -> Iterator[list[Destination]]:
    """Give hidden files, for any process to write, that become `targets` if the run ends well."""
    beside = output.resolve() if output.is_dir() else output.resolve().parent
    with together() as drafts:
        hidden = {drafts.new_path(target.name, beside): target for target in targets}
        try:
            yield [Destination(path) for path in hidden]
        except InputError as error:
            if isinstance(error.path, Path):
                error.path = hidden.get(error.path, error.path)
            raise
        for path, target in hidden.items():
            drafts.add(Draft(path, target.resolve(), private=False, replaces=force))
