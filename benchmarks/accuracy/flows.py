"""Do `traffic features --per flow` and nfstream find the same flows, with the same statistics?

NFSTREAM_PYTHON=... python -m benchmarks.accuracy.flows
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import real_data
from benchmarks.nfstream_peer import nfstream_command, nfstream_python
from reedbed import traffic
from reedbed._capture.detection import find_captures

SENTINEL_EVERY = 10
KEY = ["src_ip", "src_port", "dst_ip", "dst_port", "protocol", "ms"]
SIDES = {"": "bidirectional", "forward_": "src2dst", "backward_": "dst2src"}
KINDS = {"min": "min", "mean": "mean", "std": "stddev", "max": "max"}
FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")
COUNTS = {"packets": "packets", "bytes": "bytes"} | {flag: f"{flag}_packets" for flag in FLAGS}
SIZES = {f"size_{ours}": f"{theirs}_ps" for ours, theirs in KINDS.items()}
TIMES = {f"gap_{ours}": f"{theirs}_piat_ms" for ours, theirs in KINDS.items()}
# Our names and theirs, their units in one of ours, and the difference that rounding explains:
# nfstream cuts each time to a whole millisecond.
FAMILIES = {
    "counts": (COUNTS, 1, 0),
    "sizes": (SIZES, 1, 0.001),
    "times": (TIMES | {"duration": "duration_ms"}, 1000, 1.5),
}


def side_by_side(capture: Path, folder: Path) -> pl.DataFrame:
    (folder / "plain").write_bytes(gzip.decompress(capture.read_bytes()))
    subprocess.run(nfstream_command("plain", folder), check=True, capture_output=True)
    theirs = pl.read_csv(folder / "flows.csv", infer_schema_length=None)
    theirs = theirs.with_columns(ms="bidirectional_first_seen_ms")
    ours = traffic.features(capture, per="flow").table
    ours = ours.with_columns(
        pl.col("src_port", "dst_port", "protocol").cast(pl.Int64), ms=pl.col("time").dt.epoch("ms")
    )
    return ours.join(theirs, on=KEY, how="full", coalesce=True)


def agreement(family: str) -> pl.Expr:
    names, scale, tolerance = FAMILIES[family]
    return pl.all_horizontal(
        (pl.col(prefix + ours).cast(pl.Float64) * scale - pl.col(f"{side}_{theirs}")).abs()
        <= tolerance
        for prefix, side in SIDES.items()
        for ours, theirs in names.items()
    ).alias(family)


def main() -> None:
    try:
        nfstream_python()
    except FileNotFoundError as reason:
        sys.exit(f"skipped: {reason}")
    for collection in ("home", "fit", "uclouvain", "sentinel"):
        captures = find_captures(real_data() / "captures" / collection)
        captures = captures[:: SENTINEL_EVERY if collection == "sentinel" else 1]
        with tempfile.TemporaryDirectory() as folder:
            tables = [side_by_side(capture, Path(folder)) for capture in captures]
        flows = pl.concat(tables, how="vertical_relaxed")
        agreements = [agreement(family) for family in FAMILIES]
        counts = flows.select(
            pl.col("bidirectional_packets").count().alias("nfstream's"),
            pl.col("packets").count().alias("ours"),
            agreements[0].count().alias("in both"),
            *(agrees.sum() for agrees in agreements),
            pl.all_horizontal(agreements).sum().alias("all agree"),
        )
        print(f"{collection}, {len(captures)} captures: {counts.row(0, named=True)}", flush=True)


if __name__ == "__main__":
    main()
