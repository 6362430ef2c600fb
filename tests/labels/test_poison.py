import numpy as np
import polars as pl
import pytest

from reedbed import InputError
from reedbed.labels import poison
from tests.labels.tables import clusters, devices

FEATURES, TRUE = clusters(2000)


def shares(kind, **options):
    given = poison(FEATURES, label=TRUE, kind=kind, rate=0.3, **options).labels
    return np.array(
        [np.bincount(given[k == TRUE], minlength=4) / (k == TRUE).sum() for k in range(4)]
    )


def test_each_kind_has_its_matrix():
    stay = np.eye(4)
    assert shares("symmetric") == pytest.approx(0.1 + 0.6 * stay, abs=0.05)
    assert shares("pair") == pytest.approx(0.7 * stay + 0.3 * np.roll(stay, 1, axis=1), abs=0.05)
    stay[3] = 0, 0.3, 0, 0.7
    assert shares("targeted", classes=(3, 1)) == pytest.approx(stay, abs=0.002)
    stay[1] = 0, 0.7, 0, 0.3
    assert shares("swap", classes="3,1") == pytest.approx(stay, abs=0.002)


def test_features_decide_which_rows_flip_and_to_what():
    size = np.linspace(0, 1, 3000)
    result = poison(size[:, None], label=np.arange(3000) % 3, kind="feature", rate=0.2)
    assert result.flipped.sum() == 600
    low, high = result.flipped.reshape(2, -1).mean(axis=1)
    assert max(low, high) > 2 * min(low, high)
    assert len(set(result.labels[result.flipped & (result.true == 0) & (size > 0.6)])) == 1


def test_the_command_flips_the_share_asked_and_adds_nothing(reedbed, tmp_path):
    table = devices(201).with_columns(pl.when(pl.int_range(201) > 0).then("device"))
    table.write_parquet(tmp_path / "in.parquet")
    options = ["--label", "device", "--rate", 0.25, "-o", tmp_path / "out.parquet", "--json"]
    assert reedbed("labels", "poison", tmp_path / "in.parquet", *options).json["flipped"] == 50
    poisoned = pl.read_parquet(tmp_path / "out.parquet")
    assert poisoned.drop("device").equals(table.drop("device"))
    assert poisoned["device"].ne_missing(table["device"]).sum() == 50
    assert poisoned["device"][0] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 30}, "`rate` is 30"),
        ({"rate": 0.1, "kind": "random"}, '`kind` is "random"'),
        ({"rate": 0.1, "classes": "0,1"}, "symmetric flips take no `classes`"),
        ({"rate": 0.1, "label": np.ones(2000)}, "only one class"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        poison(FEATURES, **{"label": TRUE, **options})
