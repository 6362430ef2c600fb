"""How a gateway is doing."""

from dataclasses import asdict, dataclass
from typing import Any

from reedbed._core.results import Result
from reedbed._core.wording import counted, duration, listed


@dataclass(slots=True)
class Counts:
    """Since the gateway started."""

    messages: int = 0
    credible: int = 0
    incredible: int = 0
    unreadable: int = 0
    """Messages sent to the rejects topic."""
    redelivered: int = 0
    """Readings that the broker sent again after their verdicts were published."""
    dropped: int = 0
    """QoS 0 messages that came while the backlog was full."""

    @property
    def readings(self) -> int:
        return self.credible + self.incredible


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Watched(Result):
    """A gateway's status, each second while it runs and once more when it has stopped."""

    broker: str
    online: bool
    trouble: str | None
    """What is wrong with the connection or the disk."""
    seconds: float
    counts: Counts
    reconnections: int
    series: int
    backlog: int
    """Messages not yet read, and readings not yet committed."""
    silent: tuple[str, ...]
    recent: tuple[dict[str, Any], ...]
    """The latest incredible verdicts."""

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
        if self.silent:
            sentences.append(f"Silent: {listed(self.silent)}.")
        if self.trouble:
            sentences.append(f"Trouble: {self.trouble}.")
        return sentences
