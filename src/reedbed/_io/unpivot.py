"""Turning a table whose columns have known roles into one row a reading."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl
import polars.selectors as cs

from reedbed._conventions.kinds import kind_of
from reedbed._core.arrays import Floats
from reedbed._core.wording import counted, quoted
from reedbed._io.distinct import Distinct
from reedbed._io.infer.numbers import units_of
from reedbed._io.infer.roles import Roles
from reedbed._io.infer.time_parts import read_times
from reedbed._io.infer.zones import Nights
from reedbed._io.table import Table

NAMELESS_DEVICE = "device"
SERIES = ["device", "kind"]
# Series that hold words and never a number, like a thermostat's mode, are no readings.
ONLY_WORDS = (pl.col("is_word").any() & ~pl.col("is_number").any()).over(SERIES)


@dataclass(frozen=True, eq=False)
class Unpivoted:
    """Readings, and the table they came from."""

    frame: pl.DataFrame
    table: Table
    roles: Roles
    kept: pl.Series | None  # Which cells, row by row, are readings; None for all.

    def replaced(self, bad: pl.Series, values: Floats | None) -> pl.DataFrame:
        """`values` has an entry for each reading that is `bad`; None leaves them all empty."""
        columns, table = self.roles.values, self.table.cells
        cells = bad.arg_true() if self.kept is None else self.kept.arg_true().filter(bad)
        places = pl.DataFrame({"column": cells % len(columns), "row": cells // len(columns)})
        if values is not None:
            places = places.with_columns(value=pl.Series(values, nan_to_null=True))
            # Whole numbers and categories have no room for an estimate.
            table = table.with_columns(
                (cs.by_name(columns) & (cs.integer() | cs.by_dtype(pl.Null))).cast(pl.Float64),
                (cs.by_name(columns) & (cs.categorical() | cs.enum())).cast(pl.String),
            )
        changed = []
        for (at,), group in places.group_by("column"):
            column = _emptied(table[columns[at]], group["row"])
            if values is not None and len(group := group.drop_nulls()):
                column = column.scatter(group["row"], self._written(group["value"], column))
            changed.append(column)
        return table.with_columns(changed)

    def spread(self, column: pl.Series) -> pl.Series:
        """From an entry for each row of the table to one for each reading."""
        width = len(self.roles.values)
        cells = column.gather(pl.int_range(len(column) * width, eager=True) // width)
        return cells if self.kept is None else cells.filter(self.kept)

    def _written(self, values: pl.Series, column: pl.Series) -> pl.Series:
        """As the column's other cells are."""
        cells = values.cast(column.dtype)
        if column.dtype == pl.String and self.table.inferences.marks.get(column.name) == ",":
            return cells.str.replace(".", ",", literal=True)
        return cells


def _emptied(cells: pl.Series, rows: pl.Series) -> pl.Series:
    keep = pl.repeat(True, len(cells), eager=True).scatter(rows, False)
    return pl.select(pl.when(keep).then(cells)).to_series().alias(cells.name)


@dataclass
class Unpivoter:
    """Takes the pieces of one table in turn, and remembers what the next one needs."""

    roles: Roles
    device: str  # If no column names one.
    interval: float | None  # Makes the clock, if no column holds one.
    sorts: pl.DataFrame = field(default_factory=pl.DataFrame)  # Of the cells of each series.
    counts: pl.DataFrame = field(default_factory=pl.DataFrame)  # Of the rows of each series.
    nights: Nights = field(default_factory=Nights)
    strays: Counter[str] = field(default_factory=Counter)
    first_stray: dict[str, str] = field(default_factory=dict)

    def unpivot(self, table: Table, *, keeps_sorts: bool = False) -> Unpivoted:
        roles, rows = self.roles, len(table.cells)
        nothing = pl.repeat(None, rows, dtype=pl.String, eager=True)
        devices = _devices(table, roles) if roles.device else nothing.fill_null(self.device)
        kinds = _names(table, roles.kind) if roles.kind else _unnamed_kinds(devices, roles)
        time = self._times(table, pl.DataFrame({"device": devices, "kind": kinds}))
        areas = table.text(roles.area) if roles.area else nothing
        frame = pl.DataFrame({"time": time, "area": areas, "device": devices, "kind": kinds})
        if roles.context:
            frame = frame.with_columns(context=table.text(roles.context))

        each = (self._values(table, name, frame, keeps_sorts) for name in roles.values)
        values, kept = zip(*each, strict=True)
        if roles.quantities:
            frame = _one_row_a_cell(frame, roles)
        frame = frame.insert_column(4, _row_by_row(values).alias("value"))
        if all(mask is None for mask in kept):
            return Unpivoted(frame, table, roles, None)
        mask = _row_by_row(tuple(nothing.is_null() if mask is None else mask for mask in kept))
        return Unpivoted(frame.filter(mask), table, roles, mask)

    def remarks(self) -> list[str]:
        words = self.sorts.filter(ONLY_WORDS).select(SERIES).rows() if len(self.sorts) else []
        left_out = quoted(dict.fromkeys(map(" ".join, words)))
        return [f"Left out, as words: {left_out}."] * bool(words) + [
            f'Taken as missing: {counted(count, "cell")} of "{column}" with no number, '
            f"like {self.first_stray[column]}."
            for column, count in self.strays.items()
        ]

    def _times(self, table: Table, names: pl.DataFrame) -> pl.Series:
        if self.roles.time:
            times = read_times(table, self.roles.time, names.get_columns(), self.nights)
            if times.has_nulls():
                row = times.index_of(None)
                raise table.error("it has no time", "Fill it in or delete the row", row)
            return times
        if not (interval := self.interval or 0) > 0:
            fix = "Give the seconds between a sensor's rows"
            raise table.error(f"`Layout.interval` is {interval}", fix)
        table.note(f"The file has no clock: times count from 1970, {interval:g} s apart.")
        ones = names.with_columns(rows=pl.lit(1, pl.Int64))
        rows = pl.concat([self.counts, ones], how="diagonal")
        self.counts = rows.group_by(SERIES).sum()
        place = pl.col("rows").cum_sum().over(SERIES).tail(len(names)) - 1
        ticks = (place * interval * 1e6).round().cast(pl.Int64)
        return rows.select(ticks.cast(pl.Datetime("us"))).to_series()

    def _values(
        self, table: Table, column: str, names: pl.DataFrame, keeps_sorts: bool
    ) -> tuple[pl.Series, pl.Series | None]:
        """A column's values, and which of its cells are readings, if not all are."""
        parsed, is_long = table.parse(column), column == self.roles.value
        if len(parsed.units) > 1:
            _refuse_mixed_units(table, parsed.values.alias(column), names[SERIES], is_long)
        strays, kept = parsed.strays, None
        if self.roles.blanks_are_gaps and not is_long:
            kept = table.cells[column].is_not_null()
        had_words = len(self.sorts) and self.sorts["is_word"].any()
        if is_long and (len(strays) or keeps_sorts or had_words):
            is_word = pl.repeat(False, len(names), eager=True).scatter(strays, True)
            own = names[SERIES].with_columns(is_word=is_word, is_number=parsed.values.is_not_null())
            sorts = Distinct(pl.concat([own, self.sorts], how="diagonal"))
            self.sorts = sorts.rows
            kept = self.sorts.select(~ONLY_WORDS).to_series()[sorts.places()[: len(own)]]
            strays = strays.filter(kept.gather(strays))
        if len(strays):
            self.strays[column] += len(strays)
            example = f'"{table.cells[strays[0], column]}" at {table.place(strays[0])}'
            self.first_stray.setdefault(column, example)
        return parsed.values, kept


def _row_by_row(columns: tuple[pl.Series, ...]) -> pl.Series:
    if len(columns) == 1:
        return columns[0]
    grid = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
    return pl.Series(grid.to_numpy(order="c").ravel(), nan_to_null=True)


def _one_row_a_cell(frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    columns = roles.values
    cells = pl.int_range(len(frame) * len(columns), eager=True)
    headings = pl.Series([None if name == roles.value else name for name in columns])
    repeated = frame[cells // len(columns)]
    return repeated.with_columns(kind=pl.coalesce(headings.gather(cells % len(columns)), "kind"))


def _names(table: Table, column: str) -> pl.Series:
    names = table.text(column)
    if names.has_nulls():
        raise table.error(f'"{column}" is empty', "Fill it in", names.is_null().arg_true()[0])
    return names


def _devices(table: Table, roles: Roles) -> pl.Series:
    first, *others = roles.device
    if not others:
        return _names(table, first)
    if roles.tagged:
        parts = [_names(table, first), *(f"{tag}=" + table.text(tag) for tag in others)]
    else:
        parts = [_names(table, column) for column in roles.device]
    joined = pl.concat_str(parts, separator="," if roles.tagged else "/", ignore_nulls=True)
    return pl.select(joined).to_series()


def _unnamed_kinds(devices: pl.Series, roles: Roles) -> pl.Series:
    """Where no column says what is measured, a device's name may; unknowns are never alike."""
    if roles.value is None or not roles.device:
        return pl.repeat(roles.value, len(devices), dtype=pl.String, eager=True)
    names = devices.unique()
    return devices.replace_strict(names, [kind_of(name) for name in names])


def _refuse_mixed_units(table: Table, values: pl.Series, names: pl.DataFrame, long: bool) -> None:
    """Dashboards write 900 W and then 1.2 kW. Each series may have its own unit."""
    column, series = values.name, SERIES if long else ["device"]
    units = units_of(table.text(column)).set(values.is_null(), None)
    first = pl.col("unit").drop_nulls().first().over(series)
    cells = names.with_columns(unit=units).select("unit", first=first).with_row_index()
    mixed = cells.filter(pl.col("unit") != pl.col("first"))
    if len(mixed):
        row, unit, usual = mixed.row(0)
        cause = f'column "{column}" mixes the units {quoted([usual, unit])}'
        raise table.error(cause, "Export the values unformatted", row)
