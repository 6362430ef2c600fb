"""Excel workbooks. Cells become the text that a CSV export would hold, with every digit."""

import io
import re
import zipfile
from datetime import date, time
from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from reedbed._conventions.names import folded
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._io.infer import data_rows, headings
from reedbed._io.inputs import expansion_error, too_expanded
from reedbed._io.table import Inferences, Table
from reedbed.files import Dialect

MAX_SHEET_CELLS = 50_000_000
MAIN_SHEET_LEAD = 5  # A sheet with this many times the cells of any other is the data.


def read_workbook(content: bytes, path: Path, dialect: Dialect) -> Table:
    inferences = Inferences()
    try:
        _check_size(content, path)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(workbook, dialect.sheet, path, inferences)
    except CalamineError, zipfile.BadZipFile:
        raise InputError(
            "it is not an Excel workbook, or is damaged", "Give a table", path
        ) from None
    stored = sheet.to_python()
    rows = [list(map(_as_text, row)) for row in stored]
    header = headings.find_header(rows[: headings.SAMPLE_ROWS], dialect.columns, path, inferences)
    body = rows[header.rows_above_data :]
    names = headings.distinct([*header.names, *[""] * (len(rows[0]) - len(header.names))])
    columns = [
        pl.Series(name, [row[at] or None for row in body], pl.String)
        for at, name in enumerate(names)
    ]
    cells = pl.DataFrame([c for at, c in enumerate(columns) if at < len(header.names) or c.count()])
    inferences.typed_columns = frozenset(
        name for at, name in enumerate(names) if any(isinstance(row[at], float) for row in stored)
    )
    first_row = (sheet.start or (0, 0))[0] + header.rows_above_data + 1
    kept, numbers = data_rows.data_rows(cells, first_row, inferences, last=True)
    return Table(kept, path, dialect, inferences, numbers)


def _check_size(content: bytes, path: Path) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can ask for terabytes."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if too_expanded(len(content), sum(entry.file_size for entry in archive.infolist())):
            raise expansion_error(path)
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").match, archive.namelist()):
            xml = archive.read(name)
            letters = set(re.findall(rb'<c r="([A-Z]+)\d+"[^>]*(?<!/)>', xml))
            columns = max(map(_column_number, letters), default=0)
            last = re.compile(rb'<c r="[A-Z]+(\d+)').match(xml, max(xml.rfind(b'<c r="'), 0))
            if last and columns * int(last[1]) > MAX_SHEET_CELLS:
                cause = f"a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells"
                raise InputError(cause, "Delete stray cells, or save it as CSV", path)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None, path: Path, inferences: Inferences
) -> CalamineSheet:
    names = workbook.sheet_names
    asked = [name for name in names if wanted is None or folded(name) == folded(wanted)]
    if not asked:
        raise InputError(f'there is no sheet "{wanted}"', f"It has {quoted(names)}", path)
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in asked]
    largest, *others = sorted(sheets, key=_data_cells, reverse=True)
    if others and _data_cells(largest) < MAIN_SHEET_LEAD * _data_cells(others[0]):
        fix = f"Choose one of {quoted(names)} with `Dialect.sheet`"
        raise InputError("several sheets hold a table", fix, path)
    if others:
        another = "`Dialect.sheet` picks another"
        inferences.note(f'Read the sheet "{largest.name}", by far the largest; {another}.')
    return largest


def _data_cells(sheet: CalamineSheet) -> int:
    return max(sheet.height - 1, 0) * sheet.width


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
