"""The pages of `sensors check` and `sensors study`."""

import polars as pl

from reedbed.report import _charts as charts
from reedbed.report._explorer import explorer
from reedbed.report._page import Block, Chart, Listing, Page, Section, Stat, page
from reedbed.sensors._checked import Checked
from reedbed.sensors._study import Study

DEVICES_DRAWN, CONTEXTS_DRAWN, AREAS_DRAWN, MOMENTS_DRAWN = 15, 16, 8, 1000
LOSSES = {"rejected": charts.RUST, "missing": charts.GOLD, "unsent": charts.GREY}


@page.register
def _checked(result: Checked) -> Page:
    facts = result.summary()
    sections = [Section("Device health", _health(result))]
    if len(result.incidents):
        longest = result.incidents.sort("readings", descending=True, maintain_order=True)
        shown = _without_empty(longest.drop("incident", "reason", "ongoing"))
        sections.append(Section("Incidents, longest first", [Listing(shown, most=20)]))
    if result.contexts:
        sections.append(Section("Context over time", _timelines(result.overview)))
    sections.append(Section("Each series, worst first", explorer(result)))
    stats = [
        Stat(
            f"{facts['credible'] / max(facts['readings'], 1):.1%}",
            "of readings are credible",
            "good",
        ),
        Stat(f"{facts['rejected']:,}", "rejected", "bad" if facts["rejected"] else "plain"),
        Stat(f"{facts['missing']:,}", "missing"),
        Stat(f"{facts['incidents']:,}", "incidents"),
    ]
    return Page("Sensor readings", sections, stats)


def _without_empty(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(column.name for column in table if column.count())


def _health(result: Checked) -> list[Block]:
    worst = result.health.filter(pl.col("health") < 1).head(DEVICES_DRAWN)
    ranking = Listing(
        _without_empty(result.health.drop("rejected", "missing", "not_judged", "unsent"))
    )
    if not len(worst):
        return [ranking]
    due = worst["readings"] + worst["unsent"]
    shares = {cause: worst[cause] / due for cause in LOSSES if worst[cause].sum()}
    chart = charts.bars(
        worst["device"].to_list(),
        shares,
        "The share of each device's readings that cannot be used. The longest bar is the worst.",
        xaxis=charts.PERCENT,
        stacked_in=[LOSSES[cause] for cause in shares],
    )
    return [chart, ranking]


def _timelines(overview: pl.DataFrame) -> list[Block]:
    areas = sorted(overview.drop_nulls("context").partition_by("area"), key=len, reverse=True)
    return [block for area in areas[:AREAS_DRAWN] for block in _timeline(area)]


def _timeline(area: pl.DataFrame) -> list[Block]:
    """A learnt context is named by each kind's mode, which is too long for an axis."""
    counts = area.group_by("context").len().sort("len", "context", descending=[True, False])
    names = counts["context"].head(CONTEXTS_DRAWN).to_list()
    numbered = any(len(name) > charts.LONGEST_LABEL for name in names)
    lanes = [str(lane + 1) for lane in range(len(names))] if numbered else names
    moments = area.filter(pl.col("context").is_in(names)).unique("time").sort("time")
    moments = moments.gather_every(len(moments) // MOMENTS_DRAWN + 1)
    squares = charts.trace(
        None,
        moments["time"].dt.to_string("%F %T%.3f").to_list(),
        [names.index(name) for name in moments["context"]],
        mode="markers",
        marker={"symbol": "square", "size": 5},
    )
    caption = f"{area['area'][0] or 'The area'}: when it was in each of its commonest contexts."
    chart = charts.draw([squares], caption, height=90 + 22 * len(lanes), yaxis=charts.lanes(lanes))
    return [chart, Listing(pl.DataFrame({"row": lanes, "context": names}))] if numbered else [chart]


@page.register
def _study(result: Study) -> Page:
    methods = result.methods
    scores = {score: methods[score].fill_null(0) for score in ("precision", "recall", "f1")}
    overall = charts.bars(
        methods["method"].to_list(), scores, "Scores by reading.", xaxis=charts.PERCENT
    )
    recall = result.faults.pivot("method", index="fault", values="recall")
    by_fault = charts.bars(
        recall["fault"].to_list(),
        {method: recall[method] for method in methods["method"]},
        "The share of each kind of fault's readings that was rejected. A method with many false "
        "alarms rejects as large a share by chance.",
        xaxis=charts.PERCENT,
    )
    sections = [
        Section("Methods", [overall, Listing(_without_empty(methods))]),
        Section("By kind of fault", [by_fault, Listing(result.faults)]),
    ]
    if len(result.sweeps):
        sweeps = list(map(_sweep, result.sweeps.partition_by("parameter")))
        sections.append(Section("The area-context method, one parameter at a time", sweeps))
    stats = [Stat(f"{f1:.3f}", f"F1 of {name}") for name, f1 in methods["method", "f1"].rows()]
    return Page("Study of sensor screens", sections, stats)


def _sweep(rows: pl.DataFrame) -> Chart:
    parameter, settings = rows["parameter"][0], rows["setting"].to_list()

    curves = [
        charts.trace(score.replace("_", " "), settings, rows[score], mode="lines+markers")
        for score in ("precision", "recall", "f1", "context_accuracy")
        if rows[score].count()
    ]
    across = charts.axis(parameter, type="log", tickvals=settings)
    caption = f"Scores against {parameter}."
    return charts.draw(curves, caption, is_narrow=True, xaxis=across, yaxis=charts.PERCENT)
