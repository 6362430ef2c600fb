"""What goes wrong with the simulated sensors."""

from typing import NamedTuple

import polars as pl


class Mishap(NamedTuple):
    name: str
    device: str
    kind: str
    first: int  # Counted in the series' own readings.
    length: int
    reported: pl.Expr  # From the true `value`, and `age`, the readings since the first.


_value, _age = pl.col("value"), pl.col("age")

MISHAPS = [
    Mishap("a spike", "office-1", "temperature", 100, 1, _value + 6),
    Mishap("an error code", "lab-2", "temperature", 300, 36, pl.lit(327.7)),
    Mishap("a stuck sensor", "meeting-3", "co2", 420, 90, _value.filter(_age == 0).first()),
    Mishap("an offset", "office-2", "humidity", 600, 150, _value - 7),
    Mishap("a drift", "meeting-1", "temperature", 750, 250, _value + (_age + 1) / 80),
    Mishap("a loose wire", "lab-1", "co2", 980, 80, _value + 150 * (_age**2).sin()),
]


def spoil(readings: pl.DataFrame) -> pl.DataFrame:
    """Return the readings as reported, with the name of any `mishap` beside each."""
    table = readings.with_columns(mishap=pl.lit(None, pl.String))
    for mishap in MISHAPS:
        in_series = (pl.col("device") == mishap.device) & (pl.col("kind") == mishap.kind)
        age = in_series.cum_sum().cast(pl.Int64) - 1 - mishap.first
        struck = _age.is_between(0, mishap.length - 1)
        table = table.with_columns(age=pl.when(in_series).then(age)).with_columns(
            value=pl.when(struck).then(mishap.reported.round(2)).otherwise(_value),
            mishap=pl.when(struck).then(pl.lit(mishap.name)).otherwise("mishap"),
        )
    return table.drop("age")
