import base64
import re
from xml.etree import ElementTree

import polars as pl
import pytest

from reedbed import sensors
from reedbed.report import write_report
from reedbed.sensors._batch.excerpts import POINTS_A_LINE
from tests.sensors.building import at, building, during, history_and_spoilt, spoil


def chart_texts(html):
    drawings = re.findall(r"svg\+xml;base64,([^\"]+)", html)
    return [set(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in drawings]


@pytest.mark.parametrize("method", ["auto", "area-context"])
def test_the_worst_episode_is_drawn_with_its_witnesses_and_names_stay_text(method, tmp_path):
    name = "<b>$x_1$</b>"
    history, later = (
        t.with_columns(pl.col("device").replace("east-1", name)) for t in history_and_spoilt()
    )
    checked = sensors.check(later, model=sensors.fit(history, method=method))
    write_report(checked, tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert checked.describe()[0] in html
    assert "<b>" not in html
    assert any({name, "east-0", "expected", "rejected"} <= text for text in chart_texts(html))
    assert ("Context over time" in html) == (method == "area-context")


def test_a_long_episode_is_thinned_but_keeps_a_lone_spike_beside_it():
    readings = spoil(building(9000, areas=["east"]), during("east-1", 4000, 5999), -100.0)
    readings = spoil(readings, during("east-1", 7001, 7001), 327.7)
    model = sensors.fit(readings.filter(pl.col("time") < at(2000)))
    own = sensors.check(readings, model=model).excerpts[0].own.points
    assert POINTS_A_LINE / 2 < len(own) <= POINTS_A_LINE + 1
    assert own["value"].max() == 327.7


def test_readings_with_nothing_to_show_still_get_a_page(tmp_path):
    write_report(sensors.check(building(2)), tmp_path / "report.html")
    assert "could be judged" in (tmp_path / "report.html").read_text()


def test_the_study_draws_each_sweep(tmp_path):
    write_report(sensors.study(building()), tmp_path / "study.html")
    words = set().union(*chart_texts((tmp_path / "study.html").read_text()))
    assert {"own-context", "window", "length", "blocks", "threshold"} <= words
