"""Excel workbooks. Cells become the text that a CSV export would hold, with every digit."""

import io
import re
import zipfile
from datetime import date, time

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from reedbed._conventions.names import folded
from reedbed._core.wording import quoted
from reedbed._io.infer import headings
from reedbed._io.infer.data_rows import data_rows
from reedbed._io.inputs import expansion_error, too_expanded
from reedbed._io.table import Table

FREE_SPAN, MAX_SPAN_PER_CELL = 5_000_000, 20  # In cells, for each that holds something.
MAIN_SHEET_LEAD = 5  # A sheet with this many times the cells of any other is the data.


def read_workbook(content: bytes, file: Table) -> Table:
    try:
        _check_size(content, file)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), file)
    except CalamineError, zipfile.BadZipFile:
        raise file.error("it is not an Excel workbook, or is damaged", "Give a table") from None
    stored, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    rows = [list(map(_as_text, row)) for row in stored]
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        # A merged cell holds for all its rows. One merged across columns is a title or a group.
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    found, start, _ = headings.find_header(dict(enumerate(rows[: headings.SAMPLE_ROWS])), file)
    names = headings.distinct([*found, *[""] * (len(rows[0]) - len(found))])
    columns = [
        pl.Series(name, [row[at] or None for row in rows[start:]], pl.String)
        for at, name in enumerate(names)
    ]
    cells = pl.DataFrame([c for at, c in enumerate(columns) if at < len(found) or c.count()])
    file.inferences.typed_columns = frozenset(
        name for at, name in enumerate(names) if any(isinstance(row[at], float) for row in stored)
    )
    return data_rows(cells, top + start + 1, file, last=True)


def _check_size(content: bytes, file: Table) -> None:
    """A sheet is held as a full rectangle, with a copy of a shared text in each of its cells."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names, size = archive.namelist(), sum(entry.file_size for entry in archive.infolist())
        if too_expanded(len(content), size):
            raise expansion_error(str(file.path))
        shared = b"".join(archive.read(name) for name in names if "sharedstrings" in name.lower())
        lengths = {b"%d" % at: len(text) for at, text in enumerate(shared.split(b"<si")[1:])}
        for xml in (archive.read(name) for name in names if name.startswith("xl/worksheets/")):
            size += sum(lengths.get(at, 0) for at in re.findall(rb't="s"[^<]*<v>(\d+)', xml))
            if too_expanded(len(content), size):
                raise expansion_error(str(file.path))
            letters = re.findall(rb'<c r="([A-Z]+)\d+"[^>]*(?<!/)>', xml)
            columns = max(map(_column_number, set(letters)), default=0)
            rows = max(map(int, re.findall(rb'<row r="(\d+)"[^>]*(?<!/)>', xml)), default=0)
            if rows * columns > FREE_SPAN + MAX_SPAN_PER_CELL * len(letters):
                cause = f"a sheet spans {rows * columns:,} cells, nearly all of them empty"
                raise file.error(cause, "Delete stray cells, or save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _choose_sheet(workbook: CalamineWorkbook, file: Table) -> CalamineSheet:
    names, wanted = workbook.sheet_names, file.dialect.sheet
    asked = [name for name in names if wanted is None or folded(name) == folded(wanted)]
    if not asked:
        raise file.error(f'there is no sheet "{wanted}"', f"It has {quoted(names)}")
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in asked)
    largest, *others = sorted(sheets, key=_data_cells, reverse=True)
    if others and _data_cells(largest) < MAIN_SHEET_LEAD * _data_cells(others[0]):
        fix = f"Choose one of {quoted(names)} with `Dialect.sheet`"
        raise file.error("several sheets hold a table", fix)
    if others:
        another = "`Dialect.sheet` picks another"
        file.note(f'Read the sheet "{largest.name}", by far the largest; {another}.')
    return largest


def _data_cells(sheet: CalamineSheet) -> int:
    return max(sheet.height - 1, 0) * sheet.width


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
