"""The zone of times that name none, and the night when the clocks go back and an hour repeats."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import cast

import polars as pl

from reedbed._conventions.times import ZONE, ZONE_MINUTES, ZONE_PARTS, offset_minutes
from reedbed._io.infer.times import UnreadableTimeError

# The first Sunday from each of these days: Europe, North America, Australia and New Zealand.
FALL_BACK_FROM = ((10, 25), (11, 1), (4, 1))
PLACE = re.compile(
    r"\b(Africa|America|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
)
OFFSET = re.compile(r"(?i:utc|gmt)(?![a-z]).*|[-+]\d\d:\d\d|(?<=\()(Z|UT|[-+]\d{4})\)")
LAST_SMALL_HOUR = time(5)
SHORTEST_STEP_BACK = 300  # Seconds; anything less is a reading that arrived late.


@dataclass
class Nights:
    """Each sensor's rows on those nights so far, since a piece of a file may end within one."""

    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    newest_first: bool | None = None

    def add(self, local: pl.Series, series: list[pl.Series], wanted: pl.Series) -> list[str]:
        """Return the columns that group a sensor's night. Only the new rows have a `row`."""
        if self.newest_first is None:
            steps = local.head(1000).diff().to_physical()
            self.newest_first = (steps < 0).sum() > (steps > 0).sum()
        places = wanted.arg_true()
        keys = {f"key{i}": column.gather(places) for i, column in enumerate(series)}
        times = local.gather(places)
        new = pl.DataFrame({"row": places, "time": times, "night": times.dt.date(), **keys})
        earlier = self.rows.drop("row", strict=False)
        self.rows = pl.concat([new[:0], earlier, new], how="diagonal_relaxed")
        return ["night", *keys]


def zone_in(heading: str, given: str | None) -> str | int | None:
    """A place, or minutes ahead of UTC. `given` beats an abbreviation: CET may mean CEST too."""
    if place := PLACE.search(heading):
        return place[0]
    if found := OFFSET.search(re.sub(r"(?<=\d)\.50?\b", ":30", heading.replace("−", "-"))):
        parts = cast("re.Match[str]", re.match(ZONE, re.sub(r"[\s_(]", "", found[0].lower())[:9]))
        return offset_minutes("utc", *parts.group(*ZONE_PARTS[1:]))
    words = re.findall(r"[A-Z]{3,}|(?<=_)(?!we)[a-z]{3,}", heading)  # Not "wet" or "west".
    names = {word.lower() for word in words} & set(ZONE_MINUTES)
    return ZONE_MINUTES[names.pop()] if len(names) == 1 and not given else given


def place_in_zone(
    local: pl.Series, zone: str, series: list[pl.Series], nights: Nights
) -> pl.Series:
    """Turn local times into instants. Row order tells the repeated hour's two passes apart.

    `series` are the columns that together say which sensor a row belongs to.
    """
    first = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    second = local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
    if first.count() < local.count():
        skipped = local.filter(first.is_null() & local.is_not_null())[0]
        cause = f"does not exist in {zone}, where the clocks skip that hour"
        raise UnreadableTimeError(skipped, cause, "Check `Dialect.timezone`")
    night, shown = nights.add(local, series, first != second), pl.col("time")
    if nights.newest_first:
        first, second, shown = second, first, -shown.to_physical()
    again = ~shown.is_first_distinct() | (shown < shown.shift()).fill_null(False).cum_max()
    later = nights.rows.filter(again.over(night))["row"].drop_nulls()
    return first.scatter(later, second.gather(later)) if len(later) else first


def refuse_repeated_hour(local: pl.Series, series: list[pl.Series], nights: Nights) -> None:
    """Stop where a sensor's clock went back an hour on a night when clocks do."""
    if not local.count():
        return
    years = range(cast("datetime", local.min()).year, cast("datetime", local.max()).year + 1)
    starts = (date(year, month, day) for year in years for month, day in FALL_BACK_FROM)
    sundays = [start + timedelta(days=6 - start.weekday()) for start in starts]
    on_those_days = local.dt.date().is_in(sundays)
    if not on_those_days.any():
        return
    night = nights.add(local, series, on_those_days & (local.dt.time() <= LAST_SMALL_HOUR))
    rows = nights.rows.reverse() if nights.newest_first else nights.rows
    step = pl.col("time").diff().dt.total_seconds()
    usual = step.filter(step > 0).median()
    by_an_hour = (step <= 0) & ((step + 3600 - usual).abs() <= usual / 2)
    # A sensor that reports on change has no usual step; one long step back is the sign.
    once = step.is_between(-3600, -SHORTEST_STEP_BACK) & ((step < 0).sum() == 1)
    went_back = by_an_hour | (once & (pl.col("time").dt.hour().diff() == 0))
    repeated = rows.filter(went_back.over(night), pl.col("time").dt.hour().is_between(1, 3))
    if len(repeated):
        cause = "starts an hour that repeats, as when the clocks go back"
        fix = "Name the place with `Dialect.timezone`, such as Europe/Berlin, or else UTC"
        raise UnreadableTimeError(repeated["time"][0], cause, fix)
