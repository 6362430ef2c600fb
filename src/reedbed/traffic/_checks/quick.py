"""The tests that need only the two traces and a few milliseconds. `disguise` runs them too."""

from dataclasses import dataclass

import numpy as np

from reedbed._core.wording import counted, duration
from reedbed.traffic._checks.findings import Check, measured, untested
from reedbed.traffic._checks.patterns import check_patterns
from reedbed.traffic._checks.periods import periodic_packets, still_periodic
from reedbed.traffic._checks.run_hashes import UniqueRuns, densest, distinct, gap_steps, run_hashes
from reedbed.traffic._traces.trace import Trace

FEWEST_PACKETS = 8
GAP_RUN, SIZE_RUN, DIRECTION_RUN = 8, 20, 48
SAME_SHIFT_S = 1e-3
TIMES_LIMIT, SIZES_LIMIT, DIRECTIONS_LIMIT, TIMERS_LIMIT = 0.05, 0.25, 0.25, 0.75
FEWEST_TIMERS_FOR_A_LEAK = 4  # One heartbeat is a request, a reply and an acknowledgement.
NEARLY_ALL = 0.9
TOO_FEW_PACKETS = "There are too few packets."


def quick_checks(source: Trace, published: Trace) -> list[Check]:
    """Look for the source's times, sizes, directions and timers, whatever the published clock."""
    return [
        check_times(source, published),
        check_sizes(source, published),
        check_patterns(source, published),
        check_directions(source, published),
        check_timers(source, published),
    ]


def resembles(source: Trace, other: Trace) -> bool:
    return any(check.leak for check in quick_checks(source, other))


def _limit_for(runs: int, length: int, share: float) -> float:
    """Raise `share` in short traces, where one coincidence makes enough overlapping runs."""
    return float(np.clip(3 * length / runs, share, NEARLY_ALL))


@dataclass(frozen=True)
class Alignment:
    """Of `runs` runs of gaps that might have been found, `found` were, all `shift` s later."""

    shift: float
    found: int
    runs: int


def align(source: Trace, published: Trace) -> Alignment:
    length = min(GAP_RUN, len(source) // 2)
    ours, theirs = (UniqueRuns.of(gap_steps(trace), length) for trace in (source, published))
    here, there = ours.shared_with(theirs)
    shift, found = densest(published.time[there] - source.time[here], SAME_SHIFT_S)
    return Alignment(shift, found, min(len(ours), len(published) - length))


def check_times(source: Trace, published: Trace) -> Check:
    """Runs of gaps that are unique in the source, found again under one shift of the clock."""
    name = "packet times"
    if min(len(source), len(published)) < FEWEST_PACKETS:
        return untested(name, TOO_FEW_PACKETS)
    alignment = align(source, published)
    if alignment.runs < GAP_RUN // 2:
        return untested(name, "There are too few packets, or their gaps are too regular.")
    share = alignment.found / alignment.runs
    return measured(
        name,
        f"{share:.0%} of the original's packet times are there, under one shift of the clock.",
        value=share,
        floor=0,
        limit=_limit_for(alignment.runs, GAP_RUN, TIMES_LIMIT),
    )


def check_sizes(source: Trace, published: Trace) -> Check:
    """The source's different runs of sizes and directions, found again anywhere."""
    name = "size runs"
    fewest = min(len(source), len(published))
    if fewest < FEWEST_PACKETS:
        return untested(name, TOO_FEW_PACKETS)
    length = min(SIZE_RUN, fewest)
    ours, theirs = (distinct(run_hashes(t.tokens, length)) for t in (source, published))
    runs = min(len(ours), len(published) - length + 1)
    share = len(np.intersect1d(ours, theirs, assume_unique=True)) / runs
    return measured(
        name,
        f"{share:.0%} of the original's runs of {length} sizes are there unchanged.",
        value=share,
        floor=0,
        limit=_limit_for(runs, length, SIZES_LIMIT),
    )


def check_directions(source: Trace, published: Trace) -> Check:
    """The order of sent and received packets, which methods that keep every packet leave alone."""
    name = "directions"
    ours, theirs = (UniqueRuns.of(trace.sent, DIRECTION_RUN) for trace in (source, published))
    if len(ours) < DIRECTION_RUN or len(published) < 2 * DIRECTION_RUN:
        return untested(name, "There are too few packets, or they alternate too regularly.")
    here, there = ours.shared_with(theirs)
    runs = min(len(ours), len(published) - DIRECTION_RUN + 1)
    share = densest(there - here, 0)[1] / runs
    return measured(
        name,
        f"{share:.0%} of the original's order of sent and received packets is there.",
        value=share,
        floor=0,
        limit=_limit_for(runs, DIRECTION_RUN, DIRECTIONS_LIMIT),
    )


def check_timers(source: Trace, published: Trace) -> Check:
    """Packets of one size and direction that recur at one period in both traces.

    Unrelated devices share the timers of DHCP, ARP and common cloud clients. So a leak takes
    several timers, and nearly all that the source has; or one whose exact times were kept.
    """
    name = "timers"
    if not (timers := periodic_packets(source)):
        return untested(name, "The original has no timers.")
    recurring = still_periodic(timers, published)
    kept = [timer for timer in recurring if _same_times(timer.token, source, published)]
    finding = f"{len(recurring)} of the original's {counted(len(timers), 'periodic packet')} recur"
    if recurring:
        token, period = max(kept or recurring, key=lambda timer: abs(timer.token))
        finding += f", such as {abs(token)} bytes every {duration(period)}"
    return measured(
        name,
        f"{finding}, with the same intervals." if kept else f"{finding}.",
        value=len(recurring) / len(timers),
        floor=0,
        limit=1 / len(timers) if kept else TIMERS_LIMIT,
        beyond="leak" if kept or len(recurring) >= FEWEST_TIMERS_FOR_A_LEAK else "caution",
    )


def _same_times(token: int, source: Trace, published: Trace) -> bool:
    return check_times(*(trace.take(trace.tokens == token) for trace in (source, published))).leak
