"""`reedbed profiler train` and `identify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from reedbed.cli._command import Done, command
from reedbed.cli._options import Force, Seed
from reedbed.files import Dialect
lazy from reedbed import profiler
lazy from reedbed._core.tasks import Workers

app = typer.Typer()

GroupOption = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="Rows of one recording.  [default: capture and mac, if there is a mac]"
    ),
]


@command(app, example="reedbed profiler train features.csv --label device -o profiler.npz")
def train(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Labelled rows of features.")],
    label: Annotated[str, typer.Option(metavar="COL", help="The column that names the device.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The profiler, an .npz file.")
    ],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Not a feature. May be repeated.")
    ] = None,
    group: GroupOption = None,
    model: Annotated[
        Literal["forest", "network"],
        typer.Option(help="Extra trees, or the published network of three layers of 64."),
    ] = "forest",
    repair: Annotated[bool, typer.Option(help="Repair flipped labels first.")] = True,
    force: Force = False,
    seed: Seed = 0,
    *,
    jobs: Workers,
    dialect: Dialect,
) -> Done:
    """Learn to name devices from a labelled table."""
    result = profiler.train(
        table,
        label=label,
        output=output,
        ignore=ignore or (),
        group=group,
        model=model,
        repair=repair,
        force=force,
        seed=seed,
        jobs=jobs,
        dialect=dialect,
    )
    source = "CAPTURE" if result.profiler.recipe else "TABLE"
    return Done(result, next_step=f"reedbed profiler identify {source} --model {output}")


@command(app, example="reedbed profiler identify home.pcap --model profiler.npz")
def identify(
    source: Annotated[
        list[Path], typer.Argument(metavar="TABLE|CAPTURE...", help="One table, or any captures.")
    ],
    model: Annotated[Path, typer.Option("--model", metavar="MODEL", help="From profiler train.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TABLE", help="Also write the table.")
    ] = None,
    group: GroupOption = None,
    per: Annotated[
        Literal["capture", "device"],
        typer.Option(help="A row for a device in each capture, or one for all its captures."),
    ] = "capture",
    unknown_above: Annotated[
        float,
        typer.Option(metavar="X", help="The strangeness beyond which a device is unknown."),
    ] = 1.0,
    truth: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The true names: adds accuracy and a confusion matrix."),
    ] = None,
    force: Force = False,
    *,
    jobs: Workers,
    dialect: Dialect,
) -> Done:
    """Name each device, with a confidence, or call it unknown."""
    result = profiler.identify(
        source,
        model=model,
        output=output,
        group=group,
        per=per,
        unknown_above=unknown_above,
        truth=truth,
        force=force,
        jobs=jobs,
        dialect=dialect,
    )
    return Done(result, next_step=None if output else "to keep the names, add -o devices.csv")
