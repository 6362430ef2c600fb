"""Writing disguised devices as a capture, with the other hosts' traffic if it is wanted.

The disguised packets are synthesised in memory. The others are streamed from the input, sanitised
and merged in by time. All that is written is searched for the input's identifiers before the file
is kept.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from reedbed._capture.decoder import decode
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import NANOSECONDS, Frames, Packets, blank_rows
from reedbed._capture.writer import capture_writer
from reedbed._core.arrays import Integers, Mask, Octets
from reedbed._io.outputs import Destination
from reedbed.traffic._disguises.generated import OTHER_HOST, Contents, Generated
from reedbed.traffic._disguises.nat import Originals
from reedbed.traffic._flows.synthesis import DeviceTrace, SyntheticCapture, synthesize
from reedbed.traffic._leaks.search import Identifiers, Search, collect_identifiers
from reedbed.traffic._sanitizer.headers import Sanitizer
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import Recording, addresses_of


def write_capture(
    destination: Destination,
    generated: Sequence[Generated],
    recordings: Sequence[Recording],
    shift: float,
    key: Key,
    keep_others: bool,
    rng: np.random.Generator,
) -> Contents:
    """A file that holds an identifier is not kept.

    Of the source, `synthesize` is told only which addresses to avoid.
    """
    sanitizer = Sanitizer(key, keep_time=not shift) if keep_others else None
    from_capture = recordings[0].packets is not None
    real = collect_identifiers(recordings[0].paths) if from_capture else Identifiers()
    pseudonyms = set(map(sanitizer.pseudonym, real.addresses)) if sanitizer else set()
    taken = Packets(blank_rows(0), [*real.addresses, *pseudonyms])
    devices = [
        device_trace(one, shift, key, recording.name)
        for one, recording in zip(generated, recordings, strict=True)
    ]
    synthetic = synthesize(devices, rng=rng, taken=taken, network=key.generator("network"))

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


def device_trace(generated: Generated, shift: float, key: Key, name: str | None) -> DeviceTrace:
    headers = generated.persona._header_model if generated.persona else None
    rows = generated.rendering.rows if generated.rendering else None
    return DeviceTrace(
        generated.trace.shifted(shift), headers, rows, key.generator("addresses", name)
    )


def _merged(
    synthetic: SyntheticCapture, others: Iterator[tuple[Packets, Integers]]
) -> Iterator[tuple[Packets, Integers, Integers]]:
    """Chunks of the output, with each packet's owner, and the input rows of the other hosts'."""
    times, done = np.ascontiguousarray(synthetic.records["time"]), 0
    for packets, rows in others:
        due = slice(done, max(done, int(np.searchsorted(times, packets["time"][-1], "right"))))
        both = Packets.join([synthetic.records.take(due), packets])
        owner = np.append(synthetic.device[due], np.full(len(packets), OTHER_HOST))
        order = np.argsort(both["time"], kind="stable")
        yield both.take(order), owner[order], rows
        done = due.stop
    yield synthetic.records.take(slice(done, None)), synthetic.device[done:], np.empty(0, np.int64)


def _others(
    recordings: Sequence[Recording], sanitizer: Sanitizer
) -> Iterator[tuple[Packets, Integers]]:
    """Sanitised chunks of the packets that are not from, to or about a disguised device."""
    period = recordings[0].trace
    own_rows = np.sort(np.concatenate([recording.rows for recording in recordings]))
    addresses = {address for recording in recordings for address in addresses_of(recording)}
    originals = Originals(recordings)
    seen = 0
    for path in recordings[0].paths:
        for frames in CaptureReader(path).frames():
            seconds = frames.index["time"] / NANOSECONDS
            kept = (seconds >= period.start) & (seconds <= period.end)
            kept &= ~_containing(frames, addresses)
            own = own_rows[slice(*np.searchsorted(own_rows, [seen, seen + len(kept)]))]
            kept[own - seen] = False
            packets = decode(frames)
            rows = np.flatnonzero(kept & ~originals.forwarded(packets))
            rows = rows[np.argsort(frames.index["time"][rows], kind="stable")]
            if len(rows):
                yield sanitizer.apply(packets.take(rows)), seen + rows
            seen += len(kept)


def _containing(frames: Frames, addresses: set[bytes]) -> Mask:
    """Which frames hold an address anywhere: in ARP, a DHCP offer, a DNS answer, an ICMP quote."""
    starts = frames.index["offset"]
    found = np.zeros(len(starts), np.bool_)
    for address in addresses:
        offsets = _offsets_of(address, frames.data)
        frame = np.maximum(np.searchsorted(starts, offsets, "right") - 1, 0)
        into = offsets - starts[frame]
        found[frame[(into >= 0) & (into < frames.index["stored"][frame])]] = True
    return found


def _offsets_of(address: bytes, data: Octets) -> Integers:
    last = len(address) - 1  # An address's last byte is its rarest.
    offsets = np.flatnonzero(data[last:] == address[last])
    for shift, byte in enumerate(address[:last]):
        offsets = offsets[data[offsets + shift] == byte]
    return offsets
