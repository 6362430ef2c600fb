"""Sanitising one file: decode, map, build, and search what was built."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from reedbed._capture.addresses import is_identifier, parse_address
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import Frames, Packets
from reedbed._capture.unread import Unread
from reedbed._capture.writer import BeyondPcapError, CaptureWriter, capture_writer
from reedbed._core.tasks import run_tasks
from reedbed._core.wording import counted
from reedbed._io.outputs import Destination
from reedbed.traffic._leaks.search import Identifiers, LeakError, Search, packets_containing
from reedbed.traffic._sanitizer.headers import Sanitizer

MOST_ADDRESSES_COUNTED = 100_000


@dataclass(eq=False)
class Removed:
    """What was taken out of some packets."""

    every_address: bool = False
    """Whether `addresses` may grow without limit, for a mapping."""
    packets: int = 0
    payloads: int = 0
    payload_bytes: int = 0
    undecoded: int = 0
    shifted_apart: int = 0
    addresses: set[bytes] = field(default_factory=set)
    metadata: Counter[str] = field(default_factory=Counter)
    unread: Unread = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @property
    def has_room(self) -> bool:
        return self.every_address or len(self.addresses) < MOST_ADDRESSES_COUNTED

    def merge(self, other: Removed) -> None:
        self.packets += other.packets
        self.payloads += other.payloads
        self.payload_bytes += other.payload_bytes
        self.undecoded += other.undecoded
        self.shifted_apart += other.shifted_apart
        self.metadata += other.metadata
        self.unread += other.unread
        self.notes += other.notes
        if self.has_room:
            self.addresses |= other.addresses


def sanitize_file(
    task: tuple[Path, Destination], sanitizer: Sanitizer, every_address: bool, threads: int
) -> Removed:
    """If the packets do not fit pcap, the copy is made again as pcapng, under the same name."""
    source, destination = task
    copy = partial(_copy, source, destination, sanitizer, every_address, threads)
    try:
        return copy(as_pcapng=False)
    except BeyondPcapError as error:
        if not source.is_file():  # A pipe cannot be read twice.
            raise
        note = f"The copy of {source.name} is pcapng, despite its name: {error.cause}."
    removed = copy(as_pcapng=True)
    removed.notes.append(note)
    return removed


def _copy(
    source: Path,
    destination: Destination,
    sanitizer: Sanitizer,
    every_address: bool,
    threads: int,
    *,
    as_pcapng: bool,
) -> Removed:
    reader, removed = CaptureReader(source), Removed(every_address)
    chunks = reader.start()
    with capture_writer(
        destination, nanoseconds=reader.nanoseconds, link=reader.link, as_pcapng=as_pcapng
    ) as writer:
        work = partial(_sanitize_chunk, reader, sanitizer, writer)
        for built, part in run_tasks(work, chunks, threads):
            writer.append(built)
            removed.merge(part)
    removed.metadata, removed.notes = Counter(reader.metadata), reader.notes
    removed.unread = reader.unread
    if 0 < removed.shifted_apart < reader.count - reader.untimed:
        removed.notes.append(
            f"{source.name} has {counted(removed.shifted_apart, 'packet')} dated by an unset "
            "clock. The jump from there to the real times was changed, or it would tell the date."
        )
    return removed


def _sanitize_chunk(
    reader: CaptureReader, sanitizer: Sanitizer, writer: CaptureWriter, frames: Frames
) -> tuple[Frames, Removed]:
    """An output chunk is made from one input chunk, whose addresses are thus all it could leak."""
    packets = reader.decode(frames)
    clean = sanitizer.apply(packets)
    pairs = zip(packets.addresses, clean.addresses, strict=True)
    replaced = {old: new for old, new in pairs if old != new}
    identifiers = Identifiers(frozenset(filter(is_identifier, packets.addresses)))
    built = _build_checked(clean, writer, partial(Search, identifiers, replaced.values()))
    cut = frames.index["stored"] - built.index["stored"]
    return built, Removed(
        packets=len(packets),
        payloads=int(np.count_nonzero(cut)),
        payload_bytes=int(cut.sum()),
        undecoded=int(np.count_nonzero(built.index["stored"] == 0)),
        shifted_apart=sanitizer.count_shifted_apart(frames.index["time"]),
        addresses=set(replaced),
    )


def _build_checked(
    clean: Packets, writer: CaptureWriter, new_search: Callable[[], Search]
) -> Frames:
    """An address in an address field is a fault, and stops the job.

    One among the headers' numbers comes of chance or of a garbled frame, so just the packets that
    spell it are blanked.
    """
    built, search = writer.prepare(clean), new_search()
    search.feed(built)
    hits = search.hits()
    if hits and all(hit.place == "bytes" for hit in hits):
        for hit in hits:
            clean["header_length"][packets_containing(built, parse_address(hit.value))] = 0
        built, search = writer.prepare(clean), new_search()
        search.feed(built)
    search.require_clean()
    if search.payload_bytes:
        raise LeakError(
            "the output was not kept: it held bytes outside the headers. "
            "This is a fault in reedbed; please report it."
        )
    return built
