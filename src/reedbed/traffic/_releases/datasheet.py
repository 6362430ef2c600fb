"""What a reader of a release must know. It says nothing that the files do not show."""

from collections.abc import Mapping

import reedbed
from reedbed._core.wording import counted

TEMPLATE = """\
# Datasheet

These captures hold **generated** traffic of {devices}. No packet in them was ever sent.
They were made with reedbed {version} from a real recording, so as to hide its devices' models.

## What is real

- The number of devices that were released, and the lengths and spacing of the recorded periods.
- Some of the moments at which each device was busy. Each period is cut at random into spans, and
  each span has one burst: at the real device's busiest moment in it, to within ten seconds, or at
  random if it had none. Nothing marks which bursts are which.

## What is not

- Sizes, volumes, keep-alives, protocols, ports and peers are those of {personas}.
- Addresses are made up, and the devices do not talk to each other.
- The clock is shifted by a secret amount.
- Only headers are stored. Each packet has its length on the wire.

## What it is good for

| Valid | Not valid |
|---|---|
| Finding floods, and long stretches of use | Telling a single event from a decoy; counting events |
| Testing tools that read captures or flows | Identifying or fingerprinting devices |
| Following a device through later releases | Measuring volumes, protocols, endpoints or schedules |

## Files

Each holds one day of the shifted clock.

| File | SHA-256 |
|---|---|
{files}
"""


def datasheet(devices: int, digests: Mapping[str, str], *, invented: bool) -> str:
    return TEMPLATE.format(
        devices=counted(devices, "device"),
        version=reedbed.__version__,
        personas="invented devices"
        if invented
        else "other devices, which stand in for the real ones",
        files="\n".join(f"| `{name}` | `{digest}` |" for name, digest in digests.items()),
    )
