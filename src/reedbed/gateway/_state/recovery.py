"""How a run picks up the state that the last one left."""

import hashlib
import logging
import struct
from pathlib import Path

from reedbed._core.errors import InputError
from reedbed.gateway._pipeline.alarms import Alarms
from reedbed.gateway._pipeline.screener import Screener
from reedbed.gateway._state.folder import START_AFRESH, JournalError, StateFolder
from reedbed.gateway._state.state import State
from reedbed.sensors import Screen
from reedbed.sensors._limits import LimitsByKind

log = logging.getLogger(__name__)


def resume(
    folder: StateFolder,
    model: Path | None,
    filters: list[str],
    accept_after: float | None,
    limits: LimitsByKind | None,
    client_id: str | None = None,
) -> State:
    """Carry on from the folder. `model` is used only if the folder did not begin from it."""
    fitted = Screen.load(model) if model else None
    digest = _digest(model) if model else None
    state = recovered(folder) or State(Screener(fitted or Screen()), digest)
    before = state.settings()
    if fitted and digest != state.model:
        log.warning("%s is a new model: it replaces what this gateway had learnt", model)
        state.screener.adopt(fitted)
        state.model, state.alarms = digest, Alarms()
    state.screener.screen = state.screener.screen.changed(accept_after=accept_after, limits=limits)
    state.alarms.follow(state.screener.screen.roster)
    if client_id and client_id != state.client_id:
        if state.filters:
            log.warning("what the broker holds for %s is left behind", state.client_id)
        state.client_id = client_id
    state.filters = sorted({*state.filters, *filters})
    if state.settings() != before:  # Otherwise write nothing, so as to start on a full disk too.
        folder.replace(state.snapshot())
    return state


def _digest(model: Path) -> str:
    """Another gateway's folder keeps changing, so it is known by its path."""
    identity = bytes(model.resolve()) if model.is_dir() else model.read_bytes()
    return hashlib.sha256(identity).hexdigest()


def recovered(folder: StateFolder) -> State | None:
    try:
        stored = folder.load()
        return State.from_stored(*stored) if stored else None
    except JournalError:
        raise
    except (LookupError, TypeError, ValueError, struct.error) as error:
        cause = error.cause if isinstance(error, InputError) else "it is damaged"
        raise InputError(f"the state cannot be read: {cause}", START_AFRESH, folder.path) from None
