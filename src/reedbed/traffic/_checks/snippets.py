"""Searches for stretches of one trace in another that allow for noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reedbed._core.arrays import Floats
from reedbed.profiler._features.windows import SHORTEST_GAP_S
from reedbed.traffic._checks.feature_rows import evenly
from reedbed.traffic._checks.findings import Check, measured, untested
from reedbed.traffic._checks.quick import TOO_FEW_PACKETS
from reedbed.traffic._traces.trace import Trace

SNIPPET, SNIPPETS = 100, 30
SNIPPETS_LIMIT = 0.5
COPY_RUN, COPY_QUERIES, MOST_DONOR_PACKETS = 20, 300, 50_000
VERBATIM_DISTANCE, VERBATIM_LIMIT = 1e-3, 0.05
NEAR_QUANTILE, NEAR_LIMIT = 0.05, 0.15
POOL_ROWS_AT_ONCE = 8192


def nearest(queries: Floats, pool: NDArray[np.floating]) -> Floats:
    """The root-mean-square difference between each query and its nearest row of `pool`."""
    least = np.full(len(queries), np.inf)
    for first in range(0, len(pool), POOL_ROWS_AT_ONCE):
        rows = np.ascontiguousarray(pool[first : first + POOL_ROWS_AT_ONCE])
        least = np.minimum(least, ((rows**2).sum(axis=1) - 2 * queries @ rows.T).min(axis=1))
    squares: Floats = np.maximum(least + (queries**2).sum(axis=1), 0) / queries.shape[1]
    return np.sqrt(squares)


def check_snippets(source: Trace, published: Trace) -> Check:
    """The published method's attack: look for known runs of 100 sizes by Euclidean distance.

    A snippet counts as found if its best match is twice as close as its best match in the
    published sizes read backwards, which have the same values and bursts but not the order.
    """
    name = "snippet search"
    if len(source) < SNIPPET or len(published) < SNIPPET:
        return untested(name, TOO_FEW_PACKETS)
    apart = sliding_window_view(source.size.astype(np.float64), SNIPPET)[::SNIPPET]
    snippets = apart[np.argsort(-apart.std(axis=1), kind="stable")[:SNIPPETS]]
    pool = sliding_window_view(published.size.astype(np.float64), SNIPPET)
    forwards, backwards = nearest(snippets, pool), nearest(snippets[:, ::-1], pool)
    found = int(np.count_nonzero(forwards < backwards / 2))
    return measured(
        name,
        f"{found} of the original's {len(snippets)} most distinctive snippets were found.",
        value=found / len(snippets),
        floor=float(np.mean(backwards < forwards / 2)),
        limit=SNIPPETS_LIMIT,
    )


def check_copying(published: Trace, donor: Trace | None) -> list[Check]:
    """Whoever holds the donor's recording can tell a copy of it from a real device."""
    names = ("exact copies of the donor", "near copies of the donor")
    if donor is None:
        return [untested(name, "Give the persona with `persona`.") for name in names]
    if len(donor) < 6 * COPY_RUN or len(published) < COPY_RUN:
        return [untested(name, TOO_FEW_PACKETS) for name in names]
    runs = _runs(donor.take(slice(MOST_DONOR_PACKETS)))
    cut = 2 * len(runs) // 3
    known, unseen = runs[:cut], evenly(runs[cut + COPY_RUN :], COPY_QUERIES)
    queries = evenly(_runs(published.take(slice(MOST_DONOR_PACKETS))), COPY_QUERIES)
    own_distances = nearest(unseen, known)
    exact = float(np.mean(nearest(queries, runs) < VERBATIM_DISTANCE))
    exact_floor = float(np.mean(own_distances < VERBATIM_DISTANCE))
    near = float(np.mean(nearest(queries, known) < np.quantile(own_distances, NEAR_QUANTILE)))
    return [
        measured(
            names[0],
            f"{exact:.0%} of runs of {COPY_RUN} packets repeat the donor's sizes and gaps exactly.",
            value=exact,
            floor=exact_floor,
            limit=exact_floor + VERBATIM_LIMIT,
            beyond="caution",
        ),
        measured(
            names[1],
            f"{near:.0%} of runs lie nearer to the donor than nearly all its own later runs do.",
            value=near,
            floor=NEAR_QUANTILE,
            limit=NEAR_LIMIT,
            beyond="caution",
        ),
    ]


def _runs(trace: Trace) -> Floats:
    sizes = np.copysign(np.log2(trace.size + 1), trace.tokens)
    gaps = np.log10(np.diff(trace.time) + SHORTEST_GAP_S)
    return np.hstack(
        [sliding_window_view(sizes, COPY_RUN), sliding_window_view(gaps, COPY_RUN - 1)]
    )
