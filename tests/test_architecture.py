"""Imports run one way, and the examples in docstrings are true."""

import ast
import doctest
from importlib import import_module
from pathlib import Path

import pytest

import reedbed

SOURCE = Path(reedbed.__file__).parent
# Each may import those after it.
ORDER = ["cli", "demo", "report", "gateway", "traffic", "profiler", "labels", "sensors", "parallel"]
ORDER += ["_simulate", "_learning", "_capture", "_io", "files", "_conventions", "_core"]


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("reedbed."))


def test_imports_run_one_way():
    parts = {file: file.relative_to(SOURCE).parts[0] for file in SOURCE.rglob("*.py")}
    parts = {file: part.removesuffix(".py") for file, part in parts.items() if part[:2] != "__"}
    assert set(parts.values()) == set(ORDER)
    for file, part in parts.items():
        assert not set(imported_packages(file)) & set(ORDER[: ORDER.index(part)]), file


@pytest.mark.parametrize(
    "module",
    [
        ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts)
        for file in sorted(SOURCE.rglob("*.py"))
        if ">>> " in file.read_text("utf-8")
    ],
)
def test_docstring_examples(module):
    assert doctest.testmod(import_module(module)).failed == 0
