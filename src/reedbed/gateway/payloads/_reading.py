"""What a payload parser gives."""

from enum import Enum, auto
from typing import NamedTuple

from reedbed.gateway.payloads._times import Stamp

UNNAMED_FIELDS = frozenset({"state", "value"})


class Sending(Enum):
    """When a source sends a value, which decides what a repeat or a silence means.

    Attributes:
        MEASURED: Each message is a new measurement.
        CACHED: The last value is sent again whenever anything else is.
        ON_CHANGE: As `CACHED`, and silence is no fault.
    """

    MEASURED = auto()
    CACHED = auto()
    ON_CHANGE = auto()


class Reading(NamedTuple):
    """One number of a message.

    Attributes:
        device: The sender, from the payload or the topic.
        field: The number's key. The gateway takes it for the kind, unless it is "state" or "value".
        value: NaN where the source says that it has none.
        stamp: Its time.
        unit: Its unit, if the message gives one.
        area: Its area, if the message gives one.
        sending: When the source sends a value.
        origin: The part of the topic that `device` leaves out, if it may tell two senders apart.
        former: The device and field as reedbed 0.1.0 named them, where that may differ.
        is_explicit: Whether the message is in reedbed's own shape, which always gets a verdict.
    """

    device: str
    field: str
    value: float
    stamp: Stamp
    unit: str | None = None
    area: str | None = None
    sending: Sending = Sending.MEASURED
    origin: str = ""
    former: tuple[str, str] | None = None
    is_explicit: bool = False
