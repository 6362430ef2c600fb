"""Which columns of a table of readings hold the names and the values.

A table and the caller's `Layout` go in, and `Roles` comes out. What the layout names is taken
first, then the usual headings, then what the cells show. A heading alone is never enough to make a
column a name, since "room" or "meter" may as well head that room's or that meter's readings.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from reedbed._conventions.kinds import KIND_BY_WORD, kind_of
from reedbed._conventions.names import ROLE_NAMES, WORD_BREAK, folded, may_be_sensor, without_unit
from reedbed._core.wording import quoted
from reedbed._io.formats.netcdf import Stations
from reedbed._io.infer import series_keys
from reedbed._io.infer.digest import SAMPLE_ROWS, sample_of
from reedbed._io.infer.time_columns import LIKELY_EPOCH_SECONDS, find_time_columns, is_likely_epoch
from reedbed._io.infer.time_parts import PARTS, ZONE_HEADING
from reedbed._io.infer.times import compact_dates
from reedbed._io.table import Table
from reedbed.files import Layout

OWN_HEADINGS = {"time", "device", "kind", "value"}  # These leave nothing to search for.
HEADINGS = {role: ROLE_NAMES[role] for role in ("value", "device", "kind", "area")}
HEADINGS["context"] = ["context"]
# Not the short names: HR may be a heart rate, DD the wind's direction and MM the rain.
CALENDAR = re.compile(
    rf"year|yr|month|mnth|(week)?day|hour(ending)?|minute|second|({PARTS['ordinal']})(\(.*)?"
)
ROW_NUMBERS = re.compile(r"$|Unnamed: ")  # The headings of an index that pandas wrote.
# These also end "UV index" and "Particle number", and are the gas NO, so the cells must agree.
NUMBERING = re.compile(r"(?i)(^|[\W_])(no|nr|num|index|number|code)\W*$")
# A heading with one of these words is about readings. One of the latter must also name a column.
FLAG_WORDS = re.compile(
    r"q[acfn]|qaqc|qual|(qualifier|flag|label|outlier|fault|failure)s?|faulty|truth"
    r"|anomal(y|ies|ous)|attack(s|ed)?|abnormal|verified|approval|provisional|historical|ssitc"
)
REMARK_WORDS = re.compile(
    r"[fq]|cd|code|quality|status|valid(ity)?|ok|source|uncert(ainty)?|alarm|attributes|grade"
)
LONE_FLAG = re.compile(r"((data)?qualit(y|ät|é)|(is)?valid(ity)?|ind|gt)\d*")  # As all of it.
HEIGHT = re.compile(r"(?i)(elev(ation)?|alti(tude)?)\b")  # A coordinate, if it never changes.
SMALLEST_SERIAL_NUMBER = 10_000
FEWEST_COUNTED_ROWS = 20
MOST_ERROR_WORDS = 2
SPARSE_SHARE = 0.2


@dataclass(frozen=True)
class Roles:
    """A long table has a `value` column; a wide one has `quantities`; Home Assistant's has both."""

    time: list[str]
    device: list[str]
    kind: str | None = None
    value: str | None = None
    area: str | None = None
    context: str | None = None
    quantities: tuple[str, ...] = ()
    blanks_are_gaps: bool = False  # A blank quantity is no reading, rather than a missing one.
    tagged: bool = False  # The device is an InfluxDB measurement with its tags.

    @property
    def values(self) -> list[str]:
        return [*([] if self.value is None else [self.value]), *self.quantities]

    def free(self, columns: list[str]) -> list[str]:
        named = self.kind, self.value, self.area, self.context
        taken = {*self.time, *self.device, *named, *self.quantities}
        return [column for column in columns if column not in taken]

    def sentences(self, columns: list[str]) -> list[str]:
        uses: dict[str, Sequence[str | None]] = {
            "time": self.time,
            "area": [self.area],
            "device": self.device,
            "kind": [self.kind],
            "value": [self.value],
            "quantities": list(self.quantities),
        }
        used = [f"{role} in {quoted(names)}" for role, names in uses.items() if any(names)]
        unused = self.free(columns)
        return [
            f"Read as a {'long' if self.value else 'wide'} table: {'; '.join(used)}.",
            *([f"Not taken for sensors: {quoted(unused)}."] if unused else []),
        ]


def find_roles(table: Table, layout: Layout) -> Roles:
    ignored = [table.column(name) for name in layout.ignore or ()]
    table = table.without(ignored)
    if isinstance(stations := table.original, Stations):  # Its structure leaves nothing to guess.
        device = ["device"] * ("device" in table.cells.columns)
        variables = tuple(name for name in stations.variables if name not in ignored)
        area = "area" if "area" in table.cells.columns else None
        return Roles(["time"], device, area=area, quantities=variables)
    if has_own_headings(table, layout):
        return Roles(["time"], ["device"], "kind", "value", table.find("area"))
    time = find_time_columns(table, layout)
    sample = sample_of(table, time)
    roles = _named_roles(table, sample, time, layout)
    if "_measurement" in table.cells.columns and not layout.device:
        return _influx_roles(table, roles)
    is_home_assistant = _is_home_assistant(roles)
    if not is_home_assistant:
        roles = _with_found_keys(table, sample, roles, layout)
        if roles.value:
            return roles
    quantities = [c for c in roles.free(table.cells.columns) if _is_quantity(table, c)]
    if not quantities and not roles.value:
        fix = "For a long table, name the column of values with `Layout.value`"
        raise table.error("no column holds readings", fix)
    blanks = sum(sample.cells[column].null_count() for column in quantities)
    sparse = blanks > SPARSE_SHARE * len(quantities) * len(sample.cells)
    return replace(roles, quantities=tuple(quantities), blanks_are_gaps=sparse or is_home_assistant)


def has_own_headings(table: Table, layout: Layout) -> bool:
    return layout == Layout() and set(table.cells.columns) - {"area"} == OWN_HEADINGS


def _is_home_assistant(roles: Roles) -> bool:
    return [*map(folded, roles.device), folded(roles.value or "")] == ["entityid", "state"]


def _named_roles(table: Table, sample: Table, time: list[str], layout: Layout) -> Roles:
    given = {role: getattr(layout, role, None) for role in HEADINGS}
    named = {role: table.column(name) for role, name in given.items() if name is not None}
    for role, headings in HEADINGS.items():
        if role in named or (role == "kind" and "value" not in named):
            continue
        for column in filter(None, map(table.find, headings)):
            if column not in (*time, *named.values()) and (
                role == "value" or not series_keys.is_measured(sample, column, time)
            ):
                named[role] = column
                break
    device = [named.pop("device")] if "device" in named else []
    roles = Roles(time, device, **named)  # type: ignore[arg-type]
    if not roles.value or layout.value or layout.kind or _is_home_assistant(roles):
        return roles
    # Beside other quantities, a value that nothing names is one more. A plug's type names none.
    is_unnamed = not roles.kind or (folded(roles.kind), folded(roles.value)) == ("type", "state")
    others = (c for c in roles.free(table.cells.columns) if _is_quantity(table, c))
    return replace(roles, value=None, kind=None) if is_unnamed and any(others) else roles


def _influx_roles(table: Table, roles: Roles) -> Roles:
    rest = [c for c in table.cells.columns if c not in (*roles.time, roles.value, "_field")]
    numeric = [] if roles.value else list(table.numeric_columns(rest))
    tags = sorted(set(rest) - {"_measurement", *numeric})
    return replace(
        roles,
        device=["_measurement", *tags],
        kind=table.find("_field"),
        quantities=tuple(numeric),
        blanks_are_gaps=True,
        tagged=True,
    )


def _with_found_keys(table: Table, sample: Table, roles: Roles, layout: Layout) -> Roles:
    wants_kind = roles.value and not roles.kind
    if layout.device and not wants_kind:
        return roles
    named = [*roles.device, *filter(None, [roles.kind])]
    free = [*roles.free(table.cells.columns), *filter(None, [roles.area])]
    free = [column for column in free if not _is_flag(sample, column)]
    found = series_keys.find_keys(sample, roles.time, named, free)
    if not found and not roles.device:
        found = series_keys.find_staggered_device(table, sample, roles.time, free)
    kinds = [column for column in found if column != roles.area]
    if roles.value and wants_kind and kinds and len(found) + len(roles.device) > 1:
        roles = replace(roles, kind=series_keys.likeliest_kind(sample, kinds, roles.value))
    device = [*roles.device, *(column for column in found if column != roles.kind)]
    if roles.device and roles.area in device:  # The area already tells such namesakes apart.
        device.remove(roles.area)
    return replace(roles, device=device, area=None if device == [roles.area] else roles.area)


def _names_kind(column: str) -> bool:
    return kind_of(column) in KIND_BY_WORD.values()


def _is_flag(table: Table, column: str) -> bool:
    """A qualifier, a zone or a label of the truth. A temperature anomaly has fractions."""
    words = [word.lower() for word in WORD_BREAK.split(column)]
    rest = "".join(word for word in words if not REMARK_WORDS.fullmatch(word))
    rest = rest.removeprefix("q") if rest == column.lower() else rest  # QT beside T.
    if not any(FLAG_WORDS.fullmatch(word.rstrip("0123456789")) for word in words):
        others = (name for name in table.cells.columns if name != column)
        is_about_one = rest not in ("", "".join(words)) and rest in map(_bare, others)
        if not is_about_one and not LONE_FLAG.fullmatch("".join(words)):
            return bool(ZONE_HEADING.fullmatch(folded(column)))
    return "truth" in words or bool((table.parse(column).values % 1 == 0).all())


def _is_time(numbers: pl.Series) -> bool:
    return is_likely_epoch(numbers) or compact_dates(numbers.cast(int, strict=False)) is not None


def _bare(heading: str) -> str:
    return WORD_BREAK.sub("", without_unit(heading)).lower()


def _is_quantity(table: Table, column: str) -> bool:
    if CALENDAR.fullmatch(folded(column)) or ROW_NUMBERS.match(column):
        return False
    if not all(map(may_be_sensor, (column, without_unit(column)))) or _is_flag(table, column):
        return False
    parsed = table.parse(column)
    numbers = parsed.values.drop_nulls().head(SAMPLE_ROWS)
    values = numbers.to_numpy()
    has_fractions = (values.round() != values).any()
    if len(parsed.strays) and parsed.share < 0.5:
        # A sensor that failed for most of the file says the same thing again and again.
        is_failing = table.text(column).gather(parsed.strays).n_unique() <= MOST_ERROR_WORDS
        return is_failing and bool(has_fractions or numbers.n_unique() > MOST_ERROR_WORDS)
    if not len(values):
        return table.text(column).count() > 0
    if values[0] >= LIKELY_EPOCH_SECONDS[0] and not _names_kind(column) and _is_time(numbers):
        return False
    if HEIGHT.match(column) or has_fractions:
        return not (HEIGHT.match(column) and (values == values[0]).all())
    if NUMBERING.search(column) and column != "NO":
        never_falls = (values[1:] >= values[:-1]).all()
        return not (never_falls or series_keys.DEVICE_WORD.search(column))
    if len(values) < 3 or _names_kind(column):
        return True
    is_serial_number = values[0] >= SMALLEST_SERIAL_NUMBER and (values == values[0]).all()
    counts_rows = (values[1:] == values[:-1] + 1).all() and (
        len(values) >= FEWEST_COUNTED_ROWS or table.cells.get_column_index(column) == 0
    )
    return not (counts_rows or is_serial_number)
