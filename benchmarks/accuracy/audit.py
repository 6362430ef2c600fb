"""Does the audit, with no references, fail what leaks and pass the default?

python -m benchmarks.accuracy.audit [leaky] [default] [crowded] [quick] [informed]
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import real_data
from reedbed import traffic
from reedbed._core.errors import InputError
from reedbed.traffic._checks.findings import Check
from reedbed.traffic._checks.quick import quick_checks
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.recording import read_recording

QUICK_SEEDS = 5
QUARTER_HOUR_S = 900


@dataclass(frozen=True)
class Unit:
    collection: str
    name: str
    mac: str
    capture: Path

    @property
    def model(self) -> str:
        return self.name.rstrip("0123456789")


def units(*collections: str) -> list[Unit]:
    """Each device's last capture."""
    folder = real_data() / "captures"
    devices = pl.read_csv(folder / "devices.csv").drop_nulls("mac")
    rows = devices.filter(pl.col("set").is_in(collections)).select("set", "device", "mac").rows()
    return [Unit(*row, max((folder / row[0] / row[1]).iterdir())) for row in rows]


def tally(title: str, outcomes: Iterable[tuple[str, list[Check]]], *, expected: bool) -> None:
    """Print how many cases were called a leak, by which tests, and each surprise."""
    cases = list(outcomes)
    leaks = sum(any(check.leak for check in checks) for _, checks in cases)
    print(f"{title}: a leak in {leaks} of {len(cases)}", flush=True)
    found = Counter((check.name, check.outcome) for _, checks in cases for check in checks)
    for name in dict.fromkeys(name for name, outcome in found if outcome != "untested"):
        figures = [
            c for _, checks in cases for c in checks if c.name == name and c.value is not None
        ]
        values, floors = [c.value for c in figures], [c.floor for c in figures]
        print(
            f"  {name:28} run {len(figures):4}  leak {found[name, 'leak']:4}"
            f"  caution {found[name, 'caution']:4}  floor {np.mean(floors):.2f}"
            f"  value {min(values):.2f} / {np.mean(values):.2f} / {max(values):.2f}"
        )
    for case, checks in cases:
        if any(check.leak for check in checks) != expected:
            print(f"  ! {case}: {[check.finding for check in checks if check.leak]}", flush=True)


def leaky(folder: Path) -> None:
    output = folder / "published.pcap"

    def sanitised(unit: Unit) -> Path:
        traffic.sanitize(unit.capture, output=output, force=True)
        return output

    def laplace(unit: Unit) -> Path:
        options = {"devices": unit.mac, "output": output, "force": True, "seed": 0}
        traffic.disguise(unit.capture, personas=(), method="laplace", **options)
        return output

    methods = {
        "untouched": lambda unit: unit.capture,
        "sanitised": sanitised,
        "Laplace 46": laplace,
    }
    for title, publish in methods.items():
        outcomes = (
            (unit.name, traffic.audit(unit.capture, publish(unit), device=unit.mac).checks)
            for unit in units("fit", "uclouvain", "sentinel")
        )
        tally(title, outcomes, expected=True)


def pairs(devices: list[Unit]) -> Iterator[tuple[Unit, Unit, Persona]]:
    """Each source with each donor of another model that is not too thin to imitate."""
    personas = {}
    for unit in devices:
        with suppress(InputError):
            personas[unit] = traffic.persona(unit.capture, device=unit.mac).persona
    for source, donor in permutations(devices, 2):
        if source.model != donor.model and donor in personas:
            yield source, donor, personas[donor]


def default(folder: Path) -> None:
    def outcomes() -> Iterator[tuple[str, list[Check]]]:
        output = folder / "published.pcap"
        for collection in ("fit", "uclouvain"):
            for seed, (source, donor, persona) in enumerate(pairs(units(collection))):
                options = {"devices": source.mac, "output": output, "force": True, "seed": seed}
                traffic.disguise(source.capture, personas=persona, **options)
                audit = traffic.audit(source.capture, output, device=source.mac)
                yield f"{source.name} as {donor.name}", audit.checks

    tally("default", outcomes(), expected=False)


def crowded(folder: Path) -> None:
    """Short captures with other hosts kept in, among which the audit must find the device."""
    home = real_data() / "captures" / "uclouvain" / "whole-home" / "my-firewall-wlan2.4.pcap.gz"
    present = set(traffic.devices(home).table["mac"])
    sources = [replace(unit, capture=home) for unit in units("uclouvain") if unit.mac in present]
    donor = next(unit for unit in units("uclouvain") if unit.name == "philips-hue")
    persona, output = traffic.persona(donor.capture, device=donor.mac).persona, folder / "all.pcap"
    outcomes, found = [], 0
    for source in (*sources, *units("sentinel")):
        if source.model != donor.model:
            options = {"devices": source.mac, "output": output, "force": True, "seed": 0}
            made = traffic.disguise(source.capture, personas=persona, keep_others=True, **options)
            audit = traffic.audit(source.capture, output, device=source.mac)
            outcomes.append((source.name, audit.checks))
            found += audit.published_device == made.devices[0].mac
    tally(f"default with --keep-others (device found in {found})", outcomes, expected=False)


def quick(_folder: Path) -> None:
    """The checks that `disguise` runs on itself: whole recordings, and quarters of an hour."""

    def outcomes() -> Iterator[tuple[str, list[Check]]]:
        devices, rng = units("fit", "uclouvain"), np.random.default_rng(0)
        traces = {unit: read_recording(unit.capture, device=unit.mac).trace for unit in devices}
        for source, donor, persona in pairs(devices):
            whole = traces[source]
            start = rng.uniform(whole.start, max(whole.end - QUARTER_HOUR_S, whole.start))
            cuts = [whole.between(start, start + QUARTER_HOUR_S)]
            # A week of a streaming camera would be a hundred million packets.
            if source.collection == "uclouvain" or donor.collection == "fit":
                cuts.append(whole)
            for trace in cuts * QUICK_SEEDS:
                made = disguise_trace(trace, persona, rng=rng).trace
                yield f"{source.name} as {donor.name}", quick_checks(trace, made)

    tally("quick checks on the default", outcomes(), expected=False)


def informed(_folder: Path) -> None:
    """With references: the donor is a first third, and everything else is the rest of the week."""
    files = sorted((real_data() / "traces" / "week").glob("*.csv"))
    weeks = {file.stem: read_recording(file).trace for file in files}
    start, end = min(t.start for t in weeks.values()), max(t.end for t in weeks.values())
    third = start + (end - start) / 3
    later = {name: week.between(third, end) for name, week in weeks.items()}

    def outcomes() -> Iterator[tuple[str, list[Check]]]:
        for seed, (source, donor) in enumerate(permutations(weeks, 2)):
            persona = Persona.learn(weeks[donor].between(start, third))
            made = disguise_trace(later[source], persona, rng=np.random.default_rng(seed)).trace
            references = [trace for name, trace in later.items() if name != source]
            audit = traffic.audit(later[source], made, references=references, persona=persona)
            yield f"{source} as {donor}", audit.checks

    tally("default, with references", outcomes(), expected=False)


def main() -> None:
    studies = {study.__name__: study for study in (leaky, default, crowded, quick, informed)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or studies:
            studies[name](Path(folder))


if __name__ == "__main__":
    main()
