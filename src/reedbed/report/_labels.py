"""The pages of a label repair and of a study."""

import numpy as np
import polars as pl

from reedbed.labels._repaired import Repair
from reedbed.labels._study import METRICS, Study
from reedbed.report import _charts as charts
from reedbed.report._page import Block, Chart, Listing, Page, Section, Stat, page
from reedbed.report._review import review

MOST_DRAWN_CLASSES = 30
HEADLINES = {
    "relabel": ("changed", "labels changed"),
    "drop": ("dropped", "rows dropped"),
    "suggest": ("wrong", "labels would change"),
}


@page.register
def _repair_page(repair: Repair) -> Page:
    summary = repair.summary()
    count, done = HEADLINES[repair.action]
    stats = [
        Stat(f"{summary[count]:,}", f"of {summary['rows']:,} {done}"),
        Stat(f"{repair.diagnosis.wrong_share:.1%}", "estimated to have been wrong"),
        Stat(f"{summary['doubtful']:,}", "doubtful rows kept their label"),
    ]
    sections = [Section("How the labels went wrong", _noise_blocks(repair))]
    sections.append(Section("Changes by class", [Listing(repair.by_class(), most=1000)]))
    sections.append(Section("Rows to review", review(repair)))
    return Page("Label repair", sections, stats)


def _noise_blocks(repair: Repair) -> list[Block]:
    diagnosis, counts = repair.diagnosis, repair.by_class()
    moved = (counts["left"] + counts["joined"]).to_numpy()
    shown = np.sort(np.argsort(-moved, kind="stable")[:MOST_DRAWN_CLASSES])
    names = [diagnosis.classes[code] for code in shown]
    which = f" The {len(shown)} classes with most changes." * (len(shown) < len(counts))
    blocks: list[Block] = [
        charts.heatmap(
            diagnosis.noise[np.ix_(shown, shown)],
            names,
            f"The noise matrix: the estimated share of each class that got each label.{which}",
            xlabel="given label",
            ylabel="true class",
        )
    ]
    if moved.any():
        moves = {name: counts[name].to_numpy()[shown] for name in ("joined", "left")}
        caption = f"Rows that the repair moved into and out of each class.{which}"
        blocks.append(charts.bars(names, moves, caption, xaxis=charts.axis("rows"), is_narrow=True))
    if diagnosis.routes:
        routes = pl.DataFrame(
            diagnosis.routes, ["class", "was labelled", "share", "rows"], orient="row"
        )
        blocks += ["These routes stand out from the rest, as an attack would.", Listing(routes)]
    if pairs := diagnosis.possible_swaps + diagnosis.inseparable:
        unsettled = pl.DataFrame(pairs, ["class", "other class"], orient="row")
        blocks += ["The features do not settle which of these a row is.", Listing(unsettled)]
    return blocks


@page.register
def _study_page(study: Study) -> Page:
    best = study.best_recovery()
    curves = {
        "default repair": study.curve("auto"),
        "poisoned": study.curve("poisoned"),
        "best olr": study.curve("olr", best["cleaners"], best["phi"]),
        "clean": study.curve("clean"),
    }
    stats = [
        Stat(f"{curve['accuracy'].to_numpy().mean():.1%}", f"mean accuracy: {name}")
        for name, curve in curves.items()
    ]
    meaning = (
        "f is the area between the recovered and poisoned curves, averaged over the four metrics. "
        '"between" is the share of points that lie between the poisoned and clean curves.'
    )
    sections = [
        Section("The profiler on untouched labels", [_curves(curves, name) for name in METRICS]),
        Section(
            "What each setting wins back", [meaning, _gain_chart(study), Listing(study.gains())]
        ),
    ]
    return Page("Label study", sections, stats)


def _curves(curves: dict[str, pl.DataFrame], metric: str) -> Chart:
    rates = curves["poisoned"]["rate"].to_numpy()
    series = {name: np.broadcast_to(curve[metric], len(rates)) for name, curve in curves.items()}
    title = metric.capitalize()
    return charts.lines(rates, series, title, xlabel="share of labels flipped, γ", ylabel=metric)


def _gain_chart(study: Study) -> Chart:
    gains = study.gains()
    published = gains.filter(labels="olr").sort("cleaners", "phi")
    phis = published["phi"].unique().sort().to_numpy()
    series = {"default repair": np.repeat(gains.filter(labels="auto")["f"].item(), len(phis))}
    for (cleaners,), rows in published.group_by("cleaners", maintain_order=True):
        series[f"{cleaners} cleaners"] = rows["f"].to_numpy()
    return charts.lines(
        phis, series, "f(φ)", xlabel="share of rows that a cleaner sees, φ", ylabel="f"
    )
