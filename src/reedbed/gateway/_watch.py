"""`watch`: check the options, put a gateway together and run it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from reedbed._core.errors import InputError
from reedbed.gateway._limits import SERIES
from reedbed.gateway._mqtt.broker import Broker
from reedbed.gateway._mqtt.session import Session
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.intake import Intake
from reedbed.gateway._pipeline.loop import Loop
from reedbed.gateway._pipeline.naming import Namer, read_areas
from reedbed.gateway._pipeline.outputs import Outputs
from reedbed.gateway._pipeline.screener import Entry
from reedbed.gateway._state.commit import Committer
from reedbed.gateway._state.folder import locked_state
from reedbed.gateway._state.recovery import resume
from reedbed.gateway._status import Watched
from reedbed.gateway.payloads._times import zone_named
from reedbed.sensors import Screen
from reedbed.sensors._limits import LimitsByKind
from reedbed.sensors._ticks import Ticks

if TYPE_CHECKING:
    from reedbed._io.frames import Source
    from reedbed._io.inputs import PathLike

LONGEST_TICK_S = 600


def watch(
    broker: Broker | str,
    topics: str | Sequence[str],
    *,
    state: "PathLike",
    model: "PathLike | None" = None,
    areas: "Source | None" = None,
    prefix: str = "reedbed",
    name: str | None = None,
    tick: float = 0.25,
    timezone: str | None = None,
    accept_after: float | None = None,
    limits: LimitsByKind | None = None,
    max_series: int = SERIES,
    metrics: str | int | None = None,
    on_status: Callable[[Watched], None] | None = None,
    stop: Event | None = None,
) -> Watched:
    """Judge every reading on `topics` and publish the verdicts, until `stop` is set.

    `topics` are MQTT filters, in which {area}, {device} or {kind} may stand for a level. `state` is
    the folder that carries the model from run to run; `model` is where a new one starts from.
    `areas` is a table with the columns `device` and `area`. A reading waits at most `tick` seconds
    for others with its timestamp. `timezone` is that of times which name none. `metrics` is the
    `[HOST:]PORT` for Prometheus. `on_status` is called each second, and must not take long.

    An exception, KeyboardInterrupt included, loses nothing: the next run recovers as from a crash.
    """
    if not 0 <= tick <= LONGEST_TICK_S:
        raise InputError(f"the tick is {tick}", f"Give from 0 to {LONGEST_TICK_S} seconds")
    broker = Broker(broker) if isinstance(broker, str) else broker
    watched = Topics([topics] if isinstance(topics, str) else topics, prefix, name)
    zone = None if timezone is None else zone_named(timezone)
    areas_by_device = {} if areas is None else read_areas(areas)
    listeners = [on_status] if on_status else []

    with ExitStack() as stack:
        folder = stack.enter_context(locked_state(state))
        if metrics is not None:
            from reedbed.gateway._metrics import served_metrics

            listeners.append(stack.enter_context(served_metrics(str(metrics))))
        resumed = resume(
            folder, Path(model) if model else None, watched.filters, accept_after, limits
        )
        screen = resumed.screener.screen
        _warm_up(screen)
        session = Session(broker, resumed.client_id, watched, resumed.filters)
        stack.callback(session.abort)
        outputs = Outputs(session, watched, screen)
        namer = Namer(screen.roster, areas_by_device, max_series)
        ticks = Ticks[Entry](tick)
        intake = Intake(ticks, resumed, watched, namer, outputs, zone)
        loop = Loop(session, resumed, intake, ticks, outputs, Committer(session, folder, resumed))
        return loop.run(stop or Event(), listeners)


def _warm_up(screen: Screen) -> None:
    """Load the kernels now, on a copy, and not while the broker waits for a sign of life."""
    copy = screen.changed()
    copy.judge([0], [copy.roster.number(None, "", "")], [0.0])
