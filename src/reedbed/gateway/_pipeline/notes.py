"""The operator's notes, read again whenever their file changes."""

import logging
import os
from pathlib import Path

import numpy as np

from reedbed._core.errors import InputError
from reedbed._io.frames import Source
from reedbed.files import Dialect
from reedbed.sensors._method import LATEST, NEVER
from reedbed.sensors._model import Model
from reedbed.sensors._notes.matching import Notes
from reedbed.sensors._notes.table import Note, NotesTable

log = logging.getLogger(__name__)


class WatchedNotes:
    """Malformed notes are refused at the start. Later, the last sound ones stay in force."""

    def __init__(self, source: Source, dialect: Dialect) -> None:
        self._source, self._dialect = source, dialect
        self._read_at = self._seen = self._version()
        self._unsaid: list[Note] | None = self._read()

    def news_for(self, model: Model) -> list[Note] | None:
        """All the notes, if they are not those that the model has."""
        before, self._seen = self._seen, self._version()
        if before == self._seen != self._read_at:  # Not at once: it may be half saved.
            self._read_at = self._seen
            try:
                self._unsaid = self._read()
            except InputError as error:
                log.error("the earlier notes still hold, since the new are unusable: %s", error)
        rows, self._unsaid = self._unsaid, None
        if rows is None or rows == model.notes.given:
            return None
        log.info("the notes have changed")
        if count := len(model.roster):
            ever = np.full(count, NEVER), np.full(count, LATEST)
            for sentence in Notes(rows).unmatched(model.roster, *ever):
                log.warning("%s", sentence)
        return rows

    def _read(self) -> list[Note]:
        return NotesTable(self._source, self._dialect).placed()

    def _version(self) -> tuple[int, int] | None:
        if not isinstance(self._source, str | os.PathLike):
            return None
        try:
            status = Path(self._source).stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
