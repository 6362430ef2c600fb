"""Tables as people save them give the same cells and numbers as clean ones."""

import csv
import gzip
import io
import random
import zipfile
from datetime import time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from reedbed import InputError
from reedbed._io.formats import text
from reedbed._io.read import read_table
from reedbed._io.write import claim_table, write_table
from reedbed.files import Dialect

CLEAN = "id,size,label\n007,1234.5,plug\n008,-2.25,camera\n009,12000,plug\n"
SIZES = [1234.5, -2.25, 12000]

SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "id;size;label\n007;1.234,5;plug\n008;-2,25;camera\n009;12.000;plug\n",
    "thousands spaces": "id;size;label\n007;1\u00a0234,5;plug\n008;−2,25;camera\n009;12 000;plug\n",
    "thousands": 'id,size,label\n007,"1,234.5",plug\n008,(2.25),camera\n009, "12,000",plug\n',
    "capitals": CLEAN.replace("id,size,label", "ID,Size ,LABEL"),
    "title": "Devices, March\n\n" + CLEAN,
    "padded title": "Devices,,\nExported:,2024-03-01,\n,,\n" + CLEAN,
    "group names": "device,device,truth\n" + CLEAN,
    "units": CLEAN.replace("label\n", "label\n,[B],\n"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("plug\n", "plug\n\n,,\n   \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "separator after the headings": "a,b,b\n" + CLEAN.replace("label", "label,"),
    "fixed width": CLEAN.replace("camera", "camera\0"),
    "totals": CLEAN + "Total,13232.25,\n",
}


def saved(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_reads_alike(tmp_path, content):
    table = read_table(saved(tmp_path, content))
    assert table.cells.width == 3
    assert table.text(table.column("id")).to_list() == ["007", "008", "009"]
    assert table.numbers(table.column("size")).to_list() == SIZES
    assert table.text(table.column("label")).to_list() == ["plug", "camera", "plug"]


@pytest.mark.parametrize(
    "extension", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "parquet.gz", "xlsx"]
)
def test_cells_come_back_as_they_went(tmp_path, extension):
    cells = pl.DataFrame(
        {
            "id": ["007", "1e3", "12"],
            "温度": ["0.1234567890123", None, "2"],
            "note": ['a,"b"', "=1+1", "x\ny"],
        }
    )
    write_table(cells, claim_table(tmp_path / f"out.{extension}"))
    assert read_table(tmp_path / f"out.{extension}").cells.equals(cells)


@pytest.mark.parametrize("seed", range(25))
def test_random_cells_survive_being_read_in_small_pieces(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(text, "PIECE_LENGTH", 300)
    rng = random.Random(seed)
    rows = [
        [
            str(n),
            "x" + "".join(rng.choices('ab,;"\n\té ', k=rng.randrange(8))),
            f"{rng.random():.4f}",
        ]
        for n in range(120)
    ]
    content = io.StringIO()
    writer = csv.writer(
        content, delimiter=rng.choice(",;\t"), lineterminator=rng.choice(["\n", "\r\n"])
    )
    writer.writerows([["number", "text", "share"], *rows])
    assert read_table(saved(tmp_path, content.getvalue())).cells.rows() == list(map(tuple, rows))


@pytest.mark.parametrize("seed", range(60))
def test_damaged_text_is_read_or_refused_but_never_crashes(tmp_path, seed):
    rng = random.Random(seed)
    content = list(rng.choice(list(SAVED.values())))
    for _ in range(6):
        content[rng.randrange(len(content))] = rng.choice([*'",;\n\r\t 1a\x00', ""])
    try:
        table = read_table(saved(tmp_path, "".join(content)))
        assert all(
            len(v) == len(table.cells) for v in table.numeric_columns(table.cells.columns).values()
        )
    except InputError as error:
        assert "table.csv" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n", "no rows"),
        ("1.5,2.5\n3.5,4.5\n", "Dialect.columns"),
        ("a,b\n1,2\n3,4,5,6\n7,8\n9,9\n", "row 3: it has more cells"),
        ('a,b\n1,"x\n2,y\n', "quotes do not match"),
        ("a,b\n1,Łť\n".encode("cp1250"), "Name its encoding"),
        (CLEAN.encode("utf-16-le"), 'encoding="utf-16"'),
        (bytes.fromhex("d4c3b2a1") + bytes(40), "packet capture"),
        (gzip.compress(CLEAN.encode())[:-10], "cut short"),
        (b"PAR1" + bytes(40), "Parquet file is damaged"),
        (b"PK\x03\x04" + bytes(40), "not an Excel workbook"),
        ('{"a": 1}\n{"a": \n', "not JSON"),
        ("a,b\n1," + "x" * 4_100_000, "longer than the limit"),
        (",".join(f"c{n}" for n in range(9000)) + "\n1,2" * 9000, "leave nearly all"),
        ("".join(f'{{"k{n}": 1}}\n' for n in range(9000)), "leave nearly all"),
        ("," * 20_001 + "a\n1\n", "the limit is 20,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content))


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx"])
def test_bytes_durations_and_clocks_are_written_as_text(tmp_path, extension):
    odd = pl.DataFrame({"raw": [b"\xff"], "up": [timedelta(seconds=90)], "at": [time(9, 30)]})
    write_table(odd, claim_table(tmp_path / f"out.{extension}"))
    raw, up, at = read_table(tmp_path / f"out.{extension}").cells.row(0)
    assert (raw, up, at[:8]) == ("ff", "PT1M30S", "09:30:00")


@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_a_title_over_a_table_of_words_is_skipped(tmp_path, end):
    path = saved(tmp_path, "Site,Home\nname,protocol,label\n" + f"hall,tcp,plug{end}" * 3)
    assert read_table(path).cells.columns == ["name", "protocol", "label"]


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("reedbed._io.inputs.FREE_EXPANSION_BYTES", 0)
    with pytest.raises(InputError, match="expands more than"):
        read_table(saved(tmp_path, gzip.compress(b"a,b\n" + b"1,2\n" * 3_000_000)))


def test_options_settle_what_the_file_cannot(tmp_path):
    headless = saved(tmp_path, "1.5\t2.5\n3.5\t4.5\n".encode("utf-16"))
    table = read_table(headless, Dialect(encoding="utf-16", columns="a,b"))
    assert table.cells.to_dict(as_series=False) == {"a": ["1.5", "3.5"], "b": ["2.5", "4.5"]}


def test_an_ambiguous_comma_is_never_guessed(tmp_path):
    path = saved(tmp_path, "size;label\n1,234;a\n2,500;b\n")
    with pytest.raises(InputError, match=r"row 2.*decimal="):
        read_table(path).numbers("size")
    assert read_table(path, Dialect(decimal=",")).numbers("size").to_list() == [1.234, 2.5]
    assert read_table(path, Dialect(decimal=".")).numbers("size").to_list() == [1234, 2500]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("time;t1\n2024-01-01;1,234\n", "Pass --decimal , or --decimal . to say which."),
        ("time,t1\n01/02/2024,1.5\n", "Pass --date-order dmy or --date-order mdy."),
        ("a,b\n1.5,2.5\n", "Name it with --time; if there is no clock, give"),
        (CLEAN.encode("utf-16-le"), "pass --encoding utf-16."),
    ],
)
def test_the_command_gives_the_advice_as_flags(reedbed, tmp_path, content, advice):
    arguments = saved(tmp_path, content), "-o", tmp_path / "out.csv"
    assert advice in reedbed("sensors", "check", *arguments, status=2).stderr


def test_a_word_among_numbers_is_reported_at_its_row(tmp_path):
    path = saved(tmp_path, "Title\n\nsize,label\n1,a\n\nNA,b\nbig,c\n4,d\n5,d\n")
    with pytest.raises(InputError, match='row 7: "big" in column "size" is not a number'):
        read_table(path).numbers("size")


def test_a_misspelt_column_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match='Did you mean "label"'):
        read_table(saved(tmp_path, CLEAN)).column("lable")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_the_data_sheet_is_found_or_asked_for(tmp_path):
    data = [["Export"], [], ["size", "label"], *[[n + 0.5, "a"] for n in range(9)]]
    obvious = workbook(tmp_path / "a.xlsx", About=[["Read me"], ["Hello"]], Data=data)
    assert read_table(obvious).numbers("size").sum() == 40.5
    unclear = workbook(tmp_path / "b.xlsx", March=data, April=data[:-1])
    with pytest.raises(InputError, match=r"Dialect\.sheet"):
        read_table(unclear)
    assert len(read_table(unclear, Dialect(sheet="april")).cells) == 8


def test_a_sheet_with_a_far_off_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, 1)
    with pytest.raises(InputError, match="spans 16,001,016,001 cells"):
        read_table(tmp_path / "far.xlsx")


def test_a_workbook_holds_no_formula(tmp_path):
    write_table(
        pl.DataFrame({"=A": ["=1+1", "{=2}", "http://x"]}), claim_table(tmp_path / "o.xlsx")
    )
    with zipfile.ZipFile(tmp_path / "o.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


def test_a_pandas_frame_comes_back_with_its_index_and_types():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "kind": pd.Categorical(["a", "b"]),
            "at": pd.to_datetime(["2024-01-01", "2024-07-01"]).tz_localize("Europe/Oslo"),
        },
        index=pd.Index(["x", "y"], name="key"),
    )
    table = read_table(frame)
    back = table.like_input(table.cells.with_columns(kind=pl.lit("b"), extra=1.5))
    pd.testing.assert_frame_equal(back[[0, "at"]], frame[[0, "at"]])
    assert back["kind"].dtype == frame["kind"].dtype
    assert back["kind"].tolist() == ["b", "b"]


def test_an_array_comes_back_as_an_array():
    array = np.arange(6.0).reshape(3, 2)
    table = read_table(array)
    np.testing.assert_array_equal(table.like_input(table.cells), array)
