"""A step is all that changes a gateway's state at one go. The journal has a record for each."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import orjson

from reedbed.gateway._pipeline.entry import Entry
from reedbed.gateway._pipeline.screener import Claim
from reedbed.gateway._pipeline.silence import DeviceKey
from reedbed.sensors._method import Name
from reedbed.sensors._notes.table import Note

ENTRY = struct.Struct("<iqd??QQHq?B")
VERSION_1_ENTRY = struct.Struct("<iqd??QQH")


class Step(NamedTuple):
    """Its parts take effect in this order."""

    claims: Sequence[Claim] = ()
    enrolled: Sequence[Name] = ()
    entries: Sequence[Entry] = ()
    silenced: Sequence[DeviceKey] = ()
    dead_before: int | None = None  # Series with no reading since then make way.
    descriptions: dict[str, Any] | None = None  # The news of a `Lifecycle`.
    notes: Sequence[Note] | None = None  # These replace the operator's earlier ones.

    @property
    def is_empty(self) -> bool:
        return not any(self) and self.notes is None

    def as_record(self) -> bytes:
        header = {name: part for name, part in self._asdict().items() if name != "entries"}
        packed = (ENTRY.pack(*entry[:-1]) for entry in self.entries)
        return b"".join([orjson.dumps(header, default=list), b"\n", *packed])

    @classmethod
    def from_record(cls, record: bytes) -> Self:
        line, _, packed = record.partition(b"\n")
        header = orjson.loads(line)
        if isinstance(header, list):  # Version 1 has only the new series, and no time of arrival.
            entries = [Entry(*(*old, old[1])) for old in VERSION_1_ENTRY.iter_unpack(packed)]
            return cls(enrolled=[Name(*name) for name in header], entries=entries)
        return cls(
            [
                Claim(series, Name(*name), Name(*former), origin)
                for series, name, former, origin in header["claims"]
            ],
            [Name(*name) for name in header["enrolled"]],
            [Entry(*fields) for fields in ENTRY.iter_unpack(packed)],
            [(area, device) for area, device in header["silenced"]],
            header["dead_before"],
            header["descriptions"],
            None if header["notes"] is None else [Note(*row) for row in header["notes"]],
        )
