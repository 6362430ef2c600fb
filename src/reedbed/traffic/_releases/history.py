"""The periods that a key has been used to release, kept in a file beside it.

Real events coincide in two disguises of the same hours, and decoys do not. A disguise follows from
the key and its period's ends. So hours that come up again are given their earlier ends, and the
same packets.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from reedbed._core.errors import InputError
from reedbed._io.outputs import claim
from reedbed.traffic._releases.days import SHORTEST_PERIOD, Period, without


class History:
    def __init__(self, key: Path, *, is_new: bool) -> None:
        path = key.with_name(f"{key.name}.released")
        self._destination = claim(path, force=True, private=True)
        try:
            lines = [] if is_new or not path.exists() else path.read_text("ascii").splitlines()
            self._periods = {(float(start), float(end)) for start, end in map(str.split, lines)}
        except ValueError:
            raise InputError("it is not a list of periods", "Restore it", path) from None

    def cuts(self, periods: Sequence[Period]) -> list[Period]:
        """The periods to disguise for these, in order. They may reach beyond them."""
        earlier = [(a, b) for a, b in self._periods if any(a < z and y < b for y, z in periods)]
        others = [(a, b) for a, b in without(periods, earlier) if b - a >= SHORTEST_PERIOD]
        return sorted(earlier + others)

    def save(self, more: Iterable[Period]) -> None:
        lines = (f"{start!r} {end!r}\n" for start, end in sorted({*self._periods, *more}))
        with self._destination.open() as stream:
            stream.write("".join(lines).encode())
