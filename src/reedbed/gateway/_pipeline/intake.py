"""Turns the broker's messages into readings that wait in their ticks, and those into steps.

Open ticks are kept here and not in the screen, so that a snapshot holds only readings whose
verdicts have been published.
"""

import logging
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import cache, partial
from math import inf

from reedbed.gateway import _limits as limits
from reedbed.gateway._mqtt.session import Delivery
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.entry import Beat, Entry
from reedbed.gateway._pipeline.naming import Namer, NoRoomError
from reedbed.gateway._pipeline.outputs import Outputs
from reedbed.gateway._pipeline.silence import DeviceKey
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.state import State
from reedbed.gateway.payloads import Clock, Reading, Sending, UnreadableError
from reedbed.gateway.payloads._keys import KEY_RULES
from reedbed.gateway.payloads._legacy_keys import LEGACY_KEY_RULES
from reedbed.gateway.payloads._lifecycle import Lifecycle
from reedbed.gateway.payloads._parse import parse_by
from reedbed.sensors._method import NEVER
from reedbed.sensors._ticks import Tick, Ticks

log = logging.getLogger(__name__)

Named = list[tuple[int, int, Reading]]  # Each reading's position and series, in time order.


class Intake:
    def __init__(
        self,
        ticks: Ticks[Entry],
        state: State,
        topics: Topics,
        namer: Namer,
        outputs: Outputs,
        zone: tzinfo | None,
        time_format: str | None,
    ) -> None:
        self.deliveries = state.screener.receipts.last_delivery
        self._ticks = ticks
        self._state = state
        self._topics = topics
        self._namer = namer
        self._outputs = outputs
        self._times = zone, time_format
        self._closed: list[Entry] = []
        self._last_times: dict[int, int] = {}  # By series.
        self._note_last_times()
        self._oldest = NEVER  # No series was last seen before this.

    @property
    def first_unjudged(self) -> float:
        """The number of the earliest delivery with a reading in an open tick."""
        return next((tick.readings[0].delivery for tick in self._ticks.open.values()), inf)

    def take(self, delivery: Delivery, run: Callable[[Step], None], *, is_behind: bool) -> int:
        """Put a message's readings into their ticks, and return how many they are.

        A step that cannot wait is given to `run`: a device has died, or series must make way.
        """
        self.deliveries += 1
        if self._topics.is_own(delivery.topic):
            return 0
        self._outputs.counts.messages += 1
        readings = self._parsed(delivery)
        if self._state.lifecycle.deaths:
            run(self.next_step(everything=True, silenced=self._take_deaths()))
        named, failure = self._named(delivery, readings)
        if isinstance(failure, NoRoomError) and self._make_room(delivery, readings, run):
            named, failure = self._named(delivery, readings)
        if failure:
            self._outputs.reject(delivery, str(failure))
        names, receipt = self._state.screener.screen.roster.names, _receipt(delivery)
        untimed_areas = []
        for position, series, reading in named:
            entry = Entry(
                series,
                reading.stamp.ns,
                reading.value,
                delivery.retained or reading.sending is not Sending.MEASURED,
                delivery.redelivered,
                receipt,
                self.deliveries,
                position,
                delivery.arrival_ns,
                reading.stamp.is_zoned,
                _beat(delivery, reading, is_behind),
                delivery.topic,
            )
            self._gather(names[series].area, entry)
            if reading.stamp.clock is Clock.ARRIVAL:
                untimed_areas.append(names[series].area)
        for area in untimed_areas:  # No other message will have this time.
            self._keep(self._ticks.close(area))
        return len(named)

    def next_step(self, *, everything: bool = False, silenced: Sequence[DeviceKey] = ()) -> Step:
        """With the readings of the ticks that have closed or expired, or else of all."""
        for area in list(self._ticks.open) if everything else self._ticks.expired_areas():
            self._keep(self._ticks.close(area))
        screener, lifecycle = self._state.screener, self._state.lifecycle
        enrolled = screener.screen.roster.names[len(screener.series) :]
        step = Step(self._namer.claims, enrolled, self._closed, silenced, None, lifecycle.news)
        self._namer.claims, self._closed, lifecycle.news = [], [], {}
        if enrolled:
            self._oldest = NEVER
        return step

    def _take_deaths(self) -> list[DeviceKey]:
        under = tuple(f"{name}/" for name in self._state.lifecycle.deaths)
        self._state.lifecycle.deaths.clear()
        devices = self._state.screener.screen.roster.devices
        return [(area, device) for area, device in devices if f"{device}/".startswith(under)]

    def _gather(self, area: str | None, entry: Entry) -> None:
        tick = self._ticks.open.get(area)
        last_time = self._last_times.get(entry.series, -inf)
        if tick and entry.time < tick.time and entry.time <= last_time:
            self._closed.append(entry)  # A publisher sending again must not cut a newer tick short.
            return
        self._last_times[entry.series] = entry.time
        self._keep(self._ticks.add(area, entry.time, [entry]))

    def _keep(self, closed: Tick[Entry] | None) -> None:
        if closed:
            self._closed += closed.readings

    def _note_last_times(self) -> None:
        clocks = enumerate(series.clock for series in self._state.screener.series)
        self._last_times = {number: one.stamp for number, one in clocks if one.stamp != NEVER}

    def _parsed(self, delivery: Delivery) -> list[Reading]:
        try:
            return parse_by(KEY_RULES, self._state.lifecycle, *delivery[:3], *self._times)
        except UnreadableError as error:
            self._outputs.reject(delivery, str(error))
        except Exception as error:  # Were it to stop us, it would come again at every start.
            log.exception("%s: reedbed has a bug; please report this", delivery.topic)
            self._outputs.reject(delivery, f"reedbed failed ({type(error).__name__})")
        return []

    def _as_it_was(self, delivery: Delivery) -> list[Reading]:
        with suppress(UnreadableError):
            return parse_by(LEGACY_KEY_RULES, Lifecycle(), *delivery[:3], *self._times)
        return []

    def _named(
        self, delivery: Delivery, readings: list[Reading]
    ) -> tuple[Named, UnreadableError | None]:
        named, failure, screener = [], None, self._state.screener
        in_topic = self._topics.names_in(delivery.topic)
        may_inherit = self._state.has_legacy_keys and len(screener.origins) < len(screener.series)
        as_it_was = cache(partial(self._as_it_was, delivery)) if may_inherit else list
        for position, reading in sorted(enumerate(readings), key=lambda pair: pair[1].stamp.ns):
            try:
                series = self._namer.series(reading, delivery.topic, in_topic, as_it_was)
            except UnreadableError as error:
                failure = error
                continue
            if series is not None:
                named.append((position, series, reading))
        return named, failure

    def _make_room(
        self, delivery: Delivery, readings: list[Reading], run: Callable[[Step], None]
    ) -> bool:
        """Drop the series whose last reading is far older than the message, if there are any."""
        newest = min(max(reading.stamp.ns for reading in readings), delivery.arrival_ns)
        dead_before = newest - limits.DEAD_AFTER_NS
        if self._oldest < dead_before:
            self._oldest = min(
                (one.last_seen for one in self._state.screener.series), default=NEVER
            )
        if self._oldest >= dead_before:
            return False
        run(self.next_step(everything=True))  # Waiting readings bear their series' old numbers.
        run(Step(dead_before=dead_before))
        self._note_last_times()
        return True


def _beat(delivery: Delivery, reading: Reading, is_behind: bool) -> Beat:
    if delivery.retained:
        return Beat.NONE
    if reading.sending is Sending.ON_CHANGE:
        return Beat.ALIVE
    return Beat.QUEUED if is_behind and reading.stamp.clock is Clock.ARRIVAL else Beat.TIMELY


def _receipt(delivery: Delivery) -> int:
    """A redelivery keeps its packet identifier [MQTT-4.4.0-1], its topic and its payload."""
    if not delivery.packet_id:
        return 0
    checksum = zlib.crc32(delivery.payload, zlib.crc32(delivery.topic.encode()))
    return checksum << 16 | delivery.packet_id
