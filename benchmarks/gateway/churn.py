"""The gateway's resident memory while series come and go, with Home Assistant's entities on."""

from collections.abc import Iterator

import psutil

from benchmarks.gateway.load import Burst, running
from tests.gateway.rig import Peer

DEVICES, KINDS, TICKS, GENERATIONS, GENERATIONS_A_ROW = 200, 10, 5, 60, 10
FIRST_S, LIFETIME_S = 1_000_000_000, 40 * 86_400
OPTIONS = ("--max-series", str(2 * DEVICES * KINDS + 1), "--home-assistant")


def _reports(generation: int) -> Iterator[dict]:
    for tick in range(TICKS):
        for number in range(DEVICES):
            fields = {f"q{kind}": 20 + kind + tick / 10 for kind in range(KINDS)}
            time = FIRST_S + generation * LIFETIME_S + 60 * tick
            yield {"time": time, "device": f"probe-{generation}-{number}", **fields}


def rows() -> Iterator[dict[str, str]]:
    with (
        running(options=OPTIONS) as (broker, peer, process),
        Peer(broker, ["reedbed/rejects"], name="rejects") as rejects,
    ):
        resident_mb = []
        for done in range(1, GENERATIONS + 1):
            Burst(_reports(done)).send_through(broker, peer)
            resident_mb.append(psutil.Process(process.pid).memory_info().rss / 2**20)
            if done % GENERATIONS_A_ROW == 0:
                yield {
                    "Series so far": f"{done * DEVICES * KINDS:,}",
                    "Peak since the row above": f"{max(resident_mb[-GENERATIONS_A_ROW:]):.0f} MB",
                    "Messages rejected": f"{len(rejects.heard):,}",
                }
