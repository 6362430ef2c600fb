"""The order of events that loses nothing and teaches nothing twice.

1. The broker confirms a batch's verdicts.
2. The batch goes into the journal, and the journal onto the disk.
3. The batch's messages are acknowledged.

After a crash before step 2, the state is that from before the batch, and the broker sends its
messages again: the verdicts may be published twice. After a crash between steps 2 and 3, the
journal's receipts show that the messages sent again need nothing but an acknowledgement.
"""

import logging
import time
from collections import deque
from itertools import takewhile
from typing import NamedTuple

from reedbed._io.stored import Contents
from reedbed.gateway._mqtt.session import Session
from reedbed.gateway._state.folder import StateFolder
from reedbed.gateway._state.recovery import Memory

log = logging.getLogger(__name__)

FLUSH_PERIOD_S = 0.025  # One flush to disk serves all the batches of this long.
DISK_RETRY_S = 1.0
SNAPSHOT_PERIOD_S = 300.0
LONGEST_JOURNAL_BYTES = 16 * 1024 * 1024


class Held(NamedTuple):
    """A message that has been read and not yet acknowledged."""

    delivery: int
    packet_id: int
    connection: int
    weight: int  # What it counts for against the limit on unsettled readings.


class Batch(NamedTuple):
    published: int  # The link's count, once this batch's verdicts were handed to it.
    record: bytes | None
    snapshot: Contents | None
    finished: list[Held]  # The messages that have no reading left to judge.


class Settlement:
    def __init__(self, session: Session, folder: StateFolder, memory: Memory) -> None:
        self.unsettled = 0
        self.disk_trouble: str | None = None
        self._session = session
        self._folder = folder
        self._memory = memory
        self._held: deque[Held] = deque()
        self._batches: deque[Batch] = deque()
        self._next_flush = 0.0
        self._next_snapshot = time.monotonic() + SNAPSHOT_PERIOD_S
        self._journal_bytes = folder.journal_bytes  # As it will be when all batches are in.

    @property
    def is_pending(self) -> bool:
        return bool(self._batches)

    def hold(self, message: Held) -> None:
        self._held.append(message)
        self.unsettled += message.weight

    def add_batch(self, record: bytes | None, first_unjudged: float, *, last: bool = False) -> None:
        """Note what has just been judged and published, and up to which delivery it reaches."""
        finished = []
        while self._held and self._held[0].delivery < first_unjudged:
            finished.append(self._held.popleft())
        if record or finished:
            snapshot = self._snapshot_if_due(len(record), last) if record else None
            self._batches.append(Batch(self._session.published, record, snapshot, finished))

    def settle(self) -> None:
        """Store and acknowledge the batches that the broker has confirmed."""
        if not self._batches or time.monotonic() < self._next_flush:
            return
        confirmed = self._session.confirmed
        ready = list(takewhile(lambda batch: batch.published <= confirmed, self._batches))
        if not (ready and self._store(ready)):
            return
        for batch in ready:
            self._batches.popleft()
            for message in batch.finished:
                self._session.acknowledge(message.packet_id, message.connection)
                self.unsettled -= message.weight

    def _snapshot_if_due(self, added_bytes: int, last: bool) -> Contents | None:
        self._journal_bytes += added_bytes
        is_due = time.monotonic() >= self._next_snapshot and not self.disk_trouble
        if not (last or is_due or self._journal_bytes >= LONGEST_JOURNAL_BYTES):
            return None
        self._journal_bytes, self._next_snapshot = 0, time.monotonic() + SNAPSHOT_PERIOD_S
        return self._memory.snapshot()

    def _store(self, batches: list[Batch]) -> bool:
        snapshot = None
        records: list[bytes] = []
        for batch in batches:
            if batch.snapshot:
                snapshot, records = batch.snapshot, []
            elif batch.record:
                records.append(batch.record)
        try:
            if snapshot:
                self._folder.replace(snapshot)
            if records:
                self._folder.append(records)
        except OSError as error:
            if not self.disk_trouble:
                log.error("cannot save the state (%s): messages wait at the broker", error)
            self.disk_trouble, self._next_flush = str(error), time.monotonic() + DISK_RETRY_S
            return False
        if self.disk_trouble:
            log.info("the state is being saved again")
        self.disk_trouble, self._next_flush = None, time.monotonic() + FLUSH_PERIOD_S
        return True
