import json

import numpy as np
import polars as pl
import pytest

from reedbed import InputError
from reedbed._io.read import read_table
from reedbed._learning.classes import read_classes
from reedbed._learning.encoding import Encoding, encode


def test_a_stored_encoding_reads_another_table_alike():
    columns = {"size": ["1.5", "NA", "3"], "kind": ["udp", "tcp", None], "y": ["a", "b", "a"]}
    table = read_table(pl.DataFrame(columns).with_columns(y_given="y", y_confidence=1, note=2))
    encoding, features = encode(table, label="y", ignore=["Note"])
    assert encoding.columns == ["size", "kind"]
    np.testing.assert_array_equal(features, [[1.5, 1], [np.nan, 0], [3, np.nan]])

    stored = Encoding.from_json(json.loads(json.dumps(encoding.to_json())))
    other = read_table(pl.DataFrame({"Kind": ["tcp", "sctp"], "Size": [7, 8]}))
    np.testing.assert_array_equal(stored.transform(other), [[7, 0], [8, np.nan]])
    with pytest.raises(InputError, match='no column "kind"'):
        stored.transform(read_table(pl.DataFrame({"size": [1]})))


ROW = np.arange(100)
NOISE = np.random.default_rng(0).random(100)


@pytest.mark.parametrize(
    ("heading", "values", "is_identifier"),
    [
        ("n", np.random.default_rng(0).permutation(ROW) + 500, True),
        ("flowId", (NOISE * 1e9).astype(int), True),
        ("seen", 1.7e9 + NOISE.cumsum(), True),
        ("seen", ROW.astype("datetime64[D]"), True),
        ("source", [f"02:00:00:00:00:0{row % 4}" for row in ROW], True),
        ("source", [f"192.0.2.{row % 4}" for row in ROW], True),
        ("bytes", (NOISE * 1e9).astype(int), False),
        ("size", np.sort(NOISE), False),
        ("inter_arrival_time", NOISE, False),
        ("vlan_id", ROW % 3, False),
        ("humid", NOISE, False),
    ],
)
def test_identifiers_are_told_from_measurements(heading, values, is_identifier):
    encoding, features = encode(read_table(pl.DataFrame({heading: values, "y": 0})), label="y")
    assert encoding.identifiers == (heading,) * is_identifier
    assert features.shape == (100, int(not is_identifier))


def test_an_accent_is_one_letter_however_it_is_encoded():
    classes = read_classes(read_table(pl.DataFrame({"y": ["caf\u00e9", "Cafe\u0301"]})), "y")
    assert classes.codes.tolist() == [0, 0]
    assert classes.find("CAFE\u0301") == 0


def test_classes_are_in_order_of_value_and_keep_their_spelling():
    classes = read_classes(read_table(pl.DataFrame({"y": ["10", "007", "", "9 ", "9", "9"]})), "y")
    assert classes.names == ["007", "9", "10"]
    assert classes.codes.tolist() == [2, 0, -1, 1, 1, 1]
    assert classes.cells(np.array([0, -1])).to_list() == ["007", None]
