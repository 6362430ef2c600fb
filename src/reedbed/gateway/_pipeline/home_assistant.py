"""Entities for Home Assistant, through its MQTT discovery.

Each device gets a `problem` sensor, which reads its retained health. Each series gets a copy that
holds only credible values, and is unavailable while the latest is not. No name enters a template,
and one enters a topic only as a slug.
"""

import hashlib
import re
from typing import Any

import orjson

from reedbed import __version__
from reedbed.gateway._mqtt.connection import OFFLINE, ONLINE, Connection
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.entry import NO_VERDICT, CodedVerdict
from reedbed.gateway._pipeline.silence import DeviceKey
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.state import Outcome, State
from reedbed.gateway.payloads._vendors import OWN_ENTITIES
from reedbed.sensors._method import Name

DISCOVERY = "homeassistant"
SLUG_LENGTH, DIGEST_LENGTH = 80, 16


class HomeAssistant:
    def __init__(self, connection: Connection, topics: Topics, state: State) -> None:
        self._connection = connection
        self._topics = topics
        self._state = state
        self._copies: dict[Name, str] = {}  # The topic of each series' value.
        self._is_available: dict[Name, bool] = {}
        self._is_due = True
        connection.listen(f"{DISCOVERY}/status", self._note_birth)

    def refresh(self) -> None:
        """Announce everything, if we or Home Assistant have started since the last call."""
        if self._is_due:
            self._is_due, screener = False, self._state.screener
            heard = screener.heard()
            self._announce([name for _, name in heard])
            self._is_available.clear()
            for number, name in heard:
                if (latest := screener.series[number].latest).flag != NO_VERDICT.flag:
                    self._update(name, latest)

    def publish(self, step: Step, outcome: Outcome) -> None:
        self._announce([claim.name for claim in step.claims])
        for entry, _, verdict in outcome.judged.news:
            self._update(outcome.roster.names[entry.series], verdict)
        for name in outcome.dropped:
            copy = self._copy(name)
            for topic in (self._config_topic("sensor", name), copy, f"{copy}/availability"):
                self._retain(topic, b"")
            del self._copies[name]
            self._is_available.pop(name, None)
        for device in {name[:2] for name in outcome.dropped} - self._state.alarms.members.keys():
            self._retain(self._config_topic("binary_sensor", device), b"")

    def _note_birth(self, status: bytes) -> None:
        self._is_due |= status == ONLINE

    def _update(self, name: Name, verdict: CodedVerdict) -> None:
        copy, is_credible = self._copy(name), verdict.is_credible
        if is_credible:
            self._retain(copy, orjson.dumps(verdict.value))
        if self._is_available.get(name) != is_credible:
            self._is_available[name] = is_credible
            self._retain(f"{copy}/availability", ONLINE if is_credible else OFFLINE)

    def _announce(self, names: list[Name]) -> None:
        gateway = {"topic": self._topics.status}
        for device in dict.fromkeys(name[:2] for name in names):
            health = self._topics.health(*device)
            problem = {
                "device_class": "problem",
                "state_topic": health,
                "value_template": "{{ 'ON' if value_json.problem else 'OFF' }}",
                "json_attributes_topic": health,
                "availability": [gateway],
            }
            self._configure("binary_sensor", device, "problem", problem)
        for name in names:
            copy = {
                "state_topic": self._copy(name),
                "state_class": "measurement",
                "availability": [gateway, {"topic": f"{self._copy(name)}/availability"}],
                "availability_mode": "all",
            }
            self._configure("sensor", name, name.kind, copy)

    def _configure(
        self, component: str, owner: DeviceKey | Name, title: str, own: dict[str, Any]
    ) -> None:
        device = " ".join(filter(None, owner[:2]))
        config = {
            "name": title,
            "unique_id": self._identifier(owner),
            "default_entity_id": f"{component}.{OWN_ENTITIES}{_slug(f'{device} {title}')}",
            # Before 2025.10, an entity's identifier is made from this name and its own.
            "device": {"identifiers": [self._identifier(owner[:2])], "name": f"reedbed {device}"},
            "origin": {"name": "reedbed", "sw_version": __version__},
        }
        self._retain(self._config_topic(component, owner), orjson.dumps(config | own))

    def _copy(self, name: Name) -> str:
        if name not in self._copies:
            self._copies[name] = self._topics.screened + self._identifier(name)
        return self._copies[name]

    def _config_topic(self, component: str, owner: tuple[str | None, ...]) -> str:
        return f"{DISCOVERY}/{component}/reedbed/{self._identifier(owner)}/config"

    def _identifier(self, owner: tuple[str | None, ...]) -> str:
        """The digest keeps apart the names that share a slug, and the gateways."""
        digest = hashlib.sha256(orjson.dumps([self._topics.status, *owner])).hexdigest()
        return f"{_slug(' '.join(filter(None, owner)))}_{digest[:DIGEST_LENGTH]}"

    def _retain(self, topic: str, payload: bytes) -> None:
        self._connection.publish(topic, payload, retain=True)


def _slug(text: str) -> str:
    """
    >>> _slug("Loft/#2 {{ x }} DS18B20.Temperature")
    'loft_2_x_ds18b20_temperature'
    """
    return re.sub(r"[^a-z0-9]+", "_", text.lower())[:SLUG_LENGTH].strip("_") or "unnamed"
