"""`release`: disguise every device a day at a time, audit each day, and only then publish."""

import hashlib
import math
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import reedbed
from reedbed._capture.addresses import format_address, vendor
from reedbed._capture.census import Host, take_census
from reedbed._capture.detection import Captures, as_given, find_captures, skipped_notes
from reedbed._capture.records import Packets, blank_rows
from reedbed._capture.writer import capture_writer
from reedbed._core.arrays import Integers
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.scratch import scratch_folder
from reedbed._core.tasks import Workers, local_threads, run_tasks
from reedbed._core.wording import counted, duration
from reedbed._io.inputs import STANDARD_INPUT, PathLike
from reedbed._io.outputs import Destination, all_or_none, claim
from reedbed.files import Dialect
from reedbed.traffic._audit import audit
from reedbed.traffic._checks.contents import DATASHEET
from reedbed.traffic._checks.findings import (
    Check,
    is_inconclusive,
    severity,
    verdict_on,
    worst_of_each,
)
from reedbed.traffic._disguises.default.method import disguise_trace
from reedbed.traffic._disguises.default.persona import DAY, Persona
from reedbed.traffic._disguises.personas import invented, refuse_lookalikes
from reedbed.traffic._flows.synthesis import DeviceTrace, SyntheticCapture, synthesize
from reedbed.traffic._leaks.search import collect_identifiers
from reedbed.traffic._releases.datasheet import datasheet
from reedbed.traffic._releases.days import Day, Period, split_into_days
from reedbed.traffic._releases.history import History
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import MOST_DEVICES, devices_in
from reedbed.traffic._traces.table import TimeLike, seconds_of
from reedbed.traffic._traces.trace import Trace

NO_PACKETS = Trace(np.empty(0), np.empty(0, np.int64), np.empty(0, np.bool_), 0, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Release(Result):
    """The record for signing off a release. It describes the original, so keep it private.

    Attributes:
        output: The folder.
        files: What was written there. It is empty unless the audit passed.
        devices: One row a device: its `mac` and `name`, its `persona`, its `published_mac` and
            `packets`, and the audit's `outcome`, with any `findings`.
        checks: Each of the audit's tests, for the day and the devices that came nearest to a leak.
        digests: The SHA-256 of each input, and of each file that was written.
        options: What was asked for.
        seconds: How much time the release covers.
        notes: Anything odd about the input, in sentences.
    """

    output: Path
    files: tuple[Path, ...]
    devices: pl.DataFrame
    checks: list[Check]
    digests: dict[str, str]
    options: dict[str, Any]
    seconds: float
    notes: list[str]

    @property
    def leak(self) -> bool:
        """Whether any test found a leak."""
        return any(check.leak for check in self.checks)

    def summary(self) -> dict[str, Any]:
        return {
            "output": str(self.output),
            "files": list(map(str, self.files)),
            "leak": self.leak,
            "inconclusive": is_inconclusive(self.checks),
            "seconds": self.seconds,
            "devices": self.devices.to_dicts(),
            "checks": [asdict(check) for check in self.checks],
            "digests": self.digests,
            "options": self.options,
            "version": reedbed.__version__,
            "notes": self.notes,
        }

    def describe(self) -> list[str]:
        devices = counted(self.devices["published_mac"].count(), "device")
        what = f"{devices} over {duration(self.seconds)}"
        done = f"Released {what} into {self.output}." if self.files else "Nothing was written."
        findings = [
            f"{check.outcome.capitalize()}, {check.name}: {check.finding}"
            for check in self.checks
            if check.outcome in ("leak", "caution")
        ]
        return [f"{done} {verdict_on(self.checks)}", *findings, *self.notes]

    def listing(self) -> pl.DataFrame:
        return self.devices.drop("findings")


def release(
    captures: Captures,
    *,
    output: PathLike,
    key: PathLike,
    personas: Sequence[Persona | PathLike] = (),
    leave_out: Sequence[str] = (),
    skip: Sequence[str | tuple[TimeLike, TimeLike]] = (),
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    force: bool = False,
    dialect: Dialect | None = None,
    jobs: Workers = None,
) -> Release:
    """Disguise every device of a network, audit the whole, and write it only if that passes.

    Args:
        captures: pcap or pcapng files, folders or patterns.
        output: A folder, for a capture of each day and `DATASHEET.md`.
        key: A key file, which is made if it does not exist. With it, a device keeps its addresses,
            persona and clock in later releases, and the same period gives the same bytes. The
            released periods are listed beside it, so that no hour is ever disguised twice.
        personas: Personas, or their files, among which each device draws one. By default each
            device has one invented for it.
        leave_out: The addresses of devices to omit.
        skip: Hours to omit, as pairs of times or as "START/END".
        start: Omit what came before, as seconds since 1970 or a timestamp.
        end: Omit what came after.
        force: Replace outputs that exist.
        dialect: How to read timestamps.
        jobs: A number of threads, or an executor. By default, every core.

    Returns:
        The audit's outcome and what was written, which is nothing if it found a leak or could not
        decide.

    Raises:
        RecognisableError: One of `personas` is like a device in the captures.
        InputError: An input is unusable, no device or time is left, or an output cannot be written.

    Example:
        >>> from reedbed import traffic
        >>> result = traffic.release("home.pcap", output="public", key="home.key", force=True)
        >>> result.devices["outcome"].to_list(), result.files[-1].name
        (['pass', 'pass', 'pass'], 'DATASHEET.md')
    """
    paths, folder, key_path = find_captures(given := as_given(captures)), Path(output), Path(key)
    notes = skipped_notes(given, paths)
    _require_usable(paths, folder, key_path)
    skipped = _skipped(skip, start, end, dialect)
    pool = [own if isinstance(own, Persona) else Persona.load(own) for own in personas]
    secret, is_new = Key.at(key_path)
    history = History(key_path, is_new=is_new)
    census = take_census(paths, local_threads(jobs))
    omitted = {census.choose(name, "leave_out").address for name in leave_out}
    hosts = {format_address(host.address): host for host in census.devices}
    names = sorted(
        (name for name in hosts if hosts[name].address not in omitted),
        key=lambda name: secret.derive(name.encode()),
    )
    if not 0 < len(names) <= len(hosts) <= MOST_DEVICES:
        cause = (
            f"the captures have {counted(len(hosts), 'device')}, of which {len(names):,} are left"
        )
        raise InputError(cause, f"Give captures of from 1 to {MOST_DEVICES}")
    draws = {
        name: int(secret.generator("draw", name).integers(len(pool))) for name in names if pool
    }
    drawn = (pool[draws[name]] for name in names)
    chosen = drawn if pool else run_tasks(partial(invented, secret), names, jobs)
    cast = dict(zip(names, chosen, strict=True))
    taken = Packets(blank_rows(0), list(collect_identifiers(paths).addresses))

    with scratch_folder() as private:
        days = split_into_days(paths, private, secret.clock_shift / 1e9, skipped)
        if not days:
            raise InputError("no recorded minute is left", "Check `start`, `end` and `skip`")
        dates = (datetime.fromtimestamp(day.number * DAY, UTC) for day in days)
        targets = [*(folder / f"{date:%F}.pcap" for date in dates), folder / DATASHEET]
        _claim_folder(folder, targets, paths, force)
        drafts = [private / target.name for target in targets]
        audits, packets = [], np.zeros(len(names), np.int64)
        with track("Disguising and auditing", total=len(days)) as advance:
            for day, draft in zip(days, drafts, strict=False):
                made = _disguise_day(
                    day, history.cuts(day.periods), cast, pool, secret, taken, jobs
                )
                with capture_writer(Destination(draft)) as writer:
                    writer.write(made.records)
                packets += np.bincount(made.device, minlength=len(names))
                found = audit(day.headers, draft, jobs=jobs)
                audits.append((found.checks, found.by_device))
                advance(1)
        checks = worst_of_each(chain(*(checks for checks, _ in audits)))
        passed = not any(check.leak for check in checks) and not is_inconclusive(checks)
        written = {}
        if passed:
            digests = {draft.name: _digest(draft) for draft in drafts[:-1]}
            drafts[-1].write_text(datasheet(len(names), digests, invented=not pool), "utf-8")
            written = dict(zip(targets, [*digests.values(), _digest(drafts[-1])], strict=True))
            with all_or_none(targets, folder, force) as staged:
                for draft, to in zip(drafts, staged, strict=True):
                    shutil.move(draft, to.path)
                if is_new:
                    secret.create(key_path)
                history.save(cut for day in days for cut in history.cuts(day.periods))

    labels = [
        f"persona {at}" if isinstance(own, Persona) else os.fspath(own)
        for at, own in enumerate(personas, 1)
    ]
    published = {
        name: (labels[draws[name]] if pool else "invented", mac, int(count))
        for name, mac, count in zip(names, made.macs, packets, strict=True)
    }
    every_digest = {path: _digest(path) for path in paths} | written
    return Release(
        output=folder,
        files=tuple(written),
        devices=_device_table(hosts, published, [by_device for _, by_device in audits]),
        checks=checks,
        digests={str(path): digest for path, digest in every_digest.items()},
        options={
            "key": str(key),
            "personas": labels,
            "leave_out": list(leave_out),
            "skip": list(map(str, skip)),
            "start": start and str(start),
            "end": end and str(end),
        },
        seconds=sum(until - since for day in days for since, until in day.periods),
        notes=notes + census.notes,
    )


def _require_usable(paths: Sequence[Path], folder: Path, key: Path) -> None:
    if Path(STANDARD_INPUT) in paths:
        raise InputError("the capture must be read twice", "Save it to a file", STANDARD_INPUT)
    if folder.exists() and not folder.is_dir():
        raise InputError("a release is a folder", "Name one, which need not exist yet", folder)
    if not folder.is_dir():
        claim(folder)
    for secret in (key, *paths):
        if secret.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                "it would be published with the release", "Keep it outside `output`", secret
            )


def _claim_folder(folder: Path, targets: list[Path], inputs: Sequence[Path], force: bool) -> None:
    for target in targets if folder.is_dir() else ():
        claim(target, inputs, force)
    if stale := sorted(set(folder.glob("????-??-??.pcap")) - set(targets)):
        cause = "it is from an earlier release, and would be published with this one unaudited"
        raise InputError(cause, "Delete it, or choose another folder", stale[0])


def _skipped(
    skip: Sequence[str | tuple[TimeLike, TimeLike]],
    start: TimeLike | None,
    end: TimeLike | None,
    dialect: Dialect | None,
) -> list[Period]:
    periods = []
    for span in skip:
        ends = [
            seconds_of(time, "skip", dialect)
            for time in (span.split("/") if isinstance(span, str) else span)
        ]
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError(
                f'"{span}" is not a span of time', "Write it like 2024-03-14T09:00/2024-03-14T17:00"
            )
        periods.append((ends[0], ends[1]))
    if start is not None:
        periods.append((-math.inf, seconds_of(start, "start", dialect)))
    if end is not None:
        periods.append((seconds_of(end, "end", dialect), math.inf))
    return periods


def _disguise_day(
    day: Day,
    cuts: list[Period],
    cast: Mapping[str, Persona],
    pool: Sequence[Persona],
    key: Key,
    taken: Packets,
    jobs: Workers,
) -> SyntheticCapture:
    """A device that was silent or away is disguised all the same, or its absence would show."""
    recordings = devices_in(day.headers, None)
    refuse_lookalikes(pool, recordings)
    real = {recording.name: recording.trace for recording in recordings}
    tasks = ((name, real.get(name, NO_PACKETS), persona) for name, persona in cast.items())
    disguised = run_tasks(partial(_disguise_device, key, cuts, day.periods), tasks, jobs)
    devices = [
        DeviceTrace(trace, persona._header_model, rows, key.generator("addresses", name))
        for (name, persona), (trace, rows) in zip(cast.items(), disguised, strict=True)
    ]
    rng = key.generator("headers", *day.periods)
    return synthesize(devices, rng=rng, taken=taken, network=key.generator("network"))


def _disguise_device(
    key: Key, cuts: list[Period], periods: list[Period], task: tuple[str, Trace, Persona]
) -> tuple[Trace, Integers]:
    """Its packets by the published clock, and which of the donor's each imitates."""
    name, real, persona = task
    parts = [
        disguise_trace(real.between(*cut), persona, rng=key.generator("packets", name, *cut))
        for cut in cuts
    ]
    time = np.concatenate([part.trace.time for part in parts])
    kept = np.any([(start <= time) & (time <= end) for start, end in periods], axis=0)
    time, rows, donor = (
        time[kept],
        np.concatenate([part.rows for part in parts])[kept],
        persona.donor,
    )
    trace = Trace(time, donor.size[rows], donor.sent[rows], periods[0][0], periods[-1][1])
    return trace.shifted(key.clock_shift / 1e9), rows


def _device_table(
    hosts: Mapping[str, Host],
    published: Mapping[str, tuple[str, str, int]],
    audits: Sequence[Mapping[str | None, list[Check]]],
) -> pl.DataFrame:
    rows = []
    for mac, host in hosts.items():
        checks = worst_of_each(check for by_device in audits for check in by_device.get(mac, ()))
        outcome = max(checks, key=severity).outcome if checks else "untested"
        findings = " ".join(
            check.finding for check in checks if check.outcome in ("leak", "caution")
        )
        name = host.name or (vendor(host.mac) if host.mac else None)
        rows.append((mac, name, *published.get(mac, ("left out", None, 0)), outcome, findings))
    text = dict.fromkeys(("mac", "name", "persona", "published_mac"), pl.String)
    return pl.DataFrame(
        rows,
        {**text, "packets": pl.Int64, "outcome": pl.String, "findings": pl.String},
        orient="row",
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
