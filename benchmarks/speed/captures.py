"""Reading and sanitising captures, beside dpkt and tcprewrite."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import REEDBED, Race, Side, command, real_data

SMALL, LARGE = 20_000, 4_000_000
DPKT_DECODING = """
import sys, dpkt
with open(sys.argv[1], "rb") as stream:
    for _time, frame in dpkt.pcap.Reader(stream):
        try:
            dpkt.ethernet.Ethernet(frame)
        except dpkt.UnpackError:
            pass
"""


def write_capture(path: Path, packets: int) -> None:
    """Join the real microsecond pcaps, payloads and all, over and over."""
    from reedbed._capture import pcap
    from reedbed._capture.detection import find_captures
    from reedbed._capture.reader import CaptureReader
    from reedbed._capture.records import LINK_ETHERNET
    from reedbed._io.inputs import open_input

    header, sources = pcap.file_header(LINK_ETHERNET, nanoseconds=False), []
    for source in find_captures(real_data() / "captures"):
        with open_input(source) as stream:
            if stream.read(4) == header[:4]:
                sources += CaptureReader(source).frames()
    sources = [(frames.data.copy(), frames.index.copy()) for frames in sources]
    with path.open("wb") as stream:
        stream.write(header)
        while packets:
            for data, index in sources:
                if len(taken := index[:packets]):
                    stream.write(data[: taken["offset"][-1] + taken["stored"][-1]].data)
                    packets -= len(taken)


def small_capture(folder: Path) -> None:
    write_capture(folder / "small.pcap", SMALL)


def large_capture(folder: Path) -> None:
    write_capture(folder / "large.pcap", LARGE)


def _ours(*words: str) -> Side:
    return command(REEDBED, "traffic", *words, "--force")


def _dpkt(capture: str) -> Side:
    return command(sys.executable, "-c", DPKT_DECODING, capture)


def _tcprewrite(capture: str) -> Side:
    options = ("--seed=1", "--fixcsum", f"--infile={capture}", "--outfile=rewritten.pcap")
    return command("tcprewrite", *options)


def _tshark_endpoints(capture: str) -> Side:
    return command("tshark", "-q", "-n", "-z", "endpoints,eth", "-r", capture)


def _library(job: str, capture: str, output: str, folder: Path) -> Callable[[], object]:
    from reedbed import traffic

    call = partial(getattr(traffic, job), folder / capture, output=folder / output, force=True)
    call()  # Loads the kernels.
    return call


def _races(size: str, prepare: Callable[[Path], None], capture: str) -> list[Race]:
    dpkt, tcprewrite = ("dpkt, decoding only", _dpkt(capture)), ("tcprewrite", _tcprewrite(capture))
    return [
        Race(
            f"traffic packets, command, {size}",
            prepare,
            _ours("packets", capture, "-o", "packets.parquet"),
            *dpkt,
        ),
        Race(
            f"traffic packets, library, {size}",
            prepare,
            partial(_library, "packets", capture, "packets.parquet"),
        ),
        Race(
            f"traffic packets to CSV, command, {size}",
            prepare,
            _ours("packets", capture, "-o", "packets.csv"),
            *dpkt,
        ),
        Race(
            f"traffic sanitize, command, {size}",
            prepare,
            _ours("sanitize", capture, "-o", "clean.pcap"),
            *tcprewrite,
        ),
        Race(
            f"traffic sanitize, library, {size}",
            prepare,
            partial(_library, "sanitize", capture, "clean.pcap"),
            *tcprewrite,
        ),
    ]


def _ten_gigabytes(job: str, output: str) -> Race:
    """Thirteen copies of the large capture, through a pipe."""
    packets = "cat large.pcap; for _ in $(seq 12); do tail -c +25 large.pcap; done"
    line = f"({packets}) | {shlex.quote(REEDBED)} traffic {job} - -o {output} --force"
    return Race(f"traffic {job}, command, 10 GB", large_capture, command("sh", "-c", line))


RACES = [
    *_races("20,000 packets", small_capture, "small.pcap"),
    Race(
        "traffic devices, command, 20,000 packets",
        small_capture,
        _ours("devices", "small.pcap"),
        "tshark endpoints",
        _tshark_endpoints("small.pcap"),
    ),
    *_races("4 million packets", large_capture, "large.pcap"),
    Race(
        "traffic devices, command, 4 million packets", large_capture, _ours("devices", "large.pcap")
    ),
    _ten_gigabytes("packets", "packets.parquet"),
    _ten_gigabytes("features", "rows.parquet"),
    _ten_gigabytes("sanitize", "clean.pcap"),
]
