"""A table as a matrix of features, by a recipe that can be stored and used on other tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats32, Indices
from reedbed._io.table import Table
from reedbed._learning.identifiers import is_identifier

ADDED_SUFFIXES = ("_given", "_suggested", "_confidence", "_suspicion")
MOST_CATEGORIES = 1_000  # Rarer values of a text column count as missing.
MOST_INDICATORS = 12
CELLS_PARSED_AT_ONCE = 4_000_000
LARGEST = 1e37  # Differences between values must fit in a float32 too.


@dataclass(frozen=True)
class Column:
    """Numbers are one feature. Text is its place in the alphabet, and a flag per common value."""

    name: str
    categories: Sequence[str] | None = None  # Commonest first; None for numbers.

    @property
    def flagged(self) -> Sequence[str]:
        several = self.categories and len(self.categories) > 2
        return self.categories[:MOST_INDICATORS] if self.categories and several else ()

    def features(self, values: pl.Series) -> list[pl.Series]:
        if self.categories is None:
            return [values.clip(-LARGEST, LARGEST).cast(pl.Float32)]
        places = {category: place for place, category in enumerate(sorted(self.categories))}
        code = values.replace_strict(places, default=None, return_dtype=pl.Float32)
        return [code, *(values.eq_missing(value).cast(pl.Float32) for value in self.flagged)]


@dataclass(frozen=True)
class Encoding:
    """How `encode` turned a table into features."""

    recipe: tuple[Column, ...]
    identifiers: tuple[str, ...]  # Columns left out because they name rows, not describe them.

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.recipe]

    @property
    def sources(self) -> list[str]:
        """The heading behind each feature."""
        return [column.name for column in self.recipe for _ in range(1 + len(column.flagged))]

    def transform(self, table: Table) -> Floats32:
        """Rows x features, with NaN for what is missing."""
        features = []
        for column in self.recipe:
            read = table.numbers if column.categories is None else table.text
            features += column.features(read(table.column(column.name)))
        return _as_matrix(features, len(table.cells))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Encoding:
        recipe = tuple(Column(**column) for column in stored["recipe"])
        return cls(recipe, tuple(stored["identifiers"]))


def encode(table: Table, *, label: str, ignore: Iterable[str] = ()) -> tuple[Encoding, Floats32]:
    """Make features of all but the label, `ignore`, identifiers and columns that a repair added."""
    recipe, identifiers, features = [], [], []
    for name, values in candidate_columns(table, [label, *ignore]):
        if is_identifier(name, values):
            identifiers.append(name)
        elif values.null_count() < len(values):
            recipe.append(Column(name, _categories(values) if values.dtype == pl.String else None))
            features += recipe[-1].features(values)
    return Encoding(tuple(recipe), tuple(identifiers)), _as_matrix(features, len(table.cells))


def candidate_columns(table: Table, ignore: Iterable[str]) -> Iterator[tuple[str, pl.Series]]:
    """Each column that may be a feature or an identifier, as numbers or else as text."""
    left_out = {table.column(name) for name in ignore} | _added_by_repair(table.cells.columns)
    plain = [
        name
        for name, kind in table.cells.schema.items()
        if name not in left_out and not kind.is_nested() and kind not in (pl.Object, pl.Binary)
    ]
    return _parsed(table, plain)


def ranks(column: Floats32) -> Indices:
    """How many values lie below each, with NaN last.

    Importing `scipy.stats` for its `rankdata` would take as long as a whole repair.
    """
    return np.searchsorted(np.sort(column), column)


def _added_by_repair(headings: Sequence[str]) -> set[str]:
    return {heading + suffix for heading in headings for suffix in ADDED_SUFFIXES}


def _parsed(table: Table, names: Sequence[str]) -> Iterator[tuple[str, pl.Series]]:
    """A few columns at a time, to keep memory low."""
    step = max(1, CELLS_PARSED_AT_ONCE // max(len(table.cells), 1))
    for first in range(0, len(names), step):
        numbers = table.numeric_columns(names[first : first + step])
        for name in names[first : first + step]:
            yield name, numbers[name] if name in numbers else table.text(name)


def _categories(text: pl.Series) -> list[str]:
    counts = text.drop_nulls().alias("value").value_counts()
    ranked = counts.sort("count", "value", descending=[True, False])
    return ranked["value"].head(MOST_CATEGORIES).to_list()


def _as_matrix(features: Sequence[pl.Series], rows: int) -> Floats32:
    if not features:
        return np.empty((rows, 0), np.float32)
    frame = pl.DataFrame({str(place): feature for place, feature in enumerate(features)})
    return frame.to_numpy(order="c", writable=True)
