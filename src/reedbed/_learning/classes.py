"""A column of labels as class codes, and back."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._io.table import Table

type Codes = NDArray[np.integer]
"""One class (or group) number a row."""

UNLABELLED = -1
MOST_CLASSES = 1_000
EMPTY_SPELLINGS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")


@dataclass(frozen=True, eq=False)
class Classes:
    """The classes of one column. Case, width and outer spaces make no class of their own."""

    column: str
    names: list[str]
    codes: NDArray[np.int32]  # For each row, an index into `names`, or UNLABELLED.
    merged: dict[str, list[str]]  # The spellings of each class that has several.
    usual_cells: pl.Series  # Each class's commonest spelling, in the column's own type.

    def cells(self, codes: Codes) -> pl.Series:
        """Labels for `codes`, in the column's own type; null for UNLABELLED."""
        return self.usual_cells.gather(pl.Series(codes).replace(UNLABELLED, None))

    def find(self, name: object) -> int | None:
        """The code of the class that `name` spells."""
        key, *keys = pl.select(_key(pl.lit(pl.Series([str(name), *self.names])))).to_series()
        return keys.index(key) if key in keys else None


def read_classes(table: Table, column: str) -> Classes:
    """Number the classes of `column` in order: by value if all are numbers, else by name."""
    column = table.column(column)
    cells = table.cells[column]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise table.error(f'column "{column}" holds no plain labels', "Give one label a row")
    spellings = _spellings(cells)
    usual = spellings.unique("key", keep="first", maintain_order=True)
    if usual.is_empty():
        raise table.error(f'column "{column}" holds no label', "Name the column of labels")
    if len(usual) > MOST_CLASSES:
        cause = f'column "{column}" has {len(usual):,} classes; the limit is {MOST_CLASSES:,}'
        raise table.error(cause, "Name a column of classes, not of measurements or identifiers")

    usual = usual.sort(pl.col("key").cast(pl.Float64, strict=False), "key").with_row_index("code")
    spellings = spellings.join(usual.select("key", "code"), on="key", maintain_order="left")
    codes = cells.cast(pl.String).replace_strict(
        spellings["text"], spellings["code"], default=UNLABELLED, return_dtype=pl.Int32
    )
    names = usual["text"].str.strip_chars().to_list()
    variants = spellings.group_by("code").agg("text").sort("code").iter_rows()
    merged = {names[code]: texts for code, texts in variants if len(texts) > 1}
    return Classes(column, names, codes.to_numpy(), merged, usual["cell"].alias(column))


def _key(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().str.normalize("NFKC").str.to_lowercase()


def _spellings(cells: pl.Series) -> pl.DataFrame:
    """Each distinct label, commonest first, with its text and the key that names its class."""
    stripped = pl.col("text").str.strip_chars()
    return (
        cells.alias("cell")
        .value_counts()
        .with_columns(text=pl.col("cell").cast(pl.String))
        .filter(~stripped.is_in(["", *EMPTY_SPELLINGS]))
        .sort("count", pl.col("text") == stripped, "text", descending=[True, True, False])
        .with_columns(key=_key(pl.col("text")))
    )
