"""Series that stopped reporting while the rest of their site went on."""

import numpy as np

from reedbed.sensors._batch.tally import EPISODE, SHORTEST_OUTAGE
from reedbed.sensors._method import NEVER, Reason, Records, Roster

FEWEST_READINGS = 20  # Fewer show no rhythm.
LONGEST_GAPS = 3  # A silence must outlast the longest that the series came back from, this often.


def find_stopped(totals: Records, roster: Roster) -> Records:
    """An episode for each, from its last reading on, which counts the readings that were due."""
    area, reported = roster.area, totals["readings"] > 0
    last = np.where(reported, totals["last"], NEVER)
    ends = np.full(len(roster.areas), NEVER)
    np.maximum.at(ends, area, last)
    # Areas may have been logged in different months, so a neighbour is the better measure.
    _, firsts = np.unique(roster.device[reported], return_index=True)
    devices = np.bincount(area[reported][firsts], minlength=len(ends))
    end = np.where(devices > 1, ends, ends.max(initial=NEVER))[area]

    silence = end.astype(float) - last
    interval = (last.astype(float) - totals["first"]) / np.maximum(totals["readings"] - 1, 1)
    overdue = np.maximum(LONGEST_GAPS * totals["longest_gap"], SHORTEST_OUTAGE * interval)
    regular = (totals["readings"] >= FEWEST_READINGS) & (interval > 0)
    series = np.flatnonzero(regular & (silence > overdue))
    episodes = np.zeros(len(series), EPISODE)
    episodes["series"], episodes["reason"] = series, Reason.STOPPED
    episodes["start"], episodes["end"] = last[series], end[series]
    episodes["readings"] = np.rint(silence[series] / interval[series])
    episodes["value"] = episodes["expected"] = np.nan
    return episodes
