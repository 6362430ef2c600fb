"""What the stages of a disguise hand on: from a method to the writer, and on to the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from reedbed._core.arrays import Integers
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._disguises.default.rendering import Rendering
from reedbed.traffic._traces.trace import Trace

OTHER_HOST = -1


@dataclass(frozen=True, eq=False)
class Generated:
    """What a method made of one device, on the source's clock."""

    trace: Trace
    leaks: tuple[str, ...]  # What the method is known to give away, in sentences.
    details: dict[str, Any]  # Settings and measures, for the summary.
    persona: Persona | None = None
    rendering: Rendering | None = None  # Without one, packet i comes from the source's packet i.

    def outside(self, gaps: Sequence[tuple[float, float]]) -> Generated:
        """Without the packets that were generated for times at which nothing was recorded."""
        if self.rendering is None or not gaps:
            return self
        kept = np.searchsorted(np.ravel(gaps), self.trace.time) % 2 == 0
        trace, old = self.trace.take(kept), self.rendering
        rendering = replace(old, trace=trace, rows=old.rows[kept], slots=old.slots[kept])
        return replace(self, trace=trace, rendering=rendering)


class Contents(NamedTuple):
    """What the output holds."""

    owners: Integers  # For each packet, which disguised device it belongs to, or OTHER_HOST.
    other_rows: Integers  # For each packet of another host, its position in the input.
    macs: Sequence[str | None]  # For each disguised device; None in a table.
    ips: Sequence[str | None]
