"""A subscription that the broker keeps for us while we are away."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from reedbed.gateway import _limits as limits
from reedbed.gateway._mqtt.broker import Broker
from reedbed.gateway._mqtt.connection import Connection
from reedbed.gateway._mqtt.terms import SESSION_EXPIRY_S, Window

log = logging.getLogger(__name__)

DELIVERY_OVERHEAD_BYTES = 400
DROP_COUNT = "$SYS/broker/publish/messages/dropped"  # mosquitto's.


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

    is_lasting = True

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        status: str | None,
        filters: Sequence[str],
        former_filters: Sequence[str],
    ) -> None:
        super().__init__(broker, client_id, status)
        self.filters = filters
        self.waiting: deque[Delivery] = deque()
        self.unacknowledged = 0
        self.dropped = self.dropped_by_broker = 0
        self._stale_filters = [old for old in former_filters if old not in filters]
        self._unanswered_filters: dict[int | None, str] = {}
        self._window = Window()
        self._received_at = 0.0
        self._drop_count: int | None = None
        self._waiting_bytes = 0
        self._is_deferring = False
        self._is_leaving = False
        self.listen(DROP_COUNT, self._note_drop_count)

    @property
    def is_subscribed(self) -> bool:
        return self.online and not self._unanswered_filters

    @property
    def is_stalled(self) -> bool:
        """Whether the broker will send no more until something is acknowledged."""
        return self.unacknowledged == self._window.size

    def take(self) -> Delivery:
        delivery = self.waiting.popleft()
        self._waiting_bytes -= delivery.footprint
        return delivery

    def acknowledge(self, messages: Iterable[tuple[int, int]]) -> None:
        """Give packet identifiers and connections, in the order of arrival [MQTT-4.6.0-2]."""
        # After a reconnection the message comes again, and it is the copy that is acknowledged.
        due = [one for one, connection in messages if one and connection == self.connections]
        if not (due and self.online):
            return
        self._measure_window()
        for packet_id in due:
            self._client.ack(packet_id, qos=1)
        self.unacknowledged -= len(due)
        if self._is_deferring and not self.unacknowledged:
            self.disconnect()  # Only a new connection makes the broker send the rest again.

    def stop_receiving(self) -> None:
        """Leave whatever comes next with the broker."""
        self._is_leaving = True
        self._is_deferring = False

    def _measure_window(self) -> None:
        before = self._window.size
        self._window.note_round(self.unacknowledged, self._received_at, time.monotonic())
        if self._window.size and not before:
            log.warning(
                "%s sends %d messages at a time, not %d: that is slow, and splits larger ticks."
                " Raise its limit on messages in flight, or its prefetch",
                self.broker,
                self._window.size,
                limits.UNACKNOWLEDGED_MESSAGES,
            )

    def _note_drop_count(self, payload: bytes) -> None:
        """The count is of all clients' messages, and starts again with the broker."""
        if not payload.isdigit():
            return
        count, before = int(payload), self._drop_count
        self._drop_count = count
        if news := count - before if before and count >= before else count:
            self.dropped_by_broker += 0 if before is None else news
            log.warning(
                "%s has dropped %s messages from full queues%s, perhaps this gateway's:"
                " raise its max_queued_messages",
                self.broker,
                f"{news:,}",
                " since it started" if before is None else "",
            )

    def _open_connection(self) -> None:
        if self.version != MQTTv5:
            super()._open_connection()
            return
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
        if self.connections > 1 and not resumed and self.terms.qos:
            log.warning("the broker lost our session and its queue: turn its persistence on")
        if not self.terms.has_wildcards and {"+", "#"} & {*"".join(self.filters)}:
            self._refuse("it allows no wildcards", "Give `topics` in full")
        # One filter a packet, since hosted brokers allow only a few.
        for stale in self._stale_filters:
            self._client.unsubscribe(stale)
        self._unanswered_filters = {self._subscribe(wanted): wanted for wanted in self.filters}

    def _subscribe(self, wanted: str) -> int | None:
        if self.version != MQTTv5:
            return self._client.subscribe(wanted, qos=1)[1]
        options = SubscribeOptions(
            qos=1, noLocal=True, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
        )
        return self._client.subscribe(wanted, options=options)[1]

    def _on_subscribe(
        self, _: Client, __: Any, packet_id: int, reasons: list[ReasonCode], ___: Properties | None
    ) -> None:
        if (wanted := self._unanswered_filters.pop(packet_id, None)) is None:
            super()._on_subscribe(_, __, packet_id, reasons, ___)
        elif reasons[0].is_failure:
            cause = f'it refused "{wanted}" ({str(reasons[0]).lower()})'
            self._refuse(cause, "Let this user read there")
        else:
            if reasons[0] == "Granted QoS 0":
                self.terms = replace(self.terms, qos=0)
            if not self._unanswered_filters:
                self._start_listening()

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
        self._received_at = time.monotonic()
        self._waiting_bytes += delivery.footprint
        self.unacknowledged += message.qos
