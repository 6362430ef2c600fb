"""The topics that a gateway reads and writes. A name from a payload enters one only encoded."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from urllib.parse import quote

from reedbed._core.errors import InputError
from reedbed.gateway import _limits as limits

PLACEHOLDERS = ("{area}", "{device}", "{kind}")
OWN_BRANCHES = (
    "credible",
    "incredible",
    "rejects",
    "silent",
    "status",
    "alarms",
    "health",
    "screened",
)

_LEVEL = r"[^/+#\x00-\x1f\x7f-\x9f\ud800-\udfff]"
_FILTER = re.compile(rf"(?:(?:\+|{_LEVEL}*)/)*(?:\+|#|{_LEVEL}*)")
_TOPIC = re.compile(rf"(?!\$){_LEVEL}+(?:/{_LEVEL}+)*")


class Topics:
    """`patterns` are MQTT filters in which {area}, {device} or {kind} may stand for a level."""

    def __init__(self, patterns: Sequence[str], prefix: str, name: str | None) -> None:
        check_topic(prefix, "prefix")
        if name is not None:
            check_topic(name, "name")
        if not patterns:
            raise InputError("there is no topic to watch", "Pass `topics`, such as site/#")
        self._own = re.compile(rf"{re.escape(prefix)}/(?:{'|'.join(OWN_BRANCHES)})(?:/|$)")
        self.credible, self.incredible = f"{prefix}/credible/", f"{prefix}/incredible/"
        self.rejects, self.silent = f"{prefix}/rejects", f"{prefix}/silent"
        self.alarms, self.screened = f"{prefix}/alarms", f"{prefix}/screened/"
        self._health = f"{prefix}/health"
        self.status = f"{prefix}/status/{name}" if name else f"{prefix}/status"
        wanted = list(dict.fromkeys(self._checked_filter(pattern) for pattern in patterns))
        # A broker may send a message once for each filter that it matches.
        self.filters = [
            one for one in wanted if not any(_covers(other, one) for other in {*wanted} - {one})
        ]
        self._name_patterns = [_name_pattern(pattern) for pattern in patterns if "{" in pattern]

    def health(self, area: str | None, device: str) -> str:
        levels = [device] if area is None else [area, device]
        return "/".join([self._health, *map(as_level, levels)])

    def is_own(self, topic: str) -> bool:
        """Whether this gateway, or another with its prefix, wrote the message."""
        return self._own.match(topic) is not None

    def names_in(self, topic: str) -> dict[str, str]:
        """The area, device and kind that the first matching pattern finds in a topic."""
        for pattern in self._name_patterns:
            if found := pattern.fullmatch(topic):
                return found.groupdict()
        return {}

    def _checked_filter(self, pattern: str) -> str:
        wanted = "/".join("+" if level in PLACEHOLDERS else level for level in pattern.split("/"))
        is_valid = 0 < len(wanted) <= limits.TOPIC_LENGTH and _FILTER.fullmatch(wanted)
        if not is_valid or "{" in wanted or any(pattern.count(mark) > 1 for mark in PLACEHOLDERS):
            fix = "Give +, {area}, {device} and {kind} a whole level each, and put # last"
            raise InputError(f'"{pattern}" is not a topic filter', fix)
        if wanted.startswith("$share/"):
            fix = "Give each gateway the topics of its own areas"
            raise InputError("a shared subscription would part a sensor from its neighbours", fix)
        if self.is_own(wanted):
            raise InputError(f'"{pattern}" is the gateway\'s own output', "Pass another `prefix`")
        return wanted


def as_level(name: str) -> str:
    """Percent-encoded, so that it can add neither a level nor a wildcard.

    >>> as_level("loft/#2, north")
    'loft%2F%232, north'
    """
    return quote(name, safe=" :@,=")


def check_topic(topic: str, parameter: str) -> None:
    if len(topic) > limits.NAME_LENGTH or not _TOPIC.fullmatch(topic):
        fix = "Leave out +, #, a leading $ and empty levels"
        raise InputError(f'`{parameter}` "{topic}" cannot be used in a topic', fix)


def _covers(wide: str, narrow: str) -> bool:
    """Whether every topic that matches `narrow` also matches `wide`."""
    if narrow.startswith("$") and wide[0] in "+#":  # Wildcards skip these [MQTT-4.7.2-1].
        return False
    for outer, inner in zip_longest(wide.split("/"), narrow.split("/")):
        if outer == "#":
            return True
        if inner in (None, "#") or outer not in ("+", inner):
            return False
    return True


def _name_pattern(pattern: str) -> re.Pattern[str]:
    parts = {"+": "[^/]*"} | {mark: f"(?P<{mark[1:-1]}>[^/]+)" for mark in PLACEHOLDERS}
    levels = pattern.removesuffix("/#").split("/")
    rest = "(?:/.*)?" if pattern.endswith("/#") else ""
    return re.compile("/".join(parts.get(level) or re.escape(level) for level in levels) + rest)
