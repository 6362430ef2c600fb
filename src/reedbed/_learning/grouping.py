"""Rows that belong together, such as the windows of one device in one capture.

Groups are numbered from 0, with none missing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Indices
from reedbed._io.table import Table
from reedbed._learning.classes import Codes

FEWEST_GROUPS_A_CLASS = 3
PIECES = 5


def grouping_columns(table: Table, group: str | None) -> list[str]:
    """`group` if given; else those that tell devices apart in a table of ours; else none."""
    if group is not None:
        return [table.column(group)]
    found = [table.find("capture"), table.find("mac")]
    return [name for name in found if name] if found[-1] else []


def number_groups(table: Table, columns: Sequence[str]) -> tuple[pl.DataFrame, Codes]:
    """The distinct values of `columns` in order of appearance, and each row's place among them."""
    keys = pl.DataFrame([table.text(column) for column in columns])
    distinct = keys.unique(maintain_order=True)
    numbered = distinct.with_row_index(number := "_".join(["number", *columns]))
    joined = keys.join(numbered, on=columns, nulls_equal=True, maintain_order="left")
    return distinct, joined[number].to_numpy().astype(np.intp)


def renumbered(groups: Codes) -> Codes:
    return np.unique(groups, return_inverse=True)[1]


def means(values: NDArray[Any], groups: Codes) -> Floats:
    """Groups x columns, for rows x columns."""
    sums = np.column_stack([np.bincount(groups, column) for column in values.T])
    return sums / np.bincount(groups)[:, None]


def majority(codes: Codes, groups: Codes) -> Codes:
    """Each group's commonest code."""
    classes = int(codes.max()) + 1
    pairs, counts = np.unique(groups.astype(np.int64) * classes + codes, return_counts=True)
    winners = np.zeros(int(groups.max()) + 1, np.intp)
    commonest_last = pairs[np.argsort(counts, kind="stable")]
    winners[commonest_last // classes] = commonest_last % classes
    return winners


def _places(groups: Codes) -> tuple[Codes, Codes]:
    """How many rows of its group come before each row, and how many the group has."""
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.intp)
    places[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places, sizes[groups]


def thinned(groups: Codes, most: int) -> Indices:
    """Up to `most` evenly spaced rows of each group."""
    places, sizes = _places(groups)
    return np.flatnonzero(places * most % sizes < most)


def holdable(groups: Codes, codes: Codes) -> Codes:
    """Groups that can be held out: those of a class with very few are cut into stretches.

    Holding out a device's only recording would leave nothing to recognise it by.
    """
    class_of_group = majority(codes, groups)
    scarce = np.bincount(class_of_group)[class_of_group[groups]] < FEWEST_GROUPS_A_CLASS
    places, sizes = _places(groups)
    return renumbered(groups * PIECES + scarce * (places * PIECES // sizes))
