"""`traffic features`: a table for learning, from any number of captures."""

from collections import Counter
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._capture.addresses import parse_address
from reedbed._capture.detection import Captures, as_given, find_captures, skipped_notes
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted, listed
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed._io.write import claim_table
from reedbed.files import Dialect
from reedbed.profiler._features.extraction import Extraction, notes_of
from reedbed.profiler._features.windows import CONTEXT_COLUMNS, WINDOW, Per, Recipe
from reedbed.traffic._names import read_names
from reedbed.traffic._streaming import pieces_in_order, write_or_join

LABEL = "device"
MOST_DEVICES_COUNTED = 10_000
MOST_NOTES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Features(Result):
    """A table for learning, and what it was made from.

    Attributes:
        table: The rows, unless they went to `output`.
        output: Where they were written, if anywhere.
        recipe: Its `per` and `window` are those that were asked for.
        columns: The names of the columns that are features.
        captures: How many files were read.
        packets: How many packets they hold.
        packets_used: How many of those are in some device's rows.
        rows: How many rows were made.
        rows_by_device: The same for each name or address, the largest first.
        named: Whether `names` was given.
        absent: The named devices that were never seen.
        notes: Anything odd about the input, in sentences.
    """

    table: pl.DataFrame | None
    output: Path | None
    recipe: Recipe
    columns: list[str]
    captures: int
    packets: int
    packets_used: int
    rows: int
    rows_by_device: dict[str, int]
    named: bool
    absent: list[str]
    notes: list[str]

    @property
    def _skipped(self) -> dict[str, int]:
        reason = "of no named device" if self.named else "with no host's address"
        if self.recipe.per == "flow":
            reason = f"that are not IP, or {reason}"
        skipped = self.packets - self.packets_used
        return {reason: skipped} if skipped else {}

    def summary(self) -> dict[str, Any]:
        return {
            "output": self.output and str(self.output),
            "per": self.recipe.per,
            "window": self.recipe.window,
            "rows": self.rows,
            "features": self.columns,
            "captures": self.captures,
            "packets": self.packets,
            "packets_used": self.packets_used,
            "packets_skipped": self._skipped,
            "rows_by_device": self.rows_by_device,
            "absent": self.absent,
            "notes": self.notes,
        }

    def describe(self) -> list[str]:
        units = {
            "window": f"every {self.recipe.window} packets that a device sent or received",
            "packet": "every packet that a device sent or received",
            "flow": "every two-way flow",
        }
        sentences = [
            f"Made {counted(self.rows, 'row')} of {len(self.columns)} features, "
            f"one for {units[self.recipe.per]}.",
            f"Read {counted(self.packets, 'packet')} in {counted(self.captures, 'capture')}.",
            *(f"Skipped {counted(n, 'packet')} {reason}." for reason, n in self._skipped.items()),
        ]
        if self.absent:
            sentences.append(f"Named but never seen: {listed(self.absent)}.")
        if len(self.notes) > MOST_NOTES:
            return [*sentences, *self.notes[:MOST_NOTES], "The JSON summary has the other notes."]
        return sentences + self.notes

    def listing(self) -> pl.DataFrame:
        schema = {LABEL if self.named else "mac": pl.String, "rows": pl.Int64}
        return pl.DataFrame(list(self.rows_by_device.items()), schema, orient="row")


def features(
    captures: Captures,
    *,
    output: PathLike | None = None,
    names: Source | Mapping[str, str] | None = None,
    per: Per = "window",
    window: int = WINDOW,
    force: bool = False,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Features:
    """Describe each device's sizes, gaps, protocols and header fields, for a classifier.

    Args:
        captures: pcap or pcapng files, folders or patterns; "-" is standard input.
        output: A table to stream the rows to, so that memory does not grow.
        names: A table of addresses and names, or a mapping from one to the other. Only these
            devices get rows, labelled in the column `device`.
        per: Whether a row describes a window of packets, one packet and those before it, or a
            two-way flow between two addresses and ports.
        window: The packets in a window, from 2 to 1,000. Flows have no window.
        force: Replace outputs that exist.
        jobs: A number of threads, or an executor. By default, every core.
        dialect: How to read `names`.

    Returns:
        The table, or only its counts if there is an `output`.

    Raises:
        InputError: An input or option is unusable, no packet belongs to a device, or the output
            cannot be written.

    Example:
        >>> from reedbed import traffic
        >>> list(traffic.features("home.pcap", names="names.csv").rows_by_device)
        ['camera', 'plug', 'lock']
    """
    paths, recipe = find_captures(given := as_given(captures)), Recipe(per, window)
    skipped = skipped_notes(given, paths)
    destination = None if output is None else claim_table(output, [*paths, names], force)
    known = None if names is None else read_names(names, dialect)
    wanted = None if known is None else frozenset(map(parse_address, known))
    extractions = [Extraction(path, recipe, wanted) for path in paths]
    columns: list[str] = []
    rows, rows_by_device = 0, Counter[str]()

    def pieces() -> Generator[pl.DataFrame]:
        nonlocal rows, columns
        for piece in pieces_in_order(extractions, destination, jobs):
            rows += len(piece)
            columns = [name for name in piece.columns if name not in recipe.context_columns]
            devices = piece["mac"]
            if known:
                devices = devices.replace_strict(known, return_dtype=pl.String).alias(LABEL)
                piece.insert_column(len(CONTEXT_COLUMNS), devices)
            for device, count in Counter(devices.to_list()).items():
                if device in rows_by_device or len(rows_by_device) < MOST_DEVICES_COUNTED:
                    rows_by_device[device] += count
            yield piece
        if not rows:
            cause = "belongs to a named device" if known else "has a host's address"
            packet = "IP packet" if per == "flow" else "packet"
            fix = "Run `reedbed traffic devices` to see who is there"
            raise InputError(f"no {packet} {cause}", fix, None if paths[1:] else paths[0])

    table = write_or_join(pieces(), destination)
    return Features(
        table=table,
        output=None if destination is None else destination.path,
        recipe=recipe,
        columns=columns,
        captures=len(paths),
        packets=sum(extraction.packets for extraction in extractions),
        packets_used=sum(extraction.used for extraction in extractions),
        rows=rows,
        rows_by_device=dict(sorted(rows_by_device.items(), key=lambda pair: (-pair[1], pair[0]))),
        named=known is not None,
        absent=sorted(set((known or {}).values()) - set(rows_by_device)),
        notes=skipped + notes_of(extractions),
    )
