"""What a report is made of. Every string is text: nothing here is ever read as markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Literal

import polars as pl

from reedbed._core.results import Result

Tone = Literal["plain", "good", "bad"]


@dataclass(frozen=True)
class Stat:
    """A headline number, such as Stat("12.4%", "of labels changed")."""

    value: str
    meaning: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Chart:
    """A plotly figure, made by the functions of `_charts`."""

    figure: Mapping[str, Any]
    caption: str
    is_narrow: bool


@dataclass(frozen=True)
class Explorer:
    """Every series, to zoom into and to mark. `_explorer` makes the data for `explorer.js`."""

    data: Mapping[str, Any]


@dataclass(frozen=True)
class Review:
    """Suspect rows, to accept or correct. `_review` makes the data for `review.js`."""

    data: Mapping[str, Any]


@dataclass(frozen=True)
class Listing:
    """A table, of which the top `most` rows are shown."""

    rows: pl.DataFrame
    most: int = 50


type Block = str | Chart | Explorer | Review | Listing


@dataclass(frozen=True)
class Section:
    """Paragraphs, charts and tables under a heading. Narrow charts stand side by side."""

    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """The result's own sentences follow the title; then come `stats` and `sections`."""

    title: str
    sections: Sequence[Section] = ()
    stats: Sequence[Stat] = ()
    warning: str | None = None  # A banner above everything else.


DO_NOT_PUBLISH = "Do not publish this report: it describes the original traffic."


@singledispatch
def page(result: Result) -> Page:
    """Lay out a result. A topic's module registers its own; the rest show their listing."""
    listing = result.listing()
    sections = [] if listing is None else [Section("Details", [Listing(listing, most=500)])]
    of_a_capture = type(result).__module__.startswith("reedbed.traffic.")
    return Page("Summary", sections, warning=DO_NOT_PUBLISH if of_a_capture else None)
