"""A run's outputs, which take their names together or not at all.

Each is written in a scratch folder beside its place. When the run has ended well they are renamed,
one after another. A file that is replaced keeps a second name until all are in place, so that a
failure among the renames can be undone too.
"""

import os
import stat
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from threading import Event
from typing import NamedTuple

from reedbed._core.errors import InputError
from reedbed._core.scratch import scratch_folder

FLUSH_EVERY_S = 0.2


class Draft(NamedTuple):
    path: Path
    final: Path
    private: bool  # Readable by its owner alone.
    replaces: bool  # Whether a file that has the final name may go.


class Drafts:
    """The outputs of one run. With `at_once`, each takes its name as soon as it is whole."""

    def __init__(self, made: ExitStack, scratch: ExitStack, undo: ExitStack) -> None:
        self.at_once = False
        self._made, self._scratch, self._undo = made, scratch, undo
        self._folders: dict[Path, Path] = {}
        self._numbers = count()
        self._whole: deque[Draft] = deque()

    def new_path(self, name: str, beside: Path) -> Path:
        """Where to write a file that will be moved to `beside`, or below it."""
        if beside not in self._folders:
            self._folders[beside] = self._scratch.enter_context(scratch_folder(beside))
        own = self._folders[beside] / str(next(self._numbers))
        own.mkdir()
        return own / name

    def add(self, whole: Draft) -> None:
        self._whole.append(whole)
        if self.at_once:
            self.place()

    def make_folder(self, folder: Path) -> None:
        for missing in reversed([one for one in (folder, *folder.parents) if not one.exists()]):
            missing.mkdir(exist_ok=True)
            self._made.callback(_remove_if_empty, missing)

    def place(self) -> None:
        while self._whole:
            draft = self._whole.popleft()
            self.make_folder(draft.final.parent)
            if draft.final.exists():
                self._keep_old(draft)
            else:
                self._undo.callback(draft.final.unlink, missing_ok=True)
            draft.path.replace(draft.final)

    def _keep_old(self, draft: Draft) -> None:
        if not draft.replaces:
            cause = "another run made the file meanwhile"
            raise InputError(cause, "Run this one again", draft.final)
        mode = stat.S_IMODE(draft.final.stat().st_mode)
        old = draft.path.parent.with_suffix(".old")
        with suppress(PermissionError):  # Such as on FAT, which has no modes and no links.
            draft.path.chmod(mode & (0o700 if draft.private else 0o777))
        with suppress(OSError):
            os.link(draft.final, old)
            self._undo.callback(old.replace, draft.final)


_current: ContextVar[Drafts | None] = ContextVar("drafts", default=None)


@contextmanager
def together(*, alone: bool = False) -> Iterator[Drafts]:
    """Hold back outputs until the outermost such block has ended well; if `alone`, this one."""
    if not alone and (outer := _current.get()):
        yield outer
        return
    # A failure first restores the files, then drops the scratch, then the folders that were made.
    with ExitStack() as made, ExitStack() as scratch, ExitStack() as undo:
        drafts = Drafts(made, scratch, undo)
        if not alone:
            scratch.enter_context(_current.set(drafts))
        yield drafts
        drafts.place()
        undo.pop_all()
        made.pop_all()


@contextmanager
def flushed_meanwhile(descriptor: int) -> Iterator[None]:
    """Have the disk work while a large file is being made, and not only after it."""
    ended = Event()

    def flush() -> None:
        while not ended.wait(FLUSH_EVERY_S):
            os.fsync(descriptor)

    with ThreadPoolExecutor(1) as thread:
        flushing = thread.submit(flush)
        try:
            yield
        finally:
            ended.set()
    flushing.result()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
