"""A subscription that the broker keeps for us while we are away."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed.gateway import _limits as limits
from reedbed.gateway._mqtt.broker import Broker
from reedbed.gateway._mqtt.connection import Connection
from reedbed.gateway._mqtt.topics import Topics

log = logging.getLogger(__name__)

SESSION_EXPIRY_S = 7 * 86400
DELIVERY_OVERHEAD_BYTES = 400
ONLINE, OFFLINE = b"online", b"offline"


class Delivery(NamedTuple):
    """A message from the broker."""

    topic: str
    payload: bytes
    arrival_ns: int
    retained: bool = False
    redelivered: bool = False
    packet_id: int = 0  # 0 at QoS 0, which has no acknowledgement.
    connection: int = 0

    @property
    def footprint(self) -> int:
        return len(self.topic) + len(self.payload) + DELIVERY_OVERHEAD_BYTES


class Session(Connection):
    """A connection that also receives. The broker holds each message until it is acknowledged."""

    def __init__(
        self, broker: Broker, client_id: str, topics: Topics, former_filters: Sequence[str]
    ) -> None:
        super().__init__(broker, client_id)
        self.waiting: deque[Delivery] = deque()
        self.dropped = 0
        self._topics = topics
        self._stale_filters = [old for old in former_filters if old not in topics.filters]
        self._waiting_bytes = 0
        self.unacknowledged = 0
        self._is_deferring = False
        self._is_leaving = False
        self._client.manual_ack_set(True)
        self._client.will_set(topics.status, OFFLINE, qos=1, retain=True)
        self._client.on_subscribe = self._on_subscribe
        self._client.on_message = self._on_message

    def take(self) -> Delivery:
        delivery = self.waiting.popleft()
        self._waiting_bytes -= delivery.footprint
        return delivery

    def acknowledge(self, packet_id: int, connection: int) -> None:
        """Call this in the order of arrival, as MQTT requires [MQTT-4.6.0-2]."""
        # After a reconnection the message comes again, and it is the copy that is acknowledged.
        if packet_id and connection == self.connections and self.online:
            self._client.ack(packet_id, qos=1)
            self.unacknowledged -= 1
            if self._is_deferring and not self.unacknowledged:
                self.disconnect()  # Only a new connection makes the broker send the rest again.

    def stop_receiving(self) -> None:
        """Leave whatever comes next with the broker, and say that we are going."""
        self._is_leaving = True
        self._is_deferring = False
        self.publish(self._topics.status, OFFLINE, retain=True)

    def _open_connection(self) -> None:
        requested = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        requested.SessionExpiryInterval = SESSION_EXPIRY_S
        requested.ReceiveMaximum = limits.UNACKNOWLEDGED_MESSAGES
        requested.MaximumPacketSize = limits.PACKET_BYTES
        host, port = self.broker.host, self.broker.port
        self._client.connect(
            host, port, self._keep_alive_s, clean_start=False, properties=requested
        )

    def _connected(self, *, resumed: bool) -> None:
        self.unacknowledged, self._is_deferring = 0, False
        if self.connections > 1 and not resumed:
            log.warning("the broker lost our session and its queue: turn its persistence on")
        if self._stale_filters:
            self._client.unsubscribe(self._stale_filters)
        options = SubscribeOptions(
            qos=1, noLocal=True, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
        )
        self._client.subscribe([(wanted, options) for wanted in self._topics.filters])

    def _on_subscribe(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Properties | None
    ) -> None:
        for wanted, reason in zip(self._topics.filters, reasons, strict=False):
            if reason != "Granted QoS 1":
                cause = f'it refused "{wanted}" at QoS 1 ({str(reason).lower()})'
                self._refusal = InputError(cause, "Let this user read there", str(self.broker))
                return
        if not self._is_leaving:
            self.publish(self._topics.status, ONLINE, retain=True)
            log.info("online at %s, watching %s", self.broker, quoted(self._topics.filters))

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if self._is_leaving or (message.qos and self._is_deferring):
            return
        # We must go on reading, since the broker's confirmations come down the same stream.
        if self._waiting_bytes >= limits.WAITING_BYTES and not message.qos:
            self.dropped += 1
            return
        if self._waiting_bytes >= limits.WAITING_BYTES and self.unacknowledged:
            self._is_deferring = True
            return
        delivery = Delivery(
            message.topic,
            bytes(message.payload[: limits.PAYLOAD_BYTES + 1]),  # Enough to know it is too long.
            time.time_ns() // 1000 * 1000,
            message.retain,
            message.dup,
            message.mid,
            self.connections,
        )
        self.waiting.append(delivery)
        self._waiting_bytes += delivery.footprint
        self.unacknowledged += message.qos
