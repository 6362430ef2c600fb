"""Write commands.md and library.md from the code: python docs/reference/generate.py"""

import dataclasses
import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from reedbed.cli import build_app
from reedbed.files import Dialect, Layout

HERE = Path(__file__).parent
PACKAGES = ["labels", "profiler", "sensors", "gateway", "traffic", "demo", "report"]
SHARED = {
    "Common options": ["as_json", "report", "force", "jobs", "scheduler"],
    "Layout options": [f"layout_{field.name}" for field in dataclasses.fields(Layout)],
    "Reading options": [f"dialect_{field.name}" for field in dataclasses.fields(Dialect)],
}

COMMANDS_TOP = """# Commands

Made from the code by `generate.py`. `reedbed COMMAND --help` says the same, and
`reedbed --install-completion` teaches your shell to complete it.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Any other failure, such as a full disk |
| 2 | Bad usage or input; one line on standard error names the file, the cause and the fix |
| 3 | A leak was found |
| 130 | Interrupted |

| Variable | Effect |
|---|---|
| `NO_COLOR` | No colour. Colour and progress bars appear on terminals only. |
| `REEDBED_CACHE` | Where compiled code is kept, instead of the user's cache folder |
| `REEDBED_MQTT_PASSWORD` | The broker's password |
"""
LIBRARY_TOP = """# Library

Made from the code by `generate.py`. Import a package as in `from reedbed import labels`.

- Each command is a call of the function of its name. Functions print nothing, and write only where `output` is given.
- Tables are paths, polars or pandas frames, or numpy arrays; see [Files in and out](../guides/files.md) for `dialect` and `layout`.
- Results are frozen. Each has `summary()`, the object of `--json`, and `describe()`, the sentences that the command prints.
- Bad input raises `reedbed.InputError`, a `ValueError` with `path`, `place`, `cause` and `fix`.
- `jobs` is a number of threads, None for every core, or a `concurrent.futures.Executor`; see [Scaling out](../guides/cluster.md).
"""  # noqa: E501


def commands(group: Any, path: str = "reedbed") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def option_table(command: Any, parameters: list[Any]) -> str:
    records = (parameter.get_help_record(typer.Context(command)) for parameter in parameters)
    rows = ([f"`{usage}`", " ".join(meaning.split())] for usage, meaning in filter(None, records))
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(["| | |", "|---|---|", *(f"| {line} |" for line in lines)])


def commands_page() -> Iterator[str]:
    yield COMMANDS_TOP.strip()
    every = dict(commands(typer.main.get_command(build_app())))
    shared = {name for names in SHARED.values() for name in names}
    for path, command in every.items():
        names = {parameter.name for parameter in command.params}
        common = [f"`{p.opts[0]}`" for p in command.params if p.name in SHARED["Common options"]]
        groups = [
            f"the [{title.lower()}](#{title.lower().replace(' ', '-')})"
            for title, members in list(SHARED.items())[1:]
            if members[0] in names
        ]
        yield f"## {path}"
        yield inspect.cleandoc(command.help)
        yield f"```sh\n{command.epilog.splitlines()[-1].strip()}\n```"
        yield option_table(command, [p for p in command.params if p.name not in shared])
        yield f"Also {', '.join(common + groups)}."
    fullest = every["reedbed sensors check"]
    for title, names in SHARED.items():
        yield f"## {title}"
        yield option_table(fullest, [p for p in fullest.params if p.name in names])


def call(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return f"`{name}{inspect.Signature(bare)}`"


def members(kind: type) -> Iterator[str]:
    inherited = ("summary", "describe", "listing")
    for name in dict.fromkeys([*inspect.get_annotations(kind), *vars(kind)]):
        if not name.startswith("_") and name not in inherited:
            member = getattr(kind, name, None)
            is_call = inspect.isfunction(member) or inspect.ismethod(member)
            yield call(name, member) if is_call else f"`{name}`"


def library_page() -> Iterator[str]:
    yield LIBRARY_TOP.strip()
    for package in (import_module(f"reedbed.{name}") for name in PACKAGES):
        yield f"## {package.__name__}"
        public = {name: getattr(package, name) for name in package.__all__}
        for name, function in public.items():
            if inspect.isfunction(function):
                yield from (f"### {name}", call(name, function), inspect.getdoc(function) or "")
        for name, kind in public.items():
            if inspect.isclass(kind):
                own = inspect.cleandoc(vars(kind)["__doc__"] or "").split("\n\n")[0]
                yield from (f"### {name}", "" if own.startswith(f"{name}(") else own)
                yield ", ".join(members(kind))


def pages() -> dict[Path, str]:
    parts = {"commands.md": commands_page(), "library.md": library_page()}
    return {HERE / name: "\n\n".join(filter(None, page)) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
