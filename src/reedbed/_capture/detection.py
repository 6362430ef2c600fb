"""Telling captures from other files, by content."""

import os
from collections.abc import Iterable
from pathlib import Path

from reedbed._core.errors import InputError
from reedbed._core.wording import counted, listed
from reedbed._io.inputs import PathLike, expand_paths, open_input
from reedbed._io.outputs import Destination

PCAPNG_EXTENSION = ".pcapng"
CAPTURE_EXTENSIONS = (".pcap", ".cap", PCAPNG_EXTENSION)

Captures = PathLike | Iterable[PathLike]
"""Files, folders or patterns; "-" is standard input."""

MAGIC_LENGTH = 4
PCAPNG_MAGIC = bytes.fromhex("0a0d0d0a")
MICROSECOND_MAGIC, NANOSECOND_MAGIC, MODIFIED_MAGIC = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34
PCAP_MAGICS = {
    magic.to_bytes(MAGIC_LENGTH, order): (magic, order == "big")
    for magic in (MICROSECOND_MAGIC, NANOSECOND_MAGIC, MODIFIED_MAGIC)
    for order in ("big", "little")
}


def is_capture(path: PathLike) -> bool:
    """Whether a file starts as pcap or pcapng does. Standard input is left unread."""
    with open_input(path) as stream:
        try:
            magic = stream.peek(MAGIC_LENGTH)[:MAGIC_LENGTH]
        except EOFError:
            return False
    return magic == PCAPNG_MAGIC or magic in PCAP_MAGICS


def as_given(captures: Captures) -> list[Path]:
    return list(map(Path, [captures] if isinstance(captures, str | os.PathLike) else captures))


def find_captures(captures: Captures) -> list[Path]:
    """List each file once. Other files in a folder, or that match a pattern, are passed over."""
    given = as_given(captures)
    found: dict[Path, Path] = {}
    for place in given:
        files = expand_paths(place)
        if files != [place] and not (files := list(filter(is_capture, files))):
            raise InputError("no pcap or pcapng file is there", "Check the path", place)
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values()) or expand_paths(given)


def skipped_notes(captures: Captures, found: Iterable[Path]) -> list[str]:
    """A sentence that names the files which `find_captures` passed over, if there are any."""
    read = {file.resolve() for file in found}
    files = dict.fromkeys(expand_paths(as_given(captures)))
    if not (skipped := [file for file in files if file.resolve() not in read]):
        return []
    others = counted(len(skipped), "file that is no capture", "files that are no captures")
    return [f"Skipped {others}: {listed(skipped, most=len(skipped))}."]


def has_capture_extension(path: PathLike) -> bool:
    """Whether the extension, before any ".gz", is that of a capture."""
    return Destination(Path(path)).extension in CAPTURE_EXTENSIONS
