"""The Homie convention, versions 3 to 5: `homie/[5/]DEVICE/NODE/PROPERTY`.

Levels that begin with $ describe a device. They show which properties are no sensors: those that
can be set, and those that are not numbers.
"""

from typing import Any

from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import Reading, Sending
from reedbed.gateway.payloads._values import as_number, member, read_json

NUMBER_TYPES = ("integer", "float")
DEAD_STATES = ("lost", "disconnected")


def from_payload(message: Message, payload: bytes) -> list[Reading] | None:
    """None if the topic is not Homie's."""
    if "homie" not in message.levels:
        return None
    below = message.levels[message.levels.index("homie") + 1 :]
    owner, _, last = message.topic.rpartition("/")
    text, lifecycle = payload.decode(errors="replace"), message.lifecycle
    if last == "$state" and text in DEAD_STATES:
        lifecycle.deaths.append(owner)
    elif last == "$description" and payload:
        _learn_description(message, owner, read_json(payload))
    elif last in ("$settable", "$datatype") and text:
        is_no_sensor = text == "true" if last == "$settable" else text not in NUMBER_TYPES
        _learn(message, message.topic, is_no_sensor)
    if any(level.startswith("$") for level in below):
        return []
    if len(below) != 3 + (below[:1] == ["5"]):
        return None
    marks = (f"{message.topic}/{attribute}" for attribute in ("$settable", "$datatype"))
    is_sensor = message.rules.is_measured(last) and not any(map(lifecycle.known.get, marks))
    if not (is_sensor and text) or (value := as_number(text)) is None:
        return []
    return [Reading(owner, last, value, message.arrival, sending=Sending.ON_CHANGE)]


def _learn_description(message: Message, device: str, description: Any) -> None:
    """Version 5 describes a whole device in one document."""
    for node, about_node in _items(member(description, "nodes")):
        for name, about in _items(member(about_node, "properties")):
            topic = f"{device}/{node}/{name}"
            _learn(message, f"{topic}/$settable", member(about, "settable") is True)
            _learn(message, f"{topic}/$datatype", member(about, "datatype") not in NUMBER_TYPES)


def _learn(message: Message, attribute: str, is_no_sensor: bool) -> None:
    if is_no_sensor or attribute in message.lifecycle.known:
        message.lifecycle.learn(attribute, is_no_sensor)


def _items(found: Any) -> list[tuple[str, Any]]:
    return list(found.items()) if isinstance(found, dict) else []
