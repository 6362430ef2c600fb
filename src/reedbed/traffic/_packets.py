"""`packets`: captures as a table, one row a packet."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reedbed._capture.addresses import parse_address
from reedbed._capture.census import take_census
from reedbed._capture.detection import Captures, as_given, find_captures, skipped_notes
from reedbed._capture.device import Device
from reedbed._capture.reader import CaptureReader, chunk_threads
from reedbed._capture.records import Packets
from reedbed._capture.table import packet_table
from reedbed._capture.unread import unread_notes
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted, readable
from reedbed._io.inputs import PathLike
from reedbed._io.write import claim_table
from reedbed.traffic._streaming import pieces_in_order, write_or_join


@dataclass(frozen=True, eq=False, repr=False)
class PacketTable(Result):
    """Captures as a table.

    Attributes:
        table: One row a packet, unless the rows went to `output`.
        output: Where they were written, if anywhere.
        rows: How many packets were listed.
        packets: How many were read.
        device: The address of the chosen device, if one was.
        notes: Anything odd about the input, in sentences.
    """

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
    """Tabulate packets in file order, from their outermost headers.

    Args:
        captures: pcap or pcapng files, folders or patterns; "-" is standard input. With several,
            the column `capture` names each row's file.
        device: A MAC or IP address. Only its packets are listed, with their `direction`.
        output: A table to stream the rows to, so that memory does not grow.
        force: Replace outputs that exist.
        jobs: A number of threads, or an executor. By default, every core.

    Returns:
        The table, or only its counts if there is an `output`.

    Raises:
        InputError: A file is missing, damaged or no capture, `device` is not in it, or the output
            cannot be written.

    Example:
        >>> from reedbed import traffic
        >>> table = traffic.packets("home.pcap", device="02:00:00:00:00:01").table
        >>> table.select("dst_port", "direction").row(0)
        (53, 1)
    """
    files = find_captures(given := as_given(captures))
    notes = skipped_notes(given, files)
    destination = claim_table(output, files, force) if output else None
    chosen = _choose(files, device, jobs)
    if len(files) == 1:
        listings = [_Listing(CaptureReader(files[0]), chosen)]
    else:  # A cluster's workers start in other folders.
        listings = [_Listing(CaptureReader(file.absolute()), chosen, str(file)) for file in files]

    def pieces() -> Generator[pl.DataFrame]:
        yield from pieces_in_order(listings, destination, jobs)
        if chosen and not any(listing.rows for listing in listings):
            fix = "Run `reedbed traffic devices` on it to see who is there"
            raise InputError(f"no device in it is {chosen}", fix, None if files[1:] else files[0])

    table = write_or_join(pieces(), destination)
    notes += [note for listing in listings for note in listing.reader.notes]
    notes += unread_notes(listing.reader.unread for listing in listings)
    return PacketTable(
        table=table,
        output=Path(output) if output else None,
        rows=sum(listing.rows for listing in listings),
        packets=sum(listing.reader.count for listing in listings),
        device=str(chosen) if chosen else None,
        notes=tuple(notes),
    )


def _choose(files: Sequence[Path], device: str | None, jobs: Workers) -> Device | None:
    if device is None:
        return None
    if not all(file.is_file() for file in files):  # A pipe cannot be read twice.
        return Device(parse_address(device))
    return take_census(files, jobs).choose(device)


@dataclass
class _Listing:
    """The rows of one capture."""

    reader: CaptureReader
    device: Device | None
    capture: str | None = None  # For the column of that name.
    rows: int = 0

    def tables(self, jobs: Workers) -> Iterator[pl.DataFrame]:
        self.rows = 0
        chunks, threads, decode = self.reader.frames(), chunk_threads(jobs), self.reader.decode
        for piece in run_tasks(lambda frames: self._table(decode(frames)), chunks, threads):
            self.rows += len(piece)
            yield piece
        if not self.reader.count:  # A capture with no packets still gives the columns.
            yield self._table(Packets.join([]))

    def _table(self, chunk: Packets) -> pl.DataFrame:
        if self.device is None:
            table = packet_table(chunk)
        else:
            own = chunk.take(self.device.involved(chunk))
            table = packet_table(own).with_columns(direction=self.device.sent(own).astype(np.int8))
        return table.with_columns(capture=pl.lit(readable(self.capture))) if self.capture else table
