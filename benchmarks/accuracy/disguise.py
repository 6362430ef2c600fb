"""Privacy, realism and utility of the default disguise, over every ordered pair of real devices.

python -m benchmarks.accuracy.disguise [week|short] [SETTING...]

Time is cut into thirds. The first is the donor, the second is the auditor's own real traffic, and
the last is published. She also disguises the first two thirds of every candidate source, with the
same persona, and learns from those which one lies behind a disguise.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import lightgbm
import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import mannwhitneyu

from benchmarks.harness import real_data
from reedbed.traffic import Persona, Trace
from reedbed.traffic._checks.feature_rows import block_rows, evenly, stacked, step_rows, window_rows
from reedbed.traffic._checks.snippets import check_copying
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._traces.recording import read_recording

STEP_S = {"week": 60.0, "short": 2.0}
SETTINGS = ("undisguised", "levels", "times", "half", "spans", "nothing")
TRIALS, RUNS = 3, 4
BLOCK_STEPS = 360
FLOODS, FEWEST_EVENTS = 12, 5
TREES = {"num_leaves": 12, "learning_rate": 0.15, "feature_fraction": 0.4, "lambda_l2": 1}
QUIETLY = {"min_data_in_leaf": 10, "num_threads": 1, "force_col_wise": True, "verbose": -1}

Figure = tuple[str, str, float]  # What is measured, for which source, and its value.


@dataclass(frozen=True)
class Device:
    name: str
    whole: Trace
    events: np.ndarray

    def part(self, since: float, until: float) -> Trace:
        start, seconds = self.whole.start, self.whole.duration
        return self.whole.between(start + since * seconds, start + until * seconds)

    @property
    def earlier(self) -> Trace:
        return self.part(0, 2 / 3)

    @property
    def published(self) -> Trace:
        return self.part(2 / 3, 1)


def load(name: str) -> list[Device]:
    folder = real_data() / "traces"
    traces = {
        path.stem: read_recording(path).trace for path in sorted(folder.glob(f"{name}/*.csv"))
    }
    start, end = min(t.start for t in traces.values()), max(t.end for t in traces.values())
    events = pl.read_csv(folder / "week-events.csv")
    return [
        Device(stem, trace.between(start, end), events.filter(device=stem)["time"].to_numpy())
        for stem, trace in traces.items()
    ]


def learn(classes: list[np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """Boosted trees that weigh all classes alike, as a function from rows to probabilities."""
    rows, codes = stacked(classes)
    weights = (len(codes) / len(classes) / np.bincount(codes))[codes]
    goal = {"objective": "multiclass", "num_class": len(classes)}
    data = lightgbm.Dataset(rows, codes, weight=weights)
    return partial(lightgbm.train(goal | TREES | QUIETLY, data, 50).predict, num_threads=1)


def volumes(trace: Trace, step: float) -> np.ndarray:
    return step_rows(trace, step)[:, :2].sum(axis=1)


def near(marks: np.ndarray) -> np.ndarray:
    return np.convolve(marks, np.ones(3), "same") > 0


def advantages(view, known: list[list[Trace]], unknown: list[list[Trace]]) -> Iterator[np.ndarray]:
    """For each source, how far above chance it is named from one row, and from a whole run."""
    judge = learn([evenly(np.vstack([view(run) for run in runs]), 1200) for runs in known])
    for source, runs in enumerate(unknown):
        votes = [np.log(judge(view(run)) + 1e-9) for run in runs]
        right = [((v.argmax(1) == source).mean(), v.sum(0).argmax() == source) for v in votes]
        yield (len(known) * np.mean(right, axis=0) - 1) / (len(known) - 1)


def detailed_rows(trace: Trace) -> np.ndarray:
    """Each window's sorted sizes, gaps, and waits since the same size: these expose a timer."""
    order = np.argsort(trace.tokens, kind="stable")
    waits = np.zeros(len(trace))
    waits[order[1:]] = np.diff(trace.time[order]) * (np.diff(trace.tokens[order]) == 0)
    series = trace.tokens, np.diff(trace.time, prepend=trace.start), waits
    windows = (evenly(sliding_window_view(values, 30)[::10], 800) for values in series)
    return np.hstack([np.sort(rows) for rows in windows])


def two_sample_auc(target: Device, training: Trace, testing: Trace) -> float:
    """Can trees tell these from the real target? They learn and are tested at different times."""
    known = detailed_rows(target.part(1 / 2, 2 / 3))
    if len(known) < 30:
        return np.nan
    judge = learn([known, detailed_rows(training)])
    fake, real = (judge(detailed_rows(trace))[:, 1] for trace in (testing, target.published))
    area = mannwhitneyu(fake, real).statistic / len(fake) / len(real)
    return max(area, 1 - area)


def activity(source: Trace, made: Trace, step: float) -> float:
    """F1 of the busy steps, give or take one, corrected for chance."""

    def f1(ours: np.ndarray, theirs: np.ndarray) -> float:
        recall, precision = (
            near(a)[b].sum() / max(b.sum(), 1) for a, b in ((theirs, ours), (ours, theirs))
        )
        return 2 * recall * precision / max(recall + precision, 1e-9)

    ours, theirs = (v > 2 * np.quantile(v, 0.9) for v in (volumes(t, step) for t in (source, made)))
    chance = np.mean([f1(ours, np.roll(theirs, 37 * turn)) for turn in range(1, 21)])
    return (f1(ours, theirs) - chance) / (1 - chance)


def floods_found(source: Trace, disguise, step: float, rng: np.random.Generator) -> float:
    """Add simulated floods. How many lie in the busiest hundredth of the disguise's steps?"""
    onsets = source.start + source.duration * (np.arange(FLOODS) + 0.5) / FLOODS
    onsets += rng.uniform(-0.3, 0.3, FLOODS) * source.duration / FLOODS
    floods = [
        at + rng.uniform(0, step * rng.uniform(0.5, 3), rng.integers(100, 1000)) for at in onsets
    ]
    added = np.repeat(rng.choice([60, 120, 590, 1400], FLOODS), [len(flood) for flood in floods])
    time = np.concatenate([source.time, *floods])
    order = np.argsort(time)
    size, sent = np.append(source.size, added), np.append(source.sent, added > 0)
    shown = volumes(
        disguise(Trace(time[order], size[order], sent[order], source.start, source.end)), step
    )
    alarms = near(shown > np.quantile(shown, 0.99))
    return np.mean([alarms[((flood - source.start) // step).astype(int)].any() for flood in floods])


def event_precision(events: np.ndarray, earlier: Trace, later: Trace, step: float) -> float:
    """Average precision of a detector of logged events, trained on one trace for the next."""

    def examples(trace: Trace) -> tuple[np.ndarray, np.ndarray]:
        rows = step_rows(trace, step)
        marked = np.isin(np.arange(len(rows)), (events - trace.start) // step)
        return np.hstack([np.roll(rows, turn, axis=0) for turn in (-2, -1, 0, 1)]), marked

    (known, marked), (unknown, truth) = examples(earlier), examples(later)
    if min(marked.sum(), truth.sum()) < FEWEST_EVENTS:
        return np.nan
    scores = learn([known[~marked], known[marked]])(unknown)[:, 1]
    return np.mean([truth[scores >= score].mean() for score in scores[truth]])


def trial(devices: list[Device], setting: str, step: float, rng) -> Iterator[Figure]:
    def disguise(persona: Persona, source: Trace) -> Trace:
        if setting == "undisguised":
            return source
        return disguise_trace(source, persona, rng=rng, reveal=setting).trace

    profiler = learn([window_rows(device.part(1 / 3, 2 / 3)) for device in devices])
    for target in devices:
        donor, second_donor = target.part(0, 1 / 3), target.part(1 / 3, 1 / 2)
        as_donor, as_second_donor = (
            partial(disguise, Persona.learn(trace)) for trace in (donor, second_donor)
        )
        sources = [device for device in devices if device is not target]
        known = [[as_donor(source.earlier) for _ in range(RUNS)] for source in sources]
        unknown = [[as_donor(source.published) for _ in range(RUNS)] for source in sources]
        by_window = advantages(window_rows, known, unknown)
        by_block = advantages(partial(block_rows, step=step, length=BLOCK_STEPS), known, unknown)
        for source, (earlier, *_), runs in zip(sources, known, unknown, strict=True):
            called = profiler(np.vstack([window_rows(run) for run in runs])).argmax(axis=1)
            exact, close = (check.value for check in check_copying(runs[0], donor))
            figures = {
                "called the source": np.mean(called == devices.index(source)),
                "called the target": np.mean(called == devices.index(target)),
                "advantage, one window": next(by_window)[0],
                "advantage, whole trace": next(by_block)[1],
                "AUC against the target": two_sample_auc(
                    target, as_second_donor(source.earlier), runs[0]
                ),
                "AUC of a real replay": two_sample_auc(target, second_donor, donor),
                "exact copies": exact,
                "near copies": close,
                "events": event_precision(source.events, earlier, runs[0], step),
                "floods": floods_found(source.published, as_donor, step, rng),
                "activity": np.mean([activity(source.published, run, step) for run in runs]),
            }
            yield from ((name, source.name, value) for name, value in figures.items())


def main() -> None:
    name, *settings = sys.argv[1:] or ["week"]
    devices, rng = load(name), np.random.default_rng(0)
    for setting in settings or SETTINGS:
        found = defaultdict(lambda: defaultdict(list))
        for _ in range(1 if setting == "undisguised" else TRIALS):
            for measure, source, value in trial(devices, setting, STEP_S[name], rng):
                if not np.isnan(value):
                    found[measure][source].append(value)
        print(f"{name}, {setting}: the mean, then each source")
        for measure, by_source in found.items():
            means = {source: np.mean(values) for source, values in sorted(by_source.items())}
            each = "  ".join(f"{source} {mean:.2f}" for source, mean in means.items())
            print(f"  {measure:24}{np.mean(list(means.values())):6.2f}   {each}", flush=True)


if __name__ == "__main__":
    main()
