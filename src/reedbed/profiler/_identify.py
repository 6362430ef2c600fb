"""Naming each device in captures, or in a table."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import polars as pl

from reedbed._capture.detection import find_captures, is_capture, skipped_notes
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted
from reedbed._io.frames import Frame, Source
from reedbed._io.inputs import PathLike, expand_paths
from reedbed._io.read import read_table
from reedbed._io.write import claim_table, write_table
from reedbed._learning import grouping
from reedbed._learning.classes import read_classes
from reedbed.files import Dialect
from reedbed.profiler._limit import describe_rates
from reedbed.profiler._model import Profiler
from reedbed.profiler._routers import ROUTER
from reedbed.profiler._scoring import DEVICE_COLUMNS, score_captures, score_table
from reedbed.profiler._truth import Comparison
from reedbed.profiler._verdicts import UNKNOWN, Judge


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Result):
    """The name of each device, or of each row.

    Attributes:
        table: A row for each device in each capture, or for each device if `per` was "device"; or,
            where rows were not grouped, the input's rows. It ends in the columns of `verdicts`, and
            is the kind of table that was given.
        verdicts: `identified` (a class, "unknown" or "router"), `confidence` (the share of the
            votes that went to `closest`), `closest`, and `strangeness`.
        devices: `table` as a polars frame, or None where rows were not grouped.
        by_device: One verdict for each device, from all its rows, or None where rows were not
            grouped. It counts the device's `captures`, and those `agreeing` with that verdict.
        confusion: With `truth`, a row for each pair of `truth` and `identified` in `table`: its
            `count`, whether the profiler has `known` that class, and whether the answer is `right`.
        expected_rates: What `Profiler.expected_rates` gives for the limit that was used.
        output: Where `table` was written, if anywhere.
        notes: How the input was understood, where that was not plain.
    """

    table: Frame
    verdicts: pl.DataFrame
    devices: pl.DataFrame | None
    by_device: pl.DataFrame | None
    confusion: pl.DataFrame | None
    expected_rates: dict[str, float] | None
    output: Path | None
    notes: tuple[str, ...]

    @property
    def accuracy(self) -> float | None:
        """With `truth`, the share of the labelled rows of `table` that are right."""
        return None if self.confusion is None else Comparison(self.confusion).rates()["accuracy"]

    def counts(self) -> pl.DataFrame:
        """How many `rows` of `table` were `identified` as what, with their mean `confidence`."""
        counts = self.verdicts.group_by("identified").agg(
            pl.col("confidence").mean(), rows=pl.len()
        )
        return counts.sort("rows", "identified", descending=[True, False])

    def summary(self) -> dict[str, Any]:
        summary = {
            "output": self.output and str(self.output),
            "judged": len(self.verdicts),
            "counts": dict(self.counts().select("identified", "rows").iter_rows()),
            "devices": None if self.devices is None else self.devices.to_dicts(),
            "by_device": None if self.by_device is None else self.by_device.to_dicts(),
            "expected_rates": self.expected_rates,
            "notes": list(self.notes),
        }
        if self.confusion is None:
            return summary
        return (
            summary | Comparison(self.confusion).rates() | {"confusion": self.confusion.to_dicts()}
        )

    def describe(self) -> list[str]:
        judged = self.verdicts if self.by_device is None else self.by_device
        unit = "row" if self.by_device is None else "device"
        unnamed = judged.filter(pl.col("identified") != pl.col("closest"))["identified"]
        unknown, routers = unnamed.eq(UNKNOWN).sum(), unnamed.eq(ROUTER).sum()
        parts = [f"Named {len(judged) - len(unnamed):,} of {counted(len(judged), unit)}"]
        if unknown:
            parts.append(f"{unknown:,} resembled nothing that the profiler has seen")
        if routers:
            parts.append(f"{routers:,} forwarded others' traffic, as a router does")
        sentences = [f"{'; '.join(parts)}."]
        if len(self.verdicts) > len(judged):
            unit = "recording"
            sentences.append(
                f"They make {len(self.verdicts):,} recordings, each of one device in one capture. "
                'For a table with one row a device, pass `per="device"`.'
            )
        if self.confusion is not None:
            sentences.append(Comparison(self.confusion).describe(unit))
        elif self.expected_rates:
            rates = describe_rates(self.expected_rates)
            sentences.append(f"{rates} `unknown_above` trades one for the other.")
        return [*sentences, *self.notes]

    def listing(self) -> pl.DataFrame:
        if self.confusion is not None:
            return Comparison(self.confusion).listing()
        if self.by_device is None:
            return self.counts()
        one_each = "captures" in self.by_device and self.by_device["captures"].max() == 1
        return self.by_device.select(pl.exclude(["captures", "agreeing"] if one_each else []))


def identify(
    source: Source | Iterable[PathLike],
    *,
    model: Profiler | PathLike,
    output: PathLike | None = None,
    group: str | None = None,
    per: Literal["capture", "device"] = "capture",
    unknown_above: float = 1.0,
    truth: str | None = None,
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
        per: Whether a device gets a row in each capture, or one for all its captures.
        unknown_above: The strangeness above which a device is unknown. Less catches more
            strangers and names fewer known devices; infinity names everything.
        truth: A column of the table with the true names, to measure the accuracy by.
        force: Replace `output` if it exists.
        jobs: Threads, or an executor; by default, every core.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        A class, "unknown" or "router" for each, with a confidence.

    Raises:
        InputError: An input cannot be read or lacks the profiler's columns, an option is
            unusable, or `output` cannot be written.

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
    if per not in ("capture", "device"):
        raise InputError(f'`per` is "{per}"', 'Choose "capture" or "device"')
    given = _paths_of(source)
    paths = expand_paths(given) if given else []
    destination = None if output is None else claim_table(output, [*paths, model], force)
    profiler = model if isinstance(model, Profiler) else Profiler.load(model)
    table = classes = None
    skipped = []
    if any(map(is_capture, paths)):
        if truth is not None:
            fix = "Give the table that `reedbed traffic features --names` makes of it"
            raise InputError("`truth` names a column, and a capture has none", fix)
        captures = find_captures(given)
        skipped = skipped_notes(given, captures)
        columns, scored = DEVICE_COLUMNS, score_captures(captures, profiler, jobs)
    elif len(paths) > 1:
        raise InputError("several files were given, and none is a capture", "Give one table")
    else:
        table = read_table(paths[0] if paths else cast("Source", source), dialect)
        columns = grouping.grouping_columns(table, group)
        if per == "device" and not columns:
            raise table.error(
                "no column tells the devices apart", "Pass `group` with one that does"
            )
        classes = None if truth is None else read_classes(table, truth)
        scored = score_table(table, profiler, columns)

    judge = Judge(profiler, unknown_above, classes)
    if columns:
        by_capture, by_device = judge.devices(scored)
        frame, verdicts, true = by_device if per == "device" else by_capture
    else:
        frame, verdicts, true = judge.rows(scored)
    if destination is not None:
        write_table(frame, destination)
    comparison = None if true is None else Comparison.of(true, frame["identified"], profiler.names)
    return Identification(
        table=frame if table is None else table.like_input(frame),
        verdicts=verdicts,
        devices=frame if columns else None,
        by_device=by_device.table if columns else None,
        confusion=None if comparison is None else comparison.confusion,
        expected_rates=profiler.expected_rates(unknown_above),
        output=None if destination is None else destination.path,
        notes=(*skipped, *scored.notes),
    )


def _paths_of(source: object) -> list[PathLike]:
    if isinstance(source, str | os.PathLike):
        return [source]
    return list(source) if isinstance(source, list | tuple) else []
