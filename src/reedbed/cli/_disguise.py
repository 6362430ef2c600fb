"""`reedbed traffic persona`, `disguise` and `release`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from reedbed.cli import _terminal as terminal
from reedbed.cli._command import INCONCLUSIVE, LEAK, Done, command
from reedbed.cli._flags import with_flags
from reedbed.cli._options import Force
from reedbed.files import Dialect
lazy from reedbed import traffic
lazy from reedbed._core.tasks import Workers

app = typer.Typer()

KEY_HELP = "Keeps identities, personas and the clock between runs. Made if it is missing."
Start = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="When recording began: epoch seconds or a timestamp."),
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="When recording ended.")]


@command(app, example="reedbed traffic persona speaker.pcap -o speaker.npz")
def persona(
    donors: Annotated[
        list[Path],
        typer.Argument(metavar="DONOR...", help="Captures or traces of the device to imitate."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PERSONA", help="The file to write (.npz).")
    ],
    device: Annotated[
        str | None, typer.Option(metavar="MAC", help="The donor, if the files hold other devices.")
    ] = None,
    start: Start = None,
    end: End = None,
    force: Force = False,
    *,
    dialect: Dialect,
) -> Done:
    """Learn how a donor device behaves, so that another can be disguised as it."""
    result = traffic.persona(
        donors, output=output, device=device, start=start, end=end, force=force, dialect=dialect
    )
    return Done(result, f"reedbed traffic disguise SOURCE --as {output} -o published.pcap")


@command(
    app,
    example="reedbed traffic disguise home.pcap --device 02:00:00:00:00:01 --as speaker.npz "
    "-o published.pcap",
)
def disguise(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Captures or traces.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help="A capture (.pcap) or a trace (.csv)."),
    ],
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="MAC", help="A device to disguise; repeat with --as."),
    ] = None,
    personas: Annotated[
        list[Path] | None,
        typer.Option(
            "--as", metavar="PERSONA", help="What it becomes.  [default: an invented device]"
        ),
    ] = None,
    method: Annotated[
        Literal["auto", "lstm", "laplace"],
        typer.Option(help="lstm and laplace are the published methods, and are known to leak."),
    ] = "auto",
    reveal: Annotated[
        Literal["levels", "times", "half", "spans", "nothing"],
        typer.Option(help="What passes of the source's events, from most useful to most private."),
    ] = "spans",
    key: Annotated[Path | None, typer.Option(metavar="FILE", help=KEY_HELP)] = None,
    keep_time: Annotated[bool, typer.Option("--keep-time", help="Leave the clock alone.")] = False,
    keep_others: Annotated[
        bool, typer.Option("--keep-others", help="Add the other hosts' traffic, sanitised.")
    ] = False,
    start: Start = None,
    end: End = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Labels of packets, intervals or events to carry over."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of --labels to carry over.")
    ] = None,
    labels_output: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Where they go.  [default: OUT.labels.csv]")
    ] = None,
    sizes_only: Annotated[
        bool, typer.Option("--sizes-only", help="For lstm: keep the source's gaps.")
    ] = False,
    scale: Annotated[
        float | None, typer.Option(metavar="BYTES", help="For laplace: the noise.  [default: 46]")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Repeatable, for tests.  [default: fresh and secret]"
        ),
    ] = None,
    force: Force = False,
    *,
    dialect: Dialect,
) -> Done:
    """Make a device look like another model, while keeping the moments when it was busy."""
    with _recognised_as_leak():
        result = traffic.disguise(
            sources,
            personas=personas or (),
            devices=devices or (),
            output=output,
            method=method,
            key=key,
            reveal=reveal,
            keep_time=keep_time,
            keep_others=keep_others,
            start=start,
            end=end,
            labels=labels,
            label=label,
            labels_output=labels_output,
            sizes_only=sizes_only,
            scale=scale,
            seed=seed,
            force=force,
            dialect=dialect,
        )
    first = f" --device {devices[0]}" if devices else ""
    return Done(result, f"reedbed traffic audit {sources[0]} {output}{first}")


@command(app, example="reedbed traffic release home.pcap --key secret.key -o public")
def release(
    captures: Annotated[list[Path], typer.Argument(metavar="CAPTURE...", help="Files or folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="What to publish.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help=KEY_HELP)],
    personas: Annotated[
        list[Path] | None,
        typer.Option(
            "--as", metavar="PERSONA", help="Draw from these.  [default: invented devices]"
        ),
    ] = None,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="MAC", help="A device to omit; repeatable.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="START/END", help="Hours to omit; repeatable.")
    ] = None,
    start: Start = None,
    end: End = None,
    force: Force = False,
    *,
    dialect: Dialect,
    jobs: Workers,
) -> Done:
    """Disguise every device, audit the whole, and write it only if that passes."""
    with _recognised_as_leak():
        result = traffic.release(
            captures,
            output=output,
            key=key,
            personas=personas or (),
            leave_out=leave_out or (),
            skip=skip or (),
            start=start,
            end=end,
            force=force,
            dialect=dialect,
            jobs=jobs,
        )
    if result.files:
        return Done(result, "add --report signoff.html for a private record")
    return Done(result, status=LEAK if result.leak else INCONCLUSIVE)


@contextmanager
def _recognised_as_leak() -> Iterator[None]:
    try:
        yield
    except traffic.RecognisableError as error:
        flags = {"personas": "--as", "devices": "--device", "keep_others": "--keep-others"}
        terminal.print_error(with_flags(str(error), flags))
        raise typer.Exit(LEAK) from None
