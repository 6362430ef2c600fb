"""Verdicts and cleaned readings as NetCDF: the input's own dataset, with QARTOD flag variables."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from reedbed._core.errors import InputError
from reedbed._io.formats.netcdf import Stations
from reedbed._io.readings import Readings
from reedbed.sensors._method import REASON_WORDS, Flag, Judgement, Reason

if TYPE_CHECKING:
    from xarray import Dataset

QARTOD = {
    "standard_name": "aggregate_quality_flag",
    "flag_values": np.array(list(Flag), np.int8),
    "flag_meanings": "PASS NOT_EVALUATED SUSPECT FAIL MISSING",
}
REASONS = {
    "standard_name": "status_flag",
    "flag_values": np.arange(len(REASON_WORDS), dtype=np.int8),
    "flag_meanings": " ".join(word.replace(" ", "_") for word in REASON_WORDS),
}


def stations_of(readings: Readings) -> Stations | None:
    original = readings.parts[0].table.original
    return original if len(readings.parts) == 1 and isinstance(original, Stations) else None


def flagged(
    readings: Readings, judgement: Judgement, cleaned: pl.DataFrame | None = None
) -> "Dataset":
    """Each variable gains `NAME_qc` and `NAME_qc_reason`, and takes any `cleaned` values."""
    if (stations := stations_of(readings)) is None:
        cause = "NetCDF is written only in the shape of one NetCDF input"
        raise InputError(cause, "Check one such file at a time, or write .parquet or .csv")
    dataset, names = stations.dataset.copy(), readings.parts[0].roles.quantities
    for at, name in enumerate(names):
        variable = dataset[name].variable.copy(deep=False)
        if cleaned is not None:
            values = stations.shaped(cleaned[name].to_numpy(), np.nan).transpose(*variable.dims)
            variable = variable.copy(data=values.data)
            if not {"_FillValue", "missing_value"} & set(variable.encoding):
                variable.encoding = {}  # Packed as before, it would have no way to be empty.
        added = {
            f"{name}_qc": (judgement.flag, QARTOD, Flag.MISSING, f"Quality of {name}"),
            f"{name}_qc_reason": (
                judgement.reason,
                REASONS,
                Reason.MISSING,
                f"Reason for {name}_qc",
            ),
        }
        for key, (codes, meanings, padding, title) in added.items():
            flags = stations.shaped(codes[at :: len(names)].astype(np.int8), padding)
            flags.attrs = {"long_name": title, **meanings}
            dataset[key] = flags.transpose(*variable.dims)
        others = variable.attrs.get("ancillary_variables", "").split()
        variable.attrs["ancillary_variables"] = " ".join(dict.fromkeys([*others, *added]))
        dataset[name] = variable
    return dataset
