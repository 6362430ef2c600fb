"""Notices a device that stops its regular reporting, and its return.

Each device's last few gaps between reports are kept. If they are even, and it has now been quiet
for several of the longer ones, it is silent. A device with uneven gaps is never called so.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from reedbed._conventions.times import SECOND
from reedbed.gateway.payloads._times import Stamp, write_time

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
    last_time: str
    interval_s: float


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
        self.silent: dict[DeviceKey, Silence] = {}
        self._heartbeats: dict[DeviceKey, _Heartbeat] = {}
        self._returns: list[Silence] = []
        self._listening_since = 0.0
        for area, name, last_time, is_zoned, gaps_s, is_silent in stored:
            self._heartbeats[area, name] = _Heartbeat(
                last_time, is_zoned, 0.0, deque(gaps_s, KEPT_GAPS)
            )
            if is_silent:
                self._report((area, name))

    def record(self, device: DeviceKey, stamp: Stamp, now: float, *, is_timely: bool) -> None:
        """`is_timely` is false where the stamp is only when a queued message reached us."""
        heartbeat = self._heartbeats.get(device)
        if heartbeat is None:
            heartbeat = self._heartbeats[device] = _Heartbeat(stamp.ns, stamp.is_zoned, now)
        heartbeat.heard_at = now
        gap = stamp.ns - heartbeat.last_time
        if self.silent and (was := self.silent.pop(device, None)):
            last_time = write_time(stamp.ns, stamp.is_zoned)
            self._returns.append(was._replace(silent=False, last_time=last_time))
        if abs(gap) >= SHORTEST_GAP:
            heartbeat.last_time, heartbeat.is_zoned = stamp.ns, stamp.is_zoned
            if is_timely and gap > 0:
                heartbeat.gaps_s.append(gap / SECOND)

    def restart_timers(self, now: float) -> None:
        """Count silences only from now, since we were not listening before."""
        self._listening_since = now

    def changes(self, now: float) -> list[Silence]:
        changes, self._returns = self._returns, []
        for device, heartbeat in self._heartbeats.items():
            heartbeat.heard_at = max(heartbeat.heard_at, self._listening_since)
            if device not in self.silent and heartbeat.is_overdue(now):
                changes.append(self._report(device))
        return changes

    def state(self) -> list[list[Any]]:
        return [
            [
                *device,
                heartbeat.last_time,
                heartbeat.is_zoned,
                list(heartbeat.gaps_s),
                device in self.silent,
            ]
            for device, heartbeat in self._heartbeats.items()
        ]

    def _report(self, device: DeviceKey) -> Silence:
        heartbeat = self._heartbeats[device]
        last_time = write_time(heartbeat.last_time, heartbeat.is_zoned)
        self.silent[device] = Silence(*device, True, last_time, median(heartbeat.gaps_s))
        return self.silent[device]
