"""Writing disguised devices as a capture, with the other traffic if it is wanted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reedbed._capture.addresses import is_identifier
from reedbed._capture.decoder import decode
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import NANOSECONDS, Frames, Packets, blank_rows
from reedbed._capture.writer import capture_writer
from reedbed._core.arrays import Integers, Mask, Octets
from reedbed._io.outputs import Destination
from reedbed.traffic._disguises.methods import Generated
from reedbed.traffic._flows.synthesis import DeviceTrace, SyntheticCapture, synthesize
from reedbed.traffic._leaks.search import Identifiers, Search, collect_identifiers
from reedbed.traffic._sanitizer.headers import Sanitizer
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import Recording

OTHERS = -1


class Contents(NamedTuple):
    """What each packet of the capture is, in the file's order."""

    owners: Integers  # Which disguised device it belongs to, or OTHERS.
    other_rows: Integers  # The place in the input of each of the others' packets.
    macs: list[str]
    ips: list[str]


def write_capture(
    destination: Destination,
    made: Sequence[Generated],
    recordings: Sequence[Recording],
    shift: float,
    key: Key | None,
    rng: np.random.Generator,
) -> Contents:
    """With a `key`, other hosts' packets are kept. A file that holds an identifier is not.

    Of the source, `synthesize` is told only which addresses to avoid.
    """
    sanitizer = Sanitizer(key, keep_time=not shift) if key else None
    from_capture = recordings[0].packets is not None
    real = collect_identifiers(recordings[0].paths) if from_capture else Identifiers()
    pseudonyms = set(map(sanitizer.pseudonym, real.addresses)) if sanitizer else set()
    taken = Packets(blank_rows(0), [*real.addresses, *pseudonyms])
    synthetic = synthesize([_imitation(one, shift) for one in made], rng=rng, taken=taken)

    search = Search(real, pseudonyms)
    others = _others(recordings, sanitizer) if sanitizer else iter(())
    owners, other_rows = [], []
    with capture_writer(destination, inspect=search.feed) as writer:
        for packets, owner, rows in _merged(synthetic, others):
            writer.write(packets)
            owners.append(owner)
            other_rows.append(rows)
        search.require_clean()
    return Contents(
        np.concatenate(owners), np.concatenate(other_rows), synthetic.macs, synthetic.ips
    )


def _imitation(made: Generated, shift: float) -> DeviceTrace:
    headers = made.persona._header_model if made.persona else None
    rows = made.rendering.rows if made.rendering else None
    return DeviceTrace(made.trace.shifted(shift), headers, rows)


def _merged(
    synthetic: SyntheticCapture, others: Iterator[tuple[Packets, Integers]]
) -> Iterator[tuple[Packets, Integers, Integers]]:
    """Stretches of the output, with each packet's device and the input rows of the others."""
    times, done = np.ascontiguousarray(synthetic.records["time"]), 0
    for packets, rows in others:
        due = slice(done, max(done, int(np.searchsorted(times, packets["time"][-1], "right"))))
        both = Packets.join([synthetic.records.take(due), packets])
        owner = np.append(synthetic.device[due], np.full(len(packets), OTHERS))
        order = np.argsort(both["time"], kind="stable")
        yield both.take(order), owner[order], rows
        done = due.stop
    yield synthetic.records.take(slice(done, None)), synthetic.device[done:], np.empty(0, np.int64)


def _others(
    recordings: Sequence[Recording], sanitizer: Sanitizer
) -> Iterator[tuple[Packets, Integers]]:
    """Sanitised stretches of the packets that are not from, to or about a disguised device."""
    period = recordings[0].trace
    own_rows = np.sort(np.concatenate([recording.rows for recording in recordings]))
    addresses = {address for recording in recordings for address in _addresses_of(recording)}
    seen = 0
    for path in recordings[0].paths:
        for frames in CaptureReader(path).frames():
            seconds = frames.index["time"] / NANOSECONDS
            kept = (seconds >= period.start) & (seconds <= period.end)
            kept &= ~_mentioning(frames, addresses)
            own = own_rows[slice(*np.searchsorted(own_rows, [seen, seen + len(kept)]))]
            kept[own - seen] = False
            rows = np.flatnonzero(kept)
            rows = rows[np.argsort(frames.index["time"][rows], kind="stable")]
            if len(rows):
                yield sanitizer.apply(decode(frames).take(rows)), seen + rows
            seen += len(kept)


def _addresses_of(recording: Recording) -> set[bytes]:
    """The device's MAC, and every IP address that it sent from or was sent to."""
    packets, device, sent = recording.packets, recording.device, recording.trace.sent
    if packets is None or device is None:
        return set()
    ips = np.where(sent, packets["src_ip"], packets["dst_ip"])
    used = {packets.addresses[position] for position in np.unique(ips)}
    return set(filter(is_identifier, {device.address, *device.ips, *used}))


def _mentioning(frames: Frames, addresses: set[bytes]) -> Mask:
    """Which frames hold an address anywhere: in ARP, a DHCP offer, a DNS answer, an ICMP quote."""
    starts = frames.index["offset"]
    found = np.zeros(len(starts), np.bool_)
    for address in addresses:
        places = _places_of(address, frames.data)
        frame = np.maximum(np.searchsorted(starts, places, "right") - 1, 0)
        into = places - starts[frame]
        found[frame[(into >= 0) & (into < frames.index["stored"][frame])]] = True
    return found


def _places_of(needle: bytes, data: Octets) -> Integers:
    last = len(needle) - 1  # An address's last byte is its rarest.
    places = np.flatnonzero(data[last:] == needle[last])
    for offset, byte in enumerate(needle[:last]):
        places = places[data[places + offset] == byte]
    return places
