"""`sanitize`: one capture or many, under one key."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

lazy import polars as pl

from reedbed._capture.addresses import MAC_BYTES, format_address
from reedbed._capture.detection import (
    Captures,
    as_given,
    find_captures,
    has_capture_extension,
    skipped_notes,
)
from reedbed._capture.reader import chunk_threads
from reedbed._capture.unread import unread_notes
from reedbed._capture.writer import claim_capture
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted, listed, readable
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, all_or_none
from reedbed.traffic._sanitizer.copy import Removed, sanitize_file
from reedbed.traffic._sanitizer.folders import claim_folder
from reedbed.traffic._sanitizer.headers import Sanitizer
from reedbed.traffic._sanitizer.keys import Key
lazy from reedbed._io.write import claim_table, write_table


@dataclass(frozen=True, eq=False, repr=False)
class Sanitized(Result):
    """What `sanitize` wrote and what it took out. It holds no address, and not the key.

    Attributes:
        output: The capture or folder that was written.
        files: Each capture that was written.
        packets: How many they hold.
        macs: How many different MACs were replaced.
        ips: How many different IP addresses were.
        all_addresses_counted: False if counting stopped, at about 100,000. All are still replaced.
        payloads: How many packets lost bytes.
        payload_bytes: How many bytes they lost.
        undecoded: How many frames lost every byte, as they were not safe to rebuild.
        metadata: How many of each kind of pcapng metadata were left out.
        time_shifted: Whether the clock was moved.
        prefixes_kept: Whether IP addresses were mapped with Crypto-PAn.
        ports_masked: Whether ports were replaced.
        names_kept: Whether several outputs have their inputs' names.
        key: The key file, if there is one.
        key_created: Whether this call made it.
        mapping: The table of pseudonyms, if one was written.
        notes: Anything odd about the input, in sentences.
    """

    output: Path
    files: tuple[Path, ...]
    packets: int
    macs: int
    ips: int
    all_addresses_counted: bool
    payloads: int
    payload_bytes: int
    undecoded: int
    metadata: dict[str, int]
    time_shifted: bool
    prefixes_kept: bool
    ports_masked: bool
    names_kept: bool
    key: Path | None
    key_created: bool
    mapping: Path | None
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "output": str(self.output),
            "files": len(self.files),
            "packets": self.packets,
            "replaced": {"macs": self.macs, "ips": self.ips, "exact": self.all_addresses_counted},
            "removed": {
                "payloads": self.payloads,
                "payload_bytes": self.payload_bytes,
                "undecoded_frames": self.undecoded,
                "metadata": self.metadata,
            },
            "time_shifted": self.time_shifted,
            "prefixes_kept": self.prefixes_kept,
            "ports_masked": self.ports_masked,
            "key": self.key and str(self.key),
            "key_created": self.key_created,
            "mapping": self.mapping and str(self.mapping),
            "leaks": 0,  # Or there would be no output.
            "notes": [*self.notes, self._caution()],
        }

    def describe(self) -> list[str]:
        where = "" if self.files == (self.output,) else f" of {counted(len(self.files), 'capture')}"
        about = "" if self.all_addresses_counted else "at least "
        macs, ips = counted(self.macs, "MAC"), counted(self.ips, "IP address", "IP addresses")
        return [
            f"Sanitised {counted(self.packets, 'packet')}{where} into {self.output}; "
            "a search of the output found no identifier of the input.",
            f"Replaced {about}{macs} and {ips}"
            + (", keeping IP prefixes" if self.prefixes_kept else "")
            + (", and masked the ports." if self.ports_masked else "."),
            f"Removed {listed(self._removals(), most=20)}.",
            "Shifted the clock; gaps and sizes on the wire are kept."
            if self.time_shifted
            else "Kept the real times, and the sizes on the wire.",
            *self._secrets(),
            *self.notes,
            self._caution(),
        ]

    def _removals(self) -> Iterator[str]:
        yield f"{counted(self.payloads, 'payload')} ({counted(self.payload_bytes, 'byte')})"
        yield "TCP timestamps"
        if self.undecoded:
            yield f"all bytes of {counted(self.undecoded, 'frame')} not safe to rebuild"
        yield from (counted(count, kind) for kind, count in self.metadata.items())

    def _secrets(self) -> Iterator[str]:
        if self.key is None:
            yield "No key was saved; pass a file as `key` to give later captures the same mapping."
        elif self.key_created:
            yield f"Made a new key, {self.key}. Keep it secret: it undoes the mapping."
        if self.mapping:
            yield f"{self.mapping} lists the real addresses. Keep it secret."

    def _caution(self) -> str:
        names = " The files are numbered in the order given, and `mapping` says which is which."
        if self.names_kept or self.files == (self.output,):
            names = " The files keep their names: check those." * (self.files != (self.output,))
        return (
            "Device types stay recognisable by sizes, timing and header fields until they are "
            f"disguised.{names}"
        )


def sanitize(
    captures: Captures,
    *,
    output: PathLike,
    key: PathLike | None = None,
    keep_time: bool = False,
    keep_prefixes: bool = False,
    mask_ports: bool = False,
    keep_names: bool = False,
    mapping: PathLike | None = None,
    force: bool = False,
    jobs: Workers = None,
) -> Sanitized:
    """Copy captures with every packet, gap and wire length, and none of their identifiers.

    Args:
        captures: pcap or pcapng files, folders or patterns; "-" is standard input.
        output: A capture, or a folder for several.
        key: A key file, which is made if it does not exist. Without one, the pseudonyms can never
            be repeated.
        keep_time: Leave the clock alone.
        keep_prefixes: Keep subnets together, with Crypto-PAn.
        mask_ports: Replace TCP and UDP ports too.
        keep_names: Give several outputs the names and subfolders of their inputs, not numbers.
        mapping: A table to write of each address and file, and its pseudonym. Keep it secret.
        force: Replace outputs that exist.
        jobs: A number of threads, or an executor. By default, every core.

    Returns:
        What was written and what was removed.

    Raises:
        InputError: A capture or the key is unusable, or an output cannot be written.
        OSError: The output still held an identifier, which is a fault in reedbed. It is not kept.

    Example:
        >>> from reedbed import traffic
        >>> result = traffic.sanitize("home.pcap", output="sanitised.pcap", force=True)
        >>> result.macs, result.time_shifted
        (4, True)
    """
    given, output = as_given(captures), Path(output)
    sources = find_captures(given)
    skipped = skipped_notes(given, sources)
    key_path = None if key is None else Path(key)
    _require_distinct(output, key_path, mapping)
    kept = [*sources, key_path]
    if (
        output.is_dir()
        or len(sources) > 1
        or not (sources == given or has_capture_extension(output))
    ):
        destinations = claim_folder(sources, output, kept, force, keep_names)
    else:
        destinations = [claim_capture(output, kept, force).path]
    table = claim_table(mapping, kept, force, private=True) if mapping else None
    secret, is_new = Key.at(key_path)
    sanitizer = Sanitizer(secret, keep_time, keep_prefixes, mask_ports, split_clock=True)

    with all_or_none(destinations, output, force) as drafts:
        removed = _sanitize_all(sources, drafts, sanitizer, table is not None, jobs)
        if key_path and is_new:
            secret.create(key_path)
        if table:
            renamed = [] if destinations == [output] else zip(sources, destinations, strict=True)
            _write_mapping(removed.addresses, renamed, sanitizer, table)

    macs = sum(len(address) == MAC_BYTES for address in removed.addresses)
    return Sanitized(
        output=output,
        files=tuple(destinations),
        packets=removed.packets,
        macs=macs,
        ips=len(removed.addresses) - macs,
        all_addresses_counted=removed.has_room,
        payloads=removed.payloads,
        payload_bytes=removed.payload_bytes,
        undecoded=removed.undecoded,
        metadata=dict(removed.metadata),
        time_shifted=not keep_time,
        prefixes_kept=keep_prefixes,
        ports_masked=mask_ports,
        names_kept=keep_names,
        key=key_path,
        key_created=is_new,
        mapping=table.path if table else None,
        notes=(*skipped, *removed.notes, *unread_notes([removed.unread])),
    )


def _require_distinct(*paths: PathLike | None) -> None:
    named = [Path(path).resolve() for path in paths if path]
    if len(set(named)) < len(named):
        raise InputError("the output, key and mapping share a name", "Give each its own")


def _sanitize_all(
    sources: Sequence[Path],
    drafts: Sequence[Destination],
    sanitizer: Sanitizer,
    every_address: bool,
    jobs: Workers,
) -> Removed:
    """Several files are shared out whole; a single one, chunk by chunk."""
    work = partial(sanitize_file, sanitizer=sanitizer, every_address=every_address)
    if len(sources) == 1:
        with track("Sanitising"):
            return work((sources[0], drafts[0]), threads=chunk_threads(jobs))
    removed = Removed(every_address)
    tasks = zip((source.absolute() for source in sources), drafts, strict=True)
    with track("Sanitising captures", total=len(sources)) as advance:
        for part in run_tasks(partial(work, threads=1), tasks, jobs):
            removed.merge(part)
            advance(1)
    return removed


def _write_mapping(
    addresses: set[bytes],
    files: Iterable[tuple[Path, Path]],
    sanitizer: Sanitizer,
    destination: Destination,
) -> None:
    rows = [
        (format_address(address), format_address(sanitizer.pseudonym(address)))
        for address in sorted(addresses, key=lambda address: (len(address), address))
    ]
    rows += [(readable(str(source)), readable(str(output))) for source, output in files]
    schema = {"original": pl.String, "pseudonym": pl.String}
    write_table(pl.DataFrame(rows, schema, orient="row"), destination)
