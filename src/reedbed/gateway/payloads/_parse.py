"""Telling a payload's format from its first byte and its topic, and handing it to that reader."""

from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import Any

from reedbed.gateway import _limits as limits
from reedbed.gateway.payloads import _homie as homie
from reedbed.gateway.payloads import _influx as influx
from reedbed.gateway.payloads import _plain as plain
from reedbed.gateway.payloads import _senml as senml
from reedbed.gateway.payloads import _sparkplug as sparkplug
from reedbed.gateway.payloads import _vendors as vendors
from reedbed.gateway.payloads._errors import UnreadableError, check_length
from reedbed.gateway.payloads._keys import KEY_RULES, KeyRules
from reedbed.gateway.payloads._lifecycle import Lifecycle
from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import Reading
from reedbed.gateway.payloads._times import Clock, Stamp
from reedbed.gateway.payloads._values import read_json

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
PADDING = b" \t\r\n\0"  # Firmware often sends a C string's terminator.


def parse(topic: str, payload: bytes, arrival_ns: int, zone: tzinfo | None = None) -> list[Reading]:
    """Read one message as the gateway does, but with no memory of a Sparkplug or Homie birth.

    Args:
        topic: The topic that it was published on.
        payload: Its bytes.
        arrival_ns: When it came, in nanoseconds since 1970. Readings with no time get this one.
        zone: The zone of times that name none.

    Returns:
        Its readings, in the payload's order. Commands, settings and the like hold none.

    Raises:
        UnreadableError: The payload is in no known format, or is past a limit.

    Example:
        >>> from reedbed.gateway.payloads import parse
        >>> [reading[:3] for reading in parse("zigbee2mqtt/loft", b'{"humidity": 71}', 0)]
        [('loft', 'humidity', 71.0)]
    """
    return parse_by(KEY_RULES, Lifecycle(), topic, payload, arrival_ns, zone)


def parse_by(
    rules: KeyRules,
    lifecycle: Lifecycle,
    topic: str,
    payload: bytes,
    arrival_ns: int,
    zone: tzinfo | None,
    time_format: str | None = None,
) -> list[Reading]:
    levels = topic.split("/")
    if len(topic) > limits.TOPIC_LENGTH or len(levels) > limits.TOPIC_LEVELS:
        raise UnreadableError(
            f"the topic has over {limits.TOPIC_LENGTH} characters or {limits.TOPIC_LEVELS} levels"
        )
    if not plain.may_be_own_format(payload) and vendors.holds_no_readings(topic):
        return []
    if len(payload) > limits.PAYLOAD_BYTES:
        raise UnreadableError(f"the payload is over {limits.PAYLOAD_BYTES:,} bytes long")
    arrival = Stamp(arrival_ns, Clock.ARRIVAL)
    message = Message(topic, levels, arrival, zone, rules, lifecycle, time_format)
    found: Iterable[Reading] | None = sparkplug.from_payload(message, payload)
    if found is None:
        found = _from_payload(message, payload.removeprefix(BYTE_ORDER_MARK).strip(PADDING))
    return list(_within_limits(found))


def _within_limits(readings: Iterable[Reading]) -> Iterator[Reading]:
    """Checked as they come, since one long base name can be copied into thousands of readings."""
    for count, reading in enumerate(readings, start=1):
        if count > limits.READINGS_A_MESSAGE:
            raise UnreadableError(f"the message holds over {limits.READINGS_A_MESSAGE:,} readings")
        check_length(reading.device)
        check_length(reading.field)
        yield reading


def _from_payload(message: Message, payload: bytes) -> Iterable[Reading]:
    found = homie.from_payload(message, payload)
    if found is not None and not plain.may_be_own_format(payload):
        return found
    if payload.startswith(b"{"):
        return _from_object(message, read_json(payload))
    if payload.startswith(b"["):
        return _from_array(message, read_json(payload))
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        raise UnreadableError("the payload is not UTF-8 text: have it sent as JSON") from None
    if text.startswith('"') and text.endswith('"'):
        text = text[1:-1]
    return _from_text(message, text) if text else ()  # An empty payload clears a retained one.


def _from_object(message: Message, document: dict[str, Any]) -> Iterable[Reading]:
    if plain.is_own_format(document):
        return plain.from_object(message, document)
    for reader in vendors.OBJECT_READERS:
        if (found := reader(message, document)) is not None:
            return found
    return plain.from_object(message, document)


def _from_array(message: Message, items: list[Any]) -> Iterator[Reading]:
    if items and senml.is_pack(items):
        yield from senml.from_pack(message, items)
    elif all(isinstance(item, dict) for item in items):
        for item in items:
            yield from _from_object(message, item)
    else:
        yield from plain.from_object(message, {message.levels[-1]: items})


def _from_text(message: Message, text: str) -> Iterable[Reading]:
    for reader in vendors.TEXT_READERS:
        if (found := reader(message, text)) is not None:
            return found
    if influx.is_line_protocol(text):
        return influx.from_lines(message, text)
    return plain.from_text(message, text)
