"""Finding the numbers in a payload's text and JSON."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from math import nan
from typing import Any

import orjson

from reedbed.gateway import _limits as limits
from reedbed.gateway.payloads._errors import UnreadableError, check_length

NO_VALUE = frozenset({"nan", "-nan", "none", "null", "unavailable", "unknown", "n/a", "na"})
NUMBER = r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"

# Identifiers, counters of messages, radio diagnostics and settings, in `plain_key` form.
_NOT_MEASURED = re.compile(
    r"(message|msg|device|sensor|node|packet|client|gateway|station|user)?id|uuid|mac|serial"
    r"|serialnumber|address|channel|endpoint|port|fport|fcnt|seq|sequence|version|fw|firmware"
    r"|model|name|device|linkquality|lqi|rssi|snr|wifi|uptime|uptimesec|elapsed|timestamp|time|ts"
    r"|lastseen|unit|qos|action.*|update.*|color.*|.+(calibration|precision|timeout|setpoint)"
)
_IDENTIFIER = re.compile(r"(?:_id|[a-z_]I[dD])$")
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


def plain_key(key: str) -> str:
    """One spelling for deviceId, device_id and Device-ID."""
    return key.lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=1024)
def is_measured(key: str) -> bool:
    return not (_IDENTIFIER.search(key) or _NOT_MEASURED.fullmatch(plain_key(key)))


def as_number(value: object) -> float | None:
    """The number in a JSON value: NaN if it is said to be missing, None if it is something else."""
    if isinstance(value, str):
        text = value.strip()
        if _NUMBER.fullmatch(text):
            return float(text)
        return nan if text.lower() in NO_VALUE else None
    if value is None:
        return nan
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def numbers_in(document: dict[str, Any], skip: Container[str] = ()) -> Iterator[tuple[str, float]]:
    """Each measured number, by its dotted path. `skip` names keys of the outermost object."""
    for key, value in document.items():
        if key not in skip:
            yield from _numbers_under(key, key, value, depth=1)


def _numbers_under(path: str, key: str, value: Any, depth: int) -> Iterator[tuple[str, float]]:
    check_length(path)
    if not is_measured(key):
        return
    if not isinstance(value, dict | list):
        if (number := as_number(value)) is not None:
            yield path, number
        return
    if depth >= limits.NESTING:
        raise UnreadableError(f"the JSON is nested more than {limits.NESTING} deep")
    for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _numbers_under(f"{path}.{inner}", str(inner), item, depth + 1)


def member(document: Any, *keys: str) -> Any:
    """`document[keys[0]][keys[1]]...`, or None if the document has another shape."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def as_name(value: object) -> str | None:
    """Text or a whole number, as the name of a device, area, kind or unit."""
    return str(value).strip() or None if type(value) in (str, int) else None
