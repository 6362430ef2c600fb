from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polars as pl
import pytest

from reedbed import InputError, traffic
from reedbed._capture.census import take_census
from tests.capture import handmade


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home.pcap").write_bytes(handmade.pcap(handmade.home()))
    return tmp_path / "home.pcap"


def test_devices_are_listed_with_vendor_addresses_and_name(reedbed, home):
    camera, router, plug = reedbed("traffic", "devices", home, "--json").json["devices"]
    frames = [frame for frame in handmade.home() if handmade.mac(handmade.CAMERA) in frame[:12]]
    assert camera == {
        "mac": handmade.CAMERA,
        "vendor": "D-Link International",
        "addresses": [handmade.CAMERA_IP, handmade.CAMERA_IP6],
        "name": "nursery-cam",
        "router": False,
        "packets": len(frames),
        "sent": len(frames) - 4,
        "received": 4,
        "bytes": sum(map(len, frames)),
        "first": "2023-11-14T22:13:20.123456000+00:00",
        "last": "2023-11-14T22:13:20.151956000+00:00",
    }
    assert (router["router"], router["addresses"]) == (True, [])
    assert (plug["mac"], plug["name"]) == (handmade.PLUG, "kettle-plug")


def test_a_name_cannot_control_the_terminal(reedbed, home):
    home.write_bytes(handmade.pcap([handmade.dhcp_request("\x1b[2J[red]cam")]))
    assert "?[2J[red]cam" in reedbed("traffic", "devices", home).stdout


@pytest.mark.parametrize(
    "spelling",
    [
        "B0-C5-54-25-5B-0E",
        "b0c5.5425.5b0e",
        "b0c554255b0e",
        " b0:c5:54:25:5b:e",
        handmade.CAMERA_IP,
    ],
)
def test_a_device_is_found_by_any_spelling(home, spelling):
    assert str(take_census(home).choose(spelling)) == handmade.CAMERA


@pytest.mark.parametrize("spelling", [None, "camera", "02:00:00:00:00:09", "10.9.9.9"])
def test_a_missing_or_wrong_device_lists_the_candidates(home, spelling):
    with pytest.raises(InputError, match=f"{handmade.CAMERA} .nursery-cam.*{handmade.PLUG}"):
        take_census(home).choose(spelling)


def test_the_only_device_need_not_be_named(home):
    home.write_bytes(handmade.pcap(handmade.home()[3:6]))
    assert str(take_census(home).choose(None)) == handmade.CAMERA


@pytest.mark.parametrize(("link", "spelling"), [(101, handmade.CAMERA_IP), (113, handmade.CAMERA)])
def test_direction_on_links_without_both_macs(home, link, spelling):
    def frame(src, dst, mac):
        cooked = b"\0\0\0\1\0\6" + handmade.mac(mac) + b"\0\0\x08\0"
        return cooked * (link == 113) + handmade.ipv4(handmade.udp(), src=src, dst=dst)

    ends = [
        (handmade.CAMERA_IP, handmade.CLOUD_IP, handmade.CAMERA),
        (handmade.PLUG_IP, handmade.CLOUD_IP, handmade.PLUG),
        (handmade.CLOUD_IP, handmade.CAMERA_IP, handmade.ROUTER),
    ]
    home.write_bytes(handmade.pcap([frame(*end) for end in ends], link))
    assert traffic.packets(home, device=spelling).table["direction"].to_list() == [1, 0]


def test_packets_in_equal_rows_plus_skipped(reedbed, home):
    table = home.with_name("plug.csv")
    summary = reedbed(
        "traffic", "packets", home, "--device", handmade.PLUG, "-o", table, "--json"
    ).json
    assert summary["packets"] == len(handmade.home())
    assert summary["skipped"] == {"other_devices": len(handmade.home()) - 1}
    assert pl.read_csv(table).select("src_ip", "dst_port", "direction").rows() == [
        (handmade.PLUG_IP, 5353, 1)
    ]


def test_a_capture_with_no_packets_gives_the_columns(reedbed, home):
    home.write_bytes(handmade.pcap([]))
    reedbed("traffic", "packets", home, "-o", home.with_name("none.parquet"))
    assert pl.read_parquet(home.with_name("none.parquet")).columns[:2] == ["time", "size"]
    assert "0 devices" in reedbed("traffic", "devices", home).stdout


def test_many_captures_give_the_same_on_threads_and_in_other_processes(home, tmp_path):
    (tmp_path / "later.pcap").write_bytes(handmade.pcap(handmade.home()[:5]))
    rows = traffic.packets(tmp_path, jobs=1).table
    assert rows["capture"].rle().struct["len"].to_list() == [len(handmade.home()), 5]
    assert traffic.packets(tmp_path / "*.pcap", jobs=2).table.equals(rows)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert traffic.packets(tmp_path, jobs=pool).table.equals(rows)
        assert traffic.devices(tmp_path, jobs=pool).table.equals(traffic.devices(tmp_path).table)
