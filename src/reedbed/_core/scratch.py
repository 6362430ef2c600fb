"""Hidden folders for work in progress, which do not outlast a killed run for long.

Each has a lock file beside it, which its run holds from before the folder is made until after it
is removed. The system frees the lock when a process dies. So a lock that can be taken marks an
abandoned folder, and whoever next works in that place removes it.
"""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import BaseFileLock, FileLock

NAME, TOKEN_BYTES = ".reedbed-{}.lock", 6


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """An empty folder that only its owner can read; by default, among the temporary files."""
    place = (within or Path(tempfile.gettempdir())).resolve()
    clear_abandoned(place)
    lock = FileLock(place / NAME.format(secrets.token_hex(TOKEN_BYTES)), thread_local=False)
    try:
        lock.acquire()
        _folder_of(lock).mkdir(mode=0o700)
        yield _folder_of(lock)
    finally:
        _remove(lock)


def clear_abandoned(place: Path) -> None:
    for lock in map(FileLock, place.glob(NAME.format("[0-9a-f]" * 2 * TOKEN_BYTES))):
        with suppress(OSError):  # It is in use, or is another user's.
            lock.acquire(timeout=0)
            _remove(lock)


def _folder_of(lock: BaseFileLock) -> Path:
    return Path(lock.lock_file).with_suffix("")


def _remove(lock: BaseFileLock) -> None:
    shutil.rmtree(_folder_of(lock), ignore_errors=True)
    lock.release()
    if not _folder_of(lock).exists():  # Or else the next run tries again.
        Path(lock.lock_file).unlink(missing_ok=True)
