"""Where a disguise goes: a table or a capture, and perhaps a label file beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from reedbed._capture.detection import has_capture_extension
from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim
from reedbed._io.write import TABLE_EXTENSIONS, claim_table, write_table
from reedbed.traffic._disguises.generated import Contents, Generated
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._traces.recording import Recording
from reedbed.traffic._traces.table import trace_table
lazy from reedbed.traffic._disguises.capture_output import write_capture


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
        generated: Sequence[Generated],
        shift: float,
        key: Key,
        keep_others: bool,
        rng: np.random.Generator,
    ) -> tuple[pl.DataFrame, Contents]:
        """Write the traffic, and return the disguised devices' trace and what the output holds."""
        stamps, count = recordings[0].stamps, len(generated)
        table = pl.concat(trace_table(one.trace.shifted(shift), stamps) for one in generated)
        owners = np.repeat(np.arange(count), [len(one.trace) for one in generated])
        if count > 1:  # They share the table, and are numbered from 1.
            table = table.with_columns(device=owners + 1).sort("time", maintain_order=True)
            owners = table["device"].to_numpy() - 1
        if self.traffic and self.is_capture:
            # Only a capture needs compiled code, which is slow to load.
            return table, write_capture(
                self.traffic, generated, recordings, shift, key, keep_others, rng
            )
        if self.traffic:
            write_table(table, self.traffic)
        return table, Contents(owners, np.empty(0, np.int64), [None] * count, [None] * count)
