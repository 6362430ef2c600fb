"""`reedbed demo`."""

from pathlib import Path
from typing import Annotated

import typer

from reedbed.cli._command import Done, command
from reedbed.cli._options import Force, Seed
lazy from reedbed.cli._kernels import sensor_kernels_ahead
lazy from reedbed.demo import demo as run_demo

app = typer.Typer()


@command(app, example="reedbed demo -o reedbed-demo")
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to fill.")
    ] = Path("reedbed-demo"),
    seed: Seed = 0,
    force: Force = False,
) -> Done:
    """Try the three jobs on a simulated building."""
    with sensor_kernels_ahead():
        result = run_demo(output, seed=seed, force=force)
    return Done(result, f"open a report, or repeat the steps by hand from {output / 'README.txt'}")
