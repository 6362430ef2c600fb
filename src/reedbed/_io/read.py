"""The one way in for tables. A file's format is told from its content, not from its name."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io import frames
from reedbed._io.formats import arff, influx, netcdf, text
from reedbed._io.formats.delimited import read_delimited
from reedbed._io.infer import headings
from reedbed._io.inputs import expansion_error, open_input
from reedbed._io.table import Table, joined
from reedbed.files import Dialect
lazy from reedbed._io.formats.workbook import read_workbook

PIECE_ROWS = 1 << 18
# Parquet stores a run of equal cells in a few bytes, so its limit is far above gzip's.
FREE_PARQUET_CELLS, MAX_PARQUET_CELLS_PER_BYTE = 100_000_000, 1000
CAPTURE_MAGICS = tuple(
    order
    for magic in map(bytes.fromhex, ("a1b2c3d4", "a1b23c4d", "a1b2cd34", "0a0d0d0a"))
    for order in (magic, magic[::-1])
)
JSON_KEY = r'"[^"\n]*" ?:'
FORMATS = "Give a CSV, TSV, Parquet, JSON Lines, ARFF, NetCDF or .xlsx file"


class NoRowsError(InputError):
    """Some tables may be empty, so their readers catch this."""


def read_table(source: frames.Source, dialect: Dialect | None = None) -> Table:
    """Read a whole table from a path, or wrap one that is in memory. It has at least one row."""
    return joined(read_pieces(source, dialect, whole=True))


def read_pieces(
    source: frames.Source, dialect: Dialect | None = None, *, whole: bool = False
) -> Iterator[Table]:
    """Yield a table in pieces that fit in memory, unless it is wanted `whole` anyway."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    file, empty = Table(pl.DataFrame(), path, dialect or Dialect()), True
    if path:
        pieces = _file_pieces(path, file, whole)
    elif frames.is_xarray(source):
        pieces = iter([_station_table(source, file)])
    else:
        pieces = iter([replace(file, cells=frames.to_polars(source), original=source)])
    for piece in pieces:
        headings.check_width(piece.cells.width, file)
        if len(piece.cells):
            empty = False
            yield piece
    if empty:
        raise NoRowsError("the table has no rows", "Give one with data under its headings", path)


def _file_pieces(path: Path, file: Table, whole: bool) -> Iterator[Table]:
    try:
        with open_input(path) as stream:
            start = stream.peek(1024)[:1024]
            if start.startswith(b"PAR1"):
                yield from _parquet_pieces(stream, path, file, whole)
            elif start.startswith(b"PK\x03\x04"):
                yield read_workbook(stream.read(), file)
            elif start.startswith(netcdf.MAGICS):
                yield _station_table(netcdf.open_netcdf(stream.read(), path), file)
            elif start.startswith(CAPTURE_MAGICS):
                fix = "Make one from it with reedbed traffic features or reedbed traffic packets"
                raise file.error("it is a packet capture, not a table", fix)
            else:
                yield from _text_pieces(text.blocks(stream, file), file)
    except EOFError:
        raise file.error("the compressed file is cut short", "Copy it again") from None


def _station_table(dataset: Any, file: Table) -> Table:
    stations = netcdf.Stations.of(dataset, file.path)
    file.inferences.notes += stations.remarks()
    return replace(file, cells=stations.cells, original=stations)


def _text_pieces(blocks: Iterator[str], file: Table) -> Iterator[Table]:
    first = next(blocks, "")
    blocks = chain([first], blocks)
    top = "".join(first[:1000].split())
    if top.count("\0") > len(top) // 10:
        fix = f'{FORMATS}; for UTF-16 with no byte-order mark, pass `Dialect(encoding="utf-16")`'
        raise file.error("it is not text", fix)
    if top.startswith(("{", "[{")):
        return _json_pieces(blocks, file, lines=top.startswith("{"))
    if influx.is_annotated(top):
        return iter([joined(list(influx.read_annotated(blocks, file)) or [file])])
    if top.lower().startswith(("<!doctype", "<html", "<?xml", "%pdf")):
        raise file.error("it is a document, not a table", FORMATS)
    return read_delimited(arff.as_csv(blocks, file) if arff.is_arff(first) else blocks, file)


def _json_pieces(blocks: Iterator[str], file: Table, *, lines: bool) -> Iterator[Table]:
    read = pl.read_ndjson if lines else pl.read_json
    for block in filter(str.strip, blocks if lines else ["".join(blocks)]):
        keys = pl.Series([block]).str.extract_all(JSON_KEY).list.n_unique().item()
        headings.check_width(keys, file)
        text.check_cells(block.count("\n" if lines else "{"), keys, block, file)
        try:
            cells = read(block.encode(), infer_schema_length=None)
        except (pl.exceptions.PolarsError, RuntimeError) as error:
            cause = f"it is not JSON with one object a row ({str(error).splitlines()[0][:100]})"
            raise file.error(cause, FORMATS) from None
        yield file.with_cells(cells)


def _parquet_pieces(
    stream: io.BufferedReader, path: Path, file: Table, whole: bool
) -> Iterator[Table]:
    content = None if stream.seekable() and path.is_file() else stream.read()
    try:
        scan = pl.scan_parquet(content or path.resolve(), glob=False, hive_partitioning=False)
        cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        size = len(content) if content else path.stat().st_size
        if cells > FREE_PARQUET_CELLS + MAX_PARQUET_CELLS_PER_BYTE * size:
            raise expansion_error(path)
        pieces = [scan.collect()] if whole else scan.collect_batches(chunk_size=PIECE_ROWS)
        yield from map(file.with_cells, pieces)
    except pl.exceptions.PolarsError:
        raise file.error("the Parquet file is damaged", "Copy it again") from None
