"""Screen the readings on an MQTT broker as they arrive, and lose none."""

import logging

lazy from reedbed.gateway._mqtt.broker import Broker
lazy from reedbed.gateway._replay import Replayed, replay
lazy from reedbed.gateway._status import Counts, DeviceHealth, Watched
lazy from reedbed.gateway._watch import watch

logging.getLogger(__name__).addHandler(logging.NullHandler())

__all__ = ["Broker", "Counts", "DeviceHealth", "Replayed", "Watched", "replay", "watch"]
