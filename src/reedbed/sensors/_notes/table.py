"""Read a table of notes, and refuse a malformed one with its row."""

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from reedbed._conventions.names import ROLE_NAMES, folded
from reedbed._core.wording import quoted
from reedbed._io.frames import Source
from reedbed._io.read import NoRowsError, read_table
from reedbed._io.table import Table
from reedbed.files import Dialect
from reedbed.sensors._method import LATEST, NAME_COLUMNS, NEVER
from reedbed.sensors._tables import decode_times

WORDS = ("good", "bad", "maintenance", "replaced", "ignore")
NUMBERS = ("low", "high", "tolerance")
HEADINGS = {
    **{role: ROLE_NAMES[role] for role in NAME_COLUMNS},
    "start": ["start", "from"],
    "end": ["end", "to", "until", "stop"],
    "note": ["note", "notes"],
    "low": ["low", "min"],
    "high": ["high", "max"],
    "tolerance": ["tolerance"],
}
ERA_US = LATEST // 1000 - 1  # "Until 9999" is a way to say for ever.
COMMENT = re.compile(r"comment|remark|reason|why|descr|expla|author|by$|who|text|ticket")
WITH_TIME_OF_DAY = r":|^\d{9}|^\d+[.,]\d+$"


class Note(NamedTuple):
    """None stands for an empty cell. Both ends are included."""

    area: str | None
    device: str | None
    kind: str | None
    start: int = NEVER
    end: int = LATEST
    word: str | None = None
    low: float | None = None
    high: float | None = None
    tolerance: float | None = None
    place: str = ""


class NotesTable:
    """Reads at once, so that a refusal comes before the work. Times wait for the readings' zone."""

    def __init__(self, source: Source, dialect: Dialect | None = None) -> None:
        # The rest of the readings' dialect says nothing about this file.
        own = dialect and Dialect(timezone=dialect.timezone, date_order=dialect.date_order)
        self._rows: list[Note] = []
        try:
            self._table = table = read_table(source, own)
        except NoRowsError:
            return
        cells = _cells(table)
        self._times = _times(table, cells["start"], cells["end"])
        word = pl.col("note").str.to_lowercase()
        self._rows = list(map(Note._make, cells.with_columns(word, place=None).iter_rows()))
        self.placed()

    def placed(self, clock: pl.Datetime | None = None) -> list[Note]:
        """A time that names no zone is in that of the readings' `clock`."""
        if not self._rows:
            return []
        times, zone = self._times, clock.time_zone if clock else None
        if getattr(times.dtype, "time_zone", None) is None:
            times = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            if (skipped := times.is_null() & self._times.is_not_null()).any():
                cause = f"its time was skipped when the clocks of {zone} went forward"
                raise self._table.error(
                    cause, "Correct it", skipped.arg_true()[0] % len(self._rows)
                )
        elif clock and not zone:
            cause = "the notes' times have a zone, and the readings' have none"
            raise self._table.error(cause, "Give the readings' with `Dialect.timezone`")
        counts, size = times.dt.epoch("us").clip(-ERA_US, ERA_US) * 1000, len(self._rows)
        starts, ends = counts[:size].fill_null(NEVER), (counts[size:] + 999).fill_null(LATEST)
        spans = zip(starts, ends, strict=True)
        notes = [
            note._replace(start=start, end=end, place=self._table.place(row))
            for row, (note, (start, end)) in enumerate(zip(self._rows, spans, strict=True))
        ]
        for row, note in enumerate(notes):
            if problem := _problem_with(note):
                raise self._table.error(*problem, row)
        return notes


def _cells(table: Table) -> pl.DataFrame:
    """Every column of `HEADINGS`, empty where the table lacks it."""
    found = {role: table.find(*names) for role, names in HEADINGS.items()}
    if found["kind"] == found["device"]:  # "sensor" is a usual name for either.
        found["kind"] = None
    absent = [role for role, heading in found.items() if heading is None]
    for heading in sorted(set(table.cells.columns) - set(found.values())):
        # Passed over, it might make the notes hold for every series or for all time.
        cause = f'notes have no column "{heading}"'
        if meant := difflib.get_close_matches(folded(heading), absent, 1, 0.75):
            raise table.error(cause, f'Did you mean "{meant[0]}"?')
        if {"device", "start", "end"} & set(absent) and not COMMENT.match(folded(heading)):
            raise table.error(cause, f'Use {quoted(HEADINGS, 9)}, or call it "comment"')
    if not any(found[role] for role in ("note", *NUMBERS)):
        table.column("note")
    empty = pl.repeat(None, len(table.cells), dtype=pl.String, eager=True)
    return pl.DataFrame(
        {
            role: (table.numbers if role in NUMBERS else table.text)(heading) if heading else empty
            for role, heading in found.items()
        }
    )


def _times(table: Table, starts: pl.Series, ends: pl.Series) -> pl.Series:
    """The starts and then the ends, read together since one may settle the other's date order."""
    written = pl.concat([starts, ends]).alias("start or end")
    if not written.count():
        return written.cast(pl.Datetime("us"))
    rows = pl.int_range(len(written), eager=True)
    twice = table.rows(rows % len(starts))
    times = twice.times(written, [rows])
    whole_day = (rows >= len(starts)) & ~written.str.contains(WITH_TIME_OF_DAY).fill_null(True)
    return times.dt.offset_by("1d").dt.offset_by("-1us").zip_with(whole_day, times)


def _problem_with(note: Note) -> tuple[str, str] | None:
    if note.word is None and note.low is None and note.high is None and note.tolerance is None:
        return "the row says nothing", f"Give it a note, or one of {quoted(NUMBERS)}"
    if note.word not in (None, *WORDS):
        return f'"{note.word}" is not a note', f"The notes are {quoted(WORDS)}"
    if note.start > note.end:
        return "it ends before it starts", "Swap the two times"
    if note.word == "replaced" and (note.start, note.end) == (NEVER, LATEST):
        return "it does not say when the sensor was replaced", 'Give the time as its "start"'
    if note.low is not None and note.high is not None and note.low > note.high:
        return f"its low of {note.low:g} is above its high of {note.high:g}", "Swap the two"
    if note.tolerance is not None and note.tolerance < 0:
        return f"its tolerance is {note.tolerance:g}", "Give a distance, in the series' own unit"
    return None


def notes_table(notes: Sequence[Note], clock: pl.Datetime) -> pl.DataFrame:
    schema = dict.fromkeys(HEADINGS, pl.String) | dict.fromkeys(NUMBERS, pl.Float64)
    rows = [note[: len(schema)] for note in notes]
    table = pl.DataFrame(rows, schema | {"start": pl.Int64, "end": pl.Int64}, orient="row")
    return table.with_columns(
        pl.when(pl.col(name) != never).then(decode_times(table[name].to_numpy(), clock)).alias(name)
        for name, never in (("start", NEVER), ("end", LATEST))
    )
