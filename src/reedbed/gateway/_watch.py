"""`watch`: check the options, put a gateway together and run it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Event

from reedbed._core.errors import InputError
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed.files import Dialect
from reedbed.gateway._limits import NAME_LENGTH, SERIES
from reedbed.gateway._mqtt.broker import PUBLISH_PASSWORD_VARIABLE, Broker
from reedbed.gateway._mqtt.connection import Connection
from reedbed.gateway._mqtt.session import Session
from reedbed.gateway._mqtt.topics import Topics
from reedbed.gateway._pipeline.entry import Entry
from reedbed.gateway._pipeline.intake import Intake
from reedbed.gateway._pipeline.loop import Loop
from reedbed.gateway._pipeline.naming import Namer, read_areas
from reedbed.gateway._pipeline.notes import WatchedNotes
from reedbed.gateway._pipeline.outputs import Outputs
from reedbed.gateway._pipeline.screener import Screener
from reedbed.gateway._state.commit import Committer
from reedbed.gateway._state.folder import locked_state
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.recovery import resume
from reedbed.gateway._state.state import State
from reedbed.gateway._status import Watched
from reedbed.gateway.payloads._times import zone_named
from reedbed.sensors import Screen
from reedbed.sensors._limits import LimitsByKind
from reedbed.sensors._ticks import Ticks
lazy from reedbed.gateway._metrics import served_metrics

LONGEST_TICK_S = 600


def watch(
    broker: Broker | str,
    topics: str | Sequence[str],
    *,
    state: PathLike,
    model: PathLike | None = None,
    areas: Source | None = None,
    prefix: str = "reedbed",
    name: str | None = None,
    tick: float = 0.25,
    timezone: str | None = None,
    time_format: str | None = None,
    accept_after: float | None = None,
    limits: LimitsByKind | None = None,
    notes: Source | None = None,
    max_series: int = SERIES,
    metrics: str | int | None = None,
    home_assistant: bool = False,
    publish_to: Broker | str | None = None,
    client_id: str | None = None,
    on_status: Callable[[Watched], None] | None = None,
    stop: Event | None = None,
) -> Watched:
    """Judge every reading on `topics` and publish the verdicts, until `stop` is set.

    An exception, KeyboardInterrupt included, loses nothing: the next run recovers as from a crash.

    Args:
        broker: Its address, or a `Broker` with the login and certificates.
        topics: MQTT filters, in which {area}, {device} or {kind} may stand for a level.
        state: The folder that carries what is learnt from run to run.
        model: A fitted model or another gateway's folder to start from, unless `state`
            already began from it.
        areas: A table with the columns `device` and `area`.
        prefix: The topic under which to publish.
        name: For one of several gateways. It ends the topic of its status.
        tick: The most seconds that a reading waits for others with its timestamp.
        timezone: The zone or offset of times that name none.
        time_format: The strptime codes of times that are not understood without them.
        accept_after: Seconds until a lone sensor's lasting step is believed.
        limits: The lowest and highest possible value of each kind; None leaves a side open.
        notes: A table of the operator's notes. A file is read again whenever it changes.
        max_series: Readings of further series are rejected.
        metrics: The `[HOST:]PORT` at which to serve Prometheus; the host is 127.0.0.1 by default.
        home_assistant: Announce to Home Assistant a problem sensor for each device, and a
            screened copy of each series.
        publish_to: Another broker, for all that the gateway publishes. If it is an address that
            names a user, the password is in REEDBED_MQTT_PUBLISH_PASSWORD.
        client_id: The MQTT client identifier. By default one is made up, and kept in `state`.
        on_status: Called each second with the status. It must not take long.
        stop: Set it to end the run cleanly.

    Returns:
        The last status.

    Raises:
        InputError: A setting is wrong, `state` is damaged or in use, or the broker refuses the
            login, a subscription or a verdict. An unreachable broker is waited for.

    Example:
        >>> from threading import Event
        >>> from reedbed import gateway
        >>> stop = Event()
        >>> def stop_once_online(status):
        ...     if status.online:
        ...         stop.set()
        >>> gateway.watch(  # doctest: +SKIP
        ...     "mqtt://localhost", "site/#", state="state", on_status=stop_once_online, stop=stop
        ... ).counts.incredible
        0
    """
    if not 0 <= tick <= LONGEST_TICK_S:
        raise InputError(f"`tick` is {tick}", f"Give from 0 to {LONGEST_TICK_S} seconds")
    broker = Broker(broker) if isinstance(broker, str) else broker
    if isinstance(publish_to, str):
        publish_to = Broker(publish_to, password_variable=PUBLISH_PASSWORD_VARIABLE)
    if client_id is not None and not (
        0 < len(client_id) <= NAME_LENGTH and client_id.isprintable()
    ):
        raise InputError(
            "`client_id` is not valid", f"Give 1 to {NAME_LENGTH} printable characters"
        )
    watched = Topics([topics] if isinstance(topics, str) else topics, prefix, name)
    zone = None if timezone is None else zone_named(timezone)
    areas_by_device = {} if areas is None else read_areas(areas)
    dialect = Dialect(timezone=timezone, time_format=time_format)
    noted = None if notes is None else WatchedNotes(notes, dialect)
    listeners = [on_status] if on_status else []

    with ExitStack() as stack:
        folder = stack.enter_context(locked_state(state))
        if metrics is not None:
            listeners.append(stack.enter_context(served_metrics(str(metrics))))
        resumed = resume(
            folder, Path(model) if model else None, watched.filters, accept_after, limits, client_id
        )
        _warm_up(resumed.screener.screen)
        status = None if publish_to else watched.status
        session = Session(broker, resumed.client_id, status, watched.filters, resumed.filters)
        publisher: Connection = session
        if publish_to:
            publisher = Connection(publish_to, f"{resumed.client_id}-out", watched.status)
        for connection in {session, publisher}:
            stack.callback(connection.abort)
        outputs = Outputs(publisher, watched, resumed, home_assistant=home_assistant)
        namer = Namer(resumed.screener, areas_by_device, max_series)
        ticks = Ticks[Entry](tick)
        intake = Intake(ticks, resumed, watched, namer, outputs, zone, time_format)
        committer = Committer(session, publisher, folder, resumed)
        loop = Loop(session, publisher, resumed, intake, ticks, outputs, committer, noted)
        return loop.run(stop or Event(), listeners)


def _warm_up(screen: Screen) -> None:
    """Load the kernels now, on a copy, and not once the broker's keep-alive is running."""
    copy = State(Screener(screen.changed()), model=None)
    series = copy.screener.screen.roster.number(None, "", "")
    copy.take(Step(entries=[Entry(series, 0, 0.0, False, False, 0, 0, 0, 0)]), now=0.0)
