"""The paper's two baselines, in which a device's context is found from that device alone."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._core.arrays import Mask, rows_by_code
from reedbed.sensors._area_context import contexts
from reedbed.sensors._area_context.area import NO_AREA, NOT_ASSUMED, Area, Names
from reedbed.sensors._area_context.detector import Learnt
from reedbed.sensors._area_context.parameters import Parameters
from reedbed.sensors._area_context.site import AreaContext
from reedbed.sensors._method import Batch, Options, Roster, Values


class Predictions(NamedTuple):
    """For each reading: whether it is rejected, and the mode named for it, if any is."""

    rejected: Mask
    modes: NDArray[np.str_] | None = None


def own_context(site: AreaContext, history: Batch, false_alarm_rate: float | None) -> AreaContext:
    """The same detector, with each device an area of its own that may be in any of its modes."""
    home = np.full(len(site.home), NO_AREA, np.int32)
    devices: list[Area] = []
    for area, members in zip(site.areas, site.members(), strict=True):
        home[members] = len(devices) + np.arange(len(members))
        devices += [_alone(area, kind) for kind in area.running.devices["kind"].tolist()]
    apart = AreaContext(devices, home)
    apart.warm_up(history, false_alarm_rate)
    return apart


def _alone(area: Area, kind: int) -> Area:
    own = slice(kind, kind + 1)
    modes = np.flatnonzero(area.names.modes[kind]).astype(np.int32)
    kinds, pairs, squares, familiar, following, _ = area.learnt
    table = modes.reshape(-1, 1)
    learnt = Learnt(
        kinds[own].copy(), pairs[own], squares[own], familiar[own], following[own], table
    )
    names = Names(area.names.kinds[own], area.names.modes[own], area.names.modes[kind, modes])
    return Area.empty(
        names, area.settings._replace(assumed=NOT_ASSUMED), learnt, np.zeros(1, np.int32)
    )


def kmeans_gaussian(
    roster: Roster,
    history: Batch,
    labels: pl.Series | None,
    test: Batch,
    parameters: Parameters,
    options: Options,
) -> Predictions:
    """Cluster the mean and spread of each device's latest readings; test against a Gaussian.

    A cluster takes the name of its commonest label. All values are finite.
    """
    both, known = Batch.joined([history, test]), len(history.time)
    points = _latest(both, parameters.length)
    group = roster.peer_group
    groups = group.max() + 1
    rejected = np.zeros(len(points), bool)
    modes = np.full(len(points), "", object)
    for rows in rows_by_code(group[both.series], int(groups)):
        past = rows < known
        if not past.any():
            continue
        centres = contexts.cluster(points[rows[past]], parameters.modes, options.seed)
        cluster = contexts.nearest(points[rows], centres)
        distance = np.zeros(len(rows))
        for members in rows_by_code(cluster, len(centres)):
            training = rows[members[past[members]]]
            distance[members] = _deviations(both.value[rows[members]], both.value[training])
            if labels is not None and len(training):
                modes[rows[members]] = labels.gather(training).drop_nulls().mode().min() or ""
        rejected[rows] = distance > np.quantile(distance[past], 1 - options.false_alarm_rate)
    return Predictions(rejected[known:], modes[known:].astype(str))


def _latest(batch: Batch, length: int) -> Values:
    """The mean and standard deviation of the readings before each, or of itself for the first."""
    before = pl.col("value").shift(1).fill_null(pl.col("value"))
    points = pl.DataFrame({"series": batch.series, "value": batch.value}).select(
        mean=before.rolling_mean(length, min_samples=1).over("series"),
        spread=before.rolling_std(length, min_samples=1, ddof=0).over("series"),
    )
    return points.fill_nan(0).to_numpy()


def _deviations(values: Values, training: Values) -> Values:
    if not len(training):
        return np.full(len(values), np.inf)
    deviations: Values = np.abs(values - training.mean()) / max(training.std(), 1e-12)
    return deviations
