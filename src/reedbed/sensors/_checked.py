"""The result of `check`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from reedbed._core.results import Result
from reedbed._core.wording import counted, listed
from reedbed._io.frames import Frame

DEVICES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Checked(Result):
    """Verdicts on readings, and what they say of each device.

    Attributes:
        verdicts: One row a reading, in input order. None when files were streamed to an
            output. For an xarray dataset, it is that dataset with flag variables.
        episodes: One row for each spell of rejected, missing or unsent readings, earliest first.
        incidents: One row for each set of a device's episodes that overlap, earliest first.
        health: One row a device, worst first.
        reasons: How many readings were not credible for each reason, commonest first.
        method: "auto" or "area-context".
        filled: How many cells were given an estimate; None unless that was asked for.
        overview: Each series, thinned to its highest and lowest readings, as the report plots it.
        witnesses: The area, device and kind of the series that each was checked against, the most
            trusted first. Among thousands of series, only the faulty have an entry.
        notes_in_force: The operator's notes, as a table.
        contexts: The names of the model's area contexts.
        outputs: The files written, by the name of their parameter.
        notes: What was assumed in reading and judging.
    """

    verdicts: Frame | None
    episodes: pl.DataFrame
    incidents: pl.DataFrame
    health: pl.DataFrame
    reasons: Mapping[str, int]
    method: str
    filled: int | None
    overview: pl.DataFrame
    witnesses: Mapping[tuple[str | None, str, str], list[tuple[str | None, str, str]]]
    notes_in_force: pl.DataFrame
    contexts: tuple[str, ...]
    outputs: Mapping[str, Path]
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        counts = self.health.select("readings", "rejected", "missing", "not_judged").sum()
        totals = counts.row(0, named=True)
        return {
            "method": self.method,
            **totals,
            "credible": totals["readings"] - totals["rejected"] - totals["missing"],
            "reasons": dict(self.reasons),
            "devices": len(self.health),
            "stopped_devices": int((self.health["unsent"] > 0).sum()),
            "episodes": len(self.episodes),
            "incidents": len(self.incidents),
            "filled": self.filled,
            "worst_devices": self._worst().to_dicts(),
            "outputs": {role: str(path) for role, path in self.outputs.items()},
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        facts = self.summary()
        readings, rejected = facts["readings"], facts["readings"] - facts["credible"]
        whole = f"{counted(readings, 'reading')} from {counted(facts['devices'], 'device')}"
        if facts["not_judged"] == readings:
            sentences = [f"None of the {whole} could be judged."]
        elif rejected:
            verb = "is" if rejected == 1 else "are"
            causes = listed(f"{count:,} {reason}" for reason, count in self.reasons.items())
            spells = " and ".join(
                counted(facts[f"{noun}s"], noun) for noun in ("episode", "incident")
            )
            sentences = [
                f"{rejected:,} of {whole} ({rejected / readings:.2%}) {verb} not credible.",
                f"By reason: {causes}; in {spells}.",
            ]
        elif facts["stopped_devices"]:
            sentences = [f"No reading was rejected, of {whole}."]
        else:
            sentences = [f"No fault was found in {whole}."]
        if facts["stopped_devices"]:
            sentences.append(f"{counted(facts['stopped_devices'], 'device')} stopped reporting.")
        if facts["not_judged"]:
            sentences.append(
                f"{counted(facts['not_judged'], 'reading')} passed without being judged; "
                "the reason column says why."
            )
        if self.filled is not None:
            sentences.append(f"Filled {counted(self.filled, 'cell')}.")
            if empty := rejected - self.filled:
                sentences.append(f"Left {empty:,} empty, for want of a good estimate.")
        written = [f"Wrote {listed(self.outputs.values())}."] if self.outputs else []
        return [*sentences, *self.notes, *written]

    def listing(self) -> pl.DataFrame:
        """The least healthy devices."""
        return self._worst() if self.health["area"].count() else self._worst().drop("area")

    def _worst(self) -> pl.DataFrame:
        shown = "area", "device", "health", "episodes", "main_kind", "main_reason"
        return self.health.filter(pl.col("health") < 1).head(DEVICES_SHOWN).select(shown)
