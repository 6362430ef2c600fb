"""`reedbed labels`: repair, poison and study."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from reedbed.cli._command import Done, command
from reedbed.cli._options import Force, Output, Seed
from reedbed.files import Dialect
lazy from reedbed import labels
lazy from reedbed._core.tasks import Workers
lazy from reedbed.labels import _study

app = typer.Typer()

TableArgument = Annotated[Path, typer.Argument(metavar="TABLE", help="One row an example.")]
LabelOption = Annotated[
    str,
    typer.Option(
        "--label", metavar="COL", help="The column of labels: a heading, or 1, 2... or last."
    ),
]
IgnoreOption = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column that is no feature; repeatable.")
]
KindOption = Annotated[
    Literal["symmetric", "pair", "targeted", "swap", "feature"],
    typer.Option(
        help="To any other class; to the next class; from one class to another; both ways "
        "between two; or as the features decide."
    ),
]


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def _repair_command(table: Path, label: str) -> str:
    return shlex.join(
        ["reedbed", "labels", "repair", str(table), "--label", label, "-o", "repaired.csv"]
    )


@command(app, example="reedbed labels repair devices.csv --label device -o repaired.csv")
def repair(
    tables: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE...",
            help='One row an example. Several files are joined, and gain a column, "file", that '
            '--label or --group may name, as they may "folder".',
        ),
    ],
    label: LabelOption,
    output: Output,
    action: Annotated[
        Literal["relabel", "drop", "suggest"],
        typer.Option(help="What to do with a wrong label's row; suggest changes nothing."),
    ] = "relabel",
    verified: Annotated[
        Path | None,
        _option("TABLE", "Checked labels, to keep and learn from: row (of data, from 1), label."),
    ] = None,
    protect: Annotated[
        list[str] | None, _option("CLASS", "Let no row leave this class; repeatable.")
    ] = None,
    method: Annotated[
        Literal["auto", "olr"],
        typer.Option(help="olr is the published Overlapping Label Recovery."),
    ] = "auto",
    ignore: IgnoreOption = None,
    group: Annotated[
        str | None,
        _option("COL", "The capture or device of each row; finds whole mislabelled ones."),
    ] = None,
    swap: Annotated[
        list[str] | None, _option("A,B", "Confirm that two classes were swapped; repeatable.")
    ] = None,
    probabilities: Annotated[
        Path | None,
        _option("FILE", "Your own model's out-of-sample probabilities, a column a class."),
    ] = None,
    cleaners: Annotated[int | None, _option("N", "For olr: forests.  [default: 15]")] = None,
    phi: Annotated[
        float | None, _option("SHARE", "For olr: the rows that each sees.  [default: 0.25]")
    ] = None,
    trees: Annotated[int | None, _option("N", "For olr: trees in each.  [default: 100]")] = None,
    force: Force = False,
    seed: Seed = 0,
    *,
    jobs: Workers,
    dialect: Dialect,
) -> Done:
    """Find wrong labels in a training table, put them right, and say how they went wrong."""
    result = labels.repair(
        tables,
        label=label,
        output=output,
        method=method,
        action=action,
        verified=verified,
        protect=protect or (),
        ignore=ignore or (),
        group=group,
        swap=swap or (),
        probabilities=probabilities,
        cleaners=cleaners,
        phi=phi,
        trees=trees,
        force=force,
        seed=seed,
        jobs=jobs,
        dialect=dialect,
    )
    if action == "suggest":
        return Done(result, "review the rows in a --report, and run again with --verified")
    column = result.summary()["label"]  # A position would now be that of an added column.
    train = ["reedbed", "profiler", "train", str(output), "--label", column, "-o", "profiler.npz"]
    return Done(result, shlex.join([*train, "--group", group] if group else train))


@command(app, example="reedbed labels poison devices.csv --label device --rate 0.3 -o poisoned.csv")
def poison(
    table: TableArgument,
    label: LabelOption,
    rate: Annotated[float, _option("SHARE", "The share of labels to flip, from 0 to 1.")],
    output: Output,
    kind: KindOption = "symmetric",
    classes: Annotated[
        str | None, _option("A,B", "For targeted and swap.  [default: second largest, largest]")
    ] = None,
    ignore: IgnoreOption = None,
    force: Force = False,
    seed: Seed = 0,
    *,
    dialect: Dialect,
) -> Done:
    """Flip labels on purpose, to test a defence."""
    result = labels.poison(
        table,
        label=label,
        rate=rate,
        kind=kind,
        classes=classes,
        ignore=ignore or (),
        output=output,
        force=force,
        seed=seed,
        dialect=dialect,
    )
    return Done(result, _repair_command(output, result.summary()["label"]))


@command(app, example="reedbed labels study devices.csv --label device --report study.html")
def study(
    table: TableArgument,
    label: LabelOption,
    output: Annotated[
        Path | None, _option("FILE", "Also write every score.", "--output", "-o")
    ] = None,
    ignore: IgnoreOption = None,
    kind: KindOption = "symmetric",
    rates: Annotated[
        list[float] | None,
        _option("SHARE", "A share to flip; repeatable.  [default: 0.1 to 0.6]", "--rate"),
    ] = None,
    cleaners: Annotated[
        list[int] | None, _option("N", "For olr; repeatable.  [default: 5, 10, 15]")
    ] = None,
    phis: Annotated[
        list[float] | None,
        _option("SHARE", "For olr; repeatable.  [default: 0.15, 0.25, 0.35]", "--phi"),
    ] = None,
    trees: Annotated[int, _option("N", "For olr: trees in each cleaner.")] = 100,
    force: Force = False,
    seed: Seed = 0,
    *,
    jobs: Workers,
    dialect: Dialect,
) -> Done:
    """Measure what flipped labels cost a profiler of your table, and what each repair wins back."""
    result = _study.study(
        table,
        label=label,
        ignore=ignore or (),
        kind=kind,
        rates=rates or _study.RATES,
        cleaners=cleaners or _study.CLEANERS,
        phis=phis or _study.PHIS,
        trees=trees,
        output=output,
        force=force,
        seed=seed,
        jobs=jobs,
        dialect=dialect,
    )
    return Done(result, _repair_command(table, label))
