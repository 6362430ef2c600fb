"""What devices say of themselves in one message that is needed to read later ones."""

from dataclasses import dataclass, field
from typing import Any

from reedbed.gateway import _limits as limits
from reedbed.gateway.payloads._errors import UnreadableError


@dataclass
class Lifecycle:
    """Readers fill it in. Its owner takes the news and the deaths out, and stores what is known."""

    known: dict[str, Any] = field(default_factory=dict)  # JSON values, by a topic or a part of one.
    news: dict[str, Any] = field(default_factory=dict)
    deaths: list[str] = field(default_factory=list)  # Devices, each with all that lie under it.

    def learn(self, key: str, description: Any) -> None:
        if key not in self.known and len(self.known) >= limits.SERIES:
            raise UnreadableError(f"there is no room past {limits.SERIES:,} descriptions")
        if self.known.get(key) != description:
            self.known[key] = self.news[key] = description
