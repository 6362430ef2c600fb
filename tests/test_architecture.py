"""Imports run one way, and only what the manual names is public."""

import ast
import re
from pathlib import Path

import reedbed

SOURCE = Path(reedbed.__file__).parent
# Each may import those after it.
ORDER = ["cli", "demo", "report", "gateway", "traffic", "profiler", "labels", "sensors", "parallel"]
ORDER += ["_simulate", "_learning", "_capture", "_io", "files", "_conventions", "_core"]
# A gateway's state folder serves as a model, and only the gateway can replay its journal.
UPWARDS = {"sensors/_screen.py": {"gateway"}}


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
        upwards = set(imported_packages(file)) & set(ORDER[: ORDER.index(part)])
        assert upwards == UPWARDS.get(file.relative_to(SOURCE).as_posix(), set()), file


def test_every_other_module_is_private_by_its_path():
    paths = (file.relative_to(SOURCE).with_suffix("").parts for file in SOURCE.rglob("*.py"))
    modules = {".".join(path).removesuffix(".__init__") for path in paths}
    assert {name for name in modules if "._" not in f".{name}"} == {
        *("labels", "profiler", "sensors", "gateway", "gateway.payloads", "traffic"),
        *("cli", "demo", "files", "parallel", "report"),
    }


def test_the_map_names_only_files_that_exist():
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text("utf-8")
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", page)) - {"src/reedbed/", "tests/", "benchmarks/"}
    assert len(paths) > 40
    assert [path for path in paths if not (SOURCE / path).exists()] == []
