"""A table as it was read, and its columns as text, numbers or times."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from reedbed._conventions.names import folded
from reedbed._conventions.times import ORDER_NAMES
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._io import frames
from reedbed._io.distinct import Distinct
from reedbed._io.infer import numbers, times, zones
from reedbed._io.infer.numbers import DecimalMark, Parsed
from reedbed.files import Dialect

SAMPLE_ROWS, SAMPLE_CELLS = 500, 200_000
MOSTLY = 0.9


@dataclass
class Inferences:
    """What has been inferred about a file so far. The pieces of a long file share one."""

    notes: list[str] = field(default_factory=list)
    choices: times.Choices = field(default_factory=times.Choices)
    marks: dict[str, DecimalMark | None] = field(default_factory=dict)  # Of each column.
    units: dict[str, str] = field(default_factory=dict)  # What stands under each heading.
    # A worksheet's true numbers have a decimal point, whatever mark the text around them has.
    typed_columns: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` are as they came: text from a text file or a worksheet, typed from the others."""

    cells: pl.DataFrame
    path: Path | None = None
    dialect: Dialect = field(default_factory=Dialect)
    inferences: Inferences = field(default_factory=Inferences)
    row_numbers: pl.Series | None = None  # As an editor counts; from 1 where there are none.
    original: object = None  # The caller's own frame, or a dataset's `Stations`.
    compacted: bool = False  # Some text was replaced by its numbers; see `compact`.

    @property
    def notes(self) -> tuple[str, ...]:
        """How the table was understood, where that was not plain."""
        return tuple(self.inferences.notes)

    def note(self, sentence: str) -> None:
        if sentence not in self.inferences.notes:
            self.inferences.notes.append(sentence)

    def with_cells(self, cells: pl.DataFrame, row_numbers: pl.Series | None = None) -> Table:
        """Another piece of the same file."""
        return replace(self, cells=cells, row_numbers=row_numbers)

    def error(self, cause: str, fix: str, row: int | None = None) -> InputError:
        """An error about this table; `row` is a position in `cells`."""
        return InputError(cause, fix, self.path, None if row is None else self.place(row))

    def place(self, row: int) -> str:
        return f"row {row + 1 if self.row_numbers is None else self.row_numbers[row]}"

    def numbers_of_rows(self, first: int = 1) -> pl.Series:
        if self.row_numbers is not None:
            return self.row_numbers
        return pl.int_range(first, first + len(self.cells), eager=True)

    def rows(self, which: slice | pl.Series) -> Table:
        """Some of the rows, which keep their numbers."""
        if self.row_numbers is None and isinstance(which, pl.Series):
            return self.with_cells(self.cells[which], which + 1)
        return self.with_cells(self.cells[which], self.numbers_of_rows()[which])

    def like_input(self, frame: pl.DataFrame) -> frames.Frame:
        """Return `frame`, which has this table's rows, as the caller's kind of table."""
        return frames.like(self.original, frame)

    def with_index(self) -> Table:
        """With a pandas index among the columns, as the time or the device often is."""
        return replace(self, cells=self.cells.hstack(frames.index_columns(self.original)))

    def without(self, names: Iterable[str] | None) -> Table:
        unwanted = filter(None, map(self.find, names or ()))
        return self.with_cells(self.cells.drop(unwanted), self.row_numbers) if names else self

    def find(self, *names: str) -> str | None:
        """The heading of the first of `names` that is here, in any case and spacing."""
        for name in map(str, names):
            alike = self._headings.get(folded(name), [])
            if name in alike:
                return name
            if len(alike) > 1:
                cause = f'"{name}" could mean {quoted(alike)}'
                raise self.error(cause, "Spell it as the file does")
            if alike:
                return alike[0]
        return None

    @cached_property
    def _headings(self) -> dict[str, list[str]]:
        headings: dict[str, list[str]] = {}
        for heading in self.cells.columns:
            headings.setdefault(folded(heading), []).append(heading)
        return headings

    def column(self, name: str) -> str:
        """Like `find`, for a column that must be there."""
        if (heading := self.find(name)) is not None:
            return heading
        headings = {folded(heading): heading for heading in self.cells.columns}
        close = difflib.get_close_matches(folded(str(name)), headings, n=1)
        fix = f"It has {quoted(self.cells.columns, 12)}"
        fix = f'Did you mean "{headings[close[0]]}"?' if close else fix
        raise self.error(f'there is no column "{name}"', fix)

    def text(self, column: str) -> pl.Series:
        """Cells without their padding, accents composed, and null where empty."""
        cells = self.cells[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
            written = [cell if cell is None else str(cell) for cell in cells.to_list()]
            return pl.Series(column, written, pl.String)
        cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
        distinct = Distinct(cells.to_frame())
        spellings = distinct.rows.to_series()
        unpadded = spellings.str.strip_chars("\0").str.strip_chars()  # Fixed widths leave NULs.
        tidied = unpadded.str.normalize("NFC").replace("", None)
        return cells if tidied.equals(spellings) else tidied.gather(distinct.places())

    def parse(self, column: str) -> Parsed:
        """A column's numbers, and the cells that are something else."""
        cells = self.cells[column]
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return Parsed.of(cells.cast(pl.Float64))
        if cells.dtype.is_temporal():
            return Parsed(cells.clear(len(cells)).cast(pl.Float64), cells.is_not_null().arg_true())
        text = cells if cells.dtype == pl.String else self.text(column)
        if column not in self.inferences.typed_columns:
            return self._parse_text(text, column)
        stored = Parsed.of(text.cast(pl.Float64, strict=False)).values
        written = self._parse_text(text.set(stored.is_not_null(), None), column)
        return replace(written, values=stored.fill_null(written.values))

    def _parse_text(self, text: pl.Series, column: str) -> Parsed:
        try:
            usual = self.inferences.marks.get(column) or self.usual_mark
            parsed = numbers.parse_numbers(text, self.dialect.decimal, usual)
        except numbers.AmbiguousMarkError as unclear:
            cause = f'"{text[unclear.row]}" in column "{column}" may have a decimal comma, or not'
            fix = 'Pass `Dialect(decimal=",")` or `Dialect(decimal=".")` to say which'
            raise self.error(cause, fix, unclear.row) from None
        self.inferences.marks[column] = parsed.mark or usual
        return parsed

    def numbers(self, column: str) -> pl.Series:
        """A column that must hold numbers; null where a cell is empty or says so, like NA."""
        parsed = self.parse(column)
        if len(parsed.strays):
            row = parsed.strays[0]
            cause = f'"{self.cells[row, column]}" in column "{column}" is not a number'
            raise self.error(cause, "Correct the cell or empty it", row)
        return parsed.values

    def numeric_columns(self, columns: Iterable[str]) -> dict[str, pl.Series]:
        """Those of `columns` that hold numbers. A few stray words in one count as missing."""
        parsed = {column: self.parse(column) for column in columns}
        return {
            column: found.values
            for column, found in parsed.items()
            if (not len(found.strays) or found.share >= MOSTLY) and len(found.units) < 2
        }

    @cached_property
    def usual_mark(self) -> DecimalMark | None:
        """The decimal mark that the top rows prove, if they prove just one."""
        rows = min(SAMPLE_ROWS, SAMPLE_CELLS // self.cells.width)
        sample = [column for column in self.cells.head(rows) if column.dtype == pl.String]
        cells = pl.concat([pl.Series(dtype=pl.String), *sample], rechunk=True)
        if not cells.str.contains(",", literal=True).any():
            return "." if cells.str.contains(r"\d\.\d").any() else None
        shown = numbers.marks_shown(cells)
        return shown[0] if len(shown) == 1 else None

    def times(
        self,
        column: str | pl.Series,
        series: Sequence[pl.Series] = (),
        nights: zones.Nights | None = None,
    ) -> pl.Series:
        """A column of times, with no zone unless they, their heading or the dialect give one.

        `series` are the columns that tell sensors apart, which is needed at a clock change.
        """
        cells = self.cells[column] if isinstance(column, str) else column
        under = (self.inferences.units.get(name, "") for name in cells.name.split(", "))
        heading, nights = " ".join([cells.name, *under]), nights or zones.Nights()
        self._checked(self.dialect.timezone)
        try:
            cells = self._times_as_written(cells, heading).alias(cells.name)
            if getattr(cells.dtype, "time_zone", None):
                return cells
            if (zone := zones.zone_in(heading, self.dialect.timezone)) != self.dialect.timezone:
                self.note(f'Times are in the zone that "{heading.strip()}" names.')
            if isinstance(zone, int):
                return times.at_offset(cells, pl.Series([zone]))
            if zone := self._checked(zone):
                return zones.place_in_zone(cells, zone, list(series), nights)
            zones.refuse_repeated_hour(cells, list(series), nights)
        except times.UnreadableTimeError as error:
            written = cells.str.strip_chars() if cells.dtype == pl.String else cells
            row = written.index_of(str(error.cell) if cells.dtype == pl.String else error.cell)
            cause = f'"{error.cell}" in column "{cells.name}" {error.cause}'
            raise self.error(cause, error.fix, row) from None
        return cells

    def _checked(self, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise InputError(f'"{zone}" is not a time zone', "Give one like Europe/Oslo") from None

    def _times_as_written(self, cells: pl.Series, heading: str) -> pl.Series:
        if cells.dtype in (pl.Datetime, pl.Date):
            return cells if cells.dtype == pl.Datetime else cells.cast(pl.Datetime("us"))
        chosen = self.inferences.choices
        if not self.dialect.time_format and (counts := self._time_numbers(cells)) is not None:
            read = times.from_numbers(counts, self.dialect, chosen)
        else:
            read = times.from_text(cells.cast(pl.String), heading, self.dialect, chosen)
        if chosen.date_order:
            self.note(f"Dates are written {ORDER_NAMES[chosen.date_order]}.")
        if unit := chosen.epoch:
            meaning = "spreadsheet dates" if unit == "excel" else f"{unit} since 1970"
            self.note(f"Times are {meaning}.")
        return read

    def _time_numbers(self, cells: pl.Series) -> pl.Series | None:
        if cells.dtype.is_numeric():
            return cells.fill_nan(None) if cells.dtype.is_float() else cells
        text = cells.cast(pl.String)
        if not text.drop_nulls().head(1).str.contains(r"^\s*-?\d*[.,]?\d+(e\+?\d+)?\s*$").all():
            return None
        whole = text.str.strip_chars().cast(pl.Int64, strict=False)  # Floats lose nanoseconds.
        if whole.count() == text.count():
            return whole
        alone = Table(text.to_frame(), self.path, self.dialect, row_numbers=self.row_numbers)
        return alone.numbers(cells.name)


def joined(pieces: Iterable[Table]) -> Table:
    first, *rest = pieces = list(pieces)
    if not rest:
        return first
    rows = [piece.row_numbers for piece in pieces if piece.row_numbers is not None]
    cells = pl.concat([piece.cells for piece in pieces], how="diagonal_relaxed")
    return first.with_cells(cells, pl.concat(rows) if rows else None)
