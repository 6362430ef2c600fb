"""Compare an original device with every published one, so that no guess at pairs hides a leak."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reedbed.traffic._checks.classifiers import check_resemblance
from reedbed.traffic._checks.findings import Check, worst_of_each
from reedbed.traffic._checks.headers import check_headers
from reedbed.traffic._checks.quick import quick_checks
from reedbed.traffic._checks.snippets import check_snippets
from reedbed.traffic._traces.recording import Recording
from reedbed.traffic._traces.trace import Trace

NEAREST = 2  # The slow tests look for a noisy copy, which has about the source's number and sizes.


def check_against_all(
    source: Recording, published: Sequence[Recording], seed: int, *, named: bool
) -> list[Check]:
    """The worst result of each test. If `named`, its finding says between which devices."""
    nearest = sorted(published, key=lambda other: _distance(source.trace, other.trace))[:NEAREST]
    found = []
    for other in published:
        checks = [*check_headers(source, other), *quick_checks(source.trace, other.trace)]
        if other in nearest:
            checks.append(check_snippets(source.trace, other.trace))
            checks.append(check_resemblance(source.trace, other.trace, seed))
        pair = f"{source.name or 'The original'} and {other.name or 'the published device'}: "
        found += [
            replace(check, finding=pair + check.finding)
            if named and check.value is not None
            else check
            for check in checks
        ]
    return worst_of_each(found)


def _distance(source: Trace, other: Trace) -> float:
    ours, theirs = (np.log1p([len(trace), int(trace.size.sum())]) for trace in (source, other))
    return float(np.abs(ours - theirs).sum())
