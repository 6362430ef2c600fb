"""From one MQTT message to its readings. Nothing here does I/O."""

from reedbed.gateway.payloads._errors import UnreadableError
from reedbed.gateway.payloads._parse import parse
from reedbed.gateway.payloads._reading import Reading, Sending
from reedbed.gateway.payloads._times import Clock, Stamp

__all__ = ["Clock", "Reading", "Sending", "Stamp", "UnreadableError", "parse"]
