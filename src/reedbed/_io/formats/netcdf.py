"""Station time series in NetCDF files and xarray datasets, by the CF conventions (chapter 9).

A dataset becomes a wide table: `time`, perhaps `device` and `area`, and a column for each variable.
Its rows are the cells of the variables' shared dimensions, less any padding that has no time.
Orthogonal, incomplete and both ragged layouts are read.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reedbed._conventions.names import ROLE_NAMES, folded
from reedbed._core.arrays import Mask
from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed._io.inputs import expansion_error

if TYPE_CHECKING:  # A lazy import would be set off by the dataclass below.
    from xarray import DataArray, Dataset

MAGICS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF\r\n\x1a\n")
FREE_CELLS, MOST_CELLS_A_BYTE = 20_000_000, 200
NOT_READINGS = {"flag_values", "flag_masks", "flag_meanings", "instance_dimension", "cf_role"}
PLACES = {"lat", "lon", "latitude", "longitude", "alt", "altitude"}


def xarray() -> Any:
    try:
        import xarray
    except ImportError:
        fix = 'Install it, in a clone, with pip install ".[netcdf]"'
        raise InputError("NetCDF needs the netcdf extra", fix) from None
    return xarray


def open_netcdf(content: bytes, path: Path) -> Dataset:
    opened = xarray().open_dataset
    try:
        with opened(
            content, engine="netcdf4", decode_timedelta=False, create_default_indexes=False
        ) as stored:
            cells = sum(variable.size for variable in stored.variables.values())
            if cells > FREE_CELLS + MOST_CELLS_A_BYTE * len(content):
                raise expansion_error(path)
            dataset: Dataset = stored.load()
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        cause = f"the NetCDF file cannot be read ({str(error).splitlines()[0][:100]})"
        raise InputError(cause, "Copy or export it again", path) from None
    return dataset


@dataclass(frozen=True, eq=False)
class Stations:
    """A dataset, and where in it each row of its table lies."""

    dataset: Dataset
    variables: list[str]
    grid: DataArray
    """One of the variables. All have its dimensions."""
    has_time: Mask
    cells: pl.DataFrame
    left_out: list[str]

    @classmethod
    def of(cls, given: Dataset | DataArray, path: Path | None = None) -> Stations:
        dataset = (
            given
            if isinstance(given, xarray().Dataset)
            else given.to_dataset(name=given.name or "value")
        )
        clock = _clock(dataset, path)
        timed = _timed_variables(dataset, clock)
        if not timed:
            raise InputError(
                "no variable holds numbers over time", "Give station time series", path
            )
        shapes = [frozenset(dataset[name].dims) for name in timed]
        usual = max(shapes, key=shapes.count)
        variables = [name for name, shape in zip(timed, shapes, strict=True) if shape == usual]
        grid = dataset[variables[0]]

        def flat(array: DataArray) -> NDArray[Any]:
            return np.ravel(array.variable.set_dims(dict(grid.sizes)).values)

        time = flat(clock).astype("datetime64[us]")
        columns = {"time": pl.Series(time).dt.replace_time_zone("UTC")}
        for role, parts in _names(dataset, clock, grid).items():
            texts = [_text(part)[flat(part.copy(data=_places(part)))] for part in parts]
            columns[role] = pl.select(pl.concat_str(texts, separator="/")).to_series()
        columns |= {name: pl.Series(flat(dataset[name]), nan_to_null=True) for name in variables}
        has_time = ~np.isnat(time)
        left_out = [name for name in timed if name not in variables]
        return cls(
            dataset, variables, grid, has_time, pl.DataFrame(columns).filter(has_time), left_out
        )

    def remarks(self) -> list[str]:
        return [f"Left out, as their dimensions differ: {quoted(self.left_out)}."] * bool(
            self.left_out
        )

    def shaped(self, column: NDArray[Any], padding: float) -> Any:
        """A column of the table, as a variable."""
        cells = np.full(self.grid.size, padding, column.dtype)
        cells[self.has_time] = column
        return xarray().Variable(self.grid.dims, cells.reshape(self.grid.shape))


def _clock(dataset: Dataset, path: Path | None) -> DataArray:
    names = [name for name, variable in dataset.variables.items() if variable.dtype.kind == "M"]
    if not names:
        fix = 'Give its times units like "seconds since 1970-01-01", in the standard calendar'
        raise InputError("the dataset has no times that can be read", fix, path)
    return dataset[max(names, key=lambda name: (name == "time", name in dataset.coords))]


def _timed_variables(dataset: Dataset, clock: DataArray) -> list[str]:
    described = dataset.variables.values()
    helpers = {name for v in described for name in v.attrs.get("ancillary_variables", "").split()}
    return [
        str(name)
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "fiu" and set(clock.dims) <= set(variable.dims) and variable.size
        if not NOT_READINGS & set(variable.attrs) and name not in helpers | PLACES
    ]


def _names(dataset: Dataset, clock: DataArray, grid: DataArray) -> dict[str, list[DataArray]]:
    """What names each cell's device and area. Every dimension but time's is part of the device."""
    names: dict[str, list[DataArray]] = {}
    ragged = _ragged_stations(dataset)
    for dimension in [*ragged, *(d for d in grid.dims if d != _time_dimension(dataset, clock))]:
        along = [v for v in map(dataset.__getitem__, dataset.variables) if v.dims == (dimension,)]
        identifiers = [v for v in along if "cf_role" in v.attrs] or [dataset[dimension]]
        areas = [v for v in along if folded(str(v.name)) in map(folded, ROLE_NAMES["area"])]
        areas = [v for v in areas if v.name != identifiers[0].name]
        for role, found in (("device", identifiers), ("area", areas)):
            if found:
                part = (
                    found[0].isel({dimension: ragged[dimension]})
                    if dimension in ragged
                    else found[0]
                )
                names.setdefault(role, []).append(part)
    lone = [
        v
        for v in map(dataset.__getitem__, dataset.variables)
        if "cf_role" in v.attrs and not v.dims
    ]
    return {"device": lone[:1], **names} if lone else names


def _time_dimension(dataset: Dataset, clock: DataArray) -> Any:
    stations = [v.dims for v in dataset.variables.values() if "cf_role" in v.attrs]
    return [dimension for dimension in clock.dims if (dimension,) not in stations][-1]


def _ragged_stations(dataset: Dataset) -> dict[Any, Any]:
    """For a dimension of stations that no reading has, the station of each observation."""
    for variable in dataset.variables.values():
        if stations := variable.attrs.get("instance_dimension"):
            return {stations: variable.fillna(0).astype(np.intp)}
        if observations := variable.attrs.get("sample_dimension"):
            index = np.arange(variable.size).repeat(variable.values.astype(np.intp))
            return {variable.dims[0]: xarray().Variable(observations, index)}
    return {}


def _places(names: DataArray) -> NDArray[Any]:
    return np.arange(names.size).reshape(names.shape)


def _text(names: DataArray) -> pl.Series:
    cells = names.values.ravel().tolist()
    return pl.Series(
        [c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in cells]
    )
