"""The socket under paho, which removes the properties of messages, and sends packets together.

paho hangs up on U+FEFF in a property, which MQTT allows [MQTT-1.5.4-3]. The broker would send that
message again after every reconnection, and nothing behind it would ever be read. The gateway uses
no property of a message, so they are cut out of the bytes before paho sees them.

paho also sends each packet by a system call of its own. Here they are gathered until a `flush`.

paho's one public way to give a client its own socket is the `wrap_socket` of a TLS context. So
`Transport` takes that place, also on a connection without TLS.
"""

import io
import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import VariableByteIntegers

from reedbed.gateway._mqtt.broker import Broker
from reedbed.gateway._mqtt.websocket import WebSocket

RECEIVE_BYTES = SEND_BYTES = 1 << 16
QOS_BITS = 0b0110


class Transport:
    """Stands in for an `ssl.SSLContext`. TLS and its checks are left to `tls`, if there is one."""

    check_hostname = True  # Or else paho would try to check it a second time.

    def __init__(self, broker: Broker, tls: ssl.SSLContext | None, *, has_properties: bool) -> None:
        self._broker = broker
        self._tls = tls
        self._has_properties = has_properties

    def wrap_socket(self, tcp: socket.socket, **options: Any) -> FilteredSocket:
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        stream = self._tls.wrap_socket(tcp, **options) if self._tls else tcp
        if self._broker.path:
            host = str(self._broker).split("/")[2]
            stream = cast("socket.socket", WebSocket(stream, host, self._broker.path))
        return FilteredSocket(stream, has_properties=self._has_properties)


class FilteredSocket:
    """Like the socket that it wraps, except for what `recv` gives and when `send` sends."""

    def __init__(self, wrapped: socket.socket, *, has_properties: bool = True) -> None:
        self._wrapped = wrapped
        self._has_properties = has_properties  # MQTT 3.1.1 has none.
        self._unfinished = bytearray()  # The start of a packet whose rest is yet to come.
        self._ready, self._ready_bytes = io.BytesIO(), 0
        self.unsent = bytearray()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def do_handshake(self) -> None:
        if isinstance(self._wrapped, ssl.SSLSocket | WebSocket):
            self._wrapped.do_handshake()

    def send(self, packet: bytes) -> int:
        if len(self.unsent) >= SEND_BYTES:
            self._send_unsent()  # While the network is full, its error makes paho wait.
        self.unsent += packet
        return len(packet)

    def flush(self) -> None:
        with suppress(OSError):  # If the connection is broken, the next read finds that out.
            self._send_unsent()

    def close(self) -> None:
        self.flush()
        self._wrapped.close()

    def _send_unsent(self) -> None:
        while self.unsent:
            del self.unsent[: self._wrapped.send(self.unsent)]

    def pending(self) -> bool:
        """Whether there are bytes to read that `select` does not know of."""
        if self._ready.tell() < self._ready_bytes:
            return True
        return hasattr(self._wrapped, "pending") and self._wrapped.pending() > 0

    def recv(self, size: int) -> bytes:
        if chunk := self._ready.read(size):
            return chunk
        if not (received := self._wrapped.recv(RECEIVE_BYTES)):
            return b""
        if self._has_properties:
            self._unfinished += received
            if not (received := b"".join(_take_packets(self._unfinished))):
                raise BlockingIOError
        self._ready, self._ready_bytes = io.BytesIO(received), len(received)
        return self._ready.read(size)


def _take_packets(buffer: bytearray) -> Iterator[bytearray]:
    """Remove each whole packet from the front of `buffer`, and yield it filtered."""
    while header := _read_length(buffer, 1):
        body, end = header
        if end > len(buffer):
            return
        packet = buffer[:end]
        del buffer[:end]
        yield _without_properties(packet, body) if packet[0] >> 4 == PacketTypes.PUBLISH else packet


def _without_properties(packet: bytearray, body: int) -> bytearray:
    """A PUBLISH holds a topic, an identifier above QoS 0, properties, and the payload (3.3.2)."""
    topic_end = body + 2 + int.from_bytes(packet[body : body + 2])
    start = topic_end + (2 if packet[0] & QOS_BITS else 0)
    properties = _read_length(packet, start)
    if not properties or properties[1] > len(packet):
        raise ConnectionError("a message is malformed")
    if properties[0] == properties[1]:
        return packet
    kept = packet[body:start] + b"\0" + packet[properties[1] :]
    length: bytes = VariableByteIntegers.encode(len(kept))  # type: ignore[no-untyped-call]
    return packet[:1] + length + kept


def _read_length(buffer: bytearray, start: int) -> tuple[int, int] | None:
    """The start and end of the field whose length is at `start` (1.5.5); None if it is cut off."""
    length = 0
    for place, byte in enumerate(buffer[start : start + 4]):
        length |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return start + place + 1, start + place + 1 + length
    if len(buffer) >= start + 4:
        raise ConnectionError("a length is malformed")
    return None
