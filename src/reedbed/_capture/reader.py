"""Reading a capture of any size, a chunk at a time."""

import io
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from reedbed._capture.decoder import decode
from reedbed._capture.detection import MAGIC_LENGTH, PCAP_MAGICS, PCAPNG_MAGIC
from reedbed._capture.layers.link import KNOWN_LINKS
from reedbed._capture.pcap import PcapParser
from reedbed._capture.pcapng import PcapngParser
from reedbed._capture.records import FRAME, LINK_ETHERNET, NO_TIME, Frames, Packets, Records
from reedbed._capture.unread import Unread, count_unread
from reedbed._core.arrays import Octets
from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers, local_threads
from reedbed._core.wording import counted, listed
from reedbed._io.inputs import PathLike, open_input

CHUNK_BYTES, CHUNK_PACKETS = 1 << 22, 1 << 15
MOST_THREADS_A_FILE = 3

_counting = threading.Lock()  # Not a reader's own, as a reader is sent between processes.


@dataclass(eq=False)
class CaptureReader:
    """Iterate over it for header records. Its fields describe what has been read so far."""

    path: PathLike
    count: int = field(default=0, init=False)
    cut_short: bool = field(default=False, init=False)
    untimed: int = field(default=0, init=False)
    undecoded: dict[int, int] = field(default_factory=dict, init=False)
    """How many packets have each link type that the decoder does not know."""
    unread: Unread = field(default_factory=Counter, init=False)
    """The frames that `decode` could not read in full."""
    metadata: dict[str, int] = field(default_factory=dict, init=False)
    """How many of each kind of thing the file holds besides packets."""
    nanoseconds: bool = field(default=False, init=False)
    """Whether times may be finer than microseconds."""
    link: int = field(default=LINK_ETHERNET, init=False)
    """The link type of the first interface."""

    def __iter__(self) -> Iterator[Packets]:
        return map(self.decode, self.frames())

    def decode(self, frames: Frames) -> Packets:
        packets = decode(frames)
        unread = count_unread(packets)
        with _counting:
            self.unread.update(unread)
        return packets

    def frames(self) -> Iterator[Frames]:
        """The chunks that hold packets, to `decode` on any thread."""
        return (frames for frames in self.chunks() if len(frames.index))

    def start(self) -> Iterator[Frames]:
        """Like `frames`, but reads at once as far as the first packet, so that `link` is known."""
        frames = self.frames()
        return chain(list(islice(frames, 1)), frames)

    def chunks(self) -> Iterator[Frames]:
        """Every byte of the file, in chunks that may hold no packet."""
        self.count, self.untimed, self.undecoded, self.cut_short = 0, 0, {}, False
        self.unread = Counter()
        with open_input(self.path) as stream:
            data = self._extend(np.empty(0, np.uint8), stream)
            parser = self._parser_for(data)
            while True:
                index = np.empty(CHUNK_PACKETS, FRAME)
                parsed = parser.parse(data, index)
                self._update_counts(parser, index[: parsed.packets])
                if parsed.damaged:
                    raise self._damage_error()
                if parsed.end:
                    yield Frames(data[: parsed.end], index[: parsed.packets])
                    data = data[parsed.end :]
                elif len(longer := self._extend(data, stream)) > len(data):
                    data = longer
                else:
                    break
        if len(data):
            if parser.link is None:
                raise InputError("the file ends inside its header", "Copy it again", self.path)
            self.cut_short = True
            yield Frames(data, index[:0])

    @property
    def notes(self) -> list[str]:
        """What a user should know about the file, once it has been read."""
        name, notes = Path(self.path).name, []
        if self.cut_short:
            notes.append(f"{name} was cut short; its {counted(self.count, 'whole packet')} remain.")
        if self.untimed:
            notes.append(f"{name} gives no usable time for {counted(self.untimed, 'packet')}.")
        if self.undecoded:
            packets = counted(sum(self.undecoded.values()), "packet")
            notes.append(
                f"{name} has {packets} of link type {listed(self.undecoded)}, "
                "of which only time and size are read."
            )
        return notes

    def _extend(self, rest: Octets, stream: io.BufferedReader) -> Octets:
        """Append the file's next bytes. Each buffer is new, since threads may hold the last."""
        data = np.empty(len(rest) + CHUNK_BYTES, np.uint8)
        data[: len(rest)] = rest
        filled = len(rest)
        try:
            while filled < len(data) and (count := stream.readinto1(data[filled:].data)):
                filled += count
        except EOFError:
            self.cut_short = True
        return data[:filled]

    def _parser_for(self, data: Octets) -> PcapParser | PcapngParser:
        magic = data[:MAGIC_LENGTH].tobytes()
        if magic in PCAP_MAGICS:
            return PcapParser()
        if magic == PCAPNG_MAGIC:
            return PcapngParser()
        cause = "it is not a pcap or pcapng capture" if magic else "the file is empty"
        raise InputError(cause, "Give a file saved by tcpdump or Wireshark", self.path)

    def _update_counts(self, parser: PcapParser | PcapngParser, index: Records) -> None:
        self.nanoseconds, self.metadata = parser.nanoseconds, parser.metadata
        self.link = self.link if parser.link is None else parser.link
        self.count += len(index)
        self.untimed += int(np.count_nonzero(index["time"] == NO_TIME))
        for link in links_in(index):
            if link not in KNOWN_LINKS:
                count = int(np.count_nonzero(index["link"] == link))
                self.undecoded[link] = self.undecoded.get(link, 0) + count

    def _damage_error(self) -> InputError:
        if self.count:
            fix = f"Copy it again, or keep the intact part with: editcap -r IN OUT 1-{self.count}"
        else:
            fix = "Copy it again"
        cause = "the capture is damaged: a record's length or header is impossible"
        return InputError(cause, fix, self.path, f"packet {self.count + 1}")


def chunk_threads(jobs: Workers) -> int:
    """One reader feeds only a few threads, and each holds chunks in memory."""
    return min(local_threads(jobs), MOST_THREADS_A_FILE)


def links_in(index: Records) -> list[int]:
    links = index["link"]
    return list(map(int, links[:1] if (links == links[:1]).all() else np.unique(links)))
