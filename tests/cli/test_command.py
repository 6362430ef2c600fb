"""What every command promises: help, one-line errors, exit statuses, and no partial output."""

import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import typer

from reedbed._simulate.frames import pcap_file
from reedbed.cli import build_app

COMMAND = [sys.executable, "-m", "reedbed"]
READERS = {
    "labels repair": "--label label -o out.csv",
    "labels poison": "--label label --rate 0.1 -o out.csv",
    "labels study": "--label label",
    "profiler train": "--label label -o out.npz",
    "sensors fit": "-o out.npz",
    "sensors check": "-o out.csv",
    "sensors study": "",
    "traffic devices": "",
    "traffic packets": "-o out.csv",
    "traffic features": "-o out.csv",
    "traffic sanitize": "-o out.pcap",
    "traffic persona": "-o out.npz",
    "traffic audit": "input",
}
BAD_FILES = {
    "missing": None,
    "empty": b"",
    "wrong kind": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "wrong columns": b"colour,shape\nred,round\nblue,square\n",
}
POISON = ["labels", "poison", "in.csv", "--label", "label", "--rate", "0.5", "-o", "out.csv"]


def command_names(group=None, path=()):
    for name, command in (group or typer.main.get_command(build_app())).commands.items():
        if hasattr(command, "commands"):
            yield from command_names(command, (*path, name))
        else:
            yield " ".join((*path, name))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def table(folder):
    (folder / "in.csv").write_text("size,label\n" + "1,a\n2,\x1b[2Jb\n" * 5000)
    return folder / "in.csv"


@pytest.mark.parametrize("name", list(command_names()))
def test_help_shows_an_example(reedbed, name):
    assert f"Example:\n    reedbed {name}" in reedbed(*name.split(), "--help").stdout


def test_help_imports_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "sensors", "check", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    imported = {line.split()[-1] for line in trace.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "rich"}


@pytest.mark.parametrize("name", ["traffic devices", "traffic packets", "traffic sanitize"])
def test_a_streaming_command_starts_light_and_can_still_report(folder, name):
    (folder / "in.pcap").write_bytes(pcap_file([(1.0, bytes(60))]))
    words = [*name.split(), "in.pcap", *READERS[name].split(), "--force"]
    timed = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    trace = subprocess.run(timed, capture_output=True, text=True, check=True).stderr
    assert "scipy.linalg.blas" not in trace
    assert ("polars" in trace) == (name != "traffic sanitize")
    subprocess.run([*COMMAND, *words, "--report", "out.html"], capture_output=True, check=True)
    assert (folder / "out.html").exists()


@pytest.mark.parametrize("content", BAD_FILES.values(), ids=BAD_FILES)
@pytest.mark.parametrize("name", READERS)
def test_a_bad_file_gives_one_line_and_no_output(reedbed, folder, name, content):
    if content is not None:
        (folder / "input").write_bytes(content)
    printed = reedbed(*name.split(), "input", *READERS[name].split(), status=2)
    assert printed.stdout == ""
    assert printed.stderr.startswith("reedbed: input")
    assert printed.stderr.count("\n") == 1
    assert {path.name for path in folder.iterdir()} <= {"input"}


def test_a_report_is_checked_before_the_work(reedbed, folder, table):
    (folder / "old.html").write_text("old")
    assert "--force" in reedbed(*POISON, "--report", "old.html", status=2).stderr
    assert not (folder / "out.csv").exists()


def test_a_full_disk_leaves_no_partial_output(folder, table, monkeypatch):
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # It would complain as well.

    def shrink_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run([*COMMAND, *POISON], preexec_fn=shrink_the_disk, capture_output=True)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert list(folder.iterdir()) == [table]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_partial_output(folder, stop):
    def heed_interrupts():  # A test run in the background inherits deafness to them.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    arguments = [*COMMAND, "traffic", "packets", "-", "-o", "out.csv"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, preexec_fn=heed_interrupts) as process:
        process.stdin.write(pcap_file([(1.0, bytes(60))] * 100))
        process.stdin.flush()
        while not any(folder.iterdir()) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(stop)
        assert process.wait(60) == 130
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(("setting", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_that_want_it(folder, table, setting, coloured):
    screen, terminal = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | setting
    subprocess.run([*COMMAND, *POISON], stdout=terminal, env=environment, check=True)
    assert (b"\x1b[" in os.read(screen, 10_000)) == coloured
    os.close(screen)
    os.close(terminal)


def test_a_first_run_says_that_it_compiles_into_the_chosen_folder(folder):
    (folder / "in.pcap").write_bytes(pcap_file([]))
    screen, terminal = pty.openpty()
    environment = os.environ | {"REEDBED_CACHE": "cache", "NUMBA_DISABLE_JIT": "0", "TERM": "xterm"}
    command = [*COMMAND, "traffic", "devices", "in.pcap"]
    with subprocess.Popen(command, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Reading fails once the other end is closed.
            while more := os.read(screen, 10_000):
                shown += more
    os.close(screen)
    assert b"Compiling" in shown
    assert list((folder / "cache").rglob("*.nbi"))


def test_an_error_names_the_flag_and_not_the_parameter(reedbed, table):
    reedbed(*POISON)
    assert reedbed(*POISON, status=2).stderr.endswith("or pass --force.\n")


def test_the_shell_can_complete_commands():
    words = {
        "_REEDBED_COMPLETE": "complete_bash",
        "COMP_WORDS": "reedbed labels re",
        "COMP_CWORD": "2",
    }
    assert subprocess.check_output(COMMAND, env=os.environ | words, text=True).split() == ["repair"]
