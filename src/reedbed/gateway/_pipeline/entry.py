"""A reading on its way to a verdict, and that verdict, as the pipeline's stages pass them on."""

from enum import IntEnum
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed.sensors._method import LAST_CREDIBLE_FLAG

NO_CONTEXT = -1
CODED_VERDICT = np.dtype(
    [
        ("value", "<f8"),
        ("flag", "u1"),
        ("reason", "u1"),
        ("score", "<f4"),
        ("expected", "<f8"),
        ("context", "<i4"),
        ("margin", "<f4"),
    ]
)


class Beat(IntEnum):
    """What a reading shows of its device's life."""

    NONE = 0  # It was retained, and may be of any age.
    ALIVE = 1  # It is sent on change, so a silence after it is no fault.
    QUEUED = 2  # Its time is only when a backlog reached us.
    TIMELY = 3


class Entry(NamedTuple):
    """All but the topic goes into the journal."""

    series: int
    time: int  # As the message gives it.
    value: float
    may_repeat: bool  # If the value has not changed, it may be the last measurement sent again.
    redelivered: bool
    receipt: int  # The same for a message and its redelivery; 0 at QoS 0.
    delivery: int  # Counts the messages received.
    position: int  # In its message.
    arrival: int
    zoned: bool = True
    beat: int = Beat.NONE
    topic: str = ""


class CodedVerdict(NamedTuple):
    value: float
    flag: int
    reason: int
    score: np.float32  # 32 bits, so that it is written with the digits that `check` writes.
    expected: float
    context: int
    margin: float

    @property
    def is_credible(self) -> bool:
        return self.flag <= LAST_CREDIBLE_FLAG


NO_VERDICT = CodedVerdict(nan, 0, 0, np.float32(0), nan, NO_CONTEXT, nan)


def as_verdicts(rows: NDArray[Any]) -> list[CodedVerdict]:
    """From an array of `CODED_VERDICT`."""
    columns = (
        rows[name] if name == "score" else rows[name].tolist() for name in CodedVerdict._fields
    )
    return list(map(CodedVerdict._make, zip(*columns, strict=True)))
