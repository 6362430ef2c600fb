"""Run the speed benchmarks and print a Markdown table: python -m benchmarks [TOPIC] [-k WORDS]"""

import argparse
import pkgutil
import tempfile
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import distributions
from itertools import groupby
from pathlib import Path

from benchmarks import speed
from benchmarks.harness import Race, in_fresh_process, measure

PEERS = ("cleanlab", "lightgbm", "scikit-learn", "ioos-qc", "saqc", "river", "dpkt", "pandas")
HEADINGS = ["Work", "Time", "Peak", "Peer", "Its time", "Its peak", "Ratio"]


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def run(race: Race, folder: Path) -> list[str]:
    in_fresh_process(measure, race.ours, folder, 1)  # Compiles, which would inflate the peak.
    ours = in_fresh_process(measure, race.ours, folder)
    row = [race.work, seconds(ours.seconds), f"{ours.peak_mb:,.0f} MB"]
    if race.theirs is None:
        return row + [""] * (len(HEADINGS) - len(row))
    try:
        theirs = in_fresh_process(measure, race.theirs, folder)
    except FileNotFoundError as reason:
        return [*row, str(race.peer), f"skipped: {reason}", "", ""]
    ratio = theirs.seconds / ours.seconds
    peer = [str(race.peer), seconds(theirs.seconds), f"{theirs.peak_mb:,.0f} MB"]
    return [*row, *peer, f"{ratio:.3g}×"]


def rows(races: list[Race]) -> Iterator[list[str]]:
    for prepare, group in groupby(races, lambda race: race.prepare):
        sharing = list(group)
        with tempfile.TemporaryDirectory() as folder:
            try:
                in_fresh_process(prepare, Path(folder))
            except FileNotFoundError as reason:
                yield from ([race.work, f"skipped: {reason}"] for race in sharing)
            else:
                yield from (run(race, Path(folder)) for race in sharing)


def main() -> None:
    topics = [module.name for module in pkgutil.iter_modules(speed.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=topics, help=", ".join(topics))
    parser.add_argument("-k", default="", metavar="WORDS", help="only work that has these words")
    asked = parser.parse_args()
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    print(", ".join(f"{name} {installed.get(name, 'absent')}" for name in PEERS), end="\n\n")
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for topic in asked.topics:
        races = import_module(f"{speed.__name__}.{topic}").RACES
        for row in rows([race for race in races if asked.k in race.work]):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
