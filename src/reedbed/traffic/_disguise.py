"""`disguise`: read, generate, check, and only then write. The methods are in `_disguises`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reedbed._core.drafts import together
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.wording import counted, duration, listed
from reedbed._io.frames import Frame, Source, like
from reedbed._io.inputs import PathLike
from reedbed._io.read import read_table
from reedbed._io.write import write_table
from reedbed.files import Dialect
from reedbed.traffic._checks.findings import Check
from reedbed.traffic._checks.quick import quick_checks, resembles
from reedbed.traffic._disguises import sources
from reedbed.traffic._disguises.default.activity import Reveal
from reedbed.traffic._disguises.default.persona import Persona
from reedbed.traffic._disguises.generated import Generated
from reedbed.traffic._disguises.label_transfer import read_labels
from reedbed.traffic._disguises.methods import DisguiseMethod, MethodName
from reedbed.traffic._disguises.nat import Originals
from reedbed.traffic._disguises.outputs import Outputs
from reedbed.traffic._disguises.personas import RecognisableError, invented, refuse_lookalikes
from reedbed.traffic._sanitizer.keys import KEY_BYTES, Key
from reedbed.traffic._traces.recording import (
    Recording,
    Sources,
    devices_in,
    input_paths,
    read_recordings,
)
from reedbed.traffic._traces.table import TimeLike
from reedbed.traffic._traces.trace import Trace

WIDENED = (
    "The period was widened at random, since the device's own first and last packet would give "
    "it away. If you know when recording began and ended, pass `start` and `end`."
)
SEEDED = "Whoever knows the seed can remove the decoys. To publish, run again without `seed`."


@dataclass(frozen=True, eq=False)
class DisguisedDevice:
    """One device, before and after.

    Attributes:
        device: Its real address or name, if it had one.
        source: Its real packets.
        published: Those that replace them, on the published clock.
        persona: The one that it was given, if any.
        checks: The audit's quick tests, run on `published`.
        leaks: What the method is known to give away, in sentences.
        details: The method's settings and measures.
        mac: Its new MAC, if the output is a capture.
        ip: Its new IPv4 address, likewise.
    """

    device: str | None
    source: Trace
    published: Trace
    persona: Persona | None
    checks: list[Check]
    leaks: tuple[str, ...]
    details: dict[str, Any]
    mac: str | None = None
    ip: str | None = None

    @property
    def repeats(self) -> float | None:
        """How many packets were published for each one of the donor's."""
        return len(self.published) / len(self.persona.donor) if self.persona else None

    def summary(self) -> dict[str, Any]:
        return {
            "device": self.device,
            "mac": self.mac,
            "ip": self.ip,
            "source_packets": len(self.source),
            "packets": len(self.published),
            "repeats": self.repeats,
            "checks": {check.name: check.outcome for check in self.checks},
            **self.details,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Disguise(Result):
    """What `disguise` made. It describes the original too, so keep it private.

    Attributes:
        method: The one that was used.
        devices: Each disguised device, before and after.
        table: The published trace: `time`, `size`, `direction` and, for several devices, `device`.
        labels: The labels that were carried over, if any were.
        output: Where the traffic was written, if anywhere.
        labels_output: Where the labels were.
        others_kept: How many packets of other hosts were kept, sanitised.
        left_out: How many of the input's packets were neither disguised nor kept.
        clock_shift: The seconds added to every time. It is secret, so it is in no summary.
        notes: Warnings, and anything odd about the input.
    """

    method: MethodName
    devices: list[DisguisedDevice]
    table: Frame
    labels: Frame | None
    output: Path | None
    labels_output: Path | None
    others_kept: int
    left_out: int
    clock_shift: float
    notes: list[str]

    @property
    def packets(self) -> int:
        """How many packets the output holds."""
        return sum(len(device.published) for device in self.devices) + self.others_kept

    def summary(self) -> dict[str, Any]:
        return {
            "output": self.output and str(self.output),
            "labels_output": self.labels_output and str(self.labels_output),
            "method": self.method,
            "packets": self.packets,
            "devices": [device.summary() for device in self.devices],
            "others_kept": self.others_kept,
            "left_out": self.left_out,
            "clock_shifted": bool(self.clock_shift),
            "leaks": list(self.devices[0].leaks),
            "notes": self.notes,
        }

    def describe(self) -> list[str]:
        return [
            self._conclusion(),
            *self._cautions(),
            *self.devices[0].leaks,
            *self._others(),
            "The clock is shifted by a secret amount."
            if self.clock_shift
            else "The clock is real, so the times of events show when people were home.",
            *self._repeats(),
            *self._labels(),
            *self.notes,
        ]

    def listing(self) -> pl.DataFrame | None:
        if len(self.devices) == 1 and self.devices[0].mac is None:
            return None
        shown = ("device", "source_packets", "mac", "ip", "packets")
        rows = pl.DataFrame([{key: d.summary()[key] for key in shown} for d in self.devices])
        return rows.select(column for column in rows if column.count())

    def _conclusion(self) -> str:
        devices = self.devices
        what = (
            f"{counted(len(devices), 'device')} over {duration(devices[0].source.duration)}: "
            f"{counted(sum(len(d.source) for d in devices), 'packet')} became "
            f"{sum(len(d.published) for d in devices):,}"
        )
        checks = [check for device in devices for check in device.checks]
        if failed := dict.fromkeys(check.name for check in checks if check.leak):
            return f"Not safe to publish: the source's {listed(failed)} survive. Changed {what}."
        if all(check.outcome == "untested" for check in checks):
            return f"Disguised {what}, too few for the quick checks."
        return f"Disguised {what}, and the quick checks found no leak."

    def _cautions(self) -> list[str]:
        return [
            f"Caution: {check.finding} Make sure that the donor is of another model."
            for device in self.devices
            for check in device.checks
            if check.outcome == "caution"
        ]

    def _others(self) -> list[str]:
        lines = []
        if self.others_kept:
            kept = counted(self.others_kept, "other packet")
            lines.append(f"Kept {kept}, sanitised only: their devices can still be recognised.")
        if self.left_out:
            which = "about a disguised device" if self.others_kept else "of other hosts"
            lines.append(
                f"Left out {counted(self.left_out, 'packet')} {which} or outside the period."
            )
        return lines

    def _labels(self) -> list[str]:
        if self.labels is None:
            return []
        where = f" to {self.labels_output}" if self.labels_output else ""
        return [f"Labels were carried over{where}. Published, they tell real events from decoys."]

    def _repeats(self) -> list[str]:
        most = max(device.repeats or 0 for device in self.devices)
        if self.method != "auto" or most <= 1:
            return []
        return [f"The donor's recording repeats about {most:,.1f} times, reordered and retimed."]


def disguise(
    source: Sources,
    *,
    personas: Persona | PathLike | Sequence[Persona | PathLike] = (),
    devices: str | Sequence[str] = (),
    output: PathLike | None = None,
    method: MethodName = "auto",
    key: PathLike | None = None,
    reveal: Reveal = "spans",
    keep_time: bool = False,
    keep_others: bool = False,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    labels: Source | None = None,
    label: str | None = None,
    labels_output: PathLike | None = None,
    sizes_only: bool = False,
    scale: float | None = None,
    seed: int | None = None,
    force: bool = False,
    dialect: Dialect | None = None,
) -> Disguise:
    """Replace the traffic of `devices` with that of `personas`, busy at the same moments.

    Args:
        source: A capture or a trace.
        personas: One persona, or its file, for each device. For a single device, "lstm" picks the
            best of several. By default they are invented.
        devices: Addresses, or names in a trace. They may be left out if `source` holds only one.
        output: A capture or a trace to write, by its extension.
        method: "lstm" and "laplace" are published methods, for comparison. They are known to leak.
        key: A key file, which is made if it does not exist. With it, a device keeps its addresses,
            its invented persona and its clock, and the same period gives the same output.
        reveal: What "auto" passes of the source: the busiest moment of each of some random "spans",
            or "nothing". The busiest of the whole period leak more: their times and "levels", their
            "times", or "half" of those.
        keep_time: Leave the clock alone.
        keep_others: Add the other hosts' traffic, sanitised. It needs a capture in and out.
        start: When recording began, as seconds since 1970 or a timestamp. By default, the input's
            first packet.
        end: When it ended. By default, the input's last packet.
        labels: A table of packets, intervals or events, to carry over.
        label: The column of `labels` to carry. By default, the first with a usual name.
        labels_output: Where to write them. By default, beside `output` as NAME.labels.csv.
        sizes_only: For "lstm": keep the source's gaps.
        scale: For "laplace": the noise, in bytes. By default, 46.
        seed: Repeats the output, for tests. Leave it out for anything that is to be published.
        force: Replace outputs that exist.
        dialect: How to read traces, labels and timestamps.

    Returns:
        The published trace, and each device before and after.

    Raises:
        RecognisableError: With "auto", a persona is like a device of the input, or the source can
            still be found in the result. Nothing is written.
        InputError: An input is unusable, the options do not fit together, or an output cannot be
            written.
        OSError: The output still held an identifier, which is a fault in reedbed. It is not kept.

    Example:
        >>> from reedbed import traffic
        >>> speaker = traffic.persona("donor.pcap").persona
        >>> result = traffic.disguise("home.pcap", devices="02:00:00:00:00:01", personas=speaker)
        >>> result.table.columns
        ['time', 'size', 'direction']
    """
    chosen = DisguiseMethod(name=method, reveal=reveal, sizes_only=sizes_only, scale=scale)
    names: list[str | None] = [devices] if isinstance(devices, str) else [*devices] or [None]
    given = [personas] if isinstance(personas, Persona | str | os.PathLike) else personas
    if labels is None and (label or labels_output):
        raise InputError("no label file was given", "Pass one to `labels`")
    if labels is not None and reveal == "nothing":
        raise InputError(
            "no label can fit when nothing of the source passes",
            'Drop `labels` or `reveal="nothing"`',
        )
    inputs = [*input_paths(source), *given, labels, key]
    outputs = Outputs.claim(output, labels_output, labels is not None, inputs, force)
    loaded = [one if isinstance(one, Persona) else Persona.load(one) for one in given]
    paired = chosen.pair(len(names), loaded)

    with track("Reading"):
        recordings = read_recordings(
            source, names, start=start, end=end, dialect=dialect, parameter="devices"
        )
    if keep_others and (recordings[0].packets is None or not outputs.is_capture):
        raise InputError("`keep_others` needs a capture in and a capture out", "Leave it out")
    sources.require_usable(recordings)
    key_path = None if key is None else Path(key)
    secret, is_new = Key.at(key_path)
    if seed is not None and key is None:
        secret = Key(np.random.default_rng(seed).bytes(KEY_BYTES))
    period = recordings[0].trace
    rng = secret.generator("period", period.start, period.end, seed)
    shift = 0.0 if keep_time else secret.clock_shift / 1e9
    if not loaded and method != "laplace":
        paired = [[invented(secret, recording.name)] for recording in recordings]
    if method == "auto":
        others = [] if recordings[0].alone else _other_devices(source, recordings, dialect)
        refuse_lookalikes(loaded, [*recordings, *others])
        if keep_others:
            _refuse_twins(recordings, others)
    notes = [*recordings[0].notes]
    if recordings[0].alone and None in (start, end) and method == "auto":
        recordings = sources.widened(recordings, start is None, end is None, rng)
        notes.append(WIDENED)
    if seed is not None:
        notes.append(SEEDED)
    truth = None if labels is None else read_labels(read_table(labels, dialect), label, recordings)

    with track("Disguising"):
        gaps = sources.gaps_between_files(recordings[0])
        generated = [
            chosen.apply(
                recording.trace,
                own,
                secret.generator("packets", recording.name, period.start, period.end, seed),
            ).outside(gaps)
            for recording, own in zip(recordings, paired, strict=True)
        ]
    pairs = zip(recordings, generated, strict=True)
    disguised = [_checked(*pair, shift, refuse_leaks=method == "auto") for pair in pairs]

    with together(), track("Writing"):
        if key_path and is_new:
            secret.create(key_path)
        table, contents = outputs.write(recordings, generated, shift, secret, keep_others, rng)
        carried = truth.carry(recordings, generated, contents, shift) if truth else None
        if carried is not None and outputs.labels:
            write_table(carried, outputs.labels)
    return Disguise(
        method=method,
        devices=[
            replace(device, mac=mac, ip=ip)
            for device, mac, ip in zip(disguised, contents.macs, contents.ips, strict=True)
        ],
        table=like(source, table, same_rows=False),
        labels=None if carried is None else like(labels, carried, same_rows=False),
        output=outputs.traffic.path if outputs.traffic else None,
        labels_output=outputs.labels.path if outputs.labels else None,
        others_kept=len(contents.other_rows),
        left_out=sources.count_other_packets(recordings) - len(contents.other_rows),
        clock_shift=shift,
        notes=notes,
    )


def _other_devices(
    source: Sources, chosen: list[Recording], dialect: Dialect | None
) -> list[Recording]:
    """Not the peers that appear only in the chosen devices' packets, and so mirror them."""
    taken = np.concatenate([recording.rows for recording in chosen])
    others = (found.take(~np.isin(found.rows, taken)) for found in devices_in(source, dialect))
    return [other for other in others if len(other.trace)]


def _refuse_twins(recordings: list[Recording], others: list[Recording]) -> None:
    originals = Originals(recordings)
    kept = [o.take(~originals.forwarded(o.packets)) for o in others if o.packets is not None]
    for recording, other in product(recordings, kept):
        if resembles(recording.trace, other.trace):
            cause = f"nothing was written, as {other.name} would show the model of {recording.name}"
            raise RecognisableError(cause, "Add it to `devices`, or leave out `keep_others`")


def _checked(
    recording: Recording, generated: Generated, shift: float, *, refuse_leaks: bool
) -> DisguisedDevice:
    if not len(generated.trace):
        cause = f"the persona sends nothing in a period of {duration(recording.trace.duration)}"
        raise InputError(cause, "Give a longer recording, or a wider `start` and `end`")
    checks = quick_checks(recording.trace, generated.trace)
    if refuse_leaks and (leak := next((check for check in checks if check.leak), None)):
        raise RecognisableError(
            f"nothing was written, as the persona is too like {recording.name or 'the source'} "
            f"to hide it: {leak.finding}",
            "Choose a donor of another model",
        )
    return DisguisedDevice(
        device=recording.name,
        source=recording.trace,
        published=generated.trace.shifted(shift),
        persona=generated.persona,
        checks=checks,
        leaks=generated.leaks,
        details=generated.details,
    )
