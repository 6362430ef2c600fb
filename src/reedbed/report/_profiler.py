"""The pages of a trained profiler, and of the devices that one has named."""

import numpy as np
import polars as pl

from reedbed.profiler._identify import Identification
from reedbed.profiler._train import Training
from reedbed.profiler._truth import Comparison
from reedbed.profiler._verdicts import UNKNOWN
from reedbed.report import _charts as charts
from reedbed.report._page import Block, Chart, Listing, Page, Section, Stat, page

MOST_DRAWN_CLASSES, MOST_LISTED = 40, 500
DRAWN_LIMITS = np.arange(2, 26) / 10
MEANINGS = {
    "accuracy": "right",
    "known_named": "of known devices named",
    "strangers_unknown": "of strangers called unknown",
}


@page.register
def _training_page(training: Training) -> Page:
    sections = [Section("Classes", [Listing(training.listing(), MOST_LISTED)])]
    if (expected := training.profiler.expected_rates()) is None:
        return Page("Profiler", sections)
    rates = pl.DataFrame([training.profiler.expected_rates(limit) for limit in DRAWN_LIMITS])
    chart = charts.lines(
        DRAWN_LIMITS,
        {"known, named": rates["known_named"], "strangers, unknown": rates["strangers_unknown"]},
        "What each limit would do, from holding out each training recording and each class.",
        xlabel="strangeness above which a device is unknown",
        ylabel="share",
    )
    return Page("Profiler", [Section("The limit", [chart]), *sections], _stats(expected))


@page.register
def _identification_page(found: Identification) -> Page:
    sections, stats = [], []
    if found.confusion is not None:
        comparison = Comparison(found.confusion)
        stats = _stats(comparison.rates())
        blocks: list[Block] = [_confusion_chart(found.confusion)]
        if len(mistakes := comparison.mistakes()):
            blocks += ["The mistakes, commonest first.", Listing(mistakes, MOST_LISTED)]
        sections.append(Section("Against the truth", blocks))
    if found.by_device is None or found.devices is None:
        sections.append(Section("Rows by name", [Listing(found.counts(), MOST_LISTED)]))
    else:
        sections.append(Section("Devices", [Listing(found.by_device, MOST_LISTED)]))
        if len(found.devices) > len(found.by_device):
            sections.append(Section("In each capture", [Listing(found.devices, MOST_LISTED)]))
    return Page("Identified devices", sections, stats)


def _stats(rates: dict[str, float]) -> list[Stat]:
    shown = (name for name in MEANINGS if rates.get(name) is not None)
    return [Stat(f"{rates[name]:.1%}", MEANINGS[name]) for name in shown]


def _confusion_chart(confusion: pl.DataFrame) -> Chart:
    """Strangers share one row, so that everything right lies on the diagonal."""
    cells = confusion.select(
        "count",
        "right",
        row=pl.when("known").then("truth").otherwise(pl.lit(UNKNOWN)),
        column=pl.when(pl.col("right") & ~pl.col("known"))
        .then(pl.lit(UNKNOWN))
        .otherwise("identified"),
    )
    by_mistakes = cells.sort("right", -pl.col("count"), maintain_order=True)
    every = dict.fromkeys(name for pair in by_mistakes["row", "column"].rows() for name in pair)
    names = sorted(list(every)[:MOST_DRAWN_CLASSES], key=lambda name: (name == UNKNOWN, name))
    shares = np.zeros((len(names), len(names)))
    share = pl.col("count") / pl.col("count").sum().over("row")
    for row, column, part in cells.select("row", "column", share).rows():
        if row in names and column in names:
            shares[names.index(row), names.index(column)] += part
    which = f" The {len(names)} classes with most mistakes." * (len(names) < len(every))
    caption = f"The confusion matrix: the share of each true class that got each name.{which}"
    return charts.heatmap(shares, names, caption, xlabel="identified as", ylabel="true class")
