"""Layouts that loggers, dashboards and people produce, where a misreading would go unseen."""

from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from reedbed import InputError
from reedbed._io.infer import digest
from reedbed._io.read import read_table
from reedbed._io.readings import read_readings
from reedbed.files import Dialect

START = datetime(2024, 3, 14, 10)
ROWS = 40


def at(minute):
    return START + timedelta(minutes=minute)


@pytest.fixture
def saved(tmp_path):
    def save(top, row, bottom=""):
        lines = [top, *map(row, range(ROWS)), bottom]
        (tmp_path / "log.csv").write_text("\n".join(lines), "utf-8")
        return tmp_path / "log.csv"

    return save


@pytest.mark.parametrize(
    ("top", "bottom"),
    [
        ("Model,RC-5,x\nSerial,EF123,y\nTime,Air,Soil", ""),
        ("TOA5,Farm,CR1000,123,Std.32\nTime,Air,Soil\nTS,Deg C,Volts\n,Avg,Min", ""),
        ("# one, two, three, four\n# more\nTime,Air,Soil", ""),
        ("Time,Air,Soil\nyyyy-mm-dd,degC,mbar", ""),
        ("Time,Air,Soil\nUTC,Celsius,per cent", ""),
        ("Time,Air,Soil", "Time,Air,Soil"),
        ("Time,Air,Soil", "\nEnd of data"),
        ("Time,Air,Soil", "Total,3,4\nAverage,1,2"),
    ],
)
def test_only_what_surrounds_the_data_is_skipped(saved, top, bottom):
    cells = read_table(saved(top, lambda n: f"{at(n)},{n}.5,3", bottom)).cells
    assert (cells.columns, len(cells)) == (["Time", "Air", "Soil"], ROWS)


@pytest.mark.parametrize("headings", ["a,b,label", "400,410,label", ",0,1"])
@pytest.mark.parametrize("odd", ["ERR,ERR,sum", "inf,inf,sum", "off,off,sum", "1,2,total"])
@pytest.mark.parametrize("place", [0, 1, 5, ROWS - 1])
def test_an_odd_row_of_data_is_no_heading_unit_or_total(saved, headings, odd, place):
    cells = read_table(saved(headings, lambda n: odd if n == place else f"{n}.5,2,sum")).cells
    assert (cells.columns, len(cells)) == (headings.split(","), ROWS)


def test_words_in_the_first_rows_of_a_numeric_column_are_data(saved):
    cells = read_table(saved("id,label", lambda n: f"{'abc' * (n < 2)}{n},c{n}")).cells
    assert (cells.columns, len(cells)) == (["id", "label"], ROWS)


def test_a_title_over_headings_that_are_numbers(saved):
    path = saved("Export,Building A,Floor 2\ntime,101,102", lambda n: f"{at(n)},2.5,3.5")
    assert read_table(path).cells.columns == ["time", "101", "102"]


def test_a_clock_without_a_date_is_explained(saved):
    with pytest.raises(InputError, match=r"has no date.*Layout.interval"):
        read_readings(saved("time,t1", lambda n: f"{at(n):%T},2.5"))


def test_headings_that_look_like_data_can_be_confirmed(saved):
    path = saved("1,2", lambda n: f"{n}.5,7")
    assert len(read_table(path, Dialect(columns="1,2")).cells) == ROWS


@pytest.mark.parametrize(
    ("headings", "spelling"),
    [
        ("Date,Time", "%F 00:00:00,%T"),
        ("date,time", "%Y%m%d,%T"),
        ("date,time", "%F,%H%M"),
        ("date,time", "%d.%m.%Y,%H.%M.%S"),
        ("date,hour,minute", "%F,%H,%M"),
        ("Jahr,Monat,Tag,Stunde,Minute", "%Y,%m,%d,%H,%M"),
        ("date,time,AM/PM", "%F,%I:%M,%p"),
        ("installed,Messzeit", "2020-01-01 09:00,%F %T"),
        ("when", "%Y%m%dT%H%M%S"),
        ("when", "%a %b %d %T %Y"),
        ("when", "%T %d/%m/%Y"),
        ("when", '"%B %d, %Y at %I:%M%p"'),
    ],
)
def test_the_clock_is_never_lost(saved, headings, spelling):
    frame = read_readings(saved(f"{headings},t1", lambda n: f"{at(n):{spelling}},{n}.5")).frame
    assert frame["time"].to_list() == [at(n) for n in range(ROWS)]


def test_a_date_with_its_hour_is_no_epoch(saved):
    frame = read_readings(saved("MESS_DATUM,t1", lambda n: f"{at(60 * n):%Y%m%d%H},{n}.5")).frame
    assert frame["time"][-1] == at(60 * (ROWS - 1))


def test_a_meter_is_no_clock(saved):
    with pytest.raises(InputError, match=r"Dialect\.epoch"):
        read_readings(saved("time,energy", lambda n: f"{60 * n},{200_000_000 + n}"))


def test_sensors_are_not_lost_to_their_headings(saved):
    sensors = ["NO", "UV index", "room", "meter", "pressure", "Probe #2", "sensor", "failing"]
    path = saved(
        ",".join(["time", "No.", "RECORD", "received", *sensors]),
        lambda n: (
            f"{at(n)},{n // 2},{500 + n},{1_700_000_000 + 60 * n},{n % 7},{n % 5},{n}.5,"
            f"{n}.25,101325,{n % 3},{n * 37 % 101},{'ERR' if n > 5 else 2.5}"
        ),
    )
    assert read_readings(path).frame["kind"].unique(maintain_order=True).to_list() == sensors


@pytest.mark.parametrize(
    ("headings", "row"),
    [
        ("time,host,probe,t1", lambda n: f"{at(n // 2)},pi,{'ab'[n % 2]},1.{n}"),
        ("time,device,sensor_id,kind,value", lambda n: f"{at(n // 2)},d,{n % 2},co2,1.{n}"),
        ("time,Enhet,t1", lambda n: f"{at(n // 4)},{'ab'[n % 2]},1.{n // 4}"),
        ("time,Logger ID,t1", lambda n: f"{at(n)},{'ab'[n % 2]},1.{n * 7 % 10}"),
    ],
    ids=["one host", "two ids", "rows saved twice", "in turn"],
)
def test_devices_are_not_merged(saved, headings, row):
    assert read_readings(saved(headings, row)).frame["device"].n_unique() == 2


def test_a_long_file_sorted_by_device_shows_every_device(monkeypatch):
    monkeypatch.setattr(digest, "SAMPLE_ROWS", 50)
    rows = [(at(n), name, n / 7) for name in "ab" for n in range(300)]
    table = pl.DataFrame(rows, ["time", "Enhet", "t1"], orient="row")
    assert set(read_readings(table).frame["device"]) == {"a", "b"}


def test_the_kind_is_the_name_that_changes_the_size_of_values(saved):
    path = saved(
        "Tid,Enhet,Storhet,Värde",
        lambda n: f"{at(n // 8)},{'abcd'[n // 2 % 4]},{['temp', 'co2'][n % 2]},{n % 2 * 600}.{n}",
    )
    assert set(read_readings(path).frame["kind"]) == {"temp", "co2"}


def test_a_series_may_not_change_its_unit(saved):
    def row(n):
        return f"{'ab'[n % 2]},{at(n)},{['900 W', '1.2 kW'][n % 2]}"

    assert len(read_readings(saved("Series,Time,Value", row)).frame) == ROWS
    with pytest.raises(InputError, match=r'row 42.*"W" and "kW"'):
        read_readings(saved("Series,Time,Value", row, f"a,{at(ROWS)},1.1 kW"))


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_worksheets_numbers_ignore_the_marks_in_its_text(tmp_path, decimal):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["size", 1.125, "2,5", 3.375])
    table = read_table(tmp_path / "a.xlsx", Dialect(decimal=decimal))
    assert table.numbers("size").to_list() == [1.125, 2.5, 3.375]


def test_a_pandas_index_holds_the_time_and_the_device():
    times = pd.date_range(START, periods=3, freq="min")
    frame = pd.DataFrame({"t1": [1.5, 2.5, 3.5]}, index=times)
    for indexed in (frame, frame.to_period(), pd.concat({"a": frame}, names=["device"])):
        readings = read_readings(indexed)
        assert readings.frame["time"].to_list() == [at(0), at(1), at(2)]
        assert readings.like_input(readings.frame).index.equals(indexed.index)
    assert readings.frame["device"][0] == "a"


def test_odd_types_are_no_sensors():
    odd = {"raw": [b"\xff"], "list": [[1]], "uptime": [timedelta(1)], "none": [None]}
    table = pl.DataFrame({"time": [START], **odd, "t1": [Decimal("1.5")], "t2": np.float32([2])})
    assert read_readings(table).frame["kind", "value"].rows() == [("t1", 1.5), ("t2", 2)]
