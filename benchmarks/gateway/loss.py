"""200,000 readings through ten `kill -9`s, without and with restarts of the broker."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from reedbed.sensors import Screen
from tests.gateway.rig import Mosquitto, Peer, gateway_process, site, wait_until

DEVICES, TICKS, KILLS = 20, 10_000, 10
NO_TIMER = ("--tick", "600")  # So that an outage splits no tick, and verdicts can be compared.


class Tally:
    """The verdicts heard so far, by time and device."""

    def __init__(self, peer: Peer) -> None:
        self.copies: Counter[tuple[str, str]] = Counter()
        self.verdicts: dict[tuple[str, str], set[tuple[int, float | None]]] = defaultdict(set)
        self._peer, self._read = peer, 0

    def distinct(self) -> int:
        news = self._peer.heard[self._read :]
        self._read += len(news)
        for verdict in (json.loads(payload) for topic, payload, _ in news if "/site/" in topic):
            key = verdict["time"], verdict["device"]
            self.copies[key] += 1
            self.verdicts[key].add((verdict["flag"], verdict["expected"]))
        return len(self.copies)

    def wait_for(self, count: int) -> None:
        with suppress(TimeoutError):  # Whatever has not come by then is counted as lost.
            wait_until(lambda: self.distinct() >= count)


def _disturbed(readings: list[dict], restarts: int, folder: Path) -> Tally:
    chance = random.Random(restarts)
    share = len(readings) // KILLS
    with Mosquitto(folder) as broker, Peer(broker) as peer:
        tally = Tally(peer)
        for run in range(KILLS):
            with gateway_process(peer, broker, folder / "state", *NO_TIMER):
                peer.send_readings(readings[run * share : (run + 1) * share])
                first, second = sorted(chance.sample(range(share - DEVICES), 2))
                if run < restarts:
                    tally.wait_for(run * share + first)
                    broker.stop()
                    broker.start()
                tally.wait_for(run * share + second)
        with gateway_process(peer, broker, folder / "state", *NO_TIMER) as process:
            tally.wait_for(len(readings) - DEVICES)
            process.terminate()  # Closes the last tick.
            tally.wait_for(len(readings))
    return tally


def rows() -> Iterator[dict[str, str]]:
    readings = list(site(TICKS, DEVICES))
    keys = [(reading["time"], reading["device"]) for reading in readings]
    calm = Screen().feed(pl.DataFrame(readings), flush=True).select("flag", "expected").rows()
    for restarts in (0, 5):
        with TemporaryDirectory() as folder:
            tally = _disturbed(readings, restarts, Path(folder))
        changed = sum(tally.verdicts[key] != {row} for key, row in zip(keys, calm, strict=True))
        yield {
            "Readings": f"{len(readings):,}",
            "Kills": str(KILLS),
            "Broker restarts": str(restarts),
            "Lost": f"{sum(key not in tally.copies for key in keys):,}",
            "Duplicates": f"{tally.copies.total() - len(tally.copies):,}",
            "Readings with any verdict unlike an undisturbed run's": f"{changed:,}",
        }
