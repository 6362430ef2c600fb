"""The gateway's one loop: receive, parse, judge, publish, commit.

It has one thread, and each step does a little of every stage, so nothing needs a lock. While too
many readings are uncommitted or the disk is full it parses no more, and the backlog stays with the
broker.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Event

from reedbed._core.wording import quoted
from reedbed.gateway import _limits as limits
from reedbed.gateway._mqtt.connection import Connection
from reedbed.gateway._mqtt.session import Session
from reedbed.gateway._mqtt.terms import promise
from reedbed.gateway._pipeline.entry import Entry
from reedbed.gateway._pipeline.intake import Intake
from reedbed.gateway._pipeline.notes import WatchedNotes
from reedbed.gateway._pipeline.outputs import Outputs
from reedbed.gateway._state.commit import FLUSH_PERIOD_S, Committer
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.state import State
from reedbed.gateway._status import Watched
from reedbed.sensors._ticks import Ticks

log = logging.getLogger(__name__)

IDLE_WAIT_S = 0.2
STATUS_PERIOD_S = 1.0
SHUTDOWN_S = 10.0
# While messages queue, the rest of a tick is probably among them: wait this many times longer.
WAIT_FACTOR_WHEN_BEHIND = 8


@dataclass
class Loop:
    session: Session
    publisher: Connection  # The session itself, unless verdicts go to another broker.
    state: State
    intake: Intake
    ticks: Ticks[Entry]
    outputs: Outputs
    committer: Committer
    notes: WatchedNotes | None

    def __post_init__(self) -> None:
        self._started = self._stepped_at = self._caught_up_at = time.monotonic()
        self.state.heartbeats.restart_timers(self._started)
        self._greeted = 0, 0  # The connections on which we have said that we are online.

    def run(self, stop: Event, listeners: Sequence[Callable[[Watched], None]]) -> Watched:
        next_status = 0.0
        self._follow_notes()
        while not stop.is_set():
            self._step()
            self._greet()
            if (now := time.monotonic()) >= next_status:
                next_status = now + STATUS_PERIOD_S
                self._take(self.intake.next_step(silenced=self.state.heartbeats.overdue(now)))
                self._follow_notes()
                if self._is_online:
                    self.outputs.refresh()
                status = self._status()
                for listener in listeners:
                    listener(status)
        self._shut_down()
        return self._status()

    @property
    def _is_online(self) -> bool:
        return self.session.online and self.publisher.online

    def _follow_notes(self) -> None:
        if self.notes:
            self._take(Step(notes=self.notes.news_for(self.state.screener.screen.model)))

    def _greet(self) -> None:
        session, publisher = self.session, self.publisher
        connections = session.connections, publisher.connections
        if connections == self._greeted or not (session.is_subscribed and publisher.online):
            return
        self._greeted = connections
        self.outputs.status(is_online=True)
        is_whole, promised = promise(session.terms, publisher.terms)
        line = f"online at {session.broker}, watching {quoted(session.filters)}: {promised}"
        log.log(logging.INFO if is_whole else logging.WARNING, "%s", line)

    def _step(self) -> None:
        beside = None if self.publisher is self.session else self.publisher
        if beside:
            beside.exchange(0)
            self.committer.commit()
        is_drained = self.session.exchange(self._timeout_s(), beside)
        now = time.monotonic()
        may_be_held_back = self.session.unacknowledged >= limits.UNACKNOWLEDGED_MESSAGES // 2
        is_behind = not is_drained or may_be_held_back or self._is_full
        self.ticks.clock += (now - self._stepped_at) / (WAIT_FACTOR_WHEN_BEHIND if is_behind else 1)
        self._stepped_at = now
        self._read_waiting(is_behind)
        if not is_behind:
            self._caught_up_at = now
        elif now - self._caught_up_at > STATUS_PERIOD_S:
            self.state.heartbeats.restart_timers(now)
        self._take(self.intake.next_step())
        # If open ticks hold all that the broker will send, nothing more can join them.
        if self.session.is_stalled and not self.committer.is_pending:
            self._take(self.intake.next_step(everything=True))
        self.committer.commit()

    @property
    def _is_full(self) -> bool:
        is_saving = self.committer.disk_error is None
        return self.committer.uncommitted >= limits.UNCOMMITTED_READINGS or not is_saving

    def _timeout_s(self) -> float:
        if self.session.waiting and not self._is_full:
            return 0
        wait_s = FLUSH_PERIOD_S if self.committer.is_pending else IDLE_WAIT_S
        return min(wait_s, self.ticks.seconds_left)

    def _read_waiting(self, is_behind: bool) -> None:
        while self.session.waiting and not self._is_full:
            delivery = self.session.take()
            weight = max(1, self.intake.take(delivery, self._take, is_behind=is_behind))
            self.committer.hold(self.intake.deliveries, delivery, weight)

    def _take(self, step: Step, *, last: bool = False) -> None:
        record = None
        if last or not step.is_empty:
            record = step.as_record()
            self.outputs.publish(step, self.state.take(step, time.monotonic()))
        self.committer.add(record, self.intake.first_unjudged, last=last)

    def _shut_down(self) -> None:
        """Finish what has been received. Whatever there is no time for comes again next time."""
        deadline = time.monotonic() + SHUTDOWN_S
        self.session.stop_receiving()
        self.outputs.status(is_online=False)
        self._step_while(lambda: bool(self.session.waiting), deadline)
        self._take(self.intake.next_step(everything=True), last=True)
        self._step_while(lambda: self.committer.is_pending, deadline)
        for connection in {self.session, self.publisher}:
            connection.disconnect()

    def _step_while(self, is_unfinished: Callable[[], bool], deadline: float) -> None:
        while is_unfinished() and self._is_online and not self.committer.disk_error:
            if time.monotonic() >= deadline:
                return
            self._step()

    def _status(self) -> Watched:
        session = self.session
        return Watched(
            broker=str(session.broker),
            online=self._is_online,
            trouble=self.committer.disk_error or session.trouble or self.publisher.trouble,
            seconds=time.monotonic() - self._started,
            counts=replace(
                self.outputs.counts,
                dropped=session.dropped,
                dropped_by_broker=session.dropped_by_broker,
            ),
            reconnections=max(0, session.connections - 1),
            series=len(self.state.screener.screen.roster),
            backlog=len(session.waiting) + self.committer.uncommitted,
            silent=tuple(device for _, device in self.state.heartbeats.silent),
            recent=tuple(self.outputs.recent),
            devices=self.state.alarms.worst(limits.RANKED_DEVICES),
        )
