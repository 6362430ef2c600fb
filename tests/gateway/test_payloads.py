import json
import random
from contextlib import suppress
from math import inf, isnan

import numpy as np
import pytest

from reedbed.gateway import _limits as limits
from reedbed.gateway.payloads import Sending, UnreadableError, parse
from reedbed.gateway.payloads._times import write_time, zone_named

NOW, NOON = "2026-05-01T12:00:30Z", "2026-05-01T12:00:00Z"
NOON_S = 1_777_636_800


def ns(text):
    return int(np.datetime64(text.removesuffix("Z"), "ns").astype(np.int64))


def read(topic, payload, zone=None, arrival=NOW):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return parse(topic, text.encode(), ns(arrival), zone and zone_named(zone))


def told(reading):
    time = write_time(reading.stamp.ns, reading.stamp.is_zoned)
    return reading.device, reading.field, None if isnan(reading.value) else reading.value, time


SHAPES = [
    ("zigbee2mqtt/hall/north", {"co2": 640, "linkquality": 9}, [("hall/north", "co2", 640, NOW)]),
    ("z2m/a", {"co2": 1, "linkquality": 9, "last_seen": NOON_S * 1000}, [("a", "co2", 1, NOON)]),
    ("zigbee2mqtt/a", {"contact": True, "action": None, "update": {"progress": 3}}, []),
    ("zigbee2mqtt/a/humidity", "55", [("a", "humidity", 55, NOW)]),
    ("zigbee2mqtt/a/set/brightness", "55", []),
    ("zigbee2mqtt/bridge/logging", "anything at all", []),
    (
        "tele/barn/SENSOR",
        {"Time": "2026-05-01T13:00:00", "DS18B20": {"Id": "0123", "Temperature": 4.5}},
        [("barn", "DS18B20.Temperature", 4.5, "2026-05-01T13:00:00")],
    ),
    (
        "barn/tele/SENSOR",
        {"Time": "1970-01-01T00:00:09", "ENERGY": {"Power": [3, 4]}},
        [("barn", "ENERGY.Power.0", 3, NOW), ("barn", "ENERGY.Power.1", 4, NOW)],
    ),
    ("home/tele/loft/a/SENSOR", {"Lux": 3}, [("home/loft/a", "Lux", 3, NOW)]),
    (
        "tele/hub/SENSOR",
        {"ZbReceived": {"0x1": {"Power": 3, "Endpoint": 1}, "0x2": {"Power": 4, "Endpoint": 2}}},
        [("hub/0x1", "Power", 3, NOW), ("hub/0x2,endpoint=2", "Power", 4, NOW)],
    ),
    (
        "telegraf",
        {"name": "air", "tags": {"z": "1", "a": "x"}, "fields": {"t": 2}, "timestamp": NOON_S},
        [("air,a=x,z=1", "t", 2, NOON)],
    ),
    (
        "telegraf",
        {"metrics": [{"name": "air", "tags": {"n": n}, "fields": {"t": 2}} for n in "ab"]},
        [("air,n=a", "t", 2, NOW), ("air,n=b", "t", 2, NOW)],
    ),
    (
        "rtl_433/pi/events",
        {"model": "TH", "id": 5, "channel": "A", "battery_ok": 1, "freq": 433.9, "humidity": 60},
        [("TH/5,channel=A", "humidity", 60, NOW)],
    ),
    ("rtl_433/pi/devices/TH/A/5/battery_ok", "1", []),
    ("tele/barn/STATE", {"Heap": 25, "LoadAvg": 19}, []),
    ("well/sensor/level/state", "nan", [("well", "level", None, NOW)]),
    ("well/binary_sensor/lid/state", "ON", []),
    ("homeassistant/sensor/loft_co2/state", '"7"', [("sensor.loft_co2", "state", 7, NOW)]),
    ("homeassistant/sensor/washer/state", "rinsing", []),
    ("homeassistant/sensor/reedbed_loft_co2/state", "7", []),
    ("homeassistant/light/desk/brightness", "180", []),
    ("homeassistant/sensor/x/config", {"expire_after": 60}, []),
    ("shellies/plug-1/relay/0/power", "12.5", [("plug-1", "relay.0.power", 12.5, NOW)]),
    (
        "oven/status/switch:0",
        {"id": 0, "output": True, "temperature": {"tC": 30, "tF": 86}},
        [("oven", "switch:0.temperature.tC", 30, NOW)],
    ),
    (
        "oven/events/rpc",
        {"method": "NotifyStatus", "params": {"ts": NOON_S + 0.25, "em:0": {"freq": 50}}},
        [("oven", "em:0.freq", 50, "2026-05-01T12:00:00.250Z")],
    ),
    (
        "v3/farm/devices/a/up",
        {
            "end_device_ids": {"device_id": "a"},
            "received_at": "2026-05-01T12:00:00.000000007Z",
            "uplink_message": {"f_cnt": 3, "decoded_payload": {"depth": 2}},
        },
        [("farm/a", "depth", 2, "2026-05-01T12:00:00.000000007Z")],
    ),
    (
        "application/1/device/0a/event/up",
        {"time": NOON, "deviceInfo": {"devEui": "0a"}, "dr": 5, "object": {"depth": 2}},
        [("0a", "depth", 2, NOON)],
    ),
    (
        "lines",
        f'# note\nair,z=1,a=x\\ y t=1e1,on=T,say="u=3, \\"v\\"",n=-4i {NOON_S}000000000\nair t=2',
        [("air,a=x y,z=1", "t", 10, NOON), ("air,a=x y,z=1", "n", -4, NOON), ("air", "t", 2, NOW)],
    ),
    (
        "pack",
        [{"bn": "urn:dev:mac:00ff:", "bv": 0.1, "n": "temp", "v": 0.2, "t": -30}, {"vs": "ok"}],
        [("urn:dev:mac:00ff", "temp", 0.3, NOON)],
    ),
    ("pack", [{"n": "/3303/0/5700", "v": 1, "t": NOON_S}], [("/3303/0/5700", "value", 1, NOON)]),
    ("pack", [{"n": "meter/gas", "bs": 10, "s": 2}], [("meter", "gas.sum", 12, NOW)]),
    (
        "zigbee2mqtt/set",
        {"time": NOON, "device": "d", "kind": "rssi", "value": None, "flag": 9, "score": 1},
        [("d", "rssi", None, NOON)],
    ),
    ("x", {"deviceId": "d", "ts": NOON_S, "Temp": "21.5", "seq": 4}, [("d", "Temp", 21.5, NOON)]),
    ("x", {"device": "d", "kind": None, "value": 1}, [("d", "value", 1, NOW)]),
    ("x", {"type": "ph", "value": 7, "HUMID": 2}, [("x", "ph", 7, NOW), ("x", "HUMID", 2, NOW)]),
    ("x", {"model": "TH", "id": 7, "rain": 2}, [("TH/7", "rain", 2, NOW)]),
    ("x", {"id": "0b1e8c1a-0000-4000-8000-000000000001", "rain": 2}, [("x", "rain", 2, NOW)]),
    (
        "x",
        [{"device": "a", "t": 1}, {"device": "b", "t": 2}],
        [("a", "t", 1, NOW), ("b", "t", 2, NOW)],
    ),
    ("x", '{"t": NaN, "u": -Infinity, "ts": 1200}', [("x", "t", None, NOW), ("x", "u", -inf, NOW)]),
    ("home/attic/temperature", "\ufeff 21.5 °C\r\n\0", [("home/attic", "temperature", 21.5, NOW)]),
    ("x", {"meter": 5123, "host": "pi", "error": ""}, [("x,host=pi", "meter", 5123, NOW)]),
    (
        "x",
        {"room": 21.5, "station": {"t": 3}},
        [("x", "room", 21.5, NOW), ("x", "station.t", 3, NOW)],
    ),
    ("x", {"date": "2026-05-01", "location": [59.9, 10.7], "t": 1}, [("x", "t", 1, NOW)]),
    ("x", {"ts": 20260501, "t": 1}, [("x", "t", 1, NOW)]),
    ("probe/17", "3", [("probe/17", "value", 3, NOW)]),
    ("home/door", "open", []),
    *(("hall/climate/a/fan", text, []) for text in ("heat", "fan only", "1.2.3", "255,0,0", NOON)),
    ("well/sensor/wifi_signal_db/state", "-61", []),
    (
        "tele/plug/SENSOR",
        {"Epoch": NOON_S, "ENERGY": {"Yesterday": 1.1, "YesterdayTariff": [1, 0], "Power": 9}},
        [("plug", "ENERGY.Power", 9, NOW)],
    ),
    (
        "zigbee2mqtt/a",
        {"rgb_color": [9, 0, 0], "max_temperature": 30, "motionSensitivity": 2, "minerals": 4},
        [("a", "minerals", 4, NOW)],
    ),
    ("home/attic/temperature", "", []),
]


@pytest.mark.parametrize(("topic", "payload", "expected"), SHAPES)
def test_each_shape_gives_its_readings(topic, payload, expected):
    assert [told(reading) for reading in read(topic, payload)] == expected


def test_every_collected_example_gives_its_readings(data):
    lines = (data / "payloads" / "payloads.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [case for case in map(json.loads, lines) if case["topic"]]
    assert len(cases) > 30
    for case in cases:
        arguments = case["topic"], case["payload"], case.get("timezone"), case["received"]
        if "error" in case or "no decoder" in case.get("note", ""):
            with pytest.raises(UnreadableError, match=case.get("error", "decoder")):
                read(*arguments)
            continue
        for reading, wanted in zip(read(*arguments), case["expected"], strict=True):
            device, field, value, _ = told(reading)
            device = reading.former[0] if reading.former else device  # They give the short name.
            name = (device, field) if wanted["device"] else (None, f"{device}/{field}")
            assert name == (wanted["device"], wanted["field"])
            assert (value, reading.unit) == (wanted["value"], wanted["unit"])
            assert reading.stamp.ns == ns(wanted["time"])


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ('{"t": 1', "JSON is not valid"),
        ("21,5", "not a number"),
        ("1,021.5 hPa", "not a number"),
        ("air t=1\nair t=", "line 2"),
        ({"time": "yesterday", "t": 1}, "is not a time"),
        ({"time": "01/02/2024 10:00", "t": 1}, "day first or month first"),
        ({"time": "2024-01-01" + " " * 200_000 + "x", "t": 1}, "is not a time"),
        ({"time": [2024], "t": 1}, "neither text nor a number"),
        ({"time": "9999-01-01T00:00:00Z", "t": 1}, "outside the years"),
        ({"time": 1e300, "t": 1}, "outside the years"),
        ({"device": "d", "kind": "t", "value": "warm"}, "not a number"),
        ({"device": "d", "kind": "door", "value": True}, "not a number"),
        ([{"n": "a", "v": 1, "must_": 1}], "mandatory field must_"),
        ([{"n": "a", "v": 1, "bver": 11}], "version 11"),
        ([{"n": "a", "v": "1"}], "not a number"),
        ({"deviceInfo": {"devEui": "0a"}, "data": "AA=="}, "decoder"),
        pytest.param("1" * (limits.PAYLOAD_BYTES + 1), "bytes long", id="large"),
        pytest.param('{"a":' * 20 + "1" + "}" * 20, "nested", id="deep"),
        pytest.param([{"bn": "n" * 9999, "v": 1}], "name is over", id="long name"),
        pytest.param("[" * 100_000, "JSON is not valid", id="bottomless"),
        pytest.param({"a": [0] * (limits.READINGS_A_MESSAGE + 1)}, "readings", id="many"),
        pytest.param("a b=" + "1" * 200_000 + "x", "line protocol", id="nearly a line"),
    ],
)
def test_what_cannot_be_read_says_why(payload, cause):
    with pytest.raises(UnreadableError, match=cause) as raised:
        read("site/a", payload)
    assert len(str(raised.value)) < 200


def test_a_topic_too_deep_to_republish_is_refused():
    with pytest.raises(UnreadableError, match="levels"):
        read("a/" * 199 + "t", "1")


def test_sources_that_resend_are_marked():
    sent = [("zigbee2mqtt/a", {"t": 1}), ("ha/sensor/a/state", "1"), ("a/sensor/t/state", "1")]
    sendings = [read(*message)[0].sending for message in sent]
    assert sendings == [Sending.CACHED, Sending.ON_CHANGE, Sending.MEASURED]


@pytest.mark.parametrize("instant", ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"])
def test_the_repeated_hour_is_placed_by_arrival(instant):
    (reading,) = read("x", {"time": "2026-10-25T02:30:00", "t": 1}, "Europe/Oslo", instant)
    assert reading.stamp.ns == ns(instant)


def spoilt(value, chance):
    """The same JSON with some parts replaced by values of other types."""
    if chance.random() < 0.15:
        return chance.choice(
            [None, True, -1, 1e308, 2**63, "", "x", "\u0661", [], [[]], {}, {"": {}}]
        )
    if isinstance(value, dict):
        return {key: spoilt(item, chance) for key, item in value.items()}
    return [spoilt(item, chance) for item in value] if isinstance(value, list) else value


def test_spoilt_payloads_give_sound_readings_or_a_cause():
    chance = random.Random(0)
    for _ in range(20_000):
        topic, payload, _ = chance.choice(SHAPES)
        text = payload if isinstance(payload, str) else json.dumps(spoilt(payload, chance))
        mangled = bytearray(text.encode())
        if mangled and chance.random() < 0.5:
            mangled[chance.randrange(len(mangled))] = chance.choice(b'09e-"\\ ,=\n\xff')
        topic = chance.choice([topic, chance.choice(SHAPES)[0]])
        with suppress(UnreadableError):
            for reading in parse(topic, bytes(mangled), ns(NOW), zone_named("Europe/Oslo")):
                assert tuple(map(type, reading[:3])) == (str, str, float)
                assert write_time(reading.stamp.ns)
