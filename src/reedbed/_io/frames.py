"""Tables that are already in memory: pandas and numpy to polars, and back."""

import sys
from typing import TYPE_CHECKING, Any

import polars as pl
from numpy.typing import NDArray
lazy import pandas as pd

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike

if TYPE_CHECKING:
    from pandas import DataFrame as PandasFrame
    from xarray import Dataset
else:

    class Dataset:
        """Stands for `xarray.Dataset` in annotations, since xarray need not be installed."""

    class PandasFrame:
        """Stands for `pandas.DataFrame` in annotations, since pandas need not be installed."""


type Frame = pl.DataFrame | PandasFrame | NDArray[Any] | Dataset
type Source = PathLike | Frame


def _is_instance(value: object, module: str, name: str) -> bool:
    """A library that was never imported cannot have made `value`, so none is imported here."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_pandas(value: object) -> bool:
    return _is_instance(value, "pandas", "DataFrame")


def is_xarray(value: object) -> bool:
    return _is_instance(value, "xarray", "Dataset") or _is_instance(value, "xarray", "DataArray")


def is_numpy(value: object) -> bool:
    return _is_instance(value, "numpy", "ndarray")


def to_polars(frame: Any) -> pl.DataFrame:
    """Columns of a plain array are named "0", "1", and so on. A pandas index is left behind."""
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if is_pandas(frame):
        if not frame.columns.astype(str).is_unique:
            raise InputError("two columns of the frame share a name", "Rename one")
        return pl.DataFrame([_from_pandas(column, str(name)) for name, column in frame.items()])
    if is_numpy(frame) and frame.dtype.names:
        return pl.DataFrame([_from_numpy(frame[name], name) for name in frame.dtype.names])
    if is_numpy(frame) and frame.ndim == 2:
        return pl.DataFrame([_from_numpy(column, str(i)) for i, column in enumerate(frame.T)])
    raise InputError(
        f"a {type(frame).__name__} is not a table",
        "Give a path, a polars or pandas frame, or a two-dimensional or structured numpy array",
    )


def index_columns(frame: Any) -> list[pl.Series]:
    """The levels of a pandas index that say something: those with a name, and times."""
    if not is_pandas(frame):
        return []
    taken, columns = set(map(str, frame.columns)), []
    for at, name in enumerate(frame.index.names):
        level = _from_pandas(frame.index.get_level_values(at).to_series(), str(name or "time"))
        if (name or level.dtype.is_temporal()) and level.name not in taken:
            taken.add(level.name)
            columns.append(level)
    return columns


def _from_numpy(values: NDArray[Any], name: str) -> pl.Series:
    if values.dtype.kind == "O":
        return pl.Series(name, [None if v != v else v for v in values.tolist()], strict=False)
    if values.dtype.kind == "S":
        return pl.Series(name, [cell.decode(errors="backslashreplace") for cell in values.tolist()])
    if values.dtype.kind == "M" and values.dtype.name[-3:-1] not in ("ms", "us", "ns"):
        values = values.astype("datetime64[ms]")
    return pl.Series(name, values)


def _from_pandas(column: Any, name: str) -> pl.Series:
    """Column by column, because `pl.from_pandas` needs pyarrow for text."""
    if zone := getattr(column.dtype, "tz", None):
        instants = _from_numpy(column.dt.tz_convert(None).to_numpy(), name)
        named_zone = getattr(zone, "key", None) or getattr(zone, "zone", "UTC")
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(named_zone)
    if _is_instance(column.dtype, "pandas", "PeriodDtype"):
        column = column.dt.to_timestamp()
    if _is_instance(column.dtype, "numpy", "dtype") and column.dtype.kind != "O":
        return _from_numpy(column.to_numpy(), name)
    return pl.Series(name, column.astype(object).where(column.notna(), None).tolist(), strict=False)


def like(original: Any, frame: pl.DataFrame, *, same_rows: bool = True) -> Frame:
    """Return `frame` as the kind of table that `original` is.

    With `same_rows`, a pandas result keeps the original's index, and the types of its columns.
    """
    if is_pandas(original):
        return _to_pandas(frame, original, same_rows and len(frame) == len(original))
    if is_numpy(original):
        return frame.to_numpy(structured=original.dtype.names is not None)
    return frame


def _to_pandas(frame: pl.DataFrame, original: Any, same_rows: bool) -> PandasFrame:
    labels = {str(label): label for label in original.columns} if same_rows else {}
    columns = {}
    for series in frame:
        label = labels.get(series.name, series.name)
        column = pd.Series(series.to_numpy())
        if zone := getattr(series.dtype, "time_zone", None):
            column = column.dt.tz_localize("UTC").dt.tz_convert(zone)
        if series.name in labels:
            column = _restore_type(column, series, original[label])
        columns[label] = column.array
    return pd.DataFrame(columns, index=original.index if same_rows else None)


def _restore_type(column: Any, series: pl.Series, before: Any) -> Any:
    as_read = _from_pandas(before, series.name)
    if series.equals(as_read):
        return before
    if _is_instance(before.dtype, "pandas", "CategoricalDtype"):  # It would lose a new value.
        before = before.cat.add_categories(sorted(set(series) - {None, *before.cat.categories}))
    return column.astype(before.dtype) if series.dtype == as_read.dtype else column
