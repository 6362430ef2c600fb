"""Reports, as a real browser shows them."""

import base64
import os
import re
import subprocess
from xml.etree import ElementTree

import polars as pl
import pytest

from reedbed import labels, sensors
from reedbed.report import write_report

HOSTILE = "<img src=x onerror=alert(1)>$\\x$&"
QUIET_BROWSER = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The reports forbid scripts, so a page around them looks in.
INSPECTOR = """<iframe src="{report}" width="1000" height="800" onload="
  const page = this.contentDocument, images = [...page.images];
  document.body.textContent = ['FOUND', page.querySelector('h1').textContent, images.length,
    images.filter(image => image.naturalWidth > 0).length,
    page.documentElement.scrollWidth, 'END'].join('|')"></iframe>"""


def seen_in_browser(report, tmp_path):
    """The heading, the number of charts, how many of them could be drawn, and the page's width."""
    inspector = tmp_path / "inspector.html"
    inspector.write_text(INSPECTOR.format(report=report.as_uri()))
    options = [f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files"]
    command = ["chromium", *QUIET_BROWSER, *options, "--dump-dom", inspector.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    heading, *numbers = re.search(r"FOUND\|(.*)\|(\d+)\|(\d+)\|(\d+)\|END", dom).groups()
    return heading, *map(int, numbers)


@pytest.mark.needs("chromium")
def test_the_demos_report_opens_with_every_chart_drawn(demo_folder, tmp_path):
    heading, charts, drawn, width = seen_in_browser(demo_folder.with_suffix(".html"), tmp_path)
    assert heading.startswith("Simulated a building")
    assert drawn == charts > 8
    assert width <= 1000


@pytest.mark.parametrize("job", ["labels", "sensors", "traffic"])
def test_a_report_needs_no_network(demo_folder, job):
    html = (demo_folder / f"results/{job}.html").read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(\w+):?', html)) == {"data"}
    assert ("Do not publish this report" in html) == (job == "traffic")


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
def test_names_from_the_data_stay_text(demo_folder, tmp_path, job):
    result = job(demo_folder)
    write_report(result, tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    for page in (html, result._repr_html_()):
        assert "<img src=x" not in page
        assert "&lt;img src=x" in page
    charts = [
        ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall('base64,(.*?)"', html)
    ]
    assert any("<img src=x" in "".join(chart.itertext()) for chart in charts)
