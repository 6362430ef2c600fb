"""Spoil sound readings, run the screen over them, and keep what its networks were shown."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Indices, Mask, rows_by_code
from reedbed._simulate import faults as faults
from reedbed._simulate.faults import Fault
from reedbed.sensors._default import features, hindsight
from reedbed.sensors._default.model import Auto, ForwardPass
from reedbed.sensors._default.screen import HINT
from reedbed.sensors._default.state import Pass
from reedbed.sensors._method import Batch, Judgement, Options, Records, Roster
from tools.train_scorer.backgrounds import Background
from tools.train_scorer.quantities import PLAIN_FAMILIES
from tools.train_scorer.simulation import Site, simulate_plant, simulate_site

WINDOW = 256
SITE_READINGS = 40_000
REAL_SHARE, PLAIN_SHARE, PLANT_SHARE = 0.3, 0.22, 0.04  # Of sites; plants are among the plain.
LARGE_SHARE = 0.15
LENGTHS = (25, 350)
SIZES, PLAIN_SIZES, LARGE_SIZES = (0.6, 4.0), (0.8, 12.0), (2.0, 60.0)  # Of faults, in spreads.
FAULTS = (
    *(Fault.SPIKE,) * 6,
    *(Fault.NOISE, Fault.REPLAY) * 2,
    *(Fault.OFFSET,) * 4,
    *(Fault.DRIFT,) * 3,
    *(Fault.OUT_OF_RANGE, Fault.STUCK, Fault.DROPOUT, Fault.GAIN, Fault.SWAP, Fault.SCRAMBLE),
    Fault.TAMPER,
)
BRIEF_COST = 5  # Of missing a spike, or the first reading of a longer fault.
PEAK_COST = 3  # Rejecting a real flood does more harm than missing a fault.
SILENCES, SILENCE = 1, 200  # How many a site has, and their length in readings.
RESTING_SHARE = 0.25
SPARED = 0.85
"""The share of faults taken out again from series that rest, which have far more real jumps."""


class Samples(NamedTuple):
    """A row for each window of one series' readings."""

    forward: NDArray[np.float16]
    backward: NDArray[np.float16]
    faulty: Mask
    cost: NDArray[np.float16]
    """Of a wrong verdict; 0 for a fault too slight to count."""


def draw(
    rng: np.random.Generator, backgrounds: Sequence[Background], weights: Records, readings: int
) -> Samples:
    parts = []
    for _ in range(readings // SITE_READINGS):
        sort = rng.random()
        if sort < REAL_SHARE and backgrounds:
            site, sizes = _real_site(rng, backgrounds), SIZES
        elif sort < 1 - PLAIN_SHARE:
            site, sizes = simulate_site(rng, SITE_READINGS), SIZES
        elif sort > 1 - PLANT_SHARE:
            site, sizes = simulate_plant(rng), SIZES
        else:
            site, sizes = simulate_site(rng, SITE_READINGS, PLAIN_FAMILIES), PLAIN_SIZES
        sizes = LARGE_SIZES if rng.random() < LARGE_SHARE else sizes
        parts.append(screen_with_faults(rng, site, sizes, weights))
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _real_site(rng: np.random.Generator, backgrounds: Sequence[Background]) -> Site:
    roster, areas = Roster(), []
    while sum(len(area.time) for area in areas) < SITE_READINGS:
        background = backgrounds[rng.integers(len(backgrounds))]
        if series := list(background.draw(rng, f"area {len(areas)}", roster)):
            areas.append(Batch.joined(series))
    return Site.of(rng, roster, areas)


def inject_faults(
    rng: np.random.Generator,
    site: Site,
    exposed: Mask,
    sizes: tuple[float, float] = SIZES,
) -> tuple[Batch, Mask, NDArray[np.float16]]:
    """The readings with faults among the `exposed`; which are faulty; what each mistake costs."""
    readings = site.readings
    injected = faults.inject(
        site.roster,
        *readings,
        seed=int(rng.integers(2**32)),
        share=rng.uniform(0.03, 0.12),
        kinds=FAULTS,
        start=exposed,
        lengths=LENGTHS,
        sizes=sizes,
    )
    _add_minority_faults(rng, site, exposed, injected, sizes)
    rests, peak = np.zeros(len(site.roster), bool), np.zeros(len(site.roster))
    for number, rows in enumerate(rows_by_code(readings.series, len(rests))):
        if len(rows):
            low, peak[number] = np.quantile(readings.value[rows], (0.02, 0.98))
            floor = low + (peak[number] - low) / 50
            rests[number] = np.mean(readings.value[rows] <= floor) > RESTING_SHARE
    spared = (
        rests[readings.series] & (rng.random(injected.event.max() + 2) < SPARED)[injected.event]
    )
    touched = (injected.fault > 0) & ~spared
    _, onsets = np.unique(injected.event, return_index=True)
    brief = np.isin(injected.fault, (Fault.SPIKE, Fault.OUT_OF_RANGE))
    brief[onsets] = True
    # Tampering looks just like a flood, so it only teaches that the neighbours are not to blame.
    counted = injected.harmful & (injected.fault != Fault.TAMPER)
    cost = np.where(
        touched,
        counted * np.where(brief, BRIEF_COST, 1),
        np.where(readings.value > peak[readings.series], PEAK_COST, 1),
    )
    value = np.where(touched, injected.value, readings.value)
    return readings._replace(value=value), touched, cost.astype(np.float16)


def _add_minority_faults(
    rng: np.random.Generator,
    site: Site,
    exposed: Mask,
    injected: faults.Injected,
    sizes: tuple[float, float],
) -> None:
    """In some large areas the first few devices, which lie together, are all offset at once."""
    time, series, value = site.readings
    group = site.roster.peer_group
    for peers in rows_by_code(group, group.max() + 1):
        if len(peers) < 5 or rng.random() < 0.5:
            continue
        minority = peers[: rng.integers(2, (len(peers) + 1) // 2)]
        rows = np.flatnonzero(np.isin(series, minority) & exposed)
        rows = rows[np.argsort(time[rows], kind="stable")][rng.integers(len(rows) + 1) :]
        rows = rows[: len(minority) * int(faults.log_uniform(rng, *LENGTHS))]
        size = faults.log_uniform(rng, *sizes)
        injected.value[rows] += rng.choice((-1, 1)) * size * value[series == peers[0]].std()
        injected.fault[rows], injected.error[rows] = Fault.OFFSET, size
        injected.event[rows] = injected.event.max() + 1


def screen_with_faults(
    rng: np.random.Generator, site: Site, sizes: tuple[float, float], weights: Records
) -> Samples:
    """In one of the ways that the screen is used: with a model or none, in a file or live."""
    with_model, live = rng.random() < 0.6, rng.random() < 0.6
    clean_history = with_model and rng.random() < 0.7
    batch, faulty, cost = inject_faults(rng, site, site.future | (not clean_history), sizes)
    order = _with_silences(rng, site.roster, batch, faulty)
    batch, future, judged = batch.take(order), site.future[order], order

    model = _Recorded.cold(site.roster, Options())
    model.weights = weights
    if with_model:
        model.learn(site.roster, batch.take(~future))
        batch, judged = batch.take(future), judged[future]
    rows = rows_by_code(batch.series, len(site.roster))
    if live:
        reasons, hints = np.zeros(len(judged), np.uint8), np.zeros(len(judged), HINT)
        verdicts = hindsight.read_forwards(model.run, batch, rows, reasons, hints)
        first = ForwardPass(reasons, verdicts, hints)
    else:
        first = model.learn(site.roster, batch)
    forward = model.inputs
    model.look_back(batch, first)
    backward = model.inputs[::-1]

    # A reading for which neither network was consulted adds its cost to the last that was.
    consulted = ~(np.isnan(forward[:, 0]) & np.isnan(backward[:, 0]))
    faulty, cost = faulty[judged], cost[judged] * (first.hints["cause"] > 0)
    for own in rows:
        if len(places := np.flatnonzero(consulted[own])):
            cost[own[places]] = np.add.reduceat(cost[own], places)
    windows = np.concatenate([_windows(own[consulted[own]]) for own in rows])
    inputs = (part[windows].astype(np.float16) for part in (forward, backward))
    return Samples(*inputs, faulty[windows], cost[windows])


class _Recorded(Auto):
    """Keeps what the network was shown in the latest pass. NaN marks where it was not consulted."""

    def run(self, purpose: Pass, batch: Batch, *others: Any, **named: Any) -> Judgement:
        self.inputs = np.full((len(batch.time), features.COUNT), np.nan, np.float32)
        return super().run(purpose, batch, *others, **named, log=self.inputs)


def _with_silences(rng: np.random.Generator, roster: Roster, batch: Batch, faulty: Mask) -> Indices:
    """The rows in time order, less a few stretches, so that some faults begin in a silence."""
    kept, area = np.ones(len(faulty), bool), roster.area[batch.series]
    group = roster.peer_group
    # Only witnesses can show such a fault.
    faulty = faulty & (np.bincount(group)[group] > 1)[batch.series]
    for row in rng.choice(np.flatnonzero(faulty), SILENCES * faulty.any()):
        before = batch.time[:row][batch.series[:row] == batch.series[row]][-SILENCE:]
        if len(before):
            kept &= (area != area[row]) | (batch.time < before[0]) | (batch.time >= batch.time[row])
    rows = np.flatnonzero(kept)
    return rows[np.argsort(batch.time[rows], kind="stable")]


def _windows(rows: Indices) -> Indices:
    if len(rows) < WINDOW:
        return np.empty((0, WINDOW), np.intp)
    starts = np.linspace(0, len(rows) - WINDOW, round(len(rows) / WINDOW)).astype(np.intp)
    return rows[starts[:, None] + np.arange(WINDOW)]
