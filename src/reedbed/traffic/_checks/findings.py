"""What the audit finds: the outcomes of its tests, and measures of utility."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

CheckOutcome: TypeAlias = Literal["pass", "caution", "leak", "untested"]


@dataclass(frozen=True)
class Check:
    """The result of one test for a leak.

    Attributes:
        name: Such as "packet times".
        outcome: "leak" once `value` reaches `limit`, or "caution" if that does not tell a reader
            what the source is. "untested" if the files do not allow the test.
        finding: What was found, or what the test needs, in a sentence.
        value: The test's statistic, from 0 to 1. None if untested, as are the next two.
        floor: The value that it gives when there is nothing to find.
        limit: The least value that does not pass.
    """

    name: str
    outcome: CheckOutcome
    finding: str
    value: float | None = None
    floor: float | None = None
    limit: float | None = None

    @property
    def leak(self) -> bool:
        """Whether the outcome is "leak"."""
        return self.outcome == "leak"


@dataclass(frozen=True)
class Measure:
    """One measure of what a published trace is still good for.

    Attributes:
        name: Such as "activity".
        value: The figure.
        baseline: What to compare it with, if anything.
        meaning: What both are, in a sentence.
    """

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
