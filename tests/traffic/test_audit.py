import numpy as np
import polars as pl
import pytest

from reedbed import traffic
from reedbed._capture.records import Packets
from tests.capture import handmade
from tests.profiler.network import KINDS, START, packets_of, write_home, write_packets
from tests.traffic.test_sanitize import KEY_FILE

pytestmark = pytest.mark.compiled
CAMERA = KINDS["camera"].mac


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    path = tmp_path_factory.mktemp("audit") / "home.pcap"
    return write_home(path, ["camera", "plug", "lock"], hours=8)


@pytest.fixture(scope="module")
def persona(home):
    donor = write_home(home.with_name("donor.pcap"), ["speaker"], hours=8)
    return traffic.persona(donor).persona


@pytest.fixture
def audit(reedbed, home):
    def run(published, *options, status):
        arguments = [home, published, "--device", CAMERA, *options, "--json"]
        return reedbed("traffic", "audit", *arguments, status=status).json

    return run


def test_an_untouched_capture_fails(audit, home):
    summary = audit(home, status=3)
    assert summary["published_device"] == CAMERA
    assert {"identifiers", "header fingerprint", "packet times", "timers"} <= set(summary["leaks"])
    assert summary["verdict"].startswith("Do not publish")


def test_a_sanitised_capture_fails_on_all_but_its_identifiers(audit, home, tmp_path):
    traffic.sanitize(home, output=tmp_path / "clean.pcap")
    summary = audit(tmp_path / "clean.pcap", status=3)
    checks = {check["name"]: check for check in summary["checks"]}
    assert checks["identifiers"]["outcome"] == "pass"
    assert checks["packet times"]["value"] == checks["header fingerprint"]["value"] == 1
    assert "RTSP camera" in checks["service ports"]["finding"]


def test_laplace_noise_fails(audit, home, tmp_path):
    output = tmp_path / "noisy.pcap"
    traffic.disguise(home, personas=(), devices=CAMERA, method="laplace", output=output, seed=0)
    assert {"packet times", "snippet search"} <= set(audit(output, status=3)["leaks"])


@pytest.mark.parametrize("name", ["out.pcap", "out.csv"])
def test_the_default_passes_and_the_gaps_in_the_audit_are_named(
    audit, home, persona, tmp_path, name
):
    traffic.disguise(home, personas=persona, devices=CAMERA, output=tmp_path / name, seed=0)
    summary = audit(tmp_path / name, status=0)
    assert "informed auditor, activity" in summary["untested"]
    assert len(summary["references"]) == 2
    assert ("identifiers" in summary["untested"]) == name.endswith(".csv")


def test_the_disguised_device_is_found_among_sanitised_ones(audit, home, persona, tmp_path):
    output = tmp_path / "out.pcap"
    result = traffic.disguise(
        home, personas=persona, devices=CAMERA, keep_others=True, output=output
    )
    summary = audit(output, status=0)
    assert summary["published_device"] == result.devices[0].mac
    assert "other devices" in summary["cautions"]
    assert "leak" not in summary["verdict"]
    audit(output, "--strict", status=3)


def test_without_a_device_each_is_compared_with_every_published_one(home, persona, tmp_path):
    output = tmp_path / "out.pcap"
    traffic.disguise(home, personas=persona, devices=CAMERA, keep_others=True, output=output)
    by_device = traffic.audit(home, output).by_device
    leaking = {name for name, checks in by_device.items() if any(check.leak for check in checks)}
    assert leaking == {KINDS["plug"].mac, KINDS["lock"].mac}


def test_the_sources_model_in_any_other_host_is_a_leak(home, persona, tmp_path):
    (tmp_path / "out").mkdir()
    traffic.disguise(home, personas=persona, devices=CAMERA, output=tmp_path / "out/a.pcap")
    twin = write_home(tmp_path / "twin.pcap", ["camera"], hours=8, seed=5)
    traffic.sanitize(twin, output=tmp_path / "out/b.pcap")
    assert (
        "size patterns" in traffic.audit(home, tmp_path / "out", device=CAMERA).summary()["leaks"]
    )


@pytest.mark.parametrize(
    ("name", "content", "test", "status"),
    [
        ("b.pcap", lambda: handmade.pcap(handmade.home()), "payloads and metadata", 3),
        (f"cam_{CAMERA.replace(':', '-').upper()}.txt", bytes, "file names", 3),
        ("which-is-which.csv", bytes, "other files", 0),
    ],
)
def test_whatever_else_lies_in_the_folder_counts(
    audit, home, persona, tmp_path, name, content, test, status
):
    traffic.disguise(home, personas=persona, devices=CAMERA, output=tmp_path / "a.pcap", seed=0)
    (tmp_path / name).write_bytes(content())
    summary = audit(tmp_path, status=status)
    assert test in summary["leaks" if status else "cautions"]


def test_a_pseudonym_that_another_host_had_is_no_leak(tmp_path):
    count = 20_000
    packets = packets_of(KINDS["camera"], START + np.arange(count), np.full(count, 80))
    hosts = [(0x0A010000 + at).to_bytes(4) for at in range(count)]
    packets.rows["dst_ip"] = len(packets.addresses) + np.arange(count)
    crowd = write_packets(tmp_path / "a.pcap", Packets(packets.rows, packets.addresses + hosts))
    traffic.sanitize(crowd, output=tmp_path / "b.pcap", key=KEY_FILE)
    checks = traffic.audit(crowd, tmp_path / "b.pcap", device=CAMERA).checks
    (found,) = (check for check in checks if check.name == "identifiers")
    assert (found.outcome, "Chance explains" in found.finding) == ("pass", True)


def test_the_report_warns_and_shows_every_test(audit, home, tmp_path):
    summary = audit(home, "--report", tmp_path / "audit.html", status=3)
    html = (tmp_path / "audit.html").read_text()
    assert "Do not publish this report" in html
    assert all(check["name"] in html for check in summary["checks"])


def test_the_source_is_found_in_a_table_of_several_devices(home, tmp_path):
    tables = [
        traffic.packets(home, device=KINDS[kind].mac).table.select(
            "time", "size", "direction", device=pl.lit(name)
        )
        for kind, name in (("plug", "first"), ("camera", "second"))
    ]
    pl.concat(tables).write_csv(tmp_path / "both.csv")
    assert traffic.audit(home, tmp_path / "both.csv", device=CAMERA).published_device == "second"


def test_traces_too_short_for_any_test_are_not_passed(reedbed, tmp_path):
    trace = tmp_path / "short.csv"
    trace.write_text("time,size,direction\n1700000000,60,1\n1700000001,90,0\n")
    assert reedbed("traffic", "audit", trace, trace, status=4).stdout.startswith("Inconclusive")


def test_more_devices_than_can_be_compared_never_pass():
    rng = np.random.default_rng(0)

    def trace(name, packets, least):
        time, size = (
            np.sort(rng.uniform(0, 86400, packets)),
            least + rng.integers(500, size=packets),
        )
        return pl.DataFrame({"time": time, "size": size, "direction": 1, "device": name})

    source, others = trace("own", 1500, 900), [trace(f"other {n}", 1600, 60) for n in range(100)]
    assert traffic.audit(source, pl.concat([*others[:5], source])).leak
    assert not traffic.audit(source, pl.concat(others)).inconclusive
    crowded = traffic.audit(source, pl.concat([*others, source]))
    assert crowded.inconclusive
    assert "too many devices" in crowded.verdict
    assert traffic.audit(source, pl.concat([*others, source]), published_device="own").leak
