"""`devices`: who is in a capture."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._capture.addresses import format_address, vendor
from reedbed._capture.census import MOST_HOSTS, Host, take_census
from reedbed._capture.detection import Captures, as_given, find_captures, skipped_notes
from reedbed._capture.records import NO_TIME
from reedbed._core.results import Result
from reedbed._core.tasks import Workers
from reedbed._core.wording import counted
from reedbed._io.inputs import PathLike
from reedbed._io.write import SEPARATORS, claim_table, write_table

SCHEMA: dict[str, Any] = {
    "mac": pl.String,
    "vendor": pl.String,
    "addresses": pl.List(pl.String),
    "name": pl.String,
    "router": pl.Boolean,
    "packets": pl.Int64,
    "sent": pl.Int64,
    "received": pl.Int64,
    "bytes": pl.Int64,
    "first": pl.Int64,
    "last": pl.Int64,
}
TIMES = pl.col("first", "last")
MOST_LISTED = 40
FROM_THE_NETWORK = pl.col("name", "vendor")  # Any device can choose these.
# What a spreadsheet would run at the start of a cell. Some split cells at semicolons.
FORMULA = r"""(^|[,;])([\s"]*[-+=@])"""


@dataclass(frozen=True, eq=False, repr=False)
class Inventory(Result):
    """The devices in some captures.

    Attributes:
        table: One row a device, the busiest first: `mac`, `vendor`, `addresses`, `name`, `router`,
            `packets`, `sent`, `received`, `bytes`, and the `first` and `last` time in UTC.
        packets: How many were read.
        output: Where the table was written, if anywhere.
        notes: Anything odd about the input, in sentences.
    """

    table: pl.DataFrame
    packets: int
    output: Path | None
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        rows = self.table.with_columns(TIMES.dt.to_string("iso:strict")).to_dicts()
        return {"packets": self.packets, "devices": rows, "notes": list(self.notes)}

    def describe(self) -> list[str]:
        found = f"Found {counted(len(self.table), 'device')} in {counted(self.packets, 'packet')}"
        lines = [f"{found}; the table is in {self.output}." if self.output else f"{found}."]
        if len(self.table) > MOST_LISTED and not self.output:
            lines.append(f"These are the busiest {MOST_LISTED}; `output` writes them all.")
        return [*lines, *self.notes]

    def listing(self) -> pl.DataFrame:
        addresses = pl.col("addresses")
        more = pl.when(addresses.list.len() > 1).then(pl.format("+{}", addresses.list.len() - 1))
        role = pl.when("router").then(pl.lit("(router)"))
        return self.table.head(MOST_LISTED).select(
            "mac",
            "vendor",
            pl.concat_str(addresses.list.first(), more, separator=" ", ignore_nulls=True),
            pl.concat_str("name", role, separator=" ", ignore_nulls=True),
            "packets",
            "bytes",
            TIMES.dt.to_string("%Y-%m-%d %H:%M"),
        )


def devices(
    captures: Captures, *, output: PathLike | None = None, force: bool = False, jobs: Workers = None
) -> Inventory:
    """List the devices by MAC or, where a link has none, by IP address.

    Args:
        captures: pcap or pcapng files, folders or patterns; "-" is standard input.
        output: A table to write too.
        force: Replace outputs that exist.
        jobs: A number of threads, or an executor. By default, every core.

    Returns:
        The devices, with their addresses, names and traffic.

    Raises:
        InputError: A file is missing, damaged or no capture, or the output cannot be written.

    Example:
        >>> from reedbed import traffic
        >>> traffic.devices("home.pcap").table.filter(router=False)["mac"].to_list()
        ['02:00:00:00:00:01', '02:00:00:00:00:02', '02:00:00:00:00:03']
    """
    files = find_captures(given := as_given(captures))
    skipped = skipped_notes(given, files)
    destination = claim_table(output, files, force) if output else None
    census = take_census(files, jobs)
    table = pl.DataFrame([_row(host) for host in census.hosts], SCHEMA, orient="row")
    table = table.with_columns(TIMES.cast(pl.Datetime("ns", "UTC")))
    if destination:
        written = table.with_columns(pl.col("addresses").list.join(" "))
        if destination.extension in SEPARATORS:
            written = written.with_columns(FROM_THE_NETWORK.str.replace_all(FORMULA, "$1'$2"))
        write_table(written, destination)
    limit = [] if census.complete else [f"Only the first {MOST_HOSTS:,} devices were counted."]
    return Inventory(
        table, census.packets, Path(output) if output else None, (*skipped, *census.notes, *limit)
    )


def _row(host: Host) -> tuple[object, ...]:
    period = (None, None) if host.last == NO_TIME else (host.first, host.last)
    return (
        host.mac and format_address(host.mac),
        vendor(host.mac) if host.mac else None,
        [format_address(ip) for ip in host.addresses or {host.address} - {host.mac}],
        host.name,
        host.router,
        host.packets,
        host.sent,
        host.received,
        host.size,
        *period,
    )
