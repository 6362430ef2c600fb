"""The order of events that loses nothing, and lets the screen learn from no reading twice.

A transaction is the readings that one step of the loop judged.

1. The broker confirms a transaction's verdicts.
2. The transaction goes into the journal, and the journal onto the disk.
3. The transaction's messages are acknowledged.

After a crash before step 2, the state is that from before the transaction, and the broker sends its
messages again: the verdicts may be published twice. After a crash between steps 2 and 3, the
journal's receipts show that the messages sent again need nothing but an acknowledgement.
"""

import logging
import time
from collections import deque
from itertools import takewhile
from typing import NamedTuple

from reedbed._io.stored import Contents
from reedbed.gateway._mqtt.connection import Connection
from reedbed.gateway._mqtt.session import Delivery, Session
from reedbed.gateway._state.folder import StateFolder
from reedbed.gateway._state.state import State

log = logging.getLogger(__name__)

FLUSH_PERIOD_S = 0.025  # One flush to disk serves all the transactions of this long.
DISK_RETRY_S = 1.0
SNAPSHOT_PERIOD_S = 300.0
LONGEST_JOURNAL_BYTES = 16 * 1024 * 1024


class Unacknowledged(NamedTuple):
    """A message that has been read and not yet acknowledged."""

    delivery: int
    packet_id: int
    connection: int
    weight: int  # What it counts for against the limit on uncommitted readings.


class Transaction(NamedTuple):
    published: int  # The connection's count, once this transaction's verdicts were handed to it.
    record: bytes | None
    snapshot: Contents | None
    finished: list[Unacknowledged]  # The messages that have no reading left to judge.


class Committer:
    def __init__(
        self, session: Session, publisher: Connection, folder: StateFolder, state: State
    ) -> None:
        self.uncommitted = 0
        self.disk_error: str | None = None
        self._session = session
        self._publisher = publisher
        self._folder = folder
        self._state = state
        self._unacknowledged: deque[Unacknowledged] = deque()
        self._transactions: deque[Transaction] = deque()
        self._next_flush = 0.0
        self._next_snapshot = time.monotonic() + SNAPSHOT_PERIOD_S
        self._journal_bytes = folder.journal_bytes  # As it will be when all transactions are in.

    @property
    def is_pending(self) -> bool:
        return bool(self._transactions)

    def hold(self, number: int, delivery: Delivery, weight: int) -> None:
        """Keep a message unacknowledged until a transaction covers all its readings."""
        message = Unacknowledged(number, delivery.packet_id, delivery.connection, weight)
        self._unacknowledged.append(message)
        self.uncommitted += weight

    def add(self, record: bytes | None, first_unjudged: float, *, last: bool = False) -> None:
        """Note what has just been judged and published, and up to which delivery it reaches."""
        finished = []
        while self._unacknowledged and self._unacknowledged[0].delivery < first_unjudged:
            finished.append(self._unacknowledged.popleft())
        if record or finished:
            snapshot = self._snapshot_if_due(len(record), last) if record else None
            self._transactions.append(
                Transaction(self._publisher.published, record, snapshot, finished)
            )

    def commit(self) -> None:
        """Store and acknowledge the transactions that the broker has confirmed."""
        cannot_wait = self._session.is_stalled and not self.disk_error
        if not self._transactions or (time.monotonic() < self._next_flush and not cannot_wait):
            return
        confirmed = self._publisher.confirmed
        ready = list(
            takewhile(lambda transaction: transaction.published <= confirmed, self._transactions)
        )
        if not (ready and self._store(ready)):
            return
        finished = [message for _ in ready for message in self._transactions.popleft().finished]
        self._session.acknowledge((message.packet_id, message.connection) for message in finished)
        self.uncommitted -= sum(message.weight for message in finished)

    def _snapshot_if_due(self, added_bytes: int, last: bool) -> Contents | None:
        self._journal_bytes += added_bytes
        is_due = time.monotonic() >= self._next_snapshot and not self.disk_error
        if not (last or is_due or self._journal_bytes >= LONGEST_JOURNAL_BYTES):
            return None
        self._journal_bytes, self._next_snapshot = 0, time.monotonic() + SNAPSHOT_PERIOD_S
        return self._state.snapshot()

    def _store(self, transactions: list[Transaction]) -> bool:
        snapshot = None
        records: list[bytes] = []
        for transaction in transactions:
            if transaction.snapshot:
                snapshot, records = transaction.snapshot, []
            elif transaction.record:
                records.append(transaction.record)
        try:
            if snapshot:
                self._folder.replace(snapshot)
            if records:
                self._folder.append(records)
        except OSError as error:
            if not self.disk_error:
                log.error("cannot save the state (%s): messages wait at the broker", error)
            self.disk_error, self._next_flush = str(error), time.monotonic() + DISK_RETRY_S
            return False
        if self.disk_error:
            log.info("the state is being saved again")
        self.disk_error, self._next_flush = None, time.monotonic() + FLUSH_PERIOD_S
        return True
