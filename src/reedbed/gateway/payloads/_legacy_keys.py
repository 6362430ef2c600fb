"""What keys meant to reedbed 0.1.0. They lead from a message to its series in a folder from then.

They are part of the stored format: do not change them.
"""

import re
from functools import lru_cache

from reedbed.gateway.payloads._keys import KeyRules, RoleKeys

_AREAS = ("area", "room", "zone", "location")
_NAMES = {
    "time": ("time", "timestamp", "ts", "datetime", "lastseen", "measuredat", "receivedat"),
    "value": ("value", "state"),
    "device": ("device", "deviceid", "sensorid", "devicename", "entityid", "sensor", "node"),
    "kind": ("kind", "quantity", "metric", "measurement", "type", "name"),
    "area": _AREAS,
    "unit": ("unit", "unitofmeasurement", "units"),
}
_NOT_MEASURED = re.compile(
    r"(message|msg|device|sensor|node|packet|client|gateway|station|user)?id|uuid|mac|serial"
    r"|serialnumber|address|channel|endpoint|port|fport|fcnt|seq|sequence|version|fw|firmware"
    r"|model|name|device|linkquality|lqi|rssi|snr|wifi|uptime|uptimesec|elapsed|timestamp|time|ts"
    r"|lastseen|unit|qos|action.*|update.*|color.*|.+(calibration|precision|timeout|setpoint)"
)


def _folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=32)
def _role_keys(keys: tuple[str, ...]) -> RoleKeys:
    given = {_folded(key): key for key in keys}
    return RoleKeys(*(next(filter(None, map(given.get, usual)), None) for usual in _NAMES.values()))


def _area_tag(tags: tuple[str, ...]) -> str | None:
    return next((name for name in _AREAS if name in tags), None)


@lru_cache(maxsize=1024)
def _is_measured(key: str) -> bool:
    return not (re.search(r"(_id|[a-z_]I[dD])$", key) or _NOT_MEASURED.fullmatch(_folded(key)))


LEGACY_KEY_RULES = KeyRules(_role_keys, _area_tag, _is_measured, no_names=())
