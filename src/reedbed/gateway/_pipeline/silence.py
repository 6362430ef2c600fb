"""Notices a device that stops its regular reporting, and its return.

Each device's last few gaps between reports are kept. If they are even, and it has now been quiet
for several of the longer ones, it is silent. A device with uneven gaps is never called so.
"""

from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from reedbed._conventions.times import SECOND
from reedbed.gateway._pipeline.entry import Beat, Entry

KEPT_GAPS, FEWEST_GAPS = 12, 4
SHORTEST_GAP = SECOND // 4  # Messages closer than this are parts of one report.
MOST_UNEVEN = 2.5  # The longest gap over the median: a regular device may miss one report.
MISSED_REPORTS = 3
SHORTEST_SILENCE_S = 3.0

DeviceKey = tuple[str | None, str]


class Silence(NamedTuple):
    """A device has fallen silent, or has come back."""

    area: str | None
    device: str
    silent: bool
    last_time: int  # Of its latest reading.
    interval_s: float | None


@dataclass(slots=True)
class _Heartbeat:
    last_time: int  # By the device's clock, which gives the interval even when messages queue up.
    is_zoned: bool
    heard_at: float  # By ours, which says how long it has been quiet.
    gaps_s: deque[float] = field(default_factory=lambda: deque(maxlen=KEPT_GAPS))

    def is_overdue(self, now: float) -> bool:
        quiet_s = now - self.heard_at
        if len(self.gaps_s) < FEWEST_GAPS or quiet_s < max(SHORTEST_SILENCE_S, self.gaps_s[-1]):
            return False
        usual_s = median(self.gaps_s)
        longest_s = sorted(self.gaps_s)[
            -2 if len(self.gaps_s) == KEPT_GAPS else -1
        ]  # Ignoring one.
        return longest_s <= MOST_UNEVEN * usual_s and quiet_s > MISSED_REPORTS * longest_s


class Heartbeats:
    def __init__(self, stored: Iterable[list[Any]] = ()) -> None:
        self.silent: dict[DeviceKey, None] = {}  # In the order in which they stopped.
        self._heartbeats: dict[DeviceKey, _Heartbeat] = {}
        self._listening_since = 0.0
        for area, name, last_time, is_zoned, gaps_s, is_silent in stored:
            self._heartbeats[area, name] = _Heartbeat(
                last_time, is_zoned, 0.0, deque(gaps_s, KEPT_GAPS)
            )
            if is_silent:
                self.silent[area, name] = None

    def record(self, device: DeviceKey, entry: Entry, time: int, now: float) -> Silence | None:
        """Note a new reading that was placed at `time`, and say if it ends a silence."""
        heartbeat = self._heartbeats.get(device)
        if heartbeat is None:
            heartbeat = self._heartbeats[device] = _Heartbeat(time, entry.zoned, now)
        if not entry.beat:
            return None
        heartbeat.heard_at, gap = now, time - heartbeat.last_time
        was_silent = device in self.silent
        if abs(gap) >= SHORTEST_GAP:
            heartbeat.last_time, heartbeat.is_zoned = time, entry.zoned
            if entry.beat == Beat.TIMELY and gap > 0:
                heartbeat.gaps_s.append(gap / SECOND)
        if not was_silent:
            return None
        del self.silent[device]
        return self._change(device)

    def restart_timers(self, now: float) -> None:
        """Count silences only from now, since we were not listening before."""
        self._listening_since = now

    def overdue(self, now: float) -> list[DeviceKey]:
        """The devices that should now be called silent."""
        overdue = []
        for device, heartbeat in self._heartbeats.items():
            heartbeat.heard_at = max(heartbeat.heard_at, self._listening_since)
            if device not in self.silent and heartbeat.is_overdue(now):
                overdue.append(device)
        return overdue

    def call_silent(self, device: DeviceKey) -> Silence | None:
        if device in self.silent or device not in self._heartbeats:
            return None
        self.silent[device] = None
        return self._change(device)

    def is_zoned(self, device: DeviceKey) -> bool:
        return device not in self._heartbeats or self._heartbeats[device].is_zoned

    def rename(self, former: DeviceKey, device: DeviceKey) -> None:
        if former != device and (heartbeat := self._heartbeats.pop(former, None)):
            self._heartbeats.setdefault(device, heartbeat)
            self.silent = {device if one == former else one: None for one in self.silent}

    def keep_only(self, devices: Container[DeviceKey]) -> None:
        self._heartbeats = {key: one for key, one in self._heartbeats.items() if key in devices}
        self.silent = {device: None for device in self.silent if device in devices}

    def state(self) -> list[list[Any]]:
        return [
            [*device, one.last_time, one.is_zoned, list(one.gaps_s), device in self.silent]
            for device, one in self._heartbeats.items()
        ]

    def _change(self, device: DeviceKey) -> Silence:
        heartbeat = self._heartbeats[device]
        interval_s = median(heartbeat.gaps_s) if heartbeat.gaps_s else None
        return Silence(*device, device in self.silent, heartbeat.last_time, interval_s)
