"""From a result to its HTML file."""

import base64
from collections.abc import Iterable
from importlib import import_module, resources
from pathlib import Path

import reedbed
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.wording import cell_text
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim
from reedbed.report._page import Chart, Page, page

# The modules here that lay out each package's results. They import matplotlib, and so load late.
TOPICS = {"labels": ["labels"], "sensors": ["sensors"], "traffic": ["audit", "disguise"]}


def claim_report(path: PathLike, inputs: Iterable[Path], force: bool) -> Destination:
    """Like `claim`; `inputs` may include outputs that do not exist yet."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError("a report is an HTML file", "End its name in .html", path)
    if Path(path).resolve() in map(Path.resolve, inputs):
        raise InputError("the report would replace another file", "Choose another name", path)
    return claim(path, force=force)


def write_report(result: Result, path: PathLike, *, force: bool = False) -> None:
    """Write the result of any job as one HTML file that needs no network.

    Args:
        result: What the job returned.
        path: The file, whose name ends in .html.
        force: Replace it if it exists.

    Raises:
        InputError: The file has another ending, exists, or cannot be written.

    Example:
        >>> from reedbed import labels, report
        >>> result = labels.repair("devices.csv", label="device")
        >>> report.write_report(result, "repair.html", force=True)
    """
    destination = claim_report(path, (), force)
    html = render(result)
    with destination.open() as stream:
        stream.write(html.encode())


def lay_out(result: Result) -> Page:
    """The page of a result, from the module that registers its job's pages, if there is one."""
    for topic in TOPICS.get(type(result).__module__.split(".")[1], ()):
        import_module(f"{__package__}._{topic}")
    return page(result)


def render(result: Result) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "cell": cell_text,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        page=lay_out(result), sentences=result.describe(), version=reedbed.__version__
    )
