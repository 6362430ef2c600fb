"""What a broker grants, and what follows for the promise to lose nothing."""

import math
from dataclasses import dataclass
from typing import Self

from paho.mqtt.properties import Properties

from reedbed._core.wording import duration
from reedbed.gateway import _limits as limits

SESSION_EXPIRY_S = 7 * 86400
MOST_IN_FLIGHT = 1024
PROMPT_S = 0.05
ROUNDS_TO_SHOW_WINDOW = 12


@dataclass(frozen=True)
class Terms:
    """The limits in a CONNACK (MQTT 5, 3.2.2.3). One of MQTT 3.1.1 states none."""

    qos: int = 1
    retains: bool = True
    has_wildcards: bool = True
    packet_bytes: float = math.inf
    in_flight: int = MOST_IN_FLIGHT
    session_s: int | None = None  # None if the broker does not say.

    @classmethod
    def of_version_5(cls, connack: Properties | None) -> Self:
        return cls(
            min(getattr(connack, "MaximumQoS", 1), 1),
            bool(getattr(connack, "RetainAvailable", True)),
            bool(getattr(connack, "WildcardSubscriptionAvailable", True)),
            getattr(connack, "MaximumPacketSize", math.inf),
            min(getattr(connack, "ReceiveMaximum", MOST_IN_FLIGHT), MOST_IN_FLIGHT),
            getattr(connack, "SessionExpiryInterval", SESSION_EXPIRY_S),
        )


def promise(source: Terms, target: Terms) -> tuple[bool, str]:
    """Whether the whole promise holds when reading from one and writing to the other, and what."""
    if not source.qos:
        return False, "it delivers only at QoS 0, so what is sent while the gateway is away is lost"
    if source.session_s == 0:
        return False, "it keeps no session, so what is sent while the gateway is away is lost"
    if not target.qos:
        return False, "verdicts leave at QoS 0, so some are lost if the connection breaks"
    kept = "nothing sent at QoS 1 is lost while the broker's queue has room"
    if source.session_s is None:
        return True, f"{kept} and it keeps the session; MQTT 3.1.1 does not say for how long"
    if source.session_s < SESSION_EXPIRY_S:
        return False, f"{kept}, but it keeps the session only for {duration(source.session_s)}"
    return True, f"{kept}, through an outage of up to seven days"


@dataclass
class Window:
    """How many messages the broker sends before it waits for an acknowledgement.

    It does not say. But when that is the limit, the same number come promptly after each
    acknowledgement, then no more, round after round.
    """

    size: int | None = None
    _most: int = 0
    _rounds: int = 0
    _acknowledged_at: float = 0.0

    def note_round(self, unacknowledged: int, received_at: float, now: float) -> None:
        """Call this just before acknowledging. `received_at` is when the last message came."""
        filled_in_s, round_s = received_at - self._acknowledged_at, now - self._acknowledged_at
        is_held = unacknowledged == self._most and 0 < filled_in_s < min(PROMPT_S, round_s / 2)
        self._rounds, self._acknowledged_at = self._rounds + 1 if is_held else 0, now
        if unacknowledged > self._most:
            self.size, self._most = None, unacknowledged
        if self._rounds >= ROUNDS_TO_SHOW_WINDOW and self._most < limits.UNACKNOWLEDGED_MESSAGES:
            self.size = self._most
