"""Leave each device out of training in turn: is it called unknown, and are the others named?

python -m benchmarks.accuracy.strangers [--flows]
"""

import sys
from collections.abc import Iterator
from functools import partial

import polars as pl

from benchmarks.harness import real_data
from reedbed import profiler, traffic

PER = "flow" if "--flows" in sys.argv else "window"
features = partial(traffic.features, per=PER)

type Split = tuple[pl.DataFrame, pl.DataFrame]


def units(collection: str) -> pl.DataFrame:
    devices = pl.read_csv(real_data() / "captures" / "devices.csv").drop_nulls("mac")
    return devices.filter(set=collection)


def table_of(collection: str) -> pl.DataFrame:
    """Identical units, such as blink-cam-01 and -02, are one class."""
    folder = real_data() / "captures" / collection
    named = units(collection).select(
        "device", "mac", kind=pl.col("device").str.replace(r"-\d+$", "")
    )
    return pl.concat(
        features(folder / unit, names={mac: kind}).table for unit, mac, kind in named.rows()
    )


def home(training: str, testing: str) -> Iterator[Split]:
    folder = real_data() / "captures" / "home"
    yield tuple(
        features([folder / f"{n}.pcapng.gz" for n in files], names=folder / "names.csv").table
        for files in (training, testing)
    )


def fit() -> Iterator[Split]:
    """Each day is a recording: the first four train, and the rest test."""
    day = pl.col("time").dt.day()
    table = table_of("fit").with_columns(capture=pl.format("{} {}", "capture", day))
    yield table.filter(day < 12), table.filter(day >= 12)


def uclouvain() -> Iterator[Split]:
    table = table_of("uclouvain")
    run = pl.col("capture").rank("dense").over("device") % 3
    return ((table.filter(run != fold), table.filter(run == fold)) for fold in range(3))


def leave_each_out(title: str, splits: Iterator[Split]) -> None:
    parts = []
    for training, testing in splits:
        truth = testing.select("capture", "mac", "device").unique()
        truth = truth.filter(pl.col("device").is_in(training["device"].implode()))
        for stranger in truth["device"].unique():
            rest = training.filter(pl.col("device") != stranger)
            model = profiler.train(rest, label="device").profiler
            found = profiler.identify(testing, model=model).devices.join(truth, ["capture", "mac"])
            parts.append(found.with_columns(stranger=pl.col("device") == stranger))
    verdicts = pl.concat(parts)
    known, strangers = verdicts.filter(~pl.col("stranger")), verdicts.filter("stranger")
    named = (known["identified"] == known["device"]).mean()
    unknown = (strangers["identified"] == "unknown").mean()
    print(f"{title:24} named {named:6.1%}  unknown {unknown:6.1%} of {len(strangers)}", flush=True)


def routers() -> None:
    """Beside `traffic devices`, which tells routers by their addresses."""
    folder = real_data() / "captures"
    model = profiler.train(next(home("0123", "4"))[0], label="device").profiler
    for collection in ("home", "fit", "uclouvain", "sentinel"):
        found = profiler.identify(folder / collection, model=model).devices
        hosts = traffic.devices(folder / collection).table.select("mac", "router")
        verdicts = found.join(hosts, "mac").select("mac", "router", "identified").unique()
        is_named = pl.col("identified").is_in(model.names)
        counts = verdicts.group_by("router").agg(
            hosts=pl.col("mac").n_unique(),
            called_router=pl.col("identified").eq("router").sum(),
            ever_named=pl.col("mac").filter(is_named).n_unique(),
        )
        print(collection, counts.sort("router").to_dicts(), flush=True)


def main() -> None:
    leave_each_out("home, 0 to 3 on 4 and 5", home("0123", "45"))
    leave_each_out("home, 1 on 3 to 5", home("1", "345"))
    leave_each_out("fit", fit())
    leave_each_out("uclouvain", uclouvain())
    routers()


if __name__ == "__main__":
    main()
