"""Damaged files, loops, odd encodings and hostile names give one line or the right result."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from reedbed import InputError, labels, sensors, traffic
from tests.capture import handmade
from tests.capture.files import KEY_FILE

COMMAND = [sys.executable, "-m", "reedbed"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.pcap").write_bytes(handmade.pcap(handmade.home()))
    return tmp_path


def announce(*names):
    frames = (handmade.dhcp_request(n, f"02:00:00:00:00:{at:02}") for at, n in enumerate(names))
    Path("in.pcap").write_bytes(handmade.pcap(frames))


def test_any_wrong_byte_in_a_model_is_refused_or_changes_nothing():
    times = range(1_700_000_000, 1_700_006_000, 60)
    sensors.fit(pl.DataFrame({"time": times, "flow": [t % 7 for t in times]}), output="sound.npz")
    sound = Path("sound.npz").read_bytes()
    sensors.Screen.load("sound.npz").save("expected.npz")
    directory, refused = sound.index(b"PK\1\2"), 0
    for at in (*range(0, directory, directory // 60), *range(directory, len(sound), 7)):
        Path("model.npz").write_bytes(sound[:at] + bytes([sound[at] ^ 0x81]) + sound[at + 1 :])
        try:
            screen = sensors.Screen.load("model.npz")
        except InputError as error:
            refused += "damaged" in error.cause or "expands" in error.cause
            continue
        screen.save("found.npz", force=True)
        assert Path("found.npz").read_bytes() == Path("expected.npz").read_bytes(), at
    assert refused > 60


def test_a_persona_whose_index_loses_its_last_members_is_refused():
    content = bytearray(KEY_FILE.with_name("persona.npz").read_bytes())
    last_but_one = content.rindex(b"PK\1\2", 0, content.rindex(b"PK\1\2"))
    content[last_but_one + 33] = 1  # The length of its comment.
    Path("persona.npz").write_bytes(content)
    with pytest.raises(InputError, match="not a reedbed persona, or it is damaged"):
        traffic.Persona.load("persona.npz")


@pytest.mark.parametrize(("digits", "end"), [(32, b""), (32, b"\n"), (31, b"\n"), (63, b"\n")])
def test_part_of_a_key_is_refused(reedbed, digits, end):
    Path("key").write_bytes(KEY_FILE.read_bytes()[:digits] + end)
    words = "traffic sanitize in.pcap -o out.pcap --key key"
    (line,) = reedbed(*words.split(), status=2).stderr.splitlines()
    assert line.startswith(f"reedbed: key: it is not a key: it has {digits} hexadecimal digits")


@pytest.mark.parametrize("raw", [bytes(range(32)), b"thirty-two letters, as some use."])
def test_a_raw_key_equals_its_digits(raw):
    for name, content in (("raw", raw), ("digits", raw.hex().encode())):
        Path(name).write_bytes(content)
        traffic.sanitize("in.pcap", output=f"{name}.pcap", key=name)
    assert Path("raw.pcap").read_bytes() == Path("digits.pcap").read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        "traffic packets in.pcap -o loop.csv",
        "traffic packets in.pcap -o loop.csv/out.csv --force",
        "traffic devices in.pcap --report loop.html",
        "traffic devices loop.csv",
        "traffic sanitize in.pcap -o out.pcap --key loop.csv",
        "sensors check in.pcap -o out.csv --model loop.csv",
        "sensors check nest -o out.csv",
        "sensors check nest/**/*.csv -o out.csv",
        "traffic devices nest",
    ],
)
def test_a_loop_of_links_gives_one_line(reedbed, words):
    Path("nest/deep").mkdir(parents=True)
    Path("nest/a.csv").write_text("time,flow\n1700000000,1\n1700000060,2\n")
    links = {"loop.csv": "loop.csv", "loop.html": "loop.csv", "nest/deep/up": "..", "nest/x": "."}
    for link, target in links.items():
        Path(link).symlink_to(target)
    (line,) = reedbed(*words.split(), status=2).stderr.splitlines()
    assert "symbolic link" in line


def test_a_link_to_another_folder_is_followed():
    for name in ("nest", "elsewhere"):
        Path(name).mkdir()
    Path("in.pcap").rename("elsewhere/in.pcap")
    Path("nest/more").symlink_to("../elsewhere")
    assert traffic.devices("nest/../nest").packets == len(handmade.home())


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-16"])
def test_any_console_can_be_printed_on_and_json_is_utf_8(encoding):
    def printed(*options):
        command = [*COMMAND, "traffic", "devices", "in.pcap", *options]
        return subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding})

    name = "Küche-温度"
    Path("in.pcap").write_bytes(
        handmade.pcap([handmade.dhcp_request("x" * 13).replace(b"x" * 13, name.encode())])
    )
    assert name.encode(encoding, "backslashreplace").decode(encoding) in printed().decode(encoding)
    assert json.loads(printed("--json").decode("utf-8"))["devices"][0]["name"] == name


@pytest.mark.parametrize(
    "job", ["packets -o out.csv", "features -o out.csv", "sanitize -o out --mapping out.csv"]
)
def test_a_name_that_is_not_utf_8_is_written_with_escapes(reedbed, job):
    Path("nest").mkdir()
    for name in (b"nest/a.pcap", b"nest/caf\xe9.pcap"):
        Path(os.fsdecode(name)).write_bytes(Path("in.pcap").read_bytes())
    Path(os.fsdecode(b"nest/r\xe9sum\xe9.txt")).write_text("words")
    summary = reedbed("traffic", *job.split(), "nest", "--json", "--report", "out.html").json
    assert r"r\udce9sum\udce9.txt" in summary["notes"][0]
    assert r"caf\udce9.pcap" in Path("out.csv").read_text()


@pytest.mark.parametrize("name", ["who.csv", "who.tsv", "who.csv.gz"])
def test_a_name_from_the_network_is_no_formula(name):
    safe = {"=1+1": "'=1+1", "+1": "'+1", " -2": "' -2", "@A1": "'@A1", "a;=1": "a;'=1"}
    safe |= {"cam-1": "cam-1"}
    announce(*safe)
    assert traffic.devices("in.pcap", output=name).table["name"].to_list() == list(safe)
    written = pl.read_csv(name, separator="\t" if "tsv" in name else ",")
    assert written["name"].to_list() == list(safe.values())


def test_a_users_own_cells_come_out_as_they_went_in():
    cells = ["=1+1", "-2", "+44 20", "@home"]
    pl.DataFrame({"name": cells, "label": list("abab")}).write_csv("in.csv")
    labels.poison("in.csv", label="label", rate=0.5, output="out.csv")
    assert pl.read_csv("out.csv")["name"].to_list() == cells


def test_a_worksheet_is_refused_rather_than_cut():
    def poison(width):
        columns = {f"c{number}": [1, 2] for number in range(width - 1)}
        table = pl.DataFrame(columns | {"label": ["a", "b"]})
        return labels.poison(table, label="label", rate=0.5, output=f"{width}.xlsx")

    with pytest.raises(InputError, match="16,384 columns"):
        poison(16_385)
    assert not Path("16385.xlsx").exists()
