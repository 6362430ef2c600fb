"""However a file is cut into pieces, `check` finds the readings that were written."""

import csv
import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import InputError, sensors
from reedbed._io import read
from reedbed._io.formats import text
from reedbed._io.infer import digest
from reedbed.files import Dialect, Layout

READING = ["time", "device", "kind", "value"]
BERLIN = ZoneInfo("Europe/Berlin")
STEPS = 240


@pytest.fixture(scope="module")
def model():
    return sensors.Screen()


def random_readings(rng):
    """Around the night when the clocks go back, with a kind and a device that may start late."""
    start = datetime(2024, 10, 26, 6, tzinfo=UTC)
    first_step = {"co2": rng.choice([0, STEPS - 30]), "west": rng.choice([0, STEPS // 2])}
    readings = [
        (start + timedelta(minutes=10 * step), device, kind, level + rng.randrange(1, 999) / 1000)
        for step in range(STEPS)
        for device in ("east", "north", "west")
        for kind, level in (("temperature", 20), ("co2", 600))
        if step >= max(first_step.get(kind, 0), first_step.get(device, 0))
    ]
    order = rng.choice([lambda r: r[0], lambda r: r[1], lambda r: -r[0].timestamp()])
    return sorted(readings, key=order)


def saved_at_random(rng, readings, folder):
    spelling = rng.choice(["%FT%T%:z", "%F %T", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p %Z"])
    name, is_long = rng.choice(["device", "Enhet"]), rng.random() < 0.4
    rows = {}
    for time, device, kind, value in readings:
        row = {"when": f"{time.astimezone(BERLIN):{spelling}}", name: device}
        cells = {"kind": kind, "value": value} if is_long else {kind: value}
        rows.setdefault((time, device, is_long and kind), row).update(cells)
    headings = ["when", name, *(["kind", "value"] if is_long else ["temperature", "co2"])]
    path = folder / f"readings.{rng.choice(['csv', 'csv', 'txt', 'jsonl', 'parquet'])}"
    if path.suffix == ".parquet":
        pl.DataFrame(list(rows.values()), infer_schema_length=None).write_parquet(path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows.values()))
    else:
        mark, separator = (",", ";") if path.suffix == ".txt" else (".", ",")
        with path.open("w", encoding=rng.choice(["utf-8", "utf-16"]), newline="") as file:
            lines = [
                [str(r.get(h, "")).replace(".", mark) for h in headings] for r in rows.values()
            ]
            csv.writer(file, delimiter=separator).writerows([headings, *lines, ["End of data"]])
    return path


def cut_small(monkeypatch, rng):
    monkeypatch.setattr(text, "PIECE_LENGTH", 2 * rng.randrange(700, 3000))
    monkeypatch.setattr(read, "PIECE_ROWS", rng.randrange(40, 200))
    monkeypatch.setattr(digest, "SAMPLE_ROWS", rng.choice([150, 50_000]))


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(40))
def test_streaming_reads_exactly_what_reading_whole_does(tmp_path, monkeypatch, model, seed):
    rng = random.Random(seed)
    readings = random_readings(rng)
    path = saved_at_random(rng, readings, tmp_path)
    options = {"model": model, "dialect": Dialect(timezone="Europe/Berlin"), "jobs": 1}
    uncut = sensors.check(path, **options).verdicts
    cut_small(monkeypatch, rng)
    whole = sensors.check(path, **options)
    streamed = sensors.check(path, output=tmp_path / "verdicts.parquet", **options)

    assert streamed.verdicts is None
    assert streamed.notes == whole.notes
    assert_frame_equal(pl.read_parquet(tmp_path / "verdicts.parquet"), whole.verdicts)
    for verdicts in (uncut, whole.verdicts):
        found = verdicts.drop_nulls("value").with_columns(
            pl.col("time").dt.convert_time_zone("UTC")
        )
        assert sorted(found[READING].rows()) == sorted(readings)


@pytest.fixture
def both_ways(tmp_path, monkeypatch, model):
    """Check some lines in one piece and streamed in many, and return what both find."""

    def check(lines, **options):
        path, output = tmp_path / "log.csv", tmp_path / "verdicts.parquet"
        path.write_text("\n".join(lines), "utf-8")
        whole = sensors.check(path, model=model, blanked=tmp_path / "a.csv", **options)
        monkeypatch.setattr(text, "PIECE_LENGTH", 800)
        cut = sensors.check(path, model=model, output=output, blanked=tmp_path / "b.csv", **options)
        assert cut.notes == whole.notes
        assert_frame_equal(pl.read_parquet(output), whole.verdicts)
        assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
        return whole.verdicts

    return check


def test_a_series_is_of_words_or_of_numbers_in_every_piece(both_ways):
    lines = ["time,device,kind,value"]
    lines += [f"{1_700_000_000 + n},hall,mode,{'heat' if n < 9 else 'NA'}" for n in range(150)]
    lines += [f"{1_700_000_000 + n},hall,flow,{'ERR' if n < 99 else 2.5}" for n in range(150)]
    assert both_ways(lines)["kind"].to_list() == ["flow"] * 150


def test_counted_times_go_on_for_each_device(both_ways):
    lines = ["mote,humidity", *(f"{mote},40.{n}" for mote in "ab" for n in range(300))]
    times = both_ways(lines, layout=Layout(interval=2))["time"].dt.epoch("s")
    assert times.to_list() == [*range(0, 600, 2)] * 2


def test_a_late_row_settles_the_date_order_and_the_decimal_mark(both_ways):
    days = [f"{day:02}/{month:02}/2024" for month in range(1, 13) for day in range(1, 13)]
    verdicts = both_ways(["date;flow", *(f"{day};1,250" for day in days), "13/12/2024;1,5"])
    assert verdicts["time", "value"].row(1) == (datetime(2024, 1, 2), 1.25)


def test_a_change_of_unit_is_refused_wherever_the_file_is_cut(tmp_path, monkeypatch, model):
    rows = (f"{1_700_000_000 + n},{'900 W' if n < 200 else '1.2 kW'}\n" for n in range(400))
    (tmp_path / "log.csv").write_text("time,power\n" + "".join(rows))
    monkeypatch.setattr(text, "PIECE_LENGTH", 800)
    with pytest.raises(InputError, match=r"row 202.*mixes the units"):
        sensors.check(tmp_path / "log.csv", model=model, output=tmp_path / "verdicts.csv")
