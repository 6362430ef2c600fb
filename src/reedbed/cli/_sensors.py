"""`sensors fit`, `sensors check` and `sensors study`."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from reedbed._core.errors import InputError
from reedbed.cli._command import Done, command
from reedbed.cli._options import Force, Seed
from reedbed.files import Dialect, Layout, option
lazy from reedbed import sensors
lazy from reedbed._core.tasks import Workers, local_threads
lazy from reedbed.cli._kernels import sensor_kernels_ahead
lazy from reedbed.sensors._area_context.parameters import Parameters, read_context_table
lazy from reedbed.sensors._limits import parse_limits

app = typer.Typer()

METHOD_HELP = "auto checks each sensor against its witnesses; area-context is the published method."
RATE_HELP = "The share of a clean history that may be rejected."

MethodName = Literal["auto", "area-context"]
FalseAlarmRate = Annotated[float, typer.Option(metavar="SHARE", help=RATE_HELP)]
AcceptAfter = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Believe a lone sensor's lasting step after this long."),
]
Limit = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND=LOW:HIGH", help="What a kind can never exceed; repeatable."),
]


def _table(explanation: str) -> Any:
    return typer.Option(metavar="FILE", help=explanation)


Notes = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="What you know: good, bad, maintenance, replaced, ignore."),
]


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The area-context method's parameters as options; None leaves a default."""

    blocks: int | None = option("area-context: parts of a kind's range.  [default: 25]", "N")
    window: int | None = option("area-context: readings tested together.  [default: 5]", "N")
    length: int | None = option("area-context: readings behind a context.  [default: 100]", "N")
    run_length: int | None = option("area-context: low windows in a row.  [default: 3]", "N")
    threshold: float | None = option("area-context: a low window.  [default: calibrated]", "P")
    modes: int | None = option("area-context: contexts to discover a kind.  [default: 4]", "N")
    support: float | None = option(
        "area-context: least share of time for a learnt context.  [default: 0.005]", "SHARE"
    )
    table: str | None = option("area-context: the table of contexts.", "FILE", "--context-table")
    assume: str | None = option("area-context: take this context.", "NAME", "--assume-context")

    def parameters(self) -> Parameters | None:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.table:
            given["table"] = read_context_table(self.table)
        return Parameters(**given) if given else None


def _kernels_ahead(is_default_method: bool, jobs: Workers) -> AbstractContextManager[None]:
    is_wanted = is_default_method and not isinstance(jobs, Executor) and local_threads(jobs) > 1
    return sensor_kernels_ahead() if is_wanted else nullcontext()


@command(app, example="reedbed sensors fit history.csv -o site.npz")
def fit(
    history: Annotated[list[Path], typer.Argument(help="Past readings: files, folders, patterns.")],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="An .npz file.")],
    method: Annotated[MethodName, typer.Option(help=METHOD_HELP)] = "auto",
    false_alarm_rate: FalseAlarmRate = 0.005,
    accept_after: AcceptAfter = None,
    limit: Limit = None,
    notes: Notes = None,
    seed: Seed = 0,
    force: Force = False,
    tuning: Tuning,
    jobs: Workers,
    layout: Layout,
    dialect: Dialect,
) -> Done:
    """Learn from past readings what credible ones look like."""
    with _kernels_ahead(method == "auto", jobs):
        fitted = sensors.fit(
            history,
            output=output,
            method=method,
            false_alarm_rate=false_alarm_rate,
            accept_after=accept_after,
            limits=parse_limits(limit or ()),
            notes=notes,
            area_context=tuning.parameters(),
            force=force,
            seed=seed,
            jobs=jobs,
            layout=layout,
            dialect=dialect,
        )
    return Done(fitted, f"reedbed sensors check READINGS --model {output} -o verdicts.csv")


@command(app, example="reedbed sensors check readings.csv -o verdicts.csv --report sensors.html")
def check(
    readings: Annotated[list[Path], typer.Argument(help="Files, folders or patterns.")],
    *,
    output: Annotated[
        str,  # A path would lose the slash.
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Its extension picks the format. DIR/ gets a Parquet file for each input.",
        ),
    ],
    model: Annotated[
        Path | None,
        _table("What fit wrote, or a gateway's state.  [default: learn from the readings]"),
    ] = None,
    state: Annotated[
        Path | None, _table("Carry on from this model, and bring it up to date.")
    ] = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Judge from the past alone, as the gateway would.")
    ] = False,
    credible: Annotated[Path | None, _table("Also write the credible readings alone.")] = None,
    incredible: Annotated[Path | None, _table("Also write the others alone.")] = None,
    blanked: Annotated[Path | None, _table("Also write the input with bad cells empty.")] = None,
    filled: Annotated[Path | None, _table("Also write the input with estimates in them.")] = None,
    episodes: Annotated[Path | None, _table("Also write what went wrong, and when.")] = None,
    incidents: Annotated[Path | None, _table("Also write the same, a device at a time.")] = None,
    health: Annotated[Path | None, _table("Also write the devices, worst first.")] = None,
    method: Annotated[MethodName | None, typer.Option(help=METHOD_HELP)] = None,
    false_alarm_rate: Annotated[
        float | None, typer.Option(metavar="SHARE", help=f"{RATE_HELP}  [default: 0.005]")
    ] = None,
    accept_after: AcceptAfter = None,
    limit: Limit = None,
    notes: Notes = None,
    seed: Seed = 0,
    force: Force = False,
    tuning: Tuning,
    jobs: Workers,
    layout: Layout,
    dialect: Dialect,
) -> Done:
    """Say of each reading whether it is credible, and if not, why."""
    with _kernels_ahead(model is None and state is None and method != "area-context", jobs):
        checked = sensors.check(
            readings,
            model=model,
            state=state,
            causal=causal,
            output=output,
            credible=credible,
            incredible=incredible,
            blanked=blanked,
            filled=filled,
            episodes=episodes,
            incidents=incidents,
            health=health,
            method=method,
            false_alarm_rate=false_alarm_rate,
            accept_after=accept_after,
            limits=parse_limits(limit or ()),
            notes=notes,
            area_context=tuning.parameters(),
            keep_verdicts=False,
            force=force,
            seed=seed,
            jobs=jobs,
            layout=layout,
            dialect=dialect,
        )
    if len(checked.episodes) and episodes is None:
        return Done(checked, "add --episodes episodes.csv for what went wrong, and when")
    return Done(checked)


@command(app, example="reedbed sensors study history.csv --report study.html")
def study(
    readings: Annotated[
        list[Path] | None, typer.Argument(help="Files, folders or patterns.")
    ] = None,
    *,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Use simulated devices with working modes instead.")
    ] = False,
    truth: Annotated[
        str | None, typer.Option(metavar="COL", help="Score against this: 1 faulty, 0 sound.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the scores.")
    ] = None,
    share: Annotated[
        float, typer.Option(metavar="SHARE", help="How much of your readings to spoil.")
    ] = 0.05,
    sweeps: Annotated[bool, typer.Option(help="Vary the area-context parameters.")] = True,
    false_alarm_rate: FalseAlarmRate = 0.005,
    seed: Seed = 0,
    force: Force = False,
    tuning: Tuning,
    jobs: Workers,
    layout: Layout,
    dialect: Dialect,
) -> Done:
    """Compare the methods at finding the faults that you labelled, or ones put in."""
    if simulate == bool(readings):
        raise InputError("a study needs readings or --simulate", "Give one of the two")
    result = sensors.study(
        readings or None,
        truth=truth,
        output=output,
        share=share,
        sweeps=sweeps,
        false_alarm_rate=false_alarm_rate,
        area_context=tuning.parameters(),
        force=force,
        seed=seed,
        jobs=jobs,
        layout=layout,
        dialect=dialect,
    )
    return Done(result)
