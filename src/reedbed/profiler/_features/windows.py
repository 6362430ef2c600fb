"""Features of windows of one device's packets. Arrays in, arrays out."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.records import Records
from reedbed._core.arrays import Floats, Floats32, Indices, Mask
from reedbed._core.errors import InputError

type Columns = dict[str, NDArray[Any]]
type Per = Literal["window", "packet", "flow"]

WINDOW, LONGEST_WINDOW = 30, 1000
CONTEXT_COLUMNS = ("capture", "mac", "time")
"""They say where a row of a feature table came from, and are never features."""
FLOW_ENDS = ("src_ip", "src_port", "dst_ip", "dst_port", "vlan")
"""The same, in a table of flows."""
SERVICES = {
    "dns": (53,),
    "dhcp": (67, 68, 546, 547),
    "ntp": (123,),
    "mdns": (5353,),
    "ssdp": (1900,),
    "http": (80, 8080),
    "https": (443, 8443),
    "mqtt": (1883, 8883),
}
PROTOCOLS = ("arp", "eapol", "llc", "ipv6", "tcp", "udp", "icmp", "igmp")
HEADER_FLAGS = ("multicast", "dont_fragment", "syn", "fin", "rst", "psh")
FLAGS = (*SERVICES, *PROTOCOLS, *HEADER_FLAGS, "forwarded")
"""The yes-or-no facts about a packet, in the order of their bits in its `flag_bits`."""
HEADER_NUMBERS = ("ttl", "tcp_window", "tcp_header", "service_port")
"""Header numbers, each 0 where the packet has none."""

QUARTILES = {"min": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1.0}
SHORTEST_GAP_S = 1e-6


@dataclass(frozen=True)
class Recipe:
    """A row for every `window` packets of a device, for each packet, or for each flow."""

    per: Per = "window"
    window: int = WINDOW

    def __post_init__(self) -> None:
        if self.per not in ("window", "packet", "flow"):
            raise InputError(f'`per` is "{self.per}"', 'Choose "window", "packet" or "flow"')
        if not 2 <= self.window <= LONGEST_WINDOW:
            raise InputError(f"`window` is {self.window}", f"Give 2 to {LONGEST_WINDOW} packets")

    @property
    def context_columns(self) -> tuple[str, ...]:
        return (*CONTEXT_COLUMNS, *FLOW_ENDS) if self.per == "flow" else CONTEXT_COLUMNS


class Windows:
    """Runs of consecutive packets side by side: column `i` holds `starts[i]` up to `stops[i]`.

    With one window a column, every statistic is a reduction down the rows, which numpy does for
    all windows at once.
    """

    def __init__(self, starts: Indices, stops: Indices) -> None:
        self.lengths = stops - starts
        positions = starts + np.arange(self.lengths.max(initial=2))[:, None]
        self.filled: Mask = positions < stops
        self._positions = np.minimum(positions, stops - 1)

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        """Lay out one value a packet. A short window repeats its last packet."""
        return values.take(self._positions)


def shape_features(windows: Windows, time: Floats, size: NDArray[Any], sent: Mask) -> Columns:
    """What sizes, directions and times (in seconds) alone reveal."""
    sizes, outgoing = windows.of(size.astype(np.float32)), windows.of(sent)
    # Captures step back in time now and then; that is no pause.
    gaps = np.maximum(np.diff(windows.of(time), axis=0), 0).astype(np.float32)
    log_gaps = np.log10(gaps + np.float32(SHORTEST_GAP_S))
    features: Columns = {
        "packets": windows.lengths,
        "sent_share": _share(outgoing & windows.filled, windows),
        "turn_share": _share(outgoing[1:] != outgoing[:-1], windows),
    }
    for name, chosen in (("sent", outgoing), ("received", ~outgoing)):
        features |= _size_features(f"{name}_size", sizes, chosen & windows.filled)
    ordered_gaps, count = _sorted(log_gaps, windows.filled[1:])
    return features | _distribution("log_gap", ordered_gaps, count)


def header_features(windows: Windows, packets: Records) -> Columns:
    """What protocols and header fields add. `packets` are `DEVICE_PACKET` records."""
    flag_bits = windows.of(packets["flag_bits"]) * windows.filled
    sizes, outgoing = windows.of(packets["size"]), windows.of(packets["sent"])
    has = {name: (flag_bits & np.uint32(1 << bit)) != 0 for bit, name in enumerate(FLAGS)}
    features = {f"{name}_share": _share(has[name], windows) for name in FLAGS}
    # A request's size follows from the names in it, which sets apart models of one make.
    sent_sizes = sizes * outgoing
    for name in (*SERVICES, "tcp", "udp"):
        features[f"{name}_sent_max"] = (sent_sizes * has[name]).max(axis=0)
    for name in HEADER_NUMBERS:
        values = windows.of(packets[name]) * outgoing
        one = values.dtype.type(1)
        # Unsigned, so the 0 of a packet without the field wraps round and is never the least.
        features[f"{name}_min"] = (values - one).min(axis=0) + one
        features[f"{name}_max"] = values.max(axis=0)
    return features


def _share(chosen: Mask, windows: Windows) -> Floats32:
    return _rounded(chosen.sum(axis=0, dtype=np.uint16) / windows.lengths)


def _rounded(values: NDArray[Any]) -> Floats32:
    """Three decimals keep all that matters and halve the size of a CSV file."""
    return np.round(values, 3).astype(np.float32, copy=False)


def _sorted(values: Floats32, chosen: Mask) -> tuple[Floats32, Indices]:
    """Each window's chosen values in ascending order, then zeros; and how many it has."""
    count = chosen.sum(axis=0, dtype=np.uint16).astype(np.intp)
    ordered = np.sort(np.where(chosen, values, np.float32(np.inf)), axis=0)
    return np.where(ordered < np.inf, ordered, np.float32(0)), count


def _distribution(name: str, ordered: Floats32, count: Indices) -> Columns:
    window, last, divisor = np.arange(len(count)), np.maximum(count - 1, 0), np.maximum(count, 1)
    features: Columns = {
        f"{name}_{quartile}": ordered[(share * last).astype(np.intp), window]
        for quartile, share in QUARTILES.items()
    }
    precise = ordered.astype(np.float64)
    mean = precise.sum(axis=0) / divisor
    variance = np.einsum("ij,ij->j", precise, precise) / divisor - mean**2
    features |= {f"{name}_mean": mean, f"{name}_std": np.sqrt(np.maximum(variance, 0))}
    return {key: _rounded(values) for key, values in features.items()}


def _size_features(name: str, sizes: Floats32, chosen: Mask) -> Columns:
    ordered, count = _sorted(sizes, chosen)
    distinct = (ordered[1:] > ordered[:-1]).sum(axis=0, dtype=np.uint16) + (count > 0)
    features = _distribution(name, ordered, count)
    whole = {key: features[key].astype(np.int64) for key in (f"{name}_{q}" for q in QUARTILES)}
    return features | whole | {f"{name}_distinct": distinct}
