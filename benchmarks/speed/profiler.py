"""Features beside nfstream; training and identifying beside scikit-learn; the audit."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.harness import REEDBED, Race, Work, command, real_data
from benchmarks.nfstream_peer import nfstream_command
from benchmarks.speed.captures import large_capture, small_capture

MICROSECONDS, RECORD_HEADER = 1_000_000, 16
LONGEST_GAP = 3600 * MICROSECONDS
SCIKIT_LEARN = """
import pandas, pickle, sklearn.ensemble
table = pandas.read_csv("sentinel.csv").drop(columns=["capture", "mac", "time", "fold"])
forest = sklearn.ensemble.RandomForestClassifier(n_jobs=-1)
pickle.dump(forest.fit(table.drop(columns="device"), table["device"]), open("peer.pickle", "wb"))
"""


def sentinel_table(folder: Path) -> None:
    from benchmarks.accuracy.profiler import sentinel
    from reedbed import profiler

    table = sentinel()
    table.write_csv(folder / "sentinel.csv")
    profiler.train(table, label="device", ignore=["fold"], output=folder / "trained.npz")
    small_capture(folder)


def _make_time_run_forwards(capture: Path) -> None:
    """nfstream stops its clock where joined captures step back, and then ends no flow."""
    import numpy as np

    from reedbed._capture.reader import CaptureReader

    last, clock = None, 1_700_000_000 * MICROSECONDS
    with capture.with_name("forwards.pcap").open("wb") as stream:
        for frames in CaptureReader(capture).chunks():
            data, times = frames.data.copy(), frames.index["time"] // 1000
            if len(times):
                gaps = np.diff(times, prepend=last or times[0]).clip(0, LONGEST_GAP)
                stamps = np.column_stack(np.divmod(clock + gaps.cumsum(), MICROSECONDS))
                places = frames.index["offset"][:, None] - RECORD_HEADER + np.arange(8)
                data[places] = stamps.astype("<u4").view(np.uint8)
                last, clock = times[-1], clock + gaps.sum()
            stream.write(data.data)
    capture.unlink()


def small_flows(folder: Path) -> None:
    small_capture(folder)
    _make_time_run_forwards(folder / "small.pcap")


def large_flows(folder: Path) -> None:
    large_capture(folder)
    _make_time_run_forwards(folder / "large.pcap")


def disguised_week(folder: Path) -> None:
    from reedbed import traffic

    week = real_data() / "traces" / "week"
    (folder / "source.csv").symlink_to(week / "blink1.csv")
    worn = traffic.persona(week / "schlage.csv").persona
    traffic.disguise(week / "blink1.csv", personas=worn, output=folder / "published.csv", seed=0)


def _features_in_process(capture: str, folder: Path) -> Work:
    from reedbed import traffic

    call = partial(traffic.features, folder / capture, output=folder / "rows.parquet", force=True)
    call()  # Loads the kernels.
    return call


def _feature_races(size: str, prepare, capture: str) -> list[Race]:
    ours = command(REEDBED, "traffic", "features", capture, "-o", "rows.csv", "--force")
    nfstream = partial(nfstream_command, capture)
    return [
        Race(f"traffic features, command, {size}", prepare, ours, "nfstream", nfstream),
        Race(f"traffic features, library, {size}", prepare, partial(_features_in_process, capture)),
    ]


def _flow_race(size: str, prepare) -> Race:
    words = ("traffic", "features", "forwards.pcap", "--per", "flow", "-o", "rows.csv", "--force")
    nfstream = partial(nfstream_command, "forwards.pcap")
    work = f"traffic features --per flow, command, {size}"
    return Race(work, prepare, command(REEDBED, *words), "nfstream", nfstream)


TRAIN = (REEDBED, "profiler", "train", "sentinel.csv", "--label", "device", "--ignore", "fold")
RACES = [
    *_feature_races("20,000 packets", small_capture, "small.pcap"),
    *_feature_races("4 million packets", large_capture, "large.pcap"),
    _flow_race("20,000 packets", small_flows),
    _flow_race("4 million packets", large_flows),
    Race(
        "profiler train --no-repair, command, 6,700 rows",
        sentinel_table,
        command(*TRAIN, "--no-repair", "-o", "model.npz", "--force"),
        "scikit-learn's random forest",
        command(sys.executable, "-c", SCIKIT_LEARN),
    ),
    Race(
        "profiler train, command, 6,700 rows",
        sentinel_table,
        command(*TRAIN, "-o", "model.npz", "--force"),
    ),
    Race(
        "profiler identify, command, 20,000 packets",
        sentinel_table,
        command(REEDBED, "profiler", "identify", "small.pcap", "--model", "trained.npz"),
    ),
    Race(
        "traffic audit, command, a week",
        disguised_week,
        command(REEDBED, "traffic", "audit", "source.csv", "published.csv"),
    ),
]
