"""Verdicts and cleaned readings as NetCDF: the input's own dataset, with QARTOD flag variables."""

import numpy as np
import polars as pl
lazy from xarray import Dataset

from reedbed._core.errors import InputError
from reedbed._io.formats.netcdf import Stations
from reedbed._io.readings import Readings
from reedbed.sensors._method import REASON_WORDS, Flag, Judgement, Reason

SOURCE = "reedbed"
QARTOD = {
    "long_name": "QARTOD flag",
    "standard_name": "aggregate_quality_flag",
    "flag_values": np.array(list(Flag), np.int8),
    "flag_meanings": "PASS NOT_EVALUATED SUSPECT FAIL MISSING",
}
REASONS = {
    "long_name": "Reason for the QARTOD flag",
    "standard_name": "status_flag",
    "flag_values": np.arange(len(REASON_WORDS), dtype=np.int8),
    "flag_meanings": " ".join(word.replace(" ", "_") for word in REASON_WORDS),
}


def stations_of(readings: Readings) -> Stations | None:
    original = readings.parts[0].table.original
    return original if len(readings.parts) == 1 and isinstance(original, Stations) else None


def flagged(
    readings: Readings, judgement: Judgement, cleaned: pl.DataFrame | None = None
) -> Dataset:
    """Each variable gains `NAME_qc` and `NAME_qc_reason`, and takes any `cleaned` values."""
    if (stations := stations_of(readings)) is None:
        cause = "NetCDF is written only in the shape of one NetCDF input"
        raise InputError(cause, "Check one such file at a time, or write .parquet or .csv")
    dataset, names = stations.dataset.copy(), readings.parts[0].roles.quantities
    for at, name in enumerate(names):
        variable = dataset[name].variable.copy(deep=False)
        if cleaned is not None:
            values = stations.shaped(cleaned[name].to_numpy().astype(float), np.nan).transpose(
                *variable.dims
            )
            variable = variable.copy(data=values.data)
            if not {"_FillValue", "missing_value"} & set(variable.encoding):
                variable.encoding = {}  # Packed as before, it would have no way to be empty.
        flags = f"{name}_qc"
        while flags in dataset and dataset[flags].attrs.get("source") != SOURCE:
            flags += "_qartod"  # The input's own flags are kept.
        added = {
            flags: (judgement.flag, Flag.MISSING, QARTOD),
            f"{flags}_reason": (judgement.reason, Reason.MISSING, REASONS),
        }
        for key, (codes, padding, attributes) in added.items():
            own = stations.shaped(codes[at :: len(names)].astype(np.int8), padding)
            own.attrs = {"source": SOURCE, **attributes}
            dataset[key] = own.transpose(*variable.dims)
        others = variable.attrs.get("ancillary_variables", "").split()
        variable.attrs["ancillary_variables"] = " ".join(dict.fromkeys([*others, *added]))
        dataset[name] = variable
    for variable in dataset.variables.values():
        if (
            "_FillValue" in variable.encoding
        ):  # Both have been read as empty; xarray writes only one.
            variable.encoding.pop("missing_value", None)
    return dataset
