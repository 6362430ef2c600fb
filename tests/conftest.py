import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from reedbed.cli import build_app

os.environ["PATH"] += os.pathsep + "/usr/sbin"  # Where Debian puts mosquitto.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command does.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def missing(what):
    """Skip the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("REEDBED_NO_SKIPS") else pytest.skip)(f"needs {what}")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not shutil.which(program):
                missing(program)


@pytest.fixture(scope="session")
def data():
    """The folder of real, public data."""
    if not os.environ.get("REEDBED_DATA"):
        missing("the real data: set REEDBED_DATA")
    return Path(os.environ["REEDBED_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo_folder(reedbed, tmp_path_factory):
    """What `reedbed demo` leaves. Copy it before writing in it."""
    folder = tmp_path_factory.mktemp("demo")
    summary = reedbed(
        "demo", "-o", folder, "--json", "--report", folder.with_suffix(".html")
    ).stdout
    folder.with_suffix(".json").write_text(summary)
    return folder


@dataclass
class Printed:
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def reedbed():
    """Run the command in this process, and check its exit status."""

    def run(*arguments, status=0, stdin=None):
        words = [str(argument) for argument in arguments]
        done = CliRunner().invoke(build_app(words), words, input=stdin, catch_exceptions=False)
        assert done.exit_code == status, done.stderr or done.stdout
        return Printed(done.stdout, done.stderr)

    return run


@pytest.fixture
def browse():
    """Open a report in Chromium. It may raise no error, and ask for nothing but itself."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        missing("chromium")
    troubles = []

    def open_page(report):
        page = browser.new_page(viewport={"width": 1000, "height": 800}, timezone_id="Asia/Kolkata")
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda message: message.type == "error" and troubles.append(message))
        page.on("request", lambda asked: asked.url != report.as_uri() and troubles.append(asked))
        page.goto(report.as_uri())
        return page

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield open_page
        browser.close()
    assert troubles == []
