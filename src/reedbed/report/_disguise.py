"""The pages of `traffic persona` and `traffic disguise`."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats
from reedbed._core.wording import duration
from reedbed.report import _charts as charts
from reedbed.report._page import DO_NOT_PUBLISH, Block, Chart, Listing, Page, Section, Stat, page
from reedbed.traffic._disguise import Disguise, DisguisedDevice
from reedbed.traffic._persona import Casting
from reedbed.traffic._traces.trace import Trace

COLOURS = (charts.RUST, charts.GREEN, charts.BLUE)
STYLES = ("solid", "solid", "dash")  # The third often lies on the second.
QUANTILES = np.linspace(0, 1, 401)
SHORTEST_GAP = 1e-6
TIMELINE_STEPS = 400


@page.register
def _disguise_page(result: Disguise) -> Page:
    checks = [check for device in result.devices for check in device.checks]
    failed = sum(check.leak for check in checks)
    stats = [
        Stat(f"{sum(len(device.source) for device in result.devices):,}", "packets replaced"),
        Stat(f"{result.packets:,}", "packets published"),
        Stat(f"{result.left_out:,}", "packets left out"),
        Stat(str(failed), "quick checks failed", "bad" if failed else "good"),
    ]
    sections = [_device_section(device) for device in result.devices]
    return Page("Disguise", sections, stats, DO_NOT_PUBLISH)


@page.register
def _persona_page(result: Casting) -> Page:
    donor, timers = result.persona.donor, result.listing()
    traces = {"donor": donor}
    sections = [Section("The donor", [*sizes_and_gaps(traces), _timeline(traces)])]
    if len(timers):
        sections.append(Section("Its timers", [Listing(timers)]))
    stats = [Stat(f"{len(donor):,}", "packets"), Stat(duration(donor.duration), "recorded")]
    return Page("Persona", sections, stats, DO_NOT_PUBLISH)


def sizes_and_gaps(traces: Mapping[str, Trace]) -> list[Chart]:
    """Two charts that stand side by side, each with a curve for up to three traces."""
    sizes = {name: trace.size.astype(np.float64) for name, trace in traces.items()}
    gaps = {name: np.maximum(np.diff(trace.time), SHORTEST_GAP) for name, trace in traces.items()}
    return [
        _cdfs(values, unit, caption)
        for values, unit, caption in (
            (sizes, "bytes on the wire", "Sizes: the share of packets up to each size."),
            (gaps, "seconds", "Gaps: the share of packets that wait up to each time."),
        )
    ]


def _cdfs(samples: Mapping[str, Floats], unit: str, caption: str) -> Chart:
    curves = [
        charts.trace(name, steps, QUANTILES, mode="lines", line={"color": colour, "dash": style})
        for (name, values), colour, style in zip(samples.items(), COLOURS, STYLES, strict=False)
        if len(values)
        for steps in [np.quantile(values, QUANTILES, method="inverted_cdf")]
    ]
    across = charts.axis(unit, type="log", dtick=1, tickformat="~g")
    return charts.draw(curves, caption, is_narrow=True, xaxis=across, yaxis=charts.PERCENT)


def _device_section(device: DisguisedDevice) -> Section:
    timed = {"source": device.source, "output": device.published}
    donor = {"persona": device.persona.donor} if device.persona else {}
    checks = pl.DataFrame(
        [(check.name, check.outcome, check.finding) for check in device.checks],
        ["quick check", "outcome", "finding"],
        orient="row",
    )
    blocks: list[Block] = [*sizes_and_gaps(timed | donor), _timeline(timed), Listing(checks)]
    names = filter(None, [device.device or "The device", device.mac])
    return Section(", published as ".join(names), blocks)


def _timeline(traces: Mapping[str, Trace]) -> Chart:
    """The first trace rises from the axis, and the second hangs from it."""
    span = max(*(trace.duration for trace in traces.values()), SHORTEST_GAP)
    edges = np.linspace(0, span, TIMELINE_STEPS + 1)
    unit, seconds = ("hours", 3600) if span >= 2 * 3600 else ("minutes", 60)

    areas = []
    for (name, trace), colour, way in zip(traces.items(), COLOURS, (1, -1), strict=False):
        volumes = np.histogram(trace.time - trace.start, edges, weights=trace.size)[0]
        heights = np.append(way * np.sqrt(volumes / volumes.max(initial=1)), 0)
        style = {"mode": "lines", "line": {"shape": "hv", "width": 0}, "fillcolor": colour}
        areas.append(charts.trace(name, edges / seconds, heights, fill="tozeroy", **style))
    return charts.draw(
        areas,
        f"Bytes every {duration(span / TIMELINE_STEPS)}, each trace on its own square-root scale.",
        xaxis=charts.axis(f"{unit} from the start"),
        yaxis={"visible": False},
    )
