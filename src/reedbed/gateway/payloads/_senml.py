"""SenML packs in JSON (RFC 8428)."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from reedbed._conventions.times import SECOND
from reedbed.gateway.payloads._errors import UnreadableError, excerpt
from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import Reading
from reedbed.gateway.payloads._times import Stamp, stamp_at

VERSION = 10
RELATIVE_BELOW = 2**28  # Seconds; a smaller time counts from now (section 4.5.3).
BASE_DEFAULTS = {"bn": "", "bt": 0, "bu": "", "bv": 0, "bs": 0, "bver": VERSION}
TEXT_LABELS = frozenset({"bn", "bu", "n", "u"})
NUMBER_LABELS = frozenset({"bt", "bv", "bs", "bver", "v", "s", "t"})

# The last part of a name is a quantity if it is a word, and not a serial number in hexadecimal.
_DEVICE_AND_QUANTITY = re.compile(r"(.+)[/:](?![0-9a-f]{6,}$)([a-z][^/:]*)", re.IGNORECASE)


def is_pack(records: list[Any]) -> bool:
    return isinstance(records[0], dict) and (
        not BASE_DEFAULTS.keys().isdisjoint(records[0])
        or ("n" in records[0] and not {"v", "vs", "vb", "vd", "s"}.isdisjoint(records[0]))
    )


def from_pack(message: Message, records: list[Any]) -> Iterator[Reading]:
    base: dict[str, Any] = dict(BASE_DEFAULTS)
    for record in records:
        _check(record)
        base |= {label: record[label] for label in BASE_DEFAULTS if label in record}
        if base["bver"] > VERSION:
            raise UnreadableError(f"SenML version {base['bver']} is newer than {VERSION}")
        device, field = _split(base["bn"] + record.get("n", ""), message.topic)
        stamp = _stamp(_total(base["bt"], record.get("t", 0)), message.arrival)
        unit = record.get("u") or base["bu"] or None
        if "v" in record:
            value = float(_total(base["bv"], record["v"]))
            yield Reading(device, field, value, stamp, unit, origin=message.topic)
        if "s" in record:
            total = float(_total(base["bs"], record["s"]))
            yield Reading(device, f"{field}.sum", total, stamp, origin=message.topic)


def _check(record: Any) -> None:
    if not isinstance(record, dict):
        raise UnreadableError("a SenML record is not an object")
    for label, value in record.items():
        if label.endswith("_"):
            raise UnreadableError(f"unknown mandatory field {label[:40]} in a SenML record")
        if label in TEXT_LABELS and not isinstance(value, str):
            raise UnreadableError(f"the SenML field {label} is {excerpt(value)}, not text")
        if label in NUMBER_LABELS and type(value) not in (int, float):
            raise UnreadableError(f"the SenML field {label} is {excerpt(value)}, not a number")


def _total(base: float, part: float) -> Decimal:
    """Add as written, so that 0.1 + 0.2 does not look like a finer sensor than 0.3."""
    return Decimal(str(base)) + Decimal(str(part))


def _stamp(seconds: Decimal, arrival: Stamp) -> Stamp:
    if not seconds:
        return arrival
    return stamp_at(int(seconds * SECOND) + (arrival.ns if seconds < RELATIVE_BELOW else 0))


def _split(name: str, topic: str) -> tuple[str, str]:
    name = name.rstrip("/:")
    if found := _DEVICE_AND_QUANTITY.fullmatch(name):
        return found[1], found[2]
    if name.replace("_", "").isalpha():
        return topic, name
    return name or topic, "value"
