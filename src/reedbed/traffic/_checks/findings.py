"""What the audit finds: the outcomes of its tests, and measures of utility."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from reedbed._core.wording import counted, listed

type CheckOutcome = Literal["pass", "caution", "leak", "untested"]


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


TOO_MANY_DEVICES = Check(
    "quieter devices", "untested", "Name one, with `device` and `published_device`."
)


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


def worst_of_each(checks: Iterable[Check]) -> list[Check]:
    """Of each test, the result that is nearest to a leak."""
    worst: dict[str, Check] = {}
    for check in checks:
        worst[check.name] = max(worst.get(check.name, check), check, key=severity)
    return list(worst.values())


def severity(check: Check) -> tuple[int, float]:
    rank = ("untested", "pass", "caution", "leak").index(check.outcome)
    return rank, (check.value or 0) / (check.limit or 1)


def is_inconclusive(checks: Sequence[Check]) -> bool:
    """Whether nothing leaked only because sizes and times could not all be tested."""
    skipped = {check.name for check in checks if check.outcome == "untested"}
    needed = {"size runs", "70/30 test", TOO_MANY_DEVICES.name}
    return not any(check.leak for check in checks) and bool(skipped & needed)


def verdict_on(checks: Sequence[Check]) -> str:
    leaks, cautions, skipped = (
        [check.name for check in checks if check.outcome == outcome]
        for outcome in ("leak", "caution", "untested")
    )
    run = counted(len(checks) - len(skipped), "test")
    if leaks:
        return f"Do not publish: {len(leaks)} of {run} found a leak ({listed(leaks)})."
    if TOO_MANY_DEVICES in checks:
        return "Inconclusive: the files hold too many devices to compare them all."
    if is_inconclusive(checks):
        return "Inconclusive: the files hold too few packets for the tests on sizes and times."
    rest = f"; {len(skipped)} more could not be run." if skipped else "."
    if cautions:
        count = f"{len(cautions)} of {run}"
        return f"Look before you publish: {count} gave a caution ({listed(cautions)}){rest}"
    return f"No leak was found in {run}{rest}"
