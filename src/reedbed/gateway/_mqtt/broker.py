"""Where a broker is, and how to prove who we are."""

import os
import ssl
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike

PASSWORD_VARIABLE = "REEDBED_MQTT_PASSWORD"
PUBLISH_PASSWORD_VARIABLE = "REEDBED_MQTT_PUBLISH_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
USUAL_PATH = "/mqtt"
URL_MARKS = "/?&=%+:@,;"


@dataclass(frozen=True)
class Broker:
    """Where an MQTT broker is, and how to log in to it.

    Making one raises `InputError` if the address is not valid or the fields disagree.

    Attributes:
        url: `mqtt://[USER@]HOST[:PORT]`, or `mqtts://` for TLS. `ws://` and `wss://` use a
            WebSocket, and may end in a path. It must not hold a password.
        username: The user, if the address names none.
        password_file: A file that holds only the password.
        password_variable: The environment variable that holds the password if no file does.
        ca_file: The authority to trust in place of the system's. The broker's certificate is
            always verified.
        cert_file: A client certificate, in PEM.
        key_file: Its key, if that is in another file.
        host: From the address.
        port: From the address; by default 1883, 8883, 80 or 443, as its scheme has it.
        secure: Whether the address asks for TLS.
        path: That of the WebSocket, by default /mqtt. Without a WebSocket, it is empty.

    Example:
        >>> from reedbed.gateway import Broker
        >>> print(Broker("mqtts://reedbed@localhost", ca_file="ca.pem"))
        mqtts://localhost:8883
    """

    url: str = field(repr=False)
    _: KW_ONLY
    username: str | None = None
    password_file: PathLike | None = None
    password_variable: str = PASSWORD_VARIABLE
    ca_file: PathLike | None = None
    cert_file: PathLike | None = None
    key_file: PathLike | None = None
    host: str = field(init=False)
    port: int = field(init=False)
    secure: bool = field(init=False)
    path: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # No error repeats the address, which may hold a password after all.
        if ":" in self.url.partition("://")[2].rpartition("@")[0]:
            fix = f"Set {self.password_variable} or pass `Broker.password_file`, out of sight"
            raise InputError("the broker's address holds a password", fix)
        try:
            parts = urlsplit(self.url)
            port = parts.port or PORTS[parts.scheme]
            is_websocket = parts.scheme.startswith("ws")
            is_valid = parts.scheme in PORTS and (is_websocket or parts.path in ("", "/"))
            host = (parts.hostname or "").encode("idna").decode()
        except KeyError, ValueError:
            is_valid = False
        if not (is_valid and host):
            fix = "Write it as mqtt://HOST[:PORT] or ws://HOST[:PORT][/PATH]; mqtts or wss for TLS"
            raise InputError("the broker's address is not valid", fix)
        object.__setattr__(self, "host", host)
        object.__setattr__(self, "port", port)
        object.__setattr__(self, "secure", parts.scheme in ("mqtts", "wss"))
        path = f"{parts.path or USUAL_PATH}?{parts.query}".removesuffix("?")
        object.__setattr__(self, "path", quote(path, safe=URL_MARKS) if is_websocket else "")
        object.__setattr__(self, "username", self.username or unquote(parts.username or "") or None)
        self._check_options_agree()

    def _check_options_agree(self) -> None:
        if not self.secure and (self.ca_file or self.cert_file or self.key_file):
            cause = "certificates are given, but the address has no TLS"
            raise InputError(cause, "Use mqtts:// or wss://")
        if self.key_file and not self.cert_file:
            raise InputError("a key is given without its certificate", "Pass `Broker.cert_file`")
        if self.password_file and not self.username:
            raise InputError("a password is given without a user", "Pass `Broker.username`")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        scheme = ("ws" if self.path else "mqtt") + "s" * self.secure
        path = self.path.partition("?")[0]  # A query may hold a secret.
        return f"{scheme}://{host}:{self.port}{path}"

    def password(self) -> str | None:
        """Read the password.

        Returns:
            That in `password_file`, or else in the environment, if there is one.

        Raises:
            InputError: The file cannot be read.
        """
        if self.password_file is None:
            return os.environ.get(self.password_variable)
        try:
            return Path(self.password_file).read_text(encoding="utf-8").rstrip("\r\n")
        except OSError, UnicodeDecodeError:
            fix = "Give a readable text file that holds only the password"
            raise InputError("the password cannot be read", fix, self.password_file) from None

    def tls_context(self) -> ssl.SSLContext:
        """Load the certificates.

        Returns:
            A context that verifies the broker's certificate and name.

        Raises:
            InputError: A certificate or the key cannot be read.
        """
        try:
            context = ssl.create_default_context(cafile=self.ca_file and os.fspath(self.ca_file))
        except OSError:
            cause = "the authority's certificate cannot be read"
            raise InputError(cause, "Give a PEM file", self.ca_file) from None
        if self.cert_file:
            try:
                # With no password at all, OpenSSL would wait for one to be typed.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except OSError:
                fix = "Give PEM files that belong together, with the key unencrypted"
                cause = "the client certificate or its key cannot be read"
                raise InputError(cause, fix, self.cert_file) from None
        return context
