"""Reviewing labels in a real browser, and repairing again with the decisions."""

import csv

import numpy as np
import polars as pl
import pytest

from reedbed import labels
from reedbed.report import write_report
from tests.labels.tables import NAMES, devices

pytestmark = pytest.mark.compiled
AWKWARD = ['=1+1, "x"; y', "</script><img src=x onerror=alert(1)>", "-1", "Tür\n锁"]


def cards_of(page):
    return page.locator("#review article")


def rows_of(page):
    return cards_of(page).evaluate_all("cards => cards.map(card => Number(card.dataset.row))")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def download(page, path):
    with page.expect_download() as arriving:
        page.press("#download-verified", "Enter")
    arriving.value.save_as(path)
    with path.open(newline="", encoding="utf-8") as stream:
        return {int(line["row"]): line["label"] for line in csv.DictReader(stream)}


def report_on(table, tmp_path, **settings):
    result = labels.repair(table, **{"label": "device", **settings})
    write_report(result, tmp_path / "report.html")
    return tmp_path / "report.html"


def test_review_download_and_repair_again_twice(reedbed, tmp_path, browse):
    noisy = labels.poison(devices(600), label="device", rate=0.2)
    table = noisy.frame.with_columns(serial=pl.format("unit-{}", pl.int_range(1, 601)))
    (tmp_path / "in.csv").write_text(f"Exported by the lab\n\n{table.write_csv()}")
    verified = tmp_path / "verified.csv"

    def run(*options):
        files = tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--report", tmp_path / "out.html"
        reedbed("labels", "repair", *files, "--label", "device", "--force", *options)
        return pl.read_csv(tmp_path / "out.csv"), browse(tmp_path / "out.html")

    out, page = run()
    rows, cards = rows_of(page), cards_of(page)
    suspicion = out["device_suspicion"]
    assert [suspicion[row - 1] for row in rows] == sorted(suspicion, reverse=True)[:200]
    given, true = ([names[row - 1] for row in rows] for names in (noisy.labels, noisy.true))
    first = cards.first.inner_text()
    for words in (f"serial: unit-{rows[0]}\n", "Against its label", f"usual for {given[0]}"):
        assert words in first
    assert cards.first.locator(".similar").inner_text().count(f": {true[0]}") == 4
    assert page.is_disabled("#download-verified")

    press(page, "j c g j c k u j o p Enter c Control+c")
    other = next(name for name in NAMES if name not in (given[9], true[9]))
    cards.nth(8).get_by_role("button", name="Keep").click()
    cards.nth(9).get_by_label("Other class").select_option(label=other)
    decided = {0: true[0], 1: given[1], 4: "plug", 5: true[5], 8: given[8], 9: other}
    decided = {rows[at]: name for at, name in decided.items()}
    assert page.inner_text("#review [role=status]") == "6 of 200 verified here"
    assert download(page, verified) == decided

    out, page = run("--verified", verified)
    assert {row: out["device"][row - 1] for row in decided} == decided
    assert not set(rows_of(page)) & set(decided)
    press(page, "j g")
    newest = rows_of(page)[0]
    assert download(page, verified) == decided | {newest: noisy.labels[newest - 1]}


def test_a_held_key_verifies_one_row(tmp_path, browse):
    page = browse(report_on(devices(300), tmp_path))
    press(page, "j")
    for _ in range(5):
        page.keyboard.down("g")
    assert page.locator("#review .decided").count() == 1


def test_any_of_many_classes_can_be_picked(tmp_path, browse):
    table = devices(300).with_columns(device=pl.int_range(300) % 60)
    page = browse(report_on(table, tmp_path))
    press(page, "j o 5 9 Enter")
    assert download(page, tmp_path / "verified.csv") == {rows_of(page)[0]: "59"}


def test_awkward_names_stay_text_there_and_back(tmp_path, browse):
    table = devices(400).with_columns(pl.col("device").replace(NAMES.tolist(), AWKWARD))
    table = table.with_columns(pl.lit(AWKWARD[1]).alias(AWKWARD[1]))
    page = browse(report_on(table, tmp_path, ignore=[AWKWARD[1]]))
    assert f"{AWKWARD[1]}: {AWKWARD[1]}" in cards_of(page).first.inner_text()
    assert page.locator("img").count() == 0
    for at in range(4):
        cards_of(page).nth(at).locator("select").select_option(index=at + 1)
    cells = download(page, tmp_path / "verified.csv")
    assert set(cells.values()) == {f"'{AWKWARD[0]}", *AWKWARD[1:]}
    again = labels.repair(table, label="device", verified=tmp_path / "verified.csv")
    assert again.labels[np.array(rows_of(page)[:4]) - 1].tolist() == again.diagnosis.classes


def test_a_clean_table_has_rows_to_review_and_then_its_unlabelled_ones(tmp_path, browse):
    table = devices(400)
    blanked = table.with_columns(table["device"].clone().scatter(6, None))
    page = browse(report_on(blanked, tmp_path))
    assert page.inner_text("h1").startswith("Changed nothing")
    assert rows_of(page)[200:] == [7]
    cards_of(page).last.focus()
    press(page, "g c")
    assert page.evaluate("document.activeElement.id") == "download-verified"
    assert download(page, tmp_path / "verified.csv") == {7: table["device"][6]}


@pytest.mark.parametrize(
    ("columns", "verified", "cards"),
    [
        ({"x": [1], "device": ["a"]}, None, 1),
        ({"x": [1, 2, 3], "device": ["a", "a", "a"]}, [None, "kettle", None], 2),
        ({"device": ["a", "b", "a"]}, None, 3),
        ({"x": [1, 2], "device": ["a", "b"]}, ["b", "a"], 0),
        (
            {"x": [np.inf, None, -1e300, 0], "y": [[1]] * 4, "device": ["a", "b", None, "a"]},
            None,
            4,
        ),
    ],
)
def test_tiny_and_degenerate_tables_get_a_page(tmp_path, browse, columns, verified, cards):
    page = browse(report_on(pl.DataFrame(columns, strict=False), tmp_path, verified=verified))
    assert cards_of(page).count() == cards
    assert "undefined" not in page.inner_text("#review")
