"""InfluxDB's annotated CSV: several tables in one file, each under its own headings."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io.formats.rows import split_rows
from reedbed._io.table import Inferences, Table
from reedbed.files import Dialect

BOOKKEEPING = ["", "result", "table", "_start", "_stop"]


def is_annotated(top: str) -> bool:
    return bool(re.match(r"\s*(#(group|datatype|default),|,result,table,)", top))


def read_annotated(blocks: Iterable[str], path: Path, dialect: Dialect) -> Iterator[Table]:
    """Yield each of the file's tables."""
    inferences = Inferences(["Read as an InfluxDB export."])
    for part in re.split(r"\n\s*\n|\n(?=#group,)", "".join(blocks).replace("\r\n", "\n").strip()):
        annotations = re.match(r"(#.*\n?)*", part)
        end = annotations.end() if annotations else 0
        if not part[end:]:
            continue
        try:
            cells = pl.read_csv(part[end:].encode(), infer_schema=False)
        except pl.exceptions.PolarsError:
            raise InputError("a table in it has ragged rows", "Export it again", path) from None
        if {"error", "reference"} <= set(cells.columns):
            cause = f"InfluxDB cut the export short: {cells['error'].first()!s}"
            raise InputError(cause, "Export it again", path)
        for row, _ in split_rows(part[:end], ","):
            if row[0] == "#default":
                defaults = zip(cells.columns[1:], row[1:], strict=False)
                cells = cells.with_columns(cells[n].fill_null(cell) for n, cell in defaults if cell)
        yield Table(cells.drop(BOOKKEEPING, strict=False), path, dialect, inferences)
