"""Turns the broker's messages into readings that wait in their ticks.

Open ticks are kept here and not in the screen, so that a snapshot holds only readings whose
verdicts have been published.
"""

import logging
import zlib
from collections.abc import Iterator
from datetime import tzinfo
from math import inf

from reedbed.gateway._mqtt.session import Delivery
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.naming import Namer
from reedbed.gateway._pipeline.outputs import Outputs
from reedbed.gateway._pipeline.screener import Entry
from reedbed.gateway._state.recovery import State
from reedbed.gateway.payloads import Clock, Reading, Sending, UnreadableError
from reedbed.gateway.payloads._keys import KEY_RULES
from reedbed.gateway.payloads._legacy_keys import LEGACY_KEY_RULES
from reedbed.gateway.payloads._parse import parse_by
from reedbed.sensors._ticks import Tick, Ticks

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        ticks: Ticks[Entry],
        state: State,
        topics: Topics,
        namer: Namer,
        outputs: Outputs,
        zone: tzinfo | None,
    ) -> None:
        self._ticks = ticks
        self.deliveries = state.screener.last_delivery
        self._names = state.screener.screen.roster.names
        self._heartbeats = state.heartbeats
        self._topics = topics
        self._namer = namer
        self._outputs = outputs
        self._zone = zone
        self._rules = LEGACY_KEY_RULES if state.has_legacy_keys else KEY_RULES
        self._closed: list[Entry] = []
        self._last_times: dict[int, int] = {}  # By series.

    @property
    def first_unjudged(self) -> float:
        """The number of the earliest delivery with a reading in an open tick."""
        return next((tick.readings[0].delivery for tick in self._ticks.open.values()), inf)

    def take(self, delivery: Delivery, now: float, *, is_behind: bool) -> int:
        """Put a message's readings into their ticks, and return how many they are."""
        self.deliveries += 1
        if self._topics.is_own(delivery.topic):
            return 0
        self._outputs.counts.messages += 1
        receipt = _receipt(delivery)
        taken = 0
        untimed_areas = []
        for position, series, reading in self._named_readings(delivery):
            area, device, _ = self._names[series]
            time, clock = reading.stamp
            entry = Entry(
                series,
                time,
                reading.value,
                delivery.retained or reading.sending is not Sending.MEASURED,
                delivery.redelivered,
                receipt,
                self.deliveries,
                position,
                delivery.topic,
                reading.stamp.is_zoned,
            )
            self._gather(area, entry)
            taken += 1
            if clock is Clock.ARRIVAL:
                untimed_areas.append(area)
            if not delivery.retained and reading.sending is not Sending.ON_CHANGE:
                is_timely = not (is_behind and clock is Clock.ARRIVAL)
                self._heartbeats.record((area, device), reading.stamp, now, is_timely=is_timely)
        for area in untimed_areas:  # No other message will have this time.
            self._keep(self._ticks.close(area))
        return taken

    def take_closed(self, *, everything: bool) -> list[Entry]:
        """The readings of the ticks that have closed or expired, or else of all."""
        for area in list(self._ticks.open) if everything else self._ticks.expired_areas():
            self._keep(self._ticks.close(area))
        closed, self._closed = self._closed, []
        return closed

    def _gather(self, area: str | None, entry: Entry) -> None:
        tick = self._ticks.open.get(area)
        last_time = self._last_times.get(entry.series, -inf)
        if tick and entry.time < tick.time and entry.time <= last_time:
            self._closed.append(entry)  # A publisher sending again must not cut a newer tick short.
        else:
            self._last_times[entry.series] = entry.time
            self._keep(self._ticks.add(area, entry.time, [entry]))

    def _keep(self, closed: Tick[Entry] | None) -> None:
        if closed:
            self._closed += closed.readings

    def _named_readings(self, delivery: Delivery) -> Iterator[tuple[int, int, Reading]]:
        """Each reading with its position and series, in time order. Reject what cannot be used."""
        failure = None
        try:
            readings = parse_by(
                self._rules, delivery.topic, delivery.payload, delivery.arrival_ns, self._zone
            )
        except UnreadableError as error:
            readings, failure = [], error
        except Exception as error:  # Were it to stop us, it would come again at every start.
            log.exception("%s: reedbed has a bug; please report this", delivery.topic)
            readings, failure = [], UnreadableError(f"reedbed failed ({type(error).__name__})")
        in_topic = self._topics.names_in(delivery.topic)
        for position, reading in sorted(enumerate(readings), key=lambda pair: pair[1].stamp.ns):
            try:
                yield position, self._namer.series(reading, delivery.topic, in_topic), reading
            except UnreadableError as error:
                failure = error
        if failure:
            self._outputs.reject(delivery, str(failure))


def _receipt(delivery: Delivery) -> int:
    """A redelivery keeps its packet identifier [MQTT-4.4.0-1], its topic and its payload."""
    if not delivery.packet_id:
        return 0
    checksum = zlib.crc32(delivery.payload, zlib.crc32(delivery.topic.encode()))
    return checksum << 16 | delivery.packet_id
