"""What `check` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from reedbed.files import Frame
from reedbed.results import Result
from reedbed.sensors.excerpts import Excerpt, Line
from reedbed.wording import counted, listed

DEVICES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Checked(Result):
    """Verdicts on readings, and what they say of each device."""

    verdicts: Frame | None
    """One row a reading, in input order and in the caller's kind of table. None when files were
    streamed from a model to an output."""
    episodes: pl.DataFrame
    health: pl.DataFrame
    reasons: Mapping[str, int]
    """How many readings were not credible for each reason, commonest first."""
    method: str
    excerpts: tuple[Excerpt, ...]
    timelines: tuple[Line, ...]
    """A series of each of some areas, thinned for plotting, whose contexts are among `contexts`."""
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
            "worst_devices": self._worst().to_dicts(),
            "outputs": {role: str(path) for role, path in self.outputs.items()},
            "notes": list(self.notes),
        }

    def describe(self) -> list[str]:
        facts = self.summary()
        readings, doubted = facts["readings"], facts["readings"] - facts["credible"]
        whole = f"{counted(readings, 'reading')} from {counted(facts['devices'], 'device')}"
        if facts["not_judged"] == readings:
            sentences = [f"None of the {whole} could be judged."]
        elif doubted:
            verb = "is" if doubted == 1 else "are"
            causes = listed(f"{count:,} {reason}" for reason, count in self.reasons.items())
            sentences = [
                f"{doubted:,} of {whole} ({doubted / readings:.2%}) {verb} not credible.",
                f"By reason: {causes}; in {counted(facts['episodes'], 'episode')}.",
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
        written = [f"Wrote {listed(self.outputs.values())}."] if self.outputs else []
        return [*sentences, *self.notes, *written]

    def listing(self) -> pl.DataFrame:
        """The least healthy devices."""
        return self._worst() if self.health["area"].count() else self._worst().drop("area")

    def _worst(self) -> pl.DataFrame:
        shown = "area", "device", "health", "episodes", "main_kind", "main_reason"
        return self.health.filter(pl.col("health") < 1).head(DEVICES_SHOWN).select(shown)
