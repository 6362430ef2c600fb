"""The pages of `sensors check` and `sensors study`."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter
from numpy.typing import NDArray

from reedbed._core.wording import cell_text, counted
from reedbed.report import _charts as charts
from reedbed.report._page import Block, Chart, Listing, Page, Section, Stat, page
from reedbed.sensors._batch.excerpts import Excerpt, Line
from reedbed.sensors._check import Checked
from reedbed.sensors._method import Records, Values
from reedbed.sensors._study import Study

DEVICES_DRAWN, CONTEXTS_DRAWN = 15, 16
WITNESS_COLOURS = (charts.GREY, charts.GOLD, charts.PLUM)
LARGEST_DRAWN = 1e100
OFF_SCALE = 40  # Ranges of the plausible values; anything further is drawn at the edge.


@page.register
def _checked(result: Checked) -> Page:
    facts, zone = result.summary(), getattr(result.episodes["start"].dtype, "time_zone", None)
    sections = [Section("Device health", _health(result))]
    if result.excerpts:
        drawings = [_episode(excerpt, zone) for excerpt in result.excerpts]
        sections.append(Section("The worst episodes", drawings))
    if len(result.episodes):
        longest = result.episodes.sort("readings", descending=True, maintain_order=True)
        shown = longest.drop("reason", "value", "expected", "ongoing")
        sections.append(Section("Episodes, longest first", [Listing(_without_empty(shown))]))
    # A series that is rejected without being in the model has no context.
    if lines := [line for line in result.timelines if (line.points["context"] >= 0).all()]:
        blocks = [block for line in lines for block in _timeline(line, result.contexts, zone)]
        sections.append(Section("Context over time", blocks))
    stats = [
        Stat(f"{facts['credible'] / facts['readings']:.1%}", "of readings are credible", "good"),
        Stat(f"{facts['rejected']:,}", "rejected", "bad" if facts["rejected"] else "plain"),
        Stat(f"{facts['missing']:,}", "missing"),
        Stat(f"{facts['episodes']:,}", "episodes"),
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
    shares = {
        cause: worst[cause] / (worst["readings"] + worst["unsent"])
        for cause in ("rejected", "missing", "unsent")
        if worst[cause].sum()
    }
    caption = "The share of each device's readings that is not credible, or never came."
    return [charts.bars(worst["device"].to_list(), shares, caption, percent=True), ranking]


def _wall_clock(points: Records, zone: str | None) -> NDArray[Any]:
    """Times as the user's files show them; matplotlib would label zoned ones in UTC."""
    time = pl.Series(points["time"].copy()).cast(pl.Datetime("ns", zone))
    return time.dt.replace_time_zone(None).to_numpy()


def _episode(excerpt: Excerpt, zone: str | None) -> Chart:
    episode, own = excerpt.episode, excerpt.own.points
    time, (low, high) = _wall_clock(own, zone), _scale(own)
    value, expected = own["value"].clip(low, high), own["expected"].clip(low, high)
    rejected, clipped = ~own["credible"], (own["value"] < low) | (own["value"] > high)

    def paint(axes: Axes) -> None:
        for witness, colour in zip(excerpt.witnesses, WITNESS_COLOURS, strict=False):
            name, values = _comparable(witness, excerpt.own)
            moments = _wall_clock(witness.points, zone)
            axes.plot(moments, values, color=colour, lw=0.8, alpha=0.7, label=name)
        axes.plot(time, expected, color=charts.BLUE, linestyle="--", lw=1, label="expected")
        axes.plot(time, value, color=charts.GREEN, lw=1.2, label=charts.label(episode["device"]))
        axes.plot(time[rejected], value[rejected], ".", color=charts.RUST, ms=4, label="rejected")
        if clipped.any():
            axes.plot(time[clipped], value[clipped], "kx", ms=4, label="off the scale")
        axes.set_ylabel(charts.label(episode["kind"]))

    where = ", ".join(filter(None, excerpt.own.name))
    span = f"{cell_text(episode['start'])} to {cell_text(episode['end'])}"
    count = counted(episode["readings"], "reading")
    return charts.draw(paint, f"{where}; {count}, {span}. {episode['explanation']}")


def _plausible(points: Records) -> Values:
    values: Values = np.append(points["value"][points["credible"]], points["expected"])
    return values[np.abs(values) < LARGEST_DRAWN]


def _scale(points: Records) -> tuple[float, float]:
    """Bounds that keep one absurd value from flattening everything else."""
    if not len(plausible := _plausible(points)):
        return -LARGEST_DRAWN, LARGEST_DRAWN
    low, high = plausible.min(), plausible.max()
    margin = OFF_SCALE * max(high - low, 0.01 * abs(high)) or 1
    return low - margin, high + margin


def _comparable(witness: Line, own: Line) -> tuple[str | None, Values]:
    """A witness's label and credible values, on the scale of `own` if it is of another kind."""
    points, name = witness.points, charts.label(witness.name.device)
    credible = points["credible"] & (np.abs(points["value"]) < LARGEST_DRAWN)
    values = np.where(credible, points["value"], np.nan)
    if witness.name.kind == own.name.kind:
        return name if credible.any() else None, values
    theirs, ours = values[credible], _plausible(own.points)
    if not (len(theirs) and len(ours) and theirs.std()):
        return None, np.full(len(values), np.nan)
    rescaled = (values - theirs.mean()) / theirs.std() * ours.std() + ours.mean()
    return f"{charts.label(witness.name.kind)}, rescaled", rescaled


def _timeline(line: Line, contexts: tuple[str, ...], zone: str | None) -> list[Block]:
    """A learnt context is named by each kind's mode, which is too long for an axis."""
    codes, counts = np.unique(line.points["context"], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:CONTEXTS_DRAWN]
    names = [contexts[code] for code in codes[commonest]]
    numbered = any(charts.label(name) != name for name in names)
    lanes = [str(lane + 1) for lane in range(len(names))] if numbered else names

    def paint(axes: Axes) -> None:
        for lane, code in enumerate(codes[commonest]):
            time = _wall_clock(line.points[line.points["context"] == code], zone)
            axes.plot(time, np.full(len(time), lane), "s", color=charts.GREEN, ms=4)
        axes.set_yticks(range(len(lanes)), lanes)
        axes.set_ylim(len(lanes) - 0.5, -0.5)

    caption = f"{line.name.area or 'The area'}: when it was in each of its commonest contexts."
    chart = charts.draw(paint, caption, height=0.9 + 0.22 * len(lanes))
    return [chart, Listing(pl.DataFrame({"row": lanes, "context": names}))] if numbered else [chart]


@page.register
def _study(result: Study) -> Page:
    methods = result.methods
    scores = {score: methods[score].fill_null(0) for score in ("precision", "recall", "f1")}
    overall = charts.bars(methods["method"].to_list(), scores, "Scores by reading.", percent=True)
    recall = result.faults.pivot("method", index="fault", values="recall")
    by_fault = charts.bars(
        recall["fault"].to_list(),
        {method: recall[method] for method in methods["method"]},
        "The share of each kind of fault's readings that was rejected. A method with many false "
        "alarms rejects as large a share by chance.",
        percent=True,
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

    def paint(axes: Axes) -> None:
        for score in ("precision", "recall", "f1", "context_accuracy"):
            if rows[score].count():
                axes.plot(settings, rows[score], marker="o", ms=3.5, label=score.replace("_", " "))
        axes.set(xscale="log", xlabel=parameter)
        axes.set_xticks(settings, [f"{setting:g}" for setting in settings])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    return charts.draw(paint, f"Scores against {parameter}.", width=charts.HALF)
