"""Grouping the rows of arrays, without a loop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats, Integers

NOTHING = -1  # In place of a row or a group.


def group_by(*columns: NDArray[Any]) -> Integers:
    """Number the distinct rows of some columns from 0.

    >>> group_by(np.array([7, 5, 7, 7]), np.array([1, 1, 1, 2])).tolist()
    [1, 0, 1, 2]
    """
    order = np.lexsort(columns[::-1])
    changes = np.zeros(len(order), np.bool_)
    for column in columns:
        changes[1:] |= column[order[1:]] != column[order[:-1]]
    groups = np.empty(len(order), np.int64)
    groups[order] = changes.cumsum()
    return groups


def previous_in(groups: NDArray[Any]) -> Integers:
    """For each row, the one before it in its group.

    >>> previous_in(np.array([4, 9, 4, 4])).tolist()
    [-1, -1, 0, 2]
    """
    order = np.argsort(groups, kind="stable")
    follows = groups[order[1:]] == groups[order[:-1]]
    previous = np.full(len(groups), NOTHING)
    previous[order[1:][follows]] = order[:-1][follows]
    return previous


def running_total(values: NDArray[Any], groups: NDArray[Any]) -> Integers:
    """The sum of each group's values so far, the row's own included.

    >>> running_total(np.array([1, 5, 1, 1]), np.array([4, 9, 4, 4])).tolist()
    [1, 5, 2, 3]
    """
    order = np.argsort(groups, kind="stable")
    total = values[order].cumsum(dtype=np.int64)
    first = np.searchsorted(groups[order], groups[order])
    totals = np.empty(len(order), np.int64)
    totals[order] = total - (total - values[order])[first]
    return totals


def total_in(values: NDArray[Any], groups: Integers) -> Floats:
    """For each row, the sum of the values in its group."""
    return np.bincount(groups, values)[groups].astype(np.float64)


def commonest(values: NDArray[Any], otherwise: int) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]) if len(values) else otherwise
