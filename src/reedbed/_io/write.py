"""Writing tables; the extension picks the format."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Full, Queue
from typing import BinaryIO

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source
lazy import xlsxwriter

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim

SEPARATORS = {".csv": ",", ".tsv": "\t"}
JSON_LINES = (".jsonl", ".ndjson")
TABLE_EXTENSIONS = (*SEPARATORS, *JSON_LINES, ".parquet", ".xlsx")
WORKSHEET_ROWS, WORKSHEET_COLUMNS, WORKSHEET_CELL_LENGTH = 1_048_575, 16_384, 32_767
ROW_GROUP_ROWS = 1 << 16
ISO, ZONED_ISO = "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%:z"
# Text that a spreadsheet can hold as a number and still show as it was: not 007, 1.50 or 1e3.
PLAIN_NUMBER = re.compile(r"(?=.{1,15}$)(?!-0$|-?0\.0000)-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")

Write = Callable[[pl.DataFrame], None]


def claim_table(
    path: PathLike, inputs: Iterable[object] = (), force: bool = False, *, private: bool = False
) -> Destination:
    """Like `claim`, for a name that must also pick a table format."""
    destination = claim(path, inputs, force, private=private)
    if destination.extension not in TABLE_EXTENSIONS:
        fix = f"End it in one of {', '.join(TABLE_EXTENSIONS)}"
        raise InputError("the output's name picks no table format", fix, path)
    return destination


def write_table(frame: pl.DataFrame, destination: Destination) -> None:
    with table_writer(destination) as write:
        write(frame)


@contextmanager
def table_writer(destination: Destination) -> Iterator[Write]:
    """Give a function that appends frames of one schema. Memory does not grow, except for .xlsx."""
    with destination.open() as stream:
        if destination.extension == ".parquet":
            with _parquet_writer(stream) as write:
                yield write
        elif destination.extension == ".xlsx":
            with _workbook_writer(stream, destination.path) as write:
                yield write
        elif destination.extension in JSON_LINES:
            yield lambda frame: _with_iso_times(_with_plain_types(frame)).write_ndjson(stream)
        else:
            yield _delimited_writer(stream, SEPARATORS[destination.extension])


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    local, zoned = cs.datetime(time_zone=None), cs.datetime(time_zone="*")
    return frame.with_columns(local.dt.to_string(ISO), zoned.dt.to_string(ZONED_ISO))


def _with_plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Bytes as hexadecimal and durations as ISO 8601, for the formats that have neither."""
    return frame.with_columns(cs.binary().bin.encode("hex"), cs.duration().dt.to_string("iso"))


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    def as_json(name: str) -> pl.Expr:
        wrapped = pl.struct(v=pl.col(name)).struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(name)

    nested = [name for name, kind in frame.schema.items() if kind.is_nested()]
    return _with_plain_types(frame).with_columns(map(as_json, nested))


def _delimited_writer(stream: BinaryIO, separator: str) -> Write:
    first = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal first
        zoned = {bool(kind.time_zone) for kind in frame.dtypes if isinstance(kind, pl.Datetime)}
        # One format for the whole frame is quicker than making text of each column.
        flat = _flattened(frame if len(zoned) < 2 else _with_iso_times(frame))
        times = ZONED_ISO if any(zoned) else ISO
        flat.write_csv(stream, separator=separator, include_header=first, datetime_format=times)
        first = False

    return write


@contextmanager
def _parquet_writer(stream: BinaryIO) -> Iterator[Write]:
    """polars cannot append to Parquet, so it runs in a thread and is handed the frames."""
    waiting: Queue[pl.DataFrame | None] = Queue(maxsize=2)

    def sink() -> None:
        frames = _until_none(waiting)
        first = next(frames, pl.DataFrame())
        source = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
        try:
            source.sink_parquet(stream, row_group_size=ROW_GROUP_ROWS, compression="snappy")
        except pl.exceptions.ComputeError as error:  # This is how it reports a full disk.
            raise OSError(str(error).rpartition("IO error: ")[2]) from error

    with ThreadPoolExecutor(1) as thread:
        sinking = thread.submit(sink)

        def hand_over(frame: pl.DataFrame | None) -> None:
            while not sinking.done():
                with suppress(Full):
                    return waiting.put(frame, timeout=0.1)
            return sinking.result()  # It ended early, so this raises its error.

        try:
            yield hand_over
        finally:
            hand_over(None)
        sinking.result()


def _until_none(waiting: Queue[pl.DataFrame | None]) -> Iterator[pl.DataFrame]:
    while (frame := waiting.get()) is not None:
        yield frame


@contextmanager
def _workbook_writer(stream: BinaryIO, path: Path) -> Iterator[Write]:
    held: list[pl.DataFrame] = []

    def write(frame: pl.DataFrame) -> None:
        held.append(frame)
        texts = _flattened(frame).select(cs.by_dtype(pl.String, pl.Categorical) | cs.enum())
        cells = [pl.Series(frame.columns), *texts]
        if sum(map(len, held)) > WORKSHEET_ROWS or frame.width > WORKSHEET_COLUMNS:
            cause = f"a worksheet ends at {WORKSHEET_ROWS:,} rows or {WORKSHEET_COLUMNS:,} columns"
        elif any((t.cast(str).str.len_chars() > WORKSHEET_CELL_LENGTH).any() for t in cells):
            cause = f"a worksheet's cell holds at most {WORKSHEET_CELL_LENGTH:,} characters"
        else:
            return
        raise InputError(cause, "Write .csv or .parquet instead", path)

    yield write
    stream.write(_workbook(pl.concat(held or [pl.DataFrame()])))


def _workbook(frame: pl.DataFrame) -> bytes:
    # A spreadsheet has no time zones, no NaN, and only 15 digits.
    frame = _flattened(frame).with_columns(
        cs.datetime(time_zone="*").dt.to_string(ZONED_ISO),
        cs.float().fill_nan(None),
        cs.time().dt.to_string("%T%.f"),
    )
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, series in enumerate(frame):
            for row, cell in enumerate([series.name, *series]):
                if isinstance(cell, str) and row and PLAIN_NUMBER.fullmatch(cell):
                    sheet.write_number(row, column, float(cell))
                elif isinstance(cell, str) or (isinstance(cell, int | float) and abs(cell) >= 1e15):
                    sheet.write_string(row, column, str(cell))  # `write` would make formulas.
                elif cell is not None:
                    sheet.write(row, column, cell)
    return content.getvalue()
