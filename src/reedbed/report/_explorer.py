"""The data behind `explorer.js`: each series' thinned readings, its episodes, and the notes.

Readings travel as base64 arrays of four bytes an entry. Times count ticks of the wall clock from
the first, and values are taken from their series' median, so that four bytes are enough.
"""

import base64
from typing import Any

import numpy as np
import polars as pl

from reedbed._core.wording import counted
from reedbed.report._charts import label
from reedbed.report._page import Block, Explorer
from reedbed.sensors._checked import Checked
from reedbed.sensors._method import NAME_COLUMNS, Name

MOST_POINTS, MOST_SERIES = 680_000, 300  # The page then stays under 15 MB.
MOST_WITNESSES, MOST_EPISODES = 3, 12
LARGEST_DRAWN = 1e30
TICKS = 2**32 - 1
WALL_CLOCK = pl.col("time").dt.replace_time_zone(None).dt.epoch("us") / 1000


def explorer(result: Checked) -> list[Block]:
    table = result.overview.with_columns(wall=WALL_CLOCK)
    if not len(table):
        return ["No reading has a value."]
    points = table.partition_by(NAME_COLUMNS, as_dict=True)
    episodes = result.episodes.sort("readings", descending=True, maintain_order=True)
    episodes_of = _with_exact_times(episodes).partition_by(NAME_COLUMNS, as_dict=True)
    lost = {name: own["readings"].sum() for name, own in episodes_of.items()}
    ranked = sorted(points, key=lambda name: (-lost.get(name, 0), name[0] or "", name[1:]))

    numbers: dict[Any, int] = {}  # Of the series that are drawn, if only as a witness.
    shown: list[dict[str, Any]] = []
    drawn = 0
    for name in ranked[:MOST_SERIES]:
        others = [other for other in result.witnesses.get(name, ()) if other in points]
        lines = [name, *others[:MOST_WITNESSES]]
        drawn += sum(len(points[line]) for line in lines if line not in numbers)
        if drawn > MOST_POINTS and shown:
            break
        own = episodes_of.get(name, episodes.clear())
        shown.append(
            {
                "lines": [numbers.setdefault(line, len(numbers)) for line in lines],
                "episodes": own.head(MOST_EPISODES).drop(NAME_COLUMNS).to_dicts(),
                "summary": counted(len(own), "episode"),
            }
        )
    wall = table["wall"].to_numpy()
    first, tick = wall.min(), max(np.ptp(wall) / TICKS, 0.001)
    data = {
        "first": first,
        "tick": tick,
        "offsets": _offsets(table),
        "lines": [_line(Name(*name), points[name], first, tick) for name in numbers],
        "series": shown,
        "notes": _with_exact_times(result.notes_in_force).to_dicts(),
    }
    left_out = [f"The worst {len(shown):,} of {len(points):,} series."] * (len(shown) < len(points))
    return [*left_out, Explorer(data)]


def _with_exact_times(table: pl.DataFrame) -> pl.DataFrame:
    zone = "%:z" if getattr(table["start"].dtype, "time_zone", None) else ""
    return table.with_columns(pl.col("start", "end").dt.to_string(f"%F %T%.f{zone}"))


def _offsets(table: pl.DataFrame) -> list[tuple[float, str]]:
    """When, by the wall clock, each offset from UTC begins to hold."""
    if not getattr(table["time"].dtype, "time_zone", None):
        return []
    times = table.select("wall", "time").sort("time")
    offset = pl.col("time").dt.base_utc_offset() + pl.col("time").dt.dst_offset()
    changes = times.filter(offset.ne_missing(offset.shift()))
    return changes.with_columns(pl.col("time").dt.to_string("%:z")).rows()


def _line(name: Name, points: pl.DataFrame, first: float, tick: float) -> dict[str, Any]:
    credible = points["credible"].to_numpy()
    value, expected = (points[column].to_numpy() for column in ("value", "expected"))
    centre = np.median(value).clip(-LARGEST_DRAWN, LARGEST_DRAWN)
    ticks = np.rint((points["wall"].to_numpy() - first) / tick).astype("<u4")
    value, expected = (
        (v - centre).clip(-LARGEST_DRAWN, LARGEST_DRAWN).astype("<f4") for v in (value, expected)
    )
    arrays = {
        "time": ticks[credible],
        "value": value[credible],
        "badTime": ticks[~credible],
        "badValue": value[~credible],
        "expected": expected[~credible],
    }
    labels = {"deviceLabel": label(name.device), "kindLabel": label(name.kind)}
    encoded = {key: base64.b64encode(array.data).decode() for key, array in arrays.items()}
    return {**name._asdict(), **labels, "centre": centre, **encoded}
