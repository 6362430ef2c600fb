"""The verdicts and rejects that a gateway publishes, the count of them, and who else reports."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

import orjson

from reedbed.gateway import _limits as limits
from reedbed.gateway._mqtt.connection import OFFLINE, ONLINE, Connection, Publication
from reedbed.gateway._mqtt.session import Delivery
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.entry import NO_CONTEXT, CodedVerdict, Entry
from reedbed.gateway._pipeline.home_assistant import HomeAssistant
from reedbed.gateway._pipeline.notices import Notices
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.state import Outcome, State
from reedbed.gateway._status import Counts
from reedbed.gateway.payloads._times import write_time
from reedbed.sensors._method import LAST_CREDIBLE_FLAG, REASON_WORDS, Name

log = logging.getLogger(__name__)

QUOTED_BYTES = 512
RECENT_VERDICTS = 8
REJECT_LOG_PERIOD_S = 5.0


class Outputs:
    def __init__(
        self, connection: Connection, topics: Topics, state: State, *, home_assistant: bool
    ) -> None:
        self.counts = Counts()
        self.recent: deque[dict[str, Any]] = deque(maxlen=RECENT_VERDICTS)  # Incredible ones.
        self._connection = connection
        self._topics = topics
        self._state = state
        self._reporters: list[Notices | HomeAssistant] = [Notices(connection, topics, state)]
        if home_assistant:  # First, so that an entity is withdrawn before its health is.
            self._reporters.insert(0, HomeAssistant(connection, topics, state))
        self._next_reject_log = 0.0
        connection.on_oversize = self._in_place_of

    def status(self, *, is_online: bool) -> None:
        self._connection.publish(self._topics.status, ONLINE if is_online else OFFLINE, retain=True)

    def publish(self, step: Step, outcome: Outcome) -> None:
        self.counts.redelivered += len(step.entries) - len(outcome.judged.verdicts)
        self._verdicts(outcome.judged.verdicts, outcome.roster.names)
        for reporter in self._reporters:
            reporter.publish(step, outcome)

    def refresh(self) -> None:
        """Call this each second while online, when every claim has been taken."""
        for reporter in self._reporters:
            reporter.refresh()

    def _verdicts(self, verdicts: Iterable[tuple[Entry, CodedVerdict]], names: list[Name]) -> None:
        for entry, coded in verdicts:
            verdict = self._verdict(entry, coded, names[entry.series])
            if verdict["credible"]:
                self.counts.credible += 1
                branch = self._topics.credible
            else:
                self.counts.incredible += 1
                self.recent.append(verdict)
                branch = self._topics.incredible
            self._publish(branch + entry.topic, verdict)

    def reject(self, delivery: Delivery, cause: str) -> None:
        report = self._reject_report(delivery.topic, delivery.payload, delivery.arrival_ns, cause)
        self._publish(self._topics.rejects, report)

    def _reject_report(self, topic: str, payload: bytes, ns: int, cause: str) -> dict[str, str]:
        self.counts.unreadable += 1
        topic = topic[: limits.TOPIC_LENGTH]
        if time.monotonic() >= self._next_reject_log:
            self._next_reject_log = time.monotonic() + REJECT_LOG_PERIOD_S
            log.warning("%s: %s; all such go to %s", topic, cause, self._topics.rejects)
        quoted = payload[:QUOTED_BYTES].decode(errors="backslashreplace")
        return {"time": write_time(ns), "topic": topic, "cause": cause, "payload": quoted}

    def _in_place_of(self, oversize: Publication, most_bytes: int) -> Publication | None:
        """A reject that the broker will take, cut short as far as need be."""
        rejects = self._topics.rejects
        if oversize.topic == rejects:
            report = orjson.loads(oversize.payload)
        else:
            cause = "it is over the broker's maximum packet size"
            report = self._reject_report(oversize.topic, oversize.payload, time.time_ns(), cause)
        for part in ("payload", "topic", "cause"):
            while len(rejects.encode() + orjson.dumps(report)) > most_bytes and report[part]:
                report[part] = report[part][: len(report[part]) // 2]
        shortened = Publication(oversize.number, rejects, orjson.dumps(report), retain=False)
        return shortened if report["cause"] else None

    def _verdict(self, entry: Entry, coded: CodedVerdict, name: Name) -> dict[str, Any]:
        area, device, kind = name
        verdict = {
            "time": write_time(entry.time, entry.zoned),
            "area": area,
            "device": device,
            "kind": kind,
            "value": entry.value,
            "credible": coded.flag <= LAST_CREDIBLE_FLAG,
            "flag": coded.flag,
            "reason": REASON_WORDS[coded.reason],
            "score": coded.score,
            "expected": coded.expected,
        }
        if coded.context != NO_CONTEXT:
            verdict["context"] = self._state.screener.screen.contexts[coded.context]
        verdict["expected_low"] = coded.expected - coded.margin
        verdict["expected_high"] = coded.expected + coded.margin
        return verdict

    def _publish(self, topic: str, document: dict[str, Any]) -> None:
        # orjson writes NaN and the infinities as null.
        self._connection.publish(topic, orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))
