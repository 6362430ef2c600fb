"""Finding the numbers in a payload's text and JSON."""

import re
from collections.abc import Container, Iterator, Mapping
from math import nan
from typing import Any

import orjson

from reedbed._conventions.values import MISSING_WORDS
from reedbed.gateway import _limits as limits
from reedbed.gateway.payloads._errors import UnreadableError, check_length
from reedbed.gateway.payloads._message import Message

NUMBER = r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"

_NUMBER = re.compile(NUMBER, re.ASCII | re.IGNORECASE)
# Python and C print these into what is otherwise JSON.
_BARE_NON_FINITE = re.compile(rb"(?<=[:,\[ ])(-?(?:NaN|nan|Infinity|inf))(?= *[,}\]])")


def read_json(payload: bytes) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError as error:
        mended, changes = _BARE_NON_FINITE.subn(rb'"\1"', payload)
        if changes:
            return read_json(mended)
        raise UnreadableError(f"the JSON is not valid: {error}") from None


def as_number(value: Any) -> float | None:
    """The number in a JSON value: NaN if it is said to be missing, None if it is something else."""
    if isinstance(value, str):
        text = value.strip()
        if _NUMBER.fullmatch(text):
            return float(text)
        return nan if text.lower() in MISSING_WORDS else None
    if value is None:
        return nan
    return float(value) if type(value) in (int, float) else None


def numbers_in(
    message: Message, document: dict[str, Any], skip: Container[str | None] = ()
) -> Iterator[tuple[str, float]]:
    """Each measured number, by its dotted path. `skip` names keys of the outermost object."""
    for key, value in document.items():
        if key not in skip:
            yield from _numbers_under(message, key, key, value, depth=1)


def _numbers_under(
    message: Message, path: str, key: str, value: Any, depth: int
) -> Iterator[tuple[str, float]]:
    check_length(path)
    if value == "" or not message.rules.is_measured(key):  # Empty text is no reading.
        return
    if type(value) not in (dict, list):
        if (number := as_number(value)) is not None:
            yield path, number
        return
    if depth >= limits.NESTING:
        raise UnreadableError(f"the JSON is nested more than {limits.NESTING} deep")
    for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _numbers_under(message, f"{path}.{inner}", str(inner), item, depth + 1)


def member(document: Any, *keys: str) -> Any:
    """`document[keys[0]][keys[1]]...`, or None if the document has another shape."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def as_name(value: object) -> str | None:
    """Text or a whole number, as the name of a device, area, kind or unit."""
    return str(value).strip() or None if type(value) in (str, int) else None


def tagged(device: str, tags: Mapping[str, object]) -> str:
    """A device's name with all that tells it from its namesakes, whatever their order.

    >>> tagged("air", {"room": "hall", "floor": 2, "note": None})
    'air,floor=2,room=hall'
    """
    named = ((key, as_name(value)) for key, value in sorted(tags.items()))
    return ",".join([device, *(f"{key}={text}" for key, text in named if text)])
