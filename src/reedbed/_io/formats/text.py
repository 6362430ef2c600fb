"""A text file as pieces that end where a line does."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

from reedbed._core.errors import InputError

MAX_LINE_LENGTH = 4_000_000
PIECE_LENGTH = 16_000_000
FREE_CELLS, MAX_CELLS_PER_CHARACTER = 20_000_000, 5


def blocks(stream: io.BufferedReader, encoding: str | None, path: Path) -> Iterator[str]:
    """Yield the text in blocks of whole lines, with their line ends as they are."""
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8-sig", newline="")
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding', "Try utf-16 or cp1252") from None
    try:
        while block := text.read(PIECE_LENGTH):
            block += text.readline(MAX_LINE_LENGTH + 1)
            _check_line_lengths(block, path)
            yield block.removeprefix("\ufeff")
    except UnicodeError:
        fix = 'Name its encoding, as in `Dialect(encoding="utf-16")`, or cp1252'
        raise InputError(f"it is not {encoding or 'UTF-8'} text", fix, path) from None
    finally:
        if not stream.closed:
            text.detach()


def _check_line_lengths(block: str, path: Path) -> None:
    start = 0
    while len(block) - start > MAX_LINE_LENGTH:
        stop = start + MAX_LINE_LENGTH + 1
        end = block.rfind("\n", start, stop)
        start = 1 + (end if end >= 0 else block.rfind("\r", start, stop))
        if start == 0:
            cause = f"a row is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            raise InputError(cause, "Check that it is a table", path)


def check_cells(rows: int, columns: int, piece: str, path: Path) -> None:
    """Short rows are filled out, so a little text under many headings can ask for terabytes."""
    if rows * columns > FREE_CELLS + MAX_CELLS_PER_CHARACTER * len(piece):
        cause = f"its {rows:,} rows leave nearly all of its {columns:,} columns out"
        raise InputError(cause, "Delete the empty rows and the unused columns", path)


def outside_quotes(text: str, change: Callable[[str], str]) -> str:
    parts = text.split('"')
    parts[::2] = map(change, parts[::2])
    return '"'.join(parts)
