"""Routers, devices in many captures, and accuracy against the truth. All traffic is simulated."""

import numpy as np
import polars as pl
import pytest

from reedbed import profiler, traffic
from reedbed._capture.addresses import parse_address
from reedbed._capture.records import Packets
from reedbed._core.errors import InputError
from reedbed.report._write_report import lay_out
from tests.profiler.network import (
    KINDS,
    ROUTER,
    names_of,
    packets_of,
    traffic_of,
    write_home,
    write_packets,
)

pytestmark = pytest.mark.compiled
KNOWN = ("camera", "plug", "lock")
CAMERA = KINDS["camera"]


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    return write_home(tmp_path_factory.mktemp("training") / "monday.pcap", KNOWN, hours=12)


def trained(capture, names, **recipe):
    table = traffic.features(capture, names=names, **recipe).table
    return profiler.train(table, label="device", repair=False).profiler


@pytest.fixture(scope="module")
def model(monday):
    return trained(monday, names_of(*KNOWN))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    return [write_home(folder / f"{day}.pcap", KINDS, seed=day) for day in (1, 2, 3)]


def answers(table):
    return dict(table.select("mac", "identified").iter_rows())


def camera_packets(seed=5):
    return packets_of(CAMERA, *traffic_of(CAMERA, 2, seed))


@pytest.mark.parametrize("per", ["window", "packet"])
def test_a_router_gets_no_devices_name_whatever_the_limit(monday, days, per):
    model = trained(monday, names_of(*KNOWN), per=per)
    for source in (days[0], traffic.features(days[0], per=per).table):
        named = answers(profiler.identify(source, model=model, unknown_above=np.inf).devices)
        assert [mac for mac in named if named[mac] == "router"] == [ROUTER]


def test_a_router_that_was_learnt_keeps_its_name(monday, tmp_path):
    trained(monday, names_of(*KNOWN) | {ROUTER: "hall gateway"}).save(tmp_path / "m.npz")
    later = write_home(tmp_path / "later.pcap", KNOWN, seed=4)
    found = profiler.identify(later, model=tmp_path / "m.npz")
    assert answers(found.devices)[ROUTER] == "hall gateway"


def test_a_router_is_one_even_in_a_capture_where_it_forwards_nothing(model, days, tmp_path):
    packets = camera_packets()
    packets.rows["ttl"] = 64
    quiet = write_packets(tmp_path / "quiet.pcap", packets)
    assert answers(profiler.identify(quiet, model=model).devices)[ROUTER] != "router"
    both = profiler.identify([quiet, days[0]], model=model).devices
    assert both.filter(mac=ROUTER)["identified"].to_list() == ["router"] * 2


def test_a_device_with_a_public_address_is_no_router(model, tmp_path):
    packets = camera_packets()
    addresses = [*packets.addresses[:3], parse_address("131.111.8.46"), packets.addresses[4]]
    capture = write_packets(tmp_path / "campus.pcap", Packets(packets.rows, addresses))
    found = profiler.identify(capture, model=model)
    assert answers(found.devices) == {CAMERA.mac: "camera", ROUTER: "router"}


def test_a_few_forged_packets_make_no_router(model, tmp_path):
    packets = camera_packets()
    forged = np.flatnonzero(packets["src_mac"] == 1)[:3]
    packets.rows["src_ip"][forged], packets.rows["ttl"][forged] = 4, 51
    found = profiler.identify(write_packets(tmp_path / "forged.pcap", packets), model=model)
    assert answers(found.devices)[CAMERA.mac] == "camera"


def test_a_device_in_many_captures_gets_one_verdict(model, days):
    found = profiler.identify(days, model=model)
    expected = {**names_of(*KNOWN), KINDS["speaker"].mac: "unknown", ROUTER: "router"}
    assert (len(found.devices), len(found.by_device)) == (15, 5)
    assert answers(found.by_device) == expected
    assert found.by_device["rows"].sum() == found.devices["rows"].sum()
    assert found.describe()[0].startswith("Named 3 of 5 devices; 1 resembled nothing")


def test_captures_that_disagree_are_counted(model, days):
    table = traffic.features(days, names=names_of("camera", "lock")).table
    in_last = pl.col("capture") == str(days[-1])
    table = table.filter(in_last == (pl.col("device") == "lock")).with_columns(mac=pl.lit("m"))
    row = profiler.identify(table, model=model).by_device.row(0, named=True)
    assert (row["identified"], row["captures"], row["agreeing"]) == ("camera", 3, 2)


def test_the_command_writes_one_row_a_device(reedbed, model, days, tmp_path):
    model.save(tmp_path / "m.npz")
    options = ["--model", tmp_path / "m.npz", "--per", "device", "-o", tmp_path / "who.csv"]
    summary = reedbed("profiler", "identify", *days, *options, "--json").json
    assert pl.read_csv(tmp_path / "who.csv").to_dicts() == summary["by_device"]
    assert summary["judged"] == 5


@pytest.fixture(scope="module")
def labelled(days):
    """The lock is mislabelled as a plug, the camera is spelt otherwise, and the plug is blank."""
    table = traffic.features(days, names=names_of(*KINDS)).table
    return table.with_columns(
        pl.col("device").replace({"lock": "plug", "camera": " Camera", "plug": None})
    )


@pytest.mark.parametrize(("per", "count"), [("capture", 3), ("device", 1)])
def test_the_truth_gives_accuracy_and_confusion(model, labelled, per, count):
    found = profiler.identify(labelled, model=model, truth="device", per=per)
    assert found.confusion.rows() == [
        ("camera", "camera", count, True, True),
        ("plug", "lock", count, True, False),
        ("speaker", "unknown", count, False, True),
    ]
    assert found.accuracy == pytest.approx(2 / 3)
    assert (found.summary()["known_named"], found.summary()["strangers_unknown"]) == (0.5, 1)
    assert found.devices["device"].null_count() == count


def test_a_stranger_with_a_name_is_a_mistake(model, labelled):
    found = profiler.identify(labelled, model=model, truth="device", unknown_above=np.inf)
    assert found.summary()["strangers_unknown"] == 0


def test_rows_are_compared_one_by_one(model, labelled):
    rows = labelled.drop("mac")
    found = profiler.identify(rows, model=model, truth="device")
    assert found.confusion["count"].sum() == rows["device"].count()
    assert found.table.columns[:-4] == rows.columns


def test_the_command_and_the_report_show_the_matrix(reedbed, model, labelled, tmp_path):
    model.save(tmp_path / "m.npz")
    labelled.write_csv(tmp_path / "t.csv")
    options = ["--model", tmp_path / "m.npz", "--truth", "device", "--report", tmp_path / "r.html"]
    printed = reedbed("profiler", "identify", tmp_path / "t.csv", *options).stdout
    lines = [line.split() for line in printed.splitlines()]
    heading = lines.index(["truth", "camera", "lock", "unknown"])
    assert lines[heading + 2] == ["plug", "0", "3", "0"]
    page = lay_out(profiler.identify(labelled, model=model, truth="device"))
    figure = page.sections[0].blocks[0].figure
    assert figure["layout"]["yaxis"]["ticktext"] == ["camera", "lock", "plug", "unknown"]
    assert figure["data"][0]["z"] == [[1, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]


def test_options_that_cannot_apply_are_refused(model, days, labelled):
    with pytest.raises(InputError, match="a capture has none"):
        profiler.identify(days, model=model, truth="device")
    with pytest.raises(InputError, match="kind"):
        profiler.identify(labelled, model=model, truth="kind")
    with pytest.raises(InputError, match="`group`"):
        profiler.identify(labelled.drop("mac"), model=model, per="device")
    with pytest.raises(InputError, match="`per`"):
        profiler.identify(labelled, model=model, per="mac")
