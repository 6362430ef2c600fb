"""Time a piece of work beside its peer, each in a fresh process, with peak memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

REEDBED = str(Path(sys.executable).with_name("reedbed"))
MOST_RUNS, ENOUGH_SECONDS = 5, 3.0

Work = Callable[[], object] | Sequence[str | Path]
Side = Callable[[Path], Work]
"""Given the race's folder, do what is not timed (imports, loading), and return what is: a function
to call or a command to run. It runs several times. Sides must be picklable: use module-level
functions or `functools.partial`."""


@dataclass(frozen=True)
class Race:
    """One row of the results."""

    work: str
    prepare: Callable[[Path], object]  # Writes the inputs. Neighbours with the same one share them.
    ours: Side
    peer: str | None = None
    theirs: Side | None = None


@dataclass(frozen=True)
class Measure:
    seconds: float
    peak_mb: float


def _words(words: tuple[str, ...], _folder: Path) -> Work:
    return words


def command(*words: str) -> Side:
    """The side that runs this command."""
    return partial(_words, words)


def real_data() -> Path:
    """The folder of real data; without it, a race that asks for it is skipped."""
    if not os.environ.get("REEDBED_DATA"):
        raise FileNotFoundError("needs the real data: set REEDBED_DATA")
    return Path(os.environ["REEDBED_DATA"]).resolve()


def in_fresh_process(function: Callable, *arguments: object):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def measure(side: Side, folder: Path, most_runs: int = MOST_RUNS) -> Measure:
    """The best of up to five runs. Call this in a fresh process."""
    work = side(folder)
    if callable(work):
        call, who = work, resource.RUSAGE_SELF
    else:
        who = resource.RUSAGE_CHILDREN

        def call() -> None:
            done = subprocess.run(work, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                raise RuntimeError(f"{work} exited {done.returncode}: {done.stderr}")

    times: list[float] = []
    while len(times) < most_runs and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return Measure(min(times), resource.getrusage(who).ru_maxrss / 1024)
