"""`reedbed traffic features`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from reedbed.cli._captures import Captures
from reedbed.cli._command import Done, command
from reedbed.cli._options import Force, Output
from reedbed.files import Dialect
lazy from reedbed import traffic
lazy from reedbed._core.tasks import Workers

app = typer.Typer()


@command(app, example="reedbed traffic features home.pcap --names names.csv -o features.csv")
def features(
    captures: Captures,
    output: Output,
    names: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Addresses and names: label these, skip the rest."),
    ] = None,
    per: Annotated[
        Literal["window", "packet", "flow"], typer.Option(help="What a row describes.")
    ] = "window",
    window: Annotated[
        int, typer.Option(metavar="N", help="Packets in a window, or in the rolling statistics.")
    ] = 30,
    force: Force = False,
    *,
    jobs: Workers,
    dialect: Dialect,
) -> Done:
    """Write a table for learning: each device's sizes, gaps, protocols and header fields."""
    result = traffic.features(
        captures,
        output=output,
        names=names,
        per=per,
        window=window,
        force=force,
        jobs=jobs,
        dialect=dialect,
    )
    training = f"reedbed profiler train {output} --label device -o profiler.npz"
    return Done(result, next_step=training if names else "to label the rows, add --names")
