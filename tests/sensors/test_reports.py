"""The report as a place to work in."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from reedbed import sensors
from reedbed.report import write_report
from tests.sensors.building import at, building, during, history_and_spoilt, spoil

pytestmark = pytest.mark.compiled


def chart_of(page, title):
    card = page.locator("article", has=page.locator("h3", has_text=title))
    card.scroll_into_view_if_needed()
    card.locator(".nsewdrag").wait_for()
    return card


def download(page, path):
    with page.expect_download() as arriving:
        page.click("#download")
    arriving.value.save_as(path)


@pytest.mark.parametrize("method", ["auto", "area-context"])
def test_the_worst_series_comes_first_with_its_neighbours(method, tmp_path, browse):
    history, later = history_and_spoilt()
    checked = sensors.check(later, model=sensors.fit(history, method=method))
    write_report(checked, tmp_path / "report.html")
    page = browse(tmp_path / "report.html")
    assert page.inner_text("h1") == checked.describe()[0]
    titles = page.locator("article h3").all_inner_texts()
    lost = checked.episodes.group_by("area", "device", "kind").agg(pl.sum("readings"))
    assert (len(titles), titles[0]) == (12, " · ".join(lost.sort("readings").row(-1)[:3]))
    legend = chart_of(page, "east-1 · temperature").locator(".legendtext").all_text_contents()
    assert {"east-0", "credible", "expected", "rejected"} <= set(legend)
    assert ("Context over time" in page.inner_text("body")) == (method == "area-context")
    bar = page.locator("figure .bars path").first
    assert bar.evaluate("bar => bar.style.fill") == "rgb(194, 80, 46)"


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_mark_download_and_check_again(reedbed, tmp_path, browse, zone):
    name = '=east, "1"'
    readings = spoil(building(areas=["east"]), during("east-1", 900, 959), pl.col("value") + 6)
    readings = readings.with_columns(
        pl.col("device").replace("east-1", name), pl.col("time").dt.replace_time_zone("UTC")
    ).with_columns(pl.col("time").dt.convert_time_zone(zone or "UTC").dt.replace_time_zone(zone))
    readings.write_parquet(tmp_path / "in.parquet")
    (tmp_path / "notes.csv").write_text("device,kind,note\neast-0,humidity,ignore\n")

    def check():
        outputs = "-o", tmp_path / "out.parquet", "--report", tmp_path / "report.html", "--force"
        reedbed(
            "sensors", "check", tmp_path / "in.parquet", "--notes", tmp_path / "notes.csv", *outputs
        )
        return pl.read_parquet(tmp_path / "out.parquet")

    alarms = check().filter(device=name, credible=False)
    assert len(alarms) == 60
    page = browse(tmp_path / "report.html")
    chart_of(page, f"{name} · temperature").locator("tr [data-note=good]").click()

    card = chart_of(page, "east-2 · humidity")
    box = card.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=5)
    whole = card.locator("input").first.input_value()
    page.mouse.up()
    page.wait_for_function(
        "([input, old]) => input.value !== old",
        arg=[card.locator("input").first.element_handle(), whole],
    )
    card.locator(".span [data-note=bad]").click()
    card.locator("input").first.fill("soon")
    card.locator(".span [data-note=maintenance]").click()
    assert page.inner_text("#notes summary") == "3 notes"
    download(page, tmp_path / "notes.csv")

    assert '"=east' not in (tmp_path / "notes.csv").read_text()
    verdicts = check()
    assert verdicts.filter(reason="noted good")["time"].equals(alarms["time"])
    assert len(verdicts.filter(reason="noted ignore")) == 1200
    bad = verdicts.filter(reason="noted bad", device="east-2", kind="humidity")["time"]
    first = verdicts["time"].min()
    ticks = [(time - first) / (at(1) - at(0)) for time in (bad.min(), bad.max())]
    assert ticks == pytest.approx([300, 600], abs=5)


def test_a_year_of_a_hundred_series_stays_small_and_keeps_its_spikes(tmp_path):
    rng, size = np.random.default_rng(0), 365 * 48
    values = rng.normal(size=(size, 100)).round(2)
    values[::5] = 9999  # Rejected readings are the dearest to draw.
    values[5001, 7] = -50
    time = pl.datetime_range(at(0), at(0) + timedelta(days=365), "30m", closed="left", eager=True)
    checked = sensors.check(pl.DataFrame(values).with_columns(time=time))
    own = checked.overview.filter(kind="column_7")
    assert len(own) < size / 2
    assert own["value"].min() == -50
    write_report(checked, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 15e6
    assert "The worst" not in (tmp_path / "report.html").read_text("utf-8").partition("<footer>")[0]


def test_readings_with_nothing_to_show_still_get_a_page(tmp_path, browse):
    write_report(sensors.check(building(2)), tmp_path / "report.html")
    assert "could be judged" in browse(tmp_path / "report.html").inner_text("h1")


def test_the_study_draws_each_sweep(tmp_path, browse):
    write_report(sensors.study(building()), tmp_path / "study.html")
    words = set(browse(tmp_path / "study.html").locator("svg text").all_text_contents())
    assert {"own-context", "window", "length", "blocks", "threshold"} <= words
