"""The commands on captures, with simulated devices whose packets have payloads and names."""

import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from reedbed import traffic
from reedbed._capture.addresses import parse_address
from reedbed._capture.records import Packets, blank_rows
from reedbed._simulate.home_network import DEVICES, DONOR, ROUTER, simulate_capture
from reedbed.traffic._leaks.search import collect_identifiers, search_capture
from reedbed.traffic._traces.recording import read_recording
from tests.capture.files import read_packets, write_packets

pytestmark = pytest.mark.compiled
CAMERA, PLUG, LOCK = (device.host for device in DEVICES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("captures"), np.random.default_rng(0)
    (folder / "home.pcap").write_bytes(simulate_capture(DEVICES, rng))
    (folder / "donor.pcap").write_bytes(simulate_capture([DONOR], rng))
    traffic.persona(folder / "donor.pcap", output=folder / "speaker.npz")
    return folder


@pytest.fixture
def run(reedbed, folder, tmp_path):
    def disguise(*options, source=folder / "home.pcap", output="out.pcap"):
        pair = "--device", CAMERA.mac, "--as", folder / "speaker.npz"
        words = source, *pair, "-o", tmp_path / output, "--json", *options
        return reedbed("traffic", "disguise", *words).json

    return disguise


def packets_of(path, mac):
    return read_recording(path, device=mac).trace


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_a_persona_holds_no_identifier_of_its_donor(folder):
    stored, real = unpacked(folder / "speaker.npz"), collect_identifiers(folder / "donor.pcap")
    assert real.names
    assert not any(item in stored for item in (*real.addresses, *map(str.encode, real.names)))


@pytest.mark.parametrize("output", ["out.pcap", "out.pcapng.gz"])
def test_the_output_holds_the_disguised_device_alone(run, folder, tmp_path, output):
    summary = run(output=output)
    home, (device,) = folder / "home.pcap", summary["devices"]
    result = packets_of(tmp_path / output, device["mac"])
    assert len(result) == len(read_packets(tmp_path / output)) == summary["packets"]
    assert set(result.size) <= set(read_packets(folder / "donor.pcap")["size"])
    assert summary["left_out"] == len(read_packets(home)) - len(packets_of(home, CAMERA.mac))
    assert not search_capture(tmp_path / output, collect_identifiers([home, folder / "donor.pcap"]))


def test_the_period_is_the_whole_captures(folder):
    home = folder / "home.pcap"
    result = traffic.disguise(
        home, devices=LOCK.mac, personas=folder / "speaker.npz", keep_time=True
    )
    times, published = read_packets(home)["time"] / 1e9, result.devices[0].published
    assert (published.start, published.end) == (times.min(), times.max())


def test_several_devices_in_one_pass_with_the_others_kept(run, folder, tmp_path):
    summary = run("--device", LOCK.mac, "--as", folder / "speaker.npz", "--keep-others")
    home, out = folder / "home.pcap", tmp_path / "out.pcap"
    written, plug = read_packets(out), packets_of(home, PLUG.mac)
    assert (summary["others_kept"], summary["left_out"]) == (len(plug), 0)
    assert len(written) == summary["packets"]
    assert np.diff(written["time"]).min() >= 0
    for device in summary["devices"]:
        result = packets_of(out, device["mac"])
        assert len(result) == device["packets"]
        assert result.time[0] - result.start < 100  # All share one shifted clock.
    assert not search_capture(out, collect_identifiers(home))


def test_frames_about_the_device_go_too(run, folder, tmp_path):
    home = read_packets(folder / "home.pcap")
    hosts = ROUTER.mac, "ff:ff:ff:ff:ff:ff", ROUTER.ip, CAMERA.ip, PLUG.ip
    asking = blank_rows(2)
    asking["time"], asking["size"], asking["arp_operation"] = home["time"][-1], 60, 1
    asking["src_mac"] = asking["arp_src_mac"] = 1
    asking["dst_mac"], asking["src_ip"], asking["dst_ip"] = 2, 3, [4, 5]
    asked = Packets.join([home, Packets(asking, [b"", *map(parse_address, hosts)])])
    write_packets(tmp_path / "asked.pcap", asked)
    assert run("--keep-others", source=tmp_path / "asked.pcap")["left_out"] == 1
    assert np.count_nonzero(read_packets(tmp_path / "out.pcap")["arp_operation"]) == 1


def test_other_hosts_keep_their_packet_labels(run, folder, tmp_path):
    home = read_packets(folder / "home.pcap")
    from_plug = home.holds("src_mac", parse_address(PLUG.mac))
    pl.DataFrame({"label": np.where(from_plug, "scan", "benign")}).write_csv(tmp_path / "in.csv")
    run("--keep-others", "--labels", tmp_path / "in.csv")
    marked = (pl.read_csv(tmp_path / "out.labels.csv")["label"] == "scan").to_numpy()
    sizes = read_packets(tmp_path / "out.pcap")["size"]
    assert np.array_equal(sizes[marked], home["size"][from_plug])


def test_several_devices_share_a_table_and_keep_their_own_events(run, folder, tmp_path):
    noon = read_packets(folder / "home.pcap")["time"].mean() / 1e9
    events = {"time": noon + np.arange(3), "event": ["a", "b", "c"]}
    macs = [LOCK.mac.replace(":", "-"), PLUG.mac, CAMERA.mac]
    pl.DataFrame(events | {"device": macs}).write_csv(tmp_path / "in.csv")
    pair = "--device", LOCK.mac, "--as", folder / "speaker.npz"
    summary = run(*pair, "--labels", tmp_path / "in.csv", output="out.csv")
    assert len(packets_of(tmp_path / "out.csv", "2")) == summary["devices"][1]["packets"]
    carried = pl.read_csv(tmp_path / "out.labels.csv")
    assert carried.select("event", "device").rows() == [("a", 2), ("c", 1)]


def test_without_a_device_the_candidates_are_listed(reedbed, folder, tmp_path):
    words = folder / "home.pcap", "--as", folder / "speaker.npz", "-o", tmp_path / "out.pcap"
    assert CAMERA.mac in reedbed("traffic", "disguise", *words, status=2).stderr


@pytest.mark.needs("tshark")
def test_a_real_camera_as_a_real_lock_is_valid_and_holds_nothing_of_either(data, tmp_path):
    camera, lock = (data / "captures/fit" / name for name in ("blink-cam-01", "schlage-lock-01"))
    out = tmp_path / "out.pcap"
    traffic.disguise(camera, personas=traffic.persona(lock).persona, output=out)
    assert not subprocess.check_output(["tshark", "-n", "-r", out, "-Y", "_ws.malformed"])
    assert not search_capture(out, collect_identifiers([camera, lock]))


def test_a_housemate_is_no_donor(reedbed, folder, tmp_path):
    plug = traffic.persona(folder / "home.pcap", device=PLUG.mac, output=tmp_path / "plug.npz")
    words = "--device", CAMERA.mac, "--as", plug.output, "-o", tmp_path / "out.pcap"
    assert PLUG.mac in reedbed("traffic", "disguise", folder / "home.pcap", *words, status=3).stderr
    assert not (tmp_path / "out.pcap").exists()


def test_a_twin_is_not_kept_among_the_others(tmp_path):
    twin = replace(DEVICES[0], host=replace(CAMERA, mac="02:00:00:00:00:09", ip="192.168.1.29"))
    home = tmp_path / "home.pcap"
    home.write_bytes(simulate_capture([DEVICES[0], twin], np.random.default_rng(0)))
    with pytest.raises(traffic.RecognisableError, match=twin.host.mac):
        traffic.disguise(home, devices=CAMERA.mac, keep_others=True, output=tmp_path / "out.pcap")


def test_the_far_side_of_nat_is_not_kept_among_the_others(run, folder, tmp_path):
    inside = read_packets(folder / "home.pcap")
    outside = inside.take(inside["dst_port"] != 53)
    hidden = {
        parse_address(host.ip): parse_address("198.51.100.7") for host in (CAMERA, PLUG, LOCK)
    }
    hidden |= {
        parse_address(host.mac): parse_address("02:00:00:00:01:01") for host in (CAMERA, PLUG, LOCK)
    }
    hidden[parse_address(ROUTER.mac)] = parse_address("02:00:00:00:01:02")
    outside = Packets(
        outside.rows[outside["src_port"] != 53], [hidden.get(a, a) for a in outside.addresses]
    )
    both = Packets.join([inside, outside])
    path = write_packets(tmp_path / "both.pcap", both.take(np.argsort(both["time"], kind="stable")))
    kept = run("--keep-others", source=path)["others_kept"]
    others = sum(len(packets_of(folder / "home.pcap", host.mac)) for host in (PLUG, LOCK))
    assert kept == 2 * others - 4
