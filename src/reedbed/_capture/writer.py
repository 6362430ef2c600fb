"""Writing a capture, whole or not at all.

The file's header waits for the first packet, which gives the link type. Building and appending are
separate steps, so that chunks can be built on several threads and still be written in order.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from reedbed._capture import pcap, pcapng
from reedbed._capture.builder import build
from reedbed._capture.detection import PCAPNG_EXTENSION, has_capture_extension
from reedbed._capture.reader import CHUNK_PACKETS, links_in
from reedbed._capture.records import LINK_ETHERNET, NANOSECONDS, Frames, Packets
from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim

Inspect = Callable[[Frames], object]


class BeyondPcapError(InputError):
    """The packets can be written only as pcapng."""


def claim_capture(
    path: PathLike, inputs: Iterable[object] = (), force: bool = False
) -> Destination:
    """Like `claim`, for a name that must also pick a capture format."""
    destination = claim(path, inputs, force)
    if not has_capture_extension(path):
        fix = "End it in .pcap or .pcapng, with .gz after that to compress it"
        raise InputError("the output's name picks no capture format", fix, path)
    return destination


class CaptureWriter:
    """Appends packets to a capture. Of metadata it writes the link types and clock unit alone."""

    def __init__(
        self,
        stream: BinaryIO,
        path: Path,
        as_pcapng: bool,
        nanoseconds: bool,
        inspect: Inspect | None,
    ) -> None:
        self._stream, self._path, self._inspect = stream, path, inspect
        self._as_pcapng, self._nanoseconds = as_pcapng, nanoseconds
        self._interfaces: dict[tuple[int, int], int] = {}

    def write(self, packets: Packets) -> None:
        for start in range(0, len(packets), CHUNK_PACKETS):
            self.append(self.prepare(packets.take(slice(start, start + CHUNK_PACKETS))))

    def prepare(self, packets: Packets) -> Frames:
        """The half of `write` that may run on any thread, in any order."""
        return build(packets, as_pcapng=self._as_pcapng, nanoseconds=self._nanoseconds)

    def append(self, frames: Frames) -> None:
        """The half of `write` that must run in order."""
        if self._as_pcapng:
            self._number_interfaces(frames)
        else:
            self._check_fits_pcap(frames)
        if self._inspect:
            self._inspect(frames)
        self._stream.write(frames.data.data)

    def start(self, link: int) -> None:
        """Write the file's header, unless a packet has already caused that."""
        if not self._interfaces:
            self._declare(0, link)

    def _declare(self, interface: int, link: int) -> int:
        if (interface, link) not in self._interfaces:
            if self._as_pcapng:
                self._stream.write(b"" if self._interfaces else pcapng.section_header())
                self._stream.write(pcapng.interface_block(link, self._nanoseconds))
            elif self._interfaces:
                cause = "the packets have several link types, and a pcap file holds only one"
                raise BeyondPcapError(cause, "End the output's name in .pcapng", self._path)
            else:
                self._stream.write(pcap.file_header(link, self._nanoseconds))
            self._interfaces[interface, link] = len(self._interfaces)
        return self._interfaces[interface, link]

    def _number_interfaces(self, frames: Frames) -> None:
        index = frames.index
        both = index["interface"].astype(np.int64) << 16 | index["link"]
        distinct, which = np.unique(both, return_inverse=True)
        numbers = np.array([self._declare(*divmod(pair, 1 << 16)) for pair in distinct.tolist()])
        fields = index["offset"] - pcapng.PACKET_HEADER_LENGTH + pcapng.INTERFACE_FIELD
        frames.data.view("<u4")[fields // 4] = numbers[which]

    def _check_fits_pcap(self, frames: Frames) -> None:
        for link in links_in(frames.index):
            self._declare(0, link)
        if frames.index["time"].max(initial=0) // NANOSECONDS > pcap.LAST_SECOND:
            cause = "a packet is dated after 2106, where pcap's clock ends"
            raise BeyondPcapError(cause, "End the output's name in .pcapng", self._path)


@contextmanager
def capture_writer(
    destination: Destination,
    *,
    nanoseconds: bool = False,
    link: int = LINK_ETHERNET,
    as_pcapng: bool = False,
    inspect: Inspect | None = None,
) -> Iterator[CaptureWriter]:
    """The extension picks pcap or pcapng, unless `as_pcapng` overrules it.

    `link` is the type of a file that gets no packets. `inspect` sees each chunk of packets before
    it is written.
    """
    as_pcapng |= destination.extension == PCAPNG_EXTENSION
    with destination.open() as stream:
        writer = CaptureWriter(stream, destination.path, as_pcapng, nanoseconds, inspect)
        yield writer
        writer.start(link)
