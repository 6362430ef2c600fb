"""Starting the command, and the reader that every table goes through."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.harness import REEDBED, Race, Work, command

ROWS = 2_000_000


def nothing(_folder: Path) -> None:
    pass


def long_table(folder: Path) -> None:
    import numpy as np

    from reedbed._simulate.rooms import simulate_readings

    simulate_readings(np.random.default_rng(1), steps=75_000).head(ROWS).write_csv(
        folder / "long.csv"
    )


def _reader(folder: Path) -> Work:
    from reedbed._io.readings import read_readings

    return partial(read_readings, folder / "long.csv")


def _pandas(folder: Path) -> Work:
    import pandas as pd

    return partial(pd.read_csv, folder / "long.csv", parse_dates=["time"])


RACES = [
    Race(
        "reedbed --help",
        nothing,
        command(REEDBED, "--help"),
        'python -c "import numpy"',
        command(sys.executable, "-c", "import numpy"),
    ),
    Race("reading 2 million readings from CSV", long_table, _reader, "pandas.read_csv", _pandas),
]
