"""The manual's examples run, page by page, in a copy of the demo's folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tools.reference.__main__ import pages

pytestmark = pytest.mark.compiled
ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ reedbed (.*)", re.M)
STATUS = re.compile(r"#.*exits? (?:with )?(\d)")


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name_of
)
def test_examples_run(reedbed, demo_folder, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(demo_folder, tmp_path / "demo"))
    names = {}
    for language, example in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(example, page.name, "exec"), names)
            continue
        for line in COMMAND.findall(example.replace("\\\n", " ")):
            status = STATUS.search(line)
            reedbed(*shlex.split(line, comments=True), status=int(status[1]) if status else 0)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_references_match_the_code():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, "run python -m tools.reference"
