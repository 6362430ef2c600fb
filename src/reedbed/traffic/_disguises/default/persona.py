"""A persona: a donor's traffic, without anything that says whose it was or when.

Only the donor's trace and header templates are stored. Its timers and episodes are found again on
loading, so a stored persona does not depend on how they are found.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed._core.wording import counted, duration, listed
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed._io.stored import StoredFormat
from reedbed.traffic._disguises.default.donor_model import DonorModel
from reedbed.traffic._flows.header_model import HeaderModel
from reedbed.traffic._traces.trace import LARGEST_PACKET, Trace

FORMAT = StoredFormat("persona", version=1, compressed=True)
HOUR, DAY = 3600, 86_400

SHORTEST_DONOR = 240  # Seconds.
FEWEST_PACKETS, FEWEST_PACKETS_IN_AN_HOUR = 50, 100
LONGEST_PERIOD = 366 * DAY
MOST_PACKETS = 20_000_000

# Slots follow the donor's own rate of large episodes, within these bounds.
FEWEST_SLOTS, FEWEST_SLOTS_AN_HOUR = 8, 0.6
MOST_SLOTS_IN_A_SHORT_PERIOD, MOST_SLOTS_AN_HOUR = 24, 2.0
SECONDS_A_SLOT = 20  # At least, or episodes would pile up in a period of a minute or two.


@dataclass(frozen=True, eq=False, repr=False)
class Persona:
    """A device model to imitate. Make one with `persona`, and keep it private.

    Attributes:
        donor: The donor's packets, on a clock that starts at 0.

    Example:
        >>> from reedbed import traffic
        >>> traffic.persona("donor.pcap").persona.save("donor-persona.npz", force=True)
        >>> traffic.Persona.load("donor-persona.npz").slots_for(600)
        8
    """

    donor: Trace
    _donor_model: DonorModel
    _header_model: HeaderModel | None = None  # Only a capture gives one.

    def __repr__(self) -> str:
        return f"<Persona: {counted(len(self.donor), 'packet')} in {duration(self.donor.duration)}>"

    @classmethod
    def learn(cls, donor: Trace) -> Self:
        """Make a persona from a trace. It has no headers, so its captures get generic ones.

        Args:
            donor: One device's packets.

        Raises:
            InputError: It has too few packets, or lasts under 4 minutes or over 366 days.
        """
        _require_enough(donor)
        _require_short_enough(donor.duration)
        undated = donor.shifted(-donor.start)
        return cls(undated, DonorModel.of(undated))

    def slots_for(self, seconds: float) -> int:
        """How many bursts, real and decoy together, a disguise has. The source has no say in it.

        Args:
            seconds: The length of the disguise.

        Raises:
            InputError: That is over 366 days, or could take over 20 million packets.
        """
        _require_short_enough(seconds)
        replays, hours = seconds / self.donor.duration, seconds / HOUR
        episodes = self._donor_model.episodes
        fewest = max(FEWEST_SLOTS, FEWEST_SLOTS_AN_HOUR * hours)
        most = max(MOST_SLOTS_IN_A_SHORT_PERIOD, MOST_SLOTS_AN_HOUR * hours)
        slots = round(min(max(episodes.large * replays, fewest), most))
        slots = min(slots, math.ceil(seconds / SECONDS_A_SLOT))
        packets = replays * len(self.donor) + slots * episodes.packets.runs.lengths.max()
        if packets > MOST_PACKETS:
            raise InputError(
                f"this persona could send {packets:,.0f} packets in {duration(seconds)}, "
                f"and the limit is {MOST_PACKETS:,}",
                "Choose a quieter persona, or a shorter period with `start` and `end`",
            )
        return slots

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the persona to a file that only its owner can read.

        Args:
            path: An .npz file.
            force: Replace the file if it exists.

        Raises:
            InputError: The file exists, or cannot be written.
        """
        donor = self.donor
        arrays = {"time": donor.time.round(6), "size": donor.size, "sent": donor.sent}
        headers = self._header_model.arrays() if self._header_model else {}
        destination = claim(path, force=force, private=True)
        FORMAT.save(destination, {"duration": round(donor.duration, 6)}, arrays | headers)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a persona that this or an earlier release saved.

        Args:
            path: The .npz file.

        Raises:
            InputError: The file is missing, damaged, no persona, or from a later release.
        """
        metadata, arrays = FORMAT.load(path)
        donor, headers = _stored_trace(metadata, arrays), HeaderModel.from_arrays(arrays)
        if donor is None or (headers and len(headers.templates) != len(donor)):
            raise InputError("the persona is damaged", "Make it again", path)
        return replace(cls.learn(donor), _header_model=headers)


def _stored_trace(metadata: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Trace | None:
    try:
        time, size = arrays["time"].astype(np.float64), arrays["size"].astype(np.int64)
        trace = Trace(time, size, arrays["sent"].astype(np.bool_), 0, float(metadata["duration"]))
    except KeyError, TypeError, ValueError:
        return None
    if time.ndim != 1 or not time.shape == size.shape == trace.sent.shape:
        return None
    in_order = np.diff(time, prepend=trace.start, append=trace.end) >= 0
    return trace if in_order.all() and ((size > 0) & (size <= LARGEST_PACKET)).all() else None


def _require_enough(donor: Trace) -> None:
    packets = FEWEST_PACKETS if donor.duration >= HOUR else FEWEST_PACKETS_IN_AN_HOUR
    lacking = []
    if len(donor) < packets:
        lacking.append(counted(packets - len(donor), "more packet"))
    if donor.duration < SHORTEST_DONOR:
        lacking.append(counted(math.ceil(SHORTEST_DONOR - donor.duration), "more second"))
    if lacking:
        raise InputError(
            "the donor is too thin to imitate, "
            f"with {counted(len(donor), 'packet')} in {duration(donor.duration)}",
            f"Record at least {listed(lacking)}, or give several recordings together",
        )


def _require_short_enough(seconds: float) -> None:
    if seconds > LONGEST_PERIOD:
        raise InputError(
            f"the period lasts {duration(seconds)}, and the limit is {duration(LONGEST_PERIOD)}",
            "Check for packets with a wrong date, and pass `start` and `end`",
        )
