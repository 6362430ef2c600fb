"""What a payload parser gives."""

from enum import Enum, auto
from typing import NamedTuple

from reedbed.gateway.payloads._times import Stamp

UNNAMED_FIELDS = frozenset({"state", "value"})


class Sending(Enum):
    """When a source sends a value, which decides what a repeat or a silence means."""

    MEASURED = auto()
    CACHED = auto()  # The last value is sent again whenever anything else is.
    ON_CHANGE = auto()  # As CACHED, and silence is no fault.


class Reading(NamedTuple):
    device: str
    field: str
    value: float  # NaN where the source says that it has none.
    stamp: Stamp
    unit: str | None = None
    area: str | None = None
    sending: Sending = Sending.MEASURED
