"""Sensor readings, one a row, from tables of any layout."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from reedbed._core.arrays import Floats, Mask
from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers
from reedbed._io import frames
from reedbed._io.infer.roles import Roles, find_roles
from reedbed._io.inputs import expand_paths
from reedbed._io.read import read_pieces, read_table
from reedbed._io.unpivot import NAMELESS_DEVICE, Unpivoted, unpivot
from reedbed.files import Dialect, Layout


@dataclass(frozen=True, eq=False)
class Readings:
    """`frame` has `time`, `area`, `device`, `kind`, `value` and any `context`, in input order."""

    frame: pl.DataFrame
    notes: tuple[str, ...]
    parts: tuple[Unpivoted, ...]

    def like_input(self, frame: pl.DataFrame) -> frames.Frame:
        """Return `frame` as the caller's kind of table, with their index if it has their rows."""
        return self.parts[0].table.like_input(frame)

    def replaced(self, bad: Mask, values: Floats | None = None) -> pl.DataFrame:
        """The input in its own layout, with `values` where `bad`, or else nothing.

        Both run along `frame`. NaN leaves a cell empty.
        """
        tables, start = [], 0
        for part in self.parts:
            rows = slice(start, start := start + len(part.frame))
            new = None if values is None else values[rows][bad[rows]]
            tables.append(part.replaced(pl.Series(bad[rows]), new))
        return pl.concat(tables, how="diagonal_relaxed")


def read_readings(
    sources: frames.Source | Sequence[frames.Source],
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Readings:
    """Read one or more tables, folders or patterns whole."""
    parts = tuple(_parts(sources, layout or Layout(), dialect, whole=True))
    frame = pl.concat([part.frame for part in parts], how="diagonal")
    notes = dict.fromkeys(note for part in parts for note in part.table.notes)
    return Readings(frame, tuple(notes), parts)


def stream_readings(
    sources: frames.Source | Sequence[frames.Source],
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Iterator[Readings]:
    """Read in pieces that fit in memory. A file's first piece settles how it is understood."""
    for part in _parts(sources, layout or Layout(), dialect, whole=False):
        yield Readings(part.frame, part.table.notes, (part,))


class ReadingsSource(NamedTuple):
    """One of the sources, with all that it takes to read it apart from the others."""

    source: frames.Source
    layout: Layout
    dialect: Dialect | None
    device: str

    def stream(self) -> Iterator[Readings]:
        for part in _source_parts(*self, whole=False):
            yield Readings(part.frame, part.table.notes, (part,))


def apart(
    sources: frames.Source | Sequence[frames.Source],
    layout: Layout | None,
    dialect: Dialect | None,
    jobs: Workers = 1,
) -> list[ReadingsSource]:
    each, layout = _each_source(sources), layout or Layout()
    by_file = len(each) > 1 and _are_one_file_a_device(each, layout, dialect)
    return [
        ReadingsSource(
            s, layout, dialect, Path(str(s)).name.split(".")[0] if by_file else NAMELESS_DEVICE
        )
        for s in each
    ]


def common_clock(clocks):
    return next(iter(clocks))[1]


def _each_source(sources: Any) -> list[frames.Source]:
    given = sources if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InputError("no readings were given", "Name at least one file")
    return [
        found
        for source in given
        for found in (expand_paths(source) if isinstance(source, str | os.PathLike) else [source])
    ]


def _parts(
    sources: Any, layout: Layout, dialect: Dialect | None, *, whole: bool
) -> Iterator[Unpivoted]:
    each = _each_source(sources)
    by_file = len(each) > 1 and _are_one_file_a_device(each, layout, dialect)
    clock = None
    for source in each:
        device = Path(str(source)).name.split(".")[0] if by_file else NAMELESS_DEVICE
        for part in _source_parts(source, layout, dialect, device, whole=whole):
            clock = clock or part.frame["time"].dtype
            yield part.with_time_type(clock)


def _source_parts(
    source: frames.Source, layout: Layout, dialect: Dialect | None, device: str, *, whole: bool
) -> Iterator[Unpivoted]:
    roles_by_headings: dict[tuple[str, ...], Roles] = {}
    rows_before = 0
    for piece in [read_table(source, dialect)] if whole else read_pieces(source, dialect):
        table = piece.with_index()
        headings = tuple(table.cells.columns)
        if headings not in roles_by_headings:
            roles_by_headings[headings] = find_roles(table, layout)
            for sentence in roles_by_headings[headings].sentences(table.cells.columns):
                table.note(sentence)
        yield unpivot(table, roles_by_headings[headings], device, layout.interval, rows_before)
        rows_before += len(table.cells)


def _are_one_file_a_device(
    sources: list[frames.Source], layout: Layout, dialect: Dialect | None
) -> bool:
    """Files that name no device are one device's, unless they cover the same time."""
    spans = []
    for source in sources:
        if not isinstance(source, Path) or not source.is_file():
            return False
        part = next(_source_parts(source, layout, dialect, NAMELESS_DEVICE, whole=False))
        if part.roles.device:
            return False
        seconds = part.frame["time"].dt.epoch("ms").sort()
        spans.append((seconds[0], seconds[-1]))
    # Exports that follow each other often share their ends, so a little overlap proves nothing.
    return any(
        2 * (a[1] - b[0]) > min(a[1] - a[0], b[1] - b[0]) for a, b in pairwise(sorted(spans))
    )
