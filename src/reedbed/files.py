"""Options for the files that cannot be understood from their content alone.

Each field is also a command-line option, which takes its help from here.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from reedbed._core.errors import InputError

__all__ = ["Dialect", "Layout"]


def option(explanation: str, metavar: str | None = None, flag: str | None = None) -> Any:
    """A field that is None unless given, with its help, its placeholder, and any other flag."""
    return field(default=None, metadata={"help": explanation, "metavar": metavar, "flag": flag})


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a table's text is written. What is left as None is found from the file.

    Example:
        >>> from reedbed import files, sensors
        >>> dialect = files.Dialect(timezone="Europe/Oslo")
        >>> sensors.check("readings.csv", dialect=dialect).verdicts["time"].dtype.time_zone
        'Europe/Oslo'
    """

    encoding: str | None = option("Text encoding, if not UTF-8, UTF-16 or cp1252.", "NAME")
    separator: str | None = option("The character between cells, or 'tab' or 'space'.", "CHAR")
    decimal: Literal[".", ","] | None = option("The decimal mark, where 1,234 is ambiguous.")
    columns: str | None = option("Headings with commas, or # to number the columns.", "NAMES")
    sheet: str | None = option("The worksheet to read from an .xlsx file.", "NAME")
    date_order: Literal["dmy", "mdy", "ymd"] | None = option("How to read 01/02/03.")
    time_format: str | None = option("How times are written, as in '%Y-%j %Hh%M'.", "FORMAT")
    epoch: Literal["s", "ms", "us", "ns", "excel"] | None = option("The unit of numeric times.")
    timezone: str | None = option("The zone of times that name none: Europe/Oslo...", "ZONE")

    def __post_init__(self) -> None:
        if self.time_format and not set("YyGcxFD") & set(re.findall("%-?(.)", self.time_format)):
            fix = "Give one with %Y or %y, or the seconds between rows with `Layout.interval`"
            raise InputError("`Dialect.time_format` has no year", fix)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which columns of a table of readings hold what. What is left as None is found.

    Example:
        >>> from reedbed import files, sensors
        >>> layout = files.Layout(ignore=["area"])
        >>> sensors.check("readings.csv", layout=layout).verdicts["area"].unique().to_list()
        [None]
    """

    time: str | None = option("Time column; several with commas.", "COL", "--time")
    device: str | None = option("Device column.", "COL", "--device")
    kind: str | None = option("In a long table, the column naming the quantity.", "COL", "--kind")
    value: str | None = option("In a long table, the column of values.", "COL", "--value")
    area: str | None = option("Area column.", "COL", "--area")
    ignore: Sequence[str] | None = option("A column that is no sensor; repeatable.", "COL")
    interval: float | None = option("Seconds between rows, for a file with no clock.", "SECONDS")
