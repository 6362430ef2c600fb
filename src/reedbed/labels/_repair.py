"""Repairing the labels of a table.

The table becomes class numbers and a matrix of features, `repair_codes` repairs those, and `Repair`
puts the outcome back into the table's own names and types.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike

from reedbed._core.errors import InputError
from reedbed._core.tasks import Workers
from reedbed._io.frames import Source
from reedbed._io.inputs import PathLike
from reedbed._io.table import Table
from reedbed._io.write import claim_table, table_writer
from reedbed._learning.classes import read_classes
from reedbed._learning.encoding import ADDED_SUFFIXES, encode
from reedbed._learning.positions import dialect_for, heading_of, position_of
from reedbed.files import Dialect
from reedbed.labels import _inputs as inputs
from reedbed.labels._diagnosis import diagnose
from reedbed.labels._files import each_source, read_stack
from reedbed.labels._inputs import ColumnOrValues, NamePair
from reedbed.labels._olr import Recovery
from reedbed.labels._repair_codes import repair_codes
from reedbed.labels._repaired import Action, Repair, Request
from reedbed.labels._verified import read_verified


def repair(
    table: Source | Sequence[PathLike],
    *,
    label: ColumnOrValues,
    output: PathLike | None = None,
    method: Literal["auto", "olr"] = "auto",
    action: Action = "relabel",
    verified: Source | ArrayLike | None = None,
    protect: Iterable[object] = (),
    ignore: Iterable[str] = (),
    group: ColumnOrValues | None = None,
    swap: Iterable[NamePair] = (),
    probabilities: Source | None = None,
    cleaners: int | None = None,
    phi: float | None = None,
    trees: int | None = None,
    force: bool = False,
    seed: int = 0,
    jobs: Workers = None,
    dialect: Dialect | None = None,
) -> Repair:
    """Find the wrong labels of a training table and put them right.

    Args:
        table: A path, a polars or pandas frame, or a numpy array of features. Several paths, a
            folder or a pattern are read as one table, with each row's file in a new column, "file".
            `label` or `group` may name that column, or "folder".
        label: The heading of the labels, their position in a file (1 or -1 at its ends), or
            the labels themselves.
        output: Where to write the repaired table, if anywhere.
        method: "auto", or "olr" for the published Overlapping Label Recovery.
        action: What to do with a row whose label is wrong: "relabel" it, "drop" it, or only
            "suggest" a class, which changes nothing.
        verified: Labels that someone has checked, which the repair keeps and learns from: a table
            of `row` (the first row of data is 1) and `label`, or else one label a row, with None
            for those that nobody has checked.
        protect: Classes whose rows are neither relabelled nor dropped, unless they are verified.
        ignore: Columns that are not features.
        group: The capture or device of each row, so that one mislabelled as a whole is found.
        swap: Pairs of classes whose labels are known to have been exchanged both ways.
        probabilities: Out-of-sample class probabilities from your own model, used instead of the
            features: a table headed by the classes, or an array with them in sorted order.
        cleaners: For "olr": the number of forests; 15 by default.
        phi: For "olr": the share of the rows that each forest sees; 0.25 by default.
        trees: For "olr": the trees in each forest; 100 by default.
        force: Replace `output` if it exists.
        seed: The same seed gives the same result.
        jobs: Threads, or an executor; by default, every core.
        dialect: How a file's text is written, where that cannot be found from it.

    Returns:
        The repaired table, and a diagnosis of how the labels went wrong.

    Raises:
        InputError: The table cannot be read or lacks a column or class that was named, its files
            differ in their columns, `verified` does not fit it, a setting does not belong to
            `method`, or `output` cannot be written.

    Example:
        >>> from reedbed import labels
        >>> result = labels.repair("devices.csv", label="device", group="capture")
        >>> attack = result.diagnosis.routes[0]
        >>> attack.true, attack.given
        ('camera', 'plug')
        >>> import polars as pl
        >>> checked = pl.DataFrame({"row": [3], "label": ["lock"]})
        >>> labels.repair("devices.csv", label="device", verified=checked).labels[2]
        'lock'
    """
    swap, left_out = inputs.as_list(swap), inputs.as_list(ignore)
    if action not in get_args(Action.__value__):
        raise InputError(f'`action` is "{action}"', 'Choose "relabel", "drop" or "suggest"')
    recovery = _recovery(method, cleaners=cleaners, phi=phi, trees=trees)
    if recovery and (swap or group is not None or probabilities is not None):
        cause = "olr takes no `group`, `swap` or `probabilities`"
        raise InputError(cause, "Use the default method")
    if group is not None and probabilities is not None:
        fix = "Leave out `group`, and cross-validate your model by group instead"
        raise InputError("groups cannot be judged from `probabilities`", fix)
    sources = each_source(table)
    read = [*sources, probabilities, verified]
    destination = None if output is None else claim_table(output, read, force)

    named = [str(given) for given in (label, group) if isinstance(given, str | int)]
    # Any column may turn out to be at the label's position, and "" keeps them all as text.
    as_text = [*map(str, left_out), *[""] * (position_of(label) is not None)]
    stack = read_stack(sources, dialect_for(label, dialect), named=named, ignore=as_text)
    left_out += stack.partial
    source, column = inputs.with_column(stack.table, heading_of(stack.parts[0], label), "label")
    _refuse_to_replace(source, column)
    classes, checked = read_classes(source, column), None
    if verified is not None:
        classes, checked = read_verified(verified, classes, dialect)
    swaps = [inputs.read_pair(classes, pair, "swap") for pair in swap]
    protected = sorted({inputs.read_class(classes, c, "protect") for c in inputs.as_list(protect)})
    groups, group_names, external = None, list[str](), None
    if group is not None:
        grouped, heading = inputs.with_column(source, group, "group")
        if heading == column:
            raise source.error(f'`group` names the label, "{column}"', "Name another column")
        groups, group_names = inputs.read_groups(grouped, heading)
        left_out = [heading, *left_out] if grouped is source else left_out
    if probabilities is not None:
        external = inputs.read_probabilities(probabilities, source, classes, dialect)

    unused = left_out if external is None else [*left_out, *source.cells.columns]
    encoding, features = encode(source, label=column, ignore=unused)
    verdict = repair_codes(
        features,
        classes.codes,
        groups=groups,
        swaps=swaps,
        verified=None if checked is None else checked.codes,
        protect=protected,
        probabilities=external,
        recovery=recovery,
        sources=encoding.sources,
        seed=seed,
        jobs=jobs,
    )
    del features  # Writing needs the memory.
    diagnosis = diagnose(verdict, classes.codes, classes.names, encoding, swaps, group_names)
    request = Request(stack, source, classes, left_out, protected, checked)
    path = destination.path if destination else None
    result = Repair(method, action, diagnosis, path, request, verdict)
    if destination:
        with table_writer(destination) as write:
            for piece in result.pieces():
                write(piece)
    return result


def _recovery(method: str, **settings: Any) -> Recovery | None:
    """The settings of the published method, or None for the default."""
    chosen = {name: value for name, value in settings.items() if value is not None}
    if method not in ("auto", "olr"):
        raise InputError(f'`method` is "{method}"', 'Choose "auto" or "olr"')
    if method == "auto" and chosen:
        raise InputError(f"`{next(iter(chosen))}` is a setting of olr", 'Add `method="olr"`')
    return Recovery(**chosen) if method == "olr" else None


def _refuse_to_replace(table: Table, column: str) -> None:
    """Columns from an earlier repair are replaced, but a user's own must not be."""
    taken = {column + suffix for suffix in ADDED_SUFFIXES} & set(table.cells.columns)
    if taken and f"{column}_given" not in table.cells.columns:
        raise table.error(f'the repair would replace the column "{min(taken)}"', "Rename it")
