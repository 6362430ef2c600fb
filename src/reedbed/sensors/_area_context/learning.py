"""Learning one area from its history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from reedbed._core.arrays import Integers, Mask, rows_by_code
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed.sensors._area_context import contexts
from reedbed.sensors._area_context.area import NO_AREA, NOT_ASSUMED, Area, Names, Settings
from reedbed.sensors._area_context.detector import GRAIN, KIND, Learnt, blocks_of
from reedbed.sensors._area_context.parameters import MOST_CONTEXTS_A_KIND, Parameters
from reedbed.sensors._method import Batch, Codes, Records, Roster, Values

SILENT_INTERVALS = 100
MOST_CELLS = 250_000_000


class _Kind(NamedTuple):
    """What one kind's history gives."""

    record: Records
    modes: contexts.Modes
    counts: Integers
    """By distance - 1, older block, newer block and mode."""
    familiar: Mask


def learn_site(
    roster: Roster, history: Batch, labels: pl.Series | None, parameters: Parameters, seed: int
) -> tuple[list[Area], Codes]:
    """The areas that have a history, and each series' place among them."""
    usable = np.flatnonzero(np.isfinite(history.value))
    usable = usable[np.lexsort((history.series[usable], history.time[usable]))]
    area_of, kind_of, kind_names = roster.area, roster.kind, np.array(list(roster.kinds))
    home, place = np.full(len(roster), NO_AREA, np.int32), np.zeros(len(roster), np.int32)
    areas: list[Area] = []
    for members, within in zip(
        rows_by_code(area_of, len(roster.areas)),
        rows_by_code(area_of[history.series[usable]], len(roster.areas)),
        strict=True,
    ):
        if not len(rows := usable[within]):
            continue
        members = members[np.isin(kind_of[members], kind_of[history.series[rows]])]
        home[members], place[members] = len(areas), np.arange(len(members))
        kinds, own_kind = np.unique(kind_names[kind_of[members]], return_inverse=True)
        own = history.take(rows).renumbered(place)
        own_labels = None if labels is None else labels.gather(rows)
        areas.append(
            _learn_area(
                kinds.tolist(), own_kind.astype(np.int32), own, own_labels, parameters, seed
            )
        )
    return areas, home


def _learn_area(
    kinds: Sequence[str],
    kind_of: Codes,
    history: Batch,
    labels: pl.Series | None,
    parameters: Parameters,
    seed: int,
) -> Area:
    """`history` is finite, in time order, and has every kind. Thresholds are not calibrated."""
    modes = parameters.modes if labels is None else min(labels.n_unique(), MOST_CONTEXTS_A_KIND)
    if len(kinds) * (parameters.window - 1) * parameters.blocks**2 * modes > MOST_CELLS:
        cause = f"an area's matrices would take over {4 * MOST_CELLS // 10**9} GB"
        raise InputError(cause, "Use fewer blocks, a shorter window or smaller areas")
    learnt = []
    for rows in rows_by_code(kind_of[history.series], len(kinds)):
        own_labels = None if labels is None else labels.gather(rows)
        learnt.append(_learn_kind(history.take(rows), own_labels, parameters, seed))

    kinds_modes = [kind.modes for kind in learnt]
    if parameters.table is None:
        rows_names, table = contexts.frequent_table(
            kinds, kinds_modes, history.time, parameters.support
        )
    else:
        rows_names, table = contexts.given_table(kinds, kinds_modes, parameters.table)
    width = max(len(kind.names) for kind in kinds_modes)
    padded = [kind.names + [""] * (width - len(kind.names)) for kind in kinds_modes]
    names = Names(np.array(kinds), np.array(padded), np.array(rows_names))
    assumed = _assumed(parameters.assume, rows_names)
    settings = Settings(parameters.length, parameters.run_length, assumed)
    return Area.empty(names, settings, _matrices(learnt, table, width), kind_of)


def _assumed(name: str | None, names: list[str]) -> int:
    if name is not None and name not in names:
        raise InputError(f'an area has no context "{name}"', f"Its contexts are {quoted(names)}")
    return NOT_ASSUMED if name is None else names.index(name)


def _learn_kind(
    history: Batch, labels: pl.Series | None, parameters: Parameters, seed: int
) -> _Kind:
    time, series, value = history
    by_device = np.argsort(series, kind="stable")
    same_device = np.diff(series[by_device]) == 0
    intervals = np.diff(time[by_device].astype(np.float64))
    usual = intervals[same_device & (intervals > 0)]
    silence = SILENT_INTERVALS * np.median(usual) if len(usual) else np.inf
    unbroken = np.cumsum(np.concatenate([[True], ~same_device | (intervals > silence)]))

    half_of_floats = np.finfo(np.float64).max / 2  # So that the range's width is finite.
    low, high = np.clip([value.min(), value.max()], -half_of_floats, half_of_floats)
    record = np.array([(low, high, parameters.threshold or GRAIN, silence)], KIND)
    block = blocks_of(value.clip(low, high), record, parameters.blocks)
    if labels is not None and labels.count():
        modes = contexts.labelled_modes(time, labels)
    else:
        step = np.zeros(len(block), np.int32)
        step[by_device[1:]] = np.diff(block[by_device]) * same_device
        stretch = parameters.length * (int(np.count_nonzero(~same_device)) + 1)
        modes = contexts.discovered_modes(time, block, step, stretch, parameters.modes, seed)

    shape = (parameters.blocks, parameters.blocks, len(modes.names))
    sequence = block[by_device], modes.mode[by_device], unbroken
    counts = np.stack([_pairs(*sequence, apart, shape) for apart in range(1, parameters.window)])
    return _Kind(record, modes, counts, np.bincount(block, minlength=parameters.blocks) > 0)


def _pairs(
    block: Codes, mode: Codes, unbroken: Integers, apart: int, shape: tuple[int, int, int]
) -> Integers:
    """Count the pairs of blocks so far apart, under the mode of the newer."""
    counted = (unbroken[:-apart] == unbroken[apart:]) & (mode[apart:] != contexts.UNLABELLED)
    cells = (block[:-apart] * shape[1] + block[apart:]) * shape[2] + mode[apart:]
    return np.bincount(cells[counted], minlength=int(np.prod(shape))).reshape(shape)


def _matrices(kinds: list[_Kind], table: Codes, modes: int) -> Learnt:
    gaps, blocks = kinds[0].counts.shape[:2]
    pairs = np.zeros((len(kinds), gaps, blocks, blocks, modes), np.float32)
    following = np.zeros((len(kinds), modes, blocks + 1))
    for at, kind in enumerate(kinds):
        own = slice(len(kind.modes.names))
        shares = kind.counts / np.maximum(kind.counts.sum((1, 2), keepdims=True), 1)
        pairs[at, ..., own] = np.ceil(shares / GRAIN) * GRAIN
        following[at, own] = _following(kind)
    return Learnt(
        np.concatenate([kind.record for kind in kinds]),
        pairs,
        np.square(pairs, dtype=np.float64).sum((1, 2, 3)),
        np.stack([kind.familiar for kind in kinds]),
        following,
        np.ascontiguousarray(table, np.int32),
    )


def _following(kind: _Kind) -> Values:
    """The mean value after each block; after one that a mode never has, and last, its mean."""
    steps = kind.counts[0].transpose(2, 0, 1)
    overall = steps.sum(1, keepdims=True)
    steps = np.where(steps.any(2, keepdims=True), steps, overall)
    steps = np.concatenate([steps, overall], axis=1)
    edges = np.linspace(kind.record["low"][0], kind.record["high"][0], steps.shape[2] + 1)
    with np.errstate(invalid="ignore"):  # A mode with a single reading expects nothing.
        means: Values = steps / steps.sum(2, keepdims=True) @ (edges[1:] / 2 + edges[:-1] / 2)
    return means
