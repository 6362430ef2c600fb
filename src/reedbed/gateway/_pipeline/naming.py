"""Decides which series a reading belongs to.

A series belongs to the first sender that is heard under its name. Another sender of that name,
which only the topic tells apart, gets a longer one. A series that so far is only in the model, or
in the state of 0.1.0, passes to the first sender that 0.1.0 would have given its name.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isnan

from reedbed._conventions.kinds import kind_of
from reedbed._io.frames import Source
from reedbed._io.read import read_table
from reedbed.gateway._pipeline.screener import Claim, Screener
from reedbed.gateway.payloads import Reading, UnreadableError
from reedbed.gateway.payloads._errors import check_length
from reedbed.gateway.payloads._reading import UNNAMED_FIELDS
from reedbed.sensors._method import NEVER, Name


class NoRoomError(UnreadableError):
    """The gateway knows as many series as it may."""


class Namer:
    """An area comes from the payload, the topic, the table or the model, the first that has one."""

    def __init__(self, screener: Screener, areas: Mapping[str, str], most_series: int) -> None:
        self.claims: list[Claim] = []  # Not yet in the journal.
        self._screener = screener
        self._most_series = most_series
        self._listed_areas = areas
        devices = screener.screen.roster.devices
        counts = Counter(device for _, device in devices)
        self._known_areas = {device: area for area, device in devices if counts[device] == 1}

    def series(
        self,
        reading: Reading,
        topic: str,
        in_topic: Mapping[str, str],
        as_it_was: Callable[[], Sequence[Reading]] = tuple,
    ) -> int | None:
        """The number of the reading's series, which is enrolled if there is room.

        None for a missing value of a series that never had one: devices send null for what they
        do not measure. `as_it_was` gives the message's readings by the keys' former meanings.
        """
        numbers, origins = self._screener.screen.roster.numbers, self._screener.origins
        name = self._name(reading, topic, in_topic)
        origin = "" if name[1] == in_topic.get("device") else reading.origin
        number = numbers.get(name, -1)
        if origin and origins.get(number, origin) not in (origin, ""):
            name = Name(name[0], f"{origin}/{name[1]}", name[2])
            number = numbers.get(name, -1)
        if number in origins:
            return number
        if number < 0 and len(origins) < len(numbers):
            formers = (self._name(one, topic, in_topic) for one in _formers(reading, as_it_was()))
            known = (numbers[former] for former in formers if former in numbers)
            number = next((one for one in known if one not in origins), -1)
        is_unproven = number < 0 or self._screener.series[number].clock.first == NEVER
        if is_unproven and isnan(reading.value) and not reading.is_explicit:
            return None
        return self._claim(number, Name(*name), origin)

    def _name(
        self, reading: Reading, topic: str, in_topic: Mapping[str, str]
    ) -> tuple[str | None, str, str]:
        device, kind = reading.device, reading.field
        short = reading.former[0] if reading.former else device
        # A pattern corrects what was guessed from the topic, but not a name in the payload.
        if "device" in in_topic and f"/{short}/" in f"/{topic}/":
            tags = device.removeprefix(short) if device.startswith(f"{short},") else ""
            device, short = in_topic["device"] + tags, in_topic["device"]
            if kind == short:
                kind = "value"
        if "kind" in in_topic and kind in (*UNNAMED_FIELDS, topic.rpartition("/")[2]):
            kind = in_topic["kind"]
        area = reading.area or in_topic.get("area") or self._area_of(device, short)
        if (
            kind in UNNAMED_FIELDS
            and (area, device, kind) not in self._screener.screen.roster.numbers
        ):
            kind = kind_of(device, reading.unit)
        return area, device, kind

    def _area_of(self, device: str, short: str) -> str | None:
        listed, known = self._listed_areas, self._known_areas
        return listed.get(device) or listed.get(short) or known.get(device, known.get(short))

    def _claim(self, number: int, name: Name, origin: str) -> int:
        for part in name:
            check_length(part or "")
        roster = self._screener.screen.roster
        if number < 0:
            if len(roster) >= self._most_series:
                raise NoRoomError(f"there is no room past {self._most_series:,} series")
            number = roster.number(*name)
        self.claims.append(Claim(number, name, roster.names[number], origin))
        self._screener.claim(self.claims[-1])
        return number


def _formers(reading: Reading, as_it_was: Sequence[Reading]) -> Iterator[Reading]:
    """What 0.1.0 may have made of a reading, the likeliest first."""
    alike = [old for old in as_it_was if old.value == reading.value]
    for one in (*sorted(alike, key=lambda old: old.field != reading.field)[:1], reading):
        device, field = one.former or one[:2]
        for area in (one.area, None):
            yield one._replace(device=device, field=field, area=area, former=None)


def read_areas(source: Source) -> dict[str, str]:
    """Read a table with the columns `device` and `area`."""
    table = read_table(source)
    devices, names = table.text(table.column("device")), table.text(table.column("area"))
    areas: dict[str, str] = {}
    for row, (device, area) in enumerate(zip(devices, names, strict=True)):
        if device and area and areas.setdefault(device, area) != area:
            raise table.error(f'"{device}" is in two areas', "Give each device one area", row)
    return areas
