"""The conventions of particular firmware and servers.

Each reader returns None for a message that is not its own, and otherwise its readings, if any.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from reedbed.gateway.payloads._errors import UnreadableError
from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import Reading, Sending
from reedbed.gateway.payloads._times import CLOCK_SET_AFTER, Stamp
from reedbed.gateway.payloads._values import as_name, as_number, member, numbers_in, tagged

MaybeReadings = Iterable[Reading] | None

OWN_ENTITIES = "reedbed_"  # How those begin that a gateway gives to Home Assistant.

_HOME_ASSISTANT_BASE = r"(?:.*/)?(?:ha|hass|hassio|home[-_]?assistant|[^/]*statestream)"
_NO_READINGS = re.compile(
    r"zigbee2mqtt[^/]*/(?:bridge/.*|.*/[sg]et/.*)"
    r"|.*/(?:set|get|cmd|command|availability|LWT|debug|announce)"
    r"|(?:.*/)?cmnd/.*|(?:.*/)?(?:tele|stat)/(?:.*/)?(?:STATE|RESULT|INFO\d|STATUS\d*|POWER\d*)"
    r"|(?:tasmota/discovery|esphome/discover)/.*|shellies/[^/]+/info|rtl_433/[^/]+/states"
    rf"|{_HOME_ASSISTANT_BASE}/.*/config"
    r"|v3/[^/]+/devices/[^/]+/(?!up$).*|application/[^/]+/device/[^/]+/(?!event/up$).*"
)
_STATESTREAM = re.compile(
    rf"{_HOME_ASSISTANT_BASE}/((?:binary_|input_)?(?:sensor|number|boolean|select|text)|climate"
    r"|weather|humidifier|water_heater|light|switch|cover|fan|lock|media_player|person|sun|zone"
    r"|device_tracker|automation|script|scene|button|update)/([^/]+)/([^/]+)"
)
_STATESTREAM_FIELDS = frozenset({"state", "current_temperature", "current_humidity"})
_ESPHOME = re.compile(r"(.+)/(sensor|binary_sensor|text_sensor|switch|select)/([^/]+)/state")
_SHELLY_COMPONENT = re.compile(r"[a-z0-9]+:\d+")
_SHELLY_UNITS = {"tC": "C", "rh": "%", "apower": "W", "voltage": "V", "current": "A", "freq": "Hz"}
_SHELLY_REPEATS = re.compile(r"(?:^|\.)(?:tF|by_minute|minute_ts|timer_\w+)(?:\.|$)")


@lru_cache(maxsize=4096)
def holds_no_readings(topic: str) -> bool:
    """Whether this is a topic of commands, presence, logs or discovery."""
    return _NO_READINGS.fullmatch(topic) is not None


def _bare(
    message: Message, text: str, device: str, field: str, sending: Sending, origin: str = ""
) -> MaybeReadings:
    value = as_number(text)
    if value is None or not message.rules.is_measured(field):
        return ()
    return [Reading(device, field, value, message.arrival, sending=sending, origin=origin)]


def _statestream(message: Message, text: str) -> MaybeReadings:
    if not (found := _STATESTREAM.fullmatch(message.topic)):
        return None
    domain, entity, field = found.groups()
    is_numeric = domain in ("sensor", "number", "input_number") or field != "state"
    if not (is_numeric and field in _STATESTREAM_FIELDS) or entity.startswith(OWN_ENTITIES):
        return ()
    base = "/".join(message.levels[:-3])
    return _bare(message, text, f"{domain}.{entity}", field, Sending.ON_CHANGE, base)


def _esphome(message: Message, text: str) -> MaybeReadings:
    if not (found := _ESPHOME.fullmatch(message.topic)):
        return None
    node, component, field = found.groups()
    return _bare(message, text, node, field, Sending.MEASURED) if component == "sensor" else ()


def _zigbee_attribute(message: Message, text: str) -> MaybeReadings:
    match message.levels:
        case [base, *device, field] if device and base.startswith("zigbee2mqtt"):
            return _bare(message, text, "/".join(device), field, Sending.CACHED, base)
    return None


def _shelly_first_generation(message: Message, text: str) -> MaybeReadings:
    match message.levels:
        case ["shellies", device, "sensor", *field] | ["shellies", device, *field] if field:
            return _bare(message, text, device, ".".join(field), Sending.CACHED)
    return None


def _zigbee(message: Message, document: dict[str, Any]) -> MaybeReadings:
    base, _, device = message.topic.partition("/")
    if not (device and (base.startswith("zigbee2mqtt") or "linkquality" in document)):
        return None
    stamp = message.stamp(document.get("last_seen"))
    return (
        Reading(device, field, value, stamp, sending=Sending.CACHED, origin=base)
        for field, value in numbers_in(message, document)
    )


def _tasmota(message: Message, document: dict[str, Any]) -> MaybeReadings:
    *path, last = message.levels
    if last != "SENSOR" or not (names := [level for level in path if level != "tele"]):
        return None
    stamp = message.stamp(document.get("Time"))
    if stamp.ns < CLOCK_SET_AFTER:  # It counts from 1970 until it has found the time.
        stamp = message.arrival
    return _tasmota_readings(message, names, document, stamp)


def _tasmota_readings(
    message: Message, names: list[str], document: dict[str, Any], stamp: Stamp
) -> Iterator[Reading]:
    device, bridged = "/".join(names), document.get("ZbReceived")
    for address, report in bridged.items() if isinstance(bridged, dict) else ():
        endpoint = member(report, "Endpoint")
        name = tagged(f"{device}/{address}", {} if endpoint == 1 else {"endpoint": endpoint})
        for field, value in numbers_in(message, report) if isinstance(report, dict) else ():
            yield Reading(name, field, value, stamp, former=(f"{names[-1]}/{address}", field))
    units = {"Temperature": document.get("TempUnit"), "Pressure": document.get("PressureUnit")}
    for field, value in numbers_in(message, document, skip={"ZbReceived"}):
        unit = as_name(units.get(field.rpartition(".")[2]))
        yield Reading(device, field, value, stamp, unit, former=(names[-1], field))


def _shelly(message: Message, document: dict[str, Any]) -> MaybeReadings:
    match message.levels, document:
        case [*device, "status", component], _ if device and _SHELLY_COMPONENT.fullmatch(component):
            return _shelly_readings(
                message, "/".join(device), {component: document}, message.arrival
            )
        case [_, *_, "status", "sys" | "wifi" | "mqtt" | "cloud" | "ble" | "ws"], _:
            return ()
        case [*device, "events", "rpc"], {"method": str(method), "params": dict(changes)} if device:
            if not method.endswith("Status"):
                return ()
            return _shelly_readings(
                message, "/".join(device), changes, message.stamp(changes.get("ts"))
            )
    return None


def _shelly_readings(
    message: Message, device: str, status: dict[str, Any], stamp: Stamp
) -> Iterator[Reading]:
    components = {key: part for key, part in status.items() if _SHELLY_COMPONENT.fullmatch(key)}
    for field, value in numbers_in(message, components):
        if not _SHELLY_REPEATS.search(field):
            unit = _SHELLY_UNITS.get(field.rpartition(".")[2])
            yield Reading(device, field, value, stamp, unit, sending=Sending.ON_CHANGE)


def _telegraf(message: Message, document: dict[str, Any]) -> MaybeReadings:
    """Its JSON names a series as line protocol does."""
    match document:
        case {"name": str(name), "fields": dict(fields), "tags": dict(tags)}:
            device, stamp = tagged(name, tags), message.stamp(document.get("timestamp"))
            area = as_name(tags.get(message.rules.area_tag(tuple(tags))))
            unit, topic = as_name(tags.get("unit")), message.topic
            return (
                Reading(device, key, value, stamp, unit, area, origin=topic, former=former)
                for key, value in numbers_in(message, fields)
                for former in [(topic, f"fields.{key}")]
            )
        case {"metrics": [{"name": str(), "fields": dict(), "tags": dict()}, *_] as batch}:
            return (reading for metric in batch for reading in _telegraf(message, metric) or ())
    return None


def _things_stack(message: Message, document: dict[str, Any]) -> MaybeReadings:
    if not (device := as_name(member(document, "end_device_ids", "device_id"))):
        return None
    uplink = document.get("uplink_message")
    decoded, raw = member(uplink, "decoded_payload"), member(uplink, "frm_payload")
    readings = _uplink(message, device, decoded, raw, message.stamp(document.get("received_at")))
    application = as_name(member(document, "end_device_ids", "application_ids", "application_id"))
    match message.levels:
        case [*_, "v3", with_tenant, "devices", _, "up"]:
            application = with_tenant
    name = f"{application}/{device}" if application else device
    return (one._replace(device=name, former=(device, one.field)) for one in readings)


def _chirpstack(message: Message, document: dict[str, Any]) -> MaybeReadings:
    if not (device := as_name(member(document, "deviceInfo", "devEui"))):
        return None
    stamp = message.stamp(document.get("time"))
    return _uplink(message, device, document.get("object"), document.get("data"), stamp)


def _uplink(
    message: Message, device: str, decoded: object, raw: object, stamp: Stamp
) -> Iterable[Reading]:
    if isinstance(decoded, dict):
        return (
            Reading(device, field, value, stamp) for field, value in numbers_in(message, decoded)
        )
    if raw:
        raise UnreadableError("the uplink is not decoded: set a payload decoder on the server")
    return ()


TEXT_READERS: tuple[Callable[[Message, str], MaybeReadings], ...] = (
    _statestream,
    _zigbee_attribute,
    _shelly_first_generation,
    _esphome,
)
OBJECT_READERS: tuple[Callable[[Message, dict[str, Any]], MaybeReadings], ...] = (
    _things_stack,
    _chirpstack,
    _telegraf,
    _tasmota,
    _shelly,
    _zigbee,
)
