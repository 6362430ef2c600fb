"""Kernels compile once, are never stale, and run where nothing can be written."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.compiled
FILES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2",
    "callee.py": """
from reedbed._core.kernels import inlined
from sample.constants import FACTOR

@inlined()
def scaled(value):
    return FACTOR * value
""",
    "caller.py": """
from reedbed._core.kernels import kernel
from sample import callee

@kernel
def shifted(value):
    return callee.scaled(value) + 1
""",
}
PROGRAM = "from sample.caller import shifted; print(shifted(10), len(shifted.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    (tmp_path / "sample").mkdir()
    for name, text in FILES.items():
        (tmp_path / "sample" / name).write_text(text)
    return tmp_path / "sample"


def run(package, **variables):
    """The kernel's answer, and whether it came from the cache."""
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    command = [sys.executable, "-B", "-c", PROGRAM]
    printed = subprocess.check_output(command, cwd=package.parent, env=inherited | variables)
    return tuple(map(int, printed.split()))


def test_a_kernel_is_compiled_again_only_when_its_sources_change(package):
    assert [run(package), run(package)] == [(21, False), (21, True)]
    (package / "constants.py").write_text("FACTOR = 3")
    assert [run(package), run(package)] == [(31, False), (31, True)]
    assert run(package, NUMBA_BOUNDSCHECK="1") == (31, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "crc"])
@pytest.mark.parametrize("damage", ["cut", "zeros"])
def test_a_damaged_cache_is_rebuilt(package, suffix, damage):
    run(package)
    files = list(package.rglob(f"*.{suffix}"))
    assert files
    for file in files:
        content = file.read_bytes()
        third = len(content) // 3
        rest = b"" if damage == "cut" else bytes(third + 1) + content[2 * third + 1 :]
        file.write_bytes(content[:third] + rest)
    assert [run(package), run(package)] == [(21, False), (21, True)]


def test_a_read_only_installation_uses_the_home_folder_or_no_cache(package):
    blocked = package / "__pycache__"
    blocked.touch()  # Unlike permissions, this also stops root.
    home = {"HOME": str(package.parent), "XDG_CACHE_HOME": str(package.parent)}
    assert [run(package, **home), run(package, **home)] == [(21, False), (21, True)]
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (21, False)
