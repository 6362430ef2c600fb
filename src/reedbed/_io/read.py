"""The one way in for tables. A file's format is told from its content, not from its name."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io import frames
from reedbed._io.formats import influx, netcdf, text
from reedbed._io.formats.delimited import read_delimited
from reedbed._io.infer import headings
from reedbed._io.inputs import expansion_error, open_input
from reedbed._io.table import Inferences, Table
from reedbed.files import Dialect
lazy from reedbed._io.formats.workbook import read_workbook

PIECE_ROWS = 1 << 20
# Parquet stores a run of equal cells in a few bytes, so its limit is far above gzip's.
FREE_PARQUET_CELLS, MAX_PARQUET_CELLS_PER_BYTE = 100_000_000, 1000
CAPTURE_MAGICS = tuple(
    order
    for magic in map(bytes.fromhex, ("a1b2c3d4", "a1b23c4d", "a1b2cd34", "0a0d0d0a"))
    for order in (magic, magic[::-1])
)
JSON_KEY = r'"[^"\n]*" ?:'
FORMATS = "Give a CSV, TSV, Parquet, JSON Lines, NetCDF or .xlsx file"


class NoRowsError(InputError):
    """Some tables may be empty, so their readers catch this."""


def read_table(source: frames.Source, dialect: Dialect | None = None) -> Table:
    """Read a whole table from a path, or wrap one that is in memory. It has at least one row."""
    return joined(read_pieces(source, dialect, whole=True))


def joined(pieces: Iterable[Table]) -> Table:
    first, *rest = pieces
    if not rest:
        return first
    pieces = [first, *rest]
    numbers = [piece.row_numbers for piece in pieces if piece.row_numbers is not None]
    cells = pl.concat([piece.cells for piece in pieces], how="diagonal_relaxed")
    return replace(first, cells=cells, row_numbers=pl.concat(numbers) if numbers else None)


def read_pieces(
    source: frames.Source, dialect: Dialect | None = None, *, whole: bool = False
) -> Iterator[Table]:
    """Yield a table in pieces that fit in memory, unless it is wanted `whole` anyway."""
    dialect = dialect or Dialect()
    if isinstance(source, str | os.PathLike):
        path, pieces = Path(source), _file_pieces(Path(source), dialect, whole)
    elif frames.is_xarray(source):
        path, pieces = None, iter([_station_table(source, None, dialect)])
    else:
        path, pieces = None, iter([Table(frames.to_polars(source), None, dialect, original=source)])
    empty = True
    for piece in pieces:
        headings.check_width(piece.cells.width, path)
        if len(piece.cells):
            empty = False
            yield piece
    if empty:
        raise NoRowsError("the table has no rows", "Give one with data under its headings", path)


def _file_pieces(path: Path, dialect: Dialect, whole: bool) -> Iterator[Table]:
    try:
        with open_input(path) as stream:
            start = stream.peek(1024)[:1024]
            if start.startswith(b"PAR1"):
                yield from _parquet_pieces(stream, path, dialect, whole)
            elif start.startswith(b"PK\x03\x04"):
                yield read_workbook(stream.read(), path, dialect)
            elif start.startswith(netcdf.MAGICS):
                yield _station_table(netcdf.open_netcdf(stream.read(), path), path, dialect)
            elif start.startswith(CAPTURE_MAGICS):
                fix = "Make one from it with reedbed traffic features or reedbed traffic packets"
                raise InputError("it is a packet capture, not a table", fix, path)
            elif start.count(0) > len(start) // 20 and not dialect.encoding:
                fix = f'{FORMATS}; for UTF-16 text, pass `Dialect(encoding="utf-16")`'
                raise InputError("it is not a table in UTF-8 text", fix, path)
            else:
                yield from _text_pieces(text.blocks(stream, dialect.encoding, path), path, dialect)
    except EOFError:
        raise InputError("the gzip file is cut short", "Copy it again", path) from None


def _station_table(dataset: Any, path: Path | None, dialect: Dialect) -> Table:
    stations = netcdf.Stations.of(dataset, path)
    inferences = Inferences(stations.remarks())
    return Table(stations.cells, path, dialect, inferences, original=stations)


def _text_pieces(blocks: Iterator[str], path: Path, dialect: Dialect) -> Iterator[Table]:
    first = next(blocks, "")
    blocks = chain([first], blocks)
    top = "".join(first[:1000].split())
    if top.startswith(("{", "[{")):
        return _json_pieces(blocks, path, dialect, lines=top.startswith("{"))
    if influx.is_annotated(top):
        return influx.read_annotated(blocks, path, dialect)
    if top.lower().startswith(("<!doctype", "<html", "<?xml", "%pdf")):
        raise InputError("it is a document, not a table", FORMATS, path)
    return read_delimited(blocks, path, dialect)


def _json_pieces(
    blocks: Iterator[str], path: Path, dialect: Dialect, *, lines: bool
) -> Iterator[Table]:
    inferences = Inferences()
    read = pl.read_ndjson if lines else pl.read_json
    for block in blocks if lines else ["".join(blocks)]:
        keys = pl.Series([block]).str.extract_all(JSON_KEY).list.n_unique().item()
        headings.check_width(keys, path)
        text.check_cells(block.count("\n" if lines else "{"), keys, block, path)
        try:
            cells = read(block.encode(), infer_schema_length=None)
        except (pl.exceptions.PolarsError, RuntimeError) as error:
            cause = f"it is not JSON with one object a row ({str(error).splitlines()[0][:100]})"
            raise InputError(cause, FORMATS, path) from None
        yield Table(cells, path, dialect, inferences)


def _parquet_pieces(
    stream: io.BufferedReader, path: Path, dialect: Dialect, whole: bool
) -> Iterator[Table]:
    inferences = Inferences()
    content = None if stream.seekable() and path.is_file() else stream.read()
    try:
        scan = pl.scan_parquet(content or path.resolve(), glob=False, hive_partitioning=False)
        cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        size = len(content) if content else path.stat().st_size
        if cells > FREE_PARQUET_CELLS + MAX_PARQUET_CELLS_PER_BYTE * size:
            raise expansion_error(path)
        row = 1
        for piece in [scan.collect()] if whole else scan.collect_batches(chunk_size=PIECE_ROWS):
            numbers = None if whole else pl.int_range(row, row + len(piece), eager=True)
            row += len(piece)
            yield Table(piece, path, dialect, inferences, numbers)
    except pl.exceptions.PolarsError:
        raise InputError("the Parquet file is damaged", "Copy it again", path) from None
