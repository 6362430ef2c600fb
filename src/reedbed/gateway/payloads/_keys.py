"""What the keys of a payload mean, by the names that head a table's columns."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from reedbed._conventions import names
from reedbed.gateway.payloads._reading import UNNAMED_FIELDS

_NAMES = {
    role: [names.folded(name) for name in usual if name not in names.AMBIGUOUS_NAMES]
    for role, usual in names.ROLE_NAMES.items()
}
_NAMES["kind"].append("name")  # In a table this names the device, as a message's topic does.


class RoleKeys(NamedTuple):
    """The key that holds each thing said about a reading, if any does."""

    time: str | None
    value: str | None
    device: str | None
    kind: str | None
    area: str | None
    unit: str | None


class KeyRules(NamedTuple):
    """All that decides which series a payload's keys give."""

    role_keys: Callable[[tuple[str, ...]], RoleKeys]
    area_tag: Callable[[tuple[str, ...]], str | None]
    is_measured: Callable[[str], bool]
    no_names: tuple[type, ...]  # Under a device's or an area's key, these types hold readings.


@lru_cache(maxsize=32)  # A site sends the same few shapes over and over.
def _role_keys(keys: tuple[str, ...]) -> RoleKeys:
    free = {names.folded(key): key for key in keys}
    found = {
        role: next((free.pop(name) for name in usual if name in free), None)
        for role, usual in _NAMES.items()
    }
    is_one_of_several = not found["kind"] and any(map(names.may_be_sensor, free.values()))
    if is_one_of_several and str(found["value"]).lower() not in UNNAMED_FIELDS:
        found["value"] = None  # As in a wide table, the key names a quantity.
    return RoleKeys(**found)


@lru_cache(maxsize=1024)
def _is_measured(key: str) -> bool:
    return names.may_be_sensor(key) and not names.is_housekeeping(key)


# As in a table, "room": 21.5 is that room's reading.
KEY_RULES = KeyRules(
    _role_keys, lambda tags: _role_keys(tags).area, _is_measured, (float, dict, list)
)
