"""The state folder: a snapshot, and a journal of what has been judged since.

A snapshot replaces the last one in a single rename, and names the journal that follows it. So the
process may die at any instant, and the folder still holds one consistent past.
"""

import logging
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from reedbed._core.errors import InputError
from reedbed._core.scratch import clear_abandoned
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination
from reedbed._io.stored import Contents, StoredFormat

log = logging.getLogger(__name__)

FORMAT = StoredFormat("gateway state", version=2)
SNAPSHOT = "snapshot.npz"
FRAME = struct.Struct("<II")  # Before each record: its length and its CRC-32.
START_AFRESH = "Restore it from a backup, or move it away to start afresh"


class JournalError(InputError):
    """The snapshot is sound, but what followed it is not."""


class StateFolder:
    """A write that raises `OSError`, as on a full disk, changes nothing and may be tried again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal_bytes = 0
        self._generation = 0

    @property
    def _journal(self) -> Path:
        return self.path / f"journal-{self._generation}"

    def load(self) -> tuple[Contents, list[bytes]] | None:
        """Return the snapshot and the records after it, or None if the folder is new.

        A file that is absent or spoilt raises `InputError`, unless a crash explains it.
        """
        clear_abandoned(self.path)
        if not (self.path / SNAPSHOT).exists():
            # A first start that dies early leaves only an empty first journal.
            journals = self.path.glob("journal-[0-9]*")
            if any(one.name != "journal-1" or one.stat().st_size for one in journals):
                raise InputError(f"{SNAPSHOT} is missing", START_AFRESH)
            return None
        metadata, arrays = FORMAT.load(self.path / SNAPSHOT)
        self._generation = int(metadata.pop("journal"))
        fix = f"Restore the folder, or make {self._journal.name} empty to go on from the snapshot"
        if not self._journal.exists():
            raise JournalError(f"{self._journal.name} is missing", fix, self.path)
        written = self._journal.read_bytes()
        records = list(_whole_records(written))
        self.journal_bytes = sum(FRAME.size + len(record) for record in records)
        if self.journal_bytes < len(written):
            later = range(self.journal_bytes + 1, len(written))
            if any(_record_at(written, start) for start in later):
                cause = f"{self._journal.name} is damaged at byte {self.journal_bytes:,}"
                raise JournalError(cause, fix, self.path)
            log.warning("%s: dropped its last record, which is not whole", self._journal)
            os.truncate(self._journal, self.journal_bytes)
        return (metadata, arrays), records

    def append(self, records: Sequence[bytes]) -> None:
        framed = b"".join(FRAME.pack(len(one), zlib.crc32(one)) + one for one in records)
        with self._journal.open("r+b") as journal:
            journal.seek(self.journal_bytes)  # Over whatever a failed attempt left.
            journal.write(framed)
            journal.flush()
            os.fsync(journal.fileno())
        self.journal_bytes += len(framed)

    def replace(self, snapshot: Contents) -> None:
        """Store a snapshot, which takes the place of everything before it."""
        metadata, arrays = snapshot
        generation = self._generation + 1
        journal = self.path / f"journal-{generation}"
        journal.write_bytes(b"")
        FORMAT.save(Destination(self.path / SNAPSHOT), metadata | {"journal": generation}, arrays)
        _flush_names(self.path)
        self._generation, self.journal_bytes = generation, 0
        for superseded in {*self.path.glob("journal-[0-9]*")} - {journal}:
            superseded.unlink()


@contextmanager
def locked_state(path: PathLike) -> Iterator[StateFolder]:
    """Hold a state folder against other gateways. The system frees it if the process dies."""
    folder = Path(path)
    lock = FileLock(folder / "lock")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        fix = "Stop that one, or give each gateway its own `state`"
        raise InputError("another gateway holds this state folder", fix, folder) from None
    except FileExistsError, NotADirectoryError, PermissionError:
        fix = "Give `state` a folder that you can write"
        raise InputError("the state cannot be kept here", fix, folder) from None
    try:
        yield StateFolder(folder)
    finally:
        lock.release()


def _whole_records(written: bytes) -> Iterator[bytes]:
    start = 0
    while record := _record_at(written, start):
        yield record
        start += FRAME.size + len(record)


def _record_at(written: bytes, start: int) -> bytes:
    """Empty unless a whole record with the right checksum starts there."""
    body = start + FRAME.size
    length, checksum = FRAME.unpack_from(written, start) if body <= len(written) else (0, 0)
    record = written[body : body + length] if body + length <= len(written) else b""
    return record if zlib.crc32(record) == checksum else b""


def _flush_names(folder: Path) -> None:
    """Make a rename outlast a power cut. Windows cannot open a folder for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
