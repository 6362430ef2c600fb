"""`sensors watch` and `sensors replay`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import Annotated, Any

import typer

from reedbed import gateway
from reedbed._core.errors import InputError
from reedbed.cli._command import Done, command
from reedbed.files import Dialect, Layout, option
from reedbed.gateway._limits import SERIES
lazy from reedbed.cli._monitor import monitor
lazy from reedbed.gateway._mqtt.broker import PUBLISH_PASSWORD_VARIABLE
lazy from reedbed.sensors._limits import parse_limits

app = typer.Typer()


def _option(metavar: str, explanation: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=explanation, **settings)


Address = Annotated[str, _option("URL", "mqtt://HOST[:PORT], or mqtts, ws or wss.", "--broker")]


@dataclass(frozen=True)
class Credentials:
    """The options that become the fields of a `Broker`."""

    username: str | None = option(
        "The password is in REEDBED_MQTT_PASSWORD or --password-file.", "USER"
    )
    password_file: str | None = option("A file that holds only the password.", "FILE")
    ca_file: str | None = option("Trust this authority, not the system's.", "FILE")
    cert_file: str | None = option("A client certificate, in PEM.", "FILE")
    key_file: str | None = option("Its key, if that is in another file.", "FILE")

    def at(self, url: str) -> gateway.Broker:
        return gateway.Broker(url, **asdict(self))


@command(
    app,
    example="reedbed sensors watch --broker mqtt://localhost --topic 'zigbee2mqtt/#' --state state",
    report=False,
)
def watch(
    url: Address,
    topics: Annotated[
        list[str],
        _option("FILTER", "Such as site/# or site/{area}/{device}; repeatable.", "--topic"),
    ],
    state: Annotated[Path, _option("DIR", "Where the gateway keeps what it learns.")],
    model: Annotated[Path | None, _option("FILE", "Start from this fitted model.")] = None,
    areas: Annotated[Path | None, _option("TABLE", "Columns: device, area.")] = None,
    prefix: Annotated[str, _option("TOPIC", "Publish under this.")] = "reedbed",
    name: Annotated[str | None, _option("TEXT", "For one of several gateways.")] = None,
    tick: Annotated[float, _option("SECONDS", "How long a reading waits for neighbours.")] = 0.25,
    timezone: Annotated[str | None, _option("ZONE", "The zone of times that name none.")] = None,
    time_format: Annotated[str | None, _option("FORMAT", "How unusual times are written.")] = None,
    accept_after: Annotated[
        float | None, _option("SECONDS", "When a lone sensor's lasting step is believed.")
    ] = None,
    limits: Annotated[
        list[str] | None,
        _option("KIND=LOW:HIGH", "Possible values of a kind; repeatable.", "--limit"),
    ] = None,
    notes: Annotated[
        Path | None, _option("TABLE", "What you know; it is read again when it changes.")
    ] = None,
    max_series: Annotated[int, _option("N", "Reject series past this many.", min=1)] = SERIES,
    metrics: Annotated[
        str | None, _option("[HOST:]PORT", "Serve Prometheus metrics; the host is 127.0.0.1.")
    ] = None,
    home_assistant: Annotated[
        bool, typer.Option("--home-assistant", help="Announce screened sensors to Home Assistant.")
    ] = False,
    publish_to: Annotated[
        str | None, _option("BROKER", "Publish there instead: mqtt://[USER@]HOST[:PORT].")
    ] = None,
    publish_password_file: Annotated[
        Path | None, _option("FILE", "Its password, if not in REEDBED_MQTT_PUBLISH_PASSWORD.")
    ] = None,
    publish_ca_file: Annotated[Path | None, _option("FILE", "Its authority.")] = None,
    client_id: Annotated[str | None, _option("ID", "If the broker prescribes one.")] = None,
    *,
    broker: Credentials,
) -> Done:
    """Judge a broker's readings live, and republish the credible and the incredible apart."""
    with _stop_on_signals() as stop, monitor() as show:
        watched = gateway.watch(
            broker.at(url),
            topics,
            state=state,
            model=model,
            areas=areas,
            prefix=prefix,
            name=name,
            tick=tick,
            timezone=timezone,
            time_format=time_format,
            accept_after=accept_after,
            limits=parse_limits(limits or []),
            notes=notes,
            max_series=max_series,
            metrics=metrics,
            home_assistant=home_assistant,
            publish_to=_second_broker(publish_to, publish_password_file, publish_ca_file),
            client_id=client_id,
            on_status=show,
            stop=stop,
        )
    return Done(watched)


@command(app, example="reedbed sensors replay readings.csv --broker mqtt://localhost", report=False)
def replay(
    readings: Annotated[list[Path], typer.Argument(help="Tables, folders or patterns.")],
    url: Address,
    *,
    broker: Credentials,
    layout: Layout,
    dialect: Dialect,
    topic: Annotated[
        str, _option("PATTERN", "{area}, {device} and {kind} are filled in.")
    ] = "replay/{device}",
    rate: Annotated[float, _option("N", "The most readings a second; 0 for any.", min=0)] = 2000,
    speed: Annotated[
        float | None, _option("TIMES", "Keep the file's rhythm, this many times faster.")
    ] = None,
) -> Done:
    """Play a file of readings into a broker, in time order."""
    return Done(
        gateway.replay(
            readings,
            broker=broker.at(url),
            topic=topic,
            rate=rate,
            speed=speed,
            layout=layout,
            dialect=dialect,
        )
    )


def _second_broker(
    url: str | None, password_file: Path | None, ca_file: Path | None
) -> gateway.Broker | None:
    """It never gets the first one's password."""
    if url is None:
        if password_file or ca_file:
            raise InputError("there is no second broker to log in to", "Pass `publish_to`")
        return None
    return gateway.Broker(
        url,
        password_variable=PUBLISH_PASSWORD_VARIABLE,
        password_file=password_file,
        ca_file=ca_file,
    )


@contextmanager
def _stop_on_signals() -> Iterator[Event]:
    """The first SIGTERM or Ctrl-C asks for a clean stop. A second one interrupts."""
    stop = Event()

    def ask(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, ask) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
