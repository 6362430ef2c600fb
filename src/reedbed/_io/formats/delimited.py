"""CSV and its relatives: find the separator and the headings, then read every cell as text.

Blocks of text go in, and a `Table` for each comes out, so that a long file need not fit in memory.
The top of the first block decides the separator and the headings. Cells stay text, so that a job
can write back what it did not change exactly as it came.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io.formats import text
from reedbed._io.formats.rows import UnmatchedQuoteError, split_rows
from reedbed._io.infer import data_rows, headings
from reedbed._io.table import Inferences, Table
from reedbed.files import Dialect

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SAMPLE_LENGTH = 200_000
QUOTED_CELL = r'(?:^|{0}) *"'


def read_delimited(blocks: Iterator[str], path: Path, dialect: Dialect) -> Iterator[Table]:
    """Yield the table in one piece for each block of text."""
    inferences = Inferences()
    first = next(blocks, "")
    top = first[: first.find("\n", SAMPLE_LENGTH) + 1 or None]
    separator = _given_separator(dialect.separator) or _find_separator(top)
    if separator != "," and not (separator == "\t" and ".tsv" in path.name.lower()):
        inferences.note(f"Cells are separated by {SEPARATORS.get(separator, repr(separator))}.")
    pieces = (_normalised(piece, separator) for piece in _whole_rows(chain([first], blocks), path))

    first = next(pieces, "")
    sample = list(islice(split_rows(first[: len(top)], separator), headings.SAMPLE_ROWS))
    header = headings.find_header([row for row, _ in sample], dialect.columns, path, inferences)
    data_start = sample[header.rows_above_data - 1][1] if header.rows_above_data else 0

    row = header.rows_above_data + 1
    for piece, following in pairwise(chain([first[data_start:]], pieces, [None])):
        cells = _cells(str(piece), separator, header.names, path, row)
        kept, numbers = data_rows.data_rows(cells, row, inferences, last=following is None)
        row += len(cells)
        yield Table(kept, path, dialect, inferences, numbers)


def _given_separator(name: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(name or "", name)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f'"{name}" is not a separator', "Give one character, 'tab' or 'space'")
    return separator


def _find_separator(top: str) -> str:
    """The one that splits most rows alike. Commas lose ties: they may be decimal marks."""
    if declared := re.match(r'"?sep=([^"\r\n])', top):
        return declared[1]

    def agreement(separator: str) -> float:
        rows = islice(split_rows(top, separator), headings.SAMPLE_ROWS)
        widths = Counter(len(row) for row, _ in rows if len(row) > 1)
        # Counting every split row too keeps ragged tables from losing to a stray character.
        votes = max(widths.values(), default=0) + widths.total()
        return votes if separator != " " else (votes - 1) / 2

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) > 0 else ","


def _whole_rows(blocks: Iterable[str], path: Path) -> Iterator[str]:
    """Move a row to the next block if this one ends inside its quoted cell."""
    carried = ""
    for block in blocks:
        piece, carried = carried + block, ""
        if len(block) >= text.PIECE_LENGTH and '"' in piece and piece.count('"') % 2:
            cut, quotes = len(piece), 1
            while quotes % 2 and len(piece) - cut < text.MAX_LINE_LENGTH:
                start = piece.rfind("\n", 0, cut - 1) + 1
                cut, quotes = start, quotes + piece.count('"', start, cut)
            if quotes % 2 == 0:
                piece, carried = piece[:cut], piece[cut:]
        yield piece
    if carried:
        yield carried


def _normalised(piece: str, separator: str) -> str:
    """Mend what polars does not read: old Mac line ends, and spaces that align cells."""
    if "\r" in piece and piece.count("\r") != piece.count("\r\n"):
        piece = text.outside_quotes(piece, lambda part: re.sub("\r\n?", "\n", part))
    if separator == " ":
        piece = re.sub(r"(?m)^ +| +(?=\r?$)", "", piece)
        return text.outside_quotes(piece, lambda part: re.sub(" +", " ", part))
    if '"' in piece and f'{separator} "' in piece:
        padding = re.compile(rf"(?<={re.escape(separator)}) +\Z")
        piece = text.outside_quotes(piece, lambda part: padding.sub("", part))
    return piece


def _cells(piece: str, separator: str, names: list[str], path: Path, row: int) -> pl.DataFrame:
    """Short rows are filled with nulls; a row with more cells than headings is an error."""
    if len(names) > text.MAX_CELLS_PER_CHARACTER:
        text.check_cells(piece.count("\n"), len(names), piece, path)
    places = [str(at) for at in range(len(names) + 1)]
    # An inch mark in a file that quotes nothing is just a character.
    quoting = '"' in piece and re.search(QUOTED_CELL.format(re.escape(separator)), piece, re.M)
    try:
        cells = pl.read_csv(
            f"{separator.join(places)}\n{piece}".encode(),
            separator=separator,
            quote_char='"' if quoting else None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        cells = _cells_one_by_one(piece, separator, places, path, row)
    overflow = (cells[places[-1]].str.strip_chars() != "").arg_true()
    if len(overflow):
        cause = f"it has more cells than the {len(names)} headings"
        fix = f"Put quotes around cells that hold {separator!r}, or check `Dialect.separator`"
        raise InputError(cause, fix, path, f"row {row + overflow[0]}")
    return cells.drop(places[-1]).rename(dict(zip(places, names, strict=False)))


def _cells_one_by_one(
    piece: str, separator: str, places: list[str], path: Path, first_row: int
) -> pl.DataFrame:
    """polars gives up on stray quotes and very ragged rows without saying where they are."""
    width = len(places) - 1
    rows: list[list[str]] = []
    try:
        for row, _ in split_rows(piece, separator, strict=True):
            rows.append(row)
    except UnmatchedQuoteError:
        fix = 'Close the quote, and write a quote inside quotes as ""'
        place = f"row {first_row + len(rows)}"
        raise InputError("a cell's quotes do not match", fix, path, place) from None
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
    columns.append(["".join(row[width:]) for row in rows])
    cells = pl.DataFrame(columns, dict.fromkeys(places, pl.String), orient="col")
    return cells.select(pl.all().replace("", None))
