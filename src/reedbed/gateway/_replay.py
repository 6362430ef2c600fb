"""Play a file of readings into a broker."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson
import polars as pl

from reedbed._conventions.times import SECOND
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.wording import counted, duration
from reedbed._io.frames import Source
from reedbed._io.readings import read_readings
from reedbed.files import Dialect, Layout
from reedbed.gateway._limits import UNACKNOWLEDGED_MESSAGES
from reedbed.gateway._mqtt.broker import Broker
from reedbed.gateway._mqtt.connection import Connection, new_client_id
from reedbed.gateway._mqtt.topics import PLACEHOLDERS, as_level, check_topic
from reedbed.gateway.payloads._times import write_time

MOST_UNCONFIRMED = 1024
LONGEST_OUTAGE_S = 60.0
WAIT_S = 0.1
MOST_UNJUDGED = UNACKNOWLEDGED_MESSAGES // 2
PATIENCE_S = 2.0

_PLACEHOLDER = re.compile("|".join(map(re.escape, PLACEHOLDERS)))


@dataclass(frozen=True, eq=False, repr=False)
class Replayed(Result):
    """What `replay` published.

    Attributes:
        broker: Its address, without the user.
        readings: How many it confirmed.
        seconds: How long that took.
        notes: How the tables were understood.
    """

    broker: str
    readings: int
    seconds: float
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        seconds = round(self.seconds, 3)
        counts = {"broker": self.broker, "readings": self.readings, "seconds": seconds}
        return counts | {"notes": list(self.notes)}

    def describe(self) -> list[str]:
        readings = counted(self.readings, "reading")
        return [f"Published {readings} to {self.broker} in {duration(self.seconds)}.", *self.notes]


def replay(
    readings: Source | Sequence[Source],
    *,
    broker: Broker | str,
    topic: str = "replay/{device}",
    rate: float = 2000,
    speed: float | None = None,
    layout: Layout | None = None,
    dialect: Dialect | None = None,
) -> Replayed:
    """Publish each reading as JSON at QoS 1, in time order, and wait until the broker has all.

    While a gateway on that broker answers, it is never left far behind, whatever the `rate`.

    Args:
        readings: Tables, folders or patterns.
        broker: Its address, or a `Broker` with the login and certificates.
        topic: Where to publish. {area}, {device} and {kind} are filled in, percent-encoded.
        rate: The most readings a second; 0 for no limit.
        speed: Also keep the gaps between the readings' times, played this many times faster.
        layout: Which columns hold what, where that is not found.
        dialect: How the files are written, where that is not found.

    Returns:
        How many were published, and in how long.

    Raises:
        InputError: A table or a setting is wrong, or the broker is unreachable or refuses.
        ConnectionError: The broker went away for over a minute.

    Example:
        >>> from reedbed import gateway
        >>> gateway.replay("readings.csv", broker="mqtt://localhost").broker  # doctest: +SKIP
        'mqtt://localhost:1883'
    """
    check_topic(topic, "topic")
    if not rate >= 0 or not (speed is None or speed > 0):
        raise InputError("`rate` or `speed` is out of range", "Give a positive number")
    connection = Connection(Broker(broker) if isinstance(broker, str) else broker, new_client_id())
    table = read_readings(readings, layout, dialect)
    frame = table.frame.sort("time", maintain_order=True)
    audience = _Audience(connection, topic)
    _connect(connection)
    started = time.monotonic()
    with track("Publishing", total=len(frame)) as advance:
        for due_s, (on_topic, payload) in zip(
            _schedule(frame, rate, speed), _messages(frame, topic), strict=True
        ):
            if time.monotonic() < started + due_s or connection.published % MOST_UNCONFIRMED == 0:
                _keep_up(connection, until=started + due_s, unconfirmed=MOST_UNCONFIRMED)
            audience.let_catch_up()
            connection.publish(on_topic, payload)
            advance(1)
        _keep_up(connection, until=started, unconfirmed=0)
    connection.disconnect()
    return Replayed(
        str(connection.broker), len(frame), time.monotonic() - started, tuple(table.notes)
    )


class _Audience:
    """Counts a gateway's verdicts, since a broker drops what overflows its queue unannounced."""

    def __init__(self, connection: Connection, template: str) -> None:
        self._connection = connection
        self._answered: int | None = 0  # None while nobody seems to listen.
        self._heard_at = time.monotonic()
        levels = ("+" if _PLACEHOLDER.search(level) else level for level in template.split("/"))
        topics = "/".join(levels)
        for branch in ("credible", "incredible"):
            connection.listen(f"+/{branch}/{topics}", self._count)

    def _count(self, _: bytes) -> None:
        published = self._connection.published
        self._answered = published if self._answered is None else self._answered + 1
        self._heard_at = time.monotonic()

    def let_catch_up(self) -> None:
        if self._unjudged <= MOST_UNJUDGED:
            return
        while self._unjudged > MOST_UNJUDGED // 2:
            self._connection.exchange(WAIT_S)
            if time.monotonic() > self._heard_at + PATIENCE_S:
                self._answered = None

    @property
    def _unjudged(self) -> int:
        return 0 if self._answered is None else self._connection.published - self._answered


def _connect(connection: Connection) -> None:
    while not connection.online:
        connection.exchange(WAIT_S)
        if connection.is_unreachable:
            fix = "Check the address, and that the broker is running"
            raise InputError(str(connection.trouble), fix, str(connection.broker))


def _keep_up(connection: Connection, *, until: float, unconfirmed: int) -> None:
    """Exchange with the broker until that time, and until no more than this is outstanding."""
    last_online = time.monotonic()
    while (
        early_s := until - time.monotonic()
    ) > 0 or connection.published - connection.confirmed > unconfirmed:
        connection.exchange(min(early_s, WAIT_S) if early_s > 0 else WAIT_S)
        if connection.online:
            last_online = time.monotonic()
        elif time.monotonic() - last_online > LONGEST_OUTAGE_S:
            raise ConnectionError(
                f"{connection.broker}: {connection.trouble}; it took {connection.confirmed:,}."
            )


def _schedule(frame: pl.DataFrame, rate: float, speed: float | None) -> pl.Series:
    """The seconds from the start at which each reading is due."""
    times = pl.col("time").dt.epoch("ns")
    by_rate = pl.int_range(pl.len()) / (rate or math.inf)
    by_speed = (times - times.min()) / SECOND / (speed or math.inf)
    return frame.select(pl.max_horizontal(by_rate, by_speed)).to_series()


def _messages(frame: pl.DataFrame, template: str) -> Iterator[tuple[str, bytes]]:
    is_zoned = frame.schema["time"].time_zone is not None  # type: ignore[attr-defined]
    rows = frame.select(pl.col("time").dt.epoch("ns"), "area", "device", "kind", "value")
    for ns, area, device, kind, value in rows.iter_rows():
        number = str(value) if value and math.isinf(value) else value  # JSON has no infinity.
        names = {"area": area, "device": device, "kind": kind}
        reading = {"time": write_time(ns, is_zoned), **names, "value": number}
        yield _topic(template, area, device, kind), orjson.dumps(reading)


@lru_cache(maxsize=4096)
def _topic(template: str, area: str | None, device: str, kind: str) -> str:
    names = {"{area}": area or "", "{device}": device, "{kind}": kind}
    return _PLACEHOLDER.sub(lambda mark: as_level(names[mark[0]]), template)
