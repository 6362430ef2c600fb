"""nfstream, which has no build for this Python and so runs in one of its own."""

import os
from pathlib import Path

SCRIPT = """
import sys, nfstream
options = {"statistical_analysis": True, "n_dissections": 0, "decode_tunnels": False}
nfstream.NFStreamer(sys.argv[1], **options).to_csv(sys.argv[2])
"""


def nfstream_python() -> str:
    """Without it, what needs nfstream is skipped."""
    if not (python := os.environ.get("NFSTREAM_PYTHON")):
        raise FileNotFoundError("set NFSTREAM_PYTHON to a Python that has nfstream")
    return python


def nfstream_command(capture: str, folder: Path) -> list[str]:
    """The command that writes the flows of `capture` to flows.csv, both in `folder`."""
    return [nfstream_python(), "-c", SCRIPT, str(folder / capture), str(folder / "flows.csv")]
