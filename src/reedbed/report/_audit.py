"""The pages of an audit, with each test beside its floor, and of a release."""

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats, Indices
from reedbed._core.wording import cell_text
from reedbed.report import _charts as charts
from reedbed.report._disguise import sizes_and_gaps
from reedbed.report._page import DO_NOT_PUBLISH, Chart, Listing, Page, Section, Stat, page
from reedbed.traffic._audit import Audit
from reedbed.traffic._checks.findings import Check
from reedbed.traffic._release import Release

COLOURS = {"pass": charts.GREEN, "caution": charts.GOLD, "leak": charts.RUST}


@page.register
def _audit_page(audit: Audit) -> Page:
    leaks, cautions, passes, skipped = (
        len(audit.with_outcome(outcome)) for outcome in ("leak", "caution", "pass", "untested")
    )
    stats = [
        Stat(str(leaks), "found a leak", "bad" if leaks else "good"),
        Stat(str(cautions), "call for caution"),
        Stat(str(passes), "passed"),
        Stat(str(skipped), "could not be run"),
    ]
    findings = pl.DataFrame(
        [(check.name, check.outcome, check.finding) for check in audit.checks],
        ["test", "outcome", "finding"],
        orient="row",
    )
    floors = _beside_floors(audit.with_outcome("pass", "caution", "leak"))
    traces = {"original": audit.source, "published": audit.published, "target": audit.target}
    utility = pl.DataFrame(audit.utility).rename({"name": "measure"})
    sections = [
        Section("Each test beside its floor", [floors, Listing(findings)]),
        Section("Sizes and gaps", sizes_and_gaps({name: t for name, t in traces.items() if t})),
        Section("What the published trace is still good for", [Listing(utility)]),
    ]
    return Page("Audit", sections, stats, warning=DO_NOT_PUBLISH)


@page.register
def _release_page(release: Release) -> Page:
    checks = [(check.name, check.outcome, check.finding) for check in release.checks]
    options = [(name, cell_text(value)) for name, value in release.options.items()]
    tables = {
        "Devices": release.devices,
        "The audit": pl.DataFrame(checks, ["test", "outcome", "finding"], orient="row"),
        "Files": pl.DataFrame(list(release.digests.items()), ["file", "SHA-256"], orient="row"),
        "Options": pl.DataFrame(options, ["option", "value"], orient="row"),
    }
    sections = [
        Section(heading, [Listing(rows, most=len(rows))]) for heading, rows in tables.items()
    ]
    return Page("Release", sections, warning=DO_NOT_PUBLISH)


def _beside_floors(checks: list[Check]) -> Chart:
    rows = np.arange(len(checks))
    values, floors, limits = np.array([(c.value, c.floor, c.limit) for c in checks]).T

    def marks(name: str, places: Floats, chosen: Indices, **marker: object) -> charts.Trace:
        return charts.trace(name, places[chosen], chosen, mode="markers", marker=marker)

    ends = np.column_stack([floors, values, np.full(len(rows), np.nan)]).ravel()
    traces = [
        charts.trace(
            None, ends, rows.repeat(3), mode="lines", line={"color": charts.GREY, "width": 1}
        ),
        marks("floor", floors, rows, size=15, color=charts.GREY, symbol="circle-open"),
        marks("limit", limits, rows, size=14, color="black", symbol="line-ns-open"),
    ]
    for outcome, colour in COLOURS.items():
        if len(chosen := np.flatnonzero([check.outcome == outcome for check in checks])):
            traces.append(marks(outcome, values, chosen, size=9, color=colour))
    return charts.draw(
        traces,
        "A test gives its floor when there is nothing to find, and fails from its limit up.",
        height=100 + 27 * len(checks),
        xaxis=charts.axis(range=[-0.02, 1.02]),
        yaxis=charts.lanes([check.name for check in checks]),
    )
