"""Several files as one table, with each row's file in a column of its own.

The files stay apart as well as joined, because a large one is read again to be written, and because
each may write its numbers in its own way.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from reedbed._conventions.names import folded
from reedbed._core.errors import InputError
from reedbed._core.wording import listed, quoted
from reedbed._io.formats.compact import read_compact, verbatim
from reedbed._io.frames import Source
from reedbed._io.infer.headings import distinct
from reedbed._io.inputs import PathLike, below_shared_folder, expand_paths
from reedbed._io.read import NoRowsError
from reedbed._io.table import MOSTLY, Table
from reedbed.files import Dialect

FILE, FOLDER = "file", "folder"


@dataclass(frozen=True, eq=False)
class Stack:
    """`table` is for the repair to read, and `pieces` for the user to get back."""

    table: Table
    parts: Sequence[Table]
    schema: pl.Schema | None = None  # Of the parts' cells together, if there are several.
    partial: Sequence[str] = ()  # Columns that some files lack: their gaps would name the file.

    def pieces(self) -> Iterator[pl.DataFrame]:
        """The files' own columns, exactly as they came."""
        for part in self.parts:
            for piece in verbatim(part):
                yield piece if self.schema is None else _conformed(piece, self.schema)


def each_source(given: Source | Sequence[PathLike]) -> list[Source]:
    """The files of paths, folders and patterns; or else the one table that is in memory."""
    paths = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return [given]
    files: dict[Path, Source] = {}
    for file in expand_paths(paths):  # type: ignore[arg-type]
        if file.resolve() in files:
            raise InputError("the file is given twice", "Name each file once", file)
        files[file.resolve()] = file
    return list(files.values())


def read_stack(
    sources: Sequence[Source], dialect: Dialect | None, *, named: list[str], ignore: list[str]
) -> Stack:
    """`named` are the headings of the label and the group; those and `ignore` stay text."""
    as_text = [*named, *ignore]
    if len(sources) == 1:
        table = read_compact(sources[0], dialect, as_text=as_text)
        return Stack(table, [table])
    parts, empty = [], []
    for source in sources:
        try:
            parts.append(read_compact(source, dialect, as_text=as_text))
        except NoRowsError:
            empty.append(str(source))
    if not parts:
        raise InputError("none of the files has a row", "Give some with data under their headings")

    schema, partial = _common_schema(parts, named)
    cells = _joined(parts, schema, [*as_text, *partial])
    lengths = [len(part.cells) for part in parts]
    for name, values in _origins([Path(str(part.path)) for part in parts]).items():
        heading = distinct([*cells.columns, name])[-1]
        if name == FILE or folded(heading) in map(folded, named):
            rows = np.repeat(np.arange(len(parts), dtype=np.uint32), lengths)
            cells = cells.with_columns(pl.Series(heading, values).gather(rows))
    added = cells.columns[len(schema)]
    notes = [f'Joined {len(parts):,} files; the column "{added}" says where each row came from.']
    notes += [f"Skipped for having no rows: {listed(empty, 3)}."] * bool(empty)
    notes += [f"Not used, as some files lack them: {quoted(partial)}."] * bool(partial)
    inferences = replace(parts[0].inferences, notes=[*notes, *_notes(parts)])
    return Stack(Table(cells, None, parts[0].dialect, inferences), parts, schema, partial)


def _common_schema(parts: Sequence[Table], named: Sequence[str]) -> tuple[pl.Schema, list[str]]:
    """Headings as first spelt, with types that hold every file's; and those that one lacks."""
    first_with: dict[str, Table] = {}
    for part in parts:
        for heading in part.cells.columns:
            if heading not in first_with and not _respelt(heading, first_with, part.cells.columns):
                first_with[heading] = part
    needed, empties, partial = set(map(folded, named)), [], list[str]()
    for part in parts:
        empty = _renamed(part.cells.clear(), list(first_with))
        lacking = [heading for heading in first_with if heading not in empty]
        is_another_table = 2 * len(lacking) >= len(first_with)
        for heading in lacking:
            if is_another_table or folded(heading) in needed:
                cause = f'it has no column "{heading}", which {first_with[heading].path} has'
                raise part.error(cause, "Give only files with the same columns")
        partial += [heading for heading in lacking if heading not in partial]
        empties.append(empty.cast(pl.String) if part.compacted else empty)
    try:
        return pl.concat(empties, how="diagonal_relaxed").schema, partial
    except pl.exceptions.PolarsError:
        cause = "the files hold types of value that do not fit in one column"
        raise InputError(cause, "Convert them to one format first") from None


def _respelt(heading: str, known: Iterable[str], beside: Sequence[str]) -> str | None:
    """The known heading that this is, in another case or spacing."""
    return next((k for k in known if k not in beside and folded(k) == folded(heading)), None)


def _renamed(cells: pl.DataFrame, headings: Sequence[str]) -> pl.DataFrame:
    own = cells.columns
    return cells.rename({h: _respelt(h, headings, own) or h for h in set(own) - set(headings)})


def _conformed(cells: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    if cells.schema == schema:
        return cells
    cells = _renamed(cells, schema.names())
    return pl.DataFrame(
        cells[name].cast(kind) if name in cells else pl.Series(name, [], kind).clear(len(cells))
        for name, kind in schema.items()
    )


def _joined(parts: Sequence[Table], schema: pl.Schema, as_text: Sequence[str]) -> pl.DataFrame:
    """Where the files write numbers differently, each file's are read on their own."""
    styles = {(p.usual_mark, p.inferences.typed_columns, *p.cells.schema.items()) for p in parts}
    if len(styles) == 1:
        return pl.concat([part.cells for part in parts])
    renamed = [replace(part, cells=_renamed(part.cells, schema.names())) for part in parts]
    kept, columns = set(map(folded, as_text)), []
    for name, kind in schema.items():
        numbers = None if folded(name) in kept else _numbers(renamed, name)
        alone = pl.Schema({name: kind})
        own = numbers or [_conformed(part.cells, alone).to_series() for part in renamed]
        columns.append(pl.concat(own))
    return pl.DataFrame(columns)


def _numbers(parts: Sequence[Table], heading: str) -> list[pl.Series] | None:
    """Each file's values, if the column holds mostly numbers, in one unit."""
    parsed = [part.parse(heading) for part in parts]
    numbers = sum(found.values.count() for found in parsed)
    strays = sum(len(found.strays) for found in parsed)
    units = {unit for found in parsed for unit in found.units}
    is_numeric = numbers >= MOSTLY * (numbers + strays) and len(units) < 2
    return [found.values for found in parsed] if is_numeric else None


def _origins(paths: Sequence[Path]) -> dict[str, list[str]]:
    """Each file's name below the folder that they share, and its own folder's."""
    below = below_shared_folder(paths)
    unpacked = (path.with_suffix("") if path.suffix.lower() == ".gz" else path for path in below)
    bare = [path.with_suffix("") for path in unpacked]
    names = bare if len(set(bare)) == len(bare) else below
    folders = [Path(os.path.normpath(path.absolute())).parent.name for path in paths]
    return {FILE: [name.as_posix() for name in names], FOLDER: folders}


def _notes(parts: Sequence[Table]) -> Iterator[str]:
    files_with: dict[str, list[Path | None]] = {}
    for part in parts:
        for note in part.notes:
            files_with.setdefault(note, []).append(part.path)
    for note, files in files_with.items():
        yield note if len(files) == len(parts) else f"{listed(files, 3)}: {note}"
