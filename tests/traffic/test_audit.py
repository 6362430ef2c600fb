import polars as pl
import pytest

from reedbed import traffic
from tests.profiler.network import KINDS, write_home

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
    assert "device classifier" in summary["untested"]
    assert ("identifiers" in summary["untested"]) == name.endswith(".csv")


def test_the_disguised_device_is_found_among_sanitised_ones(audit, home, persona, tmp_path):
    output = tmp_path / "out.pcap"
    result = traffic.disguise(
        home, personas=persona, devices=CAMERA, keep_others=True, output=output
    )
    summary = audit(output, status=0)
    assert summary["published_device"] == result.devices[0].mac
    assert "other devices" in summary["cautions"]


def test_without_a_device_the_candidates_are_listed(reedbed, home):
    assert CAMERA in reedbed("traffic", "audit", home, home, status=2).stderr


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
    assert "no test can run" in reedbed("traffic", "audit", trace, trace, status=2).stderr
