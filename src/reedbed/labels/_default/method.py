"""The default method, from class numbers and features to a verdict.

Predict each row without its own label, fit the noise generously, and let the judge say how much of
that to believe. A large table is divided into shards that are judged apart, so that time stays
linear and memory flat. `docs/methods/labels.md` gives the reason for each step.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reedbed._core.arrays import Floats, Indices, Mask
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._learning.classes import Codes
from reedbed.labels._default import decision
from reedbed.labels._default.anchors import Anchors
from reedbed.labels._default.beliefs import (
    Beliefs,
    beliefs_from,
    in_light_of_verified,
    sparing_small_classes,
)
from reedbed.labels._default.dataset import Dataset
from reedbed.labels._default.evidence import gather, trees_for
from reedbed.labels._default.groups import repair_groups
from reedbed.labels._default.missing import fill_rare_missing
from reedbed.labels._verdict import Verdict, unchanged

SHARD_ROWS = 50_000
SHARD_CELLS, FEWEST_SHARD_ROWS = 4_000_000, 12_000  # With many classes: rows x classes, and rows.
LEAST_GAIN_NATS = 5.0  # Of each shard, below which the features say nothing of the labels.
CLUSTER_EXCESS, CLUSTER_ERRORS = 0.1, 4  # Of the usual votes, and in standard errors.


class _Judged(NamedTuple):
    beliefs: Beliefs
    anchors: Anchors
    likeness: Floats
    gain_nats: float
    columns: float  # Between their number, and that of the unrelated ones.


def repair_rows(whole: Dataset, rows: Indices, groups: Codes | None, jobs: Workers) -> Verdict:
    """The verdict on `rows` of `whole`, which must be labelled and in random order."""
    most_rows = np.clip(SHARD_CELLS // whole.classes, FEWEST_SHARD_ROWS, SHARD_ROWS)
    count = -(-len(rows) // most_rows)
    shared = whole if count == 1 else replace(whole, threads=1)
    shards = (
        _shard(shared, part, number) for number, part in enumerate(np.array_split(rows, count))
    )
    parts = []
    with track("Repairing labels", count if count > 1 else None) as advance:
        for part in run_tasks(_judge_shard, shards, jobs if count > 1 else 1):
            parts.append(part)
            advance(1)
    if np.mean([part.gain_nats for part in parts]) < LEAST_GAIN_NATS:
        return unchanged(whole.given[rows], whole.classes)
    verdict = _verdict(parts, replace(whole, features=whole.features[:, :0]).take(rows))
    if groups is not None:
        verdict = repair_groups(verdict, whole.take(rows), groups[rows])
    return decision.keep_every_class(verdict, whole.given[rows])


def _shard(whole: Dataset, rows: Indices, number: int) -> Dataset:
    data = whole.take(rows)
    features = fill_rare_missing(data.features, data.given)
    return replace(data, features=features, seed=(*whole.seed, number))


def _judge_shard(data: Dataset) -> _Judged:
    evidence = gather(data, *trees_for(len(data.given)))
    fit, beliefs = evidence.fit, beliefs_from(evidence)
    believed = data.one_hot(data.given) * (1 - beliefs.wrong).astype(np.float32)
    believed[beliefs.rival, np.arange(len(data.given))] = beliefs.wrong
    alike = (believed @ fit.calibrated.probabilities.T).astype(float)
    columns = np.sqrt(data.unrelated_columns * max(data.features.shape[1], 1))
    return _Judged(beliefs, fit.anchors, alike, fit.gain_nats, columns)


def _verdict(parts: list[_Judged], data: Dataset) -> Verdict:
    judged = Beliefs.joined([part.beliefs for part in parts])
    beliefs = in_light_of_verified(judged, data)
    sparing = in_light_of_verified(sparing_small_classes(judged, data), data)
    changed = decision.changes(beliefs, sparing, data, parts[0].columns)
    disputed = changed | beliefs.is_doubtful | (beliefs.for_rival > 1 - beliefs.wrong)
    labels = np.where(changed, beliefs.rival, data.given).astype(np.int32)
    inner, outer = np.sum([(part.anchors.inner, part.anchors.outer) for part in parts], axis=0)
    return Verdict(
        labels=labels,
        suggested=np.where(disputed, beliefs.rival, data.given).astype(np.int32),
        confidence=np.where(disputed, beliefs.for_rival, 1 - beliefs.wrong).astype(np.float32),
        suspicion=decision.suspicion(beliefs),
        flips=decision.expected_flips(beliefs, data, changed),
        likeness=np.sum([part.likeness for part in parts], axis=0),
        anchors=Anchors(inner, outer),
        disagreement=float(np.mean(beliefs.at_face_value > 0.5)),
        uneven=_are_clustered(beliefs, changed),
    )


def _are_clustered(beliefs: Beliefs, changed: Mask) -> bool:
    """Whether the rows near a flip share its label more often than the rest of its class does."""
    near, usual = beliefs.votes_for_label[changed], beliefs.usual_votes[changed]
    by_chance = CLUSTER_ERRORS * np.linalg.norm(near - usual)
    return bool((near - usual).sum() > max(by_chance, CLUSTER_EXCESS * usual.sum()))
