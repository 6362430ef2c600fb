"""What a published method makes of a trace."""

from dataclasses import dataclass
from typing import Any

from reedbed.traffic._traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Transformed:
    """Packet i of `trace` comes from packet i of the source, and goes the same way."""

    trace: Trace
    leaks: tuple[str, ...]  # What the method is known to give away, in sentences.
    details: dict[str, Any]  # Settings and measures, for the summary.
    target: int = 0  # Which of the targets on offer was imitated.
