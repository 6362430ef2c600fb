"""A text file as blocks that end where a row does."""

import io
import re
from collections.abc import Callable, Iterator

lazy from bs4 import UnicodeDammit

from reedbed._io.table import Table

MAX_LINE_LENGTH = 4_000_000
PIECE_LENGTH = 16_000_000
FREE_CELLS, MAX_CELLS_PER_CHARACTER = 20_000_000, 5
ANY_BYTES = "latin_1"  # It never fails, so it is what is left when the others have.
# A character of UTF-8 or UTF-16 ends with these two bytes. Those that end a line spare a copy.
CHARACTER_END = re.compile(rb"(?s)(?:..){,500}?[^\xd8-\xdb]\n|(?:..)*?[^\xd8-\xdb][\0-\x7f]|.*")


def blocks(stream: io.BufferedReader, file: Table) -> Iterator[str]:
    """Yield the text with its line ends as they are. No last block is too short for a footer."""
    given = file.dialect.encoding
    encodings, ahead, rest = [given] if given else ["utf-8", "cp1252"], b"", ""
    while stream.peek(1):
        parts, ahead = [ahead, stream.read(PIECE_LENGTH)], stream.read(PIECE_LENGTH // 32 * 2)
        is_last = not stream.peek(1)
        end = ahead if is_last else next(CHARACTER_END.finditer(ahead))[0]
        data, ahead = b"".join([*parts, end]), ahead[len(end) :]
        decoded = UnicodeDammit(data, user_encodings=[*encodings, ANY_BYTES])
        block, encoding = rest + (decoded.unicode_markup or ""), decoded.original_encoding
        if encoding == ANY_BYTES != given:
            fix = "Name its encoding with `Dialect.encoding`: cp1250, shift_jis, gb18030..."
            raise file.error(f"it is not {' or '.join(encodings)} text", fix)
        if encoding and encoding != "utf-8" and not given:
            file.note(f"The text was read as {encoding}; `Dialect.encoding` names another.")
            encodings = [encoding]
        _check_line_lengths(block, file)
        cut = len(block) if is_last else _end_of_last_row(block)
        block, rest = block[:cut], block[cut:]
        del parts, data, decoded  # Each is as large as the block.
        yield block


def _end_of_last_row(block: str) -> int:
    """A line that ends inside a quoted cell ends no row."""
    end = cut = 1 + (block.rfind("\n") if "\n" in block else block.rfind("\r"))
    quotes = block.count('"', 0, cut) if '"' in block else 0
    while quotes % 2 and end - cut < MAX_LINE_LENGTH:
        start = block.rfind("\n", 0, cut - 1) + 1
        cut, quotes = start, quotes + block.count('"', start, cut)
    return end if quotes % 2 else cut


def _check_line_lengths(block: str, file: Table) -> None:
    start = 0
    while len(block) - start > MAX_LINE_LENGTH:
        stop = start + MAX_LINE_LENGTH + 1
        end = block.rfind("\n", start, stop)
        start = 1 + (end if end >= 0 else block.rfind("\r", start, stop))
        if start == 0:
            cause = f"a row is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            raise file.error(cause, "Check that it is a table")


def check_cells(rows: int, columns: int, piece: str, file: Table) -> None:
    """Short rows are filled out, so a little text under many headings can ask for terabytes."""
    if rows * columns > FREE_CELLS + MAX_CELLS_PER_CHARACTER * (len(piece) - rows):
        cause = f"its {rows:,} rows leave nearly all of their cells out"
        raise file.error(cause, "Delete the empty rows and the unused columns")


def outside_quotes(text: str, change: Callable[[str], str]) -> str:
    parts = text.split('"')
    parts[::2] = map(change, parts[::2])
    return '"'.join(parts)
