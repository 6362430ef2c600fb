"""`audit`: run every test for a leak that the files at hand allow. The tests are in `_checks`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted, listed
from reedbed._io.inputs import PathLike
from reedbed.files import Dialect
from reedbed.traffic._checks import classifiers, device_matching, snippets, utility
from reedbed.traffic._checks.findings import Check, CheckOutcome, Measure
from reedbed.traffic._checks.headers import check_headers
from reedbed.traffic._checks.informed import check_informed
from reedbed.traffic._checks.quick import quick_checks
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.recording import Sources, read_recording
from reedbed.traffic._traces.trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """What a reader of a published file could learn about one device.

    Attributes:
        checks: The result of each test.
        utility: What the published trace is still good for.
        source: The device's packets in the original.
        published: Those of the published device that was compared with it.
        target: Those of the donor that the published device imitates, if that is known.
        device: The source's address or name, if it has one.
        published_device: That of the published device.
        references: The names of the references that were used.
        notes: The choices that the audit made, and anything odd about the input.
    """

    checks: list[Check]
    utility: list[Measure]
    source: Trace
    published: Trace
    target: Trace | None
    device: str | None
    published_device: str | None
    references: list[str]
    notes: list[str]

    @property
    def leak(self) -> bool:
        """Whether any test found a leak."""
        return any(check.leak for check in self.checks)

    def with_outcome(self, *outcomes: CheckOutcome) -> list[Check]:
        """The checks that ended in a certain way.

        Args:
            *outcomes: The outcomes to select.
        """
        return [check for check in self.checks if check.outcome in outcomes]

    def _names(self, outcome: CheckOutcome) -> list[str]:
        return [check.name for check in self.with_outcome(outcome)]

    @property
    def verdict(self) -> str:
        """The conclusion, in a sentence."""
        run = counted(len(self.with_outcome("pass", "caution", "leak")), "test")
        if self.leak:
            leaks = self._names("leak")
            return f"Do not publish: {len(leaks)} of {run} found a leak ({listed(leaks)})."
        verdict = f"No leak was found in {run}"
        if cautions := self._names("caution"):
            verdict += f", with {counted(len(cautions), 'caution')}"
        if skipped := self._names("untested"):
            verdict += f"; {len(skipped)} more could not be run"
        return f"{verdict}."

    def summary(self) -> dict[str, Any]:
        return {
            "leak": self.leak,
            "verdict": self.verdict,
            "leaks": self._names("leak"),
            "cautions": self._names("caution"),
            "untested": self._names("untested"),
            "device": self.device,
            "published_device": self.published_device,
            "references": self.references,
            "checks": [asdict(check) for check in self.checks],
            "utility": [asdict(measure) for measure in self.utility],
            "notes": self.notes,
        }

    def describe(self) -> list[str]:
        sentences = [self.verdict]
        for check in (*self.with_outcome("leak"), *self.with_outcome("caution")):
            sentences.append(f"{check.outcome.capitalize()}, {check.name}: {check.finding}")
        by_reason: dict[str, list[str]] = {}
        for check in self.with_outcome("untested"):
            by_reason.setdefault(check.finding, []).append(check.name)
        sentences += [f"Not tested: {'; '.join(names)}. {why}" for why, names in by_reason.items()]
        return [*sentences, f"Utility: {', '.join(map(_measure_text, self.utility))}.", *self.notes]

    def listing(self) -> pl.DataFrame:
        rows = [
            (check.name, check.outcome, check.value, check.floor, check.limit)
            for check in self.with_outcome("pass", "caution", "leak")
        ]
        figures = dict.fromkeys(("value", "floor", "limit"), pl.Float64)
        table = pl.DataFrame(
            rows, {"test": pl.String, "outcome": pl.String, **figures}, orient="row"
        )
        return table.with_columns(pl.col(*figures).round(3))


def _measure_text(measure: Measure) -> str:
    if measure.baseline is None:
        return f"{measure.name} {measure.value:,.0f}"
    return f"{measure.name} {measure.value:.2f} (against {measure.baseline:.2f})"


def audit(
    original: Sources,
    published: Sources,
    *,
    device: str | None = None,
    published_device: str | None = None,
    references: PathLike | Iterable[Sources] = (),
    persona: Persona | PathLike | None = None,
    seed: int = 0,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Audit:
    """Find out what a reader of `published` could learn about one device in `original`.

    Args:
        original: The capture or trace that stays private.
        published: The capture or trace that is to be published in its place.
        device: The address or name of the device to protect, if `original` holds several.
        published_device: Its address or name in `published`. By default, the audit finds it.
        references: Real recordings of other devices, the persona's model among them if possible.
            They allow more tests.
        persona: The persona that the device was given, or its file. It allows more tests.
        seed: For the classifiers and the trial disguises.
        jobs: A number of threads. By default, every core.
        dialect: How to read traces.

    Returns:
        Each test's outcome, and measures of utility. A leak is a result, not an error.

    Raises:
        InputError: An input is unusable, a device is not clear, or the recordings are too short for
            any test.

    Example:
        >>> from reedbed import traffic
        >>> traffic.audit("donor.pcap", "donor.pcap").leak
        True
    """
    if persona is not None and not isinstance(persona, Persona):
        persona = Persona.load(persona)
    with track("Reading the recordings"):
        before = read_recording(original, device=device, dialect=dialect)
        match = device_matching.match_device(before, original, published, published_device, dialect)
        given = [references] if isinstance(references, str | os.PathLike) else references
        known = device_matching.read_references(given, dialect)
    after = match.published
    source, shown = before.trace, after.trace
    same_model = [other for other in known if classifiers.is_same_model(source, other.trace, seed)]
    others = [other for other in known if other not in same_model]
    notes = []
    if match.reason:
        notes.append(
            f"Tested device {after.name}, because {match.reason}. `published_device` picks another."
        )
    if same_model:
        notes.append(f"Left out as the source's own model: {listed(r.name for r in same_model)}.")

    with track("Testing"):
        classification = classifiers.classify(source, shown, others, seed)
        lookalike = classification.lookalike
        target = persona.donor if persona else None
        if lookalike and not persona:
            target = lookalike.trace
            notes.append(
                f"Took {lookalike.name} for the donor, since the published device passes for it."
            )
            with suppress(InputError):  # Too thin to imitate.
                persona = Persona.learn(target)
        traces = [other.trace for other in others]
        checks = [
            *check_headers(before, after),
            *quick_checks(source, shown),
            snippets.check_snippets(source, shown),
            classifiers.check_resemblance(source, shown, seed),
            *device_matching.check_neighbours(source, match.neighbours),
            classification.check,
            classifiers.check_realism(shown, lookalike, seed),
            *check_informed(source, shown, traces, persona, seed=seed, jobs=jobs),
            *snippets.check_copying(shown, target),
        ]
        if all(check.outcome == "untested" for check in checks):
            cause = f"no test can run on {len(source)} original and {len(shown)} published packets"
            raise InputError(cause, "Give longer recordings")
        measures = [
            *utility.distance_measures(source, shown, target),
            *utility.activity_measures(source, shown, seed),
            *classification.utility,
        ]
    return Audit(
        checks=checks,
        utility=measures,
        source=source,
        published=shown,
        target=target,
        device=before.name,
        published_device=after.name,
        references=[str(other.name) for other in others],
        notes=[*notes, *dict.fromkeys([*before.notes, *after.notes])],
    )
