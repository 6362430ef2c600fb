"""What an operator sees of a running gateway: a live table on a terminal, and otherwise a log."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from reedbed._core.wording import cell_text, listed
from reedbed.cli._terminal import plain
from reedbed.gateway import Watched

log = logging.getLogger("reedbed.gateway")

SUMMARY_PERIOD_S = 600
RATE_OVER_STATUSES = 5
VERDICT_COLUMNS = ("time", "area", "device", "kind", "value", "expected", "reason")

Show = Callable[[Watched], None]


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:  # sys.stderr is looked up each time, since rich replaces it while a table is live.
            print(plain(self.format(record)), file=sys.stderr, flush=True)
        except OSError:  # A log on a full disk must not stop the gateway.
            return


@contextmanager
def monitor() -> Iterator[Show]:
    """Print the gateway's log, and give the function that takes its status each second."""
    handler, level = _Lines(), log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%F %T"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with _live_table() if sys.stderr.isatty() else _logged_summaries() as show:
            yield show
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _logged_summaries() -> Iterator[Show]:
    logged_at = 0.0

    def show(status: Watched) -> None:
        nonlocal logged_at
        if status.seconds >= logged_at + SUMMARY_PERIOD_S:
            logged_at = status.seconds
            log.info("%s", " ".join(status.describe()))

    yield show


@contextmanager
def _live_table() -> Iterator[Show]:
    history: deque[Watched] = deque(maxlen=RATE_OVER_STATUSES)
    console = Console(stderr=True)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def show(status: Watched) -> None:
        history.append(status)
        live.start()  # Not before: a first run shows its own progress while it compiles.
        live.update(_drawn(status, history[0]), refresh=True)

    try:
        yield show
    finally:
        live.stop()


def _drawn(status: Watched, earlier: Watched) -> RenderableType:
    counts, elapsed_s = status.counts, status.seconds - earlier.seconds
    state = status.trouble or ("online" if status.online else "connecting")
    colour = "red" if status.trouble else "green"
    figures = {
        "a second": round((counts.readings - earlier.counts.readings) / (elapsed_s or 1)),
        "credible": counts.credible,
        "incredible": counts.incredible,
        "unreadable": counts.unreadable,
        "dropped": counts.dropped,
        "series": status.series,
        "backlog": status.backlog,
    }
    parts: list[RenderableType] = [
        Text.assemble((f"{status.broker}  ", "bold"), (plain(state), colour), "  Ctrl-C stops"),
        _table(list(figures), [list(figures.values())]),
    ]
    if status.silent:
        parts.append(Text(f"\nSilent: {plain(listed(status.silent))}", "yellow"))
    if status.recent:
        rows = [[verdict[column] for column in VERDICT_COLUMNS] for verdict in status.recent]
        parts += [Text("\nLatest incredible readings", "bold"), _table(VERDICT_COLUMNS, rows)]
    return Group(*parts)


def _table(headings: Sequence[str], rows: list[list[Any]]) -> Table:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell_text(cell)), no_wrap=True) for cell in row))
    return table
