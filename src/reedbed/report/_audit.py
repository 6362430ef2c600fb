"""The audit's page: each test beside its floor, and the traffic that was compared."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from reedbed.report import _charts as charts
from reedbed.report._disguise import sizes_and_gaps
from reedbed.report._page import DO_NOT_PUBLISH, Chart, Listing, Page, Section, Stat, page
from reedbed.traffic._audit import Audit
from reedbed.traffic._checks.findings import Check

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


def _beside_floors(checks: list[Check]) -> Chart:
    rows = np.arange(len(checks))
    values, floors, limits = np.array([(c.value, c.floor, c.limit) for c in checks]).T

    def paint(axes: Axes) -> None:
        axes.hlines(rows, floors, values, charts.GREY, linewidth=1)
        axes.scatter(floors, rows, 130, "white", edgecolors=charts.GREY, zorder=2, label="floor")
        axes.scatter(limits, rows, 160, "black", marker="|", linewidths=1, zorder=3, label="limit")
        for outcome, colour in COLOURS.items():
            if chosen := [row for row, check in enumerate(checks) if check.outcome == outcome]:
                axes.scatter(values[chosen], chosen, 45, colour, zorder=4, label=outcome)
        axes.set_yticks(rows, [check.name for check in checks])
        axes.set(xlim=(-0.02, 1.02), ylim=(len(checks) - 0.5, -0.5))

    caption = "A test gives its floor when there is nothing to find, and fails from its limit up."
    return charts.draw(paint, caption, height=1 + 0.27 * len(checks))
