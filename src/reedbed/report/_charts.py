"""Charts in one style. Labels come from the data, so none is read as mathematics or markup."""

import io
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from reedbed.report._page import Chart

GREEN, RUST, BLUE = "#2a7a62", "#c2502e", "#3b6fb0"
GOLD, PLUM, GREY = "#c99700", "#8a5a9e", "#8b9490"
WIDE, HALF = 9.6, 4.7  # Inches: the page's width, and what lets two stand side by side.
LONGEST_LABEL = 28
MOST_NUMBERED_CLASSES = 12

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={[GREEN, RUST, BLUE, GOLD, PLUM, GREY]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "date.converter": "concise",
    "font.size": 9,
    "grid.color": "#e9edeb",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser's fonts cover every script.
    "svg.hashsalt": "reedbed",
    "text.parse_math": False,
}
# matplotlib takes its SVG settings only from the process's own. `draw` restores those and the
# warning filters, which would go wrong if two threads drew at once.
_DRAWING = threading.Lock()


def label(name: object) -> str:
    """A name made fit for a chart: short, printable, and not hidden from legends by a "_"."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    text = text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
    return f" {text}" if text.startswith("_") else text


def draw(
    paint: Callable[[Axes], object], caption: str, *, width: float = WIDE, height: float = 3.0
) -> Chart:
    """Make a chart of whatever `paint` puts on the axes; labelled artists get a legend."""
    with _DRAWING, mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((width, height), layout="constrained")
        axes = figure.add_subplot()
        paint(axes)
        handles, names = axes.get_legend_handles_labels()
        if handles and axes.get_legend() is None:
            across = 6 if width > HALF else 3
            figure.legend(handles, names, loc="outside upper right", ncols=across)
        svg = io.BytesIO()
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(svg, format="svg", metadata=no_metadata)
    return Chart(svg.getvalue(), caption)


def lines(
    x: ArrayLike,
    series: Mapping[str, ArrayLike],
    caption: str,
    *,
    xlabel: str = "",
    ylabel: str = "",
    width: float = HALF,
) -> Chart:
    """One marked line a series, over a shared `x`."""

    def paint(axes: Axes) -> None:
        for name, values in series.items():
            axes.plot(x, values, marker="o", markersize=3.5, label=label(name))
        axes.set(xlabel=xlabel, ylabel=ylabel)

    return draw(paint, caption, width=width)


def bars(
    names: Sequence[object],
    series: Mapping[str, ArrayLike],
    caption: str,
    *,
    xlabel: str = "",
    percent: bool = False,
    width: float = WIDE,
) -> Chart:
    """Horizontal bars, one group a name, first name on top."""

    def paint(axes: Axes) -> None:
        thickness = 0.8 / len(series)
        for at, (name, values) in enumerate(series.items()):
            places = np.arange(len(names)) - 0.4 + (at + 0.5) * thickness
            axes.barh(places, values, thickness, label=label(name) if len(series) > 1 else None)
        axes.set_yticks(range(len(names)), [label(name) for name in names])
        axes.set(xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
        axes.grid(axis="y", visible=False)
        if percent:
            axes.xaxis.set_major_formatter(PercentFormatter(1))

    height = 0.9 + len(names) * (0.1 + 0.13 * len(series))
    return draw(paint, caption, width=width, height=height)


def heatmap(
    shares: ArrayLike, names: Sequence[object], caption: str, *, xlabel: str, ylabel: str
) -> Chart:
    """A square matrix of shares from 0 to 1, such as a confusion matrix."""
    matrix, ticks = np.asarray(shares), range(len(names))

    def paint(axes: Axes) -> None:
        axes.imshow(np.sqrt(matrix), cmap="Greens", vmin=0, vmax=1, interpolation="none")
        axes.set_xticks(ticks, map(label, names), rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(ticks, map(label, names))
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.grid(visible=False)
        numbered = (matrix >= 0.005) & (len(names) <= MOST_NUMBERED_CLASSES)
        for row, column in np.argwhere(numbered):
            share = matrix[row, column]
            colour = "white" if share > 0.4 else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)

    side = HALF if len(names) <= 7 else min(WIDE, 3.5 + 0.25 * len(names))
    return draw(paint, caption, width=side, height=0.9 * side)
