"""Everything that a gateway keeps from one run to the next, and how a run picks it up."""

import hashlib
import logging
import secrets
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from reedbed._core.errors import InputError
from reedbed._io.stored import Contents
from reedbed.gateway._pipeline.screener import Screener
from reedbed.gateway._pipeline.silence import Heartbeats
from reedbed.gateway._state.folder import START_AFRESH, JournalError, StateFolder
from reedbed.sensors import Screen
from reedbed.sensors._limits import LimitsByKind

log = logging.getLogger(__name__)


@dataclass
class State:
    screener: Screener
    model: str | None  # The digest of the file that the screen began as.
    # The broker keeps our queue under this. 23 letters and digits suit every broker [MQTT-3.1.3-5].
    client_id: str = field(default_factory=lambda: f"reedbed{secrets.token_hex(8)}")
    filters: list[str] = field(default_factory=list)  # All that the broker may still hold for us.
    heartbeats: Heartbeats = field(default_factory=Heartbeats)
    has_legacy_keys: bool = False  # It began under 0.1.0, which read payloads' keys differently.

    def settings(self) -> tuple[object, ...]:
        """What a run's options can change. The journal does not record these."""
        screen_model = self.screener.screen.model
        return self.model, self.filters, screen_model.options, screen_model.limits.by_kind

    def snapshot(self) -> Contents:
        metadata, arrays = self.screener.state()
        metadata |= {"model": self.model, "client_id": self.client_id, "filters": self.filters}
        metadata |= {"pulses": self.heartbeats.state(), "legacy_keys": self.has_legacy_keys}
        return metadata, arrays

    @classmethod
    def from_stored(cls, snapshot: Contents, records: Sequence[bytes]) -> Self:
        screener, metadata = Screener.from_state(snapshot), snapshot[0]
        for record in records:
            screener.replay(record)
        own = metadata["model"], metadata["client_id"], metadata["filters"]
        return cls(
            screener, *own, Heartbeats(metadata["pulses"]), metadata.get("legacy_keys", True)
        )


def resume(
    folder: StateFolder,
    model: Path | None,
    filters: list[str],
    accept_after: float | None,
    limits: LimitsByKind | None,
) -> State:
    """Carry on from the folder. `model` is used only if the folder did not begin from it."""
    fitted = Screen.load(model) if model else None
    digest = hashlib.sha256(model.read_bytes()).hexdigest() if model else None
    state = _recovered(folder) or State(Screener(fitted or Screen()), digest)
    before = state.settings()
    if fitted and digest != state.model:
        log.warning("%s is a new model: it replaces what this gateway had learnt", model)
        state.screener.adopt(fitted)
        state.model = digest
    state.screener.screen = state.screener.screen.changed(accept_after=accept_after, limits=limits)
    state.filters = sorted({*state.filters, *filters})
    if state.settings() != before:  # Otherwise write nothing, so as to start on a full disk too.
        folder.replace(state.snapshot())
    return state


def _recovered(folder: StateFolder) -> State | None:
    try:
        stored = folder.load()
        return State.from_stored(*stored) if stored else None
    except JournalError:
        raise
    except (LookupError, TypeError, ValueError, struct.error) as error:
        cause = error.cause if isinstance(error, InputError) else "it is damaged"
        raise InputError(f"the state cannot be read: {cause}", START_AFRESH, folder.path) from None
