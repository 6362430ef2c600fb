"""The two ends of a streamed check, as tasks: one input into the spool, and its verdicts out."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.outputs import Destination
from reedbed._io.readings import Input, Pool
from reedbed._io.write import table_writer
from reedbed.sensors._batch.blocks import SeriesCounts
from reedbed.sensors._batch.columns import Columns
from reedbed.sensors._batch.spool import JudgedPiece, Spooled
from reedbed.sensors._method import Judgement, Name, Roster
from reedbed.sensors._tables import decode, encode, verdict_table


class _Stored(NamedTuple):
    """One input, whose series are numbered by their place in `names`."""

    pieces: list[Columns]
    names: list[Name]
    found: SeriesCounts
    pool: Pool
    notes: tuple[str, ...]
    headings: dict[str, pl.DataFrame]
    """All the columns of each cleaning, with no rows."""


def _store(task: tuple[Input, Path, Collection[str]]) -> _Stored:
    source, path, cleanings = task
    roster, pieces, found = Roster(), list[Columns](), SeriesCounts.none()
    pool, notes = Pool(), dict[str, None]()
    headings = dict.fromkeys(cleanings, pl.DataFrame())
    for piece in source.stream():
        pool.add(piece.frame, piece.parts[0].table.path)
        batch = encode(piece.frame, roster)
        pieces.append(Columns.write(path.with_name(f"{path.name},{len(pieces)}"), batch))
        numbers = np.arange(len(roster), dtype=np.int32)
        found = found.plus(SeriesCounts.of(batch, len(roster)), numbers)
        notes |= dict.fromkeys(piece.notes)
        for role, earlier in headings.items():
            nothing = np.zeros(len(piece.frame))
            own = piece.replaced(nothing > 0, nothing if role == "filled" else None)
            headings[role] = under(earlier, own.clear())
    return _Stored(pieces, roster.names, found, pool, tuple(notes), headings)


class Read(NamedTuple):
    """All the inputs, whose series are numbered by `spelt`."""

    inputs: list[Spooled]
    spelt: Roster
    found: SeriesCounts
    clock: pl.Datetime
    notes: tuple[str, ...]
    headings: dict[str, pl.DataFrame]


def store_all(
    sources: Sequence[Input], folder: Path, cleanings: Collection[str], jobs: Workers
) -> Read:
    inputs, spelt, found, pool = [], Roster(), SeriesCounts.none(), Pool()
    notes, headings = dict[str, None](), dict.fromkeys(cleanings, pl.DataFrame())
    tasks = ((source, folder / str(at), cleanings) for at, source in enumerate(sources))
    with track("Reading", total=len(sources) if len(sources) > 1 else None) as advance:
        for own in run_tasks(_store, tasks, jobs):
            numbers = np.array([spelt.number(*name) for name in own.names], np.int32)
            inputs.append(Spooled(own.pieces, numbers))
            pool.add(own.pool.sample, *own.pool.paths)
            found, notes = found.plus(own.found, numbers), notes | dict.fromkeys(own.notes)
            headings = {role: under(headings[role], own.headings[role]) for role in headings}
            advance(1)
    return Read(inputs, spelt, found, pool.finish(), tuple(notes), headings)


def under(headings: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([headings, table], how="diagonal_relaxed")


class Verdicts(NamedTuple):
    """Those of one input, still in the spool."""

    pieces: list[JudgedPiece]
    names: list[Name]
    clock: pl.Datetime
    contexts: Sequence[str]

    def tables(self) -> Iterator[tuple[Judgement, pl.DataFrame]]:
        roster = Roster(self.names)
        for piece in self.pieces:
            batch, judgement = piece.read()
            readings = decode(batch, roster, self.clock)
            yield judgement, verdict_table(readings, judgement, self.contexts)


def write_part(task: tuple[Verdicts, Destination]) -> None:
    verdicts, to = task
    with table_writer(to) as write:
        for _, table in verdicts.tables():
            write(table)
