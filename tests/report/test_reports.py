"""Reports, as a real browser shows them."""

import polars as pl
import pytest

from reedbed import labels, sensors
from reedbed.report import write_report

pytestmark = pytest.mark.compiled
HOSTILE = "<a href=x>$x$</script>&lt;<img src=x onerror=alert(1)>"


def test_the_demos_report_opens_offline_with_every_chart_drawn(demo_folder, browse):
    page = browse(demo_folder.with_suffix(".html"))
    assert page.inner_text("h1").startswith("Simulated a building")
    assert page.locator("figure .js-plotly-plot").count() == page.locator("figure").count() > 5
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


@pytest.mark.parametrize("job", ["labels", "sensors", "traffic"])
def test_only_a_report_on_traffic_is_private(demo_folder, job):
    html = (demo_folder / f"results/{job}.html").read_text("utf-8")
    assert ("Do not publish this report" in html) == (job == "traffic")


def test_the_commands_report_names_flags(reedbed, demo_folder, tmp_path):
    arguments = (
        demo_folder / "home.pcap",
        demo_folder / "home.pcap",
        "--device",
        "02:00:00:00:00:01",
    )
    reedbed("traffic", "audit", *arguments, "--report", tmp_path / "audit.html", status=3)
    html = (tmp_path / "audit.html").read_text("utf-8").partition("<footer>")[0]
    assert "--reference" in html
    assert "`" not in html


def repair_with_hostile_names(folder):
    table = pl.read_csv(folder / "devices.csv").with_columns(
        pl.col("device").replace("plug", HOSTILE)
    )
    return labels.repair(table, label="device", ignore=["capture"])


def check_with_hostile_names(folder):
    readings = pl.read_csv(folder / "readings.csv")
    names = [(HOSTILE + readings[name]).alias(name) for name in ("area", "device", "kind")]
    return sensors.check(readings.with_columns(names))


@pytest.mark.parametrize("job", [repair_with_hostile_names, check_with_hostile_names])
def test_names_from_the_data_stay_text(demo_folder, tmp_path, browse, job):
    result = job(demo_folder)
    assert "<a href=x" not in result._repr_html_()
    assert "&lt;a href=x" in result._repr_html_()
    write_report(result, tmp_path / "report.html")
    page = browse(tmp_path / "report.html")
    assert HOSTILE in page.inner_text("body")
    assert HOSTILE[:25] in "".join(page.locator("svg text").all_text_contents())
    assert page.locator("img, a[href=x], svg a").count() == 0
