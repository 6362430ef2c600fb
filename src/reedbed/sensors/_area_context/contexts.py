"""Where a kind's modes and an area's table of contexts come from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
lazy from scipy.cluster.vq import kmeans, vq

from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed.sensors._area_context.parameters import MOST_CONTEXTS_A_KIND, ContextTable
from reedbed.sensors._method import Codes, Times, Values

UNLABELLED = -1
MOMENTS_SAMPLED = 20_000
POINTS_CLUSTERED = 5_000


class Modes(NamedTuple):
    """One kind's readings in time order, each with its mode."""

    names: list[str]
    time: Times
    mode: Codes


def labelled_modes(time: Times, labels: pl.Series) -> Modes:
    names = labels.drop_nulls().unique().sort().to_list()
    if len(names) > MOST_CONTEXTS_A_KIND:
        cause = f"a kind has {len(names):,} contexts, and the limit is {MOST_CONTEXTS_A_KIND}"
        raise InputError(cause, "Merge some, or give their column to `Layout.ignore`")
    mode = labels.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(UNLABELLED)
    return Modes(names, time, mode.to_numpy())


def discovered_modes(
    time: Times, block: Codes, step: Codes, stretch: int, most: int, seed: int
) -> Modes:
    """Cluster stretches of readings by their level, spread and roughness."""
    piece = np.arange(len(time)) // stretch
    size = np.bincount(piece)
    level = np.bincount(piece, block) / size
    spread = np.sqrt(np.bincount(piece, (block - level[piece]) ** 2) / size)
    points = np.column_stack([level, spread, np.bincount(piece, np.abs(step)) / size])
    mode = np.unique(nearest(points, cluster(points, most, seed)), return_inverse=True)[1]
    names = [f"mode {number + 1}" for number in range(mode.max() + 1)]
    return Modes(names, time, mode[piece].astype(np.int32))


def cluster(points: Values, most: int, seed: int) -> Values:
    """The centres that k-means finds, in order of their first coordinate."""
    sample = points[:: 1 + len(points) // POINTS_CLUSTERED]
    centres: Values = kmeans(sample, min(most, len(sample)), seed=seed)[0]
    return centres[np.argsort(centres[:, 0])]


def nearest(points: Values, centres: Values) -> Codes:
    numbers: Codes = vq(points, centres)[0]
    return numbers


def frequent_table(
    kinds: Sequence[str], modes: Sequence[Modes], time: Times, support: float
) -> tuple[list[str], Codes]:
    """The combinations of modes that the area was often in, commonest first, and their names."""
    moments = time[:: 1 + len(time) // MOMENTS_SAMPLED]
    combinations = np.column_stack([_mode_at(moments, kind) for kind in modes])
    rows, counts = np.unique(combinations, axis=0, return_counts=True)
    frequent = max(np.count_nonzero(counts >= support * len(moments)), 1)
    table = rows[np.argsort(-counts, kind="stable")[:frequent]]
    labels = [[kind.names[mode] for kind, mode in zip(modes, row, strict=True)] for row in table]
    return [_name(kinds, row) for row in labels], table


def _mode_at(moments: Times, kind: Modes) -> Codes:
    labelled = kind.mode != UNLABELLED
    latest = np.searchsorted(kind.time[labelled], moments, "right") - 1
    modes: Codes = kind.mode[labelled][np.maximum(latest, 0)]
    return modes


def _name(kinds: Sequence[str], labels: Sequence[str]) -> str:
    if len(set(labels)) == 1:
        return labels[0]
    return ", ".join(f"{kind}: {label}" for kind, label in zip(kinds, labels, strict=True))


def given_table(
    kinds: Sequence[str], modes: Sequence[Modes], table: ContextTable
) -> tuple[list[str], Codes]:
    """Refuses a row that the history says nothing about, since it could never be recognised."""
    if not table:
        raise InputError("the table of contexts is empty", "Give it a row, or leave it out")
    rows = np.empty((len(table), len(kinds)), np.int32)
    for row, (name, labels) in enumerate(table.items()):
        for column, (kind, known) in enumerate(zip(kinds, modes, strict=True)):
            if kind not in labels:
                raise InputError(f'the table of contexts lacks the kind "{kind}"', "Add its column")
            if labels[kind] not in known.names:
                cause = f'context "{name}" has "{kind}" in "{labels[kind]}", unlike any history'
                raise InputError(cause, f"That kind's contexts are {quoted(known.names)}")
            rows[row, column] = known.names.index(labels[kind])
    return list(table), rows
