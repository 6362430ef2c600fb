"""What the published LSTM method and its Laplace baseline hide, on a week of five real devices.

python -m benchmarks.accuracy.lstm [TARGET...]

The thirds of time and the auditors are those of `benchmarks.accuracy.disguise`. Training is slow,
so by default only the two quietest devices are targets, each for the other four.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from benchmarks.accuracy.disguise import (
    STEP_S,
    Device,
    activity,
    advantages,
    learn,
    load,
    two_sample_auc,
)
from reedbed.traffic import Trace
from reedbed.traffic._checks.feature_rows import window_rows
from reedbed.traffic._disguises.generated import Generated
from reedbed.traffic._disguises.published import distances, laplace, lstm

TARGETS = ["schlage", "sifely"]

Method = Callable[[Trace, Trace, np.random.Generator], Generated]
METHODS: dict[str, Method] = {
    "laplace 6": lambda source, _, rng: laplace.add_noise(source, scale=6, rng=rng),
    "laplace 46": lambda source, _, rng: laplace.add_noise(source, scale=46, rng=rng),
    "lstm, sizes only": lambda source, donor, rng: lstm.transform(
        source, [donor], sizes_only=True, rng=rng
    ),
    "lstm": lambda source, donor, rng: lstm.transform(source, [donor], rng=rng),
}


def score(method: Method, target: Device, devices: list[Device]) -> Iterator[dict[str, float]]:
    rng, donor = np.random.default_rng(0), target.part(0, 1 / 3)
    classifier = learn([window_rows(device.part(1 / 3, 2 / 3)) for device in devices])
    sources = [device for device in devices if device is not target]
    known = [method(source.earlier, donor, rng).trace for source in sources]
    made = [method(source.published, donor, rng) for source in sources]
    informed = advantages(window_rows, [[run] for run in known], [[run.trace] for run in made])
    for source, earlier, later, (advantage, _) in zip(sources, known, made, informed, strict=True):
        original, trace = source.published, later.trace
        called = classifier(window_rows(trace)).argmax(axis=1)
        on_time = trace.between(original.start, original.end)
        yield {
            "called the source": np.mean(called == devices.index(source)),
            "called the target": np.mean(called == devices.index(target)),
            "AUC": two_sample_auc(target, earlier, trace),
            "informed advantage": advantage,
            "activity": activity(original, on_time, STEP_S["week"]),
            "SOT": distances.sot(trace, original),
            "STT": distances.stt(trace, donor),
            "balanced": float(later.details.get("balanced", np.nan)),
        }


def main(targets: list[str]) -> None:
    devices = load("week")
    rows = [
        {"method": name, **figures}
        for name, method in METHODS.items()
        for target in devices
        if target.name in targets
        for figures in score(method, target, devices)
    ]
    with pl.Config(tbl_cols=-1, tbl_width_chars=160, float_precision=2):
        print(pl.DataFrame(rows).group_by("method", maintain_order=True).mean())


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
