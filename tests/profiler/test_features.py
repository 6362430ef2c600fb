import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import traffic
from reedbed._capture.records import Packets
from reedbed._core.errors import InputError
from tests.profiler.network import (
    KINDS,
    ROUTER,
    START,
    names_of,
    packets_of,
    traffic_of,
    write_home,
    write_packets,
)

CAMERA = KINDS["camera"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return write_home(tmp_path_factory.mktemp("home") / "home.pcap", ["camera", "plug", "lock"])


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    """Longer than two of the reader's chunks, with the camera's truth."""
    time, tokens = traffic_of(CAMERA, 170, seed=1)
    path = tmp_path_factory.mktemp("long") / "long.pcap"
    return write_packets(path, packets_of(CAMERA, time, tokens)), time, tokens


def plainly(time, tokens):
    sent, received = sorted(tokens[tokens > 0]), sorted(-tokens[tokens < 0])
    gaps = np.log10(np.diff(time) + 1e-6)
    return {
        "packets": len(tokens),
        "sent_share": len(sent) / len(tokens),
        "sent_size_min": min(sent, default=0),
        "sent_size_mean": np.mean(sent or 0),
        "sent_size_distinct": len(set(sent)),
        "received_size_median": received[(len(received) - 1) // 2] if received else 0,
        "received_size_std": np.std(received or 0),
        "log_gap_max": max(gaps, default=0),
    }


def assert_described(row, time, tokens):
    expected = plainly(time, tokens)
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("window", [7, 30])
@pytest.mark.compiled
def test_windows_match_their_definition_across_chunks(long_recording, window):
    path, time, tokens = long_recording
    table = traffic.features(path, names=names_of("camera"), window=window).table
    assert table["packets"].sum() == len(tokens) > 70_000
    for number in [*range(0, len(table), 97), len(table) - 1]:
        rows = slice(number * window, (number + 1) * window)
        assert_described(table.row(number, named=True), time[rows], tokens[rows])


@pytest.mark.compiled
def test_packet_rows_have_rolling_statistics_across_chunks(long_recording):
    path, time, tokens = long_recording
    table = traffic.features(path, names=names_of("camera"), per="packet", window=10).table
    assert table["size"].to_list() == abs(tokens).tolist()
    assert table["direction"].to_list() == (tokens > 0).tolist()
    assert table["gap"].to_numpy()[1:] == pytest.approx(np.diff(time), abs=2e-6)
    for last in [*range(12), *range(32_760, 32_790), len(tokens) - 1]:
        rows = slice(max(last - 9, 0), last + 1)
        assert_described(table.row(last, named=True), time[rows], tokens[rows])


def test_header_fields_are_those_that_the_device_sent(home):
    table = traffic.features(home, names=names_of("plug")).table
    habits = table.select("ttl_min", "ttl_max", "tcp_window_max", "service_port_min", "mqtt_share")
    assert habits.unique().rows() == [(255, 255, 25500, 8883, 1.0)]


def test_no_feature_depends_on_an_identifier(home, tmp_path):
    traffic.sanitize(home, output=tmp_path / "clean.pcap")
    before, after = (traffic.features(path) for path in (home, tmp_path / "clean.pcap"))
    assert set(before.table["mac"]).isdisjoint(after.table["mac"])
    columns = before.columns
    assert_frame_equal(before.table[columns], after.table[columns], abs_tol=0.02)


def test_without_names_every_host_has_rows(home):
    result = traffic.features(home)
    assert set(result.table["mac"]) == {ROUTER, *names_of("camera", "plug", "lock")}
    assert result.packets_used == result.packets


def test_names_label_rows_and_the_rest_is_counted(reedbed, home, tmp_path):
    names = tmp_path / "names.csv"
    names.write_text("MAC;Device\n02-11-22-33-44-01;camera\n0211.2233.4404;speaker\n")
    summary = reedbed(
        "traffic", "features", home, "--names", names, "-o", tmp_path / "f.csv", "--json"
    ).json
    table = pl.read_csv(tmp_path / "f.csv")
    assert set(table["device"]) == {"camera"}
    assert summary["absent"] == ["speaker"]
    assert summary["packets_used"] == table["packets"].sum()
    assert summary["packets"] == summary["packets_used"] + sum(summary["packets_skipped"].values())


@pytest.mark.compiled
def test_many_captures_give_the_same_table_on_any_number_of_threads(home, long_recording, tmp_path):
    captures = [long_recording[0], home]
    expected = pl.concat(traffic.features(path, window=5, jobs=1).table for path in captures)
    traffic.features(captures, output=tmp_path / "both.parquet", window=5, jobs=2)
    assert_frame_equal(pl.read_parquet(tmp_path / "both.parquet"), expected)
    assert [path.name for path in tmp_path.iterdir()] == ["both.parquet"]


@pytest.mark.compiled
def test_a_flood_of_forged_addresses_loses_no_packet(tmp_path):
    count = 200_000
    packets = packets_of(CAMERA, START + np.arange(count) / 1000, np.full(count, 60))
    forged = [b"\x02\x99" + number.to_bytes(4) for number in range(20_000)]
    packets.rows["src_mac"] = len(packets.addresses) + np.arange(count) % len(forged)
    path = write_packets(tmp_path / "flood.pcap", Packets(packets.rows, packets.addresses + forged))
    assert traffic.features(path).table["packets"].sum() == 2 * count


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("MAC Address,Device Name", "{mac},{name}"),
        ("Hostname;IP;HW addr;Lease", "{name};192.0.2.1;{mac};12h"),
        ("List Of Devices,Adresse", "{name},{mac}"),
        ("IPv4,Address,Vendor,Label", "192.0.2.1,{mac},Acme,{name}"),
        ("", "{mac},{name}"),
    ],
)
def test_names_may_have_any_usual_headings(home, tmp_path, top, row):
    rows = [row.format(mac=mac, name=name) for mac, name in names_of("camera", "plug").items()]
    (tmp_path / "names.csv").write_text("\n".join([top, *rows]))
    found = traffic.features(home, names=tmp_path / "names.csv").rows_by_device
    assert set(found) == {"camera", "plug"}


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        ({"kitchen": "camera"}, "neither a MAC nor an IP"),
        ({"02:11:22:33:44:01": "camera", "021122334401": "plug"}, "named both"),
        (pl.DataFrame({"mac": ["021122334401"], "a": ["x"], "b": ["y"]}), 'Call one of "a"'),
        ({"02:99:99:99:99:99": "ghost"}, "no packet belongs to a named device"),
    ],
)
def test_bad_names_are_refused_and_leave_no_file(home, tmp_path, names, complaint):
    with pytest.raises(InputError, match=complaint):
        traffic.features(home, names=names, output=tmp_path / "f.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sample", ["link-sll1", "link-sll2", "link-raw-ip", "link-null"])
def test_links_without_ethernet_give_rows(data, sample):
    result = traffic.features(next((data / "capture-formats").glob(f"{sample}.*")))
    assert result.rows > 0
    assert result.packets_used > result.packets / 2


@pytest.mark.compiled
def test_sizes_are_those_on_the_wire(data):
    names = {"f4:b8:5e:ff:2b:1b": "camera"}
    table = traffic.features(data / "captures/fit/blink-cam-01", names=names, per="packet").table
    assert table["size"].sum() == pl.read_csv(data / "traces/week/blink1.csv")["size"].sum()
