"""CSV and its relatives: find the separator and the headings, then read every cell as text.

Blocks of text go in, and a `Table` for each comes out, so that a long file need not fit in memory.
The top of the first block decides the separator and the headings. Cells stay text, so that a job
can write back what it did not change exactly as it came.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io.formats import text
from reedbed._io.formats.rows import UnmatchedQuoteError, split_rows
from reedbed._io.infer import headings
from reedbed._io.infer.data_rows import data_rows
from reedbed._io.table import Table

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SAMPLE_LENGTH = 200_000
QUOTED_CELL = r'(?:^|{0}) *"'
COLUMNS = "with `Dialect.columns`, or check `Dialect.separator`"


def read_delimited(blocks: Iterator[str], file: Table) -> Iterator[Table]:
    """Yield the table in one piece for each block of text."""
    first = next(blocks, "")
    top = first[: first.find("\n", SAMPLE_LENGTH) + 1 or None]
    separator = _given_separator(file.dialect.separator) or _find_separator(top)
    if separator != "," and not (separator == "\t" and ".tsv" in str(file.path).lower()):
        file.note(f"Cells are separated by {SEPARATORS.get(separator, repr(separator))}.")
    pieces = (_normalised(piece, separator) for piece in chain([first], blocks))
    if separator == "\t" and re.search(r"(?m)^#\w+\t.*\S {3}\S", top):  # Some parted by spaces.
        pieces = (piece.replace("   ", "\t") for piece in pieces)

    first = next(pieces)
    rows = (row for row in enumerate(split_rows(first[: len(top)], separator)) if row[1][0])
    sample = dict(islice(rows, headings.SAMPLE_ROWS))
    grid = {at: cells for at, (cells, _) in sample.items()}
    names, above, keyword = headings.find_header(grid, file, separator)
    row, start = max([(1, 0), *((at + 2, end) for at, (_, end) in sample.items() if at < above)])
    widths = [len(cells) for cells, end in sample.values() if end > start and any(cells)]
    is_short = 0 < max(widths, default=0) < len(names)

    for piece, following in pairwise(chain([first[start:]], pieces, [None])):
        if keyword:  # Its other lines, such as #close, are wider than the data too.
            piece = re.sub(rf"(?m)^{re.escape(keyword[0])}.*", "", str(piece))
        cells = _cells(str(piece), separator, names, file, row)
        is_short = is_short and not cells[names[-1]].count()
        if is_short and following is None:
            cause = f"every row has fewer cells than the {len(names)} headings"
            raise file.error(cause, f"Name the {max(widths)} columns {COLUMNS}")
        yield data_rows(cells, row, file, last=following is None)
        row += len(cells)


def _given_separator(name: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(name or "", name)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f'"{name}" is not a separator', "Give one character, 'tab' or 'space'")
    return separator


def _find_separator(top: str) -> str:
    """The one that splits most rows alike. Commas lose ties: they may be decimal marks."""
    if declared := re.match(r'"?sep=([^"\r\n])', top):
        return declared[1]
    top = re.sub(r"\A(?:#.*\n)+(?=.)", "", top)

    def agreement(separator: str) -> float:
        rows = islice(split_rows(top, separator), headings.SAMPLE_ROWS)
        widths = Counter(len(row) for row, _ in rows if len(row) > 1)
        # Counting every split row too keeps ragged tables from losing to a stray character.
        votes = max(widths.values(), default=0) + widths.total()
        return votes if separator != " " else (votes - 1) / 2

    votes = {separator: agreement(separator) for separator in SEPARATORS if separator in top}
    return max((s for s in votes if votes[s] > 0), key=votes.__getitem__, default=",")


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


def _cells(piece: str, separator: str, names: list[str], file: Table, row: int) -> pl.DataFrame:
    """Short rows are filled with nulls; a row with more cells than headings is an error."""
    places = [str(at) for at in range(len(names) + 1)]
    text.check_cells(piece.count("\n"), len(places), piece, file)
    # An inch mark in a file that quotes nothing is just a character.
    quoting = '"' in piece and re.search(QUOTED_CELL.format(re.escape(separator)), piece, re.M)
    content, quote = f"{separator.join(places)}\n{piece}".encode(), '"' if quoting else None
    try:
        cells = pl.read_csv(content, separator=separator, quote_char=quote, infer_schema=False)
    except pl.exceptions.PolarsError:
        cells = _cells_one_by_one(piece, separator, places, file, row)
    overflow = (cells[places[-1]].str.strip_chars() != "").arg_true()
    if len(overflow):
        cause = f"it has more cells than the {len(names)} headings"
        fix = f"Put quotes around cells that hold {separator!r}, or name every column {COLUMNS}"
        raise file.error(cause, fix, row + overflow[0] - 1)
    return cells.drop(places[-1]).rename(dict(zip(places, names, strict=False)))


def _cells_one_by_one(
    piece: str, separator: str, places: list[str], file: Table, first_row: int
) -> pl.DataFrame:
    """polars gives up on stray quotes and very ragged rows without saying where they are."""
    width = len(places) - 1
    rows: list[list[str]] = []
    try:
        for row, _ in split_rows(piece, separator, strict=True):
            rows.append([*row[:width], *[""] * (width - len(row)), "".join(row[width:])])
    except UnmatchedQuoteError:
        fix = 'Close the quote, and write a quote inside quotes as ""'
        raise file.error("a cell's quotes do not match", fix, first_row + len(rows) - 1) from None
    cells = pl.DataFrame(rows, dict.fromkeys(places, pl.String), orient="row")
    return cells.select(pl.all().replace("", None))
