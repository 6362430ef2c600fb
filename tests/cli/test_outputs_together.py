"""A run's outputs appear together or not at all, and leave nothing hidden behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from reedbed import InputError, sensors, traffic
from tests.capture import handmade

CAMERA = "02:00:00:00:00:01"
# Each reads from the demo's folder, {in}, and writes in the current one.
RUNS = [
    "demo -o demo",
    "labels poison {in}/devices.csv --label device --rate 0.1 -o out.csv",
    "sensors fit {in}/history.csv -o site.npz",
    "sensors check {in}/readings.csv -o out.csv --health health.csv --state state.npz",
    "traffic packets {in}/home.pcap {in}/donor.pcap -o out.parquet",
    "traffic sanitize {in}/home.pcap {in}/donor.pcap -o clean --key key --mapping mapping.csv",
    f"traffic disguise {{in}}/home.pcap --device {CAMERA} -o out.pcap --key key",
    "traffic release {in}/home.pcap -o public --key key",
]
CAPTURE = handmade.pcap(handmade.home())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    (tmp_path / "in.pcap").write_bytes(CAPTURE)
    monkeypatch.chdir(tmp_path / "out")
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.compiled
@pytest.mark.parametrize("run", RUNS)
def test_a_report_that_fails_takes_every_output_with_it(
    reedbed, demo_folder, folder, monkeypatch, run
):
    def full_disk(*_):
        raise OSError("no space left")

    monkeypatch.setattr("reedbed.cli._command.save_report", full_disk)
    words = run.replace("{in}", str(demo_folder)).split()
    assert "no space left" in reedbed(*words, "--report", "report.html", status=1).stderr
    assert contents(folder) == {}


def test_one_output_that_cannot_be_written_holds_back_the_others(folder):
    name = "x" * 40_000  # Too long for a worksheet's cell.
    rows = "".join(f"{1_700_000_000 + 60 * n},{name},flow,{n % 7}\n" for n in range(20))
    Path("../in.csv").write_text(f"time,device,kind,value\n{rows}")
    with pytest.raises(InputError, match="worksheet"):
        sensors.check("../in.csv", output="out.csv", health="health.xlsx", state="state.npz")
    assert contents(folder) == {}


def test_a_rename_that_fails_brings_back_the_files_before_it(folder, monkeypatch):
    def run():
        traffic.sanitize("../in.pcap", output="out.pcap", mapping="mapping.csv", force=True)

    def second_fails(source, target, replace=os.replace):
        if Path(target).parent == folder:
            renamed.append(target)
            if len(renamed) == 2:
                raise PermissionError("another program has it open")
        replace(source, target)

    run()
    before, renamed = contents(folder), []
    monkeypatch.setattr(os, "replace", second_fails)
    with pytest.raises(PermissionError):
        run()
    assert contents(folder) == before


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_but_a_secret_stays_private(folder, mode):
    for name in ("out.pcap", "mapping.csv"):
        Path(name).touch()
        Path(name).chmod(mode)
    traffic.sanitize("../in.pcap", output="out.pcap", mapping="mapping.csv", force=True)
    assert Path("out.pcap").stat().st_mode & 0o777 == mode
    assert Path("mapping.csv").stat().st_mode & 0o777 == mode & 0o700


@contextmanager
def under_way(folder, hang_up=signal.SIG_DFL):
    """A run that has begun its output, and waits for the rest of its input."""
    command = [sys.executable, "-m", "reedbed", "traffic", "packets", "-", "-o", "slow.csv"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    usual = signal.signal(signal.SIGHUP, hang_up)  # The child inherits it, with no fork of ours.
    run = subprocess.Popen(command, **pipes)
    signal.signal(signal.SIGHUP, usual)
    with run:
        while run.poll() is None and "slow.csv" not in contents(folder):
            time.sleep(0.02)
        yield run


def test_a_hang_up_cleans_up(folder):
    with under_way(folder) as run:
        run.send_signal(signal.SIGHUP)
        assert run.wait() == 130
    assert contents(folder) == {}


def test_a_run_under_nohup_goes_on(folder):
    with under_way(folder, signal.SIG_IGN) as run:
        run.send_signal(signal.SIGHUP)
        run.communicate(CAPTURE)
    assert (run.returncode, list(contents(folder))) == (0, ["slow.csv"])


def test_the_next_run_clears_the_drafts_of_a_killed_one_and_no_other_file(folder):
    Path(".reedbed-notes.lock").touch()
    with under_way(folder) as run:
        run.kill()
    assert "slow.csv" in contents(folder)
    traffic.packets("../in.pcap", output="next.csv")
    assert set(contents(folder)) == {"next.csv", ".reedbed-notes.lock"}


def test_the_drafts_of_a_living_run_are_left_alone(folder):
    with under_way(folder) as run:
        traffic.packets("../in.pcap", output="next.csv")
        run.communicate(CAPTURE)
    assert contents(folder) == dict.fromkeys(("slow.csv", "next.csv"), contents(folder)["next.csv"])


def test_a_file_that_appears_during_a_run_is_not_replaced(folder):
    with under_way(folder) as run:
        Path("slow.csv").write_text("mine")
        _, complaint = run.communicate(CAPTURE)
    assert (run.returncode, complaint.count(b"\n")) == (2, 1)
    assert contents(folder) == {"slow.csv": b"mine"}
