"""With nothing compiled, the command shares the compiling with a second process."""

import os
import subprocess
import sys

import pytest

from tests.sensors.building import during, history_and_spoilt, spoil

pytestmark = pytest.mark.compiled


def run(cache, *arguments):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run([sys.executable, "-m", *arguments], env=variables, capture_output=True)


def test_the_second_process_leaves_only_the_screening_kernel(tmp_path):
    readings, cache = tmp_path / "in.csv", tmp_path / "cache"
    spoil(history_and_spoilt()[1], during("west-0", 850, 950), 21.5).write_csv(readings)
    assert run(cache, "reedbed.sensors._batch.warm_up").returncode == 0
    ahead = set(cache.rglob("*.nbc"))
    assert (
        run(cache, "reedbed", "sensors", "check", readings, "-o", tmp_path / "v.csv").returncode
        == 0
    )
    assert [path.name.partition(".")[0] for path in set(cache.rglob("*.nbc")) - ahead] == ["screen"]


def test_bad_input_does_not_wait_for_the_compiler(tmp_path):
    (readings := tmp_path / "in.csv").write_text("time,device,kind,value\nsoon,a,b,1\n")
    done = run(
        tmp_path, "reedbed", "sensors", "check", readings, "-o", tmp_path / "v.csv", "--jobs", "2"
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert not list(tmp_path.rglob("screen.*.nbc"))
