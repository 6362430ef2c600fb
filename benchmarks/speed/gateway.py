"""The gateway's throughput. python -m benchmarks.gateway also gives loss, delay and memory."""

from contextlib import ExitStack
from functools import partial
from multiprocessing.util import Finalize
from pathlib import Path

from benchmarks.gateway.throughput import MESSAGES, rounds
from benchmarks.harness import Race, Work
from tests.gateway.rig import Mosquitto


def check_for_mosquitto(folder: Path) -> None:
    with Mosquitto(folder):
        pass


def side(is_bare: bool, _folder: Path) -> Work:
    stack = ExitStack()
    Finalize(None, stack.close, exitpriority=0)  # A worker process does not run atexit.
    send_next, _ = stack.enter_context(rounds(is_bare))
    return send_next


RACES = [
    Race(
        f"sensors watch, {MESSAGES:,} messages at QoS 1 (peaks are the publisher's)",
        check_for_mosquitto,
        partial(side, False),
        "paho, republishing only",
        partial(side, True),
    )
]
