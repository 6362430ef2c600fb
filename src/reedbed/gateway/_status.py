"""How a gateway is doing."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from reedbed._core.results import Result
from reedbed._core.wording import counted, duration, listed


@dataclass(slots=True)
class Counts:
    """What a gateway has counted since it started.

    Attributes:
        messages: Messages received, apart from its own.
        credible: Readings judged credible.
        incredible: Readings judged not credible.
        unreadable: Messages sent to the rejects topic.
        redelivered: Readings that the broker sent again after their verdicts were published.
        dropped: QoS 0 messages that came while the backlog was full.
        dropped_by_broker: Messages that the broker says it dropped meanwhile, for any client.
    """

    messages: int = 0
    credible: int = 0
    incredible: int = 0
    unreadable: int = 0
    redelivered: int = 0
    dropped: int = 0
    dropped_by_broker: int = 0

    @property
    def readings(self) -> int:
        """Readings judged."""
        return self.credible + self.incredible


class DeviceHealth(NamedTuple):
    """How one device is doing.

    Attributes:
        area: Its area.
        device: Its name.
        health: The credible share of all its readings.
        has_problem: Whether an episode is going on in one of its series.
    """

    area: str | None
    device: str
    health: float
    has_problem: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Watched(Result):
    """A gateway's status, each second while it runs and once more when it has stopped.

    Attributes:
        broker: Its address, without the user.
        online: Whether the gateway is connected.
        trouble: What is wrong with the connection or the disk.
        seconds: How long it has run.
        counts: Its messages and readings.
        reconnections: Connections after the first.
        series: How many series it knows.
        backlog: Messages not yet read, and readings not yet safe at the broker and on disk.
        silent: The devices that have stopped reporting.
        recent: The latest incredible verdicts.
        devices: The health of up to 500 devices, worst first.
    """

    broker: str
    online: bool
    trouble: str | None
    seconds: float
    counts: Counts
    reconnections: int
    series: int
    backlog: int
    silent: tuple[str, ...]
    recent: tuple[dict[str, Any], ...]
    devices: tuple[DeviceHealth, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "broker": self.broker,
            "seconds": round(self.seconds, 3),
            "readings": self.counts.readings,
            **asdict(self.counts),
            "reconnections": self.reconnections,
            "series": self.series,
            "backlog": self.backlog,
            "silent": list(self.silent),
            "trouble": self.trouble,
        }

    def describe(self) -> list[str]:
        counts = self.counts
        series = counted(self.series, "series", "series")
        sentences = [
            f"Judged {counted(counts.readings, 'reading')} in {duration(self.seconds)}, of which"
            f" {counts.incredible:,} were not credible; the gateway knows {series}."
        ]
        if counts.unreadable:
            sentences.append(f"{counted(counts.unreadable, 'message')} went to the rejects topic.")
        if counts.dropped:
            dropped = counted(counts.dropped, "QoS 0 message")
            sentences.append(f"Dropped {dropped} while the backlog was full: publish at QoS 1.")
        if counts.dropped_by_broker:
            dropped = counted(counts.dropped_by_broker, "message")
            sentences.append(f"The broker dropped {dropped} from full queues, perhaps from ours.")
        if self.silent:
            sentences.append(f"Silent: {listed(self.silent)}.")
        if self.trouble:
            sentences.append(f"Trouble: {self.trouble}.")
        return sentences
