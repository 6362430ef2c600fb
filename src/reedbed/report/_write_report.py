"""From a result to its HTML file."""

import base64
import hashlib
from collections.abc import Callable, Iterable
from importlib import import_module, resources
from pathlib import Path

import orjson
lazy import jinja2
lazy from plotly.offline import get_plotlyjs

import reedbed
from reedbed._core.errors import InputError
from reedbed._core.results import Result
from reedbed._core.wording import cell_text, readable
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim
from reedbed.report._page import Chart, Explorer, Page, Review, page

# The modules here that lay out each package's results. They import that package, and so load late.
TOPICS = {
    "labels": ["labels"],
    "profiler": ["profiler"],
    "sensors": ["sensors"],
    "traffic": ["audit", "disguise"],
}
# In the order in which they run, each with the blocks that need it.
SCRIPTS: dict[str, set[type]] = {
    "charts.js": {Chart, Explorer},
    "download.js": {Explorer, Review},
    "explorer.js": {Explorer},
    "review.js": {Review},
}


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
    save_report(result, claim_report(path, (), force))


def save_report(
    result: Result, destination: Destination, respell: Callable[[str], str] = str
) -> None:
    """`respell` lets the command name its flags where the result names parameters."""
    html = _render(result, respell)
    with destination.open() as stream:
        stream.write(readable(html).encode())


def lay_out(result: Result) -> Page:
    """The page of a result, from the module that registers its job's pages, if there is one."""
    for topic in TOPICS.get(type(result).__module__.split(".")[1], ()):
        import_module(f"{__package__}._{topic}")
    return page(result)


def _render(result: Result, respell: Callable[[str], str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"digest": _digest, "json": _json}
    environment.filters["cell"] = lambda value: respell(cell_text(value))
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    environment.tests["explorer"] = lambda block: isinstance(block, Explorer)
    environment.tests["review"] = lambda block: isinstance(block, Review)
    laid_out = lay_out(result)
    return environment.get_template("page.html").render(
        page=laid_out,
        sentences=list(map(respell, result.describe())),
        scripts=_scripts(laid_out),
        version=reedbed.__version__,
    )


def _scripts(laid_out: Page) -> list[str]:
    """The page's policy names each by its digest, so that no other can run."""
    sorts = {type(block) for section in laid_out.sections for block in section.blocks}
    own = [_resource(name) for name, users in SCRIPTS.items() if sorts & users]
    return [get_plotlyjs(), *own] if sorts & SCRIPTS["charts.js"] else own


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _json(data: object) -> str:
    """With no "<" in it, nothing can end the element that holds it. NaN becomes null."""
    text = orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text.replace("<", "\\u003c")
