"""The informed auditor: a reader who knows the tool, and learns what shows through it.

The source and each reference are disguised several times, as the default method would. A forest
learns from the first halves which device lay behind each disguise. Its votes for the source on the
published second half are compared with its votes on the references' second halves.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice

import numpy as np

from reedbed._core.arrays import Floats32
from reedbed._core.tasks import Workers, local_threads, run_tasks
from reedbed._learning.forest import Forest
from reedbed.traffic._checks.feature_rows import block_rows, evenly, stacked, step_for, window_rows
from reedbed.traffic._checks.findings import Check, CheckOutcome, measured, untested
from reedbed.traffic._disguises.default.activity import Reveal
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.trace import Trace

NAMES = ("informed auditor, packets", "informed auditor, activity")
TRIALS = 8
REVEALS: tuple[Reveal, ...] = ("spans", "levels")  # The file does not say which made it.
MOST_REFERENCES = 6
MOST_ROWS_A_DEVICE = 2000
BLOCK_STEPS, FEWEST_BLOCK_STEPS = 360, 8
FALSE_ALARMS = 0.05

Featurizer = Callable[[Trace], Floats32]


def check_informed(
    source: Trace,
    published: Trace,
    references: Sequence[Trace],
    persona: Persona | None,
    *,
    seed: int,
    jobs: Workers,
) -> list[Check]:
    """One test on windows of packets, and one on blocks of activity."""
    references = [
        reference for reference in references if reference.duration >= source.duration / 2
    ][:MOST_REFERENCES]
    if not references:
        reason = "Give another device's recording, at least half as long, with `references`."
        return [untested(name, reason) for name in NAMES]
    if persona is None:
        reason = "Give the persona with `persona`, or a recording of its model with `references`."
        return [untested(name, reason) for name in NAMES]
    length = min(trace.duration for trace in (source, published, *references))
    devices = [trace.between(trace.end - length, trace.end) for trace in (source, *references)]
    seeds = np.random.SeedSequence(seed).spawn(len(devices))
    run_trials = partial(_trial_disguises, persona)
    trials = list(run_tasks(run_trials, zip(devices, seeds, strict=True), local_threads(jobs)))
    published_part = published.between(published.end - length / 2, published.end)
    step = step_for(devices[0])
    block = min(BLOCK_STEPS, int(length / step) // 8)
    if block < FEWEST_BLOCK_STEPS:
        return [untested(name, "The recordings are too short.") for name in NAMES]
    featurizers: list[Featurizer] = [window_rows, partial(block_rows, step=step, length=block)]
    return [
        _judge(name, featurize, trials, published_part, seed)
        for name, featurize in zip(NAMES, featurizers, strict=True)
    ]


def _trial_disguises(
    persona: Persona, task: tuple[Trace, np.random.SeedSequence]
) -> list[tuple[Trace, Trace]]:
    """The two halves of each of several disguises of one device."""
    device, rng = task[0], np.random.default_rng(task[1])
    middle = device.start + device.duration / 2
    reveals = islice(cycle(REVEALS), TRIALS)
    disguises = (disguise_trace(device, persona, rng=rng, reveal=own).trace for own in reveals)
    return [
        (made.between(made.start, middle), made.between(middle, made.end)) for made in disguises
    ]


def _judge(
    name: str,
    featurize: Featurizer,
    trials: list[list[tuple[Trace, Trace]]],
    published_part: Trace,
    seed: int,
) -> Check:
    known = [np.vstack([featurize(first) for first, _ in runs]) for runs in trials]
    later = [[featurize(second) for _, second in runs] for runs in trials]
    published_rows = featurize(published_part)
    if not all(map(len, [*known, *(rows for runs in later for rows in runs), published_rows])):
        return untested(name, "The disguises hold too few packets.")
    most = min(MOST_ROWS_A_DEVICE, *map(len, known))
    forest = Forest.fit(*stacked([evenly(rows, most) for rows in known]), len(known), seed=seed)

    def votes(rows: Floats32) -> float:
        return float(forest.probabilities(rows)[:, 0].mean())

    own, *of_references = (np.array([votes(rows) for rows in runs]) for runs in later)
    of_others, value = np.concatenate(of_references), votes(published_rows)
    floor = float(of_others.mean())
    limit = float(max(np.quantile(of_others, 1 - FALSE_ALARMS), (floor + own.mean()) / 2))
    caught = int(np.count_nonzero(own > limit))
    finding = (
        f"Trained on disguises, a forest gives the source {value:.0%} of its votes, against "
        f"{floor:.0%} with another device behind. It caught {caught} of {len(own)} trial disguises."
    )
    # A forest that fails its own trials is reacting to something else, such as another donor.
    beyond: CheckOutcome = "leak" if 2 * caught >= len(own) else "caution"
    return measured(name, finding, value=value, floor=floor, limit=limit, beyond=beyond)
