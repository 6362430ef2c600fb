"""The data behind `review.js`: a card for each suspect row, and the rows verified earlier.

Every cell is made into text here. Classes travel as codes, and rows as `verified` counts them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reedbed._core.wording import cell_text, counted
from reedbed._learning.classes import UNLABELLED
from reedbed.labels._evidence import Case, Clue, Evidence, gather_evidence
from reedbed.labels._repaired import Repair
from reedbed.report._page import Block, Review

MOST_ROWS, MOST_UNLABELLED = 200, 50
LONGEST_CELL = 80


def review(repair: Repair) -> list[Block]:
    evidence = gather_evidence(repair, MOST_ROWS, MOST_UNLABELLED)
    rows = np.array([case.row for case in evidence.cases], np.intp)
    outcomes = np.select(
        [repair.dropped[rows], repair.changed[rows]], ["was dropped", "was relabelled"], ""
    )
    cards = [
        _card(case, evidence, float(suspicion), str(outcome))
        for case, suspicion, outcome in zip(
            evidence.cases, repair.suspicion[rows], outcomes, strict=True
        )
    ]
    earlier = np.flatnonzero(evidence.verified != UNLABELLED)
    data = {
        "classes": evidence.classes,
        "cards": cards,
        "earlier": {"rows": earlier + 1, "labels": evidence.verified[earlier]},
    }
    return [" ".join(_introduction(evidence, len(earlier))), Review(data)]


def _introduction(evidence: Evidence, verified: int) -> Iterator[str]:
    if not evidence.cases:
        yield "Every row has been verified."
        return
    blank = sum(case.given == UNLABELLED for case in evidence.cases)
    rows = counted(len(evidence.given) - verified, "unverified row" if verified else "row")
    then = f", then {blank} with no label" * bool(blank)
    yield f"The most suspect {len(evidence.cases) - blank} of {rows}{then}."
    yield "Row 1 is the first row of data."
    if evidence.is_sampled:
        yield f"Similar rows come from a sample of {evidence.sampled:,}."


def _card(case: Case, evidence: Evidence, suspicion: float, outcome: str) -> dict[str, Any]:
    headings = [clue.column for clue in case.clues]
    own, names = evidence.cells[case.row], evidence.classes
    usual = [
        [f"usual for {names[code]}", *(_usual(clue, side) for clue in case.clues)]
        for side, code in enumerate((case.given, case.rival))
        if code != UNLABELLED and case.clues
    ]
    similar = [
        [
            f"row {row + 1}: {_label(row, evidence)}",
            *(_text(evidence.cells[row][heading]) for heading in headings),
            _identity(row, evidence),
        ]
        for row in case.similar
    ]
    return {
        "row": case.row + 1,
        "given": case.given,
        "rival": case.rival,
        "suspicion": suspicion,
        "outcome": outcome,
        "identity": _identity(case.row, evidence),
        "against": any(clue.against for clue in case.clues),
        "headings": list(map(_text, headings)),
        "values": [_text(own[heading]) for heading in headings],
        "usual": usual,
        "similar": similar,
        "whole": " · ".join(f"{_text(name)}: {_text(own[name])}" for name in evidence.headings),
    }


def _text(cell: object) -> str:
    """Whole numbers may be identifiers, so they get no separators."""
    text = cell_text(cell) if isinstance(cell, float) and not cell.is_integer() else str(cell)
    if cell is None or not text.strip():
        return "(empty)"
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def _identity(row: int, evidence: Evidence) -> str:
    cells = evidence.cells[row]
    return " · ".join(f"{_text(name)}: {_text(cells[name])}" for name in evidence.identifiers)


def _label(row: int, evidence: Evidence) -> str:
    given, repaired = evidence.given[row], evidence.repaired[row]
    name = evidence.classes[repaired]
    if evidence.verified[row] != UNLABELLED:
        return f"{name} (verified)"
    return name if given == repaired else f"{name} (given as {evidence.classes[given]})"


def _usual(clue: Clue, side: int) -> str:
    if not clue.ranges:
        share = clue.shares[side]
        return "" if share is None else f"the same in {share:.0%}"
    ends = clue.ranges[side]
    return " to ".join(dict.fromkeys(map(cell_text, ends))) if ends else "(empty)"
