"""Ordinary exports need no option, and none is misread in silence."""

import gzip
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import xlsxwriter

from reedbed import InputError, labels, sensors
from reedbed._io.formats import text
from reedbed.files import Dialect, Layout

START = datetime(2024, 3, 14, 10)
ROWS = 48
HOURS = [START + timedelta(hours=n) for n in range(ROWS)]
VALUES = [20.5 + n for n in range(ROWS)]


@pytest.fixture
def saved(tmp_path):
    def save(top, row, bottom="", *, name="log.csv", encoding="utf-8", times=HOURS):
        rows = (row.format(t=t, n=n + 1, v=20.5 + n, c="ab"[n % 2]) for n, t in enumerate(times))
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text("\n".join([*filter(None, [top]), *rows, bottom]), encoding)
        return path

    return save


def readings(source, layout=None, **dialect):
    return sensors.check(source, layout=layout, dialect=Dialect(**dialect), jobs=1).verdicts


def kinds(source):
    return readings(source)["kind"].unique(maintain_order=True).to_list()


def cells(source, label="label", **dialect):
    """The table as it was read, from a job that changes nothing."""
    table = labels.poison(source, label=label, rate=0, dialect=Dialect(**dialect)).table
    return table.select(pl.exclude("^.*_(true|flipped)$"))


@pytest.mark.parametrize(
    ("top", "row", "bottom"),
    [
        ("#path\tair\n#fields\tts\tflow\n#types\ttime\tdouble", "{t}\t{v}", "#close\t2024\tx"),
        ("#Version: 1.0\n#Fields: date time flow", "{t} {v}", ""),
        ("# logged by hand\n# time flow", "{t:%FT%T} {v}", ""),
        ("# a remark, of some length\n" * 150 + "# columns: time flow", "{t:%FT%T} {v}", ""),
        ("# no time flow", "{n} {t:%FT%T} {v}", ""),
        ("# A station\n# YYYYMMDD,HH,flow\n#", "{t:%Y%m%d,%H},{v}", ""),
        ("lat,lon,height,zone\n52.5,13.4,38,GMT\n\ntime,flow", "{t},{v}", ""),
        (
            "Site,No,Lat,Lon,Zone,Height\nx,1,2,3,4,5\nYear,Month,Day,Hour,flow,",
            "{t:%Y,%m,%d,%H},{v},",
            "",
        ),
        ("Year,DoY,Hour,flow\n-,-,-,litres", "{t:%Y,%j,%H}.0,{v}", ""),
        ("time_start,time_end,Longitude (x),flow", "{t:%Y%m%d%H%M,%Y%m%d%H59},9.5,{v}", ""),
        ("%\ttime\tflow", "{t}\t{v}", ""),
        ("# time,flow", "{t},{v}\n# still running", ""),
        ("#,time,flow", "{n},{t},{v}", ""),
        ("#YY MM DD hh mm flow\n#yr mo dy hr mn l/s", "{t:%Y %m %d %H %M} {v}", ""),
        ('"date","flow"', '"{n}","{t}",{v}', ""),
        ("date\tflow", "r{n}\t{t}\t{v}", ""),
        ("---,---\nmaker,Acme\ntime zone,local\nsamples,48\n---,---\ntime,flow", "{t},{v}", ""),
        ("time flow", "{t} {v}", ""),
        ('"date" "flow"', '"{n}" {t} {v}', ""),
        ("#fields\tts\tnote   flow", "{t}\tdry day   {v}", "#close\tnow"),
        (
            "part,size\n1,40\n2,41\n3,44\n4,40\ntime,flow,note,who,where",
            "{t},{v},a,b,c",
            "\n" + "flow: litres in a second\n" * 12 + "Made by the works, north side",
        ),
        ("Site,North barn\nOperator,Kim Berg\nLogged,flow", "{t},{v}", ""),
    ],
)
def test_headings_are_matched_with_their_columns(saved, top, row, bottom):
    found = readings(saved(top, row, bottom))["time", "kind", "value"]
    assert found.rows() == [(time, "flow", v) for time, v in zip(HOURS, VALUES, strict=True)]


@pytest.mark.parametrize(
    ("top", "row", "names"),
    [
        ("log,time,flow", "{t},{v}", "time,flow"),
        ("time,flow", "{t},{v},ok", "time,flow,state of health"),
        ("#,time,flow,event", "{n},{t},{v}", "no,time,flow"),
        ("id,time", "{n},{t},{v}", "id,time,flow"),
        ("time air flow", "{t:%FT%T} {v}", "time,flow"),
    ],
)
def test_rows_that_all_differ_from_the_headings_are_refused(saved, top, row, names):
    with pytest.raises(InputError, match=r"(more|fewer) cells than.*Dialect\.columns"):
        readings(saved(top, row))
    assert readings(saved(top, row), columns=names)["value"].to_list() == VALUES


@pytest.mark.parametrize(
    "top",
    [
        ",Hall,,Loft,\ntime,temp,rh,temp,rh",
        "time,Hall,,Loft,\n,temp,rh,temp,rh",
        "time,Hall,Hall,Loft,Loft\n,temp,rh,temp,rh",
        "Export,,,,\n,Hall,Hall,Loft,Loft\ntime,temp,rh,temp,rh\n,°C,%,°C,%",
    ],
)
def test_headings_over_two_lines(saved, top):
    path = saved(top, "{t},{v},{v},{v},{v}")
    assert kinds(path) == ["Hall temp", "Hall rh", "Loft temp", "Loft rh"]


def test_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        merged = {"B2:G2": "March", "B3:B4": "Device", "C3:C4": "Time", "D3:E3": "In"}
        for span, words in (merged | {"F3:G3": "Out", "B5:B8": "a", "B9:B12": "b"}).items():
            sheet.merge_range(span, words)
        sheet.write_row("D4", ["temp", "rh"] * 2)
        for n in range(8):
            sheet.write_row(4 + n, 2, [str(HOURS[n % 4]), *VALUES[n : n + 4]])
    found = readings(tmp_path / "log.xlsx")
    assert found["device"].to_list() == ["a"] * 16 + ["b"] * 16
    assert found["kind"].to_list() == ["In temp", "In rh", "Out temp", "Out rh"] * 8


@pytest.mark.parametrize("units", [",-,-,ms", ",bytes,packets,s", "-,-,-,-"])
def test_units_under_a_label_table_are_no_row(saved, units):
    assert len(cells(saved(f"label,size,count,gap\n{units}", "{c},{n},{n},{v}"))) == ROWS


@pytest.mark.parametrize(
    ("headings", "spelling"),
    [
        ("time", "%Y-%j %H:%M"),
        ("time", "%F %H"),
        ("time", "%FT%H"),
        ("time", "%F %H%M"),
        ("time", "%m/%d/%Y %-I %p"),
        ("time", "%d/%m/%Y %I:%M %p"),
        ("time", "%d.%m.%Y - %H:%M"),
        ("time", "%d%b%Y:%T"),
        ("time", "%Y%m%d:%H%M"),
        ("Time (DD-MM-YY)", "%d-%m-%y %T"),
        ("Date,Time (HHMM)", "%F,%-H%M"),
        ("Date,Hour of day", "%F,%-H"),
        ("Date,Time", "%F,%-I%p"),
        ("Date,Hour", "%F,%-H"),
        ("Year,DOY,Hour", "%Y,%-j,%-H"),
        ("Year,Day,HHMM", "%Y,%-j,%-H%M"),
        ("YY,MM,DD,hh,mm,ss", "%y,%m,%d,%H,%M,%S"),
        ("Day,Month,Year,Time", "%d,%b,%Y,%H:%M"),
        ("YEAR,MO,DY,HR", "%Y,%-m,%-d,%-H"),
        ("date,hh,mm", "%F,%H,%M"),
    ],
)
def test_times_that_the_file_settles(saved, headings, spelling):
    found = readings(saved(f"{headings},flow", f"{{t:{spelling}}},{{v}}"))
    assert found["time", "value"].rows() == list(zip(HOURS, VALUES, strict=True))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"])
def test_the_date_order_comes_from_the_heading_or_the_pace(saved, spelling):
    hours = [time.replace(day=time.day - 10, year=2011) for time in HOURS]
    row = f"{{t:{spelling} %H:%M}},{{v}}"
    assert readings(saved("time,flow", row, times=hours))["time"].to_list() == hours
    noons = hours[2::24]
    with pytest.raises(InputError, match="date_order"):
        readings(saved("time,flow", row, times=noons))
    hint = (
        spelling.replace("%d", "DD").replace("%m", "MM").replace("%Y", "YYYY").replace("%y", "YY")
    )
    for top in (f"Time ({hint}),flow", f"time,flow\n{hint.lower()},l/s"):
        assert readings(saved(top, row, times=noons))["time"].to_list() == noons


@pytest.mark.parametrize(
    ("heading", "suffix", "hours"),
    [
        ('"Date Time, GMT-07:00"', "", -7),
        ("Time (UTC+5:30)", "", 5.5),
        ("time_utc", "", 0),
        ("Zeit (MEZ)", "", 1),
        ("Time [Asia/Tokyo]", "", 9),
        ("Time (UTC)", " +0200", 2),
        ("time", " EDT", -4),
        ("time", " CEST", 2),
    ],
)
def test_a_zone_in_the_heading_or_by_its_abbreviation(saved, heading, suffix, hours):
    found = readings(saved(f"{heading},flow", f"{{t}}{suffix},{{v}}"))
    assert found["time"][0] == START.replace(tzinfo=UTC) - timedelta(hours=hours)


@pytest.mark.parametrize(("zone", "hours"), [("America/Chicago", -6), ("Asia/Shanghai", 8)])
def test_an_abbreviation_with_several_meanings_needs_the_place(saved, zone, hours):
    path = saved("time,flow", "{t} CST,{v}")
    with pytest.raises(InputError, match=r"Dialect\.timezone"):
        readings(path)
    first = readings(path, timezone=zone)["time"][0]
    assert first == START.replace(tzinfo=UTC) - timedelta(hours=hours)


@pytest.mark.parametrize(
    ("headings", "spelling"),
    [("time", "%Hh%M on %d|%m|%Y"), ("time", "%d%m%y%H"), ("date,clock", "%y%j,%Hh")],
)
def test_a_time_format_is_the_way_out(reedbed, saved, tmp_path, headings, spelling):
    path = saved(f"{headings},flow,level", f"{{t:{spelling}}},{{v}},1.5")
    command = "sensors", "check", path, "-o", tmp_path / "out.parquet", "--separator", ","
    assert "--time-format" in reedbed(*command, status=2).stderr
    reedbed(*command, "--time-format", spelling.replace(",", " "))
    assert pl.read_parquet(tmp_path / "out.parquet")["time"].to_list()[::2] == HOURS


@pytest.mark.parametrize(
    ("time_format", "message"), [("%H:%M", "has no year"), ("%Y %Q", "row 2.*not have the format")]
)
def test_a_wrong_time_format_is_refused(saved, time_format, message):
    with pytest.raises(InputError, match=message):
        readings(saved("time,flow", "{t:%d.%m.%Y %H:%M},{v}"), time_format=time_format)


def test_milliseconds_belong_to_the_time_only_if_they_count_within_it():
    times = [START + timedelta(milliseconds=250 * n) for n in range(ROWS)]
    table = pl.DataFrame({"time": [f"{time:%F %T}" for time in times], "flow": VALUES})
    found = readings(table.with_columns(ms=pl.Series([t.microsecond // 1000 for t in times])))
    assert found["time", "device"].rows() == [(time, "device") for time in times]
    pings = pl.DataFrame({"time": HOURS, "ms": [n * 7 % 30 for n in range(ROWS)]})
    assert kinds(pings) == ["ms"]


def test_decimal_hours():
    times = [START + timedelta(minutes=15 * n) for n in range(ROWS)]
    hours = [str(10 + n / 4) for n in range(ROWS)]
    table = pl.DataFrame({"date": "2024-03-14", "hour": hours, "flow": VALUES})
    assert readings(table)["time"].to_list() == times


def test_half_hours_with_two_decimals_and_fractions_of_a_day():
    times = [START + timedelta(minutes=30 * n) for n in range(24)]
    hours = [10 + n / 2 for n in range(24)]
    table = pl.DataFrame({"year": 2024, "doy": 74, "flow": VALUES[:24]})
    for clock in (
        pl.Series("hour", [f"{hour:.2f}" for hour in hours]),
        pl.Series("doy", [f"{74 + hour / 24:.6f}" for hour in hours]),
    ):
        assert readings(table.with_columns(clock))["time"].to_list() == times


@pytest.mark.parametrize("spelling", ["%m/%d  %T", "%b %d %T", "%d.%m. %T", "%d %b %T"])
def test_an_hour_is_never_taken_for_a_missing_year(saved, spelling):
    path = saved("Date/Time,flow", f"{{t:{spelling}}},{{v}}")
    with pytest.raises(InputError, match=r"no date with a year.*Layout\.interval"):
        readings(path)
    assert readings(path, Layout(interval=3600))["value"].to_list() == VALUES


@pytest.mark.parametrize("piece", [400, 16_000_000])
def test_a_zone_in_a_column_of_its_own(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(text, "PIECE_LENGTH", piece)
    times = [
        datetime(2024, 10, 26, 22, tzinfo=UTC) + timedelta(minutes=20 * n) for n in range(ROWS)
    ]
    local = pl.Series(times).dt.convert_time_zone("Europe/Oslo").dt
    table = {"time": local.strftime("%F %R"), "tz": local.strftime("%Z"), "flow": VALUES}
    pl.DataFrame(table).write_csv(tmp_path / "log.csv")
    assert readings(tmp_path)["time", "device"].rows() == [(time, "device") for time in times]


@pytest.mark.parametrize(("heading", "spelling"), [("time_utc", "{t}"), ("time", "{t}Z")])
def test_a_column_of_zones_does_not_move_times_that_have_one(saved, heading, spelling):
    found = readings(saved(f"{heading},Time Zone,flow", spelling + ",JST,{v}"))
    assert found["time"][0] == START.replace(tzinfo=UTC)


def test_a_clock_under_an_odd_heading_can_be_named(saved):
    path = saved("date,stamp,flow", "{t:%F,%H%M},{v}")
    with pytest.raises(InputError, match=r"Layout\.time"):
        readings(path)
    assert readings(path, Layout(time="date,stamp"))["time"].to_list() == HOURS


def test_codes_versions_and_remarks_are_no_sensors(saved):
    top = "time,flow (l/s),flow source,flow uncert (%),Provisional,Town Code,app_ver,UTC offset,gap"
    path = saved(top, '{t},{v},2,8,1,17,6.01,-5,""')
    assert kinds(path) == ["flow (l/s)"]
    assert readings(path, Layout(value="Provisional"))["value"].to_list() == [1] * ROWS


def test_whole_numbers_among_marks_for_no_reading_are_a_sensor():
    bearings = ["XX" if n % 4 else str(n * 7) for n in range(ROWS)]
    found = readings(pl.DataFrame({"time": HOURS, "bearing": bearings}))
    assert found["value"].to_list() == [None if n % 4 else n * 7 for n in range(ROWS)]


def test_headings_that_are_broken_over_two_lines(saved):
    names = ["Air Temp", "Soil Temp", "Leaf Wet", "Sun Hours", "Gust Speed", "Rain Sum", "Dew Pt"]
    names += ["Snow Depth"]
    upper, lower = (",".join(line) for line in zip(*map(str.split, names), strict=True))
    assert kinds(saved(f",{upper}\ntime,{lower}", "{t}" + ",{v}" * len(names))) == names


@pytest.mark.parametrize("clocks", ["sunrise,sunset", "Sunrise time,Untergang"])
def test_a_sunrise_is_no_clock(saved, clocks):
    days = [datetime(2024, 3, 1) + timedelta(n) for n in range(20)]
    path = saved(f"date,{clocks},rain", "{t:%F},06:{n:02},18:{n:02},{v}", times=days)
    assert readings(path)["time"].to_list() == days


def test_qualifiers_and_labels_are_no_sensors():
    others = ["temp_qual", "QC", "ph flag", "F_Temp", "ph_status", "is_anomaly", "Attack", "QN_9"]
    sensed = ["Temp (°C)", "ph", "air_quality", "pump status", "sea anomaly"]
    marks = pl.Series([n % 3 // 2 for n in range(ROWS)])
    table = pl.DataFrame({"time": HOURS, **dict.fromkeys([*sensed, *others], marks)})
    table = table.with_columns(pl.Series(name, VALUES) for name in ("sea anomaly", "ground_truth"))
    assert kinds(table) == sensed


@pytest.mark.parametrize(
    ("files", "devices"),
    [
        (["sensor.hall.csv", "sensor.loft.csv"], ["sensor.hall", "sensor.loft"]),
        (["hall/data.csv", "loft/data.csv"], ["hall", "loft"]),
        (["a/x.csv", "a/y.csv", "b/x.csv"], ["a/x", "a/y", "b/x"]),
        (["x.csv", "x.txt"], ["x.csv", "x.txt"]),
    ],
)
def test_files_of_the_same_time_are_different_devices(saved, tmp_path, files, devices):
    for name in files:
        saved("time,flow", "{t},{v}", name=name)
    assert readings(tmp_path)["device"].unique(maintain_order=True).to_list() == devices


@pytest.mark.parametrize("pattern", ["{device}/{part}.csv", "{part}/{device}.csv"])
def test_a_devices_later_files_keep_its_name(saved, tmp_path, pattern):
    for device in ("hall", "loft"):
        for part, times in enumerate([HOURS[:24], HOURS[24:]]):
            saved(
                "time,flow", "{t},{v}", name=pattern.format(device=device, part=part), times=times
            )
    assert set(readings(tmp_path)["device"]) == {"hall", "loft"}


def test_many_values_for_one_time_are_refused_but_copies_are_not(saved):
    first = saved("time,device,flow", "{t},a,{v}", name="first.csv")
    with pytest.raises(InputError, match='"flow" of "a" has several values'):
        readings([first, saved("time,device,flow", "{t},a,-{v}")])
    assert (readings([first, first])["reason"] == "duplicate").sum() == ROWS
    coarse = saved("time,flow", "{t:%F},{v}")
    with pytest.raises(InputError, match=r"Layout\.interval"):
        readings(coarse)
    assert readings(coarse, Layout(interval=3600))["value"].to_list() == VALUES


@pytest.mark.parametrize("piece", [300, 302, 16_000_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_usual_encodings_need_no_option(saved, monkeypatch, encoding, piece):
    monkeypatch.setattr(text, "PIECE_LENGTH", piece)
    mark, word = "\ufeff" * (encoding == "utf-16-be"), "Küche €±µ" + "温上😀" * ("utf" in encoding)
    table = cells(saved(f"{mark}°C,room,label", f"{{v}},{word},{{c}}", encoding=encoding))
    assert (table.columns[0], table["room"].to_list()) == ("°C", [word] * ROWS)


def test_the_summary_says_how_to_name_another_encoding(saved):
    path = saved("time,поток", "{t},{v}", encoding="cp1251")
    assert "read as cp1252; `Dialect.encoding`" in " ".join(sensors.check(path).notes)
    assert readings(path, encoding="cp1251")["kind"][0] == "поток"


def test_arff(saved):
    top = "% Plugs, it's said\n@RELATION plugs\n\n@attribute 'mean size' REAL\n"
    top += "@ATTRIBUTE note string\n@attribute\tlabel{a,b}\n@data\n% first"
    table = cells(saved(top, r"{v}, 'it\'s, \"so\"?',{c}", "?,plain,?", name="plugs.arff"))
    assert table.columns == ["mean size", "note", "label"]
    assert table.rows()[-2:] == [("67.5", 'it\'s, "so"?', "b"), (None, "plain", None)]
    with pytest.raises(InputError, match="sparse ARFF"):
        cells(saved(top, "{{0 {v}, 2 {c}}}"))


@pytest.mark.parametrize("label", [3, "-1", "last", "column_3"])
def test_a_label_by_position(saved, label):
    table = cells(saved("", "{v},id{n},{c}"), label)
    assert (table.columns, len(table)) == (["column_1", "column_2", "column_3"], ROWS)
    assert cells(saved("size,id,class", "{v},id{n},{c}"), label).columns == ["size", "id", "class"]


def test_a_title_over_a_table_with_no_headings(saved):
    assert len(cells(saved("Plugs of March\n", "{v},{n},{c}"), "last")) == ROWS


def test_a_position_must_exist(saved):
    with pytest.raises(InputError, match="Count from 1 to 2"):
        cells(saved("", "{v},{c}"), 0)


def test_small_files_that_would_fill_memory_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["size", "label"])
        sheet.write("Z900000", 1)
    with xlsxwriter.Workbook(tmp_path / "repeats.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["label", *["words " * 5000] * 9000])
    (tmp_path / "empty.gz").write_bytes(gzip.compress(b"size,label\n1,a\n" + b"\n" * 30_000_000))
    for name, cause in {
        "stray.xlsx": "spans",
        "repeats.xlsx": "expands",
        "empty.gz": "leave",
    }.items():
        with pytest.raises(InputError, match=cause):
            cells(tmp_path / name)


@pytest.mark.parametrize(
    ("headings", "spelling"),
    [
        ("Y,M,D,H", "%Y,%-m,%-d,%-H"),
        ("year,m,d,clock", "%Y,%-m,%-d,%H:%M"),
        ("obs_year,obs_month,obs_day,obs_hour", "%Y,%m,%d,%H"),
        ("ano,mes,dia,hora", "%Y,%m,%d,%H"),
        ("Year_log,Day_log,Hour_Minute_log", "%Y,%-j,%-H%M"),
        ("年,月,日,時", "%Y,%m,%d,%H"),
        ("date,Hour LST", "%F,%-H"),
        ("date,Hours,Minutes,Seconds", "%F,%-H,%-M,%-S"),
        ("date,Hr:Min", "%F,%H:%M"),
        ("date,Time (local)", "%F,%H%M"),
        ("date,time", "%d:%m:%Y,%T"),
        ("date,time", "%F,%H:%M - %H:59"),
        ("period", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59"),
        ("time,weekday,Day of year (whole)", "%F %T,%w,%j"),
    ],
)
def test_more_ways_to_spread_a_time(saved, headings, spelling):
    found = readings(saved(f"{headings},flow", f"{{t:{spelling}}},{{v}}"))
    assert found["time", "value"].rows() == list(zip(HOURS, VALUES, strict=True))


@pytest.mark.parametrize("heading", ["HR", "He", "H", "Hours", "Day (kWh)"])
def test_a_daily_reading_is_no_part_of_the_time(saved, heading):
    days = [datetime(2024, 3, n) for n in range(1, 21)]
    found = readings(saved(f"date,{heading}", "{t:%F},{v}", times=days))
    assert found["time", "kind"].rows() == [(day, heading) for day in days]


def test_the_pace_settles_the_date_order_where_days_end_at_24(tmp_path):
    rows = [f"0{2 + n // 24}/05/2024,{n % 24 + 1}:00,{n}.5" for n in range(ROWS)]
    (path := tmp_path / "log.csv").write_text("\n".join(["date,time,flow", *rows]))
    hours = [datetime(2024, 5, 2, 1) + timedelta(hours=n) for n in range(ROWS)]
    assert readings(path)["time"].to_list() == hours


@pytest.mark.parametrize(
    ("top", "row", "hours"),
    [
        ("time_pst,flow", "{t},{v}", -8),
        ("Time (Z),flow", "{t},{v}", 0),
        ("Time (+0300),flow", "{t},{v}", 3),
        ("Time (UTC+5.5),flow", "{t},{v}", 5.5),
        ("Time (US/Hawaii),flow", "{t},{v}", -10),
        ("Time (Etc/GMT+5),flow", "{t},{v}", -5),
        ("Time (America/Port-au-Prince),flow", "{t},{v}", -4),
        ("date,Hour_UTC,flow", "{t:%F,%-H},{v}", 0),
        ("Date (JST),Time (JST),flow", "{t:%F,%H%M},{v}", 9),
        ("date,time,flow", "{t:%F,%H%M} UTC,{v}", 0),
        ("date time flow", "{t} EST {v}", -5),
    ],
)
def test_more_ways_to_name_a_zone(saved, top, row, hours):
    first = START.replace(tzinfo=UTC) - timedelta(hours=hours)
    assert readings(saved(top, row))["time", "kind", "value"].row(0) == (first, "flow", VALUES[0])


@pytest.mark.parametrize("top", ["date time flow", "time flow"])
def test_spaces_part_a_clock_from_its_half_of_the_day(saved, top):
    found = readings(saved(top, "{t:%F %I:%M %p} {v}"))
    assert found["time", "value"].rows() == list(zip(HOURS, VALUES, strict=True))


@pytest.mark.parametrize(
    "heading", ["Qflow", "ind", "Validity", "flow alarm", "Pump failure", "attacked", "Elevation"]
)
def test_more_columns_that_are_no_sensors(saved, heading):
    assert kinds(saved(f"time,flow,{heading}", "{t},{v},1")) == ["flow"]


def test_sensors_that_are_named_like_remarks_stay(saved):
    assert kinds(saved(",time,Q,altitude", "{n},{t},7,{v}")) == ["Q", "altitude"]


def test_a_second_line_of_headings_may_hold_numbers(saved):
    path = saved("time,soil,soil\n,10 cm,20 cm", "{t},{v},{v}")
    assert kinds(path) == ["soil 10 cm", "soil 20 cm"]


def test_a_dated_preamble_and_remarks_beside_the_first_row(saved):
    top = "since,height\n2001-05-01,12\n\ntime,flow,,remarks\n2024-03-14 09:00:00,19.5,,by hand"
    found = readings(saved(top, "{t},{v}"))
    assert found["kind", "value"].rows() == [("flow", v) for v in [19.5, *VALUES]]


@pytest.mark.parametrize("gap", ["\t", "  "])
def test_arff_with_no_commas(saved, gap):
    top = "@relation r\n@attribute size real\n@attribute note string\n@attribute label {a,b}\n@data"
    table = cells(saved(top, gap.join(["{v}", "'dry day'", "{c}"]), name="log.arff"))
    assert (len(table), table.row(0)) == (ROWS, ("20.5", "dry day", "a"))


def test_a_height_after_the_day_is_no_hour(saved):
    days = [datetime(2024, 3, n) for n in range(1, 4)]
    found = readings(saved("year,month,day,H", "{t:%Y,%m,%d},{v}", times=days))
    assert found["time", "kind"].rows() == [(day, "H") for day in days]


def test_a_number_in_a_narrow_preamble_is_no_data(saved):
    path = saved("Maker,Acme\nSerial,77\nLogged,flow,level,head,note", "{t},{v},{v},{v},dry")
    assert kinds(path) == ["flow", "level", "head"]
