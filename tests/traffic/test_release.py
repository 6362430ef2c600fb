"""Publishing a whole simulated home."""

import hashlib
from shutil import copy

import numpy as np
import pytest

from reedbed import InputError, traffic
from reedbed._simulate.home_network import DAY, DEVICES, START, simulate_capture
from reedbed.traffic._checks.patterns import check_patterns
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import devices_in
from tests.capture import handmade
from tests.capture.files import read_packets, write_packets
from tests.traffic.test_sanitize import KEY_FILE

pytestmark = pytest.mark.compiled
CAMERA, PLUG, LOCK = (device.host.mac for device in DEVICES)
SHIFT = Key.load(KEY_FILE).clock_shift / 1e9


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "home.pcap"
    path.write_bytes(simulate_capture(DEVICES, np.random.default_rng(0)))
    return path


@pytest.fixture(scope="module")
def released(home):
    return traffic.release(home, output=home.with_name("public"), key=copy(KEY_FILE, home.parent))


@pytest.fixture
def key(tmp_path_factory):
    """Of the test's own, since a release writes beside it."""
    return copy(KEY_FILE, tmp_path_factory.mktemp("key"))


def published(result):
    traces = {own.name: own.trace for own in devices_in(list(result.files[:-1]), None)}
    pairs = result.devices.drop_nulls("published_mac").select("mac", "published_mac").rows()
    assert len(traces) == len(pairs)
    return {mac: traces[new] for mac, new in pairs}


def test_every_device_is_released_and_a_separate_audit_agrees(reedbed, home, released):
    assert set(published(released)) == {CAMERA, PLUG, LOCK}
    assert sorted(released.output.iterdir()) == sorted(released.files)
    summary = reedbed("traffic", "audit", home, released.output, "--strict", "--json").json
    assert summary["verdict"].startswith("No leak")


def test_the_datasheet_has_the_hashes_and_nothing_private(released):
    *captures, datasheet = released.files
    text = datasheet.read_text("utf-8")
    assert "**generated** traffic of 3 devices" in text
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in text for path in captures)
    assert not any(word in text for word in (CAMERA, "camera", "home", "2025", "secret.key"))


@pytest.mark.needs("tshark")
def test_tshark_finds_look_ups_and_sound_connections(released):
    fields = "_ws.malformed", "tcp.analysis.lost_segment", "tcp.analysis.retransmission"
    seen = handmade.tshark(released.files[0], *fields, "udp.dstport", "tcp.flags")
    assert not any(packet[field] for packet in seen for field in fields)
    assert {"53", "0x0002"} <= {cell for packet in seen for cell in packet.values()}


def test_the_same_period_gives_the_same_bytes_and_a_private_report(
    reedbed, home, released, tmp_path, key
):
    words = "--key", key, "-o", tmp_path / "again", "--report", tmp_path / "signoff.html"
    reedbed("traffic", "release", home, *words)
    assert all(
        path.read_bytes() == (tmp_path / "again" / path.name).read_bytes()
        for path in released.files
    )
    report = (tmp_path / "signoff.html").read_text("utf-8")
    assert all(word in report for word in ("Do not publish", CAMERA, released.digests[str(home)]))


def test_devices_and_hours_are_left_out_and_the_rest_stay_themselves(home, released, tmp_path, key):
    hours = START + 0.3 * DAY, START + 0.5 * DAY
    result = traffic.release(home, output=tmp_path / "b", key=key, leave_out=[PLUG], skip=[hours])
    whole, part = published(released), published(result)
    assert set(part) == {CAMERA, LOCK}
    assert set(result.devices["published_mac"].drop_nulls()) < set(
        released.devices["published_mac"]
    )
    for mac, trace in part.items():
        assert check_patterns(whole[mac], trace).leak
        assert not len(trace.between(hours[0] + SHIFT, hours[1] + SHIFT))


@pytest.mark.parametrize("later", [{}, {"start": START + 0.1 * DAY, "end": START + 0.6 * DAY}])
def test_hours_that_were_released_are_never_disguised_anew(home, tmp_path, key, later):
    first = traffic.release(home, output=tmp_path / "a", key=key, end=START + 0.8 * DAY)
    second = traffic.release(home, output=tmp_path / "b", key=key, **later)
    both = START + SHIFT + DAY * np.array([0.11, 0.59] if later else [0.01, 0.79])
    for mac, trace in published(first).items():
        before, after = trace.between(*both), published(second)[mac].between(*both)
        assert len(before) > 10
        np.testing.assert_allclose(after.time, before.time, rtol=0, atol=1e-3)
        assert after.size.tolist() == before.size.tolist()
    end = max(trace.time[-1] for trace in published(second).values()) - SHIFT
    assert end == pytest.approx(later.get("end", START + DAY), abs=600)


def test_days_of_another_release_are_not_left_in_the_folder(home, tmp_path, key):
    (tmp_path / "2001-02-03.pcap").touch()
    with pytest.raises(InputError, match=r"2001-02-03.*earlier release"):
        traffic.release(home, output=tmp_path, key=key, force=True)


def test_gaps_stay_gaps_and_a_stray_packet_adds_no_time(home, tmp_path, key):
    packets = read_packets(home)
    packets.rows["time"][0] -= 30 * int(DAY) * 10**9
    hour = (packets["time"] / 1e9 - START) / 3600
    (tmp_path / "in").mkdir()
    for name, rows in (("a.pcap", hour < 8), ("b.pcap", hour > 8.5)):
        write_packets(tmp_path / "in" / name, packets.take(rows))
    result = traffic.release(tmp_path / "in", output=tmp_path / "out", key=key)
    assert result.seconds == pytest.approx(23.5 * 3600, abs=200)
    gap = START + SHIFT + 3600 * np.array([8, 8.5])
    assert not len(published(result)[CAMERA].between(*gap))


def test_nothing_is_written_if_the_audit_finds_a_leak(reedbed, home, tmp_path, monkeypatch):
    plug = traffic.persona(home, device=PLUG).persona
    monkeypatch.setattr("reedbed.traffic._release.invented", lambda *_: plug)
    words = home, "--key", tmp_path / "new.key", "-o", tmp_path / "out", "--json"
    summary = reedbed("traffic", "release", *words, status=3).json
    assert {row["mac"] for row in summary["devices"] if row["outcome"] == "leak"} >= {PLUG}
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_written_if_the_audit_cannot_decide(reedbed, home, tmp_path, key):
    thin = write_packets(tmp_path / "thin.pcap", read_packets(home).take(np.arange(0, 280, 40)))
    words = thin, "--key", key, "-o", tmp_path / "out"
    assert "Inconclusive" in reedbed("traffic", "release", *words, status=4).stdout
    assert list(tmp_path.iterdir()) == [thin]


def test_a_housemate_is_no_persona_and_the_key_stays_outside(home, tmp_path, key):
    plug = traffic.persona(home, device=PLUG).persona
    with pytest.raises(traffic.RecognisableError, match=PLUG):
        traffic.release(home, output=tmp_path / "out", key=key, personas=[plug])
    with pytest.raises(InputError, match="would be published"):
        traffic.release(home, output=tmp_path, key=tmp_path / "secret.key")


def test_a_real_home(data, tmp_path, key):
    result = traffic.release(data / "captures/home", output=tmp_path / "out", key=key)
    assert result.devices["outcome"].to_list() == ["pass"] * 15
    assert result.files
