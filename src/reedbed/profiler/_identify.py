"""Naming each device in captures, or in a table.

Captures are scored piece by piece, and only each device's running means are kept, so memory does
not grow with them.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from reedbed._capture.detection import find_captures, is_capture
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted
from reedbed._io.frames import Frame, Source
from reedbed._io.inputs import PathLike, expand_paths
from reedbed._io.read import read_table
from reedbed._io.table import Table
from reedbed._io.write import claim_table, write_table
from reedbed._learning import grouping
from reedbed.files import Dialect
from reedbed.profiler._classifier import GroupScores
from reedbed.profiler._model import Profiler
lazy from reedbed.profiler._features.extraction import Extraction

UNKNOWN = "unknown"
DEVICE_COLUMNS = ["capture", "mac"]
VERDICT_COLUMNS = ("identified", "confidence", "closest", "strangeness")
BATCH_BYTES = 1 << 20
PIECES_AT_ONCE = 16


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Result):
    """The name of each device, or of each row.

    Attributes:
        table: A row for each device or, where rows were not grouped, the input's rows. It ends in
            the columns of `verdicts`, and is the kind of table that was given.
        verdicts: `identified` (a class, or "unknown"), `confidence` (the share of the votes that
            went to `closest`), `closest`, and `strangeness` (unknown above 1).
        devices: `table` as a polars frame, or None where rows were not grouped.
        output: Where `table` was written, if anywhere.
        notes: How the input was understood, where that was not plain.
    """

    table: Frame
    verdicts: pl.DataFrame
    devices: pl.DataFrame | None
    output: Path | None
    notes: tuple[str, ...]

    def _counts(self) -> pl.DataFrame:
        counts = self.verdicts.group_by("identified").agg(
            pl.col("confidence").mean(), rows=pl.len()
        )
        return counts.sort("rows", "identified", descending=[True, False])

    def summary(self) -> dict[str, Any]:
        return {
            "output": self.output and str(self.output),
            "judged": len(self.verdicts),
            "counts": dict(self._counts().select("identified", "rows").iter_rows()),
            "devices": None if self.devices is None else self.devices.to_dicts(),
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        unknown = int((self.verdicts["identified"] == UNKNOWN).sum())
        judged = counted(len(self.verdicts), "row" if self.devices is None else "device")
        rest = f"; {unknown:,} resembled nothing that the profiler has seen" if unknown else ""
        return [f"Named {len(self.verdicts) - unknown:,} of {judged}{rest}.", *self.notes]

    def listing(self) -> pl.DataFrame:
        if self.devices is None:
            return self._counts()
        one_capture = "capture" in self.devices and self.devices["capture"].n_unique() == 1
        return self.devices.select(pl.exclude("strangeness", *["capture"][:one_capture]))


class _Scored(NamedTuple):
    keys: pl.DataFrame
    scores: GroupScores
    notes: tuple[str, ...] = ()


def identify(
    source: Source | Iterable[PathLike],
    *,
    model: Profiler | PathLike,
    output: PathLike | None = None,
    group: str | None = None,
    unknown_above: float = 1.0,
    force: bool = False,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Identification:
    """Name each device in one or more captures, or in a table.

    Args:
        source: Captures, folders or patterns of them, or one table.
        model: A profiler, or its file.
        output: Where to write the table of names, if anywhere.
        group: A column whose equal values mark the rows of one device. By default `capture` and
            `mac`, if there is a `mac`; otherwise rows are named one by one.
        unknown_above: The strangeness above which a device is unknown. Less catches more
            strangers and names fewer known devices; infinity names everything.
        force: Replace `output` if it exists.
        jobs: Threads, or an executor; by default, every core.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        A class or "unknown" for each, with a confidence.

    Raises:
        InputError: An input cannot be read or lacks the profiler's columns, or `output` cannot
            be written.

    Example:
        >>> from reedbed import profiler, traffic
        >>> table = traffic.features("home.pcap", names="names.csv").table
        >>> model = profiler.train(table, label="device").profiler
        >>> found = profiler.identify("home.pcap", model=model).devices
        >>> found.filter(mac="02:00:00:00:00:01")["identified"].item()
        'camera'
    """
    if not unknown_above > 0:
        raise InputError(f"`unknown_above` is {unknown_above}", "Give a number above 0, such as 1")
    given = _paths_of(source)
    paths = expand_paths(given) if given else []
    destination = None if output is None else claim_table(output, [*paths, model], force)
    profiler = model if isinstance(model, Profiler) else Profiler.load(model)
    table = None
    if any(map(is_capture, paths)):
        scored = _score_captures(find_captures(given), profiler, jobs)
    elif len(paths) > 1:
        raise InputError("several files were given, and none is a capture", "Give one table")
    else:
        table = read_table(paths[0] if paths else cast("Source", source), dialect)
        scored = _score_table(table, profiler, grouping.grouping_columns(table, group))
    verdicts = _verdicts(scored.scores, profiler, unknown_above)
    by_row = table is not None and scored.keys is table.cells
    rows = [] if by_row else [pl.Series("rows", scored.scores.rows)]
    frame = _without_clashes(scored.keys).with_columns(*rows, *verdicts)
    if destination is not None:
        write_table(frame, destination)
    return Identification(
        table=frame if table is None else table.like_input(frame),
        verdicts=verdicts,
        devices=None if by_row else frame,
        output=None if destination is None else destination.path,
        notes=scored.notes,
    )


def verdict_columns(headings: Iterable[str]) -> list[str]:
    """The columns that `identify` added, if the table came from it."""
    return list(VERDICT_COLUMNS) if set(VERDICT_COLUMNS) <= set(headings) else []


def _paths_of(source: object) -> list[PathLike]:
    if isinstance(source, str | os.PathLike):
        return [source]
    return list(source) if isinstance(source, list | tuple) else []


def _without_clashes(keys: pl.DataFrame) -> pl.DataFrame:
    """Earlier verdicts are replaced, but a user's own `confidence`, say, must not be."""
    if verdict_columns(keys.columns):
        return keys
    return keys.rename({name: f"{name}_given" for name in VERDICT_COLUMNS}, strict=False)


def _score_table(table: Table, profiler: Profiler, columns: list[str]) -> _Scored:
    if table.cells.is_empty():
        raise table.error("the table has no rows", "Give one with rows to identify")
    row_by_row = table.cells, np.arange(len(table.cells))
    keys, groups = grouping.number_groups(table, columns) if columns else row_by_row
    scores = profiler._classifier.score(profiler.encoding.transform(table), groups)
    return _Scored(keys, scores, table.notes)


def _score_captures(paths: list[Path], profiler: Profiler, jobs: Workers) -> _Scored:
    if profiler.recipe is None:
        raise InputError(
            "the profiler was trained on columns that a capture does not give",
            "Give it a table with those columns, or train on a table of traffic features",
        )
    score = partial(_score_batch, profiler)
    batches = [[Extraction(path, profiler.recipe) for path in some] for some in _batched(paths)]
    parts, notes = [], []
    with track("Identifying devices", total=len(batches)) as advance:
        for scored, more_notes in run_tasks(score, batches, jobs):
            parts += scored
            notes += more_notes
            advance(1)
    if not parts:
        cause = "no packet has a host's address"
        raise InputError(cause, "Give a capture of IP or Ethernet traffic", paths[0])
    return _merged(parts)._replace(notes=tuple(notes))


def _batched(paths: list[Path]) -> list[list[Path]]:
    """Small captures go together, since each call to the forest has a fixed cost."""
    sizes = np.cumsum([path.stat().st_size if path.is_file() else 0 for path in paths])
    batches = groupby(zip(sizes // BATCH_BYTES, paths, strict=True), key=itemgetter(0))
    return [[path for _, path in batch] for _, batch in batches]


def _score_batch(
    profiler: Profiler, extractions: list[Extraction]
) -> tuple[list[_Scored], list[str]]:
    pieces = (piece for extraction in extractions for piece in extraction.tables(jobs=1))
    parts: list[_Scored] = []
    while several := list(islice(pieces, PIECES_AT_ONCE)):
        scored = _score_table(Table(pl.concat(several)), profiler, DEVICE_COLUMNS)
        parts = [_merged([*parts, scored])]
    return parts, [note for extraction in extractions for note in extraction.notes]


def _merged(parts: list[_Scored]) -> _Scored:
    every_key = Table(pl.concat(part.keys for part in parts))
    keys, groups = grouping.number_groups(every_key, DEVICE_COLUMNS)
    return _Scored(keys, GroupScores.pooled([part.scores for part in parts], groups))


def _verdicts(scores: GroupScores, profiler: Profiler, unknown_above: float) -> pl.DataFrame:
    judged = pl.DataFrame(
        {
            "confidence": scores.probabilities.max(axis=1).round(3),
            "closest": pl.Series(profiler.names).gather(scores.probabilities.argmax(axis=1)),
            "strangeness": profiler._classifier.strangeness(scores).round(3),
        }
    )
    name = pl.when(pl.col("strangeness") > unknown_above).then(pl.lit(UNKNOWN)).otherwise("closest")
    return judged.select(name.alias("identified"), pl.all())
