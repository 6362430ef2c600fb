"""Finding the readings in long and wide tables, and in other programs' exports."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from reedbed import InputError
from reedbed._io.formats import text
from reedbed._io.readings import apart, read_readings
from reedbed.files import Dialect, Layout


def saved(tmp_path, content, name="readings.csv"):
    (tmp_path / name).write_text(content, "utf-8")
    return tmp_path / name


def triples(readings):
    return readings.frame.select("device", "kind", "value").rows()


def test_a_wide_table_is_understood_from_its_cells(tmp_path):
    path = saved(
        tmp_path,
        "Nr;Seriennummer;Aufnahme;Fühler;Notiz;温度;Pumpe\n"
        "1;8812001;13.03.2024 10:00;Nord;ok;20,5;on\n"
        "2;8812001;13.03.2024 10:00;Süd;ok;21,5;off\n"
        "3;8812001;13.03.2024 10:05;Nord;ok;NA;on\n"
        "4;8812001;13.03.2024 10:05;Süd;ok;21,7;on\n",
    )
    readings = read_readings(path)
    assert triples(readings)[:5] == [
        ("Nord", "温度", 20.5),
        ("Nord", "Pumpe", 1),
        ("Süd", "温度", 21.5),
        ("Süd", "Pumpe", 0),
        ("Nord", "温度", None),
    ]
    assert 'time in "Aufnahme"; device in "Fühler"' in " ".join(readings.notes)
    blanked = readings.replaced(readings.frame["value"].to_numpy() == 21.5)
    assert blanked["温度"].to_list() == ["20,5", None, "NA", "21,7"]
    assert blanked["Pumpe"].to_list() == ["on", "off", "on", "on"]


@pytest.mark.parametrize(
    "content",
    ["Date,Time,t1\n2024-03-14,09:05,1.5\n", "Year,Month,Day,Hour,Minute,t1\n2024,3,14,9,5,1.5\n"],
)
def test_a_time_split_over_columns(tmp_path, content):
    frame = read_readings(saved(tmp_path, content)).frame
    assert frame.select("time", "kind").rows() == [(datetime(2024, 3, 14, 9, 5), "t1")]


@pytest.mark.parametrize("order", ["at", "Fühler"])
def test_devices_that_never_share_a_timestamp_are_told_apart(order):
    rows = [(1_700_000_000 + n, "NS"[n % 2], "abc"[n % 3], 9 * (n % 2) + n / 7) for n in range(60)]
    table = pl.DataFrame(rows, ["at", "Fühler", "Notiz", "t1"], orient="row")
    frame = read_readings(table.sort(order, "at" if order != "at" else "t1")).frame
    assert set(frame["device"]) == {"N", "S"}


def test_home_assistant_history(tmp_path):
    path = saved(
        tmp_path,
        "entity_id,state,last_changed,current_temperature,hvac_action\n"
        "sensor.loft_humidity,61,2026-03-14T09:00:00.000Z\n"
        "sensor.loft_humidity,unavailable,2026-03-14T09:00:10.000Z\n"
        "climate.study,heat,2026-03-14T08:59:00.000Z,18.5,heating\n",
    )
    frame = read_readings(path).frame
    assert frame.select("device", "value").rows() == [
        ("sensor.loft_humidity", 61),
        ("sensor.loft_humidity", None),
        ("climate.study", 18.5),
    ]


def test_an_influx_export_that_was_cut_short_is_refused(tmp_path):
    path = saved(tmp_path, "#datatype,string,long\n,error,reference\n,out of memory,576\n")
    with pytest.raises(InputError, match="out of memory"):
        read_readings(path)


def test_influx_tables_need_no_empty_line_between_them(tmp_path):
    part = "#group,false,false,false,false,true,true\n"
    part += ",result,table,_time,_value,_field,_measurement\n"
    rows = [f"{part},,0,2026-03-14T09:00:00Z,4,{field},air\n" for field in ("co2", "rh")]
    readings = read_readings(saved(tmp_path, "".join(rows)))
    assert triples(readings) == [("air", "co2", 4), ("air", "rh", 4)]


def test_a_file_with_no_clock_needs_an_interval(tmp_path):
    path = saved(tmp_path, "mote,humidity\n1,45.9\n2,46.1\n1,45.8\n")
    with pytest.raises(InputError, match=r"Layout\.interval"):
        read_readings(path)
    times = read_readings(path, Layout(interval=5)).frame["time"]
    assert times.dt.epoch("s").to_list() == [0, 0, 5]


def test_files_that_name_no_device_are_one_device_unless_they_overlap(tmp_path):
    def day(name, date):
        return saved(tmp_path, f"time,t1\n{date} 08:00,1.5\n{date} 18:00,2.5\n", name)

    north, south = day("north.csv", "2024-03-01"), day("south.csv", "2024-03-01")
    later = day("later.csv", "2024-03-02")
    assert set(read_readings([north, south]).frame["device"]) == {"north", "south"}
    assert read_readings([north, later]).frame["device"].n_unique() == 1


def test_streaming_gives_what_reading_whole_does(tmp_path, monkeypatch):
    rows = [
        f"{day:02}/03/2024 {hour:02}:00;n{node};{hour},5"
        for day in (13, 1, 2)
        for hour in range(24)
        for node in (1, 2)
    ]
    path = saved(tmp_path, "\n".join(["when;who;level", *rows]))
    whole = read_readings(path).frame
    monkeypatch.setattr(text, "PIECE_LENGTH", 600)
    pieces = [piece.frame for piece in apart(path, None, None)[0].stream()]
    assert len(pieces) > 3
    assert pl.concat(pieces).equals(whole)


def test_exports_of_dashboards(data, tmp_path):
    cases = map(json.loads, (data / "payloads/payloads.jsonl").read_text("utf-8").splitlines())
    exports = [case for case in cases if not case.get("topic")]
    assert len(exports) >= 5
    for case in exports:
        path = tmp_path / "export.csv"
        path.write_text(case["payload"], case["encoding"], newline="")
        encoding = "utf-16" if case["encoding"] == "utf-16" else None
        frame = read_readings(path, dialect=Dialect(encoding=encoding, timezone="Etc/GMT-1")).frame
        assert [(time.astimezone(UTC), value) for time, value in frame["time", "value"].rows()] == [
            (datetime.fromisoformat(reading["time"]), reading["value"])
            for reading in case["expected"]
        ]


@pytest.mark.parametrize(
    ("pattern", "layout", "dialect", "devices", "kinds"),
    [
        ("PRSA*", Layout(), Dialect(), 1, 11),
        ("skab*", Layout(), Dialect(), 1, 8),
        ("singlehop*", Layout(interval=5), Dialect(), 1, 2),
        ("room*", Layout(), Dialect(columns="n,at,id,unit,t,rh,l1,l2,occ,act,door,win"), 4, 8),
    ],
)
def test_real_exports(data, pattern, layout, dialect, devices, kinds):
    frame = read_readings(data / "exports" / pattern, layout, dialect).frame
    assert (frame["device"].n_unique(), frame["kind"].n_unique()) == (devices, kinds)
