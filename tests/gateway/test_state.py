import errno
import os
import random
from pathlib import Path
from shutil import copytree

import pytest
from numpy.lib.recfunctions import repack_fields

from reedbed._conventions.times import SECOND
from reedbed._core.errors import InputError
from reedbed.gateway._pipeline.entry import Beat, Entry
from reedbed.gateway._pipeline.repeats import REMEMBERED_DELIVERIES
from reedbed.gateway._pipeline.screener import Screener
from reedbed.gateway._pipeline.silence import Heartbeats
from reedbed.gateway._state.folder import locked_state
from reedbed.gateway._state.journal import Step
from reedbed.gateway._state.recovery import resume
from reedbed.sensors import Screen
from tests.gateway.rig import site

STORED = Path(__file__).parents[1] / "stored"


def entries(screener, ticks, first_tick=0, **changes):
    for number, reading in enumerate(site(ticks, first_tick=first_tick), start=4 * first_tick + 1):
        series = screener.screen.roster.number(reading["area"], reading["device"], reading["kind"])
        time = (number - 1) // 4 * 60 * SECOND
        entry = Entry(series, time, reading["value"], False, False, number, number, 0, time)
        yield entry._replace(**changes)


def judge(screener, ticks, first_tick=0, **changes):
    return screener.judge(list(entries(screener, ticks, first_tick, **changes)))


def record(state, ticks, first_tick=0):
    """Take a step, and give its record."""
    known, names = len(state.screener.series), state.screener.screen.roster.names
    readings = list(entries(state.screener, ticks, first_tick, beat=Beat.TIMELY))
    step = Step(enrolled=names[known:], entries=readings)
    state.take(step, now=0)
    return step.as_record()


def resumed(folder, model=None, accept_after=None):
    return resume(folder, model, ["site/#"], accept_after, None)


def as_bytes(state):
    """Without the padding between fields, which holds anything."""
    metadata, arrays = state
    return metadata, {
        name: repack_fields(array, recurse=True).tobytes() for name, array in arrays.items()
    }


def test_snapshot_and_journal_restore_the_state_exactly(tmp_path):
    with locked_state(tmp_path) as folder:
        state = resumed(folder)
        folder.append([record(state, 100)])
        folder.replace(state.snapshot())
        state.screener.screen.roster.number(None, "newcomer", "flow")
        folder.append([record(state, 50, 100), record(state, 50, 150)])
    with locked_state(tmp_path) as folder:
        recovered = resumed(folder)
    assert recovered.client_id == state.client_id
    assert as_bytes(recovered.snapshot()) == as_bytes(state.snapshot())
    assert sorted(path.name for path in tmp_path.glob("journal-*")) == ["journal-2"]


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/gateway-*")), ids=lambda path: path.name)
def test_a_released_folder_still_opens(tmp_path, stored):
    """Each holds ten ticks in its snapshot and five in its journal, after a fit on `site(600)`."""
    with locked_state(copytree(stored, tmp_path / "state")) as folder:
        state = resumed(folder)
    assert state.client_id.encode() in (stored / "snapshot.npz").read_bytes()
    assert [device for _, device in state.heartbeats.overdue(now=1000)] == ["probe"]
    assert len(judge(state.screener, 16, redelivered=True)[0]) == 4
    assert len(state.screener.screen.roster) == 4


def test_a_journal_cut_anywhere_gives_whole_records_and_carries_on(tmp_path):
    records = [b"first", b"second", b"third"]
    with locked_state(tmp_path) as folder:
        folder.replace(({}, {}))
        folder.append(records)
        journal = tmp_path / "journal-1"
        whole = journal.read_bytes()
        for length in range(len(whole)):
            journal.write_bytes(whole[:length] + bytes(20))
            kept = records[: (length >= 13) + (length >= 27)]
            assert folder.load()[1] == kept
            folder.append([b"next"])
            assert folder.load()[1] == [*kept, b"next"]


def test_writes_that_fail_for_lack_of_space_can_be_tried_again(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with locked_state(tmp_path) as folder:
        folder.replace(({"age": 1}, {}))
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            with pytest.raises(OSError, match="No space"):
                folder.append([b"once"])
            with pytest.raises(OSError, match="No space"):
                folder.replace(({"age": 2}, {}))
        folder.append([b"once"])
        assert folder.load() == (({"age": 1}, {}), [b"once"])


def test_a_held_folder_is_refused(tmp_path):
    refused = pytest.raises(InputError, match="another gateway")
    with locked_state(tmp_path), refused, locked_state(tmp_path):
        pass


def test_a_damaged_snapshot_is_refused_and_kept(tmp_path):
    (tmp_path / "snapshot.npz").write_bytes(b"PK half")
    with locked_state(tmp_path) as folder, pytest.raises(InputError, match="backup"):
        resumed(folder)
    assert (tmp_path / "snapshot.npz").read_bytes() == b"PK half"


def test_damage_before_a_journals_last_record_is_refused_and_kept(tmp_path):
    with locked_state(tmp_path) as folder:
        folder.replace(({}, {}))
        folder.append([b"first", b"second", b"third"])
        journal = tmp_path / "journal-1"
        whole = journal.read_bytes()
        for place in range(27):
            spoilt = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
            journal.write_bytes(spoilt)
            with pytest.raises(InputError, match="journal-1 is damaged"):
                folder.load()
            assert journal.read_bytes() == spoilt


@pytest.mark.parametrize("lost", ["snapshot.npz", "journal-1"])
def test_a_missing_file_is_no_fresh_start(tmp_path, lost):
    with locked_state(tmp_path) as folder:
        resumed(folder)
        folder.append([b"a record"])
        (tmp_path / lost).unlink()
        with pytest.raises(InputError, match=f"{lost} is missing"):
            resumed(folder)
    (tmp_path / "journal-1").write_bytes(b"")  # As advised, or as a first start leaves it.
    with locked_state(tmp_path) as folder:
        assert len(resumed(folder).screener.screen.roster) == 0


def test_a_model_is_adopted_once_and_settings_last(tmp_path):
    Screen().save(tmp_path / "first.npz")
    Screen(false_alarm_rate=0.01).save(tmp_path / "second.npz")
    with locked_state(tmp_path / "state") as folder:
        state = resumed(folder, tmp_path / "first.npz")
        folder.append([record(state, 5)])
        assert len(resumed(folder, tmp_path / "first.npz", 90).screener.screen.roster) == 4
        assert resumed(folder).screener.screen.model.options.accept_after == 90
        afresh = resumed(folder, tmp_path / "second.npz")
    assert (len(afresh.screener.screen.roster), afresh.client_id) == (0, state.client_id)


def test_a_redelivery_teaches_nothing_even_with_a_new_time_of_arrival():
    screener, twin = Screener(Screen()), Screener(Screen())
    judge(screener, 20)
    judge(twin, 20)
    assert judge(screener, 20, redelivered=True, time=3600 * SECOND)[0] == []
    assert as_bytes(screener.state()) == as_bytes(twin.state())
    assert len(judge(screener, 1, 20, redelivered=True)[0]) == 4  # The first copy never came.


def test_a_message_judged_in_part_is_finished_on_redelivery():
    screener = Screener(Screen())
    message = [one._replace(receipt=7, position=at) for at, one in enumerate(entries(screener, 2))]
    screener.judge(message[:4])
    verdicts, *_ = screener.judge([entry._replace(redelivered=True) for entry in message])
    assert [entry.position for entry, _ in verdicts] == [4, 5, 6, 7]


def test_receipts_are_forgotten_before_packet_identifiers_come_round():
    screener = Screener(Screen())
    judge(screener, 1)
    judge(screener, 1, 1, delivery=REMEMBERED_DELIVERIES + 10)
    assert len(judge(screener, 1, redelivered=True)[0]) == 4


def test_a_resent_value_keeps_its_verdict_and_teaches_nothing():
    screener, twin = Screener(Screen()), Screener(Screen())
    judge(twin, 300)
    last, verdict = judge(screener, 300)[0][-1]
    resent = [last._replace(time=last.time + n * SECOND, may_repeat=True) for n in range(1, 31)]
    assert {again for _, again in screener.judge(resent)[0]} == {verdict}
    assert as_bytes(screener.screen.state()) == as_bytes(twin.screen.state())


def report(heartbeats, now, beat=Beat.TIMELY):
    time = int(now * SECOND)
    entry = Entry(0, time, 1.0, False, False, 0, 0, 0, time, beat=beat)
    return heartbeats.record(("hall", "probe"), entry, time, now)


def beat(heartbeats, gaps_s, is_timely=True):
    now = 0.0
    for gap_s in [0, *gaps_s]:
        now += gap_s
        report(heartbeats, now, Beat.TIMELY if is_timely else Beat.QUEUED)
    return now


def test_a_regular_device_is_reported_once_when_it_stops_and_when_it_returns():
    heartbeats = Heartbeats()
    last = beat(heartbeats, [60, 0.01, 60, 61, 59, 60])
    assert heartbeats.overdue(last + 150) == []
    (silence,) = map(heartbeats.call_silent, heartbeats.overdue(last + 200))
    assert (silence.device, silence.silent, round(silence.interval_s)) == ("probe", True, 60)
    heartbeats = Heartbeats(heartbeats.state())
    assert heartbeats.overdue(last + 900) == []
    assert report(heartbeats, 2000).silent is False
    assert report(heartbeats, 2060) is None


def test_silence_is_no_fault_without_a_rhythm_or_while_we_were_away():
    chance = random.Random(1)
    irregular, queued, excused = Heartbeats(), Heartbeats(), Heartbeats()
    beat(irregular, [chance.lognormvariate(4, 2) for _ in range(30)])
    beat(queued, [0.3] * 30, is_timely=False)
    beat(excused, [60] * 30)
    excused.restart_timers(1e6)
    assert [heartbeats.overdue(1e6 + 1) for heartbeats in (irregular, queued, excused)] == [
        [],
        [],
        [],
    ]
