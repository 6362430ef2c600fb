"""Telling a column that names rows from one that describes them.

Rows that were mislabelled together tend to have neighbouring numbers and times, or one address.
A model that saw such a column would learn the wrong label from it, and confirm it.
"""

import re

import numpy as np
import polars as pl

FEWEST_ROWS = 20
SAMPLE_ROWS = 2_000
MOSTLY = 0.9
EPOCH_OF_2001 = 1e9
NAMING_HEADING = re.compile(
    r"(?i:(^|[\W_])(id|uuid|index|row|timestamp|epoch|date|datetime)$|^(time|ts|no\.?)$)|[a-z]I[Dd]$"
)
FILE_HEADING = re.compile(r"(?i)file(_\d+|[ _]?name)?")
ADDRESS_OR_DATE = (
    r"(?i)^(([0-9a-f]{2}[:-]){5}[0-9a-f]{2}"  # MAC
    r"|(\d{1,3}\.){3}\d{1,3}|[0-9a-f:]*::[0-9a-f:]*|([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}"  # IP
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # UUID
    r"|(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})([T ].*)?)$"
)


def is_identifier(heading: str, values: pl.Series) -> bool:
    """Whether `values` are files' names, row numbers, clock times, addresses or unique text."""
    if FILE_HEADING.fullmatch(heading):
        return True
    present = values.drop_nulls()
    if len(present) < FEWEST_ROWS:
        return False
    sample = present.gather_every(len(present) // SAMPLE_ROWS + 1)
    if values.dtype == pl.String:
        mostly_unique = present.n_unique() >= MOSTLY * len(present)
        return mostly_unique or sample.str.contains(ADDRESS_OR_DATE).sum() >= MOSTLY * len(sample)

    ordered = np.sort(sample.to_numpy())
    if np.count_nonzero(ordered[1:] > ordered[:-1]) < len(ordered) / 2:
        return False
    if NAMING_HEADING.search(heading):
        return True
    if np.array_equal(ordered, np.floor(ordered)) and ordered[-1] - ordered[0] < 2 * len(present):
        return present.n_unique() == len(present)
    return bool(ordered[0] >= EPOCH_OF_2001) and present.is_sorted()
