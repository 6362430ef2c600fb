"""Weka's ARFF, respelt as CSV with each row on the line where it was."""

import re
from collections.abc import Iterator
from itertools import chain

from reedbed._io.table import Table

QUOTED = r"""'((?:[^'\\\n]|\\.)*+)'|"((?:[^"\\\n]|\\.)*+)\""""
ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+(?:{QUOTED}|([^\s{{]+))")
DATA = re.compile(r"(?im)^[ \t]*@data\b.*")
# Besides quoted cells: comments, the mark for a missing value, and spaces after a comma.
UNLIKE_CSV = re.compile(rf"(?m){QUOTED}|^%.*|(?<![^,\s])\?(?![^,\s])|(?<=,)[ \t]+")
SPACES = re.compile(rf"{QUOTED}|(?<=\S)[ \t]+(?=\S)")  # They may stand for the commas.


def is_arff(top: str) -> bool:
    return bool(re.match(r"(?i)(?:\s++|%.*+)*+@relation\b", top) and DATA.search(top))


def as_csv(blocks: Iterator[str], file: Table) -> Iterator[str]:
    declarations, rows = DATA.split(next(blocks), maxsplit=1)
    if re.match(r"(?:\s++|%.*+)*+\{", rows):
        raise file.error("it is sparse ARFF", "Write it out in full, as Weka's SparseToNonSparse")
    top = "\n" * declarations.count("\n") + ",".join(map(_cell, ATTRIBUTE.finditer(declarations)))
    has_commas = re.match(r"(?:\s++|%.*+)*+.*,", rows)
    for block in chain([rows], blocks):
        parted = block if has_commas else SPACES.sub(lambda found: found[0].strip() or ",", block)
        yield top + UNLIKE_CSV.sub(_cell, parted)
        top = ""


def _cell(found: re.Match[str]) -> str:
    text = re.sub(r"\\(\W)", r"\1", "".join(found.groups("")))
    return text and '"' + text.replace('"', '""') + '"'
