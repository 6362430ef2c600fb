"""One table from many captures, in their order, with none of them whole in memory.

Each capture is read by one worker. A worker that finishes before its turn leaves its rows in
temporary files beside the output, where a cluster's workers can write too.
"""

import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Protocol

import polars as pl

from reedbed._core.progress import track
from reedbed._core.scratch import scratch_folder
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.outputs import Destination
from reedbed._io.write import table_writer

MOST_HELD_BYTES = 1 << 20  # Of one capture's rows, while earlier captures are being written.


class Tabulator(Protocol):
    """Turns one capture into pieces of a table, and keeps count of what it read."""

    def tables(self, jobs: Workers) -> Iterator[pl.DataFrame]: ...


def pieces_in_order[AnyTabulator: Tabulator](
    tabulators: list[AnyTabulator], destination: Destination | None, jobs: Workers
) -> Iterator[pl.DataFrame]:
    """Each of `tabulators` is replaced by the one that did the work, perhaps in another process."""
    if len(tabulators) == 1:
        with track("Reading the capture"):
            yield from tabulators[0].tables(jobs)
        return
    with ExitStack() as stack:
        folder = None
        if destination:
            beside = destination.path.resolve().parent
            folder = stack.enter_context(scratch_folder(beside))
        advance = stack.enter_context(track("Reading captures", total=len(tabulators)))
        finished = run_tasks(partial(_tabulate, folder), tabulators, jobs)
        for number, (tabulator, pieces) in enumerate(finished):
            tabulators[number] = tabulator
            for piece in pieces:
                if isinstance(piece, Path):
                    yield pl.read_ipc(piece.read_bytes())
                    piece.unlink()
                else:
                    yield piece
            advance(1)


def write_or_join(
    pieces: Generator[pl.DataFrame], destination: Destination | None
) -> pl.DataFrame | None:
    """The whole table, unless it goes to `destination`. If `pieces` raises, no file is left."""
    if destination is None:
        return pl.concat(pieces)
    with closing(pieces), table_writer(destination) as write:
        for piece in pieces:
            write(piece)
    return None


def _tabulate[AnyTabulator: Tabulator](
    folder: Path | None, tabulator: AnyTabulator
) -> tuple[AnyTabulator, list[pl.DataFrame | Path]]:
    pieces: list[pl.DataFrame | Path] = []
    size = 0.0
    for piece in tabulator.tables(jobs=1):
        size += piece.estimated_size()
        if folder is None or size <= MOST_HELD_BYTES:
            pieces.append(piece)
            continue
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            piece.write_ipc(file.file, compression="lz4")
        pieces.append(Path(file.name))
    return tabulator, pieces
