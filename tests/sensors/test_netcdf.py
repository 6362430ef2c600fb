"""Station time series in each of CF's layouts come back with their flags."""

import sys

import numpy as np
import polars as pl
import pytest
import xarray as xr

from reedbed import InputError, sensors
from tests.sensors.building import building, during, spoil

pytestmark = pytest.mark.compiled
READINGS = spoil(building(600, areas=["east"]), during("east-1", 300, 304), 327.7)
READINGS = spoil(READINGS, during("east-2", 400, 400), None).sort("device", "time")
KINDS = ("temperature", "humidity")
NAMES = ("station", np.array([b"east-0", b"east-1", b"east-2"]), {"cf_role": "timeseries_id"})


def grid(readings, kind, column):
    return readings.filter(kind=kind)[column].to_numpy().reshape(3, -1)


TIMES = grid(READINGS, "humidity", "time")


def dataset(dimensions, arrange, **others):
    variables = {
        kind: (dimensions, arrange(grid(READINGS, kind, "value")), {"long_name": kind})
        for kind in KINDS
    }
    coordinates = {"name": NAMES, "lat": ("station", [1.0, 2.0, 3.0]), **others}
    return xr.Dataset(variables, coordinates, {"featureType": "timeSeries"}), arrange


def padded(array):
    return np.hstack([array, np.full((3, 2), "NaT" if array.dtype.kind == "M" else 9, array.dtype)])


def interleaved(array):
    return array.T.ravel()


LAYOUTS = {
    "orthogonal": dataset(("station", "time"), np.asarray, time=TIMES[0]),
    "time first": dataset(("time", "station"), np.transpose, time=TIMES[0]),
    "incomplete": dataset(("station", "obs"), padded, time=(("station", "obs"), padded(TIMES))),
    "contiguous ragged": dataset(
        "obs",
        np.ravel,
        time=("obs", TIMES.ravel()),
        size=("station", [600] * 3, {"sample_dimension": "obs"}),
    ),
    "indexed ragged": dataset(
        "obs",
        interleaved,
        time=("obs", interleaved(TIMES)),
        index=("obs", np.tile([0, 1, 2], 600), {"instance_dimension": "station"}),
    ),
}


@pytest.fixture(scope="module")
def verdicts():
    return sensors.check(READINGS.drop("area")).verdicts


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_comes_back_the_same_with_qartod_flags(reedbed, tmp_path, verdicts, layout):
    given, arrange = LAYOUTS[layout]
    given.to_netcdf(tmp_path / "in.nc")
    outputs = "-o", tmp_path / "out.nc", "--episodes", tmp_path / "episodes.csv"
    reedbed("sensors", "check", tmp_path / "in.nc", *outputs)
    assert "east-1" in pl.read_csv(tmp_path / "episodes.csv")["device"]
    flagged = xr.load_dataset(tmp_path / "out.nc")
    assert flagged.attrs == given.attrs
    for kind in KINDS:
        np.testing.assert_array_equal(flagged[kind], given[kind])
        flags, reasons = (flagged[name] for name in flagged[kind].ancillary_variables.split())
        np.testing.assert_array_equal(flags, arrange(grid(verdicts, kind, "flag")))
        assert flags.standard_name == "aggregate_quality_flag"
        assert dict(zip(flags.flag_values, flags.flag_meanings.split(), strict=True))[4] == "FAIL"
        words = np.array(reasons.flag_meanings.split())[reasons.values]
        assert set(words[given[kind].values == 327.7]) <= {"out_of_range"}


def test_a_dataset_comes_back_as_one_and_its_flags_are_not_screened_again(verdicts):
    given, _ = LAYOUTS["orthogonal"]
    once = sensors.check(given).verdicts
    assert "temperature_qc" not in given
    assert "ancillary_variables" not in given["temperature"].attrs
    np.testing.assert_array_equal(once["temperature_qc"], grid(verdicts, "temperature", "flag"))
    xr.testing.assert_identical(sensors.check(once).verdicts, once)


def test_one_station_or_one_variable_and_depths():
    given, _ = LAYOUTS["orthogonal"]
    assert sensors.check(given.isel(station=1)).health["device"].to_list() == ["east-1"]
    assert list(sensors.check(given["humidity"]).verdicts) == [
        "humidity",
        "humidity_qc",
        "humidity_qc_reason",
    ]
    deep = given.expand_dims(depth=[5, 10]).assign(
        wind=given["humidity"][0].reset_coords(drop=True)
    )
    checked = sensors.check(deep)
    assert {"5/east-0", "10/east-2"} < set(checked.health["device"])
    assert 'Left out, as their dimensions differ: "wind".' in checked.notes


def test_packed_values_are_blanked_and_filled(tmp_path):
    given, _ = LAYOUTS["time first"]
    packing = {"dtype": "int32", "scale_factor": 0.01, "_FillValue": -9999}
    given.to_netcdf(tmp_path / "in.nc", format="NETCDF3_CLASSIC", encoding={"temperature": packing})
    sensors.check(tmp_path / "in.nc", blanked=tmp_path / "b.nc", filled=tmp_path / "f.nc")
    blanked, filled = (xr.load_dataset(tmp_path / name)["temperature"] for name in ("b.nc", "f.nc"))
    assert blanked[300:305, 1].isnull().all()
    assert np.abs(filled[300:305, 1] - filled[299, 1]).max() < 1


def test_what_cannot_be_done_is_said(tmp_path, monkeypatch):
    given, _ = LAYOUTS["orthogonal"]
    with pytest.raises(InputError, match="no times"):
        sensors.check(given.drop_vars("time"))
    with pytest.raises(InputError, match="shape of one NetCDF input"):
        sensors.check(READINGS, output=tmp_path / "out.nc")
    given.to_netcdf(tmp_path / "in.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "in.nc").read_bytes()[:2000])
    with pytest.raises(InputError, match="cannot be read"):
        sensors.check(tmp_path / "cut.nc")
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(InputError, match="netcdf extra"):
        sensors.check(tmp_path / "in.nc")


@pytest.mark.filterwarnings("ignore:.*multiple fill values")
def test_the_files_own_flags_and_fill_values_survive(tmp_path):
    given, _ = LAYOUTS["orthogonal"]
    own = xr.full_like(given["humidity"], 4, np.int8).assign_attrs(flag_values=[1, 4])
    given = given.assign(
        humidity_qc=own, humidity=given["humidity"].assign_attrs(missing_value=-9.0)
    )
    given.to_netcdf(tmp_path / "in.nc", encoding={"humidity": {"_FillValue": -1.0}})
    sensors.check(tmp_path / "in.nc", output=tmp_path / "out.nc")
    flagged = xr.load_dataset(tmp_path / "out.nc")
    assert (flagged["humidity_qc"] == 4).all()
    assert (flagged["humidity_qc_qartod"] == 1).mean() > 0.99
