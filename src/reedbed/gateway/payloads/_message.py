"""What a payload parser is given."""

from datetime import tzinfo
from typing import NamedTuple

from reedbed.gateway.payloads._keys import KeyRules
from reedbed.gateway.payloads._lifecycle import Lifecycle
from reedbed.gateway.payloads._times import Stamp, read_time


class Message(NamedTuple):
    topic: str
    levels: list[str]
    arrival: Stamp
    zone: tzinfo | None
    rules: KeyRules
    lifecycle: Lifecycle
    time_format: str | None

    def stamp(self, given: object) -> Stamp:
        """The time that the payload gives, or else the time of arrival."""
        return read_time(given, self.arrival, self.zone, self.time_format)
