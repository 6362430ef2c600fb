"""Everything that a gateway keeps from one run to the next.

Only `State.take` changes it, so taking the journal's steps after a snapshot restores it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from reedbed._io.stored import Contents
from reedbed.gateway._mqtt.connection import new_client_id
from reedbed.gateway._pipeline.alarms import Alarm, Alarms
from reedbed.gateway._pipeline.screener import Judged, Screener
from reedbed.gateway._pipeline.silence import Heartbeats, Silence
from reedbed.gateway._state.journal import Step
from reedbed.gateway.payloads._lifecycle import Lifecycle
from reedbed.sensors._method import Name, Roster


class Outcome(NamedTuple):
    """What a step gives the gateway to say."""

    roster: Roster  # From before any series was dropped.
    judged: Judged
    silences: list[Silence]
    alarms: list[Alarm]
    dropped: list[Name]


@dataclass
class State:
    screener: Screener
    model: str | None  # The digest of the file that the screen began as.
    client_id: str = field(default_factory=new_client_id)  # The broker keeps our queue under this.
    filters: list[str] = field(default_factory=list)  # All that the broker may still hold for us.
    heartbeats: Heartbeats = field(default_factory=Heartbeats)
    has_legacy_keys: bool = False  # It began under 0.1.0, which read payloads' keys differently.
    alarms: Alarms = field(default_factory=Alarms)
    lifecycle: Lifecycle = field(default_factory=Lifecycle)

    def take(self, step: Step, now: float) -> Outcome:
        screener, heartbeats = self.screener, self.heartbeats
        self.lifecycle.known.update(step.descriptions or {})
        for claim in step.claims:
            screener.claim(claim)
            heartbeats.rename(claim.former[:2], claim.name[:2])
        for name in step.enrolled:
            screener.screen.roster.number(*name)
        judged = screener.judge(step.entries)
        roster = screener.screen.roster
        changes = [
            heartbeats.record(roster.names[entry.series][:2], entry, time, now)
            for entry, time, _ in judged.news
        ]
        silences = list(filter(None, [*changes, *map(heartbeats.call_silent, step.silenced)]))
        self.alarms.follow(roster)
        outcome = Outcome(roster, judged, silences, self.alarms.take(judged, silences), [])
        if step.dead_before is not None:
            self._drop_dead(step.dead_before, outcome)
        if step.notes is not None:
            screener.screen.model.take_notes(step.notes)
        return outcome

    def _drop_dead(self, before: int, outcome: Outcome) -> None:
        is_dead = np.array([series.last_seen < before for series in self.screener.series], bool)
        if not is_dead.any():
            return
        kept = np.flatnonzero(~is_dead).astype(np.int32)
        outcome.dropped.extend(compress(outcome.roster.names, is_dead))
        outcome.alarms.extend(self.alarms.keep_only(kept))
        self.screener.keep_only(kept)
        self.alarms.follow(self.screener.screen.roster)
        self.heartbeats.keep_only(self.alarms.members)

    def settings(self) -> tuple[object, ...]:
        """What a run's options can change. The journal does not record these."""
        screen_model = self.screener.screen.model
        own = self.model, self.client_id, self.filters
        return *own, screen_model.options, screen_model.limits.by_kind

    def snapshot(self) -> Contents:
        metadata, arrays = self.screener.state()
        of_alarms, alarm_arrays = self.alarms.state()
        metadata |= {"model": self.model, "client_id": self.client_id, "filters": self.filters}
        metadata |= {"pulses": self.heartbeats.state(), "legacy_keys": self.has_legacy_keys}
        metadata |= {"descriptions": dict(self.lifecycle.known)}
        return metadata | of_alarms, arrays | alarm_arrays

    @classmethod
    def from_stored(cls, snapshot: Contents, records: Sequence[bytes]) -> Self:
        metadata = snapshot[0]
        state = cls(
            Screener.from_state(snapshot),
            metadata["model"],
            metadata["client_id"],
            metadata["filters"],
            Heartbeats(metadata["pulses"]),
            metadata.get("legacy_keys", True),
            Alarms.from_state(snapshot),
            Lifecycle(metadata.get("descriptions", {})),
        )
        for record in records:
            state.take(Step.from_record(record), now=0.0)
        return state
