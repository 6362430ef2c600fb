"""`audit`: run every test for a leak that the files at hand allow. The tests are in `_checks`."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.tasks import Workers, run_tasks
from reedbed._core.wording import counted
from reedbed._io.inputs import PathLike, expand_paths
from reedbed.files import Dialect
from reedbed.traffic._checks import device_matching, utility
from reedbed.traffic._checks.contents import check_contents
from reedbed.traffic._checks.findings import (
    TOO_MANY_DEVICES,
    Check,
    CheckOutcome,
    Measure,
    is_inconclusive,
    severity,
    verdict_on,
    worst_of_each,
)
from reedbed.traffic._checks.learners import Learnt, check_learners
from reedbed.traffic._checks.pairs import check_against_all
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.recording import (
    Sources,
    addresses_of,
    devices_in,
    has_more_devices,
    read_recording,
    read_recordings,
)
from reedbed.traffic._traces.trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """What a reader of a published file could learn about the original's devices.

    Attributes:
        checks: The result of each test, for the pair of devices that came nearest to a leak.
        by_device: The same for each device of the original that was audited, by its name.
        utility: What the published trace is still good for.
        source: The device's packets in the original; of several, those of the least safe.
        published: Those of the published device that was compared with it.
        target: Those of the donor that the published device imitates, if that is known.
        device: The source's address or name, if it has one.
        published_device: That of the published device.
        references: The names of the references that were used.
        notes: The choices that the audit made, and anything odd about the input.
    """

    checks: list[Check]
    by_device: dict[str | None, list[Check]]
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

    @property
    def inconclusive(self) -> bool:
        """Whether no leak was found, but the files hold too few packets, or too many devices."""
        return is_inconclusive(self.checks)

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
        return verdict_on(self.checks)

    def summary(self) -> dict[str, Any]:
        return {
            "leak": self.leak,
            "inconclusive": self.inconclusive,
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
    """Find out what a reader of `published` could learn about the devices in `original`.

    Args:
        original: The capture or trace that stays private.
        published: The capture or trace that is to be published in its place.
        device: The address or name of the device to protect. By default, all are.
        published_device: Its address or name in `published`. By default, the audit finds it.
        references: Real recordings of other devices, the persona's model among them if possible.
            They allow more tests of one device. By default, the original's other devices serve.
        persona: The persona that the device was given, or its file. It allows more tests.
        seed: For the classifiers and the trial disguises.
        jobs: A number of threads, or an executor. By default, every core.
        dialect: How to read traces.

    Returns:
        Each test's outcome, and measures of utility. A leak is a result, not an error.

    Raises:
        InputError: An input is unusable, or a device is not in it.

    Example:
        >>> from reedbed import traffic
        >>> traffic.audit("donor.pcap", "donor.pcap").leak
        True
    """
    if persona is not None and not isinstance(persona, Persona):
        persona = Persona.load(persona)
    with track("Reading the recordings"):
        everyone = devices_in(original, dialect)
        sources = (
            everyone
            if device is None
            else [read_recording(original, device=device, dialect=dialect)]
        )
        candidates = devices_in(published, dialect)
        is_partial = (device is None and has_more_devices(original, everyone, dialect)) or (
            published_device is None and has_more_devices(published, candidates, dialect)
        )
        if published_device is not None:
            (named,) = read_recordings(
                published, [published_device], dialect=dialect, parameter="published_device"
            )
            candidates = [named, *(other for other in candidates if other.name != named.name)]
        given = [references] if isinstance(references, str | os.PathLike) else references
        known = device_matching.read_references(given, dialect)

    with track("Testing"):
        own = {address for source in sources for address in addresses_of(source)}
        contents = check_contents(everyone[0].paths, _every_file(published), own)
        compare = partial(
            check_against_all,
            published=candidates,
            seed=seed,
            named=len(sources) * len(candidates) > 1,
        )
        results = list(run_tasks(compare, sources, jobs))
        before, _ = max(
            zip(sources, results, strict=True), key=lambda pair: max(map(severity, pair[1]))
        )
        others = [other for other in everyone if other.name != before.name]
        match = device_matching.match_device(before, others, candidates)
        if published_device is not None:
            neighbours = [other for other in match.neighbours if other is not candidates[0]]
            match = device_matching.Match(candidates[0], None, neighbours)
        source, shown = before.trace, match.published.trace
        learnt = Learnt([], None, [], [], [])
        if len(sources) == 1:
            learnt = check_learners(source, shown, known, others, persona, seed, jobs)
        measures = [
            *utility.distance_measures(source, shown, learnt.target),
            *utility.activity_measures(source, shown, seed),
            *learnt.utility,
        ]
    notes = [f"Compared {counted(len(sources), 'device')} with {len(candidates):,} published."]
    if match.reason:
        whose = f"Took {match.published.name} for {before.name or 'the source'}"
        notes.append(f"{whose}, because {match.reason}. `published_device` picks another.")
    neighbours_check = device_matching.check_neighbours(match.neighbours)
    checks = [*contents, *worst_of_each(chain(*results)), *neighbours_check, *learnt.checks]
    return Audit(
        checks=[*checks, TOO_MANY_DEVICES] if is_partial else checks,
        by_device={own.name: checks for own, checks in zip(sources, results, strict=True)},
        utility=measures,
        source=source,
        published=shown,
        target=learnt.target,
        device=before.name,
        published_device=match.published.name,
        references=learnt.references,
        notes=[*notes, *learnt.notes, *dict.fromkeys([*before.notes, *match.published.notes])],
    )


def _every_file(published: Sources) -> list[Path]:
    return (
        expand_paths(published) if isinstance(published, str | os.PathLike | list | tuple) else []
    )
