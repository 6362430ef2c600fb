"""Charts in one style, as the JSON that plotly's script draws."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reedbed.report._page import Chart

type Trace = dict[str, Any]

GREEN, RUST, BLUE = "#2a7a62", "#c2502e", "#3b6fb0"
GOLD, GREY = "#c99700", "#8b9490"
PERCENT = {"tickformat": ".3~%"}
LONGEST_LABEL = 28
MOST_NUMBERED_CLASSES = 12


def label(name: object) -> str:
    """A name made fit for a chart: short, printable, and safe from plotly's own markup."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    text = text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
    return html.escape(text, quote=False)


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **settings}


def lanes(names: Sequence[object], title: str = "", **settings: Any) -> dict[str, Any]:
    """An axis with a name at 0, 1, 2 and so on. As categories, namesakes would merge."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(label, names))}
    return axis(title, **{"range": [len(names) - 0.5, -0.5], **ticks, **settings})


def trace(name: object, x: ArrayLike, y: ArrayLike, **style: Any) -> Trace:
    """With no `name`, it stays out of the legend."""
    naming = {"name": label(name or ""), "showlegend": bool(name)}
    return {"x": np.asarray(x).tolist(), "y": np.asarray(y).tolist(), **naming, **style}


def draw(
    traces: Iterable[Trace],
    caption: str,
    *,
    is_narrow: bool = False,
    height: int = 300,
    **layout: Any,
) -> Chart:
    return Chart({"data": list(traces), "layout": {"height": height, **layout}}, caption, is_narrow)


def lines(
    x: ArrayLike, series: Mapping[str, ArrayLike], caption: str, *, xlabel: str, ylabel: str
) -> Chart:
    """One marked line a series, over a shared `x`."""
    traces = (trace(name, x, values, mode="lines+markers") for name, values in series.items())
    return draw(traces, caption, is_narrow=True, xaxis=axis(xlabel), yaxis=axis(ylabel))


def bars(
    names: Sequence[object],
    series: Mapping[str, ArrayLike],
    caption: str,
    *,
    xaxis: Mapping[str, Any],
    is_narrow: bool = False,
    stacked_in: Sequence[str] | None = None,
) -> Chart:
    """Horizontal bars, first name on top: side by side, or stacked in the colours given."""
    traces = (
        trace(name, values, range(len(names)), type="bar", orientation="h")
        for name, values in series.items()
    )
    layout: dict[str, Any] = {"barmode": "stack", "colorway": stacked_in} if stacked_in else {}
    height = 90 + len(names) * (10 + 13 * (1 if stacked_in else len(series)))
    layout |= {"xaxis": xaxis, "yaxis": lanes(names, showgrid=False)}
    return draw(traces, caption, is_narrow=is_narrow, height=height, **layout)


def heatmap(
    shares: ArrayLike, names: Sequence[object], caption: str, *, xlabel: str, ylabel: str
) -> Chart:
    """A square matrix of shares from 0 to 1, such as a confusion matrix."""
    matrix = np.asarray(shares)
    cells = {
        "type": "heatmap",
        "z": np.sqrt(matrix).tolist(),
        "text": [[f"{share:.0%}" if share >= 0.005 else "" for share in row] for row in matrix],
        "texttemplate": "%{text}" if len(names) <= MOST_NUMBERED_CLASSES else "",
        "hoverinfo": "x+y+text",
        "colorscale": [[0, "#f7fbf9"], [1, GREEN]],
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
    }
    across = lanes(names, xlabel, showgrid=False, range=[-0.5, len(names) - 0.5], tickangle=-45)
    down, height = lanes(names, ylabel, showgrid=False), max(400, 200 + 20 * len(names))
    return draw(
        [cells], caption, is_narrow=len(names) <= 7, height=height, xaxis=across, yaxis=down
    )
