"""Messages a second, one reading each, beside a bare paho client."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from benchmarks.gateway.load import Burst, running
from tests.gateway.rig import faulty, site

DEVICES, TICKS, ROUNDS = 50, 400, 5
MESSAGES = DEVICES * TICKS


def _readings(number: int) -> Iterator[dict]:
    """Five devices fail for a while in each round, so that there are alarms to raise."""
    readings = site(TICKS, DEVICES, first_tick=TICKS * number)
    for nth in range(5):
        readings = faulty(
            readings, range(100 + 50 * nth, 120 + 50 * nth), f"hall-{5 * number + nth}"
        )
    return ({**one, "area": None} for one in readings)


@contextmanager
def rounds(is_bare: bool) -> Iterator[tuple[Callable[[], None], psutil.Process]]:
    """Give a function that sends the next readings through, and the process at work."""
    bursts = [Burst(_readings(number)) for number in range(ROUNDS + 1)]
    with running(is_bare) as (broker, peer, process):

        def send_next() -> None:
            bursts.pop(0).send_through(broker, peer)

        send_next()  # Past learning, so that every reading gets the full judgement.
        yield send_next, psutil.Process(process.pid)


def _timed(send_next: Callable[[], None], process: psutil.Process) -> tuple[float, float]:
    started, cpu_before = time.perf_counter(), sum(process.cpu_times()[:2])
    send_next()
    return time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu_before


def rows() -> Iterator[dict[str, str]]:
    with rounds(is_bare=True) as bare, rounds(is_bare=False) as ours:
        timings = [(_timed(*bare), _timed(*ours)) for _ in range(ROUNDS)]
    best = [min(side) for side in zip(*timings, strict=True)]
    for name, (seconds, cpu_s) in zip(("bare paho", "reedbed"), best, strict=True):
        yield {
            "Client": name,
            "Messages a second": f"{MESSAGES / seconds:,.0f}",
            "Of bare paho": f"{best[0][0] / seconds:.0%}",
            "CPU a message": f"{1e6 * cpu_s / MESSAGES:.0f} µs",
        }
