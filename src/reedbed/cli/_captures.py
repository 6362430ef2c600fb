"""`reedbed traffic devices`, `packets` and `sanitize`."""

from pathlib import Path
from typing import Annotated

import typer

from reedbed.cli._command import Done, command
from reedbed.cli._options import Force, Output
lazy from reedbed import traffic
lazy from reedbed._core.tasks import Workers

app = typer.Typer()

Captures = Annotated[
    list[Path],
    typer.Argument(
        metavar="CAPTURE...", help="pcap or pcapng files, folders or patterns; - is standard input."
    ),
]


@command(app, example="reedbed traffic devices home.pcap")
def devices(
    captures: Captures,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TABLE", help="Also write the table.")
    ] = None,
    force: Force = False,
    *,
    jobs: Workers,
) -> Done:
    """Show who is in a capture: MAC, vendor, addresses, name, packets, bytes and period."""
    result = traffic.devices(captures, output=output, force=force, jobs=jobs)
    return Done(result, next_step=f"reedbed traffic sanitize {captures[0]} -o clean.pcapng")


@command(app, example="reedbed traffic packets home.pcap -o packets.parquet")
def packets(
    captures: Captures,
    output: Output,
    device: Annotated[
        str | None,
        typer.Option(metavar="MAC", help="Only this device's packets, with their direction."),
    ] = None,
    force: Force = False,
    *,
    jobs: Workers,
) -> Done:
    """Write a table with one row a packet: time, size, addresses, protocol and ports."""
    result = traffic.packets(captures, device=device, output=output, force=force, jobs=jobs)
    return Done(result, next_step=f"reedbed traffic features {captures[0]} -o features.parquet")


@command(app, example="reedbed traffic sanitize home.pcap -o clean.pcap --key lab.key")
def sanitize(
    captures: Captures,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A .pcap or .pcapng file; a folder for several."
        ),
    ],
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Share one mapping between runs. Made if it is missing."),
    ] = None,
    keep_time: Annotated[bool, typer.Option("--keep-time", help="Leave the clock alone.")] = False,
    keep_prefixes: Annotated[
        bool, typer.Option("--keep-prefixes", help="Keep subnets together, with Crypto-PAn.")
    ] = False,
    mask_ports: Annotated[
        bool, typer.Option("--mask-ports", help="Replace TCP and UDP ports too.")
    ] = False,
    keep_names: Annotated[
        bool, typer.Option("--keep-names", help="Name several outputs as their inputs, not 0001...")
    ] = False,
    mapping: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Write each address and its pseudonym. Keep it secret."),
    ] = None,
    force: Force = False,
    *,
    jobs: Workers,
) -> Done:
    """Remove addresses, payloads, clocks and metadata; keep every packet, gap and size."""
    result = traffic.sanitize(
        captures,
        output=output,
        key=key,
        keep_time=keep_time,
        keep_prefixes=keep_prefixes,
        mask_ports=mask_ports,
        keep_names=keep_names,
        mapping=mapping,
        force=force,
        jobs=jobs,
    )
    return Done(
        result, next_step="to hide a device's type too, see reedbed traffic disguise --help"
    )
