"""A connection to the broker that reconnects by itself, and knows which messages are confirmed.

It has no thread: its owner calls `exchange` again and again.
"""

import heapq
import logging
import select
import socket
import ssl
import time
from typing import Any, NamedTuple, cast

from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from reedbed._core.errors import InputError
from reedbed.gateway._mqtt.broker import PASSWORD_VARIABLE, Broker
from reedbed.gateway._mqtt.transport import FilteredSocket, Transport

log = logging.getLogger(__name__)

KEEP_ALIVE_S = 30
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 5.0
MOST_IN_FLIGHT = 1024
READS_AN_EXCHANGE = 256
UNANSWERED_TRIES = 4  # A proxy whose broker is still starting also hangs up without a word.

_CHECK_LOGIN = f"Check `Broker.username`, and {PASSWORD_VARIABLE} or `Broker.password_file`"
_FIXES_BY_REFUSAL = {
    "Unsupported protocol version": "reedbed needs MQTT 5, as in mosquitto 1.6 or later",
    "Bad user name or password": _CHECK_LOGIN,
    "Not authorized": _CHECK_LOGIN,
}
_TEMPORARY_REFUSALS = ("Server unavailable", "Server busy", "Quota exceeded", "Unspecified error")


class Publication(NamedTuple):
    number: int
    topic: str
    payload: bytes
    retain: bool


class Connection:
    """Publishes at QoS 1, in order, across any number of reconnections.

    A refusal that waiting cannot cure raises `InputError`. But once the broker has let us in, any
    failure to connect is retried for as long as `exchange` is called.
    """

    def __init__(self, broker: Broker, client_id: str = "") -> None:
        self.broker = broker
        self.online = False
        self.connections = 0
        self.trouble: str | None = None  # Why it is not online.
        self.is_unreachable = False
        self.published = 0
        self._outbox: list[Publication] = []  # A heap, so that a refused one regains its place.
        self._in_flight: dict[int, Publication] = {}
        self._window = 0
        self._keep_alive_s = KEEP_ALIVE_S
        self._retry_at = 0.0
        self._retry_s = FIRST_RETRY_S
        self._was_answered = False
        self._unanswered = 0
        self._refusal: InputError | None = None
        self._client = self._new_client(client_id)

    def _new_client(self, client_id: str) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTProtocolVersion.MQTTv5)
        client.max_inflight_messages = 0  # paho ignores the broker's Receive Maximum; we keep it.
        if self.broker.username:
            client.username_pw_set(self.broker.username, self.broker.password())
        transport = Transport(self.broker.tls_context() if self.broker.secure else None)
        client.tls_set_context(cast("ssl.SSLContext", transport))
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_socket_register_write = lambda *_: None  # Leaves all writing to `_write`.
        return client

    @property
    def confirmed(self) -> int:
        """The broker has accepted the first this many of the `published`."""
        unconfirmed = [*self._in_flight.values(), *self._outbox[:1]]
        return min(unconfirmed).number if unconfirmed else self.published

    @property
    def _socket(self) -> FilteredSocket | None:
        return cast("FilteredSocket | None", self._client.socket())

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        heapq.heappush(self._outbox, Publication(self.published, topic, payload, retain))
        self.published += 1

    def exchange(self, timeout_s: float) -> bool:
        """Send and receive, waiting at most this long for input. Return whether all was read."""
        if self._socket is None:
            self._reconnect_when_due(timeout_s)
            return False
        is_drained = False
        for attempt in range(READS_AN_EXCHANGE):
            self._write()
            if is_drained := not self._is_readable(0 if attempt else timeout_s):
                break
            self._client.loop_read()
        self._client.loop_misc()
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

    def _open_connection(self) -> None:
        self._client.connect(self.broker.host, self.broker.port, self._keep_alive_s)

    def _connected(self, *, resumed: bool) -> None:
        """Called when the broker accepts a connection."""

    def _reconnect_when_due(self, timeout_s: float) -> None:
        if (wait_s := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(wait_s, timeout_s))
            return
        self._was_answered = self.is_unreachable = False
        try:
            self._open_connection()
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
            fix = "Use the host name in the certificate, and pass `Broker.ca_file` if it is private"
            self._fail(cause, fix)
        except (ssl.SSLError, ConnectionResetError):
            self._fail_unanswered()
        except OSError as error:
            self.is_unreachable = True
            self._fail(f"it cannot be reached ({error.strerror or error})")
        if self._refusal:
            raise self._refusal

    def _fail(self, cause: str, fix: str | None = None) -> None:
        if fix and not self.connections:
            self._refusal = self._refusal or InputError(cause, fix, str(self.broker))
        elif cause != self.trouble:
            log.warning("%s: %s; trying again", self.broker, cause)
        self.online, self.trouble = False, cause
        self._pause()

    def _fail_unanswered(self) -> None:
        self._unanswered += 1
        other = "a client certificate or mqtt://" if self.broker.secure else "mqtts://"
        fix = f"Check that it speaks MQTT 5, and whether this port wants {other}"
        is_lasting = self._unanswered >= UNANSWERED_TRIES
        self._fail("it hung up without an answer", fix if is_lasting else None)

    def _pause(self) -> None:
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)

    def _is_readable(self, timeout_s: float) -> bool:
        if (connection := self._socket) is None:
            return False
        if connection.pending():
            return True
        writers = [connection] if self._client.want_write() else []
        return bool(select.select([connection], writers, [], timeout_s)[0])

    def _write(self) -> None:
        if self._outbox and self.online and time.monotonic() >= self._retry_at:
            for _ in range(min(len(self._outbox), self._window - len(self._in_flight))):
                next_up = heapq.heappop(self._outbox)
                sent = self._client.publish(next_up.topic, next_up.payload, 1, next_up.retain)
                self._in_flight[sent.mid] = next_up
        if self._client.want_write():
            # paho sends each packet apart. Nagle's algorithm joins them, and its end flushes them.
            self._set_no_delay(False)
            self._client.loop_write()
            self._set_no_delay(True)

    def _set_no_delay(self, is_on: bool) -> None:
        if self._socket:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, is_on)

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
            fix = _FIXES_BY_REFUSAL.get(str(reason), "Look in the broker's log")
            cause = f"it refused the connection ({str(reason).lower()})"
            self._fail(cause, None if reason in _TEMPORARY_REFUSALS else fix)
            return
        # The broker's keep-alive binds us [MQTT-3.2.2-21], and paho takes one only as it connects.
        if 0 < (wanted_s := getattr(connack, "ServerKeepAlive", 0)) < self._keep_alive_s:
            self._keep_alive_s = wanted_s
            self._client.disconnect()
            return
        self._window = min(getattr(connack, "ReceiveMaximum", MOST_IN_FLIGHT), MOST_IN_FLIGHT)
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

    def _on_publish(
        self, _: Client, __: Any, packet_id: int, reason: ReasonCode, ___: Properties
    ) -> None:
        publication = self._in_flight.pop(packet_id)
        if not reason.is_failure:
            return
        heapq.heappush(self._outbox, publication)
        cause = f'it refused a message on "{publication.topic}" ({str(reason).lower()})'
        if reason not in _TEMPORARY_REFUSALS:
            self._refusal = InputError(cause, "Let this user write there", str(self.broker))
        elif time.monotonic() >= self._retry_at:
            log.warning("%s: %s; trying again", self.broker, cause)
            self._pause()
