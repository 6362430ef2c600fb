"""Counting the frames that the decoder could not read in full, to tell the user."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from reedbed._capture.records import CORRUPT, FURTHER_SUBFRAMES, UNKNOWN_PROTOCOL, Packets
from reedbed._core.wording import counted, listed

type Unread = Counter[tuple[int, int]]
"""How many frames have each `unread` and `ethertype`."""


def count_unread(packets: Packets) -> Unread:
    rows = np.flatnonzero(packets["unread"] != 0)
    pairs = zip(packets["unread"][rows].tolist(), packets["ethertype"][rows].tolist(), strict=True)
    return Counter(pairs)


def unread_notes(parts: Iterable[Unread]) -> list[str]:
    """One sentence for each reason, however many captures there are."""
    totals: Counter[int] = Counter()
    unknown: Counter[int] = Counter()
    for part in parts:
        for (reason, ethertype), count in part.items():
            totals[reason] += count
            if reason == UNKNOWN_PROTOCOL and ethertype:
                unknown[ethertype] += count
    commonest = sorted(unknown, key=lambda ethertype: (-unknown[ethertype], ethertype))
    types = listed((f"{ethertype:#06x}" for ethertype in commonest), most=4)
    sentences = {
        UNKNOWN_PROTOCOL: "Not understood, and read no further than the link's header: {}"
        + (f", with ethertype {types} among them." if types else "."),
        CORRUPT: "Marked as corrupt by the receiver, and read only for time and size: {}.",
        FURTHER_SUBFRAMES: "Holding several packets (A-MSDU), of which the first was read: {}.",
    }
    return [sentences[reason].format(counted(totals[reason], "frame")) for reason in sorted(totals)]
