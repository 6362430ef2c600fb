"""What tshark makes of disguised captures, beside the donors' real ones, for every real device.

python -m benchmarks.accuracy.packets [DEVICE...]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.examining import examine
from benchmarks.harness import real_data
from reedbed._capture.records import Packets
from reedbed._capture.writer import capture_writer, claim_capture
from reedbed._core.errors import InputError
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._disguises.published import laplace
from reedbed.traffic._flows.learning import learn_headers
from reedbed.traffic._flows.synthesis import DeviceTrace, synthesize
from reedbed.traffic._leaks.search import collect_identifiers, search_capture
from reedbed.traffic._traces.recording import read_recording
from reedbed.traffic._traces.trace import Trace

SOURCE = "blink-cam-01"
MOST_PACKETS = 20_000  # Of each disguise, to keep tshark's time in bounds.


def devices() -> dict[str, tuple[Path, str]]:
    """Each real device's folder and MAC."""
    folder = real_data() / "captures"
    listed = pl.read_csv(folder / "devices.csv").drop_nulls("mac").iter_rows(named=True)
    return {row["device"]: (folder / row["set"] / row["device"], row["mac"]) for row in listed}


def examine_donor(name: str, source: Trace, scratch: Path) -> dict[str, Counter[str]]:
    """The donor's own headers, and the source's packets synthesised in three ways."""
    rng = np.random.default_rng(0)
    folder, mac = devices()[name]
    donor = read_recording(folder, device=mac)
    headers = learn_headers(donor.packets, donor.trace.sent)
    persona = Persona.learn(donor.trace)
    length = min(source.duration, MOST_PACKETS * persona.donor.duration / len(persona.donor))
    made = disguise_trace(source.between(source.start, source.start + length), persona, rng=rng)
    noisy = laplace.add_noise(source.take(slice(MOST_PACKETS // 10)), rng=rng).trace
    by_method = {
        "default": DeviceTrace(made.trace, headers, made.rows),
        "default, persona from a trace": DeviceTrace(made.trace),
        "laplace": DeviceTrace(noisy, headers),
    }
    secrets = collect_identifiers([folder, devices()[SOURCE][0]])
    found = {"real": examine(_written(donor.packets, scratch / "real.pcap"))}
    for method, device in by_method.items():
        path = _written(synthesize([device], rng=rng).records, scratch / "synthetic.pcap")
        found[method] = examine(path)
        found[method]["identifiers"] = len(search_capture(path, secrets))
    return found


def _written(packets: Packets, path: Path) -> Path:
    with capture_writer(claim_capture(path, [], True)) as writer:
        writer.write(packets)
    return path


def main(names: list[str]) -> None:
    folder, mac = devices()[SOURCE]
    source = read_recording(folder, device=mac).trace
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or devices():
            try:
                found = examine_donor(name, source, Path(scratch))
            except InputError as refusal:
                print(f"{name}: {refusal}")
                continue
            rows += [{"donor": name, "method": method, **found[method]} for method in found]
    table = pl.DataFrame(rows)
    share = (100 * pl.col("complaints") / pl.col("tcp")).round(2).alias("% of tcp")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160):
        print(table.with_columns(share).pivot("method", index="donor", values="% of tcp"))
        totals = table.drop("donor").group_by("method", maintain_order=True).sum()
        print(totals.with_columns(share))


if __name__ == "__main__":
    main(sys.argv[1:])
