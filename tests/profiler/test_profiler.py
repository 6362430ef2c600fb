import numpy as np
import pandas as pd
import polars as pl
import pytest

from reedbed import labels, profiler, traffic
from reedbed._core.errors import InputError
from reedbed._io.outputs import claim
from reedbed._io.stored import StoredFormat
from tests.profiler.network import KINDS, names_of, write_home

pytestmark = pytest.mark.compiled
KNOWN = ("camera", "plug", "lock")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One training capture, its table and profiler, and a later day with a new device."""
    folder = tmp_path_factory.mktemp("profiler")
    monday = write_home(folder / "monday.pcap", KNOWN, hours=12)
    write_home(folder / "tuesday.pcap", KINDS, hours=3, seed=1)
    traffic.features(monday, names=names_of(*KNOWN), output=folder / "table.csv")
    profiler.train(folder / "table.csv", label="device", output=folder / "model.npz")
    return folder


def assert_names_the_home(devices):
    named = dict(devices.select("mac", "identified").iter_rows())
    assert {kind: named[KINDS[kind].mac] for kind in KINDS} == {
        **{kind: kind for kind in KNOWN},
        "speaker": "unknown",
    }


def blobs(rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 3, rows)
    points = rng.normal(size=(rows, 4)) + 8 * np.eye(4)[codes]
    return pl.DataFrame(points, list("abcd")).with_columns(kind=np.array(list("xyz"))[codes])


def test_the_command_names_known_devices_and_not_a_new_one(reedbed, folder, tmp_path):
    arguments = [
        folder / "tuesday.pcap",
        "--model",
        folder / "model.npz",
        "-o",
        tmp_path / "who.csv",
    ]
    summary = reedbed("profiler", "identify", *arguments, "--json").json
    assert_names_the_home(pl.DataFrame(summary["devices"]))
    written = pl.read_csv(tmp_path / "who.csv")
    assert written.filter(pl.col("identified") != "unknown")["confidence"].min() > 0.9


def test_a_capture_and_its_table_give_the_same_answer(folder):
    capture, model = folder / "tuesday.pcap", folder / "model.npz"
    from_table = profiler.identify(traffic.features(capture).table, model=model)
    assert from_table.devices.equals(profiler.identify(capture, model=model).devices)


@pytest.mark.parametrize(("per", "model"), [("window", "network"), ("packet", "forest")])
def test_other_recipes_and_models_survive_storing(folder, tmp_path, per, model):
    table = traffic.features(
        folder / "monday.pcap", names=names_of(*KNOWN), per=per, window=12
    ).table
    profiler.train(table, label="device", model=model, repair=False, output=tmp_path / "m.npz")
    assert_names_the_home(
        profiler.identify(folder / "tuesday.pcap", model=tmp_path / "m.npz").devices
    )


def test_addresses_and_times_are_not_learnt(reedbed, folder, tmp_path):
    arguments = [folder / "table.csv", "--label", "device", "-o", tmp_path / "m.npz", "--json"]
    summary = reedbed("profiler", "train", *arguments).json
    assert {"capture", "mac", "time", "device"}.isdisjoint(summary["features"])
    assert summary["repaired"] == 0
    assert summary["held_out_accuracy"] == 1


def test_repair_undoes_flipped_labels_before_training():
    poisoned, fresh = labels.poison(blobs(900, 0), label="kind", rate=0.3).table, blobs(600, 1)

    def accuracy(repair):
        model = profiler.train(poisoned, label="kind", repair=repair).profiler
        return (profiler.identify(fresh, model=model).table["closest"] == fresh["kind"]).mean()

    assert accuracy(repair=True) > 0.99 > accuracy(repair=False)


def test_plain_rows_are_judged_one_by_one_and_come_back_as_they_came():
    model = profiler.train(blobs(600, 0), label="kind").profiler
    rows = pd.DataFrame([[8, 0, 0, 0], [0, 0, 8, 0], [-90, 70, -80, 900]], [5, 3, 9], list("abcd"))
    table = profiler.identify(rows, model=model).table
    assert table["identified"].to_dict() == {5: "x", 3: "z", 9: "unknown"}
    pd.testing.assert_frame_equal(table[list("abcd")], rows)


def test_the_model_does_not_depend_on_jobs():
    trained = [profiler.train(blobs(300, 0), label="kind", jobs=jobs) for jobs in (1, 2)]
    one, two = (profiler.identify(blobs(99, 1), model=t.profiler).table for t in trained)
    assert one.equals(two)


def test_a_profiler_of_other_columns_refuses_a_capture(folder):
    model = profiler.train(blobs(90, 0), label="kind").profiler
    with pytest.raises(InputError, match="columns that a capture does not give"):
        profiler.identify(folder / "tuesday.pcap", model=model)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="one class"):
        profiler.train(blobs(90, 0).filter(kind="x"), label="kind")


@pytest.mark.parametrize("damaged", ["familiarity.examples", "familiarity.centre", "forest.left"])
def test_a_damaged_model_is_refused(folder, tmp_path, damaged):
    stored = StoredFormat("profiler", 1)
    metadata, arrays = stored.load(folder / "model.npz")
    arrays[damaged] = arrays[damaged].ravel()[:-7]
    stored.save(claim(tmp_path / "m.npz"), metadata, arrays)
    with pytest.raises(InputError, match="damaged"):
        profiler.Profiler.load(tmp_path / "m.npz")


def test_mislabelled_recordings_are_put_right():
    rows = blobs(1800, 0).with_columns(
        capture=pl.int_range(pl.len()).over("kind") // 10, mac="kind"
    )
    wrong = pl.col("capture") < 8
    other = pl.when(pl.col("capture") < 4).then(pl.col("kind").replace(list("xyz"), list("yzx")))
    other = other.otherwise(pl.col("kind").replace(list("xyz"), list("zxy")))
    poisoned = rows.with_columns(kind=pl.when(wrong).then(other).otherwise("kind"))
    flipped = poisoned.filter(wrong)
    model = profiler.train(poisoned, label="kind").profiler
    devices = profiler.identify(flipped, model=model).devices
    assert devices["closest"].equals(devices["mac"])


def test_a_copy_of_the_label_is_named():
    training = profiler.train(blobs(300, 0).with_columns(code="kind"), label="kind")
    assert training.summary()["copies"] == ["code"]
    assert "`ignore`" in repr(training)


def test_earlier_verdicts_are_replaced_and_never_learnt():
    model = profiler.train(blobs(300, 0), label="kind").profiler
    named = profiler.identify(blobs(300, 1), model=model).table
    assert profiler.identify(named, model=model).table.equals(named)
    assert profiler.train(named, label="kind").profiler.encoding.columns == list("abcd")


def test_a_users_own_confidence_column_is_kept():
    table = blobs(300, 0).rename({"a": "confidence"})
    named = profiler.identify(table, model=profiler.train(table, label="kind").profiler).table
    assert named["confidence_given"].to_list() == table["confidence"].to_list()


def test_several_tables_are_refused(folder):
    with pytest.raises(InputError, match="Give one table"):
        profiler.identify([folder / "table.csv", folder / "model.npz"], model=folder / "model.npz")


@pytest.mark.parametrize("model", ["forest", "network"])
def test_an_empty_cell_lowers_the_confidence_and_picks_no_class(model):
    trained = profiler.train(blobs(300, 0), label="kind", model=model).profiler
    table = blobs(60, 1)
    partly = profiler.identify(table.with_columns(a=None), model=trained).table
    assert (partly["closest"] == table["kind"]).mean() > 0.95
    wholly = profiler.identify(table.with_columns(a=None, b=None, c=None), model=trained).table
    assert wholly["confidence"].max() < 0.7


def test_gaps_that_marked_a_class_in_training_still_do():
    table = blobs(300, 0).select("kind", "d", a=pl.when(pl.col("kind") != "x").then("b"))
    named = profiler.identify(table, model=profiler.train(table, label="kind").profiler).table
    assert named.filter(kind="x")["confidence"].min() > 0.9
