"""Screening readings, on the real sites and on a simulated estate that nothing was tuned on."""

import sys
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import MOST_RUNS, REEDBED, Race, real_data
from reedbed import sensors
from reedbed._simulate import plant
from reedbed._simulate.rooms import simulate_readings

DEVICES_AN_AREA, TICKS = 5, 10_000
KINDS = ("temperature", "humidity")
HISTORY_SHARE = 0.4
BATCH, PUSHED, STREAMED = 20_000, 40_000, 120_000
QARTOD = str(Path(__file__).parents[1] / "qartod_peer.py")
SAQC = str(Path(__file__).parents[1] / "saqc_peer.py")


def estate(areas: int) -> pl.DataFrame:
    """100,000 readings an area, in time order; one in a thousand is a spike."""
    rng = np.random.default_rng(0)
    rooms = {f"room-{area}": 4 for area in range(areas)}
    readings = simulate_readings(rng, TICKS, rooms, range(DEVICES_AN_AREA), KINDS)
    return readings.with_columns(pl.col("value") + 10 * (rng.random(len(readings)) < 0.001))


def write_estate(areas: int, folder: Path) -> None:
    readings = estate(areas)
    readings.write_parquet(folder / "readings.parquet")
    sensors.fit(readings.head(len(readings) // 10), output=folder / "model.npz")


def write_sites(folder: Path) -> None:
    """Every real site in one file, with names that keep them apart."""
    sites = [
        pl.read_parquet(path).select(
            pl.col("time").dt.cast_time_unit("ms"),
            pl.format("{} {}", pl.lit(path.stem), "area").alias("area"),
            pl.format("{} {} {}", pl.lit(path.stem), "area", "device").alias("device"),
            "kind",
            "value",
        )
        for path in sorted(real_data().glob("sites/*.parquet"))
    ]
    pl.concat(sites).write_parquet(folder / "readings.parquet")


def _halves(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    readings = pl.read_parquet(folder / "readings.parquet")
    cut = int(HISTORY_SHARE * len(readings))
    return readings[:cut], readings[cut:]


def fit_and_check(folder: Path):
    history, later = _halves(folder)
    sensors.check(history[:5000])  # Loads the kernels.
    return lambda: sensors.check(later, model=sensors.fit(history))


def qartod_in_process(folder: Path):
    from benchmarks import qartod_peer

    return partial(qartod_peer.check, *_halves(folder))


def check_command(*options: str):
    return [
        REEDBED,
        "sensors",
        "check",
        "readings.parquet",
        "-o",
        "out.parquet",
        "--force",
        *options,
    ]


def self_taught(_folder: Path):
    return check_command()


def causal(_folder: Path):
    return check_command("--causal")


def with_model(_folder: Path):
    return check_command("--model", "model.npz")


def with_report(_folder: Path):
    return check_command("--model", "model.npz", "--report", "report.html")


def qartod_script(_folder: Path):
    # -P keeps the script's folder, with its files named like libraries, off the path.
    return [sys.executable, "-P", QARTOD, "readings.parquet", "theirs.parquet"]


def saqc_script(_folder: Path):
    return [sys.executable, "-P", SAQC, "readings.parquet", "theirs.parquet"]


def first_run(folder: Path):
    """With nothing compiled, on so few readings that compiling is all the work."""
    pl.read_parquet(folder / "readings.parquet").head(50_000).write_parquet(folder / "few.parquet")
    command = f"{REEDBED} sensors check few.parquet -o out.parquet --force"
    return ["sh", "-c", f"REEDBED_CACHE=$(mktemp -d -p .) {command}"]


def write_copies(folder: Path) -> None:
    """Four copies of each real site, each in a file, and under area names, of its own."""
    (folder / "sites").mkdir()
    for copy, path in product(range(4), real_data().glob("sites/*.parquet")):
        name = f"{path.stem} {copy}"
        site = pl.read_parquet(path).drop("faulty").with_columns(area=f"{name} " + pl.col("area"))
        site.write_parquet(folder / "sites" / f"{name}.parquet")


def many_files(output: str, _folder: Path):
    return [REEDBED, "sensors", "check", "sites", "-o", output, "--force"]


def study_command(_folder: Path):
    return [REEDBED, "sensors", "study", "readings.parquet"]


def _fitted_and_next(count: int, folder: Path) -> tuple[sensors.Screen, pl.DataFrame]:
    history, later = _halves(folder)
    return sensors.fit(history).screen, later.head(count)


def feeding(folder: Path):
    screen, readings = _fitted_and_next(STREAMED, folder)
    batches = list(readings.iter_slices(BATCH))
    return lambda: list(screen.changed().stream(batches))


def pushing(folder: Path, *, staggered: bool = False):
    screen, readings = _fitted_and_next(PUSHED, folder)
    if staggered:  # No two readings share a time, so every call judges one.
        readings = readings.with_columns(
            pl.col("time") + pl.duration(milliseconds=pl.int_range(pl.len()).over("time"))
        )
    rows = readings.select("time", "device", "kind", "value", "area").rows()

    def work() -> None:
        push = screen.changed().push
        for row in rows:
            push(*row)

    return work


def half_space_trees(count: int, folder: Path):
    """One default forest a series, on the value alone, past the window in which it only learns."""
    from river.anomaly import HalfSpaceTrees

    history, later = _halves(folder)
    limits = {"value": (history["value"].min(), history["value"].max())}
    forests = defaultdict(lambda: HalfSpaceTrees(limits=limits, seed=0))

    def work(rows: list[tuple[str, str, float]]) -> None:
        for device, kind, value in rows:
            forest, reading = forests[device, kind], {"value": value}
            forest.score_one(reading)
            forest.learn_one(reading)

    columns = "device", "kind", "value"
    work(history.select(columns).tail(300 * history.n_unique(["device", "kind"])).rows())
    return partial(work, later.select(columns).head(count).rows())


def write_plant(folder: Path) -> None:
    """180 devices: a history of every context, then 100 readings of each."""
    shape = {"devices_a_kind": 45, "run_readings": 100}
    readings = plant.simulate(clean_runs=17, spoilt_runs=0, **shape).readings
    readings.write_parquet(folder / "plant.parquet")


def area_context(folder: Path, *, given: bool, streaming: bool):
    readings = pl.read_parquet(folder / "plant.parquet")
    history, run = readings[: -180 * 100], readings[-180 * 100 :]
    assumed = run["area_context"][0] if given else None
    parameters = sensors.Parameters(table=plant.CONTEXTS, assume=assumed)
    screen = sensors.fit(history, method="area-context", area_context=parameters).screen
    if not streaming:
        return partial(sensors.check, run, model=screen)
    later = (pl.col("time") + pl.duration(seconds=100 * turn) for turn in range(1, 1 + MOST_RUNS))
    runs = iter([run.with_columns(time) for time in later])
    screen.feed(run, flush=True)
    return lambda: screen.feed(next(runs), flush=True)


small, large = partial(write_estate, 2), partial(write_estate, 100)
IOOS, RIVER = "ioos_qc's QARTOD tests", "river's HalfSpaceTrees"
trees_pushed, trees_streamed = (
    partial(half_space_trees, PUSHED),
    partial(half_space_trees, STREAMED),
)

RACES = [
    Race("sensors check, command, the real sites", write_sites, self_taught, IOOS, qartod_script),
    Race("the same with --causal, the real sites", write_sites, causal, IOOS, qartod_script),
    Race("the same with hindsight", write_sites, self_taught, "SaQC", saqc_script),
    Race(
        "a first run, which compiles", write_sites, first_run, f"{IOOS}, all sites", qartod_script
    ),
    Race("sensors check, 72 files, into one", write_copies, partial(many_files, "out.parquet")),
    Race("sensors check, 72 files, into a folder", write_copies, partial(many_files, "out/")),
    Race(
        "sensors fit and check, library, 200,000 readings",
        small,
        fit_and_check,
        IOOS,
        qartod_in_process,
    ),
    Race("sensors check, command, 200,000 readings", small, self_taught, IOOS, qartod_script),
    Race("sensors study, command, 200,000 readings", small, study_command),
    Race(
        "Screen.feed, 120,000 readings in batches of 20,000",
        small,
        feeding,
        RIVER,
        trees_streamed,
    ),
    Race("Screen.push, 40,000 readings, ten to a tick", small, pushing, RIVER, trees_pushed),
    Race(
        "Screen.push, 40,000 readings, one to a tick",
        small,
        partial(pushing, staggered=True),
        RIVER,
        trees_pushed,
    ),
    Race(
        "sensors fit and check, library, 10 million readings",
        large,
        fit_and_check,
        IOOS,
        qartod_in_process,
    ),
    Race("sensors check, command, 10 million readings", large, self_taught, IOOS, qartod_script),
    Race("sensors check --model, streamed, 10 million readings", large, with_model),
    Race("the same with --report", large, with_report),
    *(
        Race(
            f"area-context, {call}, 180 devices × 100 readings",
            write_plant,
            partial(area_context, given=False, streaming=streaming),
            "the same with the context given",
            partial(area_context, given=True, streaming=streaming),
        )
        for call, streaming in (("sensors.check", False), ("Screen.feed", True))
    ),
]
