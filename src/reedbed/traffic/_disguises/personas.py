"""Choose what each device becomes, so that it is like no device of the capture."""

from collections.abc import Iterable, Sequence

from reedbed._core.errors import InputError
from reedbed._core.scratch import scratch_folder
from reedbed.traffic._checks.patterns import check_patterns
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._persona import persona
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import Recording
lazy from reedbed._simulate.invented import MAC, invent_capture


class RecognisableError(InputError):
    """The disguise was not kept, because a device of the input can still be found in it."""


def invented(key: Key, device: str | None) -> Persona:
    """The same for the same key and device."""
    with scratch_folder() as folder:
        capture = folder / "invented.pcap"
        capture.write_bytes(invent_capture(key.generator("persona", device)))
        return persona(capture, device=MAC).persona


def refuse_lookalikes(personas: Iterable[Persona], devices: Sequence[Recording]) -> None:
    """A persona of any model that the home has would publish that it has one."""
    for own in personas:
        for device in devices:
            if (check := check_patterns(device.trace, own.donor)).leak:
                cause = (
                    f"nothing was written, as a persona is too like {device.name or 'the source'}"
                )
                fix = "Choose a donor of another model than yours, or leave out `personas`"
                raise RecognisableError(f"{cause}: {check.finding}", fix)
