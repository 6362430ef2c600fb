"""A connection to the broker that reconnects by itself, and knows which messages are confirmed.

It has no thread: its owner calls `exchange` again and again. It asks for MQTT 5, QoS 1 and retained
messages, and settles for less where the broker has no more. Each attempt has a new paho client, so
that nothing is sent again on terms that no longer hold.
"""

import heapq
import logging
import math
import secrets
import select
import ssl
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from reedbed._core.errors import InputError
from reedbed.gateway._mqtt import refusals
from reedbed.gateway._mqtt.broker import Broker
from reedbed.gateway._mqtt.terms import Terms
from reedbed.gateway._mqtt.transport import FilteredSocket, Transport
from reedbed.gateway._mqtt.websocket import UpgradeRefusedError

log = logging.getLogger(__name__)

KEEP_ALIVE_S = 30
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 5.0
READS_AN_EXCHANGE = 256
# An older broker may hang up on MQTT 5. So does a proxy whose broker is still starting.
VERSIONS_TO_TRY = (MQTTv5, MQTTv5, MQTTv5, MQTTv311, MQTTv311)
ANSWER_S = 5.0  # Or it may misread the request, and wait for ever for the rest.
HEADER_BYTES = 10  # The most that a PUBLISH of ours adds to its topic and payload.
ONLINE, OFFLINE = b"online", b"offline"


class Publication(NamedTuple):
    number: int
    topic: str
    payload: bytes
    retain: bool


def new_client_id() -> str:
    """23 letters and digits suit every broker [MQTT-3.1.3-5]."""
    return f"reedbed{secrets.token_hex(8)}"


class Connection:
    """Publishes in order, across any number of reconnections. `status` is the topic of its will.

    A refusal that waiting cannot cure raises `InputError`. But once the broker has let us in, any
    failure to connect is retried for as long as `exchange` is called.
    """

    is_lasting = False  # Whether the broker should keep the session.

    def __init__(self, broker: Broker, client_id: str, status: str | None = None) -> None:
        self.broker = broker
        self.terms = Terms()
        self.version = VERSIONS_TO_TRY[0]
        self.online = False
        self.connections = 0
        self.trouble: str | None = None  # Why it is not online.
        self.is_unreachable = False
        self.published = 0
        # Given a message that is too large and the bytes allowed, it may offer another.
        self.on_oversize: Callable[[Publication, int], Publication | None] = self._refuse_oversize
        self._client_id = client_id
        self._status = status
        self._password = broker.password() if broker.username else None
        self._tls = broker.tls_context() if broker.secure else None
        self._outbox: list[Publication] = []  # A heap, so that a refused one regains its place.
        self._in_flight: dict[int, Publication] = {}
        self._listeners: dict[str, Callable[[bytes], None]] = {}
        self._unanswered_listeners: dict[int | None, str] = {}
        self._answered_listeners: set[str] = set()
        self._keep_alive_s = KEEP_ALIVE_S
        self._retry_at = 0.0
        self._answer_by = math.inf
        self._retry_s = FIRST_RETRY_S
        self._was_answered = False
        self._unanswered = 0
        self._refusal: InputError | None = None
        self._client = self._new_client()

    @property
    def confirmed(self) -> int:
        """The broker has accepted the first this many of the `published`; at QoS 0, they left."""
        unconfirmed = [*self._in_flight.values(), *self._outbox[:1]]
        return min(unconfirmed).number if unconfirmed else self.published

    @property
    def _socket(self) -> FilteredSocket | None:
        return cast("FilteredSocket | None", self._client.socket())

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        heapq.heappush(self._outbox, Publication(self.published, topic, payload, retain))
        self.published += 1

    def listen(self, wanted: str, listener: Callable[[bytes], None]) -> None:
        """From the next connection, hear these payloads at QoS 0, if the broker allows it."""
        self._listeners[wanted] = listener

    def exchange(self, timeout_s: float, beside: Connection | None = None) -> bool:
        """Send and receive. Return whether all was read.

        It waits at most `timeout_s` for input, here or on the connection `beside` it.
        """
        if self._socket is None:
            self._reconnect_when_due(timeout_s)
            return False
        is_drained = False
        for attempt in range(READS_AN_EXCHANGE):
            self._write()
            if is_drained := not self._is_readable(0 if attempt else timeout_s, beside):
                break
            self._client.loop_read()
        self._client.loop_misc()
        if not (self.connections or self._was_answered) and time.monotonic() > self._answer_by:
            self.version, self._was_answered = MQTTv311, True
            self._client.disconnect()
        if self._refusal:
            raise self._refusal
        return is_drained and self.online

    def disconnect(self) -> None:
        """End this connection with a DISCONNECT. Another `exchange` would open a new one."""
        self.online = False
        self._client.disconnect()
        self._client.loop_write()

    def abort(self) -> None:
        """Drop any connection without a DISCONNECT, so that the broker publishes the will."""
        if self._socket:
            self._socket.close()

    def _new_client(self) -> Client:
        is_clean = None if self.version == MQTTv5 else not self.is_lasting
        client = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            is_clean,
            protocol=self.version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # paho ignores the broker's Receive Maximum; we keep it.
        if self.broker.username:
            client.username_pw_set(self.broker.username, self._password)
        if self._status:
            client.will_set(self._status, OFFLINE, self.terms.qos, self.terms.retains)
        transport = Transport(self.broker, self._tls, has_properties=self.version == MQTTv5)
        client.tls_set_context(cast("ssl.SSLContext", transport))
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_socket_register_write = lambda *_: None  # Leaves all writing to `_write`.
        for wanted, listener in self._listeners.items():
            client.message_callback_add(wanted, self._passing_to(listener))
        return client

    def _passing_to(self, listener: Callable[[bytes], None]) -> Callable[..., None]:
        def hear(client: Client, _: Any, message: MQTTMessage) -> None:
            listener(bytes(message.payload))
            if message.qos:  # It also came through a filter of ours, and awaits acknowledgement.
                self._on_message(client, None, message)

        return hear

    def _open_connection(self) -> None:
        self._client.connect(self.broker.host, self.broker.port, self._keep_alive_s)

    def _connected(self, *, resumed: bool) -> None:
        """Called when the broker accepts a connection."""
        self._start_listening()

    def _start_listening(self) -> None:
        for wanted in self._listeners:
            self._unanswered_listeners[self._client.subscribe(wanted, qos=0)[1]] = wanted

    def _reconnect_when_due(self, timeout_s: float) -> None:
        if (wait_s := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(wait_s, timeout_s))
            return
        self._was_answered = self.is_unreachable = False
        while self._in_flight:
            heapq.heappush(self._outbox, self._in_flight.popitem()[1])
        # Some brokers hang up on a filter that they forbid.
        for wanted in {*self._unanswered_listeners.values()} - self._answered_listeners:
            del self._listeners[wanted]
        self._unanswered_listeners.clear()
        self._client = self._new_client()
        try:
            self._open_connection()
            self._answer_by = time.monotonic() + ANSWER_S if self.version == MQTTv5 else math.inf
        except ssl.SSLCertVerificationError as error:
            self._fail(*refusals.of_certificate(error))
        except UpgradeRefusedError as error:
            self._fail(f"it refused a WebSocket ({error})", "Check the path in its address")
        except ssl.SSLError, ConnectionResetError:
            self._fail_unanswered()
        except OSError as error:
            self.is_unreachable = True
            self._fail(f"it cannot be reached ({error.strerror or error})")
        if self._refusal:
            raise self._refusal

    def _fail(self, cause: str, fix: str | None = None) -> None:
        if fix and not self.connections:
            self._refuse(cause, fix)
        elif cause != self.trouble:
            log.warning("%s: %s; trying again", self.broker, cause)
        self.online, self.trouble = False, cause
        self._pause()

    def _refuse(self, cause: str, fix: str) -> None:
        self._refusal = self._refusal or InputError(cause, fix, str(self.broker))

    def _refuse_oversize(self, publication: Publication, most_bytes: int) -> None:
        cause = f'a message on "{publication.topic}" is over its limit of {most_bytes:,} bytes'
        raise InputError(cause, "Raise the broker's maximum packet size", str(self.broker))

    def _fail_unanswered(self) -> None:
        self._unanswered += 1
        if self.connections or self._unanswered >= len(VERSIONS_TO_TRY):
            self._fail(*refusals.of_silence(self.broker))
        else:
            self.version = min(self.version, VERSIONS_TO_TRY[self._unanswered])
            self._pause()

    def _pause(self) -> None:
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)

    def _is_readable(self, timeout_s: float, beside: Connection | None) -> bool:
        if (own := self._socket) is None:
            return False
        if own.pending():
            return True
        readers = [own, beside._socket] if beside and beside._socket else [own]
        writers = [own] if own.unsent or self._client.want_write() else []
        return own in select.select(readers, writers, [], timeout_s)[0]

    def _write(self) -> None:
        if self._outbox and self.online and time.monotonic() >= self._retry_at:
            terms = self.terms
            for _ in range(min(len(self._outbox), terms.in_flight - len(self._in_flight))):
                if next_up := self._fitted(heapq.heappop(self._outbox)):
                    _, topic, payload, retain = next_up
                    sent = self._client.publish(topic, payload, terms.qos, retain and terms.retains)
                    self._in_flight[sent.mid] = next_up
        if self._client.want_write():
            self._client.loop_write()
        if (own := self._socket) and own.unsent:
            own.flush()

    def _fitted(self, publication: Publication) -> Publication | None:
        """The broker would hang up on a larger packet, each time that it was sent again."""
        if self.terms.packet_bytes == math.inf:
            return publication
        room = int(self.terms.packet_bytes) - HEADER_BYTES
        if len(publication.topic.encode()) + len(publication.payload) <= room:
            return publication
        return self.on_oversize(publication, room)

    def _settles_for_less(self, reason: ReasonCode) -> bool:
        """Whether the next attempt will do without what the broker has just refused."""
        if reason == "Unsupported protocol version" and self.version == MQTTv5:
            self.version = MQTTv311
        elif reason == "QoS not supported" and self.terms.qos:
            self.terms = replace(self.terms, qos=0)
        elif reason == "Retain not supported" and self.terms.retains:
            self.terms = replace(self.terms, retains=False)
        else:
            return False
        return True

    def _on_connect(
        self,
        _: Client,
        __: Any,
        flags: ConnectFlags,
        reason: ReasonCode,
        connack: Properties | None,
    ) -> None:
        self._was_answered = True
        if reason.is_failure:
            if not self._settles_for_less(reason):
                self._fail(*refusals.of_connection(self.broker, reason))
            return
        # The broker's keep-alive binds us [MQTT-3.2.2-21], and paho takes one only as it connects.
        if 0 < (wanted_s := getattr(connack, "ServerKeepAlive", 0)) < self._keep_alive_s:
            self._keep_alive_s = wanted_s
            self._client.disconnect()
            return
        if self.version == MQTTv5:
            self.terms = Terms.of_version_5(connack)
        self.online, self.trouble = True, None
        self.connections += 1
        self._connected(resumed=flags.session_present)

    def _on_disconnect(
        self, _: Client, __: Any, flags: DisconnectFlags, reason: ReasonCode, ___: Properties | None
    ) -> None:
        if self.online:
            if time.monotonic() > self._retry_at + LONGEST_RETRY_S:  # It was a sound connection.
                self._retry_s = FIRST_RETRY_S
            detail = f" ({str(reason).lower()})" if flags.is_disconnect_packet_from_server else ""
            self._fail(f"the connection was lost{detail}")
        elif not self._was_answered:
            self._fail_unanswered()

    def _on_subscribe(
        self, _: Client, __: Any, packet_id: int, reasons: list[ReasonCode], ___: Properties | None
    ) -> None:
        if wanted := self._unanswered_listeners.pop(packet_id, None):
            self._answered_listeners.add(wanted)

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        """Called with each message that no listener has asked for."""

    def _on_publish(
        self, _: Client, __: Any, packet_id: int, reason: ReasonCode, ___: Properties
    ) -> None:
        publication = self._in_flight.pop(packet_id)
        if not reason.is_failure:
            return
        heapq.heappush(self._outbox, publication)
        cause = f'it refused a message on "{publication.topic}" ({str(reason).lower()})'
        if reason not in refusals.TEMPORARY:
            self._refuse(cause, "Let this user write there")
        elif time.monotonic() >= self._retry_at:
            log.warning("%s: %s; trying again", self.broker, cause)
            self._pause()
