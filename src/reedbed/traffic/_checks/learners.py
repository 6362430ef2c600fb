"""The tests of one device that learn from other devices, or need its persona."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers
from reedbed._core.wording import listed
from reedbed.traffic._checks import classifiers, snippets
from reedbed.traffic._checks.findings import Check, Measure
from reedbed.traffic._checks.informed import check_informed
from reedbed.traffic._checks.quick import resembles
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._traces.recording import Recording
from reedbed.traffic._traces.trace import Trace


class Learnt(NamedTuple):
    checks: list[Check]
    target: Trace | None
    utility: list[Measure]
    references: list[str]
    notes: list[str]


def check_learners(
    source: Trace,
    published: Trace,
    references: list[Recording],
    housemates: list[Recording],
    persona: Persona | None,
    seed: int,
    jobs: Workers,
) -> Learnt:
    """`housemates`, the original's other devices, serve where there are no `references`."""
    known = references or housemates
    same_model = [other for other in known if resembles(source, other.trace)]
    others, notes = [other for other in known if other not in same_model], []
    if same_model:
        notes.append(f"Left out as the source's own model: {listed(r.name for r in same_model)}.")
    classification = classifiers.classify(source, published, others, seed)
    named, lookalike = classification.check, classification.lookalike if references else None
    if named.leak and not references:  # It has to call a stranger something.
        named = replace(named, outcome="caution")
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
        named,
        classifiers.check_realism(published, lookalike, seed),
        *check_informed(source, published, traces, persona, seed=seed, jobs=jobs),
        *snippets.check_copying(published, target),
    ]
    names = [str(other.name) for other in others]
    return Learnt(checks, target, list(classification.utility), names, notes)
