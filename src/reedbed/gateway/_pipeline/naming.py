"""Decides which series a reading belongs to."""

from collections import Counter
from collections.abc import Mapping

from reedbed._conventions.kinds import kind_of
from reedbed._io.frames import Source
from reedbed._io.read import read_table
from reedbed.gateway.payloads import Reading, UnreadableError
from reedbed.gateway.payloads._errors import check_length
from reedbed.gateway.payloads._reading import UNNAMED_FIELDS
from reedbed.sensors._method import Roster


class Namer:
    """An area comes from the payload, the topic, the table or the model, the first that has one."""

    def __init__(self, roster: Roster, areas: Mapping[str, str], most_series: int) -> None:
        self._roster = roster
        self._most_series = most_series
        area_counts = Counter(device for _, device in roster.devices)
        self._areas = {device: area for area, device in roster.devices if area_counts[device] == 1}
        self._areas.update(areas)

    def series(self, reading: Reading, topic: str, in_topic: Mapping[str, str]) -> int:
        """The number of the reading's series, which is enrolled if there is room."""
        device, kind = reading.device, reading.field
        # A pattern corrects what was guessed from the topic, but not a name in the payload.
        if "device" in in_topic and f"/{device}/" in f"/{topic}/":
            device = in_topic["device"]
            if kind == device:
                kind = "value"
        if "kind" in in_topic and kind in (*UNNAMED_FIELDS, topic.rpartition("/")[2]):
            kind = in_topic["kind"]
        area = reading.area or in_topic.get("area") or self._areas.get(device)
        number = self._roster.numbers.get((area, device, kind))
        if number is None and kind in UNNAMED_FIELDS:
            kind = kind_of(device, reading.unit)
            number = self._roster.numbers.get((area, device, kind))
        return self._enrol(area, device, kind) if number is None else number

    def _enrol(self, area: str | None, device: str, kind: str) -> int:
        for name in (area or "", device, kind):
            check_length(name)
        if len(self._roster) >= self._most_series:
            raise UnreadableError(f"there is no room past {self._most_series:,} series")
        return self._roster.number(area, device, kind)


def read_areas(source: Source) -> dict[str, str]:
    """Read a table with the columns `device` and `area`."""
    table = read_table(source)
    devices, names = table.text(table.column("device")), table.text(table.column("area"))
    areas: dict[str, str] = {}
    for row, (device, area) in enumerate(zip(devices, names, strict=True)):
        if device and area and areas.setdefault(device, area) != area:
            raise table.error(f'"{device}" is in two areas', "Give each device one area", row)
    return areas
