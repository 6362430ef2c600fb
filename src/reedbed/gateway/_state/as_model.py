"""What a gateway has learnt, for `check` and `Screen.load`."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from reedbed._core.errors import InputError
from reedbed.gateway._state.folder import SNAPSHOT, StateFolder
from reedbed.gateway._state.recovery import recovered
from reedbed.sensors import Screen


def screen_in(folder: Path) -> Screen:
    """Works on a copy, since recovery tidies the files, and the gateway may be running."""
    with tempfile.TemporaryDirectory() as scratch:
        _copy(folder, Path(scratch))
        try:
            state = recovered(StateFolder(Path(scratch)))
        except InputError as error:
            raise InputError(error.cause, error.fix, folder) from None
    assert state
    return state.screener.screen


def _copy(folder: Path, scratch: Path) -> None:
    snapshot = folder / SNAPSHOT
    if not snapshot.is_file():
        cause = "the folder holds no gateway's state"
        raise InputError(
            cause, "Give a model's file, or the folder of a gateway that has run", folder
        )
    copied = None
    while copied != (copied := snapshot.stat().st_mtime_ns):  # A new one deletes the old journal.
        for file in (snapshot, *folder.glob("journal-[0-9]*")):
            with suppress(FileNotFoundError):
                shutil.copy(file, scratch)
