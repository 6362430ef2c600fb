"""The table of `traffic features --names`: what each device is called, by its address."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from reedbed._capture.addresses import format_address, parse_address
from reedbed._conventions.names import folded
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._io.frames import Source
from reedbed._io.infer.headings import BY_POSITION
from reedbed._io.read import read_table
from reedbed._io.table import Table
from reedbed.files import Dialect

MAC_HEADING = re.compile(
    r"(device|eth|source|src)?(mac|hw|hardware|physical|ether(net)?)(add?r.*)?"
)
NAME_HEADINGS = ["device", "device name", "name", "label", "friendly name", "hostname", "host"]
NAME_HEADINGS += ["device type", "class", "description", "model"]
SAMPLE_ROWS = 100


def read_names(names: Source | Mapping[str, str], dialect: Dialect | None) -> dict[str, str]:
    """Each device's name, by its address in our own spelling."""
    if isinstance(names, Mapping):
        names = pl.DataFrame({"mac": list(names), "device": list(names.values())})
    dialect = dialect or Dialect()
    table = read_table(names, replace(dialect, columns=dialect.columns or BY_POSITION))
    addresses, labels = _columns(table)
    rows = list(enumerate(zip(table.text(addresses), table.text(labels), strict=True)))
    known: dict[str, str] = {}
    if address := _address(addresses):  # A list with no headings lost its first row to them.
        known[format_address(address)] = labels
    for row, (spelling, label) in rows:
        if spelling is None or label is None:
            continue
        try:
            usual = format_address(parse_address(spelling))
        except InputError as error:
            raise table.error(error.cause, error.fix, row) from None
        if known.setdefault(usual, label) != label:
            cause = f'{usual} is named both "{known[usual]}" and "{label}"'
            raise table.error(cause, "Keep one name for each address", row)
    if not known:
        raise table.error("no row has both a mac and a device", "Fill in both columns")
    return known


def _address(text: str) -> bytes:
    with suppress(InputError):
        return parse_address(text)
    return b""


def _columns(table: Table) -> tuple[str, str]:
    """The addresses are told by their heading, or else by their cells; MACs come before IPs."""
    columns = table.cells.columns
    tops = {column: table.text(column).drop_nulls().head(SAMPLE_ROWS) for column in columns}
    lengths = {column: {len(_address(cell)) for cell in top} - {0} for column, top in tops.items()}
    holding = sorted(filter(lengths.__getitem__, columns), key=lambda c: 6 not in lengths[c])
    addresses = [c for c in columns if MAC_HEADING.fullmatch(folded(c))] + holding
    if not addresses:
        raise table.error("no column holds addresses", 'Give one called "mac"')
    others = [column for column in columns if column not in addresses]
    headed = [column for column in map(table.find, NAME_HEADINGS) if column in others]
    if not headed and len(others) != 1:
        fix = f'Call one of {quoted(others)} "device"' if others else 'Add one called "device"'
        raise table.error("no column is plainly that of the names", fix)
    return addresses[0], str((headed or others)[0])
