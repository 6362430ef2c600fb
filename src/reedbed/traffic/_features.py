"""`traffic features`: a table for learning, from any number of captures."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._capture.addresses import format_address, parse_address
from reedbed._capture.detection import find_captures
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted, listed
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed._io.read import read_table
from reedbed._io.write import claim_table, table_writer
from reedbed.files import Dialect
from reedbed.profiler._features.extraction import Extraction
from reedbed.profiler._features.windows import CONTEXT_COLUMNS, WINDOW, Per, Recipe

LABEL = "device"
MOST_HELD_BYTES = 1 << 20  # Of one capture's rows, while earlier captures are being written.
MOST_DEVICES_COUNTED = 10_000
MOST_NOTES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Features(Result):
    """`table` holds the rows, unless they went to `output`."""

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
        unit = f"{self.recipe.window} packets" if self.recipe.per == "window" else "packet"
        sentences = [
            f"Made {counted(self.rows, 'row')} of {len(self.columns)} features, "
            f"one for every {unit} that a device sent or received.",
            f"Read {counted(self.packets, 'packet')} in {counted(self.captures, 'capture')}.",
            *(f"Skipped {counted(n, 'packet')} {reason}." for reason, n in self._skipped.items()),
        ]
        if self.absent:
            sentences.append(f"Named but never seen: {listed(self.absent)}.")
        if len(self.notes) > MOST_NOTES:
            return [*sentences, *self.notes[:MOST_NOTES], "--json gives the remaining notes."]
        return sentences + self.notes

    def listing(self) -> pl.DataFrame:
        schema = {LABEL if self.named else "mac": pl.String, "rows": pl.Int64}
        return pl.DataFrame(list(self.rows_by_device.items()), schema, orient="row")


def features(
    captures: PathLike | Iterable[PathLike],
    *,
    output: PathLike | None = None,
    names: Source | Mapping[str, str] | None = None,
    per: Per = "window",
    window: int = WINDOW,
    force: bool = False,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Features:
    """Describe each device's traffic, `window` packets at a time, or packet by packet.

    `names` is a table of `mac` and `device`, or a mapping from one to the other. With it, only
    those devices get rows, labelled in the column `device`. With an `output`, memory use does
    not depend on the size of the captures.
    """
    paths, recipe = find_captures(captures), Recipe(per, window)
    destination = None if output is None else claim_table(output, [*paths, names], force)
    known = None if names is None else _read_names(names, dialect)
    wanted = None if known is None else frozenset(map(parse_address, known))
    extractions = [Extraction(path, recipe, wanted) for path in paths]
    held: list[pl.DataFrame] = []
    tally = _Tally()
    with ExitStack() as stack:
        write, folder = held.append, None
        if destination is not None:
            write = stack.enter_context(table_writer(destination))
            beside = destination.path.resolve().parent
            folder = stack.enter_context(tempfile.TemporaryDirectory(".rows", ".reedbed-", beside))
        for piece in _pieces(extractions, folder, tally, jobs):
            write(_labelled(piece, known))
            tally.count_rows(piece)
        if tally.rows == 0:
            raise _no_rows(paths, named=known is not None)
    by_device: Counter[str] = Counter()
    for mac, rows in tally.rows_by_mac.items():
        by_device[mac if known is None else known[mac]] += rows
    return Features(
        table=pl.concat(held) if held else None,
        output=None if destination is None else destination.path,
        recipe=recipe,
        columns=[name for name in piece.columns if name not in CONTEXT_COLUMNS],
        captures=len(paths),
        packets=tally.packets,
        packets_used=tally.used,
        rows=tally.rows,
        rows_by_device=dict(sorted(by_device.items(), key=lambda pair: (-pair[1], pair[0]))),
        named=known is not None,
        absent=sorted(set((known or {}).values()) - set(by_device)),
        notes=tally.notes,
    )


@dataclass
class _Tally:
    packets: int = 0
    used: int = 0
    rows: int = 0
    rows_by_mac: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count_rows(self, piece: pl.DataFrame) -> None:
        self.rows += len(piece)
        for mac, rows in Counter(piece["mac"].to_list()).items():
            if mac in self.rows_by_mac or len(self.rows_by_mac) < MOST_DEVICES_COUNTED:
                self.rows_by_mac[mac] += rows

    def count_packets(self, done: Extraction) -> None:
        self.packets += done.packets
        self.used += done.used
        self.notes += done.notes


def _pieces(
    extractions: list[Extraction], folder: str | None, tally: _Tally, jobs: Workers
) -> Iterator[pl.DataFrame]:
    if len(extractions) == 1:
        with track("Describing traffic"):
            yield from extractions[0].tables(jobs)
        tally.count_packets(extractions[0])
        return
    with track("Describing traffic", total=len(extractions)) as advance:
        for done, pieces in run_tasks(partial(_extract, folder=folder), extractions, jobs):
            for piece in pieces:
                if isinstance(piece, Path):
                    yield pl.read_ipc(piece.read_bytes())
                    piece.unlink()
                else:
                    yield piece
            tally.count_packets(done)
            advance(1)


def _extract(
    extraction: Extraction, folder: str | None
) -> tuple[Extraction, list[pl.DataFrame | Path]]:
    """All of one capture's rows. Given a `folder`, those of a large capture wait there."""
    pieces: list[pl.DataFrame | Path] = []
    size = 0.0
    for piece in extraction.tables(jobs=1):
        size += piece.estimated_size()
        if folder is None or size <= MOST_HELD_BYTES:
            pieces.append(piece)
            continue
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            piece.write_ipc(file.file, compression="lz4")
        pieces.append(Path(file.name))
    return extraction, pieces


def _labelled(piece: pl.DataFrame, known: dict[str, str] | None) -> pl.DataFrame:
    if known is None:
        return piece
    labels = piece["mac"].replace_strict(known, return_dtype=pl.String).alias(LABEL)
    return piece.clone().insert_column(len(CONTEXT_COLUMNS), labels)


def _read_names(names: Source | Mapping[str, str], dialect: Dialect | None) -> dict[str, str]:
    """Each device's name, by its address in our own spelling."""
    if isinstance(names, Mapping):
        names = pl.DataFrame({"mac": list(names), LABEL: list(names.values())})
    table = read_table(names, dialect)
    spellings, labels = table.text(table.column("mac")), table.text(table.column(LABEL))
    known: dict[str, str] = {}
    for row, (spelling, label) in enumerate(zip(spellings, labels, strict=True)):
        if spelling is None or label is None:
            continue
        try:
            address = format_address(parse_address(spelling))
        except InputError as error:
            raise table.error(error.cause, error.fix, row) from None
        if known.setdefault(address, label) != label:
            cause = f'{address} is named both "{known[address]}" and "{label}"'
            raise table.error(cause, "Keep one name for each address", row)
    if not known:
        raise table.error("no row has both a mac and a device", "Fill in both columns")
    return known


def _no_rows(paths: list[Path], named: bool) -> InputError:
    path = paths[0] if len(paths) == 1 else None
    cause = "no packet belongs to a named device" if named else "no packet has a host's address"
    return InputError(cause, 'See who is there with "reedbed traffic devices"', path)
