"""Which series a message belongs to, and the habits of real firmware. Payloads are invented."""

import random
from pathlib import Path
from shutil import copytree

import polars as pl
import pytest

from reedbed import sensors
from tests.gateway.rig import faulty, names, site

pytestmark = pytest.mark.needs("mosquitto")

STORED = Path(__file__).parents[1] / "stored"


def uplink(application):
    ids = {"device_id": "soil", "application_ids": {"application_id": application}}
    return {"end_device_ids": ids, "uplink_message": {"decoded_payload": {"t": 1}}}


def zigbee_bridged(endpoint):
    return {"ZbReceived": {"0x4A": {"Power": 1, "Endpoint": endpoint}}}


TWINS = [
    [(f"tele/{room}/probe/SENSOR", {"DS18B20": {"Temperature": 1}}) for room in "ab"],
    [("tele/hub/SENSOR", zigbee_bridged(endpoint)) for endpoint in (1, 2)],
    [(f"v3/{name}/devices/soil/up", uplink(name)) for name in "ab"],
    [(f"v3/farm@{tenant}/devices/soil/up", uplink("farm")) for tenant in "ab"],
    [("telegraf", {"name": "air", "tags": {"n": tag}, "fields": {"t": 1}}) for tag in "ab"],
    [("rtl_433/events", {"model": "TH", "id": 5, "channel": n, "t": 1}) for n in (1, 3)],
    [(f"{base}/kitchen", {"t": 1}) for base in ("zigbee2mqtt", "zigbee2mqtt2")],
    [(f"{house}/ha/sensor/co2/state", "1") for house in "ab"],
    [(f"plant/{line}/data", {"device": "pump", "t": 1}) for line in "ab"],
    [(f"telegraf/{host}", "air,room=hall t=1") for host in "ab"],
    [(f"senml/{pond}", [{"n": "probe/ph", "v": 7}]) for pond in "ab"],
]


def test_senders_that_differ_in_anything_stay_apart_across_restarts(watching, peer):
    messages = [message for twins in TWINS for message in twins]
    for run, order in enumerate([messages, messages[::-1]], start=1):
        with watching("#"):
            for message in order:
                peer.send(*message)
            found = names(peer.verdicts(run * len(messages)))
    first, second = found[: len(messages)], found[len(messages) :]
    assert len(set(first)) == len(messages)
    assert second == first[::-1]


def test_series_stored_under_their_former_names_carry_on(watching, peer, tmp_path):
    """0.1.0 heard 100 of each of these messages, the last 20 into its journal."""
    copytree(STORED / "0.1.0-names", tmp_path / "state")
    messages = [
        ("tele/kitchen/probe/SENSOR", {"DS18B20": {"Temperature": 20.1}}),
        ("v3/farm@ttn/devices/soil/up", uplink("farm") | {"uplink_message": decoded(20.2)}),
        ("telegraf/air", {"name": "air", "tags": {"room": "hall"}, "fields": {"t": 20.3}}),
        ("rtl_433/events", {"model": "TH", "id": 5, "channel": 1, "temperature_C": 20.4}),
        ("site/x", {"station": "s1", "site": "hq", "t": 20.5}),
        ("tele/freezer/probe/SENSOR", {"DS18B20": {"Temperature": 20.6}}),  # A namesake.
    ]
    time_keys = ["Time", "received_at", "timestamp", "time", "time", "Time"]
    for run in (1, 2):
        with watching("#") as statuses:
            for (topic, payload), key in zip(messages, time_keys, strict=True):
                peer.send(topic, payload | {key: 1_780_000_000 + 60 * (99 + run)})
            verdicts = sorted(peer.verdicts(6 * run)[-6:], key=lambda one: one["value"])
        assert names(verdicts) == [
            (None, "kitchen/probe", "DS18B20.Temperature"),
            (None, "farm@ttn/soil", "t"),
            ("hall", "air,room=hall", "t"),
            (None, "TH/5,channel=1", "temperature_C"),
            ("hq", "s1", "t"),
            (None, "freezer/probe", "DS18B20.Temperature"),
        ]
        assert [one["reason"] == "learning" for one in verdicts] == [False] * 5 + [True]
        assert statuses[-1].series == 6
    assert peer.payloads("reedbed/health/soil") == [b""]  # Nothing stays under the former name.


def decoded(value):
    return {"decoded_payload": {"t": value}}


def test_patterns_and_tables_of_areas_still_name_devices_by_their_short_names(watching, peer):
    table = pl.DataFrame({"device": ["soil"], "area": ["orchard"]})
    with watching(["tele/{area}/{device}/SENSOR/#", "v3/#"], areas=table):
        peer.send("tele/kitchen/probe/SENSOR", {"Lux": 1})
        peer.send("v3/farm/devices/soil/up", uplink("farm"))
        peer.send("tele/hall/meter/SENSOR/raw", {"channel": 2, "t": 1})
        found = names(peer.verdicts(3))
    assert found == [
        ("kitchen", "probe", "Lux"),
        ("orchard", "farm/soil", "t"),
        ("hall", "meter,channel=2", "t"),
    ]


def test_null_is_missing_only_once_there_has_been_a_value(watching, peer):
    with watching("#") as statuses:
        for power in (None, 12, None):
            peer.send("zigbee2mqtt/plug", {"power": power, "child_lock": None})
        peer.send("site/own", {"device": "d", "kind": "k", "value": None})
        verdicts = peer.verdicts(3)
    found = [(verdict["kind"], verdict["reason"]) for verdict in verdicts]
    assert found == [("power", "learning"), ("power", "missing"), ("k", "missing")]
    assert statuses[-1].series == 2


def test_cached_values_show_a_freeze_and_a_lasting_step_but_no_more(watching, peer):
    chance, held, readings = random.Random(0), {}, list(site(900, devices=1))
    with watching("zigbee2mqtt/{area}/{device}", accept_after=600):
        for tick, reading in enumerate(readings):
            if not held or chance.random() < 0.2:
                held = reading  # A sound sensor, amid messages about something else.
            values = {
                "sound": held["value"],
                "frozen": readings[min(tick, 500)]["value"],
                "stepped": reading["value"] if tick < 500 else 35.0,
            }
            for name, value in values.items():
                payload = {"last_seen": reading["time"], "temperature": value}
                peer.send(f"zigbee2mqtt/{name}/{name}", payload)
        verdicts = pl.DataFrame(peer.verdicts(2700), infer_schema_length=None).sort("time")
    reasons = dict(verdicts.group_by("device").agg("reason").iter_rows())
    assert "stuck" not in reasons["sound"]
    assert set(reasons["frozen"][600:]) == {"stuck"}
    assert reasons["stepped"][502] != "ok"
    assert set(reasons["stepped"][520:]) == {"new level", "ok"}


@pytest.mark.parametrize("method", ["auto", "area-context"])
def test_long_dead_series_make_way_and_the_rest_carry_on(watching, peer, tmp_path, method):
    model = tmp_path / "model.npz"
    sensors.fit(pl.DataFrame(site(600, devices=6)), output=model, method=method)
    later = faulty(site(150, devices=6, first_tick=100_000), range(140, 150), "hall-5")
    later = [reading for reading in later if reading["device"] not in ("hall-0", "hall-3")]
    newcomers = [later[399] | {"device": name, "area": "loft"} for name in "abc"]
    with watching(model=model, max_series=6):
        peer.send_readings(later[:400] + newcomers)
        peer.verdicts(402)
    with watching(model=model, max_series=6) as statuses:
        peer.send_readings(later[400:])
        verdicts = peer.verdicts(602)
    assert [one["topic"] for one in peer.documents("reedbed/rejects", count=1)] == ["site/c"]
    assert statuses[-1].series == 6
    assert (verdicts[-45]["flag"], verdicts[-2]["flag"], verdicts[-1]["credible"]) == (1, 1, False)
