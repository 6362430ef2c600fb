"""`packets`: captures as a table, one row a packet."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reedbed._capture.addresses import parse_address
from reedbed._capture.census import take_census
from reedbed._capture.decoder import decode
from reedbed._capture.detection import Captures, find_captures
from reedbed._capture.device import Device
from reedbed._capture.reader import CaptureReader, chunk_threads
from reedbed._capture.records import Frames, Packets
from reedbed._capture.table import packet_table
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted
from reedbed._io.inputs import PathLike
from reedbed._io.write import claim_table, table_writer


@dataclass(frozen=True, eq=False, repr=False)
class PacketTable(Result):
    """`table` holds the rows, unless they went to `output`."""

    table: pl.DataFrame | None
    output: Path | None
    rows: int
    packets: int
    device: str | None
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "output": self.output and str(self.output),
            "packets": self.packets,
            "rows": self.rows,
            "skipped": {"other_devices": self.packets - self.rows},
            "device": self.device,
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        whose = f" of {self.device}" if self.device else ""
        where = f" in {self.output}" if self.output else ""
        lines = [f"Listed {counted(self.rows, 'packet')}{whose}{where}."]
        if self.rows < self.packets:
            lines.append(
                f"Left out {counted(self.packets - self.rows, 'packet')} of other devices."
            )
        return [*lines, *self.notes]

    def listing(self) -> pl.DataFrame | None:
        return None if self.table is None else self.table.head(5)


def packets(
    captures: Captures,
    *,
    device: str | None = None,
    output: PathLike | None = None,
    force: bool = False,
    jobs: Workers = None,
) -> PacketTable:
    """Tabulate every packet in file order, or those that `device` (a MAC or IP) sent or received.

    With `output`, the rows stream to that table and memory does not grow. With several captures,
    a `capture` column names each row's file.
    """
    files = find_captures(captures)
    destination = claim_table(output, files, force) if output else None
    chosen = _choose(files, device, jobs)
    readers = [CaptureReader(file) for file in files]
    if len(readers) == 1:
        pieces = _pieces(readers[0], chosen, chunk_threads(jobs))
    else:
        beside = destination.path.parent if destination else None
        pieces = _pieces_of_many(readers, chosen, jobs, beside)

    table, rows = None, 0
    if destination:
        with table_writer(destination) as write, track("Listing packets"):
            for piece in pieces:
                write(piece)
                rows += len(piece)
            _require_rows(rows, chosen, files)
    else:
        table = pl.concat(pieces)
        _require_rows(rows := len(table), chosen, files)
    return PacketTable(
        table=table,
        output=Path(output) if output else None,
        rows=rows,
        packets=sum(reader.count for reader in readers),
        device=str(chosen) if chosen else None,
        notes=tuple(note for reader in readers for note in reader.notes),
    )


def _choose(files: Sequence[Path], spelling: str | None, jobs: Workers) -> Device | None:
    if spelling is None:
        return None
    if not all(file.is_file() for file in files):  # A pipe cannot be read twice.
        return Device(parse_address(spelling))
    return take_census(files, jobs).choose(spelling)


def _require_rows(rows: int, device: Device | None, files: Sequence[Path]) -> None:
    if device and not rows:
        fix = "Run `reedbed traffic devices` on it to see who is there"
        raise InputError(f"no device in it is {device}", fix, files[0] if len(files) == 1 else None)


def _pieces(reader: CaptureReader, device: Device | None, threads: int) -> Iterator[pl.DataFrame]:
    """At least one, so that a capture with no packets still gives the columns."""
    yield from run_tasks(partial(_tabulate_frames, device), reader.frames(), threads)
    if not reader.count:
        yield _tabulate(device, Packets.join([]))


def _tabulate_frames(device: Device | None, frames: Frames) -> pl.DataFrame:
    return _tabulate(device, decode(frames))


def _tabulate(device: Device | None, chunk: Packets) -> pl.DataFrame:
    if device is None:
        return packet_table(chunk)
    own = chunk.take(device.involved(chunk))
    return packet_table(own).with_columns(direction=device.sent(own).astype(np.int8))


def _pieces_of_many(
    readers: list[CaptureReader], device: Device | None, jobs: Workers, beside: Path | None
) -> Iterator[pl.DataFrame]:
    """Workers leave their rows on disk, so that no whole file's are ever in memory.

    Each of `readers` is replaced by the one that did the reading, perhaps in another process.
    """
    with (
        tempfile.TemporaryDirectory(prefix=".reedbed-", dir=beside) as folder,
        track("Reading captures", total=len(readers)) as advance,
    ):
        spill = partial(_spill, device, Path(folder).absolute())
        tasks = [(number, Path(reader.path).absolute()) for number, reader in enumerate(readers)]
        for number, (reader, paths) in enumerate(run_tasks(spill, tasks, jobs)):
            name = pl.lit(str(readers[number].path))
            for path in paths:
                yield pl.read_ipc(path.read_bytes()).with_columns(capture=name)
                path.unlink()
            readers[number] = reader
            advance(1)


def _spill(
    device: Device | None, folder: Path, task: tuple[int, Path]
) -> tuple[CaptureReader, list[Path]]:
    number, path = task
    own_folder = Path(tempfile.mkdtemp(prefix=f"{number}-", dir=folder))  # A task may run twice.
    reader = CaptureReader(path)
    paths: list[Path] = []
    for piece in _pieces(reader, device, threads=1):
        paths.append(own_folder / f"{len(paths)}.arrow")
        piece.write_ipc(paths[-1], compression="lz4")
    return reader, paths
