"""commands.md, from the command's own help."""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any

import typer

from reedbed.cli import build_app
from reedbed.files import Dialect, Layout

SHARED = {
    "Common options": ["as_json", "report", "force", "jobs", "scheduler"],
    "Layout options": [f"layout_{field.name}" for field in dataclasses.fields(Layout)],
    "Reading options": [f"dialect_{field.name}" for field in dataclasses.fields(Dialect)],
}

TOP = """# Commands

Made from the code by `python -m tools.reference`. `reedbed COMMAND --help` says the same, and
`reedbed --install-completion` teaches your shell to complete it.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Any other failure, such as a full disk |
| 2 | Bad usage or input; one line on standard error names the file, the cause and the fix |
| 3 | A leak was found |
| 4 | An audit could not decide |
| 130 | Interrupted |

| Variable | Effect |
|---|---|
| `NO_COLOR` | No colour. Colour and progress bars appear on terminals only. |
| `REEDBED_CACHE` | Where the command keeps compiled code. The library follows numba's own `NUMBA_CACHE_DIR`. |
| `REEDBED_MQTT_PASSWORD` | The broker's password |
| `REEDBED_MQTT_PUBLISH_PASSWORD` | That of the broker of `--publish-to` |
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


def page() -> Iterator[str]:
    yield TOP.strip()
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
