"""Sparkplug B: Protocol Buffers on `spBv1.0/GROUP/TYPE/NODE[/DEVICE]`.

A birth lists a node's or device's metrics with their types and aliases. Data may then give only an
alias, and only what has changed. A death is the sole sign that the sender has gone.
"""

import re
from functools import cache
from math import nan
from typing import Any

from reedbed.gateway.payloads._errors import UnreadableError, check_length
from reedbed.gateway.payloads._message import Message
from reedbed.gateway.payloads._reading import Reading, Sending

NAMESPACE = "spBv1.0"
SESSION = "bdSeq"  # The metric that pairs a node's death with its birth.
SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # By data type. These travel as unsigned numbers.
LAST_NUMBER_TYPE = 10  # Double. After it come booleans, text, dates and structures.
NO_SENSORS = re.compile(rf"{SESSION}$|(?:Node Control|Device Control|Properties)/")

# The fields of the specification's schema that matter here. Others are skipped.
_SCHEMA = {
    "Metric": {
        "name": (1, "string"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_null": (7, "bool"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
    },
    "Payload": {"timestamp": (1, "uint64"), "metrics": (2, "Metric")},
}


def from_payload(message: Message, payload: bytes) -> list[Reading] | None:
    """None if the topic is not Sparkplug's, or a bridge has made JSON of the payload."""
    if message.levels[0] != NAMESPACE:
        return None
    if "STATE" in message.levels[1:2] or message.levels[2:3] in (["NCMD"], ["DCMD"]):
        return []
    if len(message.levels) not in (4, 5) or payload.startswith(b"{"):
        return None
    _, group, kind, *names = message.levels
    device, decoded = "/".join([group, *names]), _decoded(payload)
    key, lifecycle = f"{NAMESPACE}/{device}", message.lifecycle
    if kind.endswith("BIRTH"):
        lifecycle.learn(key, _birth(decoded))
    birth = lifecycle.known.get(key) or {"session": None, "names": {}, "types": {}}
    if kind.endswith("DEATH"):
        # The will of an earlier connection may come after the next birth.
        if None in (sessions := {_session(decoded), birth["session"]}) or len(sessions) == 1:
            lifecycle.deaths.append(device)
        return []
    readings = []
    for metric in decoded.metrics:
        name = _name(metric) or birth["names"].get(str(metric.alias))
        if name is None:
            raise UnreadableError(f"the alias {metric.alias} is in no birth: ask for a rebirth")
        value = _number(metric, metric.datatype or birth["types"].get(name, 0))
        is_sensor = message.rules.is_measured(name.rpartition("/")[2])
        if value is not None and is_sensor and not NO_SENSORS.match(name):
            stamp = message.stamp(metric.timestamp or decoded.timestamp or None)
            readings.append(Reading(device, name, value, stamp, sending=Sending.ON_CHANGE))
    return readings


def _name(metric: Any) -> str:
    if not isinstance(name := metric.name, str):  # protobuf gives bytes that are not UTF-8 as such.
        raise UnreadableError("a metric's name is not UTF-8 text")
    check_length(name)
    return name


def _birth(decoded: Any) -> dict[str, Any]:
    named = {name: metric for metric in decoded.metrics if (name := _name(metric))}
    return {
        "session": _session(decoded),
        "names": {str(one.alias): name for name, one in named.items() if one.HasField("alias")},
        "types": {name: metric.datatype for name, metric in named.items()},
    }


def _session(decoded: Any) -> int | None:
    found = (one.long_value or one.int_value for one in decoded.metrics if one.name == SESSION)
    return next(found, None)


def _number(metric: Any, datatype: int) -> float | None:
    if datatype > LAST_NUMBER_TYPE:
        return None
    if metric.is_null:
        return nan
    if metric.HasField("float_value"):
        return float(f"{metric.float_value:.7g}")  # Or 21.3 would be 21.299999237060547.
    if metric.HasField("double_value"):
        return float(metric.double_value)
    if not (metric.HasField("int_value") or metric.HasField("long_value")):
        return None
    whole = metric.int_value or metric.long_value
    if bits := SIGNED_BITS.get(datatype):
        whole = (whole + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return float(whole)


def _decoded(payload: bytes) -> Any:
    try:
        from google.protobuf.message import DecodeError
    except ImportError:
        raise UnreadableError('Sparkplug B needs the extra: pip install ".[sparkplug]"') from None
    try:
        return _payload_class().FromString(payload)
    except DecodeError, UnicodeDecodeError:
        raise UnreadableError("the payload is not Sparkplug B") from None


@cache
def _payload_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file, field = descriptor_pb2.FileDescriptorProto(name="b"), descriptor_pb2.FieldDescriptorProto
    for title, fields in _SCHEMA.items():
        add = file.message_type.add(name=title).field.add
        for name, (number, kind) in fields.items():
            if kind in _SCHEMA:
                add(name=name, number=number, type_name=kind, label=field.LABEL_REPEATED)
            else:
                add(name=name, number=number, type=f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))
