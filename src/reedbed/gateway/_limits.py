"""What the gateway takes on. Each limit is above real use, and together they bound its memory."""

PAYLOAD_BYTES = 256 * 1024
PACKET_BYTES = 16 * 1024 * 1024  # The broker is asked never to send a larger one.
NESTING = 16
READINGS_A_MESSAGE = 10_000
NAME_LENGTH = 256
TOPIC_LENGTH = 1024
TOPIC_LEVELS = 64
SERIES = 100_000
DEAD_AFTER_NS = 30 * 86_400 * 10**9  # A series unheard for so long makes way when there is no room.
RANKED_DEVICES = 500  # In the status, and so for Prometheus.
REMEMBERED_VERDICTS = 65_536  # The fewest of the latest that a repeat can be given exactly.

UNACKNOWLEDGED_MESSAGES = 8192  # Our Receive Maximum: past it, messages wait at the broker.
WAITING_BYTES = 32 * 1024 * 1024  # Received and not yet read.
UNCOMMITTED_READINGS = 20_000  # Read, and not yet safe both at the broker and on disk.
