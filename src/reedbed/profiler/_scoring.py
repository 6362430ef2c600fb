"""From a table or captures to the scores of each device.

Captures are scored piece by piece, and only each device's running means are kept, so memory does
not grow with them.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.table import Table
from reedbed._learning import grouping
from reedbed._learning.classes import Codes
from reedbed.profiler._classifier import GroupScores
from reedbed.profiler._model import Profiler
from reedbed.profiler._routers import forwarded_shares
lazy from reedbed.profiler._features.extraction import Extraction, notes_of

DEVICE_COLUMNS = ["capture", "mac"]
BATCH_BYTES = 1 << 20
PIECES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Scored:
    """Some groups of rows: what tells them apart, and what was found for each."""

    keys: pl.DataFrame
    scores: GroupScores
    forwarded: Floats  # The sum of the rows' `forwarded_shares`.
    groups: Codes  # The group of each row, or part, that these were made from.
    notes: tuple[str, ...] = ()


def score_table(table: Table, profiler: Profiler, columns: list[str]) -> Scored:
    """Group the rows by `columns`; with none, each row is a group."""
    if table.cells.is_empty():
        raise table.error("the table has no rows", "Give one with rows to identify")
    row_by_row = table.cells, np.arange(len(table.cells))
    keys, groups = grouping.number_groups(table, columns) if columns else row_by_row
    scores = profiler._classifier.score(profiler.encoding.transform(table), groups)
    return Scored(keys, scores, np.bincount(groups, forwarded_shares(table)), groups, table.notes)


def score_captures(paths: list[Path], profiler: Profiler, jobs: Workers) -> Scored:
    """A group is one device in one capture."""
    if profiler.recipe is None:
        raise InputError(
            "the profiler was trained on columns that a capture does not give",
            "Give it a table with those columns, or train on a table of traffic features",
        )
    score = partial(_score_batch, profiler)
    batches = [[Extraction(path, profiler.recipe) for path in some] for some in _batched(paths)]
    parts, finished = [], []
    with track("Identifying devices", total=len(batches)) as advance:
        for scored, extractions in run_tasks(score, batches, jobs):
            parts += scored
            finished += extractions
            advance(1)
    if not parts:
        cause = "no packet has a host's address"
        raise InputError(cause, "Give a capture of IP or Ethernet traffic", paths[0])
    return replace(pooled(parts, DEVICE_COLUMNS), notes=tuple(notes_of(finished)))


def pooled(parts: list[Scored], columns: list[str]) -> Scored:
    """Merge the groups that are equal in `columns`."""
    keys, groups = grouping.number_groups(Table(pl.concat(part.keys for part in parts)), columns)
    scores = GroupScores.pooled([part.scores for part in parts], groups)
    forwarded = np.bincount(groups, np.concatenate([part.forwarded for part in parts]))
    return Scored(keys, scores, forwarded, groups)


def _batched(paths: list[Path]) -> list[list[Path]]:
    """Small captures go together, since each call to the forest has a fixed cost."""
    sizes = np.cumsum([path.stat().st_size if path.is_file() else 0 for path in paths])
    batches = groupby(zip(sizes // BATCH_BYTES, paths, strict=True), key=itemgetter(0))
    return [[path for _, path in batch] for _, batch in batches]


def _score_batch(
    profiler: Profiler, extractions: list[Extraction]
) -> tuple[list[Scored], list[Extraction]]:
    pieces = (piece for extraction in extractions for piece in extraction.tables(jobs=1))
    parts: list[Scored] = []
    while several := list(islice(pieces, PIECES_AT_ONCE)):
        scored = score_table(Table(pl.concat(several)), profiler, DEVICE_COLUMNS)
        parts = [pooled([*parts, scored], DEVICE_COLUMNS)]
    return parts, extractions
