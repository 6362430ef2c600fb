"""Tell whether two traces come from one model, though they were recorded at different times.

A model has a vocabulary: the runs of four sizes that it sends again and again. Each trace's is
looked for in the other. Runs count by the logarithm of the minutes in which they occur, so neither
one long burst nor one heartbeat, which makes can share with their Wi-Fi module, decides alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats
from reedbed.traffic._checks.findings import Check, measured, untested
from reedbed.traffic._checks.run_hashes import run_hashes
from reedbed.traffic._traces.trace import Trace

RUN, FEWEST_RECURRING = 4, 6
SAME_MODEL = 0.36  # Between the most that two models shared, and the least that one did.


class _Vocabulary(NamedTuple):
    runs: NDArray[np.uint64]
    weights: Floats
    """0 for a run that occurs in only one minute."""

    @classmethod
    def of(cls, trace: Trace) -> _Vocabulary:
        runs = run_hashes(trace.tokens, RUN)
        order = np.argsort(runs, kind="stable")
        runs, minutes = runs[order], trace.time[order] // 60
        is_new = np.append(True, (runs[1:] != runs[:-1]) | (minutes[1:] != minutes[:-1]))
        distinct, counts = np.unique(runs[is_new], return_counts=True)
        return cls(distinct, np.log(counts))

    def share_in(self, other: _Vocabulary) -> float:
        found = np.isin(self.runs, other.runs, assume_unique=True)
        return float(self.weights[found].sum() / self.weights.sum())


def check_patterns(source: Trace, published: Trace) -> Check:
    name = "size patterns"
    if min(len(source), len(published)) >= RUN:
        ours, theirs = _Vocabulary.of(source), _Vocabulary.of(published)
        if min(np.count_nonzero(own.weights) for own in (ours, theirs)) >= FEWEST_RECURRING:
            share = min(ours.share_in(theirs), theirs.share_in(ours))
            finding = f"{share:.0%} of the recurring runs of {RUN} sizes are common to both."
            return measured(name, finding, value=share, floor=0, limit=SAME_MODEL)
    return untested(name, "Too few runs of sizes recur.")
