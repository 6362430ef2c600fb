"""The columns that tell one sensor's rows from another's, where no usual heading does.

If timestamps repeat, they are the fewest columns of names that make each row unique. If none
repeats, devices may still report in turn or follow one another in the file. Then it is a column
whose heading says so, at whose changes the time starts again, or that parts the values into
smoother series. The search runs on a sample, since it compares many combinations.
"""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io.infer.digest import SAMPLE_ROWS
from reedbed._io.table import MOSTLY, Inferences, Table

DEVICE_WORD = re.compile(
    r"(?i)device|sensor|logger|node|mote|station|probe|meter|serial|gerät|fühler|capteur|设备"
)
ID_ENDING = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|name|serial)\W*$)|[a-z]I[Dd]$|#$")
DAY_ENDS = {23, 24, *range(2300, 2401)}
FEWEST_STAGGERED_ROWS = 20
NEARLY_ALL = 0.98
MOST_CANDIDATES = 12
MOST_COLUMNS_SEARCHED = 200


def find_keys(sample: Table, time: list[str], named: list[str], free: list[str]) -> list[str]:
    """Where timestamps repeat under one name, those `free` columns that make them unique."""
    known, free = [*time, *named], free[:MOST_COLUMNS_SEARCHED]
    if not time or not sample.cells[known].is_duplicated().any():
        return []
    cells = sample.cells[[*known, *free]]
    cells = cells.unique(maintain_order=True)  # A row that was saved twice proves nothing.
    if cells[known].n_unique() >= NEARLY_ALL * len(cells):
        return []
    distinct = {column: cells[column].n_unique() for column in free}
    names = [column for column in free if 1 < distinct[column] < len(cells)]
    words = [column for column in names if holds_words(sample, column)]
    codes = [c for c in names if c not in words and _is_device_number(sample, c, known)]
    # Beside a name, a number is sooner a switch or a count; beside a bare date, it may be the hour.
    is_daily = not cells[time[-1]].cast(str).str.contains(r":|\d{9}").any()
    unsure = {c for c in codes if named or (is_daily and sample.parse(c).values.max() in DAY_ENDS)}
    codes = [c for c in codes if c not in unsure or DEVICE_WORD.search(c) or ID_ENDING.search(c)]
    names = sorted(words + codes, key=lambda c: (c in codes, distinct[c]))[:MOST_CANDIDATES]
    options = [(), *combinations(names, 1), *combinations(names, 2)]
    # No name tells apart the two passes of an hour that repeats, so the best may fall short.
    enough = max(NEARLY_ALL * cells[[*known, *names]].n_unique(), MOSTLY * len(cells))
    return next(([*keys] for keys in options if cells[[*known, *keys]].n_unique() >= enough), [])


def holds_words(table: Table, column: str) -> bool:
    parsed = table.parse(column)
    return len(parsed.strays) > 0 and parsed.share < 0.5


def is_measured(sample: Table, column: str, time: list[str]) -> bool:
    """Too many different numbers to be names, like room 1.01 or node 7."""
    if holds_words(sample, column):
        return False
    values = sample.parse(column).values
    if time and _are_few(sample, values, time):
        return False
    seldom_repeat = values.n_unique() > max(len(values) / 2, FEWEST_STAGGERED_ROWS)
    return seldom_repeat or bool((values % 1 != 0).any())


def _is_device_number(sample: Table, column: str, keys: list[str]) -> bool:
    values = sample.parse(column).values
    return bool((values % 1 == 0).all()) and _are_few(sample, values, keys)


def _are_few(sample: Table, values: pl.Series, keys: list[str]) -> bool:
    """Hardly more different values than there are rows to a timestamp."""
    return values.n_unique() <= 1.5 * len(values) / sample.cells[keys].n_unique()


def likeliest_kind(sample: Table, keys: list[str], value: str) -> str:
    """Quantities differ in size by more than devices do."""
    values = sample.parse(value).values.alias(value)

    def spread(key: str) -> float:
        medians = pl.DataFrame([sample.cells[key], values]).group_by(key).median()[value]
        return medians.to_frame().std().item() or 0.0

    return max(keys, key=spread)


def find_staggered_device(
    table: Table, sample: Table, time: list[str], free: list[str]
) -> list[str]:
    """The column naming devices that never share a timestamp, if there is one."""
    if len(sample.cells) < FEWEST_STAGGERED_ROWS:
        return []
    top = table.rows(slice(SAMPLE_ROWS))
    for column in free[:MOST_COLUMNS_SEARCHED]:
        names = sample.text(column)
        if not 1 < names.n_unique() <= len(names) / 10 or names.str.contains(r"^-?\d*[.,]\d").any():
            continue
        is_name = ID_ENDING.search(column) or DEVICE_WORD.fullmatch(column)
        says_so = DEVICE_WORD.search(column) and is_name and not names.has_nulls()
        if says_so or _each_restarts_clock(sample, names, time) or _alternate(top, column, time):
            return [column]
    return []


def _each_restarts_clock(sample: Table, names: pl.Series, time: list[str]) -> bool:
    changes = (names != names.shift()).arg_true()
    if len(changes) == names.n_unique() - 1 and len(time) == 1:
        with suppress(InputError):  # Unreadable times are reported once they are all read.
            apart = replace(sample, inferences=Inferences())
            steps = apart.times(time[0], [names]).diff().to_physical()
            return (steps < 0).arg_true().equals(changes)
    return False


def _alternate(top: Table, column: str, time: list[str]) -> bool:
    """The names alternate, and each name's values are far smoother than all together."""
    names = top.text(column)
    if 2 * (names != names.shift()).sum() < len(names):
        return False
    others = [c for c in top.cells.columns[:MOST_COLUMNS_SEARCHED] if c not in (column, *time)]
    values = pl.DataFrame(top.numeric_columns(others))
    mixed = values.select(pl.all().diff().abs().mean())
    apart = values.select(pl.all().diff().over(names).abs().mean())
    smoother = [
        2 * own[0] < both[0] for own, both in zip(apart, mixed, strict=True) if own[0] and both[0]
    ]
    return 2 * sum(smoother) >= len(smoother) > 0
