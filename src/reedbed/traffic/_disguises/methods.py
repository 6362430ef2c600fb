"""The three ways to disguise one device, behind one interface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from reedbed._core.errors import InputError
from reedbed._core.wording import quoted
from reedbed.traffic._disguises.default.activity import Reveal
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._disguises.generated import Generated
from reedbed.traffic._traces.trace import Trace
lazy from reedbed.traffic._disguises.published import laplace, lstm

type MethodName = Literal["auto", "lstm", "laplace"]

_CLUSTERS = (
    "The way in which events cluster passes too. By that, an informed reader named one test device "
    "in five most of the time."
)
LEAKS_BY_REVEAL: dict[Reveal, tuple[str, ...]] = {
    "levels": ("The busiest moments pass among decoys, each at one of three levels.", _CLUSTERS),
    "times": ("The times of the busiest moments pass among decoys.", _CLUSTERS),
    "half": ("The times of about half of the busiest moments pass among decoys.",),
    "spans": ("The busiest moment of each span of time passes, among decoys.",),
    "nothing": ("Nothing of the source passes but the length of the period.",),
}


@dataclass(frozen=True, kw_only=True)
class DisguiseMethod:
    name: MethodName
    reveal: Reveal
    sizes_only: bool
    scale: float | None

    def __post_init__(self) -> None:
        for option, value, kind in (
            ("method", self.name, MethodName),
            ("reveal", self.reveal, Reveal),
        ):
            if value not in get_args(kind.__value__):
                raise InputError(
                    f'`{option}` cannot be "{value}"',
                    f"It takes {quoted(get_args(kind.__value__))}",
                )
        for option, given, owner in (
            ("reveal", self.reveal != "spans", "auto"),
            ("sizes_only", self.sizes_only, "lstm"),
            ("scale", self.scale is not None, "laplace"),
        ):
            if given and self.name != owner:
                raise InputError(
                    f'`{option}` belongs to `method="{owner}"`', "Leave one of them out"
                )
        if self.name == "lstm":
            lstm.require()

    def pair(self, devices: int, personas: Sequence[Persona]) -> list[Sequence[Persona]]:
        """Share out the personas. With one device, `lstm` picks the best of any number."""
        if not personas:
            return [()] * devices
        if self.name == "lstm" and devices == 1:
            return [personas]
        if len(personas) != devices:
            raise InputError(
                "`devices` and `personas` do not pair up", "Give one persona for each device"
            )
        return [[persona] for persona in personas]

    def apply(
        self, source: Trace, personas: Sequence[Persona], rng: np.random.Generator
    ) -> Generated:
        if self.name == "auto":
            rendering = disguise_trace(source, personas[0], rng=rng, reveal=self.reveal)
            details = {"reveal": self.reveal, "slots": len(rendering.activity.times)}
            leaks = LEAKS_BY_REVEAL[self.reveal]
            return Generated(rendering.trace, leaks, details, personas[0], rendering)
        if self.name == "lstm":
            targets = [persona.donor for persona in personas]
            best = lstm.transform(source, targets, sizes_only=self.sizes_only, rng=rng)
            return replace(best, persona=personas[best.details["target"]])
        scale = laplace.DEFAULT_SCALE if self.scale is None else self.scale
        noisy = laplace.add_noise(source, scale=scale, rng=rng)
        return replace(noisy, persona=personas[0] if personas else None)
