"""Kernels compile once, also where nothing beside them can be written, and load quickly."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from reedbed._core import progress
from reedbed._core.kernels import kernel

@kernel
def spread(values):
    return np.sort(values)[-1] - values.min()

def announce(description, total):
    print(description)
    return progress.nullcontext()

with progress.shown_by(announce):
    print(spread(np.array([3.0, 9.0, 4.0])), "scipy.linalg" in sys.modules)
"""


def test_a_kernel_says_that_it_compiles_and_does_so_once(tmp_path):
    (tmp_path / "install").mkdir()
    program = tmp_path / "install/program.py"
    program.write_text(PROGRAM)
    environment = os.environ | {"REEDBED_CACHE": str(tmp_path / "cache")}

    def run():
        return subprocess.check_output([sys.executable, program], env=environment, text=True)

    assert run().startswith("Compiling")
    assert run() == "6.0 False\n"
    assert list(program.parent.iterdir()) == [program]
