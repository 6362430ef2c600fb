"""The splitter of rows, against the standard library's."""

import csv
import io
import random

import pytest

from reedbed._io.formats.rows import UnmatchedQuoteError, split_rows
from reedbed._io.read import read_table


def until_refused(rows):
    try:
        yield from rows
    except csv.Error, UnmatchedQuoteError:
        yield "refused"


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("separator", ",;| \t^")
def test_rows_with_long_cells_are_split_as_those_with_short_ones(separator, strict):
    rng, long = random.Random(separator), "a" * (csv.field_size_limit() + 1)
    pieces = ["a", "é", " ", '"', '""', separator, separator, "\n", "\r\n", "\r"]
    options = {"delimiter": separator, "strict": strict, "skipinitialspace": not strict}
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(14)))
        expected = csv.reader(io.StringIO(text, newline=""), **options)
        rows = split_rows(text.replace("a", long), separator, strict=strict)
        shortened = ([cell.replace(long, "a") for cell in row] for row, _ in rows)
        assert list(until_refused(shortened)) == list(until_refused(expected)), text


@pytest.mark.parametrize("other", ["pipe", '5" pipe'])
def test_a_cell_may_be_longer_than_the_csv_module_allows(tmp_path, other):
    long = "a, b" * 50_000
    (tmp_path / "t.csv").write_text(f'n,note\n1,"{long}"\n2,{other}\n3,"c"\n')
    assert read_table(tmp_path / "t.csv").cells["note"].to_list() == [long, other, "c"]
