"""MQTT over a WebSocket (MQTT 5, section 6), as a socket that gives and takes plain MQTT.

paho has its own, but it lies above `FilteredSocket`, which could then not see the packets.
"""

import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

HANDSHAKE_BYTES = 4096


class UpgradeRefusedError(ConnectionError):
    """The server answered in HTTP, but not with a WebSocket."""


class WebSocket:
    def __init__(self, wrapped: socket.socket, host: str, path: str) -> None:
        self._wrapped = wrapped
        self._request = events.Request(host, path, subprotocols=["mqtt"])
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self._unsent = bytearray()
        self._taken = 0  # Of the caller's bytes, in a frame that is not yet wholly sent.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def do_handshake(self) -> None:
        if isinstance(self._wrapped, ssl.SSLSocket):
            self._wrapped.do_handshake()
        self._wrapped.sendall(self._protocol.send(self._request))
        while True:
            for event in self._receive(HANDSHAKE_BYTES):
                if isinstance(event, events.RejectConnection):
                    raise UpgradeRefusedError(f"HTTP status {event.status_code}")
                return

    def send(self, packets: bytes) -> int:
        """After an error, the caller must offer the same bytes again, and may add more."""
        if not self._taken:
            self._unsent += self._protocol.send(events.BytesMessage(bytes(packets)))
            self._taken = len(packets)
        self._flush()
        taken, self._taken = self._taken, 0
        return taken

    def recv(self, size: int) -> bytes:
        """This may give a little more than `size`, which suits `FilteredSocket`."""
        received = b""
        for event in self._receive(size):
            if isinstance(event, events.BytesMessage):
                received += event.data
            elif isinstance(event, events.Ping):
                self._unsent += self._protocol.send(event.response())
                with suppress(OSError):  # The rest goes with the next packet.
                    self._flush()
            elif isinstance(event, events.CloseConnection):
                with suppress(OSError):
                    self._wrapped.shutdown(socket.SHUT_RDWR)  # The next read finds it closed.
        if not received:
            raise BlockingIOError
        return received

    def _flush(self) -> None:
        while self._unsent:
            del self._unsent[: self._wrapped.send(self._unsent)]

    def _receive(self, size: int) -> Iterator[events.Event]:
        if not (received := self._wrapped.recv(size)):
            raise ConnectionResetError
        try:
            self._protocol.receive_data(received)
        except ProtocolError as error:
            raise ConnectionResetError from error
        return self._protocol.events()
