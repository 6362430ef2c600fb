"""What the audit finds: the outcomes of its tests, and measures of utility."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

CheckOutcome: TypeAlias = Literal["pass", "caution", "leak", "untested"]


@dataclass(frozen=True)
class Check:
    """A test's `value`, beside the `floor` that it gives when there is nothing to find.

    From `limit` upwards the outcome is "leak", or "caution" for a test whose finding deserves
    attention but does not tell a reader what the source is.
    """

    name: str
    outcome: CheckOutcome
    finding: str
    value: float | None = None
    floor: float | None = None
    limit: float | None = None

    @property
    def leak(self) -> bool:
        return self.outcome == "leak"


@dataclass(frozen=True)
class Measure:
    """A figure, beside the `baseline` that its `meaning` explains."""

    name: str
    value: float
    baseline: float | None
    meaning: str


def measured(
    name: str,
    finding: str,
    *,
    value: float,
    floor: float,
    limit: float,
    beyond: CheckOutcome = "leak",
) -> Check:
    outcome: CheckOutcome = beyond if value >= limit else "pass"
    return Check(name, outcome, finding, float(value), float(floor), float(limit))


def untested(name: str, reason: str) -> Check:
    return Check(name, "untested", reason)
