"""What to tell the user when a broker will not have us: each gives a cause and its fix."""

import ssl

from paho.mqtt.reasoncodes import ReasonCode

from reedbed.gateway._mqtt.broker import Broker

TEMPORARY = ("Server unavailable", "Server busy", "Quota exceeded", "Unspecified error")

# OpenSSL's X509_V_ERR codes.
_OUT_OF_DATE = (9, 10)
_OTHER_NAME = (62, 64)
_ONLY_WHEN_STRICT = range(78, 95)


def of_connection(broker: Broker, reason: ReasonCode) -> tuple[str, str | None]:
    """There is no fix for what waiting may cure."""
    cause = f"it refused the connection ({str(reason).lower()})"
    if reason in ("Bad user name or password", "Not authorized"):
        password = f"{broker.password_variable} or `Broker.password_file`"
        return cause, f"Check `Broker.username`, and {password}"
    if reason == "Client identifier not valid":
        return cause, "Pass a `client_id` that it allows"
    if reason == "Unsupported protocol version":
        return cause, "reedbed needs MQTT 5 or 3.1.1"
    return cause, None if reason in TEMPORARY else "Look in the broker's log"


def of_certificate(error: ssl.SSLCertVerificationError) -> tuple[str, str]:
    found = error.verify_message.rstrip(".")
    if error.verify_code in _ONLY_WHEN_STRICT:
        return (
            f"its certificate or the authority's breaks RFC 5280 ({found}), which Python checks",
            "Issue both again: the authority's with keyUsage=critical,keyCertSign and"
            " basicConstraints=critical,CA:TRUE, the broker's with authorityKeyIdentifier=keyid",
        )
    cause = f"its certificate is not trusted ({found})"
    if error.verify_code in _OUT_OF_DATE:
        return cause, "Renew it, or correct this machine's clock"
    if error.verify_code in _OTHER_NAME:
        return cause, "Use the host name that is in the certificate"
    return cause, "If its authority is private, pass `Broker.ca_file`"


def of_silence(broker: Broker) -> tuple[str, str]:
    other = "a client certificate or no TLS" if broker.secure else "TLS"
    fix = f"Check that it speaks MQTT 5 or 3.1.1, and whether this port wants {other}"
    return "it hung up without an answer", f"{fix}, or mqtt:// and not ws://, or the reverse"
