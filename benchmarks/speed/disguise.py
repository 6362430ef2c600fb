"""The default disguise beside the published LSTM method, and the commands."""

from functools import partial
from pathlib import Path

from benchmarks.harness import REEDBED, Race, Side, Work, command, real_data

CAMERA, LOCK = "f4:b8:5e:ff:2b:1b", "78:db:2f:db:43:48"
WEEKS = 40


def real_weeks(folder: Path) -> None:
    """A camera and a lock, as captures and as traces; and the camera's week many times over."""
    import polars as pl

    from reedbed import traffic

    for name, capture, trace in (
        ("camera", "blink-cam-01", "blink1"),
        ("lock", "schlage-lock-01", "schlage"),
    ):
        (folder / f"{name}.pcap.gz").symlink_to(
            real_data() / f"captures/fit/{capture}/week.pcap.gz"
        )
        (folder / f"{name}.csv").symlink_to(real_data() / f"traces/week/{trace}.csv")
    traffic.persona(folder / "lock.pcap.gz", device=LOCK, output=folder / "lock.npz")
    week = pl.read_csv(folder / "camera.csv")
    length = week["time"].max() - week["time"].min() + 1
    weeks = (week.with_columns(pl.col("time") + n * length) for n in range(WEEKS))
    pl.concat(weeks).write_parquet(folder / "months.parquet")


def real_home(folder: Path) -> None:
    (folder / "home").symlink_to(real_data() / "captures/home")


def _fit_and_disguise(method: str, folder: Path) -> Work:
    """The lock's first 58 hours are the donor, and the camera's last 58 the source."""
    from reedbed import traffic
    from reedbed.traffic._traces.recording import read_recording

    lock, camera = (read_recording(folder / f"{name}.csv").trace for name in ("lock", "camera"))
    donor = lock.between(lock.start, lock.start + lock.duration / 3)
    source = camera.between(camera.end - camera.duration / 3, camera.end)

    def work() -> None:
        traffic.disguise(source, personas=traffic.persona(donor).persona, method=method, seed=0)

    work()  # Neither side is charged for importing or compiling.
    return work


def _command(line: str) -> Side:
    return command(REEDBED, "traffic", *line.split(), "--force")


RACES = [
    Race(
        "persona and disguise, library, 58 hours",
        real_weeks,
        partial(_fit_and_disguise, "auto"),
        "the published LSTM method",
        partial(_fit_and_disguise, "lstm"),
    ),
    *(
        Race(work, real_weeks, _command(line))
        for work, line in {
            "traffic persona, command, a week's trace": "persona lock.csv -o made.npz",
            "traffic persona, command, a week's capture": (
                f"persona lock.pcap.gz --device {LOCK} -o made.npz"
            ),
            "traffic disguise, command, a week's trace": (
                "disguise camera.csv --as lock.npz -o made.csv"
            ),
            "traffic disguise, command, a week's capture": (
                f"disguise camera.pcap.gz --device {CAMERA} --as lock.npz -o made.pcap"
            ),
            "traffic disguise, command, 40 weeks of trace to a capture": (
                "disguise months.parquet --as lock.npz -o made.pcap"
            ),
        }.items()
    ),
    Race(
        "traffic release, command, 15 devices for 15 hours",
        real_home,
        _command("release home --key secret.key -o public"),
    ),
]
