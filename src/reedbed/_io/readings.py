"""Sensor readings, one a row, from tables of any layout.

A long file is gone through twice: once for a digest, from which its layout is inferred, and once
for its readings. Reading whole takes the same steps over the same pieces as streaming does.
"""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import polars as pl

from reedbed._conventions.times import NANOSECONDS
from reedbed._core.arrays import Floats, Mask
from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io import frames
from reedbed._io.infer.digest import digest_of, sample_of
from reedbed._io.infer.roles import find_roles, has_own_headings
from reedbed._io.inputs import below_shared_folder, expand_paths
from reedbed._io.read import read_pieces
from reedbed._io.table import Table
from reedbed._io.unpivot import NAMELESS_DEVICE, Unpivoted, Unpivoter
from reedbed.files import Dialect, Layout

MOST_CLASHING_SHARE, FEWEST_CLASHES, CLASH_SAMPLE_ROWS = 0.2, 20, 5000
PLAIN_TIME = r"^(\d{4}-[\d-]+[T ][\d:.]+(Z|\+00:00)?|1\d{9,18})$"
EXTENSION = r"(?i)(\.[a-z]\w{0,6})?(\.gz)?$"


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
    parts, pool = [], Pool()
    for own in apart(sources, layout, dialect):
        for part in _open(*own, whole=True)[1]:
            parts.append(part)
            pool.add(part.frame, part.table.path)
    clock = pool.finish()
    tables = (part.frame.with_columns(part.frame["time"].cast(clock)) for part in parts)
    notes = dict.fromkeys(note for part in parts for note in part.table.notes)
    return Readings(pl.concat(tables, how="diagonal"), tuple(notes), tuple(parts))


class Input(NamedTuple):
    """One of the sources, with all that it takes to read it apart from the others."""

    source: frames.Source
    layout: Layout
    dialect: Dialect | None
    device: str = NAMELESS_DEVICE

    def stream(self) -> Iterator[Readings]:
        """In pieces that fit in memory. They should go through a `Pool`."""
        for part in _open(*self, whole=False)[1]:
            yield Readings(part.frame, part.table.notes, (part,))


def apart(
    sources: Any, layout: Layout | None, dialect: Dialect | None, jobs: Workers = 1
) -> list[Input]:
    given = _each_source(sources)
    if isinstance(jobs, Executor):  # Its workers may stand in another folder.
        given = [own.absolute() if isinstance(own, Path) else own for own in given]
    each = [Input(source, layout or Layout(), dialect) for source in given]
    devices = _devices_of(each, jobs)
    return [own._replace(device=name) for own, name in zip(each, devices, strict=True)]


@dataclass
class Pool:
    """What only the readings of all the inputs together can show. It keeps a sample of them."""

    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    paths: set[Path | None] = field(default_factory=set)

    def add(self, readings: pl.DataFrame, path: Path | None) -> None:
        """`readings` may be the sample of another pool."""
        both = [self.sample, _sampled(readings)] if self.paths else [_sampled(readings)]
        clocks = [cast("pl.Datetime", own["time"].dtype) for own in both]
        if len({clock.time_zone is None for clock in clocks}) > 1:
            cause = "some of the times have a zone and others have none"
            raise InputError(cause, "Give the zone of the latter with `Dialect.timezone`", path)
        finest = min((clock.time_unit for clock in clocks), key=NANOSECONDS.__getitem__)
        both = [own.cast({"time": pl.Datetime(finest, clocks[0].time_zone)}) for own in both]
        self.sample = _sampled(pl.concat(both, how="diagonal"))
        self.paths.add(path)

    def finish(self) -> pl.Datetime:
        """Refuse sensors that were taken for one, and return the type that holds every time."""
        _refuse_clashes(self.sample, next(iter(self.paths)) if len(self.paths) == 1 else None)
        return cast("pl.Datetime", self.sample["time"].dtype)


def _sampled(readings: pl.DataFrame) -> pl.DataFrame:
    return sample_of(Table(readings), ["time"], CLASH_SAMPLE_ROWS).cells


def _each_source(sources: Any) -> list[frames.Source]:
    given = sources if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InputError("no readings were given", "Name at least one file")
    return [
        found
        for source in given
        for found in (expand_paths(source) if isinstance(source, str | os.PathLike) else [source])
    ]


def _pieces(source: frames.Source, dialect: Dialect | None) -> Iterator[Table]:
    row = 1
    for piece in read_pieces(source, dialect):
        yield piece.with_cells(piece.with_index().cells, piece.numbers_of_rows(row))
        row += len(piece.cells)


def _open(
    source: frames.Source, layout: Layout, dialect: Dialect | None, device: str, *, whole: bool
) -> tuple[Unpivoted, Iterator[Unpivoted]]:
    """The readings of a source's digest, and then those of each piece."""
    pieces = _pieces(source, dialect)
    table, second = next(pieces), next(pieces, None)
    if second and _is_plain(table, layout):
        table, pieces = sample_of(table, ["time"]), chain(iter([table, second]), pieces)
    elif second and (whole or not Path(str(source)).is_file()):  # A pipe cannot be read again.
        held = [table, second, *pieces]
        table, pieces = digest_of(table, iter(held[1:]), layout), iter(held)
    elif second:
        table, pieces = digest_of(table, chain([second], pieces), layout), _pieces(source, dialect)
    roles = find_roles(table, layout)
    table.inferences.notes += roles.sentences(table.cells.columns)
    trial = Unpivoter(roles, device, layout.interval)
    digest = trial.unpivot(table, keeps_sorts=bool(second))
    if not len(digest.frame):
        raise table.error("none of the values is a number", "Name their column with `Layout.value`")
    if not second:
        table.inferences.notes += trial.remarks()
        return digest, iter([digest])
    return digest, _unpivoted(pieces, table, Unpivoter(roles, device, layout.interval, trial.sorts))


def _is_plain(first: Table, layout: Layout) -> bool:
    """Our own headings, over times and numbers that leave later rows nothing to settle."""
    top = first.rows(slice(1000))
    if not has_own_headings(top, layout) or not top.text("time").str.contains(PLAIN_TIME).all():
        return False
    return not top.text("value").cast(pl.Float64, strict=False).has_nulls()


def _unpivoted(pieces: Iterator[Table], digest: Table, turn: Unpivoter) -> Iterator[Unpivoted]:
    for piece, following in pairwise(chain(pieces, [None])):
        assert piece
        cells = pl.concat([digest.cells.clear(), piece.cells], how="diagonal_relaxed")
        part = turn.unpivot(digest.with_cells(cells, piece.row_numbers))
        digest.inferences.notes += [] if following else turn.remarks()
        yield part


def _refuse_clashes(sample: pl.DataFrame, path: Path | None) -> None:
    """Many different values for one sensor at one time are those of several, taken for one."""
    key = ["device", "kind", "time", "area"]
    if sample[key].hash_rows().n_unique() == len(sample):
        return
    different = sample.drop_nulls("value").unique([*key, "value"], maintain_order=True)
    clashes = different.filter(~pl.struct(key).is_first_distinct())
    if len(clashes) > max(MOST_CLASHING_SHARE * len(different), FEWEST_CLASHES):
        device, kind, time, _ = clashes[key].row(0)
        cause = f'"{kind}" of "{device}" has several values at {time}, and so do many others'
        fix = "Tell the sensors apart with `Layout.device` or `Layout.kind`, or check their files "
        fix += (
            "one by one; for a coarse clock, give `Layout.time` (date,clock) or `Layout.interval`"
        )
        raise InputError(cause, fix, path)


def _span_if_nameless(own: Input) -> tuple[int, int] | None:
    digest, _ = _open(*own, whole=False)
    times = digest.frame["time"].dt.epoch("ms").sort()
    return None if digest.roles.device else (times[0], times[-1])


def _devices_of(each: list[Input], jobs: Workers) -> list[str]:
    """Files that name no device get the shortest names that part those of the same time."""
    nameless, spans = [NAMELESS_DEVICE] * len(each), []
    if len(each) == 1 or not all(isinstance(o.source, Path) and o.source.is_file() for o in each):
        return nameless
    for some in (each[:1], each[1:]):  # The first alone usually settles it.
        for span in run_tasks(_span_if_nameless, some, jobs):
            if span is None:
                return nameless
            spans.append(span)
    below = below_shared_folder(Path(str(own.source)) for own in each)
    stems = [Path(re.sub(EXTENSION, "", str(path), count=1)) for path in below]
    for names in (
        nameless,
        [path.name.split(".")[0] for path in stems],
        [path.name for path in stems],
        [path.parent.as_posix() for path in stems if path.parent.name],
        [path.as_posix() for path in stems],
    ):
        # Exports that follow each other often share their ends, so a little overlap proves nothing.
        if len(names) == len(spans) and not any(
            one == other and 2 * (a[1] - b[0]) > min(a[1] - a[0], b[1] - b[0])
            for (one, a), (other, b) in pairwise(sorted(zip(names, spans, strict=True)))
        ):
            return names
    return [path.as_posix() for path in below]
