"""`reedbed traffic audit`."""

from pathlib import Path
from typing import Annotated

import typer

from reedbed.cli._command import INCONCLUSIVE, LEAK, Done, command
from reedbed.cli._options import Seed
from reedbed.files import Dialect
lazy from reedbed import traffic
lazy from reedbed._core.tasks import Workers

app = typer.Typer()


@command(app, example="reedbed traffic audit home.pcap out.pcap --device 02:00:00:00:00:01")
def audit(
    original: Annotated[
        Path, typer.Argument(metavar="ORIGINAL", help="The capture or trace that stays private.")
    ],
    published: Annotated[
        Path, typer.Argument(metavar="PUBLISHED", help="What you mean to publish in its place.")
    ],
    device: Annotated[
        str | None, typer.Option(metavar="MAC", help="The device to protect.  [default: every one]")
    ] = None,
    references: Annotated[
        list[Path] | None,
        typer.Option(
            "--reference",
            metavar="CAPTURE",
            help="A real recording of other devices. May be repeated.",
        ),
    ] = None,
    persona: Annotated[
        Path | None,
        typer.Option("--as", metavar="PERSONA", help="The persona that the device was given."),
    ] = None,
    published_device: Annotated[
        str | None,
        typer.Option(metavar="MAC", help="Its address when published.  [default: find it]"),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 3 on a caution too.")] = False,
    seed: Seed = 0,
    *,
    jobs: Workers,
    dialect: Dialect,
) -> Done:
    """Test what a reader of the published file would learn. Exits 3 on a leak, 4 if unsure."""
    result = traffic.audit(
        original,
        published,
        device=device,
        published_device=published_device,
        references=references or (),
        persona=persona,
        seed=seed,
        jobs=jobs,
        dialect=dialect,
    )
    if result.leak:
        return Done(result, "reedbed traffic release --help", LEAK)
    if strict and result.with_outcome("caution"):
        return Done(result, status=LEAK)
    if result.inconclusive:
        return Done(result, "audit longer recordings", INCONCLUSIVE)
    return Done(result, None if references else "for more tests, add --reference and --as")
