"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="Its extension picks the format.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace outputs that exist.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Report = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write a one-file report.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use.  [default: every core]")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
]
