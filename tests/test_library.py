"""What a caller of the library is promised: whole docstrings, true examples and real types."""

import dataclasses
import doctest
import inspect
import shutil
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

import pytest

import reedbed
from tools.reference.library import attributes_of, entries, methods_of, public, sections

SOURCE = Path(reedbed.__file__).parent
PUBLIC = dict(public())
CLASSES = {name: kind for name, kind in PUBLIC.items() if inspect.isclass(kind)}
FUNCTIONS = {name: function for name, function in PUBLIC.items() if name not in CLASSES}
METHODS = {
    f"{name}.{method}": function
    for name, kind in CLASSES.items()
    for method, function in methods_of(kind).items()
}


def parameters_of(function):
    return set(inspect.signature(function).parameters) - {"self"}


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_a_function_documents_its_parameters_and_its_result(name):
    function = (FUNCTIONS | METHODS)[name]
    hints, parts = get_type_hints(function), sections(function)
    assert parts[""]
    assert set(entries(parts.get("Args", ""))) == parameters_of(function) == set(hints) - {"return"}
    if name in FUNCTIONS:
        assert {"Raises", "Example"} <= set(parts)
        assert "Returns" in parts or hints["return"] is type(None)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_documents_what_it_takes_and_holds(name):
    kind, parts = CLASSES[name], sections(CLASSES[name])
    get_type_hints(kind)
    assert parts[""]
    assert [name for name, (_, meaning) in attributes_of(kind).items() if not meaning] == []
    if inspect.isfunction(vars(kind).get("__init__")) and not dataclasses.is_dataclass(kind):
        assert set(entries(parts["Args"])) == parameters_of(kind.__init__)
        assert set(get_type_hints(kind.__init__)) >= parameters_of(kind.__init__)
        assert "Example" in parts


@pytest.fixture(scope="module")
def examples_folder(demo_folder, tmp_path_factory):
    return shutil.copytree(demo_folder, tmp_path_factory.mktemp("examples") / "demo")


@pytest.mark.parametrize(
    "module",
    [
        ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
        for file in sorted(SOURCE.rglob("*.py"))
        if ">>> " in file.read_text("utf-8")
    ],
)
@pytest.mark.compiled
def test_docstring_examples_hold_in_the_demos_folder(module, examples_folder, monkeypatch):
    monkeypatch.chdir(examples_folder)
    assert doctest.testmod(import_module(module)).failed == 0
