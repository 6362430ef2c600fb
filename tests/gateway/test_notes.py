"""The operator's notes at the gateway, and its folder as a model, on simulated readings."""

from datetime import timedelta

import polars as pl
import pytest

from reedbed import InputError, gateway, sensors
from tests.gateway.rig import START, faulty, gateway_process, site, wait_until

pytestmark = pytest.mark.needs("mosquitto")


def notes(word, first, last):
    start, end = (f"{START + timedelta(minutes=tick):%F %T}" for tick in (first, last))
    return f"device,start,end,note\nhall-0,{start},{end},{word}\n"


def reasons(verdicts):
    own = (one for one in verdicts if one["device"] == "hall-0")
    return [one["reason"] for one in sorted(own, key=lambda one: one["time"])]


def test_notes_give_the_verdicts_of_a_causal_check(watching, peer, tmp_path):
    readings, file = faulty(site(300), range(200, 300)), tmp_path / "notes.csv"
    file.write_text(notes("maintenance", 200, 209))
    with watching(notes=file, tick=600):
        peer.send_readings(readings)
        peer.verdicts(len(readings) - 4)
    said = reasons(peer.verdicts(len(readings)))
    checked = sensors.check(pl.DataFrame(readings), causal=True, notes=file).verdicts
    assert said == checked.filter(device="hall-0")["reason"].to_list()
    assert said[200:211] == ["noted maintenance"] * 10 + ["noted replaced"]


def test_a_changed_file_is_read_again_and_a_malformed_one_changes_nothing(
    watching, peer, tmp_path, caplog
):
    caplog.set_level("INFO")
    file = tmp_path / "notes.csv"
    file.write_text("device,start,end,note\n")
    with watching(notes=file):
        peer.send_readings(site(5))
        peer.verdicts(20)
        file.write_text(notes("bad", 5, 7) + "cellar,,,ignore\n")
        wait_until(lambda: "match no reading: row 3 (cellar ignore)" in caplog.text)
        file.write_text(notes("dubious", 0, 9))
        wait_until(lambda: '"dubious" is not a note' in caplog.text)
        peer.send_readings(site(5, first_tick=5))
        said = reasons(peer.verdicts(40))
    assert [tick for tick, reason in enumerate(said) if reason == "noted bad"] == [5, 6, 7]


def test_a_late_reading_is_noted_by_its_own_time(watching, peer, tmp_path):
    (tmp_path / "notes.csv").write_text(notes("bad", 3, 3))
    readings = list(site(10, devices=1))
    with watching(notes=tmp_path / "notes.csv"):
        peer.send_readings(readings[:2] + readings[4:])
        peer.verdicts(8)
        peer.send_readings(readings[2:4])
        assert reasons(peer.verdicts(10))[2:4] == ["late", "noted bad"]


def test_notes_outlast_a_kill(watching, broker, peer, tmp_path):
    file = tmp_path / "notes.csv"
    file.write_text(notes("bad", 1, 1))
    with gateway_process(peer, broker, tmp_path / "state", "--notes", file):
        wait_until(lambda: any(one.stat().st_size for one in tmp_path.glob("state/journal-*")))
    with watching():
        peer.send_readings(site(2))
        assert reasons(peer.verdicts(8))[1] == "noted bad"


def test_malformed_notes_are_refused_before_anything_is_stored(broker, tmp_path):
    (tmp_path / "notes.csv").write_text(notes("bad", 9, 0))
    with pytest.raises(InputError, match="ends before it starts"):
        gateway.watch(broker.url, "#", state=tmp_path / "state", notes=tmp_path / "notes.csv")
    assert not (tmp_path / "state").exists()


def test_a_running_gateways_folder_serves_as_a_model(watching, peer, tmp_path):
    history, later = list(site(300)), faulty(site(20, first_tick=300), [0])
    with watching():
        peer.send_readings(history)
        peer.verdicts(len(history))

        def first_verdicts():
            checked = sensors.check(pl.DataFrame(later), model=tmp_path / "state", causal=True)
            return checked.verdicts["flag"][:4].to_list()

        wait_until(lambda: first_verdicts()[1:] == [1, 1, 1])
        assert first_verdicts()[0] > 2
    peer.heard.clear()
    with watching(state="second", model=tmp_path / "state"):
        peer.send_readings(later)
        rejected = [one for one in peer.verdicts(len(later)) if not one["credible"]]
    assert [(one["device"], one["time"]) for one in rejected] == [("hall-0", later[0]["time"])]
