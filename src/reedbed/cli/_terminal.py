"""Everything that the command prints. rich is imported only when there is a use for it."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from os import environ
from pathlib import Path
from typing import Any, TextIO
lazy import logging

import typer
lazy import orjson
lazy import polars as pl
lazy from numba.core import event
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from reedbed._core import progress
from reedbed.cli._flags import with_flags
lazy from reedbed._core.results import Result
lazy from reedbed._core.wording import cell_text, readable

WIDEST_TEXT = 100
LISTED_ROWS = 60


def plain(text: str) -> str:
    """Names come from the data, and must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def _styled(text: str, stream: TextIO, **style: Any) -> str:
    return typer.style(text, **style) if stream.isatty() and not environ.get("NO_COLOR") else text


def _wrapped(sentence: str, indent: str = "") -> str:
    if not sys.stdout.isatty():
        return indent + plain(sentence)
    width = min(shutil.get_terminal_size().columns, WIDEST_TEXT)
    return textwrap.fill(
        plain(sentence),
        width,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def print_error(message: str) -> None:
    print(_styled("reedbed:", sys.stderr, fg="red", bold=True), plain(message), file=sys.stderr)


@contextmanager
def only_own_logs() -> Iterator[None]:
    """Dask logs tracebacks when it loses its scheduler, unless it finds a handler in place."""
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("reedbed"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def print_json(result: Result) -> None:
    settings = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    typer.echo(orjson.dumps(_encodable(result.summary()), default=str, option=settings))  # Bytes.


def _encodable(value: object) -> object:
    match value:
        case str() | Path():
            return readable(str(value))
        case dict():
            return {_encodable(key): _encodable(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_encodable, value))
    return value


def print_summary(
    result: Result, flags: dict[str, str], report: Path | None, next_step: str | None
) -> None:
    conclusion, *details = (with_flags(line, flags) for line in result.describe())
    print(_styled(_wrapped(conclusion), sys.stdout, bold=True))
    for detail in details:
        print(_wrapped(detail, "- "))
    listing = result.listing()
    if listing is not None and len(listing):
        print("", *_table_lines(listing), "", sep="\n")
    if report:
        print(_styled("Report:", sys.stdout, fg="cyan"), plain(str(report)))
    if next_step:
        print(_styled("Next:", sys.stdout, fg="cyan"), plain(next_step))


def _table_lines(table: pl.DataFrame) -> Iterator[str]:
    columns = []
    for series in table.head(LISTED_ROWS):
        cells = [plain(text) for text in (series.name, *map(cell_text, series.to_list()))]
        align = str.rjust if series.dtype.is_numeric() else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    heading, *rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    yield _styled(heading, sys.stdout, bold=True)
    yield from rows
    if len(table) > LISTED_ROWS:
        yield f"... and {len(table) - LISTED_ROWS:,} more"


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the jobs' steps on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def display(description: str, total: float | None) -> Iterator[progress.Advance]:
        step = bars.add_task(plain(description), total=total)
        bars.start()  # Only while a step is open, so that the gateway can draw its own table.
        try:
            yield lambda units: bars.advance(step, units)
        finally:
            bars.remove_task(step)
            if not bars.tasks:
                bars.stop()

    with progress.shown_by(display), _compiling_shown():
        yield


def _compiling_shown() -> AbstractContextManager[object]:
    class Notice(event.Listener):  # type: ignore[misc]
        """One compilation starts others, all under numba's global lock."""

        depth, step = 0, ExitStack()

        def on_start(self, _event: object) -> None:
            if self.depth == 0:
                self.step.enter_context(progress.track("Compiling (first run only)"))
            self.depth += 1

        def on_end(self, _event: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                self.step.close()

    listening: AbstractContextManager[object] = event.install_listener("numba:compile", Notice())
    return listening
