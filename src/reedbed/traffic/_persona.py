"""`traffic persona`: from a donor's recording to a persona."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reedbed._core.results import Result
from reedbed._core.wording import counted, duration
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed.files import Dialect
from reedbed.traffic._disguises.default.persona import DAY, Persona
from reedbed.traffic._traces.recording import Recording, Sources, input_paths, read_recording
from reedbed.traffic._traces.table import TimeLike
from reedbed.traffic._traces.trace import Trace, without_outages
lazy from reedbed.traffic._flows.learning import learn_headers

PAUSE_BETWEEN_FILES = 10.0  # Seconds: enough to keep one file's last episode from the next's first.
STRAY_SHARE = 0.01  # Of the packets. With more beyond it, a long silence is the donor's own.
NO_LARGE_EPISODE = (
    "Nothing that the donor did stands out from its usual traffic, so events will be hard to see "
    "in a disguise. Record it while it is being used."
)


@dataclass(frozen=True, eq=False, repr=False)
class Casting(Result):
    """A new persona, and what was found in its donor.

    Attributes:
        persona: To give to `disguise`.
        output: Where it was saved, if anywhere.
        notes: Anything odd about the input, in sentences.
    """

    persona: Persona
    output: Path | None
    notes: list[str]

    @property
    def repeats_a_day(self) -> float:
        """How many times the donor's recording is used up by one day of disguise."""
        return DAY / self.persona.donor.duration

    def summary(self) -> dict[str, Any]:
        donor, model = self.persona.donor, self.persona._donor_model
        return {
            "output": self.output and str(self.output),
            "packets": len(donor),
            "seconds": donor.duration,
            "timers": self.listing().to_dicts(),
            "episodes": 0 if model.only_timers else len(model.episodes.ranking),
            "striking_episodes": model.episodes.large,
            "repeats_a_day": self.repeats_a_day,
            "headers": self.persona._header_model is not None,
            "notes": self.notes,
        }

    def describe(self) -> list[str]:
        facts = self.summary()
        lines = [
            f"Learnt a persona from {counted(facts['packets'], 'packet')} in "
            f"{duration(facts['seconds'])}: {counted(len(facts['timers']), 'timer')} and "
            f"{counted(facts['episodes'], 'episode')}, {facts['striking_episodes']} of them large."
        ]
        if self.repeats_a_day >= 2:
            lines.append(
                f"A day of disguise repeats it about {self.repeats_a_day:,.0f} times, "
                "reordered and retimed. A longer recording repeats less."
            )
        else:
            lines.append(f"A disguise of over {duration(facts['seconds'])} starts to repeat it.")
        if not facts["striking_episodes"]:
            lines.append(NO_LARGE_EPISODE)
        if not facts["headers"]:
            lines.append("A trace has no headers, so a capture made with it gets generic ones.")
        lines.append("It holds no address, name, payload or date. Keep it private all the same.")
        return lines + self.notes

    def listing(self) -> pl.DataFrame:
        rows = [
            (timer.period, len(timer.exchanges.runs), int(np.median(timer.exchanges.runs.lengths)))
            for timer in self.persona._donor_model.timers
        ]
        schema = {"period_s": pl.Float64, "beats": pl.Int64, "packets_a_beat": pl.Int64}
        return pl.DataFrame(rows, schema, orient="row")


def persona(
    donors: Sources,
    *,
    output: PathLike | None = None,
    device: str | None = None,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    force: bool = False,
    dialect: Dialect | None = None,
) -> Casting:
    """Learn how a donor device behaves, so that `disguise` can imitate it.

    Args:
        donors: Captures or traces of the device. The time between files is left out.
        output: An .npz file to save the persona in.
        device: The donor's address, or its name in a trace, if the files hold other devices.
        start: When recording began, as seconds since 1970 or a timestamp. By default, the input's
            first packet.
        end: When it ended. By default, the input's last packet.
        force: Replace outputs that exist.
        dialect: How to read traces and timestamps.

    Returns:
        The persona, with a summary of its timers and episodes.

    Raises:
        InputError: An input is unusable, the donor is not clear or has too few packets, or the
            output cannot be written.

    Example:
        >>> from reedbed import traffic
        >>> traffic.persona("donor.pcap").listing()["period_s"].round().to_list()
        [70.0]
    """
    destination = (
        None if output is None else claim(output, input_paths(donors), force, private=True)
    )
    recording = read_recording(donors, device=device, start=start, end=end, dialect=dialect)
    donor, packets = without_outages(_without_breaks(recording), STRAY_SHARE), recording.packets
    learnt = Persona.learn(donor)
    if packets is not None:
        learnt = replace(learnt, _header_model=learn_headers(packets, donor.sent))
    if destination:
        learnt.save(destination.path, force=force)
    return Casting(learnt, destination.path if destination else None, recording.notes)


def _without_breaks(recording: Recording) -> Trace:
    """Close up the time between files, which would otherwise be taken for the donor's silence."""
    trace = recording.trace
    firsts, lasts = np.clip(sorted(recording.periods), trace.start, trace.end).T
    breaks = firsts[1:] - np.maximum.accumulate(lasts)[:-1] - PAUSE_BETWEEN_FILES
    removed = np.append(0, np.cumsum(np.maximum(breaks, 0)))
    time = trace.time - removed[np.searchsorted(firsts[1:], trace.time, "right")]
    return replace(trace, time=time, end=float(trace.end - removed[-1]))
