"""JSON and bare numbers that follow nobody's convention."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from reedbed.gateway.payloads._errors import UnreadableError, excerpt
from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import UNNAMED_FIELDS, Reading
from reedbed.gateway.payloads._values import (
    NUMBER,
    as_name,
    as_number,
    numbers_in,
    tagged,
)

# These are shared by several sensors, so they name none, but may be all that tells two apart.
_TAG_KEYS = frozenset({"channel", "endpoint", "subtype", "host", "mac", "tag"})
_RADIO_KEYS = ("protocol", "subtype", "freq", "freq1", "freq2", "noise", "battery_ok", "button")
_NUMBER_WITH_UNIT = re.compile(rf"({NUMBER})(?:\s*([%°]\w?)|\s+([^\W\d][\w/]{{0,8}}))", re.I)
_MISWRITTEN_NUMBER = re.compile(r"[+-]?\d+(?:,\d{3})*(?:[.,]\d+)?\s*[^\d\s]*")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.I)


def is_own_format(document: dict[str, Any]) -> bool:
    """Whether this has the shape of reedbed's own output, which means the same on any topic."""
    return "kind" in document and "value" in document and "device" in document


def may_be_own_format(payload: bytes) -> bool:
    return b'"kind"' in payload and b'"value"' in payload and b'"device"' in payload


def from_object(message: Message, document: dict[str, Any]) -> Iterator[Reading]:
    """Read the one reading that `kind` and `value` give, or else every number by its key."""
    keys = message.rules.role_keys(tuple(document))
    given: Callable[[Any], Any] = document.get
    stamp = message.stamp(given(keys.time))
    named = as_name(given(keys.device)) or _own_id(document)
    short = named or message.topic
    area, unit, kind = (
        as_name(given(keys.area)),
        as_name(given(keys.unit)),
        as_name(given(keys.kind)),
    )
    if is_pair := (keys.kind, keys.value) == ("kind", "value"):
        if (value := as_number(document["value"])) is None:
            raise UnreadableError(f"the value {excerpt(document['value'])} is not a number")
        if is_own_format(document):
            yield Reading(short, kind or "value", value, stamp, unit, area, is_explicit=True)
            return
    device, origin = tagged(short, _tags(document)), message.topic if named else ""
    no_names = message.rules.no_names
    names = [key for key in (keys.device, keys.area) if type(given(key)) not in no_names]
    measured = {"value": document["value"]} if is_pair else document
    skipped = (keys.time, "tags", *names, *(_RADIO_KEYS if _is_rtl_433(message, document) else ()))
    for key, value in numbers_in(message, measured, skipped):
        is_value = key == keys.value
        field = kind or ("state" if key.lower() == "state" else "value") if is_value else key
        former = None if device == short else (short, field)
        own_unit = unit if is_value else None
        yield Reading(device, field, value, stamp, own_unit, area, origin=origin, former=former)


def _tags(document: dict[str, Any]) -> dict[str, Any]:
    tags = {key: value for key, value in document.items() if key.lower() in _TAG_KEYS}
    return tags | document["tags"] if isinstance(document.get("tags"), dict) else tags


def _is_rtl_433(message: Message, document: dict[str, Any]) -> bool:
    return "model" in document and ("mic" in document or "rtl_433" in message.topic)


def _own_id(document: dict[str, Any]) -> str | None:
    """A bare `id` names the device, unless it looks as if it names the message."""
    given = document.get("id")
    if isinstance(given, str):
        return None if _UUID.fullmatch(given) else as_name(given)
    model = as_name(document.get("model"))
    return f"{model}/{given}" if model and as_name(given) else None


def from_text(message: Message, text: str) -> Iterator[Reading]:
    """Read a bare number, whose topic ends in the name of the quantity or of the device."""
    value, unit = as_number(text), None
    if value is None and (found := _NUMBER_WITH_UNIT.fullmatch(text)):
        value, unit = float(found[1]), found[2] or found[3]
    device, _, field = message.topic.rpartition("/")
    if not message.rules.is_measured(field) or (field in _RADIO_KEYS and "rtl_433" in device):
        return
    if value is None:
        if _MISWRITTEN_NUMBER.fullmatch(text):
            raise UnreadableError(f"{excerpt(text)} is not a number such as 21.5 or 21.5 °C")
        return  # Ordinary text: a mode, a version, an address.
    if not (device and field[:1].isalpha()):
        device, field = message.topic, "value"
    elif field.lower() in UNNAMED_FIELDS:
        field = field.lower()
    yield Reading(device, field, value, message.arrival, unit)
