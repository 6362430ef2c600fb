"""Where a disguise goes: a table or a capture, and perhaps a label file beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from reedbed._capture.detection import has_capture_extension
from reedbed._core.arrays import Integers
from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim
from reedbed._io.write import TABLE_EXTENSIONS, claim_table, write_table
from reedbed.traffic._disguises.label_transfer import PacketLabels, TimedLabels
from reedbed.traffic._disguises.methods import Generated
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import Recording
from reedbed.traffic._traces.table import trace_table


@dataclass(frozen=True, eq=False)
class Written:
    table: pl.DataFrame  # The disguised devices' packets.
    owners: Integers  # For each packet of the output, its device; negative for other hosts.
    macs: Sequence[str | None]
    ips: Sequence[str | None]
    other_rows: Integers = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass(frozen=True)
class Outputs:
    traffic: Destination | None
    labels: Destination | None

    @classmethod
    def claim(
        cls,
        output: PathLike | None,
        labels_output: PathLike | None,
        labelled: bool,
        inputs: Sequence[object],
        force: bool,
    ) -> Self:
        """Labels go beside the output unless they are given a place: a.pcap has a.labels.csv."""
        traffic = None if output is None else claim(output, inputs, force)
        if traffic and labelled and labels_output is None:
            stem = Path(traffic.path.stem).stem if traffic.gzipped else traffic.path.stem
            labels_output = traffic.path.with_name(f"{stem}.labels.csv")
        labels = None if labels_output is None else claim_table(labels_output, inputs, force)
        outputs = cls(traffic, labels)
        if traffic and outputs.is_capture and not has_capture_extension(traffic.path):
            fix = "End it in .pcap or .pcapng for a capture, or .csv or .parquet for a trace"
            raise InputError("the output's name picks no format", fix, output)
        if traffic and labels and traffic.path.resolve() == labels.path.resolve():
            raise InputError(
                "the labels would replace the output", "Give them another name", output
            )
        return outputs

    @property
    def is_capture(self) -> bool:
        return self.traffic is not None and self.traffic.extension not in TABLE_EXTENSIONS

    def write(
        self,
        recordings: Sequence[Recording],
        made: Sequence[Generated],
        shift: float,
        key: Key | None,
        rng: np.random.Generator,
    ) -> Written:
        """Other hosts' packets are kept, sanitised, if there is a `key` for them."""
        written = _tabulate(made, shift, recordings[0].stamps)
        if self.traffic is None:
            return written
        if not self.is_capture:
            write_table(written.table, self.traffic)
            return written

        # Only a capture needs compiled code, which is slow to load.
        from reedbed.traffic._disguises.capture_output import write_capture

        return replace(
            written, **write_capture(self.traffic, made, recordings, shift, key, rng)._asdict()
        )

    def write_labels(
        self,
        truth: PacketLabels | TimedLabels,
        written: Written,
        recordings: Sequence[Recording],
        made: Sequence[Generated],
        shift: float,
    ) -> pl.DataFrame:
        if isinstance(truth, TimedLabels):
            names = [mac or str(number) for number, mac in enumerate(written.macs, 1)]
            carried = truth.carry(recordings, made, names, shift)
        else:
            carried = truth.carry(recordings, made, written.owners, written.other_rows)
        if self.labels:
            write_table(carried, self.labels)
        return carried


def _tabulate(made: Sequence[Generated], shift: float, stamps: pl.Datetime | None) -> Written:
    """Several devices share one table, in which they are numbered from 1."""
    table = pl.concat(trace_table(one.trace.shifted(shift), stamps) for one in made)
    owners = np.repeat(np.arange(len(made)), [len(one.trace) for one in made])
    if len(made) > 1:
        table = table.with_columns(device=owners + 1).sort("time", maintain_order=True)
        owners = table["device"].to_numpy() - 1
    return Written(table, owners, macs=[None] * len(made), ips=[None] * len(made))
