"""Hard limits per kind, which hold whatever a method has learnt."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from reedbed._core.arrays import Mask
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed.sensors._method import Codes, Roster, Values

type LimitsByKind = Mapping[str, tuple[float | None, float | None]]
"""The lowest and highest possible value of each kind; None leaves that side open."""

EXAMPLE = "Write it like temperature=-40:85, or flow=0: for one side only"


def parse_limits(texts: Iterable[str]) -> LimitsByKind:
    """
    >>> parse_limits(["temperature=-40:85", "flow=0:"])
    {'temperature': (-40.0, 85.0), 'flow': (0.0, None)}
    """
    limits = {}
    for text in texts:
        try:
            kind, span = text.rsplit("=", 1)
            low, high = (float(end) if end.strip() else None for end in span.split(":"))
        except ValueError:
            raise InputError(f'the limit "{text}" is not KIND=LOW:HIGH', EXAMPLE) from None
        limits[kind.strip()] = (low, high)
    return limits


class Limits:
    """Limits by kind, laid out by series."""

    def __init__(self, by_kind: LimitsByKind | None = None) -> None:
        self.by_kind = {kind: (low, high) for kind, (low, high) in (by_kind or {}).items()}
        self._low = self._high = np.empty(0)
        for kind in self.by_kind:
            low, high = self._span(kind)
            if not low <= high:
                raise InputError(f'the limits of "{kind}" run from {low} to {high}', EXAMPLE)

    def _span(self, kind: str) -> tuple[float, float]:
        low, high = self.by_kind.get(kind, (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    def refuse_unknown_kinds(self, roster: Roster) -> None:
        """A misspelt kind would silently limit nothing."""
        for kind in self.by_kind:
            if kind not in roster.kinds:
                cause = f'there is a limit for "{kind}", but no readings of that kind'
                raise InputError(cause, f"The kinds are {quoted(roster.kinds)}")

    def broken(self, roster: Roster, series: Codes, value: Values) -> Mask:
        if len(self._low) < len(roster):
            spans = np.array([self._span(kind) for kind in roster.kinds], float)
            self._low, self._high = spans[roster.kind].T
        return (value < self._low[series]) | (value > self._high[series])
