"""The operator's word, in files, in a model and in a screen."""

from datetime import UTC

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from reedbed import InputError, sensors
from reedbed.files import Dialect
from tests.sensors.building import at, building, during, spoil

pytestmark = pytest.mark.compiled
both_ways = pytest.mark.parametrize("causal", [False, True], ids=["hindsight", "causal"])
value = pl.col("value")
SOUND = building(2600, areas=["east"])


def note(word, first=None, last=None, device="east-1", kind="temperature", **numbers):
    ends = {"start": first and at(first), "end": last and at(last)}
    return {"device": device, "kind": kind, **ends, "note": word, **numbers}


def table(*notes):
    return pl.DataFrame(notes)


def raised(readings, *spans, by=6):
    for first, last in spans:
        readings = spoil(readings, during("east-1", first, last), value + by)
    return readings


def reasons(checked, first, last, device="east-1"):
    return set(checked.verdicts.filter(during(device, first, last))["reason"])


def rejected(checked, first, last):
    return 1 - checked.verdicts.filter(during("east-1", first, last))["credible"].mean()


def before(readings, tick):
    return readings.filter(pl.col("time") < at(tick))


def since(readings, tick):
    return readings.filter(pl.col("time") >= at(tick))


@both_ways
def test_good_overrules_an_alarm_and_its_like_but_no_other(causal):
    readings = raised(raised(SOUND, (900, 939), (1300, 1349), (2100, 2349)), (1700, 1739), by=-6)
    assert rejected(sensors.check(readings, causal=causal), 1300, 1349) > 0.9
    checked = sensors.check(readings, notes=table(note("good", 900, 939)), causal=causal)
    assert reasons(checked, 900, 939) == {"noted good"}
    assert reasons(checked, 1300, 1349) == {"noted before"}
    assert rejected(checked, 1700, 1739) > 0.9
    assert rejected(checked, 2200, 2349) > 0.9


def test_with_hindsight_good_also_speaks_for_earlier_events():
    readings, notes = raised(SOUND, (900, 939), (1300, 1339)), table(note("good", 1300, 1339))
    assert rejected(sensors.check(readings, notes=notes), 900, 939) == 0
    assert rejected(sensors.check(readings, notes=notes, causal=True), 900, 939) > 0.9


def test_a_model_remembers_what_was_good_in_its_history(tmp_path):
    readings = raised(SOUND, (900, 939), (2000, 2039))
    history, later = before(readings, 1500), since(readings, 1500)
    sensors.fit(history, notes=table(note("good", 900, 939)), output=tmp_path / "model.npz")
    assert rejected(sensors.check(later, model=sensors.fit(history)), 2000, 2039) > 0.9
    assert rejected(sensors.check(later, model=tmp_path / "model.npz"), 2000, 2039) == 0


@pytest.mark.parametrize(("word", "share"), [("good", 0), ("bad", 1)])
def test_a_note_may_come_the_day_after_and_be_taken_back(tmp_path, word, share):
    readings, state = raised(SOUND, (900, 939), (2000, 2039)), tmp_path / "state.npz"
    sensors.check(before(readings, 1000), state=state)
    middle = before(since(readings, 1000), 1500)
    checked = sensors.check(middle, state=state, notes=table(note("good", 900, 939)))
    assert not any("match no reading" in sentence for sentence in checked.describe())
    checked = sensors.check(since(readings, 1500), state=state, notes=table(note(word, 900, 939)))
    assert rejected(checked, 2000, 2039) == share


@both_ways
@pytest.mark.parametrize("word", ["bad", "maintenance"])
def test_a_rejected_span_teaches_nothing(word, causal):
    notes = table(note(word, 900, 1399))
    plain, wild = (
        sensors.check(readings, notes=notes, causal=causal)
        for readings in (SOUND, raised(SOUND, (900, 1399), by=40))
    )
    assert reasons(plain, 900, 1399) == {f"noted {word}"}
    assert plain.episodes.filter(reason=f"noted {word}")["readings"].to_list() == [500]
    assert_frame_equal(plain.verdicts.drop("value"), wild.verdicts.drop("value"))


@both_ways
@pytest.mark.parametrize("devices", [1, 2, 4])
@pytest.mark.parametrize("repair", [note("maintenance", 1190, 1199), note("replaced", 1200)])
def test_the_level_after_a_repair_is_believed_at_once(repair, devices, causal):
    readings = raised(building(2600, areas=["east"], devices=devices + 1), (1200, 2600), by=8)
    readings = spoil(
        readings.filter(pl.col("device") != "east-0"), during("east-1", 1900, 1900), 60
    )
    assert rejected(sensors.check(readings, causal=True), 1200, 1400) > 0.9
    checked = sensors.check(readings, notes=table(repair), causal=causal)
    assert reasons(checked, 1200, 1200) == {"noted replaced"}
    alarms = checked.verdicts.filter(~pl.col("credible"), pl.col("reason") != "noted maintenance")
    assert at(1900) in alarms["time"]
    assert len(alarms) < 10


def test_a_fault_that_a_repair_ended_is_still_found():
    checked = sensors.check(raised(SOUND, (1100, 1199)), notes=table(note("replaced", 1200)))
    assert rejected(checked, 1100, 1199) > 0.9
    assert rejected(checked, 0, 1099) + rejected(checked, 1200, 2599) < 0.01


def test_a_screen_that_hears_of_a_repair_late_believes_it_from_then_on():
    readings, screen = raised(SOUND, (1200, 2600)), sensors.Screen()
    screen.feed(before(readings, 1250), flush=True)
    told = screen.changed(notes=table(note("replaced", 1200)))
    own = during("east-1", 1250, 1400)
    assert not screen.feed(since(readings, 1250)).filter(own)["credible"].any()
    assert told.feed(since(readings, 1250)).filter(own)["credible"].all()


def test_an_ignored_series_is_left_out_of_everything():
    readings = spoil(raised(SOUND, (900, 999)), during("east-1", 1500, 1600), None)
    readings = readings.filter(~during("east-1", 2000, 2600))
    checked = sensors.check(readings, notes=table(note("ignore")))
    assert reasons(checked, 0, 2600) == {"noted ignore"}
    assert checked.episodes.filter(device="east-1", kind="temperature").is_empty()
    assert checked.health.filter(device="east-1")["readings"].item() == 2600
    assert "The notes left out 2,000 readings." in checked.describe()
    assert not any(("east", "east-1", "temperature") in own for own in checked.witnesses.values())


@both_ways
def test_limits_and_tolerance_follow_a_pattern_and_the_later_row(causal):
    high = SOUND.filter(kind="humidity")["value"].quantile(0.9)
    notes = table(
        note(None, device="EAST-*", kind="hum*", high=high),
        note(None, device="east-2", kind=None, high=1000.0),
        note(None, tolerance=4.0),
    )
    readings = raised(raised(SOUND, (900, 939), by=3), (1300, 1339))
    assert rejected(sensors.check(readings, causal=causal), 900, 939) > 0.9
    checked = sensors.check(readings, notes=notes, causal=causal)
    broken = (pl.col("kind") == "humidity") & (value > high) & (pl.col("device") != "east-2")
    assert_frame_equal(
        checked.verdicts.filter(reason="noted limits"), checked.verdicts.filter(broken)
    )
    assert reasons(checked, 905, 939) == {"noted tolerance"}
    assert rejected(checked, 1300, 1339) > 0.9


@pytest.mark.parametrize("size", [7, 1000])
def test_a_screen_agrees_with_a_causal_check_however_it_is_cut(size, tmp_path):
    readings = before(raised(SOUND, (300, 329), (500, 519), (700, 2600)), 900)
    notes = table(note("good", 300, 329), note("maintenance", 690, 699), note("bad", 5, 9, "*"))
    screen, parts = sensors.Screen(notes=notes), []
    for at_part, part in enumerate(readings.iter_slices(size)):
        parts.append(screen.feed(part))
        if at_part % 300 == 1:
            screen.save(tmp_path / "screen.npz", force=True)
            screen = sensors.Screen.load(tmp_path / "screen.npz")
    streamed = pl.concat([*parts, screen.feed(readings.clear(), flush=True)])
    assert_frame_equal(streamed, sensors.check(readings, notes=notes, causal=True).verdicts)


def test_notes_as_people_type_them(reedbed, tmp_path):
    before(SOUND, 900).write_csv(tmp_path / "in.csv")
    day = at(288).date()
    (tmp_path / "notes.csv").write_text(
        "Sensor;From;To;Note;Comment\n"
        f"East-1 ;{day:%d.%m.%Y};{day:%d.%m.%Y};BAD;the whole day\n;;;;\n"
        f"east-2;{day:%d.%m.%Y} 10:00;{day:%d.%m.%Y} 10:10;Maintenance;\n"
        "north-9;;;ignore;\neast-0;01.01.2001;02.01.2001;bad;\n"
    )
    arguments = tmp_path / "in.csv", "--notes", tmp_path / "notes.csv", "-o", tmp_path / "out.csv"
    summary = reedbed("sensors", "check", *arguments, "--json").json
    assert (summary["reasons"]["noted bad"], summary["reasons"]["noted maintenance"]) == (576, 6)
    idle = "Notes that match no reading: row 5 (north-9 ignore) and row 6 (east-0 bad)."
    assert idle in summary["notes"]


def test_a_wide_files_columns_may_be_named_as_devices_and_notes_may_be_none(tmp_path):
    wide = SOUND.filter(kind="temperature").pivot("device", index="time", values="value")
    checked = sensors.check(wide, notes=table({"device": "east-1", "note": "ignore"}))
    assert checked.verdicts.filter(reason="noted ignore")["kind"].unique().to_list() == ["east-1"]
    (tmp_path / "notes.csv").write_text("device,start,end,note\n")
    assert sensors.check(wide, notes=tmp_path / "notes.csv").notes_in_force.is_empty()


def test_times_with_no_zone_are_in_the_readings_zone():
    naive, notes = before(SOUND, 400), table(note("bad", 100, 109))
    zoned = naive.with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo"))
    assert sensors.check(zoned, notes=notes).episodes["start"].dt.hour().item() == at(100).hour
    utc = notes.with_columns(start=at(100).replace(tzinfo=UTC), end=at(109).replace(tzinfo=UTC))
    with pytest.raises(InputError, match="have a zone, and the readings' have none"):
        sensors.check(naive, notes=utc)
    checked = sensors.check(naive, notes=utc, dialect=Dialect(timezone="Europe/Oslo"))
    assert checked.episodes["start"].dt.hour().item() == at(100).hour + 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,,,god,,,", 'row 3: "god" is not a note'),
        ("a,,,,,,", "row 3: the row says nothing"),
        ("a,2024-02-01,2024-01-01,bad,,,", "row 3: it ends before it starts"),
        ("a,2024-02-01,soon,bad,,,", 'row 3: "soon"'),
        ("a,,,replaced,,,", "row 3: it does not say when"),
        ("a,,,,5,1,", "row 3: its low of 5 is above"),
        ("a,,,,,warm,", 'row 3: "warm" in column "high" is not a number'),
        ("a,,,,,,-1", "row 3: its tolerance is -1"),
    ],
)
def test_a_malformed_note_is_refused_with_its_row(tmp_path, row, message):
    lines = ["device,start,end,note,low,high,tolerance", "b,2024-01-01,2024-01-02,bad,1,2,3", row]
    (tmp_path / "notes.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=message):
        sensors.Screen(notes=tmp_path / "notes.csv")


@pytest.mark.parametrize("heading", ["devise", "probe", "date"])
def test_an_unknown_heading_does_not_make_a_note_hold_for_everything(heading):
    with pytest.raises(InputError, match=f'notes have no column "{heading}"'):
        sensors.Screen(notes=table({heading: "east-1", "kind": "co2", "note": "ignore"}))


@pytest.mark.parametrize(("word", "inside"), [("bad", "ok"), ("good", "noted good")])
def test_limits_qualify_the_word_beside_them(word, inside):
    checked = sensors.check(raised(SOUND, (900, 909), by=20), notes=table(note(word, high=35.0)))
    assert (reasons(checked, 900, 909), reasons(checked, 1000, 1100)) == (
        {"noted limits"},
        {inside},
    )


def test_good_excuses_no_more_than_it_covered():
    readings = spoil(raised(SOUND, (900, 939), (2000, 2600)), during("east-1", 920, 920), -9999.0)
    readings = spoil(readings, during("east-1", 1500, 1500), -127.0)
    notes = table(note("good", 900, 939), note("good", 2000, 2001))
    checked = sensors.check(readings, notes=notes, causal=True)
    assert rejected(checked, 1500, 1500) == rejected(checked, 2100, 2250) == 1
