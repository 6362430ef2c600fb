"""`reedbed demo`: run the stages, and leave a folder in which to repeat them by hand."""

import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reedbed._core.drafts import together
from reedbed._core.errors import InputError
from reedbed._core.progress import track
from reedbed._core.results import Result
from reedbed._core.scratch import clear_abandoned
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed.demo._stages import STAGES, Stage
from reedbed.report import write_report
from reedbed.report._page import Page, Section, page
from reedbed.report._write_report import lay_out

INTRODUCTION = (
    "Everything in this folder is simulated. The inputs are here; the demo's own outputs, its "
    "reports and the truth are in results/. Run these commands here to repeat each step."
)


@dataclass(frozen=True, eq=False, repr=False)
class Demo(Result):
    """What the demo did and found.

    Attributes:
        folder: Where its files are.
        stages: One for each job, with the `job`'s name, what was `done` to the data and what was
            `found`, the `figures` for that, the job's `result`, and the `commands` that repeat it.
    """

    folder: Path
    stages: tuple[Stage, ...]

    def summary(self) -> dict[str, Any]:
        return {"folder": str(self.folder), **{stage.job: stage.figures for stage in self.stages}}

    def describe(self) -> list[str]:
        return [
            "Simulated a building, corrupted its data, and ran the three jobs on it.",
            *(f"{stage.job.capitalize()}: {stage.done} {stage.found}" for stage in self.stages),
            f"The inputs are in {self.folder}; outputs and reports, in {self.folder / 'results'}.",
        ]


def demo(output: PathLike = "reedbed-demo", *, seed: int = 0, force: bool = False) -> Demo:
    """Simulate a building, corrupt its data, run the three jobs, and compare with the truth.

    Args:
        output: The folder to fill.
        seed: The same seed gives the same data.
        force: Write in the folder even if it is not empty.

    Returns:
        Each job's result, and its score against the truth.

    Raises:
        InputError: `output` is a file, or a folder that is not empty.

    Example:
        >>> from reedbed.demo import demo
        >>> [stage.job for stage in demo("another-demo", force=True).stages]
        ['labels', 'sensors', 'traffic']
    """
    folder = Path(output)
    if folder.exists() and not folder.is_dir():
        raise InputError("it is a file", "Name a folder", folder)
    clear_abandoned(folder)
    if folder.exists() and any(folder.iterdir()) and not force:
        raise InputError("the folder is not empty", "Choose another, or pass `force=True`", folder)
    with together() as drafts:
        drafts.at_once = True  # Each step reads what the last one wrote.
        drafts.make_folder(folder / "results")
        return _fill(folder, seed)


def _fill(folder: Path, seed: int) -> Demo:
    stages = []
    with track("Running the demo", len(STAGES)) as advance:
        for run in STAGES:
            stages.append(stage := run(folder, seed))
            write_report(stage.result, folder / f"results/{stage.job}.html", force=True)
            advance(1)
    readme = "\n\n".join([textwrap.fill(INTRODUCTION, 90), *map(_instructions, stages)])
    with claim(folder / "README.txt", force=True).open() as stream:
        stream.write(f"{readme}\n".encode())
    return Demo(folder, tuple(stages))


def _instructions(stage: Stage) -> str:
    commands = (f"    reedbed {command}" for command in stage.commands)
    return "\n".join([textwrap.fill(stage.done, 90), "", *commands])


@page.register
def _page(result: Demo) -> Page:
    sections = []
    for stage in result.stages:
        title = stage.job.capitalize()
        sections.append(Section(title, stage.result.describe()))
        for section in lay_out(stage.result).sections:
            sections.append(replace(section, heading=f"{title}: {section.heading}"))
    return Page("Demo, on simulated data", sections)
