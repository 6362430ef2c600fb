"""Times in every usual spelling, and a refusal wherever one could be read two ways."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from reedbed import InputError
from reedbed._io.read import read_table
from reedbed._io.readings import read_readings
from reedbed.files import Dialect

PATTERNS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S"),
    *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%y %H:%M:%S", "%d-%b-%Y %H:%M:%S"),
    *("%a, %d %b %Y %H:%M:%S", "%B %d, %Y %H:%M:%S", "%Y年%m月%d日 %H:%M:%S", "%Y%m%d%H%M%S"),
]


def times(*cells, **options):
    return read_table(pl.DataFrame({"t": cells}), Dialect(**options)).times("t")


@pytest.mark.parametrize("pattern", PATTERNS)
def test_written_times_match_the_standard_library(pattern):
    rng = random.Random(pattern)
    moments = [datetime(2024, 1, 1) + timedelta(seconds=rng.randrange(10**7)) for _ in range(200)]
    assert times(*(moment.strftime(pattern) for moment in moments)).to_list() == moments


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14T09:00:00.5Z", "2026-03-14 10:00:00.5+01:00", "2026-03-14T03:30:00.500-0530"),
        *("1773478800.5", "1773478800500", "1773478800500000", "1773478800500000000", 1773478800.5),
    ],
)
def test_times_with_a_zone_and_epochs_are_instants(cell):
    assert times(cell)[0] == datetime(2026, 3, 14, 9, 0, 0, 500_000, UTC)


def test_nanoseconds_and_the_offset_are_kept():
    read = times("2026-03-14T10:00:00.123456789+01:00")
    assert read.dt.to_string("%T%.f%:z")[0] == "10:00:00.123456789+01:00"


def test_spreadsheet_dates():
    assert times("45352.4166666667", "45352.5").to_list() == [
        datetime(2024, 3, 1, 10),
        datetime(2024, 3, 1, 12),
    ]


def test_the_whole_column_decides_the_date_order():
    assert times("01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)
    assert times("01/02/2024", "01/13/2024")[0] == datetime(2024, 1, 2)
    assert times("01/02/2024", date_order="mdy")[0] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/02/2024"], "row 1.*date_order"),
        (["13/01/2024", "01/13/2024"], "is not a time"),
        (["2024-01-01 10:00:00", "soon"], 'row 2: "soon"'),
        (["2024-01-01 25:00"], "is not a time"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "Dialect.timezone"),
        (["0", "60"], "Dialect.epoch"),
        (["36000", "36001"], "Dialect.epoch"),
    ],
)
def test_unclear_times_name_the_option(cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("order", ["time", "device", "newest first"])
def test_the_repeated_hour(minutes, order):
    start = datetime(2024, 10, 26, 21, tzinfo=UTC)
    instants = pl.datetime_range(start, start + timedelta(hours=8), f"{minutes}m", eager=True)
    truth = pl.DataFrame({"time": instants}).join(pl.DataFrame({"device": ["a", "b"]}), how="cross")
    truth = truth.sort(
        order.replace("newest first", "time"),
        descending=order == "newest first",
        maintain_order=True,
    )
    local = pl.col("time").dt.convert_time_zone("Europe/Berlin").dt.to_string("%F %T")
    table = truth.with_columns(local, temperature=20.5)
    with pytest.raises(InputError, match=r"Dialect\.timezone"):
        read_readings(table)
    read = read_readings(table, dialect=Dialect(timezone="Europe/Berlin")).frame["time"]
    assert read.dt.convert_time_zone("UTC").to_list() == truth["time"].to_list()


def test_the_repeated_hour_of_a_sensor_that_reports_on_change():
    clocks = ["01:58", "02:03", "02:04", "02:31", "02:17", "02:19", "03:40"]
    table = pl.DataFrame({"time": [f"2024-10-27 {clock}" for clock in clocks], "t1": 20.5})
    with pytest.raises(InputError, match=r"Dialect\.timezone"):
        read_readings(table)
    assert read_readings(table, dialect=Dialect(timezone="Europe/Oslo")).frame["time"].is_sorted()


@pytest.mark.parametrize(
    ("offsets", "kept"),
    [(["-05:00"], "-05:00"), (["+05:30"], "+00:00"), (["+01:00", "+02:00"], "+00:00")],
)
def test_an_offset_is_kept_if_it_is_whole_hours_and_shared(offsets, kept):
    cells = [f"2026-03-14T10:00:00{offset}" for offset in offsets]
    assert times(*cells).to_list() == list(map(datetime.fromisoformat, cells))
    assert times(*cells).dt.to_string("%:z")[0] == kept
