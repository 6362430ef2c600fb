"""What a gateway tells people: alarms, silences, and the retained health of each device."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import polars as pl

from reedbed._core.wording import counted, duration, listed
from reedbed.gateway._mqtt.connection import Connection
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.alarms import WRONG_CLOCK, Alarm
from reedbed.gateway._pipeline.silence import DeviceKey, Silence
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.state import Outcome, State
from reedbed.gateway.payloads._times import write_time
from reedbed.sensors._batch.episodes import episode_table
from reedbed.sensors._batch.tally import EPISODE
from reedbed.sensors._method import REASON_WORDS, Roster

log = logging.getLogger(__name__)

HEALTH_PERIOD_S = 600
HEALTHS_AT_ONCE = 500
OF_WRONG_CLOCK = {
    "reason": "wrong clock",
    "explanation": "Gave wrong times, so its readings were judged in order of arrival.",
}


class Notices:
    def __init__(self, connection: Connection, topics: Topics, state: State) -> None:
        self._connection = connection
        self._topics = topics
        self._state = state
        self._stale: deque[DeviceKey] = deque()
        self._next_refresh = 0.0

    def publish(self, step: Step, outcome: Outcome) -> None:
        names, members = outcome.roster.names, self._state.alarms.members
        for silence in outcome.silences:
            self._silence(silence)
        for alarm in self._described(outcome.alarms, outcome.roster) if outcome.alarms else ():
            self._connection.publish(self._topics.alarms, orjson.dumps(alarm))
        heard = self._state.screener.origins.keys()
        for former in {claim.former[:2] for claim in step.claims}:
            if heard.isdisjoint(members.get(former, ())):  # Nobody goes by that name any more.
                self._publish_health(former, None)
        changed = [claim.name for claim in step.claims] + outcome.dropped
        changed += (names[alarm.episode["series"]] for alarm in outcome.alarms)
        for device in dict.fromkeys(name[:2] for name in changed):
            self._publish_health(device, self._health(device) if device in members else None)

        clocks = [
            (names[change.series].device, change.is_wrong) for change in outcome.judged.clocks
        ]
        for name, is_wrong in dict.fromkeys(clocks):
            if is_wrong:
                log.warning("%s has a wrong clock: judging it in order of arrival", name)
            else:
                log.info("%s keeps time again", name)
        if dropped := outcome.dropped:
            devices = listed(list(dict.fromkeys(name.device for name in dropped)))
            log.info("dropped %s: %s", counted(len(dropped), "dead series", "dead series"), devices)

    def refresh(self) -> None:
        """Bring the retained counts up to date, a few devices at each call."""
        members = self._state.alarms.members
        if not self._stale and time.monotonic() >= self._next_refresh:
            self._next_refresh = time.monotonic() + HEALTH_PERIOD_S
            self._stale += dict.fromkeys(name[:2] for _, name in self._state.screener.heard())
        for _ in range(min(len(self._stale), HEALTHS_AT_ONCE)):
            if (device := self._stale.popleft()) in members:
                self._publish_health(device, self._health(device))

    def _publish_health(self, device: DeviceKey, health: dict[str, Any] | None) -> None:
        payload = orjson.dumps(health) if health else b""  # Which clears the retained one.
        self._connection.publish(self._topics.health(*device), payload, retain=True)

    def _health(self, device: DeviceKey) -> dict[str, Any]:
        alarms, names = self._state.alarms, self._state.screener.screen.roster.names
        is_zoned, counts = self._state.heartbeats.is_zoned(device), alarms.counts(device)
        problems = [
            {
                "kind": names[episode["series"]].kind,
                "reason": _reason(episode["reason"]),
                "start": write_time(int(episode["start"]), is_zoned),
            }
            for episode in alarms.ongoing(alarms.members[device])
        ]
        readings, rejected, missing = counts.values()
        return {
            "area": device[0],
            "device": device[1],
            "problem": bool(problems),
            "problems": problems,
            "health": 1 - (rejected + missing) / readings if readings else None,
            **counts,
        }

    def _described(self, alarms: list[Alarm], roster: Roster) -> Iterator[dict[str, Any]]:
        """The rows of `--episodes`, earliest first, and each beginning before its end."""
        ended, begun = (
            np.array([alarm.episode for alarm in alarms if alarm.is_ongoing == is_on], EPISODE)
            for is_on in (False, True)
        )
        table = episode_table(ended, begun, roster, pl.Datetime("ns"))
        table = table.with_columns(pl.col("start", "end").dt.epoch("ns"))
        incidents = {  # The table's own numbers start again with each table.
            (*roster.names[episode["series"]], episode["start"]): incident
            for episode, _, incident in alarms
        }
        for row in table.sort("end", ~pl.col("ongoing"), maintain_order=True).to_dicts():
            row["incident"] = incidents[row["area"], row["device"], row["kind"], row["start"]]
            is_zoned = self._state.heartbeats.is_zoned((row["area"], row["device"]))
            row |= {name: write_time(row[name], is_zoned) for name in ("start", "end")}
            yield row | OF_WRONG_CLOCK if row["reason"] == REASON_WORDS[WRONG_CLOCK] else row

    def _silence(self, change: Silence) -> None:
        last_time = write_time(change.last_time, self._state.heartbeats.is_zoned(change[:2]))
        report = change._asdict() | {"last_time": last_time}
        self._connection.publish(self._topics.silent, orjson.dumps(report))
        if not change.silent:
            log.info("%s is reporting again", change.device)
        elif change.interval_s:
            usual = duration(change.interval_s)
            log.warning("%s is silent; it reported every %s", change.device, usual)
        else:
            log.warning("%s is offline", change.device)


def _reason(code: int) -> str:
    return OF_WRONG_CLOCK["reason"] if code == WRONG_CLOCK else REASON_WORDS[code]
