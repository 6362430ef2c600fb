"""library.md, from the public names' types and their docstrings in Google's style."""

import enum
import inspect
import re
import textwrap
import types
import typing
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib import import_module
from typing import Any

from numpy.typing import ArrayLike, NDArray

MODULES = ["labels", "profiler", "sensors", "gateway", "gateway.payloads", "traffic", "files"]
MODULES += ["parallel", "report", "demo"]
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Example):\n", re.MULTILINE)
OF_EVERY_RESULT = ("summary", "describe", "listing")
SHORTHAND = {
    "str | PathLike[str]": "path",
    "polars.DataFrame | PandasFrame | NDArray | Dataset": "frame",
    "path | frame": "table",
}

TOP = """# Library

Made from the code by `python -m tools.reference`. The examples run in the folder that `reedbed demo` leaves.

- Each command is a call of the function of its name. Functions print nothing, and write only where an output is given.
- A *path* is a string or a path object. A *frame* is a polars or pandas frame or a numpy array, and results come in the kind that was given. A *table* is either; see [Files in and out](../guides/files.md).
- Results are frozen. Each has `summary()`, the object of `--json`, and `describe()`, the sentences that the command prints.
- `jobs` may be an executor; see [Scaling out](../guides/cluster.md).
- Start worker processes by `spawn` or `forkserver`, never by `fork`: a forked child has none of polars' threads, and waits for them for ever."""  # noqa: E501


def public() -> Iterator[tuple[str, Any]]:
    """Each public function and class, by its full name."""
    for module in map(import_module, ["reedbed", *(f"reedbed.{name}" for name in MODULES)]):
        members = {name: getattr(module, name) for name in module.__all__}
        for is_wanted in (inspect.isfunction, inspect.isclass):
            yield from ((f"{module.__name__}.{n}", m) for n, m in members.items() if is_wanted(m))


def sections(documented: Any) -> dict[str, str]:
    """The parts of a docstring by their headings. The opening has the heading ""."""
    text = documented.__doc__ or ""
    if text.startswith(f"{getattr(documented, '__name__', '')}("):  # A dataclass's own invention.
        text = ""
    opening, *rest = SECTION.split(inspect.cleandoc(text))
    bodies = (textwrap.dedent(body).strip() for body in rest[1::2])
    return {"": opening.strip(), **dict(zip(rest[::2], bodies, strict=True))}


def entries(section: str) -> dict[str, str]:
    """The meaning of each name in a section of `name: meaning` lines."""
    found = re.findall(r"^\**(\w+): (.*(?:\n .*)*)", section, re.MULTILINE)
    return {name: " ".join(meaning.split()) for name, meaning in found}


def _own_members(kind: type) -> dict[str, Any]:
    members = {name: getattr(kind, name) for name in vars(kind) if not name.startswith("_")}
    return {name: member for name, member in members.items() if name not in OF_EVERY_RESULT}


def methods_of(kind: type) -> dict[str, Any]:
    return {
        name: member
        for name, member in _own_members(kind).items()
        if inspect.isroutine(member)
        and not isinstance(member, cached_property)
        and getattr(member, "__module__", "").startswith("reedbed")
    }


def attributes_of(kind: type) -> dict[str, tuple[str, str]]:
    """The type and the meaning of each field and property, or the value and meaning of members."""
    meanings = entries(sections(kind).get("Attributes", ""))
    if issubclass(kind, enum.Enum):
        return {member.name: (repr(member.value), meanings.get(member.name, "")) for member in kind}
    helps = {
        name: field.metadata.get("help", "")
        for name, field in getattr(kind, "__dataclass_fields__", {}).items()
    }
    hints = typing.get_type_hints(kind)
    found = {
        name: (type_name(hints[name]), meanings.get(name) or helps.get(name, ""))
        for name in inspect.get_annotations(kind)
        if not name.startswith("_")
    }
    for name, member in _own_members(kind).items():
        if isinstance(member, property | cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            hint = typing.get_type_hints(getter)["return"]
            found[name] = type_name(hint), " ".join(sections(getter)[""].split())
    return found


def type_name(hint: Any) -> str:
    if hint is ArrayLike:
        return "ArrayLike"
    if typing.get_origin(hint) is NDArray:
        element = typing.get_args(hint)[0]
        return "NDArray" if element is Any else f"NDArray[{element.__name__}]"
    if isinstance(hint, typing.TypeAliasType):
        return type_name(hint.__value__)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        spelt = " | ".join(dict.fromkeys(map(type_name, arguments)))
        for whole, word in SHORTHAND.items():
            spelt = spelt.replace(whole, word)
        return spelt
    if origin is typing.Literal:
        return " | ".join(f'"{argument}"' for argument in arguments)
    if isinstance(hint, list):
        return f"[{', '.join(map(type_name, hint))}]"
    name = getattr(origin or hint, "__name__", "...")
    if name in ("DataFrame", "LazyFrame", "Series"):
        return f"{hint.__module__.partition('.')[0]}.{name}"
    if arguments:
        return f"{name}[{', '.join(map(type_name, arguments))}]"
    return "None" if hint is type(None) else name


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[cell.replace("|", r"\|") for cell in row] for row in (headings, *rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if len(lines) > 2 else ""


def _call(name: str, function: Any, parts: dict[str, str]) -> Iterator[str]:
    hints, meanings = typing.get_type_hints(function), entries(parts.get("Args", ""))
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    returned = type_name(hints.get("return", type(None)))
    yield f"`{name}{bare}{'' if returned == 'None' else f' -> {returned}'}`"
    yield parts[""]
    rows = ([f"`{p.name}`", f"`{type_name(hints[p.name])}`", meanings[p.name]] for p in parameters)
    yield _table(["Parameter", "Type", "Meaning"], rows)
    if "Returns" in parts:
        yield f"**Returns:** {' '.join(parts['Returns'].split())}"
    for error, cause in entries(parts.get("Raises", "")).items():
        yield f"**Raises `{error}`:** {cause}"


def _example(parts: dict[str, str]) -> str:
    return f"```pycon\n{parts['Example']}\n```" if "Example" in parts else ""


def _class(name: str, kind: type) -> Iterator[str]:
    parts = sections(kind)
    yield from _call(name, kind.__init__, parts) if "Args" in parts else [parts[""]]
    rows = ([f"`{n}`", f"`{hint}`", meaning] for n, (hint, meaning) in attributes_of(kind).items())
    yield _table(["Attribute", "Value" if issubclass(kind, enum.Enum) else "Type", "Meaning"], rows)
    yield _example(parts)
    for method, function in methods_of(kind).items():
        yield f"#### {name}.{method}"
        yield from _call(method, function, sections(function))
        yield _example(sections(function))


def page() -> Iterator[str]:
    yield TOP
    current = None
    for path, member in public():
        module, _, name = path.rpartition(".")
        if module != current:
            yield f"## {(current := module)}"
        yield f"### {name}"
        if inspect.isclass(member):
            yield from _class(name, member)
        else:
            yield from _call(name, member, sections(member))
            yield _example(sections(member))
