"""InfluxDB line protocol: `measurement[,tag=text...] field=value[,...] [timestamp]`."""

import re
from collections.abc import Iterator

from reedbed.gateway.payloads._errors import UnreadableError, check_length, excerpt
from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import Reading
from reedbed.gateway.payloads._values import NUMBER, tagged

# Possessive repeats keep the time linear on text that only nearly matches.
_NAME = r"(?:[^\\,= ]|\\.)++"
_VALUE = rf'"(?:[^\\"]|\\.)*+"|true|false|t|f|({NUMBER}|nan)[iu]?'
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_FIELD = re.compile(rf"({_NAME})=(?:{_VALUE})(?=[, ]|$)", re.ASCII | re.IGNORECASE)
_LINE = re.compile(
    rf"(?P<measurement>(?:[^\\, ]|\\.)++)(?P<tags>(?:{_TAG.pattern})*+)"
    rf" +(?P<fields>{_FIELD.pattern}(?:,{_FIELD.pattern})*+)(?: +(?P<time>-?\d{{1,19}}))?",
    re.ASCII | re.IGNORECASE,
)
_ESCAPE = re.compile(r"\\([,= \\])")


def is_line_protocol(text: str) -> bool:
    return "=" in text and " " in text


def from_lines(message: Message, text: str) -> Iterator[Reading]:
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line and not line.startswith("#"):
            point = _LINE.fullmatch(line)
            if point is None:
                raise UnreadableError(f"line {number}, {excerpt(line)}, is not line protocol")
            yield from _from_point(message, point)


def _from_point(message: Message, point: re.Match[str]) -> Iterator[Reading]:
    tags = {_unescaped(key): _unescaped(text) for key, text in _TAG.findall(point["tags"])}
    device = tagged(_unescaped(point["measurement"]), tags)
    area = tags.get(message.rules.area_tag(tuple(tags)) or "")
    stamp = message.stamp(int(point["time"]) if point["time"] else None)
    for key, number in _FIELD.findall(point["fields"]):
        check_length(key)
        if number and message.rules.is_measured(key):
            field, unit = _unescaped(key), tags.get("unit")
            yield Reading(device, field, float(number), stamp, unit, area, origin=message.topic)


def _unescaped(name: str) -> str:
    return _ESCAPE.sub(r"\1", name)
