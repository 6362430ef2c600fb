"""What every command does around its job: shared options, the summary, and the exit status."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from reedbed._core.errors import InputError
from reedbed.cli import _options as options
from reedbed.cli import _terminal as terminal
from reedbed.cli._flags import with_flags
lazy from reedbed._core.drafts import together
lazy from reedbed._core.results import Result
lazy from reedbed._io.outputs import Destination
lazy from reedbed.parallel import cluster
lazy from reedbed.report._write_report import claim_report, save_report

FAILED, BAD_INPUT, LEAK, INCONCLUSIVE, INTERRUPTED = 1, 2, 3, 4, 130


class Done(NamedTuple):
    """What a command's function returns."""

    result: Result
    next_step: str | None = None
    status: int = 0


Job = Callable[..., Done]


def command(
    app: typer.Typer, *, example: str, name: str | None = None, report: bool = True
) -> Callable[[Job], Job]:
    """Register a function as a command of `app`, adding `--json` and `--report`.

    A parameter whose type is a dataclass of `files.option` fields is offered as one option
    a field, and one named `jobs` as `--jobs` and `--scheduler`.
    """

    def register(job: Job) -> Job:
        def run(context: typer.Context, **given: Any) -> None:
            flags = {str(p.name): max(p.opts, key=len) for p in context.command.params}
            with _failures_as_exit_status(flags):
                status = _run(job, given, flags)
            raise typer.Exit(status)

        parameters = [_parameter("context", typer.Context), *_parameters(job, report)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        title = name or job.__name__.replace("_", "-")
        app.command(title, help=job.__doc__, epilog=f"\b\nExample:\n  {example}")(run)
        return job

    return register


def _parameter(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _option_groups(job: Job) -> dict[str, Any]:
    return {
        name: kind for name, kind in job.__annotations__.items() if dataclasses.is_dataclass(kind)
    }


def _parameters(job: Job, report: bool) -> Iterator[inspect.Parameter]:
    declared = inspect.signature(job).parameters
    groups = _option_groups(job)
    for name, parameter in declared.items():
        if name not in (*groups, "jobs"):
            yield _parameter(name, parameter.annotation, parameter.default)
    yield _parameter("as_json", options.Json, False)
    if report:
        yield _parameter("report", options.Report)
        if "force" not in declared:
            yield _parameter("force", options.Force, False)
    if "jobs" in declared:
        yield _parameter("jobs", options.Jobs)
        yield _parameter("scheduler", options.Scheduler)
    for group, holder in groups.items():
        for field in dataclasses.fields(holder):
            flag = field.metadata["flag"] or f"--{field.name.replace('_', '-')}"
            option = typer.Option(
                flag, help=field.metadata["help"], metavar=field.metadata["metavar"]
            )
            kind = list[str] | None if field.type == Sequence[str] | None else field.type
            yield _parameter(f"{group}_{field.name}", Annotated[kind, option])


def _run(job: Job, given: dict[str, Any], flags: dict[str, str]) -> int:
    declared = inspect.signature(job).parameters
    arguments = {name: value for name, value in given.items() if name in declared}
    for group, holder in _option_groups(job).items():
        names = [field.name for field in dataclasses.fields(holder)]
        arguments[group] = holder(**{name: given[f"{group}_{name}"] for name in names})
    report = _claim_report(given) if given.get("report") else None

    with ExitStack() as stack:
        stack.enter_context(together())
        stack.enter_context(terminal.progress_bars())
        if given.get("scheduler"):
            stack.enter_context(terminal.only_own_logs())
            arguments["jobs"] = stack.enter_context(cluster(given["scheduler"]))
        done = job(**arguments)
        if report:
            save_report(done.result, report, partial(with_flags, flags=flags))

    if given["as_json"]:
        terminal.print_json(done.result)
    else:
        terminal.print_summary(done.result, flags, report.path if report else None, done.next_step)
    return done.status


def _claim_report(given: dict[str, Any]) -> Destination:
    others = [value for name, value in given.items() if name != "report"]
    named = [item for value in others for item in (value if isinstance(value, list) else [value])]
    return claim_report(given["report"], [p for p in named if isinstance(p, Path)], given["force"])


@contextmanager
def _failures_as_exit_status(flags: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        terminal.print_error(with_flags(str(error), flags))
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        terminal.print_error("interrupted.")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        raise  # typer ends quietly when the reader of standard output has left.
    except (OSError, MemoryError) as error:
        terminal.print_error(str(error) or "out of memory.")
        sys.exit(FAILED)
