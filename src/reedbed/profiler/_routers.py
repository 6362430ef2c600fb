"""Telling a router by what it does, since its traffic is that of the devices behind it."""

import numpy as np

from reedbed._core.arrays import Floats, Mask
from reedbed._io.table import Table
from reedbed._learning.classes import Codes

ROUTER = "router"
LEAST_FORWARDED = 0.01  # Of its packets, so that a few forged ones do not make a router.


def forwarded_shares(table: Table) -> Floats:
    """For each row of `traffic.features`, the share of its packets that its device forwarded."""
    columns = table.cells.columns
    for name in ("forwarded_share", "forwarded"):
        if name in columns and {"turn_share", "outbound"} & set(columns):
            return table.numbers(name).fill_null(0).to_numpy().astype(np.float64)
    return np.zeros(len(table.cells))


def are_routers(forwarded: Floats, rows: Codes) -> Mask:
    """For each of some devices, given the sum of `forwarded_shares` over its `rows`."""
    return forwarded > LEAST_FORWARDED * rows
