"""InfluxDB's annotated CSV: several tables in one file, each under its own headings."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from reedbed._io.formats.rows import split_rows
from reedbed._io.table import Table

BOOKKEEPING = ["", "result", "table", "_start", "_stop"]


def is_annotated(top: str) -> bool:
    return bool(re.match(r"\s*(#(group|datatype|default),|,result,table,)", top))


def read_annotated(blocks: Iterable[str], file: Table) -> Iterator[Table]:
    """Yield each of the file's tables."""
    file.note("Read as an InfluxDB export.")
    for part in re.split(r"\n\s*\n|\n(?=#group,)", "".join(blocks).replace("\r\n", "\n").strip()):
        end = len(re.findall(r"\A(?:#.*\n?)*", part)[0])
        if not part[end:]:
            continue
        try:
            cells = pl.read_csv(part[end:].encode(), infer_schema=False)
        except pl.exceptions.PolarsError:
            raise file.error("a table in it has ragged rows", "Export it again") from None
        if {"error", "reference"} <= set(cells.columns):
            cause = f"InfluxDB cut the export short: {cells['error'].first()!s}"
            raise file.error(cause, "Export it again")
        for row, _ in split_rows(part[:end], ","):
            if row[0] == "#default":
                defaults = zip(cells.columns[1:], row[1:], strict=False)
                cells = cells.with_columns(cells[n].fill_null(cell) for n, cell in defaults if cell)
        yield file.with_cells(cells.drop(BOOKKEEPING, strict=False))
