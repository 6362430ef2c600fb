"""The settings of the area-context method."""

from collections.abc import Mapping
from dataclasses import dataclass

from reedbed._core.errors import InputError
from reedbed._io.frames import Source
from reedbed._io.read import read_table

type ContextTable = Mapping[str, Mapping[str, str]]
"""For each area context, the context that each kind is in."""

MOST_CONTEXTS_A_KIND = 64
RANGES = {
    "blocks": (2, 500),
    "window": (2, 32),
    "length": (2, 10_000),
    "run_length": (1, 100),
    "modes": (1, MOST_CONTEXTS_A_KIND),
    "support": (0, 1),
}


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The settings of the area-context method.

    The defaults are the paper's, except that its threshold of 0.02 is left to calibration. A value
    out of range raises `InputError`.

    Attributes:
        blocks: Equal parts into which each kind's range is cut.
        window: Readings that are tested together.
        length: Latest readings of each device from which the context is found.
        run_length: Improbable windows in a row that make an anomaly.
        threshold: A window below this is improbable. None calibrates it to the false-alarm rate.
        modes: Contexts to discover for a kind, where the history names none.
        support: The least share of the history for which a combination of contexts enters the
            table.
        table: For each area context, the context of each kind. None learns them.
        assume: An area context to take as given, instead of finding it.

    Example:
        >>> from reedbed import sensors
        >>> paper = sensors.Parameters(threshold=0.02)
        >>> model = sensors.fit("history.csv", method="area-context", area_context=paper)
    """

    blocks: int = 25
    window: int = 5
    length: int = 100
    run_length: int = 3
    threshold: float | None = None
    modes: int = 4
    support: float = 0.005
    table: ContextTable | None = None
    assume: str | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in RANGES.items():
            if not least <= (value := getattr(self, name)) <= most:
                cause = f"{name.replace('_', ' ')} is {value}"
                raise InputError(cause, f"Give a number from {least} to {most:,}")
        if self.threshold is not None and not 0 < self.threshold < float("inf"):
            raise InputError(f"the threshold is {self.threshold}", "Give a number above 0")


def read_context_table(source: Source) -> ContextTable:
    """Read a table with a column `context` of names, and one column for each kind."""
    table = read_table(source)
    heading = table.column("context")
    kinds = {column: table.text(column) for column in table.cells.columns if column != heading}
    contexts: dict[str, dict[str, str]] = {}
    for row, name in enumerate(table.text(heading)):
        if name is None or name in contexts or any(cells[row] is None for cells in kinds.values()):
            fix = "Give each area context a name of its own, and a context for every kind"
            raise table.error("the row is incomplete, or repeats a name", fix, row)
        contexts[name] = {kind: cells[row] for kind, cells in kinds.items()}
    return contexts
