"""The default disguise: pass a small summary of the source, and generate the rest from a donor.

    source ──summarise──> Activity ──render──> disguised trace
                                        ^
    donor ──Persona.learn──> Persona ───┘

`render` is never given the source, so `Activity` is all that can pass.
"""

import numpy as np

from reedbed.traffic._disguises.default.activity import Reveal, summarise
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._disguises.default.rendering import Rendering, render
from reedbed.traffic._traces.trace import Trace


def disguise_trace(
    source: Trace, persona: Persona, *, rng: np.random.Generator, reveal: Reveal = "spans"
) -> Rendering:
    """Traffic like the persona's, over the source's period, and busy when the source was."""
    secret, visible = rng.spawn(2)  # The output shows many draws, but none that chose a decoy.
    slots = persona.slots_for(source.duration)
    activity = summarise(source, slots=slots, reveal=reveal, rng=secret)
    return render(activity, persona, rng=visible)
