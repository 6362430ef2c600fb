"""The same record gives the same readings as a row of a file and as an MQTT payload."""

import csv
import json
import math
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from reedbed import InputError
from reedbed._conventions.names import AMBIGUOUS_NAMES, ROLE_NAMES
from reedbed._conventions.values import MISSING_WORDS
from reedbed._io.read import read_table
from reedbed._io.readings import read_readings
from reedbed.files import Dialect
from reedbed.gateway._pipeline.naming import Namer
from reedbed.gateway._pipeline.screener import Screener
from reedbed.gateway.payloads import UnreadableError, parse
from reedbed.sensors import Screen

ARRIVAL_NS = 1_780_000_000 * 10**9  # In 2026.
PATTERNS = [
    *("%FT%T", "%FT%T.%fZ", "%F %T.%f123+05:30", "%F %H:%M", "%F %H.%M", "%F", "%Y/%m/%d %T GMT"),
    *("%d.%m.%Y %T", "%d/%m/%Y %T", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%y %H:%M", "%d-%b-%y %T"),
    *("%a, %d %b %Y %T -0400", "%B %d, %Y at %I:%M%p", "%a %b %d %T %Y", "%T %d/%m/%Y"),
    *("%Y年%m月%d日 %T", "%F %T +0100 CET", "%Y%m%dT%H%M%SZ", "%Y%m%d%H", "%Y%m%d%H%M"),
    *("%Y%m%d%H%M%S", "{s}", "{s}.25", "{s}123", "{s}123456", "{s}123456789"),
    *("%F 24:00", "%F 25:00", "%F 10:61", "%Y-02-30 %T", "%d Smarch %Y", "%T"),
]
NO_SENSORS = ["id", "Probe ID", "msgId", "seq", "Serial Number", "row", "fw", "lat", "label"]


def spelt_time(rng, pattern):
    seconds = rng.randrange(10**9, 18 * 10**8)
    moment = datetime(1970, 1, 1) + timedelta(seconds=seconds, microseconds=rng.randrange(10**6))
    return moment.strftime(pattern).format(s=seconds)


def time_in_a_file(text, zone):
    try:
        times = read_table(pl.DataFrame({"t": [text]}), Dialect(timezone=zone)).times("t")
    except InputError:
        return None
    return times.dt.epoch("ns")[0], times.dtype.time_zone is not None


def time_in_a_payload(given, zone=None, arrival_ns=ARRIVAL_NS):
    payload = json.dumps({"time": given, "flow": 1}).encode()
    try:
        (reading,) = parse("site/a", payload, arrival_ns, zone and ZoneInfo(zone))
    except UnreadableError:
        return None
    return reading.stamp.ns, reading.stamp.is_zoned


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_time_is_read_alike_or_refused_by_both(pattern):
    rng = random.Random(pattern)
    for _ in range(12):
        text, zone = spelt_time(rng, pattern), rng.choice([None, "Asia/Tokyo"])
        given = int(text) if text.isdigit() and rng.random() < 0.5 else text
        assert time_in_a_payload(given, zone) == time_in_a_file(text, zone), text


def test_twelve_digits_are_a_date():
    wanted = int(datetime(2024, 3, 14, 10, tzinfo=UTC).timestamp()) * 10**9, False
    assert time_in_a_payload(202403141000) == time_in_a_file("202403141000", None) == wanted


def test_epoch_seconds_that_spell_a_date_are_told_by_their_arrival():
    now_ns = 2_024_031_410 * 10**9
    assert time_in_a_payload(2_024_031_410, arrival_ns=now_ns + 10**9) == (now_ns, True)


def random_record(rng):
    def key(role):
        usual = [name for name in ROLE_NAMES[role] if name not in {*AMBIGUOUS_NAMES, "sensor"}]
        return rng.choice([str, str.upper, str.title, "_{}".format])(rng.choice(usual))

    def value():
        return rng.choice(sorted(MISSING_WORDS - {""})).upper() if rng.random() < 0.3 else number()

    def number():
        return round(rng.uniform(-50, 50)) + 0.25

    record = {
        key("time"): spelt_time(rng, rng.choice(["%FT%TZ", "%d.%m.%Y %T", "%Y%m%d%H%M", "{s}"])),
        key("device"): rng.choice(["north", "attic_co2"]),
        **rng.choice([{}, {key("area"): "barn"}]),
        **rng.choice(
            [
                {key("kind"): "flow", key("value"): value()},
                {key("value"): number()},
                {"flow": value(), "Wind speed": number()},
            ]
        ),
        **{name: rng.randrange(100) for name in rng.sample(NO_SENSORS, 2)},
    }
    return dict(rng.sample(list(record.items()), len(record)))


@pytest.mark.parametrize("seed", range(10))
def test_a_record_gives_the_same_readings(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(20):
        record = random_record(rng)
        with (tmp_path / "record.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([record, record.values()])
        frame = read_readings(tmp_path / "record.csv").frame
        from_file = frame.with_columns(pl.col("time").dt.epoch("ns")).rows()

        screener, from_payload = Screener(Screen()), []
        for reading in parse("site/a", json.dumps(record).encode(), ARRIVAL_NS):
            explicit = reading._replace(is_explicit=True)  # Or a first missing value is left out.
            series = Namer(screener, {}, 10).series(explicit, "site/a", {})
            value = None if math.isnan(reading.value) else reading.value
            from_payload.append((reading.stamp.ns, *screener.screen.roster.names[series], value))
        assert from_payload == from_file, record
