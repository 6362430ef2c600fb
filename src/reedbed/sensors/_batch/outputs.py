"""The files that `check` writes."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import polars as pl

from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.tasks import Workers, run_tasks
from reedbed._io.inputs import PathLike, below_shared_folder, expand_paths
from reedbed._io.outputs import Destination, all_or_none, claim
from reedbed._io.readings import Readings
from reedbed._io.write import Write, claim_table, table_writer
from reedbed.sensors._batch.datasets import flagged
from reedbed.sensors._batch.streaming import Verdicts, write_part
from reedbed.sensors._method import Judgement

NETCDF, DATASET_ROLES = ".nc", ("output", "blanked", "filled")


def input_paths(*sources: object) -> list[Path]:
    """The files among the sources, including those that a folder or a pattern stands for."""
    paths = (item for item in _each(*sources) if isinstance(item, str | os.PathLike))
    return [file for path in paths for file in expand_paths(path)]


def _each(*sources: object) -> list[object]:
    return [item for s in sources for item in (s if isinstance(s, list | tuple) else [s])]


def claim_all(
    paths: Mapping[str, PathLike | None], inputs: list[Path], force: bool
) -> dict[str, Destination]:
    claimed: dict[str, Destination] = {}
    for role, path in paths.items():
        if path is not None:
            if any(Path(path).resolve() == other.path.resolve() for other in claimed.values()):
                raise InputError("two outputs have the same name", "Give each its own", path)
            is_netcdf = role in DATASET_ROLES and Path(path).suffix.lower() == NETCDF
            claimed[role] = (claim if is_netcdf else claim_table)(path, inputs, force)
    return claimed


def is_folder(output: PathLike) -> bool:
    return os.fspath(output).endswith(("/", os.sep)) or Path(output).is_dir()


class Parts(NamedTuple):
    """A folder that gets a Parquet file for each input."""

    folder: Path
    paths: list[Path]
    force: bool

    def write(self, verdicts: Iterable[Verdicts], jobs: Workers) -> None:
        with (
            all_or_none(self.paths, self.folder, self.force) as hidden,
            track("Writing", total=len(hidden)) as advance,
        ):
            for _ in run_tasks(write_part, zip(verdicts, hidden, strict=True), jobs):
                advance(1)


def claim_parts(
    folder: Path, readings: object, kept: list[Path], others: list[Path], force: bool
) -> Parts:
    """Each is named by what tells its input from the rest. `others` are the run's other outputs."""
    inputs = input_paths(readings)
    are_paths = all(isinstance(source, str | os.PathLike) for source in _each(readings))
    if not (inputs and are_paths and all(path.is_file() for path in inputs)):
        raise InputError("a folder of verdicts needs files to read", "Name a file instead", folder)
    if not folder.is_dir():
        if folder.exists():
            raise InputError("it is a file, not a folder", "Choose another name", folder)
        claim(folder)
    names = ["-".join(path.parts) for path in below_shared_folder(inputs)]
    stems = [Path(name.removesuffix(".gz")).stem for name in names]
    parts = [folder / f"{own}.parquet" for own in (stems if _differ(stems) else names)]
    if not _differ([str(path.resolve()) for path in (*parts, *others)]):
        fix = "Give each input once, and keep the other outputs out of the folder"
        raise InputError("two outputs would share a name", fix, folder)
    for part in parts if folder.is_dir() else ():
        claim(part, kept, force)
    return Parts(folder, parts, force)


def _differ(names: list[str]) -> bool:
    return len({name.casefold() for name in names}) == len(names)


def claim_state(
    path: PathLike, inputs: list[Path], others: Mapping[str, Destination]
) -> Destination:
    if any(Path(path).resolve() == other.path.resolve() for other in others.values()):
        raise InputError("the state has the name of an output", "Give each its own", path)
    return claim(path, inputs, force=True)


class Writers(ExitStack):
    """No file takes its name until the block has ended well. NetCDF needs the `readings` whole."""

    def __init__(self, destinations: Mapping[str, Destination], readings: Readings | None) -> None:
        super().__init__()
        self._destinations, self._readings = destinations, readings
        self._appenders: dict[str, Write] = {}

    def add(self, role: str, table: pl.DataFrame) -> None:
        if role in self._destinations and role not in self._appenders:
            self._appenders[role] = self.enter_context(table_writer(self._destinations[role]))
        if role in self._appenders:
            self._appenders[role](table)

    def add_piece(
        self, judgement: Judgement, verdicts: pl.DataFrame, cleaned: Mapping[str, pl.DataFrame]
    ) -> None:
        tables = {"output": verdicts, **cleaned}
        for role, to in self._destinations.items():
            if to.extension == NETCDF and self._readings:
                dataset = flagged(self._readings, judgement, cleaned.get(role))
                dataset.to_netcdf(self.enter_context(to.staged()), engine="netcdf4")
            elif role in ("credible", "incredible"):
                self.add(role, verdicts.filter(credible=role == "credible"))
            elif role in tables:
                self.add(role, tables[role])
