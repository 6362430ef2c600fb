"""The files that `check` writes."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import polars as pl

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike, expand_paths
from reedbed._io.outputs import Destination
from reedbed._io.write import claim_table, table_writer

Writers: TypeAlias = dict[str, Callable[[pl.DataFrame], None]]


def input_paths(*sources: object) -> list[Path]:
    """The files among the sources, including those that a folder or a pattern stands for."""
    each = (item for s in sources for item in (s if isinstance(s, list | tuple) else [s]))
    return [
        path for item in each if isinstance(item, str | os.PathLike) for path in expand_paths(item)
    ]


def claim_all(
    paths: Mapping[str, PathLike | None], inputs: list[Path], force: bool
) -> dict[str, Destination]:
    claimed: dict[str, Destination] = {}
    for role, path in paths.items():
        if path is not None:
            if any(Path(path).resolve() == other.path.resolve() for other in claimed.values()):
                raise InputError("two outputs have the same name", "Give each its own", path)
            claimed[role] = claim_table(path, inputs, force)
    return claimed


@contextmanager
def open_all(destinations: Mapping[str, Destination]) -> Iterator[Writers]:
    """No file takes its name until the block has ended well."""
    with ExitStack() as stack:
        yield {role: stack.enter_context(table_writer(to)) for role, to in destinations.items()}


def route(verdicts: pl.DataFrame, writers: Writers) -> None:
    if "output" in writers:
        writers["output"](verdicts)
    if "credible" in writers:
        writers["credible"](verdicts.filter("credible"))
    if "incredible" in writers:
        writers["incredible"](verdicts.filter(~pl.col("credible")))
